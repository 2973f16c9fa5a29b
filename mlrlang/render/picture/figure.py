"""Shapes drawn by matplotlib, which embeds fonts and finds others for the scripts that DejaVu Sans lacks.

pyplot is never imported, so a host's figures are left alone.
"""

from __future__ import annotations

import io
import threading
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon, Rectangle
from matplotlib.text import Text as Label
from matplotlib.transforms import Affine2D, Bbox, Transform, TransformedBbox

from mlrlang.render.picture.png import lightened
from mlrlang.render.picture.shapes import (
    DASH,
    DASH_GAP,
    PIXELS_AN_INCH,
    Band,
    Box,
    Dots,
    Image,
    Page,
    Shape,
    Stroke,
)

SPARE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")
_POINT = 72 / PIXELS_AN_INCH
_STYLE = {
    "text.parse_math": False,  # Users' names may hold dollar signs.
    "text.hinting": "no_hinting",  # So that words are as wide as they were measured.
    "pdf.fonttype": 42,
}

_lock = threading.Lock()  # Styles and warning filters belong to the whole process.


def written(page: Page, format: str) -> tuple[bytes, bool]:
    """The file's bytes, and whether its fonts had every letter."""
    installed = {font.name for font in fontManager.ttflist}
    style: dict[Any, Any] = {
        **{name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"},
        **_STYLE,
        "font.family": ["DejaVu Sans", *filter(installed.__contains__, SPARE_FONTS)],
    }
    with _lock, matplotlib.rc_context(style), warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        figure = Figure((page.width / PIXELS_AN_INCH, page.height / PIXELS_AN_INCH), PIXELS_AN_INCH)
        pixels = Affine2D().scale(1 / page.width, -1 / page.height).translate(0, 1) + figure.transFigure
        for order, shape in enumerate(page.shapes):
            figure.add_artist(_artist(lightened(shape), pixels)).set_zorder(order)
        # With no date, the same script writes the same bytes.
        figure.savefig(file := io.BytesIO(), format=format, metadata={"CreationDate": None})
    return file.getvalue(), not any("missing from font" in str(warning.message) for warning in raised)


def _artist(shape: Shape, pixels: Transform) -> Artist:
    if isinstance(shape, Image):
        height, width = shape.pixels.shape
        box = TransformedBbox(Bbox.from_bounds(shape.left, shape.top, width, height), pixels)
        image = BboxImage(box, interpolation="nearest")
        image.set_data(shape.pixels.view(np.uint8).reshape(height, width, 4))
        return image
    look: dict[str, Any] = {"color": f"#{shape.color:06x}", "transform": pixels}
    match shape:
        case Box(left, top, right, bottom):
            return Rectangle((left, top), right - left, bottom - top, linewidth=0, **look)
        case Band(opacity=opacity):
            return Polygon(np.column_stack(shape.outline()), linewidth=0, alpha=opacity, **look)
        case Dots(x, y, diameter, _, opacity):
            look |= {"marker": "o", "markersize": diameter * _POINT, "markeredgewidth": 0, "alpha": opacity}
            return Line2D(x, y, linestyle="", **look)
        case Stroke(x, y, thickness, _, dashed):
            look |= {"dashes": (DASH / thickness, DASH_GAP / thickness)} if dashed else {}
            look |= {"solid_capstyle": "round", "dash_capstyle": "round"}
            return Line2D(x, y, linewidth=thickness * _POINT, **look)
    words, side = shape.words, ("left", "center", "right")[int(2 * shape.anchor)]
    look |= {"size": words.size * _POINT, "weight": "bold" if words.bold else "normal", "ha": side}
    return Label(shape.x, shape.y, words.text, rotation=90 * shape.turned, rotation_mode="anchor", **look)
