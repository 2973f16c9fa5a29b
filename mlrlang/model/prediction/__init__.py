"""This package applies a model to new rows."""
