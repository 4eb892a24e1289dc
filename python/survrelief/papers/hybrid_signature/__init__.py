"""The hybrid-signature protocol: Sun et al. 2007, Bioinformatics 23:30."""
