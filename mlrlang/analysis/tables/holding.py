"""This module says how a table's rows hang together (`index`), and which of them are held out (`split`)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlrlang.analysis.tables.views import Change, overview
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows, keys, names
from mlrlang.expressions.holdout import TEST, Holdout, HoldoutKind, choose_holdout, split_roles
from mlrlang.expressions.order import TIME
from mlrlang.model.model import Model
from mlrlang.result import Note, Result
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node
from mlrlang.wording import counted, listed


def index(dataset: Dataset, group: Node | None, time: Node | None) -> Change:
    """Index a table by a key and a time as they were typed. With neither, it has no index."""
    if group:
        group = names.resolve(group, dataset.fields)
        if len(several := keys.several(group)) > 1:
            hint = f"for a group of each combination, write group={':'.join(map(unparse, several))}"
            raise MlrError("bad-key", "an index has one key for its groups", hint, group.span)
        group = several[0]
    changed = dataset.indexed(group, time and names.resolve(time, dataset.fields))
    if time and (kind := changed.rows.sample([TIME]).columns[TIME].kind) not in ("date", "number"):
        message = f"time must be dates or numbers, and {unparse(time)} is a {kind} column"
        hint = "load the file with dates= if its dates were not recognised, or make numbers with as.numeric()"
        raise MlrError("wrong-type", message, hint, time.span)
    result = describe_index(changed)
    notes = list(result.notes)
    if dataset.index.time and group and not time:
        both = f"index group={unparse(group)} time={unparse(dataset.index.time)}"
        notes.append(Note("index-replaced", "The rows are no longer indexed by time.", f"to keep it: {both}"))
    if changed.roles is not None and choose_holdout(changed.rows).kind not in ("rows", changed.holdout.kind):
        notes.append(Note("split-before-index", "The split was made before this index.", "split again"))
    return changed, replace(result, notes=notes)


def describe_index(dataset: Dataset) -> Result:
    """Say what a table's index is, and what follows from it."""
    found, rows = dataset.index, dataset.rows
    values: dict[str, object] = dict.fromkeys(("group", "groups", "time", "times", "step"))
    parts, notes = list[str](), list[Note]()
    if found.group and found.groups:
        values |= {"group": unparse(found.group), "groups": len(found.groups.levels)}
        parts.append(f"{counted(len(found.groups.levels), 'group')} of {unparse(found.group)}")
        notes += _missing_key_notes(rows, found.group, found.groups.codes, "group")
    if found.time and (timeline := found.timeline):
        count = len(timeline.times)
        notes += _missing_key_notes(rows, found.time, timeline.ranks, "time")
        values |= {"time": unparse(found.time), "times": count, "step": str(timeline.spacing)}
        span = f"from {timeline.label(0)} to {timeline.label(-1)}"
        parts.append(f"{counted(count, 'time')} of {unparse(found.time)}, {span}")
    sentences = [f"Indexed by {' and '.join(parts)}." if parts else "The rows have no index."]
    if found.time:
        sentences.append(f"A step is {values['step']}. Models will be tested on later times.")
    elif found.group:
        sentences.append("Models will be tested on whole groups.")
    if found.group:
        sentences.append("Errors will be clustered by group.")
    result = overview(dataset, [" ".join(sentences)], notes)
    return replace(result, values={**result.values, **values})


def _missing_key_notes(rows: Rows, node: Node, codes: np.ndarray, noun: str) -> Iterator[Note]:
    """Note the rows that lack the index's group or time, and refuse one that every row lacks."""
    missing = rows.only(codes < 0).n_rows
    if missing == rows.n_rows:
        raise MlrError(
            "no-rows", f"{unparse(node)} is missing in every row", f"choose another {noun}", node.span
        )
    if missing:
        outcome = "are never held out, and have no lags" if noun == "time" else "have no cluster and no lags"
        yield Note(
            "omitted", f"{unparse(node)} is missing in {counted(missing, 'row')}. Such rows {outcome}."
        )


def automatic_index(dataset: Dataset) -> list[str]:
    """Return a sentence on the index that a table was given when it was loaded, if it has one."""
    if dataset.index.time is None:
        return []
    return [
        f"The rows are in the order of {unparse(dataset.index.time)}, so they are indexed by that time, and "
        "models will be tested on later rows. index none undoes this."
    ]


def split(
    dataset: Dataset,
    test: float,
    validation: float,
    seed: int = 0,
    holdout: HoldoutKind | None = None,
    where: Node | None = None,
    model: Model | None = None,
) -> Change:
    """Hold out shares of the rows, or those `where` a condition holds.

    If there is a `model` of this table, its clusters and terms help to choose the units that are held out.
    """
    if not (test or validation or where):
        return _with_split_report(dataset.split(None))
    if model and model.training and model.training.lineage.dataset.table is dataset.table:
        fitted = model.training.design.rows
        known = replace(fitted, mask=dataset.rows.mask, index=dataset.index)
        units = choose_holdout(known, model.training.candidates.variables, model.options.cluster, holdout)
    else:
        units = choose_holdout(dataset.rows, asked=holdout)
    units = replace(units, asked=holdout is not None)
    if where is None:
        return _with_split_report(
            dataset.split(split_roles(dataset.rows, units, test, validation, seed), units)
        )

    tested = dataset.split(None).matching(where)[0].rows.positions()
    rest = dataset.rows.without([tested])
    if not rest.n_rows:
        message = f"{unparse(where)} holds in every row, which leaves none to fit on"
        raise MlrError("no-rows", message, "the condition picks the test rows", where.span)
    roles = split_roles(rest, units, 0, validation, seed)
    roles[tested] = TEST
    return _with_split_report(
        dataset.split(roles, units if _keeps_apart(units, tested, rest) else Holdout(asked=True))
    )


def _keeps_apart(units: Holdout, tested: np.ndarray, rest: Rows) -> bool:
    """Say whether the `tested` rows are whole groups, or later than the rest, as the `units` ask."""
    if units.codes is None:
        return True
    own, others = units.codes[tested], units.codes[rest.positions()]
    return bool(own.min() > others.max()) if units.kind == "time" else not np.isin(own, others).any()


def _with_split_report(dataset: Dataset) -> Change:
    parts = {"train": dataset.training, "validation": dataset.validation, "test": dataset.test}
    counts = {name: rows.n_rows if rows else 0 for name, rows in parts.items()}
    holdout = dataset.holdout
    held = [
        f"{rows.n_rows:,} for {purpose}{_held_out_extent(holdout, rows)}"
        for rows, purpose in ((dataset.validation, "validation"), (dataset.test, "the test"))
        if rows
    ]
    said = f"Fits will use all {counted(dataset.n_rows, 'row')}."
    if held:
        said = f"Fits will use {counted(counts['train'], 'row')}, holding out {listed(held)}."
    return dataset, Result({**counts, "holdout": holdout.kind if held else None}, text=[said], figures=())


def _held_out_extent(holdout: Holdout, rows: Rows) -> str:
    """Say in brackets which groups or times some held-out rows are."""
    if holdout.kind == "rows":
        return ""
    if holdout.kind == "groups":
        return f" ({counted(holdout.count(rows), 'whole group')} of {holdout.by})"
    if holdout.timeline is None:
        return " (in the order of the rows)"
    ranks = holdout.timeline.ranks[rows.mask]
    ends = dict.fromkeys(holdout.timeline.label(rank) for rank in (ranks.min(), ranks.max()))
    return f" ({holdout.by} {' to '.join(ends)})"
