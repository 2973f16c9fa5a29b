"""This module writes a table to `\\input` into a paper. It needs booktabs, and longtable to break pages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from heapq import nlargest

from mlrlang.render.latex_letters import definitions, escaped
from mlrlang.render.panels import Panel, paged
from mlrlang.render.sheet import Sheet, SheetColumn
from mlrlang.render.terminal import cells, wrapped, wrapped_name

PAGE_LETTERS = (68, 78, 87)
"""So many letters fit across a standard page in small, footnote and superscript type."""
PAGE_LINES = 44
"""A table with more lines is set with longtable."""
_AS_A_TABLE = r"\expandafter\def\csname @captype\endcsname{table}"
"""This lets a caption be numbered among the paper's tables, inside a float or outside."""
_FEW_COLUMNS = 12
_END = r" \\"
_SIZES = (r"\small\tabcolsep=4pt", r"\footnotesize\tabcolsep=3pt", r"\scriptsize\tabcolsep=2pt", r"\tiny")
"""These sizes are tried in turn. The last is only for letters that turn out much wider than is usual."""
_NUMBER = re.compile(r"(\(?)(<?-?[\d,]+(?:\.\d+)?)(?:e([-+]\d+))?(\)?)(\**)( *)")
_WITHOUT_LONGTABLE = r"""\ifdefined\longtable\def\mlrwidest#1{#1\kill}\else\def\mlrwidest#1{}\def\endhead{}
  \newenvironment{longtable}{\noindent\tabular}{\endtabular}\fi"""
"""A paper that does not load longtable still compiles, with the table in one piece."""


def table_latex(sheet: Sheet) -> str:
    """Write a table that takes the largest type in which it fits the line, as TeX itself measures it.

    Columns that would not fit even in the smallest continue in a second table below.
    """
    # In the smallest type, columns stand closer than the two letters that are counted for each gap.
    closer = len(sheet.columns) // 2 if len(sheet.columns) <= _FEW_COLUMNS else 0
    first, *later = paged(sheet, (*PAGE_LETTERS[:-1], PAGE_LETTERS[-1] + closer))
    lines = []
    if sheet.title:  # In a box, so that no page breaks between it and the table.
        caption = rf"{_AS_A_TABLE}\caption{{{escaped(sheet.title)}}}"
        if sheet.label:
            caption += rf"\label{{{sheet.label}}}"
        lines.append(rf"\noindent\parbox{{\linewidth}}{{{caption}}}\par\nopagebreak\smallskip")
    lines += _piece(sheet, first, _SIZES)
    for panel in later:  # They keep the type of the first, unless they too need the smallest.
        lines += [r"\medskip", *_piece(sheet, panel, _SIZES[-2:])]
    if sheet.footer:
        remark = escaped(sheet.footer).replace(r"{*} p \textless{} ", r"{*}~p~\textless{}~")
        # As wide as the table, but not so narrow that its words stack up.
        lines += [
            r"\nopagebreak\smallskip\dimen0=\wd0 \ifdim\dimen0<.6\linewidth\dimen0=.6\linewidth\fi",
            rf"\noindent\parbox{{\dimen0}}{{\footnotesize\raggedright {remark}}}\par",
        ]
    body = "\n".join(lines)
    needs = "booktabs,longtable" if _WITHOUT_LONGTABLE in lines else "booktabs"
    opening = [rf"% Needs \usepackage{{{needs}}}", r"\par\begingroup", *definitions(body)]
    return "\n".join([*opening, body, r"\endgroup"])


