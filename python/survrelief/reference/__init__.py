"""scikit-survival's models, beside ours."""
