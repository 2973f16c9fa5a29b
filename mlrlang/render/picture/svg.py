"""Shapes as SVG. Text stays text, in whatever fonts the reader has."""

from __future__ import annotations

from base64 import b64encode
from html import escape

import numpy as np

from mlrlang.render.picture.png import as_image, encoded, lightened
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


def written(page: Page) -> bytes:
    width, height = (side * 72 / PIXELS_AN_INCH for side in page[:2])
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {page.width} {page.height}" '
        'font-family="DejaVu Sans, Arial, Helvetica, sans-serif" xml:space="preserve" '
        'stroke-linecap="round" stroke-linejoin="round">',
        _element(Box(0, 0, page.width, page.height, 0xFFFFFF)),
        *(_element(lightened(shape)) for shape in page.shapes),
        "</svg>\n",
    ]
    return "\n".join(lines).encode()


def _spelled(pattern: str, x: np.ndarray, y: np.ndarray) -> str:
    """`pattern % point` for each point."""
    return pattern * len(x) % tuple(np.column_stack([x, y]).ravel().tolist())


def _element(shape: Shape) -> str:
    match shape:
        case Box(left, top, right, bottom, color):
            return (
                f'<path d="M{left:.2f} {top:.2f}H{right:.2f}V{bottom:.2f}H{left:.2f}z" fill="#{color:06x}"/>'
            )
        case Stroke(x, y, width, color, dashed):
            look = (
                f'stroke="#{color:06x}" stroke-width="{width}"'
                + f' stroke-dasharray="{DASH} {DASH_GAP}"' * dashed
            )
            return f'<polyline points="{_spelled("%.2f,%.2f ", x, y)}" fill="none" {look}/>'
        case Band(color=color, opacity=opacity):
            points = _spelled("%.2f,%.2f ", *shape.outline())
            return f'<polygon points="{points}" fill="#{color:06x}" fill-opacity="{opacity}"/>'
        case Dots(x, y, width, color, opacity):
            circles = _spelled(f'<circle cx="%.2f" cy="%.2f" r="{width / 2:.2f}"/>', x, y)
            return f'<g fill="#{color:06x}" fill-opacity="{opacity:.2f}">{circles}</g>'
        case Image(left, top, pixels):
            box = f'x="{left}" y="{top}" width="{pixels.shape[1]}" height="{pixels.shape[0]}"'
            data = b64encode(encoded(as_image(shape))).decode()
            return f'<image {box} xlink:href="data:image/png;base64,{data}"/>'
    words, side = shape.words, ("start", "middle", "end")[int(2 * shape.anchor)]
    place = f"translate({shape.x:.1f} {shape.y:.1f})" + " rotate(-90)" * shape.turned
    look = f'font-size="{words.size}" fill="#{shape.color:06x}"' + ' font-weight="bold"' * words.bold
    return f'<text transform="{place}" text-anchor="{side}" {look}>{escape(words.text)}</text>'
