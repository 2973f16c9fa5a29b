"""This package chooses a model's terms, and judges a model and its choices on held-out rows."""
