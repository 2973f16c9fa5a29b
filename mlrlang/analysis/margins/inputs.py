"""This module finds the things that a reader can imagine changing, and how the model depends on each.

An input is usually a column: `x` in `log(x)`, or in `x + I(x^2)`. It is a larger expression where the model
sees its columns only through that one, as with `a/b` in `log(a/b)`, or `cut(x, 3)`. A derived column that
cannot change on its own, as after `let x2 = x^2`, is read as its definition.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from mlrlang.data.table import Block
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.expressions import keys
from mlrlang.expressions.catalog import function_of, look_up, operands
from mlrlang.expressions.rows import Rows
from mlrlang.expressions.steps import Step
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Unary, rewrite

Shape = Literal["flat", "line", "log", "curve"]
"""An expression does not change with an input, is a line in it or in its logarithm, or is anything else."""


@dataclass(frozen=True, eq=False)
class Input:
    """An `Input` is one thing that can change, with how the model's terms depend on it."""

    node: Node
    terms: Mapping[int, Sequence[Node]]
    """These are the positions of the terms that depend on it, each with its other inputs."""
    offsets: tuple[Node, ...]
    partners: tuple[Node, ...]
    """These are all the other inputs of those terms and offsets, on which its effect may depend."""
    shape: Shape


@dataclass(frozen=True, eq=False)
class Inputs:
    """`Inputs` are all the inputs of a model's right side."""

    spec: Spec
    of_terms: Sequence[Input]
    """They are in the terms' order, without keys of fixed effects and inputs that only an offset reads."""
    parts: Mapping[Node, Sequence[Node]]
    """These are the inputs of each variable and each offset."""
    steps: tuple[Step, ...]
    """These steps lead from the inputs to the derived columns that follow them."""
    sample: Block
    """This block has the columns that are read, and no rows."""

    def of_term(self, at: int) -> set[Node]:
        """Return the inputs of the term at a position."""
        return {part for variable in self.spec.terms[at].variables for part in self.parts[variable.node]}

    def read_by(self, spec: Spec) -> list[Node]:
        """Return the inputs of the model's spec, or of a part of it."""
        expressions = [*(variable.node for variable in spec.used), *spec.formula.offsets]
        return list(dict.fromkeys(part for node in expressions for part in self.parts[node]))


def name_of(node: Node) -> str:
    """Name an input for a heading or a sentence."""
    return label_of(uncoded(node))


def uncoded(node: Node) -> Node:
    """Strip an expression of the calls that only say how it is coded, such as factor()."""
    while isinstance(node, Call) and (called := function_of(node)) and called.recodes and node.arguments:
        node = node.arguments[0]
    return node


def inputs_of(spec: Spec, rows: Rows, asked: Collection[Node] | None = None) -> Inputs:
    """Find the inputs of a model.

    Where some are `asked` for by name, the inputs of numbers are single columns, even in `log(a/b)`, and a
    derived column follows any column that is asked for.
    """
    if spec.keys and not spec.formula.fixed:
        key = spec.keys[0].label
        hint = f"fit the groups together: update . ~ . * {unparse(spec.keys[0].node)} by=none"
        raise MlrError("wrong-method", f"this needs one fit, and the model has one for each {key}", hint)
    factors = {variable.node for variable in spec.used if variable.levels is not None}
    expressions = [*(variable.node for variable in spec.used), *spec.formula.offsets]
    steps = _dependent(expressions, rows, asked or ())
    meaning = {node: reduce(_substituted, reversed(steps), node) for node in expressions}
    parts = _parts(meaning, factors, rows.fields, asked)
    held: dict[Node, dict[int, list[Node]]] = defaultdict(dict)
    for at, term in enumerate(spec.formula.terms):
        together = dict.fromkeys(part for expression in term.expressions for part in parts[expression])
        for node in together:
            held[node][at] = [other for other in together if other != node]

    found = []
    for node, places in held.items():
        if is_absorbed(spec, node):
            continue
        offsets = tuple(offset for offset in spec.formula.offsets if node in parts[offset])
        products = [*(spec.formula.terms[at].expressions for at in places), *zip(offsets)]
        others = (part for product in products for expression in product for part in parts[expression])
        partners = tuple(other for other in dict.fromkeys(others) if other != node)
        shapes = (
            [_shape(meaning[each], node) for each in product if node in parts[each]] for product in products
        )
        found.append(Input(node, places, offsets, partners, _shape_of_sum(map(_shape_of_product, shapes))))
    sample = rows.sample([*spec.inputs, *(name for step in steps for name in step.inputs)])
    return Inputs(spec, found, parts, steps, sample)


