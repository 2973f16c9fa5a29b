"""Correct digits, against exact rational arithmetic and NIST's certified values."""

import re

import numpy as np
import pytest

from mlrlang.stats.descriptive import moments
from mlrlang.stats.distributions import f_log_p

from support.exact import exact_solution
from support.fitting import fitted
from support.oracle import close, public_file


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("gap", [1, 1e-2, 1e-5, 1e-8])
def test_coefficients_are_those_of_exact_arithmetic(gap, large):
    random = np.random.default_rng(3)
    a, noise, c, y = random.normal(size=(4, 120))
    data = {"a": a + 1e3, "b": a + gap * noise, "c": 1e9 + 1e3 * c, "y": y + a, "g": list("pqrstuvw" * 15)}
    dummies = [(np.array(data["g"]) == level) * 1.0 for level in "qrstuvw"]
    want = exact_solution([np.ones(120), data["a"], data["b"], data["c"], *dummies], data["y"])
    if large:  # Copies of all the rows have the same solution.
        data = {name: np.tile(column, 1_500) for name, column in data.items()}
    np.testing.assert_allclose(fitted("y ~ a + b + c + g", data).coefficients["estimate"], want, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "right", "digits"),
    [
        ("Norris", "x1", 13),
        ("Pontius", "poly(x1, 2, raw=TRUE)", 13),
        ("NoInt1", "0 + x1", 14),
        ("NoInt2", "0 + x1", 14),
        ("Longley", ".", 14),
        ("Filip", "poly(x1, 10, raw=TRUE)", 7),
        *((f"Wampler{number}", "poly(x1, 5, raw=TRUE)", 13) for number in range(1, 6)),
    ],
)
def test_nist(name, right, digits):
    path = public_file(f"nist/{name}.dat")
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)", path.read_text(), re.MULTILINE), float)
    y, *inputs = np.loadtxt(path, skiprows=60).T
    model = fitted(f"y ~ {right}", {"y": y, **{f"x{at}": x for at, x in enumerate(inputs, 1)}})
    np.testing.assert_allclose(model.coefficients["estimate"], certified[:, 0], rtol=10.0**-digits)
    np.testing.assert_allclose(model.coefficients["se"], certified[:, 1], rtol=10.0 ** (1 - digits))


@pytest.mark.parametrize("rows", [40, 200_000])
def test_a_small_difference_of_large_columns_is_aliased(rows):
    random = np.random.default_rng(0)
    revenue = np.round(random.uniform(1e6, 9e6, rows), 2)
    profit = np.round(random.normal(0, 100, rows), 2)
    data = {"revenue": revenue, "cost": np.round(revenue - profit, 2), "profit": profit}
    data |= {name: random.normal(size=rows) for name in ("y", *"abcdefghij")}
    assert list(np.flatnonzero(~fitted("y ~ .", data).solution.kept)) == [3]


def test_a_constant_column_is_aliased_whatever_its_value():
    for constant in (0.0, 0.1, 1e9 / 3):
        model = fitted("y ~ c + x", {"y": [1, 3, 2, 5, 4, 7, 6], "x": range(7), "c": [constant] * 7})
        assert list(model.solution.kept) == [True, False, True]
        close(model.solution.coefficients[2], 25 / 28)


def test_log_p_where_p_underflows():
    # R: pf(c(5000, 800, 3), c(1, 7, 2), c(1000, 1e6, 10), lower.tail = FALSE, log.p = TRUE)
    close(
        f_log_p([5000.0, 800.0, 3.0], [1, 7, 2], [1000, 1e6, 10]),
        [-899.468692329257, -2773.55974301636, -2.35001814622868],
        1e-10,
    )


@pytest.mark.parametrize("extremes", [[-1e100], [-np.inf, np.inf]])
def test_quantiles_of_more_values_than_can_be_held(extremes):
    # Nearly all the values share the first pass's lowest bins, so they take several passes to part.
    random = np.random.default_rng(1)
    values = np.concatenate([random.lognormal(0, 8, 3_100_000), np.zeros(1_000_000), extremes])
    shares = [0.1, 0.25, 0.5, 0.777]
    found = moments.quantiles(lambda task: map(task, np.array_split(values, 7)), [0, *shares, 1])
    np.testing.assert_allclose(found, [values.min(), *np.quantile(values, shares), values.max()], rtol=1e-12)


@pytest.mark.parametrize("count", [1, 2, 4_001, 30_000])
@pytest.mark.parametrize("shares", [[0.5], [0, 0.25, 0.5, 0.75, 1], [0.9, 0.1, 0.1], np.linspace(0, 1, 21)])
def test_quantiles_of_values_that_are_held_leave_them_in_order(count, shares):
    values = np.random.default_rng(count).normal(size=count).round(2)
    before = values.copy()
    found = moments.quantiles(lambda task: iter([task(values)]), list(shares))
    np.testing.assert_allclose(found, np.quantile(before, shares), rtol=1e-12, atol=1e-15)
    assert (values == before).all()
