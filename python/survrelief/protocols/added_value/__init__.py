"""The default protocol: what do the genes add?"""
