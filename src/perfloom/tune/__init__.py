"""The search for a better build. `tuner` tells it from top to bottom."""
