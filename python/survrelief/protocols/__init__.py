"""Each protocol plans its tasks, and turns their tables into findings."""
