"""This module writes HTML: one result as a fragment for a notebook, or many as a self-contained page."""

from __future__ import annotations

import base64
import re
from dataclasses import replace
from functools import cache, partial
from typing import Any

import jinja2

from mlrlang.render.cells import typeset
from mlrlang.render.layout import BEFORE_A_SIGN, Report, parts_of
from mlrlang.render.panels import left_out, paged, panels_of
from mlrlang.render.sheet import Sheet
from mlrlang.render.terminal import visible
from mlrlang.render.vocabulary import VERDICTS
from mlrlang.result import Result

PAGE_LETTERS = 115
"""About so many letters fit across a printed page."""
MOST_PANELS = 12


def _pieces(sheet: Sheet, every_column: bool) -> tuple[list[Sheet], str]:
    """Split a table into pieces that each fit the page, and say what was left out."""
    panels = paged(sheet, [PAGE_LETTERS]) if every_column else panels_of(sheet, PAGE_LETTERS, MOST_PANELS)
    pieces = [replace(sheet, columns=[column for column, _ in panel]) for panel in panels]
    return pieces, "" if every_column else left_out(sheet, panels)


def _terms(equation: str) -> list[str]:
    """Split an equation into terms, each with its sign, so that a line breaks only between them."""
    return [
        re.sub(r"^-|(?<== )-(?=\d)", "\N{MINUS SIGN}", term) for term in re.split(BEFORE_A_SIGN, equation)
    ]


def _image(plot: Any) -> str:
    from mlrlang.render.figure import plot_image

    return (
        "data:image/svg+xml;base64," + base64.b64encode(plot_image(plot, "svg", captioned=False)[0]).decode()
    )


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mlrlang.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        parts=partial(parts_of, filed_plots=True),
        pieces=_pieces,
        terms=_terms,
        kind=lambda part: type(part).__name__,
        image=_image,
        typeset=typeset,
        visible=visible,
    )
    environment.globals.update(verdicts=VERDICTS)
    return environment


def result_html(result: Result) -> str:
    """Write a fragment with its own styles, for a notebook."""
    return _templates().get_template("fragment.html").render(result=result)


def table_html(sheet: Sheet) -> str:
    """Write a page that holds one table."""
    return _templates().get_template("table.html").render(sheet=sheet)


def report_html(report: Report) -> str:
    """Write a report as a page that has no scripts and loads no other file."""
    return _templates().get_template("report.html").render(report=report)
