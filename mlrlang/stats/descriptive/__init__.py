"""This package finds what columns show before any model: moments, quantiles, counts and correlations."""
