"""This package writes a model as one SELECT that predicts as `predict` does.

The same text runs in SQLite, DuckDB and PostgreSQL.
"""
