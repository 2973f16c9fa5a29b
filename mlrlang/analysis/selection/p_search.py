"""This module adds the column `p_search`: p-values of the chosen coefficients that allow for the search."""

from __future__ import annotations

from dataclasses import replace
from math import inf, nan

import numpy as np

from mlrlang.analysis.selection.request import MOST_REPEATED
from mlrlang.analysis.selection.search import TIME_LIMIT, Search, Selection
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.result import Note
from mlrlang.stats.search.effort import Effort
from mlrlang.stats.search.perturbed import PerturbedResponses
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.selective import selective_p_values
from mlrlang.wording import counted, listed

_BUDGET = 2e6
"""This much `Effort`, which takes a second or two, is spent unless `adjust=yes` insists on more."""
_MOST_COLUMNS = 500
_INSIST = "to work them out however long it takes, add adjust=yes"


def with_p_search(search: Search, chosen: Model, terms: set[int]) -> Model:
    """Add `p_search` to the model of the chosen `terms`, or a note that says why it has none."""
    adjust = search.selection.request.adjust
    if adjust is False or chosen.rank == chosen.formula.intercept:
        return chosen
    obstacle = _obstacle(search) or (None if adjust else _slowness(search))
    responses = None if obstacle else _responses(search, chosen, Effort(inf if adjust else _BUDGET))
    if responses is None:
        reason, hint = obstacle or ("the model with every candidate has no residual", None)
        if adjust:
            raise MlrError("not-adjusted", f"p_search cannot be given, since {reason}", "leave adjust= out")
        return _without_p_search(chosen, reason, hint)
    rule = replace(search.rule, top=1, sizes=False)
    try:
        found = selective_p_values(responses, rule, terms, lambda other: search.run(other, rule).terms)
    except MlrError as error:
        if error.code == TIME_LIMIT:
            error.hint = "skip p_search with adjust=no, or allow more time with seconds="
        raise
    if not found.settled.any() and (found.p == 1).all():  # A bound of 1 says nothing.
        return _without_p_search(chosen, "it is slow for a search this long", _INSIST)
    p, tested = np.full(chosen.spec.width, nan), np.flatnonzero(chosen.fit.kept)[chosen.formula.intercept :]
    p[tested] = found.p
    notes = _notes(search, [chosen.spec.names[at] for at in tested[~found.settled]])
    return replace(chosen, known_p={**chosen.known_p, "p_search": p}, notes=(*chosen.notes, *notes))


def _without_p_search(chosen: Model, reason: str, hint: str | None) -> Model:
    message = f"The p-values do not allow for the search, so they flatter. There is no p_search: {reason}."
    return replace(chosen, notes=(*chosen.notes, Note("not-adjusted", message, hint)))


def _obstacle(search: Search) -> tuple[str, str | None] | None:
    """Return why the test does not hold for this search, and what to trust instead; or None."""
    options, hint = search.model.options, "judge the search by its cross-validated score, or by stability"
    if search.rule.method == "lasso":
        return "it is defined only for the stepwise and best-subset searches", hint
    if not search.is_least_squares:
        return "it is defined only for ordinary least squares", hint
    if options.cluster or options.se != "classical":
        return "it is defined only for classical errors", hint
    if not search.mse > 0:
        return "the model with every candidate has no residual", hint
    return None


def _slowness(search: Search) -> tuple[str, str] | None:
    """Return why the test would be too slow to begin unasked and how to ask, or None if it would not."""
    if search.pool.spec.width > _MOST_COLUMNS:
        return f"it is slow with over {_MOST_COLUMNS} columns", _INSIST
    if search.rule.method == "best" and len(search.terms) > MOST_REPEATED:
        return f"it is slow for the best of over {MOST_REPEATED} candidates", _INSIST
    return None


def _responses(search: Search, chosen: Model, effort: Effort) -> PerturbedResponses | None:
    """Return the perturbed responses of the chosen coefficients, or None if the candidates leave no residual.

    The chosen model may code a factor otherwise than the pool does. Its columns then follow the pool's.
    """
    pool = search.pool.spec
    known = {(term.term, term.full) for term in pool.terms}
    others = [term for term in chosen.spec.terms if (term.term, term.full) not in known]
    joint = replace(pool, terms=(*pool.terms, *others))
    problem = search.problem
    if others or problem.absorbed is not None:
        joint.check_size()
        design = replace(search.design, spec=joint)
        problem = SearchProblem(
            search.pool.candidates, design.gram(absorb=False), None, design.scan, design.epsilon
        )
    places = {(term.term, term.full): at for term, at in zip(joint.terms, joint.slices, strict=True)}
    every = np.arange(joint.width)
    columns = np.concatenate(
        [every[: chosen.formula.intercept], *(every[places[t.term, t.full]] for t in chosen.spec.terms)]
    )
    kept = chosen.fit.kept
    responses = PerturbedResponses(
        problem, pool.width, columns[kept].tolist(), chosen.fit.coefficients[kept], effort
    )
    return responses if responses.df > 0 and responses.full_sse > 0 else None


def _notes(search: Search, bounded: list[str]) -> list[Note]:
    """Return notes on the coefficients whose p is only `bounded`, and on earlier choices that p ignores."""
    notes = []
    if bounded:
        which = listed(bounded) if len(bounded) <= 3 else counted(len(bounded), "coefficient")
        notes.append(
            Note("p-bounded", f"To save time, p_search is only an upper bound for {which}.", _INSIST)
        )
    if search.earlier:
        earlier = (
            "search" if any(isinstance(step, Selection) for step in search.earlier) else "removal of outliers"
        )
        notes.append(
            Note("p-partial", f"p_search allows for this search, but not for the earlier {earlier}.")
        )
    return notes
