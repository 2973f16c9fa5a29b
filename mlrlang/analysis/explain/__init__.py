"""This package says in sentences what a model has found."""
