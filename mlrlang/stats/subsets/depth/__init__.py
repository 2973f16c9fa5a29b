"""This package searches a branch depth first on its cross-products. Importing its modules loads numba."""
