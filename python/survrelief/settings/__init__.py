"""Options, each declared once. Nothing here imports NumPy, so ``--help`` is quick."""
