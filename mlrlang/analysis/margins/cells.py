"""This module lays out the cells of a table of means or slopes: the inputs named, and their values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from mlrlang import limits
from mlrlang.analysis.margins.averages import InputValues, combinations
from mlrlang.analysis.margins.inputs import Inputs, inputs_of, is_absorbed, name_of, uncoded
from mlrlang.digits import significant
from mlrlang.errors import MlrError
from mlrlang.expressions import keys, names
from mlrlang.expressions.steps import plan
from mlrlang.expressions.values import label, level_hint, read_date, read_number
from mlrlang.model.model import Model
from mlrlang.model.typical import Distribution
from mlrlang.result import Grid
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node
from mlrlang.wording import listed


@dataclass(frozen=True, eq=False)
class Setting:
    """A `Setting` is the values that one input is set to: numbers, or the codes of its levels."""

    input: Distribution
    values: Sequence[float]

    @property
    def rounded_to_days(self) -> Setting:
        """Return a date's values as whole days. A number's stay as they are."""
        if self.input.profile.kind != "date":
            return self
        return replace(self, values=np.round(self.values).tolist())

    @cached_property
    def words(self) -> list[str]:
        """Spell the values for a table's labels, with four digits or as many as tell them apart."""
        if self.input.has_levels:
            return [self.input.profile.levels[int(code)] for code in self.values]
        if self.input.profile.kind == "date":
            return list(map(str, self.input.column(self.values).cells()))
        short = [label(v) if v % 1 == 0 else significant(v, commas=False) for v in self.values]
        return short if len(set(short)) == len(short) else list(map(label, self.values))


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """A `ReferenceGrid` has a cell for each combination of settings.

    The first changes fastest, as in emmeans.
    """

    settings: Sequence[Setting]

    def __len__(self) -> int:
        return prod(len(setting.values) for setting in self.settings)

    @cached_property
    def places(self) -> Sequence[np.ndarray]:
        """Return, for each setting, the position of its value in each cell."""
        return combinations([len(setting.values) for setting in self.settings])

    @property
    def name(self) -> str:
        """Name the inputs that are set, as 'a:b'."""
        return ":".join(name_of(setting.input.node) for setting in self.settings)

    @property
    def given(self) -> InputValues:
        """Return the inputs' columns, with a row for each cell."""
        return {
            setting.input.node: setting.input.column(setting.values).take(places)
            for setting, places in zip(self.settings, self.places, strict=True)
        }

    @cached_property
    def words(self) -> list[str]:
        """Name each cell by its values."""
        parts = [
            [each.words[at] for at in places] for each, places in zip(self.settings, self.places, strict=True)
        ]
        return [":".join(cell) for cell in zip(*parts, strict=True)] or [""]

    @property
    def labels(self) -> Sequence[str | float | None]:
        """Return the column that names the cells in data: numbers for one number, and None for no input."""
        if len(self.settings) == 1 and self.settings[0].input.profile.kind == "number":
            return [float(value) for value in self.settings[0].values]
        return self.words if self.settings else [None]

    def check_size(self, model: Model, command: str) -> None:
        """Refuse a table that is too large to work out."""
        most = min(limits.MARGINS, limits.MARGIN_CELLS // max(model.spec.width, 1))
        if len(self) > most:
            message = f"{self.name} has {len(self):,} values, and {command} takes {most:,} for this model"
            raise MlrError("limit", message, "pick some with at=c(...), or merge levels with lump()")


def named_inputs(model: Model, typed: Sequence[Node], command: str) -> tuple[Inputs, list[Node]]:
    """Return the model's inputs, and the one that each of some columns or calls stands for."""
    rows = model.trained(command).design.rows
    asked = [names.resolve(node, rows.fields) for node in typed]
    inputs = inputs_of(model.spec, rows, asked)
    return inputs, [_matching_input(model, inputs, node) for node in asked]


def key_parts(key: Node | None) -> list[Node]:
    """Return the columns and calls of a key, or of several keys."""
    return [part for each in keys.several(key) for part in keys.parts(each)] if key else []


def inputs_reading(model: Model, inputs: Inputs, column: str) -> list[Node]:
    """Return the inputs that are made from a column."""
    rows = model.trained("this").design.rows
    found = []
    for node in inputs.read_by(model.spec):
        read = names.inputs([node], rows.fields)
        if column in read or column in plan(rows.steps, read)[1]:
            found.append(node)
    return found


def _matching_input(model: Model, inputs: Inputs, node: Node) -> Node:
    """Return the input that a resolved column or call stands for: `cyl` stands for `factor(cyl)`."""
    known, text = inputs.read_by(model.spec), unparse(node)
    found = [each for each in known if each == node] or [e for e in known if uncoded(e) == uncoded(node)]
    if len(found) == 1:
        return found[0]
    refuse_absorbed(model, node)
    hint = f"its inputs are {listed((unparse(uncoded(each)) for each in known), 12)}"
    if isinstance(node, Name):
        if made := inputs_reading(model, inputs, node.name):
            hint = f"name what the model reads: {listed(map(unparse, made))}"
        elif step := next((step for step in inputs.steps if step.name == node.name), None):
            hint = f"it follows {listed(step.inputs)}, so name that instead"
        elif known:
            hint += f"; to add it: update . ~ . + {text}"
    hint = hint if known else f"add it: update . ~ . + {text}"
    raise MlrError("unknown-term", f"{text} is not an input of the model", hint, node.span)


def refuse_absorbed(model: Model, node: Node) -> None:
    """Refuse to compare the levels of a fixed effect."""
    if is_absorbed(model.spec, node):
        text = unparse(uncoded(node))
        hint = f"write it as a term instead of after the |: factor({text})"
        raise MlrError("absorbed", f"{text} is a fixed effect, so its levels have no errors", hint, node.span)


def levels_of(model: Model, found: Distribution) -> Sequence[float] | None:
    """Return the values of an input that is a factor in effect, or None for a number.

    As in emmeans, that includes a number with two values, and one that the model also reads as levels.
    """
    if found.has_levels:
        return found.profile.present.tolist()
    if found.two_valued:
        return [found.profile.moments.low, found.profile.moments.high]
    for variable in model.spec.used:
        match variable.node:
            case Call("factor" | "as.factor" | "C", (read, *_)) as call if read == found.node:
                return list(model.spec.evaluator.learned[call])
    return None


def settings_of(
    model: Model, nodes: Sequence[Node], known: Mapping[Node, Distribution], at: Sequence[str]
) -> list[Setting]:
    """Set a factor to its levels, and a number to its mean and a standard deviation either side.

    The values `at` are for the last number among the nodes, or else for the last node.
    """
    if len(set(nodes)) < len(nodes):
        twice = next(node for node in nodes if nodes.count(node) > 1)
        raise MlrError("bad-argument", f"{name_of(twice)} is named twice", "name it once")
    levels = {node: levels_of(model, known[node]) for node in nodes}
    chosen = next((node for node in reversed(nodes) if levels[node] is None), nodes[-1] if nodes else None)
    settings = []
    for node in nodes:
        found, values = known[node], levels[node]
        if at and node == chosen:
            values = list(dict.fromkeys(_value(found, word) for word in at))
        elif values is None:
            moments = found.profile.moments
            spread = moments.sd if moments.low < moments.high else 0.0
            values = sorted({moments.mean + side * spread for side in (-1, 0, 1)})
            if found.profile.kind == "date" and found.profile.whole:
                values = sorted({float(round(value)) for value in values})
        settings.append(Setting(found, values))
    return settings


def _value(found: Distribution, word: str) -> float:
    """Read one of the values of `at=`, as a level's code, a date or a number."""
    if found.has_levels:
        levels = {found.profile.levels[code]: code for code in found.profile.present.tolist()}
        return levels[level_named(word, list(levels), name_of(found.node))]
    value = read_date(word) if found.profile.kind == "date" else read_number(word)
    if not np.isfinite(value):
        message = f"at= takes numbers for {name_of(found.node)}, not {word}"
        raise MlrError("bad-option", message, "write them as at=c(10, 20)")
    return value


def level_named(word: str, levels: Sequence[str], of: str) -> str:
    """Return the level that a word spells, whatever its letter case if that leaves no doubt."""
    spelled = names.matching(word, levels) or [
        level for level in levels if read_number(level) == read_number(word)
    ]
    if len(spelled) == 1:
        return spelled[0]
    raise MlrError(
        "unknown-level", f'{of} has no level "{word}" in the fitted rows', level_hint(word, levels)
    )


def for_reading(grid: Grid, cells: Mapping[str, ReferenceGrid]) -> Grid:
    """Make a table print the cells that its fields name by their words, which have fewer digits."""
    columns = dict(grid.columns)
    for field, own in cells.items():
        words = dict(zip(own.labels, own.words, strict=True))
        columns[field] = [words[each] for each in columns[field]]
    return replace(grid, printed=replace(grid, columns=columns))
