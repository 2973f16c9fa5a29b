"""This module states the sizes past which input is refused before any work is done."""

SCRIPT_CHARACTERS = 2_000_000
STATEMENT_TOKENS = 200_000
"""A statement may have so many names, numbers and signs."""
SOURCE_DEPTH = 32
NESTING = 100
TERMS = 20_000
DEGREE = 100
"""This bounds a polynomial's degree and a spline's degrees of freedom."""
DESIGN_COLUMNS = 2_000_000
DENSE_COLUMNS = 10_000
"""This bounds the design's columns outside its largest factor term."""
SUMMARY_CELLS = 200_000_000
"""This bounds all the design's columns times those outside its largest factor term."""
RESISTANT_COLUMNS = 1_000
"""This bounds the design's columns in robust and quantile fits, which write factors out in full."""
PENALISED_CELLS = 25_000_000
"""In a penalised fit, this bounds the design's columns times the lesser of its columns and its rows."""
SUBSET_CELLS = 64_000_000
"""In `select best`, this bounds the candidates' columns squared times the most terms to choose."""
TABLE_COLUMNS = 100_000
LINE_BYTES = 64 * 2**20
"""A row of a text file may have so many bytes."""
SHEET_CELLS = 100_000_000
"""This bounds the rectangle that a spreadsheet's cells span."""
MARGINS = 5_000
"""A table of means or slopes may have so many rows."""
MARGIN_CELLS = 50_000_000
"""This bounds those rows times the design's columns."""
PAIRS = 5_000
"""This bounds the differences among all pairs of means or slopes."""
DUNNETT = 500
"""Dunnett's method adjusts at most so many comparisons together."""
EFFECT_COMBINATIONS = 5_000_000
"""This bounds the combinations of fixed effects' levels in blocks, as each takes a row's memory."""
GROUP_CELLS = 50_000_000
"""In `fit by=`, this bounds the groups times the columns squared."""
HELD_NUMBERS = 8_000_000
"""A table in blocks may hold so many numbers to keep its held-out predictions or to order its rows."""
