"""The loop that takes a study from its config to its answer. Start reading at loop.py."""
