"""Results as HTML: one as a fragment for a notebook, or many as a page that needs no other file."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from mlrlang.render.layout import parts_of
from mlrlang.render.terminal import visible
from mlrlang.render.vocabulary import VERDICTS
from mlrlang.result import Result


def _image(plot: Any) -> str:
    from mlrlang.render.plot_image import plot_image

    return (
        "data:image/svg+xml;base64," + base64.b64encode(plot_image(plot, "svg", captioned=False)[0]).decode()
    )


def _in_line(cell: str) -> str:
    """Blanks as wide as digits, and a point, keep the decimal points in line in a proportional font."""
    text = cell.rstrip(" ")
    blanks = len(cell) - len(text)
    point = "\N{PUNCTUATION SPACE}" * (blanks > 0 and "." not in text)
    return text.replace("-", "\N{MINUS SIGN}") + point + "\N{FIGURE SPACE}" * (blanks - len(point))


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
        parts=parts_of, kind=lambda part: type(part).__name__, image=_image, in_line=_in_line, visible=visible
    )
    environment.globals.update(verdicts=VERDICTS)
    return environment


def result_html(result: Result) -> str:
    return _templates().get_template("fragment.html").render(result=result)


def report_html(title: str, chapters: Sequence[tuple[str, Sequence[Result]]]) -> str:
    """`chapters` are headings, each with its results."""
    return _templates().get_template("report.html").render(title=title, chapters=chapters)
