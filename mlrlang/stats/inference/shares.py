"""Each term's part of R², after Lindeman, Merenda and Gold (LMG).

That is what the term adds to R² when it enters, averaged over all orders of entry in which every term
follows those that it contains.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang import progress
from mlrlang.stats import aliasing
from mlrlang.stats.search.factor import GramFactor
from mlrlang.stats.search.problem import SearchProblem, containers
from mlrlang.stats.triangular import from_factor, reduce_rows

_EXACT_TERMS = 20
_EXACT_WORK = 6e8
_SAMPLED_WORK = 3e10
"""Both in multiplications, so that the choice of method is the same on every machine."""
_CALL = 4_000
"""What one small factorisation costs besides its arithmetic."""
_BATCH = 64
_FEWEST, _MOST = 16, 2_048
_PRECISION = 0.001
"""Sampling stops when no term's standard error is a larger share of R² than this."""
_SWEEPS = 40
_APART = 1e-10


@dataclass(frozen=True, eq=False)
class Shares:
    """Each term's part of R², with its standard error if the orders were sampled."""

    r2: np.ndarray
    orders: int | None = None
    """How many orders were drawn. None if the average is over them all."""
    se: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Layout:
    """Triangular factors of the terms' columns and the response, which has length 1 in the first.

    With an absorbed term there are two: of the other terms without it, and of what it leaves of them.
    """

    uppers: list[np.ndarray]
    terms: list[int]
    """Those in the factors, widest first."""
    widths: np.ndarray
    absorbed: int | None


def lmg(problem: SearchProblem, seed: int = 0, orders: int | None = None) -> Shares:
    """Exact while that is quick, unless a number of `orders` to draw is given. The response must vary."""
    layout, contains = _laid_out(problem), problem.candidates.contains
    left = np.cumsum(layout.widths[::-1])[::-1] + 1.0
    if orders is None and len(contains) <= _EXACT_TERMS:
        work = 2.0 ** np.arange(len(left)) @ (left * (left - layout.widths) ** 2 + _CALL)
        if work <= max(_EXACT_WORK, _FEWEST * layout.widths.sum() ** 3.0):
            return Shares(_exact(layout, contains))
    return _sampled(layout, contains, np.random.RandomState(seed), orders)


def _laid_out(problem: SearchProblem) -> _Layout:
    candidates, absorbed = problem.candidates, problem.absorbed
    terms = [term for term in range(len(candidates)) if term != absorbed]
    terms.sort(key=lambda term: -len(candidates.columns[term]))
    columns = [column for term in terms for column in candidates.columns[term]]
    always = [0] if candidates.intercept else []
    uppers = [_upper(problem.factors[0], always, columns, problem.lengths)]
    if absorbed is not None:
        uppers.append(
            _upper(problem.factors[1], [*always, *candidates.columns[absorbed]], columns, problem.lengths)
        )
    total = np.linalg.norm(uppers[0][:, -1])
    for upper in uppers:
        upper[:, -1] /= total
    return _Layout(uppers, terms, np.array([len(candidates.columns[term]) for term in terms], int), absorbed)


def _upper(
    factor: GramFactor, first: Sequence[int], columns: Sequence[int], lengths: np.ndarray
) -> np.ndarray:
    """The factor of what the columns `first` leave of `columns` and the response."""
    chosen = np.sort([*first, *columns]).astype(np.intp)
    scales = np.where(lengths[chosen] > 0, lengths[chosen], 1.0)
    upper = reduce_rows(np.vstack([(factor.matrix[:, chosen] / scales).T, factor.matrix[:, -1]]))
    triangle, _ = from_factor(upper, np.maximum(factor.noise[chosen] / scales, aliasing.TOLERANCE))
    # Which of some aliased columns adds nothing depends on their order. If one of them is given a tiny
    # direction of its own, well above rounding error, whichever comes last adds just that: nothing.
    passed = triangle.passed
    upper[:, passed] -= upper[:, :-1] @ triangle.null.T
    apart = np.zeros((len(passed), len(upper)))
    apart[np.arange(len(passed)), passed] = _APART * np.abs(triangle.null).sum(axis=1)
    order = [*np.searchsorted(chosen, [*first, *columns]), -1]
    return reduce_rows(np.vstack([upper, apart]).T[order])[len(first) :, len(first) :]


