"""The functions of the language, each declared beside its code."""
