"""A target's ceilings, and how near each point comes to them."""
