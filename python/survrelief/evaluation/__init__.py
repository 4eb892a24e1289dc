"""Splits, the arms that are scored on them, and contrasts between arms."""
