"""This module finds each term's share of R², after Lindeman, Merenda and Gold (LMG).

That is what the term adds to R² when it enters, averaged over all orders of entry in which every term follows
those that it contains.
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
"""The exact average holds a figure for every subset, which is a million at this many terms."""
_EXACT_WORK = 6e8
_SAMPLED_WORK = 3e10
"""Work is counted in multiplications, so that the choice of method is the same on every machine."""
_CALL_WORK = 4_000
"""One small factorisation costs about so many multiplications besides its arithmetic."""
_BATCH = 64
_FEWEST_ORDERS, _MOST_ORDERS = 16, 2_048
_PRECISION = 0.001
"""Sampling stops when no term's standard error is a larger share of R² than this."""
_GIBBS_SWEEPS = 40
_OWN_DIRECTION = 1e-10
"""An aliased column is moved so far out of the span of the others. See `_upper`."""


@dataclass(frozen=True, eq=False)
class Shares:
    """`Shares` hold each term's part of R², with its standard error if the orders were sampled."""

    r2: np.ndarray
    orders: int | None = None
    """This many orders were drawn. It is None if the average is over them all."""
    se: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Factors:
    """`_Factors` are triangular factors of the terms' columns and the response, scaled so that its TSS is 1.

    With an absorbed term there are two: of the other terms without it, and of what it leaves of them.
    """

    uppers: list[np.ndarray]
    terms: list[int]
    """These terms are in the factors, widest first."""
    widths: np.ndarray
    absorbed: int | None


def lmg(problem: SearchProblem, seed: int = 0, orders: int | None = None) -> Shares:
    """Average over every order if that is quick, and else over a sample of them.

    Giving a number of `orders` asks for a sample. The response must vary.
    """
    factors, contains = _factors_of(problem), problem.candidates.contains
    left = np.cumsum(factors.widths[::-1])[::-1] + 1.0
    if orders is None and len(contains) <= _EXACT_TERMS:
        work = 2.0 ** np.arange(len(left)) @ (left * (left - factors.widths) ** 2 + _CALL_WORK)
        if work <= max(_EXACT_WORK, _FEWEST_ORDERS * factors.widths.sum() ** 3.0):
            return Shares(_exact(factors, contains))
    return _sampled(factors, contains, np.random.RandomState(seed), orders)


def _factors_of(problem: SearchProblem) -> _Factors:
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
    return _Factors(uppers, terms, np.array([len(candidates.columns[term]) for term in terms], int), absorbed)


def _upper(
    factor: GramFactor, first: Sequence[int], columns: Sequence[int], lengths: np.ndarray
) -> np.ndarray:
    """Return the triangular factor of `columns` and the response, after regression on the columns `first`."""
    chosen = np.sort([*first, *columns]).astype(np.intp)
    scales = np.where(lengths[chosen] > 0, lengths[chosen], 1.0)
    upper = reduce_rows(np.vstack([(factor.matrix[:, chosen] / scales).T, factor.matrix[:, -1]]))
    triangle, _ = from_factor(upper, np.maximum(factor.noise[chosen] / scales, aliasing.TOLERANCE))
    # Which of some aliased columns adds nothing depends on their order. If one of them is given a tiny
    # direction of its own, well above rounding error, whichever comes last adds just that: nothing.
    passed = triangle.passed
    upper[:, passed] -= upper[:, :-1] @ triangle.null.T
    apart = np.zeros((len(passed), len(upper)))
    apart[np.arange(len(passed)), passed] = _OWN_DIRECTION * np.abs(triangle.null).sum(axis=1)
    order = [*np.searchsorted(chosen, [*first, *columns]), -1]
    return reduce_rows(np.vstack([upper, apart]).T[order])[len(first) :, len(first) :]


def _exact(factors: _Factors, contains: Sequence[Sequence[int]]) -> np.ndarray:
    """Average over every order, by counting the orders that pass through each subset of the terms."""
    # Subsets are numbered by bits: the first term is the lowest, and an absorbed one the highest.
    terms = factors.terms + ([] if factors.absorbed is None else [factors.absorbed])
    sse = np.concatenate([_every_sse(upper, factors.widths) for upper in factors.uppers])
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
    """Return the residual sum of squares of every subset of the terms, numbered by bits.

    Each term doubles the factors: those with it lose its rows, and those without it are factorised again.
    """
    uppers = upper[None]
    for width in widths:
        uppers = np.concatenate([np.linalg.qr(uppers[:, :, width:], mode="r"), uppers[:, width:, width:]])
    return uppers[:, 0, 0] ** 2


