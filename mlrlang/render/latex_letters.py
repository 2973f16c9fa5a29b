"""This module writes users' text as LaTeX, in letters that pdflatex can set with no package loaded."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator

_IN_T1_ONLY = "ąĄęĘįĮųŲǫǪðÐþÞđĐŋŊ«»‹›‚„"
_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # A bracket or a star at the start of a row would be read as part of the line break before it.
        **{sign: f"{{{sign}}}" for sign in "[]*`"},
        **{letter: rf"{{\fontencoding{{T1}}\selectfont {letter}}}" for letter in _IN_T1_ONLY},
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
        "≠": r"$\ne$",
        "≈": r"$\approx$",
        "∞": r"$\infty$",
        "√": r"$\surd$",
    }
)
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_GREEK = "αβγδεζηθικλμνξπρστυφχψωςΓΔΘΛΞΠΣΥΦΨΩ"
_CYRILLIC = {
    letter: slot + shift
    for capitals, slots, to_small in (
        ("АБЦДЕФГХИЈКЛМНОПЧРСТУВЩШЫЗЬЪҐ", [*range(65, 91), 94, 95, 71], 32),
        ("ЊЉЏЭІЄЂЋЮЖЙЁЅЯ", [*range(8), 16, 17, 18, 19, 22, 23], 8),
    )
    for capital, slot in zip(capitals, slots, strict=True)
    for letter, shift in ((capital, 0), (capital.lower(), to_small))
}
"""This says where each letter is in the AMS's Cyrillic font, which every TeX installation has."""
_CYRILLIC_ACCENTS = {"\u0308": r"\accent32", "\u0301": r"\accent38", "\u0306": r"\accent64"}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0306\u0308\u0323", "`'^~u\"d", strict=True))
_CYRILLIC_FONT = r"\DeclareFontFamily{U}{mlrcyr}{}\DeclareFontShape{U}{mlrcyr}{m}{n}{<->wncyr10}{}"


def escaped(text: str) -> str:
    """Make text safe to stand in a cell, so that none of it is read as a command."""
    composed = unicodedata.normalize("NFC", text)
    return composed.translate(_ESCAPES).replace("--", "-{}-").replace("--", "-{}-")


def definitions(text: str) -> Iterator[str]:
    """Yield lines that teach pdflatex the letters of `text`, unless the paper's own fonts have them.

    The table keeps its words as they were typed, and XeLaTeX and LuaLaTeX take no notice of these lines.
    """
    letters = sorted(letter for letter in set(text) if letter > "\xff")
    if not letters:
        return
    yield r"\def\mlrletter#1#2#3{\ifcsname#1\endcsname\else"
    yield r"  \expandafter\def\csname u8:\detokenize{#2}\endcsname{#3}\fi}"
    if any(_base(letter) in _CYRILLIC for letter in letters):
        yield _CYRILLIC_FONT
    for letter in letters:
        base = _base(letter)
        if base in _CYRILLIC:
            known = r"\encodingdefault\string\CYRA"
        elif base in _GREEK or base in _LIKE_LATIN:
            known = r"\encodingdefault\string\textalpha"
        else:
            known = rf"u8:\detokenize{{{letter}}}"
        yield rf"\mlrletter{{{known}}}{{{letter}}}{{{_drawn(letter) or f'[U+{ord(letter):04X}]'}}}"


def beyond_pdflatex(text: str) -> bool:
    """Say whether some letters are of a script that pdflatex has no font for."""
    return any(letter > "\u024f" and letter.isalpha() and not _drawn(letter) for letter in set(text))


def _base(letter: str) -> str:
    return letter if letter in _CYRILLIC else unicodedata.normalize("NFKD", letter)[0]


def _drawn(letter: str) -> str | None:
    """Write the LaTeX that draws a letter, with those of its accents that TeX knows, or None if no font has
    it.
    """
    base, parts = _base(letter), unicodedata.normalize("NFKD", letter)
    if parts.isascii():
        return escaped(parts)
    if base in _GREEK:
        name = unicodedata.name(base).split()[-1].lower().replace("lamda", "lambda")
        name = {"ς": "varsigma", "ε": "varepsilon"}.get(base, name.title() if base.isupper() else name)
        return rf"\ensuremath{{\acute{{\{name}}}}}" if "\u0301" in parts else rf"\ensuremath{{\{name}}}"
    if base in _CYRILLIC:
        accent = "" if letter == base else _CYRILLIC_ACCENTS.get(parts[-1], "")
        return rf"{{\usefont{{U}}{{mlrcyr}}{{m}}{{n}}{accent}\char{_CYRILLIC[base]}}}"
    if base.isascii() or base in _LIKE_LATIN:
        return _accented(escaped(_LIKE_LATIN.get(base, base)), parts)
    return None


def _accented(drawn: str, parts: str) -> str:
    for mark in sorted(parts[1:]):
        if mark in _ACCENTS and (mark == "\u0323" or "\\" not in drawn):  # TeX cannot stack two accents.
            drawn = rf"\{_ACCENTS[mark]}{{{drawn}}}"
    return drawn
