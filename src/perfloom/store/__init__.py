"""All that lies under `results/`: where it is, what is stored, and who uses it."""
