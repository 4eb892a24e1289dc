"""A study's model, and what it says of new patients."""
