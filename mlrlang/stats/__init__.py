"""This package computes least squares, covariances, tests and searches.

It takes arrays, and knows no names.
"""
