"""The horizon-grid protocol: Neapolitan and Jiang 2015, PLoS ONE 10:e0117658."""
