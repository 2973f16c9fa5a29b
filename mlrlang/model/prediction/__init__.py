"""A model applied to new rows."""
