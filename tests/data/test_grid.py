"""Plain lines are read where they lie, and must come out as they do from Arrow's reader and Python's."""

import csv
import io
import random

import pytest

from mlrlang.data.formats.text import grid, piece
from mlrlang.data.formats.text.dialect import Dialect
from mlrlang.errors import MlrError

from support.loading import Read, state_of

STRAYS = [
    "",
    "NA",
    "?",
    "Inf",
    "1,234",
    "1.234",
    "007",
    "8o",
    "1e3",
    "+4",
    "5.",
    "-0",
    " 7",
    "1e",
    "2020-02-30",
]
WORDS = ["a", "NA", "x, y", 'say "hi"', "two\nlines", "é "]


def synthetic(seed):
    rng = random.Random(seed)
    sep, mark = rng.choice([",.", ";,", ";.", "\t."])
    sorts = [
        lambda: f"{rng.gauss(0, 9):.2f}".replace(".", mark),
        lambda: f"{rng.uniform(1, 9):.3f}".replace(".", mark),
        lambda: str(rng.randint(-9, 2_000)),
        lambda: str(rng.randint(0, 20)),
        lambda: str(rng.randint(10**16, 10**17)),
        lambda: f"2020-01-{rng.randint(10, 31)}",
        lambda: rng.choice(WORDS),
    ]
    columns = [
        (rng.choice(sorts), rng.choice(STRAYS), rng.choice([0, 0, 0.1])) for _ in range(rng.randint(2, 5))
    ]
    rows = [[stray if rng.random() < share else cell() for cell, stray, share in columns] for _ in range(40)]
    header, rest = [f"c{place}" for place in range(len(columns))], [""] * (len(columns) - 1)
    if rng.random() < 0.3:
        odd = rng.choice(
            [header, ["", *rest], ["A heading of some length", *rest], ["Total", *["9"] * len(rest)]]
        )
        rows.insert(rng.choice([7, len(rows)]), odd)
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=rng.choice(["\n", "\r\n"])).writerows([header, *rows])
    return text.getvalue(), sep, [header, *rows]


@pytest.fixture(autouse=True)
def short_strips(monkeypatch):
    monkeypatch.setattr(grid, "_STRIP_BYTES", 97)
    monkeypatch.setattr(grid, "_STRIP_CELLS", 1)


def test_cells_are_those_that_were_written():
    for seed in range(100):
        text, sep, rows = synthetic(seed)
        found = grid.grid_of(text.encode(), Dialect(sep), len(rows[0]))
        assert [tuple(found.text(place).to_pylist()) for place in range(found.width)] == list(
            zip(*rows, strict=True)
        )


@pytest.mark.parametrize(
    "text",
    ["1,2\n3\n", "1\n2\n", "1,2,3\n4\n", '1,"2\n', '1,2"\n3,4"\n', '"1"x,2\n', "1,2\r3\n", '1,"\n2,"\n'],
)
def test_doubtful_lines_are_left_to_the_careful_reader(text):
    assert grid.grid_of(b"5,6\n" * 3 + text.encode(), Dialect(","), 2) is None


@pytest.mark.parametrize("options", [{}, {"memory": "100"}, {"missing": ["", "7"]}])
def test_tables_and_notes_are_those_of_the_careful_reader(tmp_path, monkeypatch, options):
    def outcome(seed):
        try:
            read = Read(tmp_path, synthetic(seed)[0], **options)
        except MlrError as error:
            return error.message
        return repr(state_of(read.table)), read.notes, read.summary

    quick = list(map(outcome, range(60)))
    monkeypatch.setattr(piece, "grid_of", lambda *_: None)
    monkeypatch.setattr("mlrlang.data.cells.evidence.iso_dates", lambda _: None)
    assert quick == list(map(outcome, range(60)))
