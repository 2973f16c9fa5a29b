"""The functions of the language: evaluated, learned from rows and replayed on others."""
