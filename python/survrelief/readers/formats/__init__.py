"""File formats, as rows of cells."""
