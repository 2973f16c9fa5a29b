"""This module writes a table, or a whole report, as a Word document."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor

from mlrlang import progress
from mlrlang.render.cells import typeset
from mlrlang.render.layout import Figures, Part, Picture, Prose, Report, parts_of
from mlrlang.render.panels import Panel, paged, total_width
from mlrlang.render.sheet import Sheet
from mlrlang.render.terminal import visible
from mlrlang.result import Note, Result

PAGE_LETTERS = (86, 100)
"""So many letters fit across the page in a table's usual type, and in its smaller type."""
_TEXT_WIDTH = Inches(6.25)
"""This width fits A4 as well as US Letter."""
_KEPT_TOGETHER = 30
"""A table of no more rows is not broken between pages."""
_GREY = RGBColor(0x55, 0x55, 0x55)
_STYLES = {
    # Size, and space before and after, in points.
    "Cell": (9, 1, 1),
    "Small cell": (7.5, 1, 1),
    "Remark": (8.5, 3, 8),
    "Statement": (8.5, 10, 3),
    "Table title": (10, 8, 3),
}


def table_word(sheet: Sheet) -> bytes:
    """Make a document that holds one table."""
    document = _blank()
    _sheet(document, sheet)
    return _saved(document)


def report_word(report: Report) -> bytes:
    """Make a document of a report, with its opening on a page of its own."""
    document = _blank()
    document.core_properties.title = visible(report.title)[:255]
    document.add_heading(visible(report.title), 0)
    for result in report.opening:
        _result(document, result, 1)
    for number, (heading, results) in enumerate(report.chapters, 1):
        paragraph = document.add_heading(f"{number}. {visible(heading)}", 1)
        paragraph.paragraph_format.page_break_before = number == 1 and bool(report.opening)
        for result in results:
            if result.statement:
                lines = result.statement.expandtabs(4).splitlines()
                document.add_paragraph("\n".join(map(visible, lines)), "Statement")
            _result(document, result, 2)
    document.add_paragraph(report.colophon, "Remark")
    return _saved(document)


def _blank() -> Any:
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.left_margin = page.right_margin = (page.page_width - _TEXT_WIDTH) // 2
    page.top_margin = page.bottom_margin = Inches(0.9)
    styles = document.styles
    # Arial has a free twin of the same widths, so pages break alike in Word and in LibreOffice.
    styles["Normal"].font.name, styles["Normal"].font.size = "Arial", Pt(9.5)
    styles["Normal"].paragraph_format.space_after = Pt(6)
    styles["Normal"].paragraph_format.line_spacing = 1
    styles["Heading 1"].paragraph_format.space_before = Pt(12)
    styles["Heading 1"].font.size, styles["Heading 2"].font.size = Pt(13), Pt(11)
    styles["Title"].font.size, styles["Title"].paragraph_format.space_after = Pt(20), Pt(6)
    for name, (size, before, after) in _STYLES.items():
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = styles["Normal"], Pt(size)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
    styles["Remark"].font.color.rgb = styles["Statement"].font.color.rgb = _GREY
    styles["Statement"].font.name, styles["Table title"].font.bold = "Courier New", True
    for name in ("Statement", "Table title"):
        styles[name].paragraph_format.keep_with_next = True
    return document


def _saved(document: Any) -> bytes:
    document.save(file := io.BytesIO())
    return file.getvalue()


def _result(document: Any, result: Result, level: int) -> None:
    for part in parts_of(result, filed_plots=True):
        _part(document, part, level)