def is_absorbed(spec: Spec, node: Node) -> bool:
    """Say whether an input is part of the key of a fixed effect, which then holds some of its effect."""
    parts = (part for term in spec.formula.fixed for part in keys.parts(term.node))
    return uncoded(node) in map(uncoded, parts)


def _dependent(expressions: Sequence[Node], rows: Rows, asked: Collection[Node]) -> tuple[Step, ...]:
    """Return the steps whose columns cannot change on their own, and so are read as their definitions.

    Such a column is made from nothing but what the model's other columns hold, or from one that is `asked`
    for.
    """
    roots: dict[Node, set[Node]] = {}  # The loaded columns behind each derived one.
    usable = []
    for at, step in enumerate(rows.steps):
        leaves, later = _leaves(step.expression, step.inputs), {other.name for other in rows.steps[at + 1 :]}
        unchanged = later.isdisjoint([step.name, *step.inputs]) and step.name not in step.inputs
        is_plain = bool(leaves) and all(isinstance(leaf, Name) for leaf in leaves)
        if is_plain and unchanged and rows.fields.keys() >= {*step.inputs}:
            roots[Name(step.name)] = {root for leaf in leaves for root in roots.get(leaf, {leaf})}
            usable.append((step, leaves))
    used = {leaf for node in expressions for leaf in _leaves(node, rows.fields)}
    dependent = []
    for step, leaves in reversed(usable):
        if (name := Name(step.name)) not in used:
            continue
        others = used - {name}
        determined = roots[name] <= {root for other in others for root in roots.get(other, {other})}
        if determined or (name not in asked and not roots[name].isdisjoint(asked)):
            used = others | set(leaves)
            dependent.append(step)
    return tuple(reversed(dependent))


def _substituted(node: Node, step: Step) -> Node:
    """Put a step's definition in place of its column, unless that is inside a call which stands apart."""
    if _leaves(node, [step.name]) != [Name(step.name)]:
        return node
    return rewrite(node, lambda leaf: step.expression if leaf == Name(step.name) else leaf)


def _parts(
    meaning: Mapping[Node, Node],
    factors: Container[Node],
    columns: Container[str],
    asked: Collection[Node] | None,
) -> Mapping[Node, list[Node]]:
    """Return the inputs of each expression, given its `meaning` once derived columns are written out.

    The first of three rules that applies decides:

    1. A factor that shares no column with another expression is an input itself, as `cut(x, 3)` is.
    2. If no inputs were `asked` for, expressions that share columns only through one core have that as their
       input, as `log(a/b)` and `I((a/b)^2)` have `a/b`.
    3. Otherwise the inputs are the columns read. A call that was asked for, such as `log(x)`, counts as one
       column if nothing else reads its own.
    """
    leaves = {node: _leaves(meant, columns) for node, meant in meaning.items()}
    readers = defaultdict(list)
    for node, own in leaves.items():
        for leaf in own:
            readers[leaf].append(node)
    cores = {node: _core(node, columns) if meant == node else node for node, meant in meaning.items()}
    asked_calls = [
        node for node in asked or () if node.children and _separable(node, meaning.values(), columns)
    ]

    def inputs(node: Node) -> list[Node]:
        sharing = {reader for leaf in leaves[node] for reader in readers[leaf]}
        if node in factors and sharing == {node} and not _is_asked_within(node, leaves[node], asked or ()):
            return [node]
        if asked is None and {cores[reader] for reader in sharing} == {cores[node]}:
            return [cores[node]]
        return _leaves(meaning[node], columns, asked_calls)

    return {node: inputs(node) for node in meaning}


def _is_asked_within(factor: Node, leaves: Sequence[Node], asked: Collection[Node]) -> bool:
    """Say whether a column inside a factor is asked for in the factor's place, as x may be in `I(x > 2)`.

    That is never so for a mere recoding such as `factor(x)`, where the column stands for the factor.
    """
    inner = uncoded(factor)
    if inner in leaves or factor in asked or inner in asked:
        return False
    return any(leaf in asked for leaf in leaves)


