"""A small language for multiple linear regression."""