def _sampled(
    factors: _Factors, contains: Sequence[Sequence[int]], random: np.random.RandomState, orders: int | None
) -> Shares:
    """Average over random orders, until the shares are precise enough or the work allowed is spent."""
    cost = len(factors.uppers) * (len(factors.uppers[0]) ** 3 + _CALL_WORK)
    most = orders or int(np.clip(_SAMPLED_WORK / cost / 10, _FEWEST_ORDERS, _MOST_ORDERS))
    batch = int(np.clip(2e6 // len(factors.uppers[0]) ** 2, 2, _BATCH)) // 2
    # An order and its mirror image err in opposite directions, so each couple counts as one draw.
    times = _entry_times(contains, random, max((most + 1) // 2, 2))
    couples = np.empty((0, len(contains)))
    for start in range(0, times.shape[1], batch):
        progress.report("Sharing out R²", start / times.shape[1])
        gains = [_gains(factors, side[start : start + batch]) for side in times]
        couples = np.vstack([couples, (gains[0] + gains[1]) / 2])
        if len(couples) > 1:
            se = couples.std(axis=0, ddof=1) / np.sqrt(len(couples))
            if not orders and len(couples) >= _BATCH and se.max() <= _PRECISION * couples[0].sum():
                break
    return Shares(np.maximum(couples.mean(axis=0), 0), 2 * len(couples), se)


def _entry_times(contains: Sequence[Sequence[int]], random: np.random.RandomState, count: int) -> np.ndarray:
    """Draw times of entry from 0 to 1 at which every term follows its parts, as (2, count, terms).

    The times are uniform under that condition, so each admissible order has the same chance. The second half
    mirrors the first. Terms that are tied to others are drawn by Gibbs sampling.
    """
    times = random.random_sample((len(contains), 1, count))
    times = np.concatenate([times, 1 - times], axis=1)
    within = containers(contains)
    tied = [term for term in range(len(contains)) if contains[term] or within[term]]
    for term in tied:
        times[term] = 1 - 1 / (len(contains[term]) + 2)
    for _ in range(_GIBBS_SWEEPS):
        for term, draw in zip(tied, random.random_sample((len(tied), count)), strict=True):
            earliest = times[list(contains[term])].max(axis=0, initial=0.0)
            latest = times[within[term]].min(axis=0, initial=1.0)
            times[term] = earliest + (latest - earliest) * np.array([draw, 1 - draw])
    return times.transpose(1, 2, 0)


def _gains(factors: _Factors, times: np.ndarray) -> np.ndarray:
    """Return what each term adds to R², for each row of times of entry."""
    count, own = len(times), times[:, factors.terms]
    columns = np.argsort(np.repeat(own, factors.widths, axis=1), axis=1, kind="stable")
    columns = np.column_stack([columns, np.full(count, columns.shape[1])])
    order = np.argsort(times, axis=1, kind="stable")
    widths = np.zeros(times.shape[1], int)
    widths[factors.terms] = factors.widths
    entered = widths[order].cumsum(axis=1)

    paths = []
    for upper in factors.uppers:
        # The raw factor's last row is the rotated response, whose tails are the residuals after each column.
        rotated = np.linalg.qr(upper.T[columns].mT, mode="raw")[0][:, -1]
        paths.append(np.take_along_axis(np.cumsum(rotated[:, ::-1] ** 2, axis=1)[:, ::-1], entered, axis=1))
    sse = paths[0]
    if factors.absorbed is not None:
        has_entered = (order == factors.absorbed).cumsum(axis=1)
        sse = np.where(has_entered, paths[1], paths[0])
    gains = np.empty(times.shape)
    np.put_along_axis(gains, order, -np.diff(sse, axis=1, prepend=1.0), axis=1)
    return gains
