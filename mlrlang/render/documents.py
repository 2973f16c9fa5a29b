"""This module writes a table or a report as a document, in the format that a file's ending names."""

from __future__ import annotations

from mlrlang.errors import MlrError
from mlrlang.render.layout import Report
from mlrlang.render.sheet import Sheet

MOST_CELLS = {".md": 1_000_000, ".tex": 1_000_000, ".html": 1_000_000, ".docx": 50_000}
"""A table's document may have these endings, each with at most so many cells."""


def check_size(name: str, cells: int, ending: str) -> None:
    """Refuse a table that is too large for a document, before any of it is laid out."""
    if cells > MOST_CELLS[ending]:
        message = f"{name} has {cells:,} cells, and a {ending} table may have {MOST_CELLS[ending]:,}"
        raise MlrError("limit", message, "export it as .csv, .xlsx or .parquet")


def table_document(sheet: Sheet, ending: str) -> bytes:
    """Write one table with all its rows and columns."""
    if ending == ".docx":
        from mlrlang.render.word import table_word

        return table_word(sheet)
    if ending == ".html":
        from mlrlang.render.html import table_html as write
    elif ending == ".tex":
        from mlrlang.render.latex import table_latex as write
    else:
        from mlrlang.render.markdown import table_markdown as write
    return f"{write(sheet)}\n".encode()


def report_document(report: Report, ending: str) -> bytes:
    """Write a report for Word, or else as a web page."""
    if ending == ".docx":
        from mlrlang.render.word import report_word

        return report_word(report)
    from mlrlang.render.html import report_html

    return report_html(report).encode()
