"""Renders saved results. Nothing here fits a model."""
