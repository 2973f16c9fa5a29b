"""All that a format has to draw. Lengths are in pixels from the top left, and colours are 0xRRGGBB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlrlang.render.picture.fonts import Words

PIXELS_AN_INCH = 160
DASH, DASH_GAP = 6, 5
"""Before the round ends are added."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    color: int


class Stroke(NamedTuple):
    """A line through two or more points, with round ends and corners."""

    x: np.ndarray
    y: np.ndarray
    width: float
    color: int
    dashed: bool = False


class Band(NamedTuple):
    """`x` rises."""

    x: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    color: int
    opacity: float

    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        return np.append(self.x, self.x[::-1]), np.append(self.top, self.bottom[::-1])


class Dots(NamedTuple):
    """One or more. They darken where they overlap."""

    x: np.ndarray
    y: np.ndarray
    width: float
    color: int
    opacity: float = 1


class Image(NamedTuple):
    left: int
    top: int
    pixels: np.ndarray
    """Rows of little-endian uint32, whose bytes are red, green, blue and alpha."""


class Text(NamedTuple):
    """`x` and `y` are on the baseline, a share `anchor` of the way along the words."""

    x: float
    y: float
    words: Words
    color: int = 0
    anchor: float = 0
    turned: bool = False
    """It reads upwards."""


Shape = Box | Stroke | Band | Dots | Image | Text


class Page(NamedTuple):
    width: int
    height: int
    shapes: Sequence[Shape]
    """Later ones cover earlier ones."""
