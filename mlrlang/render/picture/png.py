"""Shapes drawn by Pillow. It smooths only text, so dots, strokes and bands come to it as masks."""

from __future__ import annotations

import io
import math
from functools import cache

import numpy as np
import PIL.Image
import PIL.ImageDraw

from mlrlang.render.axes import along
from mlrlang.render.picture.fonts import font
from mlrlang.render.picture.marks import BARS, SERIES, SHADES, TONES, blended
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
    Text,
)

MOST_VECTOR_DOTS = 500
PHASES = 8
"""A disc's centre is placed to within one part in so many of a pixel."""
_STRIP = 64

Mask = tuple[int, int, np.ndarray]
"""Left, top, and rows of cover from 0 to 255."""


def written(page: Page) -> bytes:
    canvas = PIL.Image.new("RGB", (page.width, page.height), "white")
    for shape in page.shapes:
        if isinstance(shape, Image):
            canvas.paste(patch := as_image(shape), shape[:2], patch)
            continue
        color = tuple(shape.color.to_bytes(3))
        if isinstance(shape, Box):
            left, top, right, bottom = (int(side + 0.5) for side in shape[:4])
            canvas.paste(color, (left, top, right, bottom))
        elif isinstance(shape, Text):
            _write(canvas, shape, color)
        else:
            left, top, cover = _mask(shape)
            for start in range(0, len(cover), _STRIP):  # Most of a sloping line's box is empty.
                strip = PIL.Image.fromarray(cover[start : start + _STRIP])
                if box := strip.getbbox():
                    canvas.paste(color, (left + box[0], top + start + box[1]), strip.crop(box))
    return encoded(canvas.quantize(palette=_palette(), dither=PIL.Image.Dither.NONE))


def as_image(shape: Image) -> PIL.Image.Image:
    return PIL.Image.frombytes("RGBA", shape.pixels.shape[::-1], shape.pixels.tobytes())


def encoded(image: PIL.Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "png", compress_level=2, dpi=(PIXELS_AN_INCH, PIXELS_AN_INCH))
    return file.getvalue()


@cache
def _palette() -> PIL.Image.Image:
    """Tints of each ink, and the shades of density. Full colour takes five times as long to compress."""
    inks = [*SERIES, TONES["data"], BARS]
    ramps = [((0xFFFFFF, 0), 0, 41), (SHADES, 0, 44), *(((0xFFFFFF, ink), 0.08, 21) for ink in inks)]
    colors = np.vstack([blended(stops, np.linspace(palest, 1, count)) for stops, palest, count in ramps])
    palette = PIL.Image.new("P", (1, 1))
    palette.putpalette(colors.round().astype(np.uint8).tobytes())
    return palette


def _write(canvas: PIL.Image.Image, text: Text, color: tuple[int, ...]) -> None:
    words, before = text.words, text.anchor * text.words.width
    letters, size = font(words.size, words.bold), math.ceil(words.size)
    if not text.turned:
        PIL.ImageDraw.Draw(canvas).text((round(text.x - before), text.y), words.text, color, letters, "ls")
        return
    line = PIL.Image.new("L", (math.ceil(words.width) + 1, 2 * size))
    PIL.ImageDraw.Draw(line).text((0, size), words.text, 255, letters, "ls")
    corner = round(text.x) - size, round(text.y + before) - line.width
    canvas.paste(color, corner, line.transpose(PIL.Image.Transpose.ROTATE_90))


def lightened(shape: Shape) -> Shape:
    """For a vector format: many dots as one image, which is smaller and opens sooner."""
    if not isinstance(shape, Dots) or len(shape.x) <= MOST_VECTOR_DOTS:
        return shape
    left, top, cover = _mask(shape)
    ink = int.from_bytes(shape.color.to_bytes(3), "little")
    return Image(left, top, (cover.astype("<u4") << 24 | ink).astype("<u4", copy=False))


def _mask(shape: Stroke | Band | Dots) -> Mask:
    match shape:
        case Band(x, upper, lower, _, opacity):
            left, top = round(x[0]), math.floor(upper.min())
            columns = np.arange(left, round(x[-1])) + 0.5
            rows = np.arange(top, lower.max(), dtype=np.float32)[:, None]
            start, stop = (np.interp(columns, x, edge).astype(np.float32) for edge in (upper, lower))
            cover = np.minimum(rows + 1, stop) - np.maximum(rows, start)
            return left, top, (cover.clip(0, 1, out=cover) * (255 * opacity)).astype(np.uint8)
        case Stroke(x, y, width, _, dashed):
            x, y, distance = along(x, y, 0.5)
            inked = distance % (DASH + DASH_GAP) <= DASH if dashed else slice(None)
            return _stamped(x[inked], y[inked], width, (_discs(width) * 255).astype(np.uint8), np.maximum)
    # The light that overlapping dots let through is a product, so its logarithm adds.
    discs = np.log1p(-min(shape.opacity, 0.999) * _discs(shape.width))
    left, top, depth = _stamped(shape.x, shape.y, shape.width, discs, np.add)
    cover, touched = np.zeros(depth.shape, np.uint8), np.flatnonzero(depth < 0)
    cover.ravel()[touched] = 255.5 - 255 * np.exp(depth.ravel()[touched])
    return left, top, cover


def _discs(width: float) -> np.ndarray:
    """The cover of a square of pixels, by the phases down and across of the disc's top left."""
    radius = width / 2
    gaps = (np.arange(math.ceil(width) + 1) + 0.5 - radius - (np.arange(PHASES)[:, None] + 0.5) / PHASES) ** 2
    squares = gaps.astype(np.float32)
    return (radius + 0.5 - np.sqrt(squares[:, None, :, None] + squares[:, None])).clip(0, 1)


def _stamped(x: np.ndarray, y: np.ndarray, width: float, discs: np.ndarray, combine: np.ufunc) -> Mask:
    size = discs.shape[-1]
    columns, across = np.divmod(np.floor((x - width / 2) * PHASES).astype(np.intp), PHASES)
    rows, down = np.divmod(np.floor((y - width / 2) * PHASES).astype(np.intp), PHASES)
    left, top = int(columns.min()), int(rows.min())
    found = np.zeros((rows.max() - top + size, columns.max() - left + size), discs.dtype)
    square = (np.arange(size)[:, None] * found.shape[1] + np.arange(size)).ravel()
    corners = (rows - top) * found.shape[1] + columns - left
    combine.at(found.ravel(), (corners[:, None] + square).ravel(), discs[down, across].ravel())
    return left, top, found
