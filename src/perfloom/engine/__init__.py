"""Runs a whole config: its checks and its steps, as Snakemake jobs or in one process."""
