"""This package computes fits that a few wild responses cannot move: MM estimates and quantiles."""
