"""All that only Snakemake needs."""
