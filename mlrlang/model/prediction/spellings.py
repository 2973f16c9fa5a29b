"""This module reads `BERLIN` in new rows as the level `Berlin` that a model knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from mlrlang.data.cells.spellings import respelled
from mlrlang.design.spec import Spec
from mlrlang.expressions import Rows
from mlrlang.expressions.steps import Step, plan
from mlrlang.syntax.nodes import Call, Name, Node, Text, walk

_Words = dict[str, set[str]]


def respelling_steps(
    spec: Spec, rows: Rows, inputs: Sequence[str], later: Sequence[Step], merge: bool
) -> Iterator[Step]:
    """Yield a step for each of the inputs that spells some level otherwise than the model does.

    The model's spellings are its levels, and the quoted text in its terms and in the `later` steps. Without
    `merge`, letter case counts, and only blanks around a level are overlooked.
    """
    known, quoted = _spellings(spec, inputs, later)
    for name in inputs:
        levels = rows.sample([name]).columns[name].levels if known[name] or quoted[name] else ()
        if changes := _changes(levels, known[name], quoted[name], merge):
            labels = [changes.get(level, level) for level in levels]
            node = Call("factor", (Name(name),), (("levels", _listed(levels)), ("labels", _listed(labels))))
            yield Step(name, node, (name,), {node: ()})


def usual_respellings(
    spec: Spec, inputs: Sequence[str], later: Sequence[Step], merge: bool
) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield each input with the respellings of its likeliest slips, for rows that cannot be seen."""
    known, quoted = _spellings(spec, inputs, later)
    cases = (str.lower, str.upper, str.title, str.capitalize)
    for name in inputs:
        words = {word.removesuffix(".") for word in known[name] | quoted[name]}
        words |= {word.replace("İ", "I") for word in words}
        slips = {case(word) + end for word in words for case in (str, *cases) for end in ("", ".")}
        yield name, _changes(slips, known[name], quoted[name], merge)


def _changes(levels: Iterable[str], known: set[str], quoted: set[str], merge: bool) -> dict[str, str]:
    """Map each level that the model spells otherwise to the model's spelling."""
    others = set(levels) - known - quoted
    return {**respelled(others, quoted, merge), **respelled(others, known, merge)}


def _spellings(spec: Spec, inputs: Sequence[str], later: Sequence[Step]) -> tuple[_Words, _Words]:
    """Return for each input the levels that come of it, and the quoted text that it may be compared with."""
    known: _Words = {name: set() for name in inputs}
    quoted: _Words = {name: set() for name in inputs}
    for variable in (*spec.variables.values(), *spec.keys) if inputs else ():
        steps, sources = plan(later, spec.reads[variable.node])
        nodes = [variable.node, *(step.expression for step in steps)]
        for name in known.keys() & sources:
            known[name].update(variable.levels or ())
            quoted[name].update(part.value for node in nodes for part in walk(node) if isinstance(part, Text))
    for name in known.keys() & plan(later, spec.response_inputs)[1]:
        known[name].update(spec.outcomes)
    return known, quoted


def _listed(levels: Sequence[str]) -> Node:
    return Call("c", tuple(map(Text, levels)))
