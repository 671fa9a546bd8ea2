"""Makes programs: a recipe in, a build out."""
