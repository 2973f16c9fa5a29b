"""The array-level searches, against a naive search that refits every model by SVD."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from mlrlang.expressions.holdout import shuffled
from mlrlang.stats import crossproducts
from mlrlang.stats.matrix import Group, Matrix
from mlrlang.stats.search import folds as folding
from mlrlang.stats.search import stepwise as walking
from mlrlang.stats.search.batched import batched_search
from mlrlang.stats.search.problem import Candidates, search_problem
from mlrlang.stats.search.rule import SearchRule
from mlrlang.stats.search.stepwise import LeastSquaresSteps, stepwise_search
from mlrlang.stats.search.submodel import Submodel

from support.exact import exact_sse


def synthetic(seed, aliased=0.3):
    """[X y], weights and candidates: numbers, sums of them, factors with rare levels, and one interaction.

    With an odd seed, the first factor has enough levels to be absorbed.
    """
    rng = np.random.default_rng(seed)
    n, intercept = int(rng.integers(45, 90)), seed % 4 > 0
    shares = np.array([0.03, 0.3, 0.3, 0.2, 0.12, 0.03, 0.02])
    if seed % 2:
        n, shares = n + 150, np.append(shares, np.full(28, 0.08))
    levels = len(shares)
    numbers = list(rng.normal(size=(4, n)) * 10.0 ** rng.integers(-2, 3, (4, 1)) + rng.integers(0, 3, (4, 1)))
    codes = [rng.choice(levels, n, p=shares / shares.sum()), rng.integers(0, 3, n)]
    extras = [
        numbers[0] - 2 * numbers[1],
        3.0 * (codes[1] == 1),
        numbers[2],
        np.full(n, 2.0),
        codes[0] ** 2.0,
    ]
    numbers += [extra for extra in extras if rng.random() < aliased]
    numbers = [numbers[place] for place in rng.permutation(len(numbers))]
    y = sum(rng.choice([0, 0.3, 1]) * x / (x.std() or 1) for x in numbers) + rng.normal(size=n)
    y += rng.choice([0, 1]) * rng.normal(size=levels)[codes[0]] + rng.choice([0, 1]) * codes[1] * numbers[
        0
    ] / (numbers[0].std() or 1)
    columns, groups = [[intercept + place] for place in range(len(numbers))], []
    for code, count, values in [(codes[0], levels - 1, None), (codes[1], 3, None), (codes[1], 2, numbers[0])]:
        at = np.arange(count) + columns[-1][-1] + 1
        groups.append(Group(at, code, values))
        columns.append(at.tolist())
    width = columns[-1][-1] + 2
    dense = np.array([np.ones(n)] * intercept + numbers + [y])
    matrix = Matrix(width, dense, np.append(np.arange(len(dense) - 1), width - 1), tuple(groups))
    contains = [[] for _ in columns[1:]] + [[0, len(columns) - 2]]
    return matrix, rng.uniform(0.2, 3, n) if seed % 3 == 0 else None, Candidates(columns, contains, intercept)


def posed(matrix, weights, candidates):
    summary = crossproducts.cross_products(matrix, weights, candidates.intercept, absorb=True)
    assert len(summary.outer) or matrix.width < 30
    return search_problem(candidates, summary, lambda task: iter([task(matrix, weights)]))


class InFourFolds:
    count, is_forward = 4, False

    def __init__(self, matrix, weights, labels):
        self.labels = labels
        self.take = lambda mask: (
            matrix.take(np.flatnonzero(mask)),
            None if weights is None else weights[mask],
        )

    def scan(self, task):
        return ((fold, task(fold, *self.take(self.labels == fold))) for fold in range(4))

    def training_labels(self, fold):
        return [other for other in range(4) if other != fold]

    def among(self, folds):
        return lambda task: iter([task(*self.take(np.isin(self.labels, folds)))])


def searched(problem, rule):
    return stepwise_search(LeastSquaresSteps(problem, rule), problem.n, len(problem.candidates), rule)


def fitter(matrix, weights, candidates):
    rows = (matrix.spread() * (1 if weights is None else np.sqrt(weights))).T

    @cache
    def fit(terms):
        x = rows[:, [0] * candidates.intercept + candidates.columns_of(terms)]
        u, s, _ = np.linalg.svd(x / np.maximum(np.linalg.norm(x, axis=0), 1e-300), full_matrices=False)
        u = u[:, s > 1e-10]
        return u.shape[1], float(((rows[:, -1] - u @ (rows[:, -1] @ u)) ** 2).sum())

    return fit


def naive(fit, n, candidates, rule):
    """The steps of a search as (term, k, sse)."""
    everything = frozenset(range(len(candidates)))
    terms = everything if rule.method == "backward" or rule.from_full else frozenset()
    mse = fit(everything)[1] / (n - fit(everything)[0])

    def criterion(k, sse):
        scores = {"aic": n * np.log(sse) + 2 * k, "bic": n * np.log(sse) + np.log(n) * k}
        return {**scores, "cp": sse / mse + 2 * k, "adjr2": sse / (n - k)}[rule.by]

    def best(adds):
        options = []
        for term in sorted(everything - terms if adds else terms, reverse=not adds):
            after = terms ^ {term}
            if candidates.closure(after) != sorted(after):
                continue
            (k0, sse0), (k1, sse1) = fit(terms & after), fit(terms | after)
            if k0 == k1 and not adds:
                return term
            if k0 == k1:
                continue
            if rule.by == "p":
                log_p = stats.f.logsf((sse0 - sse1) / (k1 - k0) / (sse1 / (n - k1)), k1 - k0, n - k1)
                options.append(((log_p - np.log(0.1)) * (1 if adds else -1), term))
            else:
                options.append((criterion(*fit(after)) - criterion(*fit(terms)), term))
        least = min((change for change, _ in options), default=0)
        return next(term for change, term in options if change < least + 1e-9) if least < -1e-9 else None

    steps, seen = [], set()
    while terms not in seen:
        seen.add(terms)
        term = best(False) if rule.method != "forward" else None
        if term is None and (rule.method == "backward" or (term := best(True)) is None):
            break
        terms ^= {term}
        steps.append((term, *fit(terms)))
    return steps


@pytest.mark.parametrize("seed", range(60))
def test_each_search_makes_the_moves_of_a_naive_one(seed):
    matrix, weights, candidates = synthetic(seed)
    problem, fit = posed(matrix, weights, candidates), fitter(matrix, weights, candidates)
    by = ["p", "aic", "bic", "cp", "adjr2"][seed % 5]
    for method, from_full in [
        ("backward", True),
        ("forward", False),
        ("stepwise", False),
        ("stepwise", True),
    ]:
        rule = SearchRule(method, by, 0.1, 0.1, from_full=from_full)
        steps = [(move.term, move.k, move.sse) for move, *_ in searched(problem, rule).steps]
        assert np.ravel(steps) == pytest.approx(np.ravel(naive(fit, len(matrix), candidates, rule)), rel=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_folds_predict_as_fresh_fits_do_and_only_what_is_estimable(seed):
    matrix, weights, candidates = synthetic(seed)
    if seed % 7 < 2:
        matrix.dense[1:3, 0] = 1e6, -1e5
    labels, rows = np.argsort(shuffled(len(matrix), seed)) * 4 // len(matrix), matrix.spread().T
    folds = folding.FoldProblems(posed(matrix, weights, candidates), InFourFolds(matrix, weights, labels))
    for fold, problem in enumerate(folds):
        end = Submodel(problem, searched(problem, SearchRule("backward", stay=0.5)).terms)
        x, y, held = (
            rows[:, [0] * candidates.intercept + candidates.columns_of(end.terms)],
            rows[:, -1],
            labels == fold,
        )
        root = np.ones(len(y)) if weights is None else np.sqrt(weights)
        x = x / np.maximum(np.linalg.norm(x[~held], axis=0), 1e-3)
        inverse = np.linalg.pinv((x * root[:, None])[~held], 1e-13)
        lost = np.abs(x - x @ inverse @ (x * root[:, None])[~held]).max(axis=1) > 1e-5 * np.abs(x).max(axis=1)
        expected = np.where(lost, np.nan, y - x @ inverse @ (y * root)[~held])[held]
        errors = end.predictor().errors(matrix)[held]
        assert errors == pytest.approx(expected, rel=1e-5, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("n", [10, 10**6], ids=["few rows", "many rows"])
def test_folds_said_to_be_too_wide_to_hold_get_the_cross_products_of_their_training_rows(n):
    matrix, weights, _ = synthetic(6)
    rows = InFourFolds(matrix, weights, np.arange(len(matrix)) % 4)
    sums = folding.FoldCrossProducts(rows, n, 10**4, 0, True)
    assert not sums.by_label
    for fold, gram in zip(range(4), sums.training(), strict=True):
        training = rows.labels != fold
        columns = (matrix.spread() - gram.shift[:, None])[:, training]
        assert gram.cross == pytest.approx(columns * weights[training] @ columns.T, rel=1e-9, abs=1e-8)


def coded_by_contrasts(seed):
    """As `synthetic`, less the indicator that makes one factor aliased with the intercept."""
    matrix, weights, candidates = synthetic(seed, aliased=0.05)
    columns = [*candidates.columns[:-2], candidates.columns[-2][:2], candidates.columns[-1]]
    first, second, third = matrix.groups
    third = replace(third, at=third.at - 1)
    columns[-1] = third.at.tolist()
    at = np.append(matrix.at[:-1], matrix.width - 2)
    groups = (
        replace(first, codes=(first.codes + 4) % (len(first.at) + 1)),
        replace(second, at=second.at[:2]),
        third,
    )
    return Matrix(matrix.width - 1, matrix.dense, at, groups), weights, replace(candidates, columns=columns)


def test_searches_in_step_end_where_a_naive_one_does():
    answered = 0
    for seed in range(40):
        matrix, weights, candidates = coded_by_contrasts(seed)
        parts = [np.flatnonzero(np.arange(len(matrix)) % 4 != fold) for fold in range(4)]
        rows = [(matrix.take(part), None if weights is None else weights[part]) for part in parts]
        method = ["backward", "forward", "stepwise"][seed % 3]
        rule = SearchRule(
            method, ["p", "aic", "bic", "cp", "adjr2"][seed % 5], 0.1, 0.1, from_full=seed % 6 == 2
        )
        ends = batched_search([posed(*own, candidates) for own in rows], rule)
        for own, end in zip(rows, ends, strict=True):
            if end:
                terms = set(range(len(candidates)) if method == "backward" or rule.from_full else ())
                for term, *_ in naive(fitter(*own, candidates), len(own[0]), candidates, rule):
                    terms ^= {term}
                assert end.terms == terms
                expected = Submodel(end.problem, terms).predictor().errors(matrix)
                assert end.predictor().errors(matrix) == pytest.approx(expected, abs=1e-8, nan_ok=True)
                answered += 1
    assert answered > 100


@pytest.mark.parametrize(
    "limits", [{}, {"size": 3}, {"most": 2}, {"keep": (1,)}, {"keep": (1, 2), "size": 2}, {"enter": 0.9}]
)
def test_a_swept_search_takes_the_steps_of_the_orthogonal_one(limits):
    answered = 0
    for seed in range(30):
        problem = posed(*coded_by_contrasts(seed))
        rule = SearchRule(
            ["backward", "forward", "stepwise"][seed % 3], ["p", "aic"][seed // 3 % 2], **limits
        )
        if path := walking.swept_search(problem, rule):
            expected = searched(problem, rule)
            figures = [[[*move, f, log_p] for move, f, log_p, *_ in own.steps] for own in (path, expected)]
            assert np.ravel(figures[0]) == pytest.approx(np.ravel(figures[1]), rel=1e-8)
            assert path.levels == pytest.approx(expected.levels, rel=1e-7)
            assert not expected.cycled
            answered += 1
    assert answered > 10


def test_a_tie_is_left_to_the_orthogonal_search():
    signs = np.kron(np.kron([[1.0, 1], [1, -1]], [[1, 1], [1, -1]]), [[1, 1], [1, -1]])
    dense = np.vstack([signs[:3], signs[1] + signs[2] + signs[5] / 10])
    problem = posed(Matrix(4, dense, np.arange(4)), None, Candidates([[1], [2]], [[], []], True))
    assert batched_search([problem], SearchRule("forward", size=1)) == [None]


@pytest.mark.parametrize("method", ["backward", "forward"])
def test_raw_powers_up_to_ten_give_the_sums_of_squares_of_exact_arithmetic(method):
    rng = np.random.default_rng(1)
    x = rng.uniform(-9, -3, 40)
    dense = np.array([x**power for power in range(11)] + [np.tanh(2 * x + 13) + rng.normal(0, 0.01, 40)])
    candidates = Candidates([[power] for power in range(1, 11)], [[]] * 10, True)
    path = searched(
        posed(Matrix(12, dense, np.arange(12)), None, candidates),
        SearchRule(method, size=10 * (method == "forward")),
    )
    terms = set(range(10)) if method == "backward" else set()
    assert len(path.steps) == 10
    for move, *_ in path.steps:
        terms ^= {move.term}
        sse = exact_sse(dense[[0, *candidates.columns_of(terms)]], dense[-1])
        assert move.df == 1
        assert move.sse == pytest.approx(float(sse), rel=1e-6)
