"""The levers, a file for each."""
