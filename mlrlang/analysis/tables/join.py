"""This module adds another table's columns to each row, by a key that both tables have."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from mlrlang.analysis.tables.summarise import Summarised
from mlrlang.analysis.tables.views import Change, overview
from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, names
from mlrlang.expressions.functions.factors import as_factor, telling_text
from mlrlang.expressions.functions.lookup import JOINED, key_numbers, matches
from mlrlang.expressions.functions.rowwise import as_numeric
from mlrlang.expressions.steps import Step
from mlrlang.expressions.values import hashed
from mlrlang.result import Note
from mlrlang.syntax.nodes import Call, Name, Text
from mlrlang.wording import counted, listed, numbered, quote_name, unique_names

_EXAMPLES = 3


def added_names(columns: Collection[str], brought: Iterable[str], table: str) -> list[str]:
    """Name the columns brought from `table`. One whose name is among `columns` gains that of its table."""
    wanted = (f"{column}_{table}" if column in columns else column for column in brought)
    return unique_names([*columns, *wanted])[len(columns) :]


def join(dataset: Dataset, other: Dataset, name: str, on: Sequence[Name], to: Sequence[Name] = ()) -> Change:
    """Add the columns of the `other` table, which is called `name`. Every row stays, and once only.

    `on` is this table's key, and `to` is the other's if its names differ.
    """
    for table_name, joined in (("this table", dataset), (name, other)):
        if not joined.n_rows:
            raise MlrError(
                "no-rows", f"{table_name} has no rows to join", "check the query or filter that made it"
            )
    if not on:
        raise _no_key(dataset, other, name)
    if to and len(to) != len(on):
        message = f"on= names {counted(len(on), 'column')}, and to= names {len(to)}"
        raise MlrError("bad-option", message, "give one in each for every part of the key", to[0].span)
    own = [_key_column(key, dataset, "this table") for key in on]
    theirs = [_key_column(key, other, name) for key in to or on]
    brought = [column for column in other.fields if column not in theirs]
    if not brought:
        raise MlrError("no-columns", f"{name} has no columns besides its key", "join a table that has more")
    other.rows.require_in_memory(f"the table {name} of a join")
    lookup, sample = other.rows.gather(list(other.fields)), dataset.rows.sample(own)
    keys = [_comparable_key(lookup.columns[b], sample.columns[a]) for a, b in zip(own, theirs, strict=True)]
    table, rows = _lookup_table(keys, lookup, theirs, name)

    uses, lost = _count_matches(dataset, own, table)
    unmatched = int(uses[-1])
    if unmatched == dataset.n_rows:
        here, there = (
            listed(_spelled_keys(lost, own)),
            listed(_spelled_keys(lookup.take(slice(_EXAMPLES)), theirs)),
        )
        message = f"no row has a match in {name}: the key here has {here}, and there {there or 'nothing'}"
        raise MlrError("no-match", message, "choose a key that means the same in both tables", on[0].span)

    added = added_names(dataset.fields, brought, name)
    for new, old in zip(added, brought, strict=True):
        column = lookup.columns[old].take(rows)
        if written := telling_text(column):
            column = as_factor(written, learned=())
        call = Call(JOINED, (Text(name), Text(old), *map(Name, own)))
        held = {
            "kind": column.kind,
            "values": column.values,
            "levels": hashed(column.levels),
            "digits": column.digits,
            "numbers": column.numbers,
        }
        step = Step(new, call, tuple(own), {call: {**table, **held}})
        missing = unmatched + int(uses[:-1] @ column.missing())
        dataset = dataset.after(step, replace(other.fields[old], kind=column.kind, missing=missing))

    notes = []
    if unmatched:
        message = (
            f"No match in {name} for {counted(unmatched, 'row')}, with keys such as "
            f"{listed(_spelled_keys(lost, own))}. The new columns are missing there."
        )
        notes.append(Note("unmatched", message, f"to see them: show where is.na({quote_name(added[0])})"))
    if renamed := [f"{old} is {new}" for new, old in zip(added, brought, strict=True) if new != old]:
        message = f"Both tables have columns of one name, so from {name}, {listed(renamed)}."
        notes.append(Note("renamed", message, "to match rows on such a column too, list it: on=c(a, b)"))
    if isinstance(other.table, Summarised) and other.table.source_fields is dataset.table.fields:
        message = (
            f"{name} was summarised from these very rows, and validation cannot hold any out of it. "
            "A column made from the response would flatter every score."
        )
        notes.append(Note("joined-summary", message, "this is learned again in each fold: mean(y, by=KEY)"))
    matched = dataset.n_rows - unmatched
    said = (
        f"Added {listed(map(quote_name, added), 8)} from {name}, "
        f"matching {matched:,} of {counted(dataset.n_rows, 'row')} on {listed(map(quote_name, own))}."
    )
    result = overview(dataset, [said], notes)
    return dataset, replace(result, values={**result.values, "matched": matched, "unmatched": unmatched})


def _no_key(dataset: Dataset, other: Dataset, name: str) -> MlrError:
    """Return the error for a join without `on=`.

    A key is never guessed: two tables may share a name, such as `date`, that means different things.
    """
    both = [quote_name(column) for column in dataset.fields if column in other.fields]
    if not both:
        hint = f"the tables share no column's name: join {name} on=KEY to=ITS_KEY"
    else:
        hint = f"both tables have {listed(both)}: join {name} on={both[0]}"
    return MlrError("bad-option", "join needs the key that matches the rows", hint)


def _key_column(key: Name, dataset: Dataset, table: str) -> str:
    try:
        return names.column_named(key.name, dataset.fields, key.span)
    except MlrError as error:
        hint = f"on= is this table's key, and to= the other's if its name differs; {error.hint}"
        raise MlrError(error.code, f"{error.message} in {table}", hint, key.span) from None


def _comparable_key(key: Column, own: Column) -> Column:
    """Return the other table's key as numbers, if this table's is. The text 007 then matches 7.

    But where either table has keys that differ only as text, they are matched as text.
    """
    if telling_text(key) or telling_text(own):
        return key.written or as_factor(key, learned=())
    return as_numeric(key) if own.kind == "number" else key


def _lookup_table(
    keys: Sequence[Column], lookup: Block, columns: Sequence[str], name: str
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the other table's keys in the form that `matches` takes, and the row that each comes from.

    Rows without a key are left out, and a key that repeats is refused.
    """
    known: list[dict[str, Any]] = [
        {"levels": hashed(key.levels)} if key.coded else {"numbers": np.unique(key.values[~key.missing()])}
        for key in keys
    ]
    if prod(len(distinct) for own in known for distinct in own.values()) >= 2**53:
        raise MlrError("limit", "these keys have too many combinations to number", "join on fewer of them")
    cells = key_numbers(keys, known)
    rows = np.argsort(cells)
    rows = rows[cells[rows] >= 0]
    repeats = np.unique(cells[rows][1:][np.diff(cells[rows]) == 0])
    if len(repeats):
        first = lookup.take(cells == repeats[0])
        where = numbered("row", first.rows[:5] + 1, len(first))
        key = _spelled_keys(first, columns)[0]
        message = f"in {name}, {listed(map(quote_name, columns))} is {key} in {where}"
        if len(repeats) > 1:
            message += f", and {counted(len(repeats) - 1, 'more key repeats', 'more keys repeat')}"
        hint = (
            f"a join takes one row of {name} for each key: add a column to the key, as in on=c(a, b), "
            f"or first reduce {name} with summarise"
        )
        raise MlrError("repeated-key", message, hint)
    return {"keys": known, "cells": cells[rows]}, rows


def _count_matches(
    dataset: Dataset, own: Sequence[str], table: Mapping[str, Any]
) -> tuple[np.ndarray, Block]:
    """Count the rows that match each row of the other table, and last those that match none.

    A few of the unmatched rows are returned too, as examples.
    """

    def task(block: Block) -> tuple[np.ndarray, Block]:
        rows = matches([block.columns[column] for column in own], table)
        return rows, block.take(np.flatnonzero(rows < 0)[:_EXAMPLES])

    uses, lost = np.zeros(len(table["cells"]) + 1, np.int64), dataset.rows.sample(own)
    for rows, examples in dataset.rows.map(task, own):
        np.add.at(uses, rows, 1)
        lost = lost if len(lost) else examples
    return uses, lost


def _spelled_keys(block: Block, columns: Sequence[str]) -> list[str]:
    """Return the distinct keys of a few rows as text."""
    parts = [block.columns[name] for name in columns]
    cells = [as_factor(part.written or part, learned=()).cells() for part in parts]
    keys = (":".join("missing" if part is None else part for part in row) for row in zip(*cells, strict=True))
    return list(dict.fromkeys(keys))
