"""The default protocol: do the genes improve on the clinical variables, and which ones?"""
