"""Shapes as pixels. Each becomes a mask of how much it covers, through which its colour is laid on."""

from __future__ import annotations

import math
import struct

import numpy as np
import uharfbuzz as hb
from isal import isal_zlib

from mlrlang.render.axes import along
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
    rgba,
)

MOST_VECTOR_DOTS = 500
PHASES = 8
"""A disc's centre is placed to within one part in so many of a pixel."""

Mask = tuple[int, int, np.ndarray]
"""Left, top, and rows of cover from 0 to 255."""


def written(page: Page) -> bytes:
    canvas = np.full((page.height, page.width), rgba(0xFFFFFF), "<u4")
    for shape in page.shapes:
        if isinstance(shape, Box):
            left, top, right, bottom = (int(side + 0.5) for side in shape[:4])
            canvas[top:bottom, left:right] = rgba(shape.color)
        elif isinstance(shape, Image):
            np.copyto(*_overlap(canvas, *shape), where=shape.pixels > 0)
        else:
            _paint(*_overlap(canvas, *_mask(shape)), rgba(shape.color))
    return encoded(canvas)


def encoded(pixels: np.ndarray) -> bytes:
    """Plots are mostly flat colour, so PNG's filters would take most of the time and save nothing."""
    height, width = pixels.shape
    deflate = isal_zlib.compressobj()
    # Each row starts with its filter, 0. A strip at a time stays in the cache.
    strips = (np.insert(pixels[top : top + 64].view(np.uint8), 0, 0, axis=1) for top in range(0, height, 64))
    a_metre = round(PIXELS_AN_INCH / 0.0254)
    chunks = [
        b"IHDR" + struct.pack(">IIBBxxx", width, height, 8, 6),
        b"pHYs" + struct.pack(">IIB", a_metre, a_metre, 1),
        b"IDAT" + b"".join(deflate.compress(strip.data) for strip in strips) + deflate.flush(),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + isal_zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def lightened(shape: Shape) -> Shape:
    """For a vector format: many dots as one image, which is smaller and opens sooner."""
    if not isinstance(shape, Dots) or len(shape.x) <= MOST_VECTOR_DOTS:
        return shape
    left, top, cover = _mask(shape)
    return Image(left, top, (cover.astype("<u4") << 24 | rgba(shape.color, 0)).astype("<u4", copy=False))


def _overlap(canvas: np.ndarray, left: int, top: int, patch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts of each that lie on the other."""
    patch = patch[max(-top, 0) :, max(-left, 0) :]
    under = canvas[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
    return under, patch[: under.shape[0], : under.shape[1]]


def _paint(pixels: np.ndarray, cover: np.ndarray, color: int) -> None:
    touched = cover > 0
    old, share = pixels[touched], cover[touched].astype(np.uint32)
    share += share >> 7
    rest = 256 - share
    # Every other byte at once, since each then has room for its product.
    even = ((old & 0xFF00FF) * rest + (color & 0xFF00FF) * share) >> 8
    odd = (old >> 8 & 0xFF00FF) * rest + (color >> 8 & 0xFF00FF) * share
    pixels[touched] = even & 0xFF00FF | odd & 0xFF00FF00


def _mask(shape: Stroke | Band | Dots | Text) -> Mask:
    match shape:
        case Text():
            raster = hb.RasterDraw()
            for font, number, across, up, _ in shape.words.glyphs:
                raster.transform = shape.glyph_matrix(across, up, shape.words.size / font.face.upem)
                raster.draw_glyph(font, number)
            image = raster.render()
            left, top, _, height, stride = image.extents
            return left, top, np.frombuffer(image.buffer, np.uint8).reshape(height, stride)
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
