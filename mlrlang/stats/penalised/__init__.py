"""This package solves ridge, lasso and elastic-net regressions, at one penalty or along a path of them."""
