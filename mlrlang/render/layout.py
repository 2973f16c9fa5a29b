"""This module puts a result's parts in the order that people read them, for every format but JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mlrlang.digits import NUMBERS
from mlrlang.render import vocabulary
from mlrlang.render.cells import plain, written
from mlrlang.render.sheet import Sheet, sheet_of
from mlrlang.render.terminal import visible
from mlrlang.result import Note, Result

EQUATION_CHARACTERS = 300
"""A longer equation is left out, since the table of coefficients says it better."""
BEFORE_A_SIGN = r" (?=[-+−] )"
"""An equation or a formula is best broken here."""
FIGURES_A_LINE = 3


@dataclass(frozen=True, eq=False)
class Prose:
    """`Prose` is words that stand by themselves. A point is one item of a list."""

    kind: Literal["title", "paragraph", "point", "verbatim", "equation"]
    text: str


@dataclass(frozen=True, eq=False)
class Figures:
    """`Figures` is a block of a result's numeric values."""

    lines: Sequence[Sequence[tuple[str, str]]]
    """Each line holds pairs of a label and its value."""


@dataclass(frozen=True, eq=False)
class Picture:
    """A `Picture` is the part of a document that shows a plot."""

    plot: Any


Part = Prose | Sheet | Figures | Picture | Note


@dataclass(frozen=True, eq=False)
class Report:
    """A `Report` is a document of many results: an opening, and then the steps under their headings."""

    title: str
    opening: Sequence[Result]
    chapters: Sequence[tuple[str, Sequence[Result]]]
    colophon: str


def parts_of(result: Result, filed_plots: bool = False, keyed: bool = False) -> Iterator[Part]:
    """Yield a result's parts. Their text has no control characters, but is not escaped for a format.

    `keyed` is as for `sheet_of`.
    """
    equation = result.values.get("equation") or ""
    if result.title:
        yield Prose("title", _cut(visible(result.title)))
    yield from map(_paragraph, result.text)
    yield from (Prose("point", visible(point)) for point in result.points)
    names = [name for name, grid in result.tables.items() if grid.shown and len(grid)]
    for name in names:
        if (
            name == "coefficients"
            and 0 < len(equation) <= EQUATION_CHARACTERS
            and not result.tables[name].abridged
        ):
            yield Prose("equation", visible(equation))
        yield sheet_of(name, result, keyed=keyed)
    yield from _figures(result)
    yield from map(_paragraph, result.closing)
    yield from (Picture(plot) for plot in result.plots if filed_plots or not plot.filed)
    for note in result.notes:
        yield Note(note.code, visible(note.message), note.hint and visible(note.hint))


def _cut(terms: str) -> str:
    if len(terms) <= EQUATION_CHARACTERS:
        return terms
    end = max(terms.rfind(sign, 0, EQUATION_CHARACTERS) for sign in (" + ", " - ", " − "))
    return terms[:end] + " + …" if end > 0 else terms[:EQUATION_CHARACTERS] + "…"


def _paragraph(text: str) -> Prose:
    if "\n" in text or text.startswith(" "):
        return Prose("verbatim", "\n".join(map(visible, text.strip("\n").split("\n"))))
    return Prose("paragraph", visible(text))


def _is_number(value: Any) -> bool:
    return plain(value) is None or type(plain(value)) in NUMBERS


def _figure_names(result: Result) -> Sequence[Sequence[str]]:
    values = result.values
    if result.figures is not None:
        return result.figures
    if "equation" in values:
        return vocabulary.model_figures(
            {name: plain(values[name]) for name in values if _is_number(values[name])}
        )
    names = [name for name, value in values.items() if name != "level" and _is_number(value)]
    words = [[name] for name in values if name not in names and name != "level"]
    return [names[start : start + FIGURES_A_LINE] for start in range(0, len(names), FIGURES_A_LINE)] + words


def _figures(result: Result) -> Iterator[Part]:
    """Yield a result's numbers as one aligned block, and then a paragraph for each value that is words."""
    lines, sentences = [], []
    for names in _figure_names(result):
        line = []
        for name in names:
            if name not in result.values:
                continue
            value = plain(result.values[name])
            label = result.labels.get(name) or ("Rows" if name == "n" else vocabulary.label(name) or "Name")
            text = written(value, vocabulary.STYLES.get(name, "number"))
            if value is None or type(value) in NUMBERS:
                line.append((visible(label), text))
            else:
                sentences.append(Prose("paragraph", f"{visible(label)}: {text}"))
        if line:
            lines.append(line)
    if lines:
        yield Figures(lines)
    yield from sentences
