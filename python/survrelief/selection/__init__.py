"""Ways to rank features."""
