"""Text set as glyphs, by HarfBuzz: in DejaVu Sans, or an installed font for letters that it lacks."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import uharfbuzz as hb

from mlrlang.render.terminal import cells

SPARE_FONTS = (
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Noto Sans",
)
"""How their names start, best first."""
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "9", "AN": "9", "CS": ".", "NSM": "^"}
_BRACKETS = {"Ps": "(", "Pe": ")"}


class Glyph(NamedTuple):
    font: Any
    number: int
    """0 is the box that stands for a missing letter."""
    along: float
    up: float
    letters: str


class Words(NamedTuple):
    text: str
    size: float
    bold: bool
    glyphs: Sequence[Glyph]
    width: float


@cache
def _font(path: str, index: int = 0) -> Any:
    return hb.Font(hb.Face(hb.Blob.from_file_path(path), index))


@cache
def _usual_font(bold: bool) -> Any:
    """matplotlib's copy, found without importing it, which would take longer than a whole script."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return _font(str(Path(package.origin).parent / f"mpl-data/fonts/ttf/DejaVuSans{'-Bold' * bold}.ttf"))


@cache
def _spare_fonts(bold: bool) -> list[Any]:
    from matplotlib.font_manager import fontManager

    found = sorted(
        (
            rank,
            entry.style != "normal",
            abs(int(entry.weight) - (700 if bold else 400)),
            entry.fname,
            getattr(entry, "index", 0),
        )
        for entry in fontManager.ttflist
        for rank, name in enumerate(SPARE_FONTS)
        if entry.name.startswith(name) and Path(entry.fname).exists()
    )
    fonts = [_usual_font(False), *(_font(*each[-2:]) for each in found)]
    return [font for font in fonts if {"glyf", "CFF "} & set(font.face.table_tags)]  # What a PDF can hold.


def _font_of(letter: str, bold: bool) -> Any:
    usual = _usual_font(bold)
    if usual.get_nominal_glyph(ord(letter)):
        return usual
    return next((font for font in _spare_fonts(bold) if font.get_nominal_glyph(ord(letter))), usual)


def _by_direction(text: str) -> Iterator[tuple[str, bool]]:
    """Its parts from left to right, and whether each reads leftwards.

    This much of Unicode's bidirectional algorithm serves a label: a stretch of Arabic or Hebrew takes in the
    numbers and whole brackets that follow it, and its numbers still read rightwards.
    """
    kinds = "".join(
        _BRACKETS.get(unicodedata.category(letter)) or _DIRECTIONS.get(unicodedata.bidirectional(letter), " ")
        for letter in text
    )
    done = 0
    for stretch in re.finditer(r"R([^L()]*([R9^]|\([^L()]*\)))*", kinds):
        yield text[done : stretch.start()], False
        for part in reversed(list(re.compile(r"(9(\.?9)*)|[^9]+").finditer(kinds, *stretch.span()))):
            yield text[part.start() : part.end()], not part[1]
        done = stretch.end()
    yield text[done:], False


def _runs(text: str, bold: bool) -> Iterator[tuple[str, Any, bool]]:
    """From left to right, each in one font and one direction."""
    if text.isascii():
        yield text, _usual_font(bold), False
        return
    for part, leftwards in _by_direction(text):
        fonts: list[Any] = []
        for letter in part:
            joined = fonts and unicodedata.category(letter) in ("Mn", "Cf")
            fonts.append(fonts[-1] if joined else _font_of(letter, bold))
        pairs = groupby(zip(part, fonts, strict=True), lambda pair: pair[1])
        runs = [("".join(letter for letter, _ in run), font, leftwards) for font, run in pairs]
        yield from reversed(runs) if leftwards else runs


def typeset(text: str, size: float, bold: bool = False) -> Words:
    glyphs, pen = [], 0.0
    for run, font, leftwards in _runs(text, bold):
        if not run:
            continue
        buffer = hb.Buffer()
        buffer.add_str(run)
        buffer.direction = "rtl" if leftwards else "ltr"
        buffer.cluster_level = hb.BufferClusterLevel.CHARACTERS
        buffer.guess_segment_properties()
        hb.shape(font, buffer)
        scale, infos = size / font.face.upem, buffer.glyph_infos
        ends = dict(pairwise([*sorted({info.cluster for info in infos}), len(run)]))
        for info, place in zip(infos, buffer.glyph_positions, strict=True):
            letters = run[info.cluster : ends[info.cluster]]
            glyphs.append(
                Glyph(font, info.codepoint, pen + place.x_offset * scale, place.y_offset * scale, letters)
            )
            # Whoever reads an SVG may have a font for a missing letter, which then needs its room.
            pen += place.x_advance * scale if info.codepoint else size * max(cells(letters) / 2, 0.65)
    return Words(text, size, bold, glyphs, pen)
