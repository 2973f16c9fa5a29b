"""This package reads and writes CSV and other delimited text.

`content` makes a file UTF-8, `dialect` finds its separator, `read` finds its table and cuts that into pieces,
and each `piece` is parsed by Arrow.
"""
