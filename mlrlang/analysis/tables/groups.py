"""This module divides a table's rows by the key of a `by=` option."""

from __future__ import annotations

from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, keys, names
from mlrlang.result import Note
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node
from mlrlang.wording import counted


def groups_by(dataset: Dataset, by: Node) -> tuple[Node, keys.Grouping]:
    """Resolve a key as it was typed, and return it with its groups. A key that makes none is refused."""
    key = keys.crossed(names.resolve(by, dataset.fields))
    groups = keys.grouping(dataset.rows, key)
    if not groups.levels:
        message = f"{unparse(key)} is missing in every row, so there are no groups"
        raise MlrError("no-rows", message, "leave by= out; describe shows what is missing", key.span)
    return key, groups


def ungrouped_note(key: Node, rows: int) -> Note:
    """Say that some rows were left out because they have no key."""
    message = f"Left out: {counted(rows, 'row')} where {unparse(key)} is missing."
    return Note("omitted", message, 'to give them a group, fill the gaps first, as with="none" does for text')
