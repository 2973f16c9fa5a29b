"""This package holds the ways to fit a design.

Each is a module with an `Estimator`, and a line in `methods.METHODS`.
"""
