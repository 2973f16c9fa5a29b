"""This package holds the functions of the language, each declared beside its code."""