def _part(document: Any, part: Part, level: int) -> None:
    match part:
        case Prose("title", text):
            document.add_heading(text, level)
        case Prose("paragraph", text):
            document.add_paragraph(text)
        case Prose("point", text):
            document.add_paragraph(text, "List Bullet")
        case Prose("equation", text):
            document.add_paragraph().add_run(text).italic = True
        case Prose(_, text):
            document.add_paragraph(text, "Statement")
        case Sheet():
            _sheet(document, part)
        case Figures(lines):
            paragraph = document.add_paragraph()
            for number, line in enumerate(lines):
                for place, (label, value) in enumerate(line):
                    lead = "\N{EM SPACE}" * 2 if place else "\n" if number else ""
                    paragraph.add_run(f"{lead}{label} ")
                    paragraph.add_run(typeset(value)).bold = True
        case Picture(plot):
            from mlrlang.render.figure import plot_image

            picture = document.add_picture(
                io.BytesIO(plot_image(plot, "png", captioned=False)[0]), Inches(6.1)
            )
            if (excess := picture.height / Inches(8)) > 1:
                picture.width, picture.height = int(picture.width / excess), Inches(8)
            document.paragraphs[-1].paragraph_format.keep_with_next = bool(plot.caption)
            document.add_paragraph(visible(plot.caption), "Remark")
        case Note(_, message):
            paragraph = document.add_paragraph()
            paragraph.add_run("Note. ").bold = True
            paragraph.add_run(message)


def _sheet(document: Any, sheet: Sheet) -> None:
    if sheet.title:
        document.add_paragraph(sheet.title, "Table title")
    panels = paged(sheet, PAGE_LETTERS)
    small = total_width([width for _, width in panels[0]]) > PAGE_LETTERS[0]
    remark = " ".join(filter(None, [*sheet.gaps.values(), sheet.footer]))
    for number, panel in enumerate(panels, 1):
        _table(document, sheet, panel, small)
        document.add_paragraph(remark if number == len(panels) else "", "Remark")


def _table(document: Any, sheet: Sheet, panel: Panel, small: bool) -> None:
    """Add a table with rules above, below and under its headings, as journals set them."""
    letters = [width + 2 for _, width in panel]
    style = document.styles["Small cell" if small else "Cell"]
    pitch = min(0.62 * style.font.size, _TEXT_WIDTH / sum(letters))
    table = document.add_table(0, len(panel))
    table.autofit = False
    for column, count in zip(table.columns, letters, strict=True):
        column.width = int(pitch * count)

    figures = WD_ALIGN_PARAGRAPH.CENTER if sheet.paper else WD_ALIGN_PARAGRAPH.RIGHT
    rows = list(zip(*([column.heading.strip(), *column.cells] for column, _ in panel), strict=True))
    for at, texts in enumerate(rows):
        progress.report("Writing the table", at / len(rows))
        above_its_error = sheet.paper and at + 1 < len(rows) and not rows[at + 1][0]
        for cell, text, (column, _) in zip(table.add_row().cells, texts, panel, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.paragraph_format.keep_with_next = len(rows) <= _KEPT_TOGETHER or above_its_error or None
            if column.numeric:
                paragraph.alignment = figures
            if column.numeric and at:
                text = typeset(text.rstrip() if sheet.paper else text)
            paragraph.add_run(text).bold = at == 0 or None
    _mark_up(document.element.findall(f".//{qn('w:tbl')}")[-1], style.style_id, sheet.rules)


def _mark_up(table: Any, style: str, rules: Sequence[int]) -> None:
    """Give a table's XML what python-docx has no methods for: margins, rules and repeated headings.

    The elements and their order are those of Office Open XML. The cells' style is set here too, since
    `Paragraph.style` searches all the styles for every cell.
    """
    margins = '<w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/>'
    table.find(f".//{qn('w:tblLayout')}").addnext(_xml("tblCellMar", margins))
    rows = table.findall(qn("w:tr"))
    for at, row in enumerate(rows):
        row.insert(0, _xml("trPr", "<w:tblHeader/>" if at == 0 else "<w:cantSplit/>"))
        sides = ["top"] if at == 0 or at - 1 in rules else []
        if at in (0, len(rows) - 1):
            sides.append("bottom")
        if sides:
            for cell in row.iter(qn("w:tcPr")):
                cell.append(_rules(sides))
        for paragraph in row.iter(qn("w:pPr")):
            paragraph.insert(0, paragraph.makeelement(qn("w:pStyle"), {qn("w:val"): style}))


def _rules(sides: Sequence[str]) -> Any:
    return _xml(
        "tcBorders", "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
    )


def _xml(tag: str, inside: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w')}>{inside}</w:{tag}>")