def _separable(call: Node, expressions: Iterable[Node], columns: Container[str]) -> bool:
    """Say whether some expressions read the columns of a call, such as log(x), through that call alone."""
    others = {leaf for node in expressions for leaf in _leaves(node, columns, [call])} - {call}
    return others.isdisjoint(_leaves(call, columns))


def _leaves(node: Node, columns: Container[str], whole: Container[Node] = ()) -> list[Node]:
    """Return the columns that an expression reads.

    A call that stands apart, or is kept `whole`, counts as one.
    """
    if node in whole:
        return [node]
    if isinstance(node, Name):
        return [node] if node.name in columns else []
    if is_constant(node):
        return []
    found = list(dict.fromkeys(leaf for child in operands(node) for leaf in _leaves(child, columns, whole)))
    return [node] if _stands_apart(node) and (found or not node.children) else found


def is_constant(node: Node) -> bool:
    """Say whether a node is a summary of all the rows, such as mean(x), which stays as it was learned."""
    return isinstance(node, Call) and look_up(node).summarises and not _stands_apart(node)


def _stands_apart(node: Node) -> bool:
    """Say whether an expression is an input of its own, as the season is in `date + factor(month(date))`."""
    if not isinstance(node, Call):
        return isinstance(node, Chain) and "%%" in node.operators
    called = look_up(node)
    return "by" in called.arguments(node) if called.summarises else called.stands_apart


def _core(node: Node, columns: Container[str]) -> Node:
    """Return the smallest part of an expression that holds all its leaves."""
    if len(leaves := _leaves(node, columns)) == 1:
        return leaves[0]
    bearing = [child for child in operands(node) if _leaves(child, columns)]
    return _core(bearing[0], columns) if len(bearing) == 1 else node


def _shape(node: Node, of: Node) -> Shape:
    """Say how an expression changes with an input while the others stand still. In doubt it is a curve."""
    if not _moves(node, of):
        return "flat"
    if node == of:
        return "line"
    match node:
        case Unary("-" | "+", operand):
            return _shape(operand, of)
        case Chain(terms, ("+" | "-", *_)):
            return _shape_of_sum(_shape(term, of) for term in terms)
        case Chain(factors, ("*" | "/", *_) as signs):
            if any(
                sign == "/" and _moves(factor, of) for sign, factor in zip(signs, factors[1:], strict=True)
            ):
                return "curve"
            return _shape_of_product([_shape(factor, of) for factor in factors])
        case Call(function):
            shape, given = look_up(node).shape, look_up(node).arguments(node)
            if shape == "line" or (function == "poly" and given.get("degree", Number(1)) == Number(1)):
                return _shape(given["x"], of)
            if shape == "log" and _is_power(given["x"], of):
                return "log"
            if function == "ifelse" and not _moves(given["test"], of):
                return _shape_of_sum([_shape(given["yes"], of), _shape(given["no"], of)])
    return "curve"


def _moves(node: Node, of: Node) -> bool:
    """Say whether an expression changes with an input."""
    if node == of:
        return True
    if _stands_apart(node) or is_constant(node):
        return False
    return any(_moves(child, of) for child in node.children)


def _is_power(node: Node, of: Node) -> bool:
    """Say whether an expression is proportional to a power of an input, so that their logs form a line."""
    match node:
        case Chain(factors, ("*" | "/", *_)) if node != of:
            return all(_is_power(factor, of) for factor in factors if _moves(factor, of))
        case Chain((base, exponent), ("^",)) if node != of:
            return _is_power(base, of) and not _moves(exponent, of)
        case Call("I" | "sqrt", (inner,)) if node != of:
            return _is_power(inner, of)
    return node == of


def _shape_of_sum(shapes: Iterable[Shape]) -> Shape:
    moving = {shape for shape in shapes if shape != "flat"}
    if len(moving) > 1:
        return "curve"
    return moving.pop() if moving else "flat"


def _shape_of_product(shapes: Sequence[Shape]) -> Shape:
    return "curve" if sum(shape != "flat" for shape in shapes) > 1 else _shape_of_sum(shapes)
