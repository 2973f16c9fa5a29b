"""Shapes as a PDF of one page, with the glyphs that it uses. Its text can be searched and copied."""

from __future__ import annotations

import io
from collections import defaultdict
from typing import Any

import numpy as np
import uharfbuzz as hb
from isal import isal_zlib
from pydyf import PDF, Array, Dictionary, Stream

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
    spelled,
)

_LETTERS = """/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def /CMapType 2 def
1 begincodespacerange <0000> <ffff> endcodespacerange
{}endcmap CMapName currentdict /CMap defineresource pop end end"""


def written(page: Page) -> bytes:
    file, scale = _File(), 72 / PIXELS_AN_INCH
    drawing = f"{scale} 0 0 {-scale} 0 {page.height * scale:.2f} cm 1 J 1 j\n"
    drawing += "".join(f"q {file.drawn(lightened(shape))} Q\n" for shape in page.shapes)
    fonts = {f"F{at}": file.font(at, *used) for at, used in enumerate(file.glyphs.items())}
    resources = {"Font": fonts, "XObject": file.images, "ExtGState": file.opacities}
    sheet = {
        "Type": "/Page",
        "Parent": file.pdf.pages.reference,
        "MediaBox": Array([0, 0, page.width * scale, page.height * scale]),
        "Contents": file.stream(drawing.encode()),
        "Resources": Dictionary({kind: Dictionary(named) for kind, named in resources.items()}),
    }
    file.pdf.add_page(Dictionary(sheet))
    output = io.BytesIO()
    file.pdf.write(output)
    return output.getvalue()


class _File:
    def __init__(self) -> None:
        self.pdf = PDF()
        self.images: dict[str, bytes] = {}
        self.opacities: dict[str, Dictionary] = {}
        self.glyphs: dict[Any, dict[int, str]] = defaultdict(dict)
        """By font and number, the letters that each stands for."""

    def added(self, thing: Dictionary | Stream) -> bytes:
        self.pdf.add_object(thing)
        return thing.reference

    def stream(self, data: bytes, **entries: object) -> bytes:
        return self.added(Stream([isal_zlib.compress(data)], {"Filter": "/FlateDecode", **entries}))

    def ink(self, color: int, opacity: float = 1) -> str:
        name, shares = f"A{opacity:.2f}", " ".join(f"{part / 255:.3f}" for part in color.to_bytes(3))
        self.opacities[name] = Dictionary({"CA": opacity, "ca": opacity})
        return f"/{name} gs {shares} rg {shares} RG"

    def drawn(self, shape: Shape) -> str:
        match shape:
            case Box(left, top, right, bottom, color):
                return f"{self.ink(color)} {left:.2f} {top:.2f} {right - left:.2f} {bottom - top:.2f} re f"
            case Stroke(x, y, width, color, dashed):
                return f"{self.ink(color)} {width} w {f'[{DASH} {DASH_GAP}] 0 d ' * dashed}{_path(x, y)}S"
            case Band(color=color, opacity=opacity):
                return f"{self.ink(color, opacity)} {_path(*shape.outline())}f"
            case Dots(x, y, width, color, opacity):
                # A dot is the two round ends of a stroke too short to see.
                dots = spelled("q 1 0 0 1 %.2f %.2f cm 0 0 m .01 0 l S Q\n", x, y)
                return f"{self.ink(color, opacity)} {width:.2f} w {dots}"
            case Image(left, top, pixels):
                height, width = pixels.shape
                *colors, alpha = np.moveaxis(pixels.view(np.uint8).reshape(height, width, 4), 2, 0)
                form = {"Subtype": "/Image", "Width": width, "Height": height, "BitsPerComponent": 8}
                mask = self.stream(alpha.tobytes(), ColorSpace="/DeviceGray", **form)
                name = f"I{len(self.images)}"
                self.images[name] = self.stream(
                    np.dstack(colors).tobytes(), ColorSpace="/DeviceRGB", SMask=mask, **form
                )
                return f"{width} 0 0 {-height} {left} {top + height} cm /{name} Do"
        steps = []
        for font, number, along, up, letters in shape.words.glyphs:
            self.glyphs[font].setdefault(number, letters)
            matrix = " ".join(f"{entry:.2f}" for entry in shape.glyph_matrix(along, up, 1))
            steps.append(
                f"/F{list(self.glyphs).index(font)} {shape.words.size} Tf {matrix} Tm <{number:04x}> Tj"
            )
        return f"{self.ink(shape.color)} BT {' '.join(steps)} ET"

    def font(self, position: int, font: Any, glyphs: dict[int, str]) -> bytes:
        """A composite font whose codes are the numbers of its glyphs (ISO 32000-1, 9.7)."""
        wanted = hb.SubsetInput()
        wanted.glyph_set.update(list(glyphs))
        wanted.flags = hb.SubsetFlags.RETAIN_GIDS | hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.NOTDEF_OUTLINE
        wanted.layout_feature_tag_set.clear()
        data, scale = hb.subset(font.face, wanted).blob.data, 1000 / font.face.upem
        name = f"/PLOTS{chr(65 + position % 26)}+{font.face.get_name(hb.OTNameIdPredefined.POSTSCRIPT_NAME)}"
        truetype, extents = "glyf" in font.face.table_tags, font.get_font_extents("ltr")
        ascent, descent = extents.ascender * scale, extents.descender * scale
        descriptor = {"Type": "/FontDescriptor", "FontName": name, "Flags": 4, "ItalicAngle": 0, "StemV": 80}
        descriptor |= {"Ascent": ascent, "CapHeight": ascent, "Descent": descent}
        descriptor |= {"FontBBox": Array([-1000, descent, 2000, ascent])}
        descriptor |= (
            {"FontFile2": self.stream(data, Length1=len(data))}
            if truetype
            else {"FontFile3": self.stream(data, Subtype="/OpenType")}
        )
        outlines = {
            "Type": "/Font",
            "BaseFont": name,
            **(
                {"Subtype": "/CIDFontType2", "CIDToGIDMap": "/Identity"}
                if truetype
                else {"Subtype": "/CIDFontType0"}
            ),
            "CIDSystemInfo": "<< /Registry (Adobe) /Ordering (Identity) /Supplement 0 >>",
            "FontDescriptor": self.added(Dictionary(descriptor)),
            "W": Array(f"{number} [{font.get_glyph_h_advance(number) * scale:.0f}]" for number in glyphs),
        }
        letters = "".join(
            f"1 beginbfchar <{number:04x}> <{text.encode('utf-16-be').hex()}> endbfchar\n"
            for number, text in glyphs.items()
        )
        whole = {"Type": "/Font", "Subtype": "/Type0", "BaseFont": name, "Encoding": "/Identity-H"}
        parts = {
            "DescendantFonts": Array([self.added(Dictionary(outlines))]),
            "ToUnicode": self.stream(_LETTERS.format(letters).encode()),
        }
        return self.added(Dictionary(whole | parts))


def _path(x: np.ndarray, y: np.ndarray) -> str:
    return spelled("%.2f %.2f l\n", x, y).replace("l", "m", 1)
