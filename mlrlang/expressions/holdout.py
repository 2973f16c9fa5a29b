"""This module decides which rows a split or a fold holds out: single rows, whole groups, or later times."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.expressions import keys
from mlrlang.expressions.index import timeline_of
from mlrlang.expressions.rows import Rows
from mlrlang.expressions.steps import Step
from mlrlang.expressions.timeline import Timeline
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node
from mlrlang.wording import counted, quote_name

HoldoutKind = Literal["rows", "groups", "time"]
TRAINING, VALIDATION, TEST = range(3)

_SEASONS = ("month", "weekday")
"""These functions take from a date only what comes round again."""
_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Holdout:
    """A `Holdout` says which units are held out whole."""

    kind: HoldoutKind = "rows"
    by: str | None = None
    """It is the key or the time, as typed. Time that is only the order of the rows has none."""
    codes: np.ndarray | None = None
    """It holds each row's group or rank in time, with -1 for missing. Single rows need none."""
    timeline: Timeline | None = None
    asked: bool = False
    """The split was told what to hold out, rather than left to its default."""

    @property
    def noun(self) -> str:
        """Return what a message calls one unit."""
        return "row" if self.by is None else "group" if self.kind == "groups" else "distinct time"

    def labelled(self, rows: Rows, label: Callable[[int], np.ndarray], spare: int) -> np.ndarray:
        """Label each row as loaded by its unit. `label(count)` gives the labels of the units among `rows`.

        Other rows of those groups get their group's label too, and rows at other times that of the time
        before, so that nothing learns from them what is held out. The rest get `spare`.
        """
        if self.codes is None:
            return aligned(rows, label(rows.n_rows), spare)
        occurs = self._occurring(rows)
        labels = label(int(occurs.sum()))
        places = np.cumsum(occurs)
        if self.kind == "time":
            places[-1] = 0
        else:
            places[~occurs] = 0
        return np.insert(labels, 0, spare)[places][self.codes]

    def count(self, rows: Rows) -> int:
        """Count the units among some rows."""
        return rows.n_rows if self.codes is None else int(self._occurring(rows).sum())

    def _occurring(self, rows: Rows) -> np.ndarray:
        """Mark the codes that occur in some rows, with missing last.

        Rows without a group make one more group, and rows without a time make no time.
        """
        assert self.codes is not None
        occurs = np.zeros(int(self.codes.max(initial=-1)) + 2, bool)
        occurs[self.codes if rows.mask is None else self.codes[rows.mask]] = True
        occurs[-1] &= self.kind == "groups"
        return occurs


def choose_holdout(
    rows: Rows,
    expressions: Iterable[Node] = (),
    cluster: Node | None = None,
    asked: HoldoutKind | None = None,
) -> Holdout:
    """Return the holdout that is `asked` for, or else the one that suits the index and some predictors."""
    index = rows.index
    if asked in (None, "time"):
        if index is not None and index.time and index.timeline:
            return Holdout("time", unparse(index.time), index.timeline.ranks, index.timeline)
        for name, source in _dates_read(expressions, rows, rows.steps):
            timeline = timeline_of(source, name)
            return Holdout("time", quote_name(name), timeline.ranks, timeline)
        if asked:
            ranks = np.full(rows.table.n_rows, -1, np.int32)
            ranks[rows.positions() if index is None else index.as_sorted(rows)] = np.arange(rows.n_rows)
            return Holdout("time", codes=ranks)
    if asked in (None, "groups"):
        if index is not None and index.group and index.groups:
            return Holdout("groups", unparse(index.group), index.groups.codes)
        if cluster:
            key = keys.several(cluster)[0]
            return Holdout("groups", unparse(key), keys.grouping(rows, key).codes)
        if asked:
            hint = "say what they are first, as in: index group=customer"
            raise MlrError("no-index", "holdout=groups needs groups, and these rows have none", hint)
    return Holdout()


def read_beyond_seasons(nodes: Iterable[Node]) -> Iterator[str]:
    """Yield the names that expressions read, but for dates that give only a month or a weekday."""
    for node in nodes:
        if isinstance(node, Name):
            yield node.name
        elif not (isinstance(node, Call) and node.function in _SEASONS):
            yield from read_beyond_seasons(node.children)


