"""The schema that development patients define, and the one way through it for everyone else."""
