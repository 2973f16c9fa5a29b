"""Telling the user about each row and cell that was not taken as it stood."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from mlrlang.data.source import Line, Oddities, Oddity, Source
from mlrlang.errors import MlrError
from mlrlang.result import Note
from mlrlang.wording import counted, listed

_SHOWN = 60


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN - 3]}..."


def _file(source: Source) -> str:
    return source.path.name if source.path else "the data"


def refuse_bad_rows(source: Source, oddities: Oddities, skip: bool) -> None:
    if lines := oddities.lines.get("quote"):
        hint = "correct that line, or if quotes are only text in this file, load with quote=no"
    elif not skip and (lines := oddities.lines.get("bad")):
        hint = "correct that line, or load with bad_rows=skip to go on without such lines"
    else:
        return
    number, text, reason = lines[0]
    raise MlrError(
        "bad-row", f"{source.line_noun} {number} of {_file(source)} {reason}: {_short(text)}", hint
    )


def row_notes(found: Mapping[Source, Oddities]) -> Iterator[Note]:
    def where(*sorts: Oddity) -> tuple[int, str, Line | None]:
        total = sum(oddities.counts[sort] for oddities in found.values() for sort in sorts)
        lines = [
            (source, line)
            for source, oddities in found.items()
            for line in sorted(line for sort in sorts for line in oddities.lines.get(sort, ()))
        ]
        if not lines:
            return 0, "", None
        numbers = (f"{line.number} of {_file(s)}" if len(found) > 1 else line.number for s, line in lines)
        return (
            total,
            f"{lines[0][0].line_noun}{'s' * (total > 1)} {listed(numbers, total=total)}",
            lines[0][1],
        )

    count, lines, first = where("title")
    if first:
        hint = "if the table starts elsewhere, give the number of lines above it as skip="
        message = f'Skipped {lines}: text, not data ({"such as " * (count > 1)}"{_short(first.text)}").'
        yield Note("skipped-lines", message, hint if first.number <= next(iter(found)).lines_before else None)
    count, lines, first = where("total")
    if first:
        yield Note("skipped-lines", f'Skipped {lines}, a total of the rows above ("{_short(first.text)}").')
    count, lines, first = where("short")
    if first:
        message = f"The last cells of {lines} are not there, and count as missing."
        yield Note("short-rows", message)
    count, lines, first = where("bad")
    if first:
        which = ", which" if count == 1 else ", which do not fit. The first"
        yield Note("bad-rows", f"Skipped {lines}{which} {first.reason}.")


def row_phrases(found: Mapping[Source, Oddities]) -> Iterator[str]:
    nouns: dict[Oddity, str] = {"empty": "empty row", "header": "repeated header"}
    for sort, noun in nouns.items():
        if count := sum(oddities.counts[sort] for oddities in found.values()):
            yield f"{counted(count, noun)} left out"


def gap_note(gaps: Mapping[str, Mapping[str, int]]) -> Note | None:
    """For the words, other than the usual two, that were read as missing in each column."""
    unusual = {name: {w: n for w, n in words.items() if w not in ("", "NA")} for name, words in gaps.items()}
    unusual = {name: words for name, words in unusual.items() if words}
    if not unusual:
        return None
    spellings = dict.fromkeys(f'"{word}"' for words in unusual.values() for word in words)
    count = sum(sum(words.values()) for words in unusual.values())
    message = f"Read {listed(spellings, 4)} as missing: {counted(count, 'cell')} in {listed(unusual, 4)}."
    return Note("missing-codes", message)
