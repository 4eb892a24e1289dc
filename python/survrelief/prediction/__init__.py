"""A study's model, and the checks on new patients."""
