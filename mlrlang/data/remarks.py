"""This module tells the user about each row and cell that was not taken as it stood."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mlrlang.data.cells.counts import CellCounts
from mlrlang.data.column import Field
from mlrlang.data.source import Irregularity, IrregularLine, IrregularLines, TableSource
from mlrlang.errors import MlrError
from mlrlang.result import Note
from mlrlang.wording import counted, either, excerpt, listed, numbered


def _file(source: TableSource) -> str:
    return source.path.name if source.path else "the data"


def refuse_bad_rows(source: TableSource, irregular: IrregularLines, skip: bool) -> None:
    """Raise an error for the first line that cannot be read, or that does not fit and may not be skipped."""
    if lines := irregular.lines.get("quote"):
        hint = "correct that line, or if quotes are only text in this file, load with quote=no"
    elif not skip and (lines := irregular.lines.get("bad")):
        hint = "correct that line, or load with bad_rows=skip to go on without such lines"
    else:
        return
    number, text, reason = lines[0]
    raise MlrError(
        "bad-row", f"{source.line_noun} {number} of {_file(source)} {reason}: {excerpt(text)}", hint
    )


def row_notes(found: Mapping[TableSource, IrregularLines]) -> Iterator[Note]:
    """Tell of the lines that were skipped or completed."""

    def where(sort: Irregularity) -> tuple[int, str, IrregularLine | None]:
        """Return how many lines are of a sort, words such as "lines 3 and 9", and the first of them."""
        total = sum(irregular.counts[sort] for irregular in found.values())
        lines = [
            (source, line)
            for source, irregular in found.items()
            for line in sorted(irregular.lines.get(sort, ()))
        ]
        if not lines:
            return 0, "", None
        numbers = (f"{line.number} of {_file(s)}" if len(found) > 1 else line.number for s, line in lines)
        source, first = lines[0]
        return total, numbered(source.line_noun, numbers, total), first

    count, lines, first = where("title")
    if first:
        hint = "if the table starts elsewhere, give the number of lines above it as skip="
        message = (
            f'Skipped {lines}: text, not data ({"such as " if count > 1 else ""}"{excerpt(first.text)}").'
        )
        yield Note("skipped-lines", message, hint if first.number <= next(iter(found)).lines_before else None)
    count, lines, first = where("total")
    if first:
        yield Note("skipped-lines", f'Skipped {lines}, a total of the rows above ("{excerpt(first.text)}").')
    count, lines, first = where("short")
    if first:
        message = f"The last cells of {lines} are not there, and count as missing."
        yield Note("short-rows", message)
    count, lines, first = where("bad")
    if first:
        which = ", which" if count == 1 else ", which do not fit. The first"
        yield Note("bad-rows", f"Skipped {lines}{which} {first.reason}.")


def row_phrases(found: Mapping[TableSource, IrregularLines]) -> Iterator[str]:
    """Count the empty rows and repeated headers, for the line that says what was found."""
    nouns: dict[Irregularity, str] = {"empty": "empty row", "header": "repeated header"}
    for sort, noun in nouns.items():
        if count := sum(irregular.counts[sort] for irregular in found.values()):
            yield f"{counted(count, noun)} left out"


def missing_notes(
    counts: Mapping[str, CellCounts], fields: Mapping[str, Field], given: Sequence[str] | None
) -> Iterator[Note]:
    """Tell of unusual markers that were read as missing, and of numbers that perhaps should have been."""
    markers = {
        name: {text: n for text, n in counts[name].markers.items() if text not in ("", "NA")}
        for name, field in fields.items()
        if field.kind != "factor"
    }
    markers = {name: found for name, found in markers.items() if found}
    unusual = list(dict.fromkeys(f'"{text}"' for found in markers.values() for text in found))
    if markers and given is None:
        cells = counted(sum(sum(found.values()) for found in markers.values()), "cell")
        yield Note("missing-codes", f"Read {listed(unusual, 4)} as missing: {cells} in {listed(markers, 4)}.")
    numeric = (name for name, field in fields.items() if field.kind == "number" and not field.identifier)
    if suspects := {name: found for name in numeric if (found := counts[name].extremes.suspects())}:
        codes = [f"{code:.15g}" for code in sorted({code for found in suspects.values() for code in found})]
        cells = counted(sum(sum(found.values()) for found in suspects.values()), "cell")
        message = (
            f"In {listed(suspects, 4)}, {cells} hold {either(codes)}, far from all other values. "
            "That may be a code for missing, but was read as a number."
        )
        kept = ['""', '"NA"', *unusual] if given is None else [f'"{text}"' for text in given]
        missing = ", ".join(dict.fromkeys([*kept, *(f'"{code}"' for code in codes)]))
        yield Note("suspect-code", message, f"if it means missing, load with missing=c({missing})")
