"""Survival models, and the preparation of their columns."""
