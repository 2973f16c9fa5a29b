"""A plot as PNG, SVG or PDF. `layout` turns it into a few kinds of shape, which each format writes out."""

from __future__ import annotations

from importlib import import_module

from mlrlang.model.plots.marks import Plot
from mlrlang.render.picture.layout import laid_out
from mlrlang.render.picture.shapes import Text


def plot_image(plot: Plot, format: str, *, captioned: bool = True) -> tuple[bytes, bool]:
    """The file's bytes, and whether its fonts had every letter. An SVG uses those of its reader."""
    page = laid_out(plot, captioned)
    lettered = format == "svg" or all(
        glyph.number for shape in page.shapes if isinstance(shape, Text) for glyph in shape.words.glyphs
    )
    return import_module(f"{__name__}.{format}").written(page), lettered
