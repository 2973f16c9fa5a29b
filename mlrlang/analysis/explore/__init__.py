"""This package looks at a table before any fit, for `describe`, `table`, `correlate` and `screen`."""
