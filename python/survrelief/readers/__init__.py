"""Files and DataFrames to `Frames`, and a development cohort's checked columns."""
