"""This module puts coefficients in standard deviations, with variables standardised before they multiply.

With x = m + s z, a product of variables expands into products of their z. So a term's standardised
coefficients gather parts from every term that contains it, and are linear in the coefficients as fitted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import permutations
from math import factorial, prod

import numpy as np

from mlrlang.analysis.inference.conditions import Multiplicand, multiplicands
from mlrlang.analysis.margins.estimates import Estimates, standard_errors
from mlrlang.analysis.margins.inputs import Inputs
from mlrlang.analysis.margins.supposing import columns_of
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.design.spec import CodedTerm
from mlrlang.formula import Term
from mlrlang.model.model import Model
from mlrlang.parallel import added
from mlrlang.result import Grid
from mlrlang.stats.distributions import t_tests

_MOST_CELLS = 4_000_000
"""A term is left blank if its gradient on the products that contain it would have more cells than this."""


@dataclass(frozen=True, eq=False)
class _Moments:
    """`_Moments` are the weighted mean and standard deviation of each of some columns."""

    mean: np.ndarray
    sd: np.ndarray


def standardised(model: Model, inputs: Inputs) -> Grid:
    """Make the table `standardised`.

    Under a link the response has no spread of its own, and stays as it is.
    """
    spec, start = model.spec, int(model.formula.intercept)
    steps = [step for step in inputs.steps if set(step.inputs) <= set(spec.inputs)]
    products = [multiplicands(spec, term, steps) for term in spec.terms]
    moments, spread = _moments(model.trained("explain").design, [part for own in products for part in own])
    unit = (spread or np.nan) if model.family.link == "identity" else 1.0
    table, counts = model.coefficients, [Counter(variable.node for variable, _ in own) for own in products]
    multiple = [at for at, own in enumerate(products) if len(own) > 1]
    estimate, se = table["estimate"].copy(), np.array(table.get("se", np.full(spec.width, np.nan)))
    for at, columns in enumerate(spec.slices):
        wider = [other for other in multiple if counts[at] < counts[other]]
        if not wider:
            sds = reduce(np.kron, [moments[part].sd for part in reversed(products[at])])
            estimate[columns], se[columns] = estimate[columns] * sds, se[columns] * sds
        elif spec.terms[at].width * sum(spec.terms[each].width for each in [at, *wider]) > _MOST_CELLS:
            estimate[columns] = np.nan
        else:
            sources = columns_of(spec, [at, *wider])
            gradient = np.hstack([_part(products[at], products[each], moments) for each in [at, *wider]])
            found = Estimates(gradient @ model.fit.coefficients[sources], gradient, sources)
            estimate[columns] = np.where(model.fit.kept[columns], found.values, np.nan)
            (se[columns],) = standard_errors(model, [found])
    tests = t_tests(estimate, se, model.test_df, model.options.level)
    figures = {field: tests[field][start:] / unit for field in ("estimate", "lower", "upper")}
    return Grid({"name": spec.names[start:], **figures}, shown=False)


def _moments(design: Design, parts: Sequence[Multiplicand]) -> tuple[dict[Multiplicand, _Moments], float]:
    """Find the moments of each variable's columns, and the response's standard deviation, in one pass."""
    parts, weights_node = list(dict.fromkeys(parts)), design.weights
    terms = tuple(CodedTerm(Term((variable.node,)), (variable,), (full,)) for variable, full in parts)
    spec = replace(design.spec, formula=replace(design.spec.formula, intercept=False), terms=terms)
    # Sums are taken about the first row, so that a large mean costs no digits.
    first = spec.matrix(design.rows.gather(design.columns, most=1))
    origin = np.zeros(first.width)
    origin[first.at] = first.dense[:, 0]

    def task(block: Block) -> tuple[np.ndarray, ...]:
        matrix = spec.matrix(block).shifted(origin)
        weights = spec.evaluator.numbers(weights_node, block) if weights_node else np.ones(len(block))
        squared = replace(matrix, dense=matrix.dense**2)
        return (
            np.array([weights.sum(), weights @ weights]),
            matrix.sums(weights[None])[0],
            squared.sums(weights[None])[0],
        )

    (weight, squared_weights), sums, squares = added(
        design.rows.map(task, design.columns, block_rows=design.block_rows)
    )
    divisor = weight - squared_weights / weight  # As in R's cov.wt, and n - 1 without weights.
    mean, sd = origin + sums / weight, np.sqrt(np.maximum(squares - sums**2 / weight, 0) / (divisor or 1))
    return {part: _Moments(mean[at], sd[at]) for part, at in zip(parts, spec.slices, strict=True)}, sd[-1]


def _part(
    term: Sequence[Multiplicand], wider: Sequence[Multiplicand], moments: Mapping[Multiplicand, _Moments]
) -> np.ndarray:
    """Return the matrix from the coefficients of a product to the standardised ones of a term within it."""
    sizes = [len(moments[part].sd) for part in term]
    total = np.zeros((prod(sizes), prod(len(moments[part].sd) for part in wider)))
    for places in _placings(term, wider):
        maps = [
            _rescaling(term[places.index(at)], part, moments) if at in places else moments[part].mean[None]
            for at, part in enumerate(wider)
        ]
        # Columns run with the first variable's changing fastest, and the product may order them otherwise.
        order = sorted(range(len(term)), key=places.__getitem__)
        rows = np.arange(len(total)).reshape(sizes, order="F").transpose(order).ravel(order="F")
        total[rows] += reduce(np.kron, reversed(maps))
    return total / prod(map(factorial, Counter(variable.node for variable, _ in term).values()))


def _placings(term: Sequence[Multiplicand], wider: Sequence[Multiplicand]) -> Iterator[tuple[int, ...]]:
    """Yield each way to find a term's variables among those of a product."""
    for places in permutations(range(len(wider)), len(term)):
        if all(wider[at][0].node == variable.node for at, (variable, _) in zip(places, term, strict=True)):
            yield places


def _rescaling(
    own: Multiplicand, other: Multiplicand, moments: Mapping[Multiplicand, _Moments]
) -> np.ndarray:
    """Write a variable's centred columns in a product in terms of its standardised columns in a term."""
    if own[1] == other[1]:
        return np.diag(moments[own].sd)
    basis, wanted = (part[0].coding_matrix(part[1]) - moments[part].mean for part in (own, other))
    return moments[own].sd[:, None] * np.linalg.lstsq(basis, wanted, rcond=None)[0]
