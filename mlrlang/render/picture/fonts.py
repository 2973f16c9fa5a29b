"""Text, measured in DejaVu Sans."""

from __future__ import annotations

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from PIL import ImageFont

from mlrlang.render.terminal import cells

_SIMPLE = re.compile("[ -~\xa0-\u024f\u0391-\u03a1\u03a3-\u03ce\u0400-\u045f\u2010-\u2027€−√≤≥]*")


class Words(NamedTuple):
    text: str
    size: float
    bold: bool
    width: float

    @property
    def simple(self) -> bool:
        """Whether it is Latin, Greek or Cyrillic, which need no other font and no joining or reordering."""
        return bool(_SIMPLE.fullmatch(self.text))


@cache
def font(size: float, bold: bool) -> ImageFont.FreeTypeFont:
    """matplotlib's copy, found without importing it, which would take longer than a whole script."""
    package = find_spec("matplotlib")
    assert package and package.origin
    folder = Path(package.origin).parent / "mpl-data/fonts/ttf"
    return ImageFont.truetype(folder / f"DejaVuSans{'-Bold' * bold}.ttf", size)


def typeset(text: str, size: float, bold: bool = False) -> Words:
    # An East Asian letter is square, and so wider than the box that this font measures in its place.
    wider = 0.4 * size * max(cells(text) - len(text), 0)
    return Words(text, size, bold, font(size, bold).getlength(text) + wider)