def _dates_read(nodes: Iterable[Node], rows: Rows, steps: Sequence[Step]) -> Iterator[tuple[str, Rows]]:
    """Yield the dates that expressions read for more than the season, each with rows that have it."""
    for name in read_beyond_seasons(nodes):
        made = [at for at, step in enumerate(steps) if step.name == name]
        if made or (name in rows.table.fields and rows.table.fields[name].kind == "date"):
            then = Rows(rows.table, rows.fields, tuple(steps), rows.mask)
            if then.sample([name]).columns[name].kind == "date":
                yield name, then
            elif made:
                yield from _dates_read([steps[made[-1]].expression], rows, steps[: made[-1]])


def split_roles(rows: Rows, holdout: Holdout, test: float, validation: float, seed: int) -> np.ndarray:
    """Return TRAINING, VALIDATION or TEST for each row as loaded.

    Rows and groups are drawn as by scikit-learn's train_test_split and GroupShuffleSplit. In time, the test
    rows are the last, and the validation rows come just before them.
    """

    def label(count: int) -> np.ndarray:
        tests, validations = ceil(test * count), ceil(validation * count)
        if tests + validations >= count:
            message = f"this split leaves none of the {counted(count, holdout.noun)} to fit on"
            other = "" if holdout.kind == "rows" else ", or single rows with holdout=rows"
            raise MlrError("no-rows", message, f"hold out smaller shares, such as test=0.2{other}")
        order = np.arange(count)[::-1] if holdout.kind == "time" else shuffled(count, seed)
        roles = np.full(count, TRAINING, np.uint8)
        roles[order[:tests]], roles[order[tests : tests + validations]] = TEST, VALIDATION
        return roles

    return holdout.labelled(rows, label, TRAINING)


@dataclass(frozen=True, eq=False)
class FoldAssignment:
    """A `FoldAssignment` says which rows each fold of a cross-validation holds out."""

    holdout: Holdout
    count: int
    labels: np.ndarray
    """It gives the fold that holds out each row as loaded. A row that none holds out has `count`."""

    @property
    def is_forward(self) -> bool:
        """Say whether each fold is predicted from earlier rows only.

        Those before fold 0 are never held out.
        """
        return self.holdout.kind == "time"

    def training_labels(self, fold: int) -> list[int]:
        """Return the labels of the rows that a fold's model is fitted to."""
        if self.is_forward:
            return [self.count, *range(fold)]
        return [other for other in range(self.count) if other != fold]

    def training(self, fold: int) -> np.ndarray:
        """Return a mask, over the rows as loaded, of those that a fold's model may be fitted to."""
        if self.is_forward:
            return (self.labels < fold) | (self.labels == self.count)
        return self.labels != fold

    def held_out(self, fold: int) -> np.ndarray:
        """Return a mask, over the rows as loaded, of those that a fold's model is scored on."""
        return self.labels == fold


def assign_folds(rows: Rows, holdout: Holdout, folds: int | Literal["all"], seed: int = 0) -> FoldAssignment:
    """Draw folds as scikit-learn's shuffled KFold and GroupKFold do, or as TimeSeriesSplit does.

    In time, only the later half is held out. There are fewer folds than asked for where there are too few
    units, and none if one would be too many.
    """
    units = holdout.count(rows)
    most = units // 2 if holdout.kind == "time" or units < 2 else units
    count = most if folds == "all" else min(folds, most)

    def label(units: int) -> np.ndarray:
        labels = np.full(units, count, np.min_scalar_type(count))
        if count and holdout.kind == "time":
            size = max(1, units // (2 * count))
            labels[units - count * size :] = np.arange(count * size) // size
        elif count:
            order, (size, larger) = shuffled(units, seed), divmod(units, count)
            ends = np.cumsum(size + (np.arange(count) < larger))
            for start in range(0, units, _CHUNK):  # Indexing widens the positions, so not all at once.
                places = np.arange(start, min(start + _CHUNK, units))
                labels[order[places]] = np.searchsorted(ends, places, side="right")
        return labels

    return FoldAssignment(holdout, count, holdout.labelled(rows, label, count))


def shuffled(count: int, seed: int) -> np.ndarray:
    """Return `RandomState(seed).permutation(count)`, in half the memory."""
    order = np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)
    np.random.RandomState(seed).shuffle(order)
    return order


def aligned(rows: Rows, values: np.ndarray, others: int = 0) -> np.ndarray:
    """Spread a value for each of `rows` over all the rows as loaded."""
    if rows.mask is None:
        return values
    everywhere = np.full(len(rows.mask), others, values.dtype)
    everywhere[rows.mask] = values
    return everywhere
