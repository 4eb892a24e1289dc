"""Measures of how well predictions match censored outcomes."""
