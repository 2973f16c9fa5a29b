"""This package reads spreadsheets, and writes xlsx."""

TEXT_PROPERTY = "mlrlang text column"
"""A workbook property whose name starts so keeps a factor of codes from loading as numbers."""
