"""Searches over whole terms, on a triangular factor of the rows."""
