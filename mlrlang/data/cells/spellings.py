"""This module recognises `berlin`, `BERLIN` and `Berlin.` as spellings of one level."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.notation import BLANKS

_MIXED_CASE = r"\p{Ll}\p{Lu}|\p{Lu}\p{Lu}\p{Ll}"
"""A word such as AaBb or AAbb is neither lower, upper nor title case, so case means something beside it."""


def _folded(level: str) -> str:
    """Return the form that all spellings of a level share."""
    return unicodedata.normalize("NFKC", level).replace("İ", "i").casefold().removesuffix(".")


def _is_word(folded: str) -> bool:
    """Tell a word from a code of one or two letters, such as the genotypes AA and Aa."""
    return sum(map(str.isalpha, folded)) > 2 or folded == "no"


def _has_mixed_case(levels: Collection[str]) -> bool:
    return bool(arrow.matches(arrow.strings(list(levels)), _MIXED_CASE).any())


def _groups(levels: Iterable[str]) -> dict[str, list[str]]:
    """Group levels by the form that their spellings share."""
    groups = defaultdict(list)
    for level in levels:
        groups[_folded(level)].append(level)
    return groups


def similar_levels(levels: pa.Array) -> list[list[str]]:
    """Return the groups of levels that differ only in letter case, letter width or a final period."""
    return [sorted(group) for group in _groups(levels.to_pylist()).values() if len(group) > 1]


def merged_spellings(groups: list[list[str]], counts: Counter[str]) -> dict[str, str]:
    """Map the rarer spellings of each word to its commonest. `counts` covers all the column's levels."""
    if _has_mixed_case(counts):
        return {}
    merged = {}
    for group in groups:
        if _is_word(_folded(group[0])):
            usual = max(group, key=lambda level: (counts[level], not level.endswith("."), level.istitle()))
            merged.update({level: usual for level in group if level != usual})
    return merged


def respelled(levels: Iterable[str], known: Collection[str], merge: bool) -> Mapping[str, str]:
    """Map those of the levels of new rows that a model does not know to the spellings that it does.

    Without `merge`, only blanks around a known level are overlooked.
    """
    if not (unknown := set(levels).difference(known)):
        return {}
    padded = {level.strip(BLANKS): level for level in known}
    found = {level: padded[level] for level in unknown if level in padded}
    if merge and not _has_mixed_case(known):
        groups = _groups(known)
        for level in unknown - found.keys():
            folded = _folded(level)
            if len(groups.get(folded, ())) == 1 and _is_word(folded) and not _has_mixed_case([level]):
                found[level] = groups[folded][0]
    return found
