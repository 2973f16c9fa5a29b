"""This package holds the commands for a look before the fit: `describe`, `table`, `correlate`
and `screen`.
"""