def _exact(layout: _Layout, contains: Sequence[Sequence[int]]) -> np.ndarray:
    # Subsets are numbered by bits: the first term is the lowest, and an absorbed one the highest.
    terms = layout.terms + ([] if layout.absorbed is None else [layout.absorbed])
    sse = np.concatenate([_every_sse(upper, layout.widths) for upper in layout.uppers])
    bit = {term: 1 << at for at, term in enumerate(terms)}
    bits = np.array([[bit[term]] for term in range(len(terms))])
    needs = np.array([[sum(bit[part] for part in parts)] for parts in contains])
    sizes = np.bitwise_count(np.arange(len(sse)))
    layers = [np.flatnonzero(sizes == size) for size in range(len(terms))]

    # The number of orders that reach each subset, and that go on from it.
    reaching, leaving = np.zeros((2, len(sse)))
    reaching[0] = leaving[-1] = 1
    for layer in layers:
        entering = (layer & (bits | needs) == needs) * reaching[layer]
        reaching += np.bincount((layer | bits).ravel(), entering.ravel(), len(sse))
    gains = np.zeros(len(terms))
    for layer in reversed(layers):
        after = layer | bits
        onward = (layer & (bits | needs) == needs) * leaving[after]
        leaving[layer] = onward.sum(axis=0)
        gains += (onward * (sse[layer] - sse[after])) @ reaching[layer]
    return np.maximum(gains / leaving[0], 0)


def _every_sse(upper: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Each term doubles the factors: with it in they lose its rows, and with it out they are redone."""
    uppers = upper[None]
    for width in widths:
        uppers = np.concatenate([np.linalg.qr(uppers[:, :, width:], mode="r"), uppers[:, width:, width:]])
    return uppers[:, 0, 0] ** 2


def _sampled(
    layout: _Layout, contains: Sequence[Sequence[int]], random: np.random.RandomState, orders: int | None
) -> Shares:
    cost = len(layout.uppers) * (len(layout.uppers[0]) ** 3 + _CALL)
    most = orders or int(np.clip(_SAMPLED_WORK / cost / 10, _FEWEST, _MOST))
    batch = int(np.clip(2e6 // len(layout.uppers[0]) ** 2, 2, _BATCH)) // 2
    # An order and its mirror image err in opposite directions, so each couple counts as one draw.
    times = _entry_times(contains, random, max((most + 1) // 2, 2))
    couples = np.empty((0, len(contains)))
    for start in range(0, times.shape[1], batch):
        progress.report("Sharing out R²", start / times.shape[1])
        gains = [_gains(layout, side[start : start + batch]) for side in times]
        couples = np.vstack([couples, (gains[0] + gains[1]) / 2])
        if len(couples) > 1:
            se = couples.std(axis=0, ddof=1) / np.sqrt(len(couples))
            if not orders and len(couples) >= _BATCH and se.max() <= _PRECISION * couples[0].sum():
                break
    return Shares(np.maximum(couples.mean(axis=0), 0), 2 * len(couples), se)


def _entry_times(contains: Sequence[Sequence[int]], random: np.random.RandomState, count: int) -> np.ndarray:
    """(2, count, terms) times from 0 to 1, uniform among those at which every term follows its parts.

    Each admissible order then has the same chance. Terms that are tied to others are drawn by Gibbs sampling.
    """
    times = random.random_sample((len(contains), 1, count))
    times = np.concatenate([times, 1 - times], axis=1)
    within = containers(contains)
    tied = [term for term in range(len(contains)) if contains[term] or within[term]]
    for term in tied:
        times[term] = 1 - 1 / (len(contains[term]) + 2)
    for _ in range(_SWEEPS):
        for term, draw in zip(tied, random.random_sample((len(tied), count)), strict=True):
            earliest = times[list(contains[term])].max(axis=0, initial=0.0)
            latest = times[within[term]].min(axis=0, initial=1.0)
            times[term] = earliest + (latest - earliest) * np.array([draw, 1 - draw])
    return times.transpose(1, 2, 0)


def _gains(layout: _Layout, times: np.ndarray) -> np.ndarray:
    """What each term adds to R², for each row of entry times."""
    count, own = len(times), times[:, layout.terms]
    columns = np.argsort(np.repeat(own, layout.widths, axis=1), axis=1, kind="stable")
    columns = np.column_stack([columns, np.full(count, columns.shape[1])])
    order = np.argsort(times, axis=1, kind="stable")
    widths = np.zeros(times.shape[1], int)
    widths[layout.terms] = layout.widths
    entered = widths[order].cumsum(axis=1)

    paths = []
    for upper in layout.uppers:
        # The raw factor's last row is the rotated response, whose tails are the residuals after each column.
        rotated = np.linalg.qr(upper.T[columns].mT, mode="raw")[0][:, -1]
        paths.append(np.take_along_axis(np.cumsum(rotated[:, ::-1] ** 2, axis=1)[:, ::-1], entered, axis=1))
    sse = (
        paths[0]
        if layout.absorbed is None
        else np.where((order == layout.absorbed).cumsum(axis=1), *paths[::-1])
    )
    gains = np.empty(times.shape)
    np.put_along_axis(gains, order, -np.diff(sse, axis=1, prepend=1.0), axis=1)
    return gains
