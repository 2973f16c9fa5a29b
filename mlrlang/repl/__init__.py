"""This package prints results to the terminal, and runs the interactive prompt."""
