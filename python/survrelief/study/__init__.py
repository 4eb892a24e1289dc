"""Splits, arms and contrasts: what is fitted in each fold, and how it is scored."""
