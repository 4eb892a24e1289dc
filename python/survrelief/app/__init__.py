"""The public functions and the command."""
