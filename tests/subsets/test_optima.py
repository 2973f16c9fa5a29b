"""Both searches against trying every subset, and against each other where that would take too long."""

from itertools import combinations

import numpy as np
import pytest

from mlrlang.stats.subsets import best_subsets, small_subsets
from mlrlang.stats.subsets.branch import root_branch
from mlrlang.stats.subsets.conditioning import branch_cross_products
from mlrlang.stats.subsets.depth import driver
from mlrlang.stats.subsets.incumbents import Incumbents
from mlrlang.stats.subsets.monitor import Monitor
from mlrlang.stats.subsets.problem import subset_problem

from subsets.cases import (
    breadth_first,
    centred,
    criterion,
    depth_first,
    every_subset,
    first_few,
    mixed,
    regression,
    singles,
)

CRITERIA = ["aic", "bic", "adjr2", "cp"]


def assert_matches(found, fits, score, top=1):
    sizes = sorted({len(terms) for terms, _, _ in fits})
    expected = [
        fit
        for size in sizes
        for fit in first_few([fit for fit in fits if len(fit[0]) == size], lambda fit: fit[1], top)
    ]
    assert [(subset.terms, subset.rank) for subset in found.subsets] == [(fit[0], fit[2]) for fit in expected]
    assert [subset.sse for subset in found.subsets] == pytest.approx([fit[1] for fit in expected], rel=1e-9)
    allowed = [fit for fit in fits if np.isfinite(score.scale[fit[2]])]
    winners = first_few(allowed, lambda fit: score.scale[fit[2]] * fit[1] + score.offset[fit[2]], 1)
    assert ([found.winner.terms] if found.winner else []) == [fit[0] for fit in winners]


@pytest.mark.parametrize("seed", range(80))
def test_equals_brute_force(either_search, seed):
    random = np.random.default_rng(seed)
    terms, rows = random.integers(1, 10), random.choice([6, 12, 40, 80])
    data, columns, requires, noise = mixed(seed, terms, rows, awkward=seed % 3 > 0)
    keep = [random.integers(terms)] if random.random() < 0.3 else []
    largest = random.integers(terms + 1) if random.random() < 0.3 else None
    top, sizes = random.choice([1, 1, 3]), random.random() < 0.7
    score = criterion(CRITERIA[seed % 4], rows, data.shape[1] - 1)
    options = {"requires": requires, "keep": keep, "largest": largest}
    found = either_search(data, columns, top=top, sizes=sizes, criterion=score, noise=noise, **options)
    assert_matches(found, every_subset(data, columns, **options), score, top if sizes else 0)


