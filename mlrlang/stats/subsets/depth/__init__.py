"""This package searches a branch depth first on its cross-products. Importing its modules loads numba.

With NUMBA_DISABLE_JIT=1 in the environment it runs as plain Python, which checks indices and can be stepped.
"""
