"""This module writes type 3 hypotheses, which belong to sum-to-zero coding, in the coefficients as fitted.

A term's effect splits into parts, one for each set of its factors: what varies with just those, averaged over
the levels of the rest. Under sum-to-zero coding a term holds only the parts that vary with every factor for
which it has contrasts. So its test is that those parts, summed over the terms as fitted, vanish.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from mlrlang import limits
from mlrlang.analysis.inference.common import terms_with_intercept
from mlrlang.design.spec import CodedTerm, Spec
from mlrlang.design.variable import Variable
from mlrlang.errors import MlrError
from mlrlang.model.fit import estimate
from mlrlang.model.model import Model
from mlrlang.stats.inference.hypotheses import TermTest, Tester

Part = frozenset[Variable]
"""A part of a term is named by the term's numeric variables and some of its factors."""


def depends_on_coding(spec: Spec) -> bool:
    """Say whether other contrasts could give another fit: x:z + x:f has no slope at f's first level."""
    held, fitted = (
        {part for term, _ in terms_with_intercept(spec) for part in _parts(term, as_fitted)}
        for as_fitted in (False, True)
    )
    return not fitted <= held


def sum_coded(model: Model) -> Model:
    """Fit the model again with every factor coded to sum to zero."""
    training, spec = model.trained("anova"), model.spec
    variables = {node: replace(variable, contrast="sum") for node, variable in spec.variables.items()}
    spec = replace(spec, variables=variables).recoded(spec.formula.terms)
    spec.check_size()
    return estimate(replace(training.design, spec=spec), model.options, training.lineage)


def type3_tests(spec: Spec, tester: Tester) -> Iterator[TermTest]:
    """Test the intercept, if there is one, and then each term."""
    terms = terms_with_intercept(spec)
    holders = Counter(part for term, _ in terms for part in _parts(term, as_fitted=False))
    sources = defaultdict(list)
    for term, columns in terms:
        for part in _parts(term, as_fitted=True):
            sources[part].append((term, columns))

    for term, columns in terms:
        held = list(_parts(term, as_fitted=False))
        if all(len(sources[part]) == 1 for part in held):
            yield tester.dropping(np.arange(columns.start, columns.stop), np.empty(0, np.intp))
            continue
        if term.width > limits.DENSE_COLUMNS:
            message = (
                f"a type 3 test of {term.term} would need a matrix of all its {term.width:,} coefficients"
            )
            raise MlrError("limit", message, "use type 2: anova")
        blocks = [np.empty((0, spec.width))]
        for part in held:
            if holders[part] == 1:
                blocks.append(np.zeros((len(_part_matrix(term, part)), spec.width)))
                for source, at in sources[part]:
                    blocks[-1][:, at] = _part_matrix(source, part)
        yield tester.restricting(np.vstack(blocks))


def _parts(term: CodedTerm, as_fitted: bool) -> Iterator[Part]:
    """Yield the parts that a term holds, as it was fitted or under sum-to-zero coding.

    A factor drops out of some parts if its columns do not sum to zero over its levels.
    """
    choices = [
        [(variable,), ()] if full or (indicated and as_fitted) else [(variable,)]
        for variable, full, indicated in zip(term.variables, term.full, term.indicated, strict=True)
    ]
    return (frozenset(variable for each in chosen for variable in each) for chosen in product(*choices))


def _part_matrix(term: CodedTerm, part: Part) -> np.ndarray:
    """Return the matrix from a term's coefficients to one of its parts.

    The part is written as differences from each factor's first level.
    """
    maps: list[np.ndarray] = [np.ones((1, 1))]
    for variable, full in zip(term.variables, term.full, strict=True):
        if variable.levels is None:
            maps.append(np.eye(variable.width))
            continue
        count = len(variable.levels)
        if variable not in part:
            maps.append(np.full((1, variable.columns(full)), 1 / count))
            continue
        coding = variable.coding_matrix(full)
        maps.append(coding[1:] - coding[0])
    return reduce(lambda faster, slower: np.kron(slower, faster), maps)
