"""A table as LaTeX, to `\\input` into a paper. It needs the booktabs package."""

from __future__ import annotations

import re

from mlrlang.render.sheet import Sheet

_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # A bracket or a star at the start of a row would be read as part of the line break before it.
        **{sign: f"{{{sign}}}" for sign in "[]*`"},
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
        "…": r"\dots{}",
        "−": "$-$",
        "×": r"$\times$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
    }
)
_NUMBER = re.compile(r"(\(?)(<?-?[\d,]+(?:\.\d+)?)(?:e([-+]\d+))?(\)?)(\**)( *)")
WIDEST_WORDS = 50


def escaped(text: str) -> str:
    return text.translate(_ESCAPES).replace("--", "-{}-").replace("--", "-{}-")


def _number(cell: str) -> str:
    """With a real minus sign and raised stars, and its decimal point kept in line."""
    found = _NUMBER.fullmatch(cell)
    if not found:
        return escaped(cell.strip())
    opening, digits, power, closing, stars, blanks = found.groups()
    digits = digits.replace(",", "{,}").replace("<", "{<}") + (
        rf"\times 10^{{{int(power)}}}" if power else ""
    )
    # The empty group keeps the stars off an exponent: LaTeX refuses a double superscript.
    raised = f"{{}}^{{{stars}}}" if stars else ""
    gap = ("" if "." in cell or not blanks else ".") + "0" * (len(blanks) - ("." not in cell))
    return f"${opening}{digits}{closing}{raised}$" + (rf"\phantom{{{gap}}}" if gap else "")


def table_latex(sheet: Sheet) -> str:
    kinds = "".join(
        ("c" if sheet.paper else "r")
        if column.numeric
        else r"p{0.4\linewidth}"
        if any(len(cell) > WIDEST_WORDS for cell in column.cells)
        else "l"
        for column in sheet.columns
    )
    lines = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{kinds}}}", r"\toprule"]
    lines += [" & ".join(escaped(column.heading.rstrip()) for column in sheet.columns) + r" \\", r"\midrule"]
    writers = [_number if column.numeric else escaped for column in sheet.columns]
    for position, row in enumerate(sheet.rows):
        lines += [r"\midrule"] * (position in sheet.rules)
        lines.append(
            " & ".join(
                write(cell.rstrip() if sheet.paper else cell)
                for write, cell in zip(writers, row, strict=True)
            )
            + r" \\"
        )
    lines.append(r"\bottomrule")
    for sentence in re.split(r"(?<=\.) ", sheet.footer) if sheet.footer else ():
        lines.append(rf"\multicolumn{{{len(sheet.columns)}}}{{l}}{{\footnotesize {escaped(sentence)}}} \\")
    return "\n".join([*lines, r"\end{tabular}"])