@pytest.mark.parametrize("seed", range(24))
def test_the_searches_agree_on_factors_and_interactions(seed):
    data, columns, requires, noise = mixed(seed, 18, 150, awkward=seed % 4 == 0)
    score = criterion(CRITERIA[seed // 2 % 4], 150, data.shape[1] - 1)
    options = {
        "requires": requires,
        "noise": noise,
        "criterion": score,
        "sizes": seed % 2,
        "top": 1 + seed % 3,
    }
    expected = breadth_first(data, columns, **options)
    assert depth_first(data, columns, **options) == expected


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize("correlation", [0, 0.5, -0.8, 0.99])
def test_the_searches_agree_on_numbers(rows, correlation):
    data = centred(*regression(1, 24, rows, correlation))
    expected = breadth_first(data, singles(24), top=3)
    assert depth_first(data, singles(24), top=3) == expected


@pytest.mark.parametrize("seed", range(16))
def test_the_searches_agree_where_a_few_aliased_terms_are_split_away(seed):
    x, y = regression(seed, 20, 100)
    x[:, 3] = [3 * x[:, 8], x[:, 1] - x[:, 12], np.full(100, 0.1), x[:, 19]][seed % 4]
    x[:, 6] = [np.zeros(100), x[:, 0] + x[:, 2], x[:, 6]][seed % 3]
    columns = [*singles(18), [18, 19]] if seed % 4 == 3 else singles(20)
    options = {
        "criterion": criterion(CRITERIA[seed // 4], 100, 20),
        "noise": 1e-13 * np.linalg.norm(np.column_stack([x, y]), axis=0),
        "sizes": seed % 5 > 0,
        "top": 1 + seed // 8,
    }
    assert depth_first(centred(x, y), columns, **options) == breadth_first(centred(x, y), columns, **options)


def start(data, columns, largest, top, score=None, keep=()):
    """The root of a search, with incumbents that have seen no subset."""
    problem, monitor = subset_problem(data, columns, None, None, None, None), Monitor(None)
    return root_branch(problem, keep), Incumbents(problem, monitor, largest, top, score), monitor


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_change_nothing_even_among_ties(threads):
    # Two copies of one problem, on rows of their own, make every subset tie with its mirror image.
    x, y = regression(2, 22, 40)
    data = np.column_stack([np.kron(np.eye(2), x), np.tile(y, 2)])

    def found(threads):
        root, incumbents, monitor = start(data, singles(44), largest=44, top=2)
        driver.search(root, branch_cross_products(root), incumbents, monitor, threads)
        return incumbents.found()

    assert found(threads) == found(1)


def test_a_list_of_thousands_of_subsets_loses_none():
    found = depth_first(centred(*regression(3, 16)), singles(16), top=5000, largest=5)
    assert len(found.subsets) == 1 + 16 + 120 + 560 + 1820 + 4368


def test_the_winner_need_not_be_the_best_of_its_size(either_search):
    random = np.random.default_rng(0)
    x = random.standard_normal((60, 13))
    data = centred(x, x[:, 0] + 0.3 * x[:, 1:].sum(axis=1) + 2 * random.standard_normal(60))
    found = either_search(data, [[0], list(range(1, 13))], criterion=criterion("bic", 60, 13))
    assert found.subsets[1].terms == (1,)
    assert found.winner.terms == (0,)


def test_equal_effects_go_to_the_earlier_terms(either_search):
    design = np.array([[1.0]])
    for _ in range(4):
        design = np.kron(design, [[1, 1], [1, -1]])
    data = np.column_stack([design[:, 1:11], design[:, 1:].sum(axis=1)])
    found = either_search(data, singles(10))
    assert [subset.terms for subset in found.subsets] == [tuple(range(size)) for size in range(11)]
    assert [subset.sse for subset in found.subsets] == pytest.approx([16 * (15 - size) for size in range(11)])


def test_an_exact_fit_among_many_terms_is_settled_without_listing_its_ties():
    x, _ = regression(4, 60)
    found = best_subsets(centred(x, x[:, 40] - x[:, 59]), singles(60), criterion=criterion("aic", 200, 60))
    assert (found.winner.terms, found.winner.sse) == ((40, 59), 0)
    assert found.subsets[10].terms == (*range(8), 40, 59)
    assert found.subsets[59].terms == (*range(58), 59)


def test_many_more_candidates_than_rows():
    x, y = regression(5, 70, rows=15)
    data, score = centred(x, y), criterion("bic", 15, 70)
    found = best_subsets(data, singles(70), largest=2, top=3, criterion=score)
    assert_matches(found, every_subset(data, singles(70), largest=2), score, top=3)


@pytest.mark.parametrize("seed", range(40))
def test_a_few_columns_of_many(seed):
    random = np.random.default_rng(seed)
    rows, largest, top = random.choice([5, 9, 11]), 2 + seed % 4, random.choice([0, 1, 1, 30])
    x, y = regression(seed, 13, rows, random.choice([0, 0.5, 0.999]))
    if seed % 3 == 0:
        x[:, 7], x[:, 2], x[:, 5] = 2 * x[:, 3], x[:, 0] - x[:, 11], 0
    data = centred(x, x[:, 4] + seed % 2 * x[:, 9] if seed % 5 == 0 else y)
    columns = singles(13) if seed % 7 else [[11, 12], *singles(11)]
    score, keep = criterion(CRITERIA[seed // 4 % 4], rows, 13), [1] if seed % 6 == 1 else []
    root, incumbents, monitor = start(data, columns, largest, top, score, keep)
    pending = [root]
    while pending:
        branch = pending.pop()
        incumbents.offer(branch.fixed[None], np.zeros(1), np.zeros(1, int))
        if len(not_single := branch.free[branch.widths != 1]):
            pending += [branch.dropping(not_single[:1]), branch.fixing(not_single[:1])]
        else:
            small_subsets.search(branch, incumbents, monitor)
    assert_matches(incumbents.found(), every_subset(data, columns, keep=keep, largest=largest), score, top)


@pytest.mark.parametrize("exact", [False, True])
def test_a_factor_and_a_constant_among_many_more_columns_than_rows(exact):
    x, y = regression(8, 34, rows=12)
    x[:, 5] = 0
    data, columns = centred(x, x[:, 20] - x[:, 9] if exact else y), [[32, 33], *singles(32)]
    score = criterion("bic", 12, 34)
    found = best_subsets(data, columns, largest=3, top=2, criterion=score)
    assert_matches(found, every_subset(data, columns, largest=3), score, top=2)


def test_four_of_many_more_columns_than_rows():
    data = centred(*regression(9, 30, rows=12))
    subsets = np.array(list(combinations(range(30), 4)))
    factors = np.linalg.qr(data.T[np.column_stack([subsets, np.full(len(subsets), 30)])].swapaxes(1, 2), "r")
    sses = factors[:, -1, -1] ** 2
    found = breadth_first(data, singles(30), largest=4).subsets[-1]
    assert (found.terms, found.sse) == (tuple(subsets[sses.argmin()]), pytest.approx(sses.min()))


def test_a_constant_response_or_no_terms():
    x, y = regression(6, 3)
    found = best_subsets(centred(x, 0 * y), singles(3), criterion=criterion("bic", 200, 3))
    assert [subset.terms for subset in found.subsets] == [(), (0,), (0, 1), (0, 1, 2)]
    assert found.winner.terms == ()
    assert best_subsets(y[:, None], []).subsets[0].sse == pytest.approx(y @ y)


def test_a_factor_with_many_levels(either_search):
    x, y = regression(7, 7, rows=300)
    levels = np.eye(50)[np.arange(300) % 50]
    data, columns = centred(np.column_stack([x, levels]), y), [*singles(7), list(range(7, 57))]
    score = criterion("aic", 300, 57)
    assert_matches(either_search(data, columns, criterion=score), every_subset(data, columns), score)


@pytest.mark.parametrize("linked", [None, [0, 1, 4]])
@pytest.mark.parametrize("seed", range(4))
def test_recoding_decides_the_columns_that_are_fitted(either_search, seed, linked):
    data = centred(*regression(seed, 12, rows=40))
    columns = [[0], [1, 2], [3], [4, 5], [6, 7], [8], [9], [10], [11]]
    requires = [set(), set(), set(), {1}, set(), set(), set(), set(), set()]

    def recode(terms):
        lost = {2, 6} if 0 in terms else set()
        return [column for term in terms for column in columns[term] if column not in lost]

    score = criterion("aic", 40, 12)
    found = either_search(
        data, columns, requires=requires, criterion=score, recode=recode, linked=linked, top=2
    )
    assert_matches(found, every_subset(data, columns, requires, recode=recode), score, top=2)
