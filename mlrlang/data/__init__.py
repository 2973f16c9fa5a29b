"""This package reads and writes tables of typed columns.

`load` opens a file through `formats`, which hands over cells in pieces, and `frames` does so for a DataFrame.
`assemble` makes a `first_pass` over the pieces, and has `cells` decide the type of each column. The result is
a `table` that is either `held` in memory or read again in `blocks`.
"""
