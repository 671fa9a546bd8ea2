"""Runs programs on a target: builds in, samples out."""
