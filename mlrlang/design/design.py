"""This module learns a design from a formula and rows, and reads it a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.spec import Spec
from mlrlang.design.survey import Survey, survey
from mlrlang.design.variable import Variable
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, keys, names
from mlrlang.expressions.catalog import HOSTED, look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.functions.factors import contrast_named
from mlrlang.expressions.lags import with_lags
from mlrlang.expressions.learn import learn
from mlrlang.expressions.readable import LONG_BLOCK_ROWS
from mlrlang.expressions.steps import plan
from mlrlang.expressions.values import hashed
from mlrlang.formula import Formula
from mlrlang.parallel import Answer, ordered_map
from mlrlang.stats.crossproducts import CrossProducts, cross_products, total
from mlrlang.stats.matrix import Matrix
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node, Text
from mlrlang.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Design:
    """A `Design` is R's model frame: the recipe for X, the rows used, and their weights and clusters.

    The matrix itself is never built whole.
    """

    spec: Spec
    rows: Rows
    """These are the rows that the fit uses."""
    weights: Node | None
    clusters: tuple[Variable, ...]
    """They hold the groups under each key of `cluster=`."""
    log_weights: float
    ranges: Mapping[str, tuple[float, float]]
    """They span each numeric column that is read, over the rows used."""
    missing: Mapping[Node, int]
    """It counts the rows in which each expression is missing."""
    zero_weights: int
    singletons: int = 0
    """So many rows were left out because each is alone in its level of a fixed effect."""

    @classmethod
    def of(cls, design: Design, **own: Any) -> Self:
        """Make a design of a subclass from a plain one, and the subclass's `own` fields."""
        return cls(**{each.name: getattr(design, each.name) for each in fields(Design)}, **own)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Name the table's columns that X, y, the weights and any instruments are made from."""
        weights = self.spec.reads[self.weights] if self.weights else ()
        instruments = self.spec.first_stage.inputs if self.spec.formula.instruments else ()
        return tuple(dict.fromkeys([*self.spec.scored_inputs, *weights, *instruments]))

    @cached_property
    def block_rows(self) -> int:
        """Choose a block's rows: few enough to stay in cache, yet enough to repay adding up its sums."""
        if self.spec.keys:  # Each block looks up their levels, which may be many.
            return max(4_096, min(LONG_BLOCK_ROWS, 2**21 // (self.spec.width + 1)))
        largest = self.spec.largest_group
        inner = self.spec.width - largest
        if inner > 64:
            return 4_096 if inner > 256 else 8_192
        return max(16_384, min(2 * largest, LONG_BLOCK_ROWS))

    @cached_property
    def epsilon(self) -> np.ndarray | None:
        """Return the relative rounding error of each column of X, if any comes from single precision."""
        spec, loaded = self.spec, self.rows.table.fields
        if not any(field.epsilon for field in loaded.values()):
            return None
        errors = np.zeros(spec.width)
        for term, columns in zip(spec.terms, spec.slices, strict=True):
            numeric = (
                name for each in term.variables if each.levels is None for name in spec.reads[each.node]
            )
            errors[columns] = sum(loaded[name].epsilon for name in plan(self.rows.steps, numeric)[1])
        return errors if errors.any() else None

    @property
    def weighted(self) -> bool:
        """Say whether the rows have weights."""
        return self.weights is not None

    @property
    def read(self) -> Callable[[Block], tuple[Matrix, np.ndarray | None]]:
        """Return a function that gives [X y] and the weights of a block of the rows used.

        It holds no table, so tasks can carry it.
        """
        spec, node = self.spec, self.weights
        return lambda block: (spec.matrix(block), spec.weights(node, block))

    def map(
        self, task: Callable[..., Answer], *aligned: np.ndarray | None, also: Sequence[str] = ()
    ) -> Iterator[Answer]:
        """Yield `task(block, [X y], weights, *slices)` for each block, which has the columns `also` too."""
        read = self.read

        def run(block: Block, *slices: np.ndarray | None) -> Answer:
            return task(block, *read(block), *slices)

        columns = tuple(dict.fromkeys([*self.columns, *also]))
        return self.rows.map(run, columns, *aligned, block_rows=self.block_rows)

    def scan(self, task: Callable[..., Answer], /, *aligned: np.ndarray | None) -> Iterator[Answer]:
        """Yield `task([X y], weights, *slices)` for each block."""
        return self.map(lambda _, *given: task(*given), *aligned)

    def repeated(
        self, read: Callable[[Block], Any], hold: bool, also: Sequence[str] = ()
    ) -> Callable[..., Iterator[Any]]:
        """Return `scan(task, *aligned)`, which yields `task(read(block), *slices)` for each block.

        Making the columns is most of the cost of a pass. So with `hold`, each block is read only once and
        kept. The rest is as in `map`.
        """
        columns = tuple(dict.fromkeys([*self.columns, *also]))
        blocks = partial(self.rows.map, block_rows=self.block_rows)
        if not hold:
            return lambda task, *aligned: blocks(
                lambda block, *slices: task(read(block), *slices), columns, *aligned
            )
        held = list(blocks(lambda block: (read(block), block.rows), columns))
        return lambda task, *aligned: ordered_map(
            lambda block: task(block[0], *(array[block[1]] for array in aligned)), held
        )

    def gram(self, absorb: bool = True) -> CrossProducts:
        """Sum the cross-products of [X y] in one pass. With `absorb`, a large factor is kept apart."""
        spec, read, intercept = self.spec, self.read, self.spec.formula.intercept

        def task(block: Block) -> CrossProducts:
            return cross_products(*read(block), intercept, absorb)

        # Large factors take little room in a block, but much in its Gram matrix, which has to be added.
        held = 2 + sum(t.width // t.cells if t.cells > spec.dense_indicators else t.width for t in spec.terms)
        rows = max(self.block_rows, min((spec.width - spec.largest_group) ** 2 // held, LONG_BLOCK_ROWS))
        return total(self.rows.map(task, self.columns, block_rows=rows))


def learn_design(
    formula: Formula,
    rows: Rows,
    weights: Node | None = None,
    cluster: Node | None = None,
    text_response: bool = False,
    solved: bool = True,
    by: Node | None = None,
) -> Design:
    """Learn the design of a resolved formula. A factor with one level is no error, and gets no contrasts.

    With `text_response`, the response may be a factor, whose levels become the spec's `outcomes`. For
    `solved`, see `Spec.check_size`.
    """
    groupings = [keys.as_factor(key) for key in keys.several(cluster)] if cluster else []
    effects = [keys.as_factor(term.node) for term in formula.fixed]
    if by:
        effects.append(keys.as_factor(by))
    keyed = dict.fromkeys([*effects, *groupings])
    terms = (*formula.terms, *formula.endogenous, *formula.instruments)
    expressions = dict.fromkeys(node for term in terms for node in term.expressions)
    numeric = [node for node in (formula.response_node, *formula.offsets) if node]
    nodes = [*expressions, *numeric, *keyed, *filter(None, [weights])]
    rows = with_lags(rows, nodes)
    reads = {node: names.inputs([node], rows.fields) for node in nodes}
    columns = tuple(dict.fromkeys(name for read in reads.values() for name in read))
    size = LONG_BLOCK_ROWS if len(columns) < 64 else 32_768

    # What is learned decides which rows are complete, and must come from the complete rows alone.
    missing: dict[Node, int] = {}
    given, zero_weights = rows, 0
    while True:
        _require_rows(rows, given, missing, zero_weights)
        evaluator = learn(nodes, rows)
        if rows is given:
            wanted = [*(formula.offsets if text_response else numeric), *filter(None, [weights])]
            _require_numbers(wanted, formula, rows.sample(columns), evaluator)
        found, used = survey(nodes, columns, rows, evaluator, len(nodes) - 1 if weights else None, size)
        for place, count in sorted(found.missing.items()):  # In one order, whatever the blocks.
            missing.setdefault(nodes[place], count)
        zero_weights += found.zero_weights
        if used is rows or not evaluator.learned:
            break
        rows = used
    _require_rows(used, given, missing, zero_weights)
    found.raise_faults(nodes)

    variables = {
        node: _variable(node, place, found, _contrast(node, rows)) for place, node in enumerate(expressions)
    }
    grouped = {node: replace(_variable(node, nodes.index(node), found), is_key=True) for node in keyed}
    spec = Spec(formula, (), variables, evaluator, reads, keys=tuple(grouped[node] for node in effects))
    spec = spec.recoded(formula.terms)
    spec.check_size(solved)
    response = formula.response_node
    if text_response and response and evaluator.column(response, used.sample(columns)).coded:
        spec = replace(spec, outcomes=_variable(response, nodes.index(response), found).levels or ())
    clusters = tuple(grouped[node] for node in groupings)
    return Design(spec, used, weights, clusters, found.log_weights, found.ranges, missing, zero_weights)


def _contrast(node: Node, rows: Rows) -> str:
    """Return the coding that C() asks for, whether in the formula or in the `let` that made the column."""
    for step in reversed(rows.steps):
        if node == Name(step.name) and not step.fills:
            node = step.expression
    if isinstance(node, Call) and node.function == "C" and "C" not in HOSTED.get():
        word = look_up(node).arguments(node).get("contr")
        if isinstance(word, Name | Text):
            return contrast_named(word.name if isinstance(word, Name) else word.value)
    return "treatment"


def _variable(node: Node, place: int, found: Survey, contrast: str = "treatment") -> Variable:
    """Describe the expression at some place of a survey, with only the levels that the rows used have."""
    if place in found.widths:
        return Variable(node, found.widths[place])
    present, every = np.flatnonzero(found.counts[place]), list(found.levels[place])
    levels = hashed(found.levels[place] if len(present) == len(every) else map(every.__getitem__, present))
    return Variable(
        node, levels=levels, counts=tuple(found.counts[place][present].tolist()), contrast=contrast
    )


def _require_numbers(nodes: Sequence[Node], formula: Formula, sample: Block, evaluator: Evaluator) -> None:
    """Refuse a response, an offset or weights that are text."""
    for node in nodes:
        column = evaluator.column(node, sample)
        if column.coded and node is formula.response_node:
            raise text_response(node, column.levels)
        evaluator.numbers(node, sample)


def text_response(node: Node, levels: Sequence[str] | None = None) -> MlrError:
    """Make the error for a response that is text, whose levels may not be known yet."""
    text, hint = unparse(node), "for a response of two levels, add method=logistic"
    if levels is not None and len(levels) != 2:
        level = levels[0] if len(levels) else "yes"
        hint = f'to model one level against the rest, use I({text} == "{level}") with method=logistic'
    return MlrError("text-response", f"the response {text} is text", hint, node.span)


def _require_rows(rows: Rows, given: Rows, missing: Mapping[Node, int], zero_weights: int) -> None:
    """Refuse a design that has no rows left, and say what took them."""
    if rows.n_rows:
        return
    if not given.n_rows:
        raise MlrError("no-rows", "there are no rows to fit", "show lists the table's rows; check any filter")
    worst = sorted(missing, key=lambda node: -missing[node])
    causes = [f"{unparse(node)} is missing in {missing[node]:,}" for node in worst]
    if zero_weights:
        causes.append(f"the weight is 0 in {zero_weights:,}")
    message = f"no usable rows: of {counted(given.n_rows, 'row')}, {listed(causes, 3)}"
    hint = "leave that column out of the formula, or replace its gaps with fill"
    if len(worst) > 1:
        hint = 'leave those columns out, or fill their gaps: fill . with=median; fill . with="none"'
    raise MlrError("no-rows", message, hint, worst[0].span if worst else None)
