"""From a cohort to results: splits, protocols, inference and the runner."""
