"""Runs a protocol's tasks, here or on a cluster, and keeps those that finish."""
