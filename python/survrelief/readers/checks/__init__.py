"""Checks on the values: who is who, and what is an outcome."""
