"""scikit-learn estimators over the native core."""
