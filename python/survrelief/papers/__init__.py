"""The protocols of the two papers, and the check against scikit-survival."""