def _piece(sheet: Sheet, panel: Panel, sizes: Sequence[str]) -> Iterator[str]:
    figures = "c" if sheet.paper else "r"
    sides = [figures if column.numeric else "l" for column, _ in panel]
    kinds = f"@{{}}{''.join(sides)}@{{}}"
    headings = [
        _stacked(wrapped(column.heading.strip(), width), side, "b")
        for (column, width), side in zip(panel, sides, strict=True)
    ]
    head = [r"\toprule", " & ".join(headings) + _END, r"\midrule"]
    columns = [[_cell(text, column, width, sheet.paper) for text in column.cells] for column, width in panel]
    rows = [" & ".join(row) + _END for row in zip(*columns, strict=True)]
    long = sum(row.count(r"\\") for row in rows) > PAGE_LINES
    if long and sheet.paper:  # No page breaks between an estimate and its error.
        names = [*panel[0][0].cells[1:], "end"]
        rows = [row if name else row + "*" for row, name in zip(rows, names, strict=True)]
    ruled = [rf"\midrule {row}" if at in sheet.rules else row for at, row in enumerate(rows)]

    measured = _widest_rows(panel) if long else ()
    widest = [" & ".join(column[at] for column in columns) + _END for at in measured]
    # A long table is measured by its widest rows, since TeX could not hold it all.
    yield rf"\def\mlrtable{{\begin{{tabular}}{{{kinds}}}"
    yield from [*head, *(widest if long else ruled)]
    yield r"\bottomrule\end{tabular}}"
    yield r"\sbox0{\mlrtable}"
    yield from (rf"\ifdim\wd0>\linewidth{size}\sbox0{{\mlrtable}}\fi" for size in sizes)
    if long:
        yield _WITHOUT_LONGTABLE
        yield rf"\begin{{longtable}}{{{kinds}}}"
        # Unprinted rows give the headings their widths on the first run.
        yield from (rf"\mlrwidest{{{row.removesuffix(_END)}}}" for row in widest)
        yield from [*head, r"\endhead", *ruled, r"\bottomrule"]
        yield r"\end{longtable}\par\sbox0{\hspace{\linewidth}}"  # The footnote takes the width of box 0.
    else:
        yield r"\noindent\usebox0\par"


def _widest_rows(panel: Panel) -> list[int]:
    """Find the rows that may set some column's width."""
    rows: set[int] = set()
    for column, width in panel:
        if column.numeric:
            lengths = [len(_number(cell)) for cell in column.cells]  # Signs and powers of ten count most.
        else:
            lengths = [max(map(_digit_widths, _lines(cell, width))) for cell in column.cells]
        rows.update(nlargest(3 if column.numeric else 8, range(len(lengths)), key=lengths.__getitem__))
        rows.add(max(range(len(lengths)), key=lambda row: len(column.cells[row].strip())))
    return sorted(rows)


def _digit_widths(text: str) -> int:
    """Estimate a text's width in digits. Capitals are half as wide again, and M and W twice."""
    return round(cells(text) + sum(1 if letter in "MW" else 0.45 for letter in text if letter.isupper()))


def _lines(text: str, width: int) -> list[str]:
    if cells(text) > 16 and (extra := _digit_widths(text) / cells(text)) > 1.15:
        width = int(width / (extra - 0.15))
    return wrapped_name(text, width)


def _cell(text: str, column: SheetColumn, width: int, paper: bool) -> str:
    if column.numeric:
        return _number(text.rstrip() if paper else text)
    return _stacked(_lines(text, width), "l", "t")


def _stacked(lines: Sequence[str], side: str, level_with: str) -> str:
    text = r"\\".join(map(escaped, lines))
    return (
        text
        if len(lines) == 1
        else rf"\begin{{tabular}}[{level_with}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
    )


def _number(cell: str) -> str:
    """Set a number with a real minus sign and raised stars, and keep its decimal point in line."""
    found = _NUMBER.fullmatch(cell)
    if not found:
        return escaped(cell.strip())
    opening, digits, power, closing, stars, blanks = found.groups()
    digits = digits.replace(",", "{,}").replace("<", "{<}")
    if power:
        digits += rf"{{\times}}10^{{{int(power)}}}"
    # The empty group keeps the stars off an exponent: LaTeX refuses a double superscript.
    raised = f"{{}}^{{{stars}}}" if stars else ""
    gap = "0" * len(blanks)
    if gap and "." not in cell:
        gap = "." + gap[1:]
    return f"${opening}{digits}{closing}{raised}$" + (rf"\phantom{{{gap}}}" if gap else "")
