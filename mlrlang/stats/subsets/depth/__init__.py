"""The fast search: depth first on cross-products, compiled by numba. Importing its modules imports numba."""
