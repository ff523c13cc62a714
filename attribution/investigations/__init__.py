"""A model that reads runs, and findings from outside the analysis."""
