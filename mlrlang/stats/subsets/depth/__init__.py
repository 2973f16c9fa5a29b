"""The fast search: depth first on cross-products, compiled by numba. All but `cache` import numba."""
