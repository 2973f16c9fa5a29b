"""Ill-conditioned problems against rational arithmetic."""

import numpy as np
import pytest

from subsets.cases import breadth_first, centred, depth_first, ill_conditioned, regression, singles
from support.exact import exact_sses
from support.oracle import public_file


def assert_exact_optima(data, digits):
    count, sses = data.shape[1] - 1, exact_sses(data)
    by_size = [sorted(sse for terms, sse in sses.items() if len(terms) == size) for size in range(count + 1)]
    least = [sse for ordered in by_size for sse in ordered[:2]]
    for search in [breadth_first, depth_first]:
        found = search(data, singles(count), top=2).subsets
        assert len({subset.terms for subset in found}) == len(least)
        # Subsets that agree to ten digits may count as tied.
        assert [sses[subset.terms] for subset in found] == pytest.approx(least, rel=1e-10, abs=0)
        for subset in found:
            assert subset.rank == len(subset.terms)
            assert subset.sse == pytest.approx(sses[subset.terms], rel=10.0**-digits, abs=0)


@pytest.mark.parametrize("weak", [1, 3, 8])
@pytest.mark.parametrize("exponent", [3, 4, 6, 8, 10, 12])
def test_condition_numbers(exponent, weak):
    assert_exact_optima(ill_conditioned(exponent, 9, weak, 10.0**exponent), digits=14.5 - exponent)


def test_filip():
    y, x = np.loadtxt(public_file("nist/Filip.dat"), skiprows=60, unpack=True)
    assert_exact_optima(centred(x[:, None] ** np.arange(1, 11), y), digits=6)


def test_a_fit_that_is_all_but_exact():
    x, noise = regression(0, 9, rows=30)
    assert_exact_optima(centred(x, x[:, 2] - x[:, 5] + 1e-9 * noise), digits=5)


@pytest.mark.parametrize("weak", [1, 4, 19])
@pytest.mark.parametrize("exponent", [2, 3, 3.5, 4, 5, 9])
def test_cross_products_are_used_only_while_they_are_safe(exponent, weak):
    data = ill_conditioned(weak, 20, weak, 10.0**exponent)
    expected = breadth_first(data, singles(20))
    assert depth_first(data, singles(20)) == expected


@pytest.mark.parametrize("weak", [1, 2, 3])
@pytest.mark.parametrize("exponent", [6, 8, 10, 12])
def test_a_few_near_dependencies_among_many_terms_are_split_away(exponent, weak):
    data = ill_conditioned(weak, 22, weak, 10.0**exponent)
    assert depth_first(data, singles(22), top=2) == breadth_first(data, singles(22), top=2)


def test_units_do_not_matter(either_search):
    data = centred(*regression(1, 12))
    expected = [subset.terms for subset in either_search(data, singles(12)).subsets]
    for response in (1e-60, 1e60):
        units = np.append(np.logspace(-60, 60, 12), response)
        assert [subset.terms for subset in either_search(data * units, singles(12)).subsets] == expected


def test_a_difference_of_large_columns_is_aliased(either_search):
    random = np.random.default_rng(2)
    cost = 1e9 + random.standard_normal(50)
    profit = random.standard_normal(50)
    raw = np.column_stack([cost + profit, cost, profit, random.standard_normal(50)])
    found = either_search(raw - raw.mean(axis=0), singles(3), noise=1e-13 * np.linalg.norm(raw, axis=0))
    assert [subset.rank for subset in found.subsets] == [0, 1, 2, 2]
