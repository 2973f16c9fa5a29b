"""This package shows and changes the user's table, which needs no model."""
