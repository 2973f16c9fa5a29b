"""`p_search`, against a naive search that is run again on the rows at many values of t."""

from functools import cache
from math import log

import numpy as np
import pytest
from scipy import special, stats

from mlrlang import Interpreter
from mlrlang.errors import MlrError

from support.searching import synthetic
from support.sessions import by_name, codes, last, session_on

N = 40
PARTS = {"a:f": {"a", "f"}}


def table(seed):
    data = synthetic(seed, N)
    data["y"] = 0.6 * data["a"] + 0.5 * data["b"] + 0.8 * (data["f"] == "q")
    data["y"] += np.random.default_rng(seed + 100).normal(size=N)
    return data


def columns_of(data):
    """Each term's columns by the names of their coefficients."""
    columns = {name: {name: data[name]} for name in ("a", "b", "c", "total")}
    columns["f"] = {f"f[{level}]": 1.0 * (data["f"] == level) for level in "qr"}
    columns["a:f"] = {f"a:{name}": data["a"] * values for name, values in columns["f"].items()}
    return columns


def span(columns):
    u, s, _ = np.linalg.svd(np.column_stack(columns), full_matrices=False)
    return u[:, s > 1e-9]


def naive_choice(fit, terms, method, by):
    """`fit` gives a set of terms' rank and SSE."""

    def allowed(subset):
        return all(PARTS.get(term, set()) <= subset for term in subset)

    def score(subset):
        k, sse = fit(subset)
        full_k, full_sse = fit(frozenset(terms))
        return sse * (N - full_k) / full_sse + 2 * k if by == "cp" else N * log(sse) + 2 * k

    def move(subset, adds):
        options = []
        for term in terms if adds else terms[::-1]:
            if (term in subset) != adds and allowed(after := subset ^ {term}):
                (k0, sse0), (k1, sse1) = fit(subset & after), fit(subset | after)
                if k0 == k1:
                    options.append((0 if adds else -np.inf, after))
                elif by == "p":
                    p = special.fdtrc(k1 - k0, N - k1, max(sse0 - sse1, 0) / (k1 - k0) / sse1 * (N - k1))
                    options.append(((log(p + 1e-300) - log(0.15)) * (1 if adds else -1), after))
                else:
                    options.append((score(after) - score(subset), after))
        least = min((cost for cost, _ in options), default=0)
        return next(after for cost, after in options if cost <= least + 1e-9) if least < 0 else None

    if method == "best":
        subsets = [frozenset(t for at, t in enumerate(terms) if n >> at & 1) for n in range(2 ** len(terms))]
        return min(filter(allowed, subsets), key=lambda subset: (round(score(subset), 8), len(subset)))
    subset = frozenset(terms if method == "backward" else ())
    while True:
        after = None if method == "forward" else move(subset, False)
        if after is None and (method == "backward" or (after := move(subset, True)) is None):
            return subset
        subset = after


def naive_p(data, terms, chosen, name, method, by):
    root, columns = np.sqrt(data["w"]), columns_of(data)

    def design(subset, but=None):
        own = (x for term in subset for key, x in columns[term].items() if key != but)
        return [root, *(root * x for x in own)]

    y, full, others = root * data["y"], span(design(terms)), span(design(chosen, name))
    direction = root * next(own[name] for own in columns.values() if name in own)
    direction = direction - others @ (others.T @ direction)
    direction /= np.linalg.norm(direction)
    residual, along, df = y - full @ (full.T @ y), direction @ y, N - full.shape[1]
    rest, length = y - residual - along * direction, np.linalg.norm(residual)
    observed, radius, basis = (
        along / length * df**0.5,
        np.hypot(along, length),
        cache(lambda s: span(design(s))),
    )

    def same(t):
        angle = np.arctan(t / df**0.5)
        moved = rest + radius * (np.sin(angle) * direction + np.cos(angle) * residual / length)
        fit = cache(lambda s: (basis(s).shape[1], moved @ moved - ((moved @ basis(s)) ** 2).sum()))
        return naive_choice(fit, terms, method, by) == chosen

    grid = np.union1d(np.linspace(-1, 1, 81) * (abs(observed) + 5), [observed, -observed])
    inside, edges = [same(t) for t in grid], []
    for low, high, left, right in zip(grid, grid[1:], inside, inside[1:], strict=False):
        for _ in range(14 if left != right else 0):
            low, high = (
                ((low + high) / 2, high) if same((low + high) / 2) == left else (low, (low + high) / 2)
            )
        edges.append(low)
    mass = np.diff(stats.t.cdf([-np.inf, *np.column_stack([grid[:-1], edges]).ravel(), grid[-1], np.inf], df))
    within = np.array([inside[0], *np.column_stack([inside[:-1], inside[1:]]).ravel(), inside[-1]])
    extreme = np.array([True, *np.repeat(abs(grid[:-1] + grid[1:]) / 2 > abs(observed), 2), True])
    return mass[within & extreme].sum() / mass[within].sum()


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_the_naive_truncated_test(seed):
    method, by = ["backward", "forward", "stepwise", "best"][seed % 4], ["p", "aic", "cp"][seed % 3]
    by = "aic" if (method, by) == ("best", "p") else by
    data, terms = table(seed), ["a", "b", "total" if seed % 5 == 1 else "c", "f", "a:f"]
    rule = "sl=0.15" if by == "p" else f"by={by}"
    result = last(f"fit y ~ {' + '.join(terms)} weights=w; select {method} {rule} folds=0", data)
    rows, chosen = by_name(result, "coefficients"), frozenset(result.values["terms"])
    for name in {list(rows)[1], list(rows)[-1]}:
        assert rows[name]["p_search"] == pytest.approx(
            naive_p(data, terms, chosen, name, method, by), rel=0.01
        )


def p_values(script, data, blocks=False):
    return last(script, data, blocks).tables["coefficients"].columns["p_search"][1:]


def test_with_no_choice_to_make_it_is_the_usual_p():
    result = last("fit y ~ a + C(f, sum) + f:g; select backward keep=a + C(f, sum) + f:g", synthetic(1))
    columns = result.tables["coefficients"].columns
    assert columns["p_search"][1:] == pytest.approx(columns["p"][1:], rel=1e-6, nan_ok=True)


def test_one_candidate_gives_its_p_over_the_level():
    row = by_name(last("fit y ~ a; select forward sl=0.2", table(4)), "coefficients")["a"]
    assert row["p_search"] == pytest.approx(row["p"] / 0.2, rel=1e-3)


def test_a_search_that_is_run_point_by_point_agrees_with_one_in_lockstep():
    fit, data = "fit y ~ a + b + c", table(3)
    one_by_one = p_values(f"{fit}; select stepwise size=1 stay=0.99 folds=0", data)
    assert one_by_one == pytest.approx(p_values(f"{fit}; select forward size=1 folds=0", data), rel=1e-3)


@pytest.mark.parametrize("seed", range(9))
def test_backward_along_its_own_path_agrees_with_searching_again(seed):
    rule = ["sl=0.3", "by=aic", "by=cp keep=c"][seed % 3]
    right = ["a + b + c + w + within", "a + b + total + c + w", "a * b + c * w"][seed // 3]
    script = f"fit y ~ {right}; select backward {rule} folds=0"
    assert p_values(script, table(seed)) == pytest.approx(p_values(f"{script} max=9", table(seed)), rel=1e-9)


def test_a_factor_of_many_levels_and_blocks_change_nothing():
    data = synthetic(2, 200) | {"many": (np.arange(200) % 40).astype(str)}
    script = "fit y ~ a + b + c + {}; select backward sl=0.5 keep={} folds=0"
    absorbed = p_values(script.format("many", "many"), data, blocks=True)
    dense = p_values(script.format("C(many, sum)", "C(many, sum)"), data)
    assert absorbed[:-39] == pytest.approx(dense[:-39], rel=1e-6)


def many_real_inputs(inputs, real):
    rng = np.random.default_rng(4)
    data = {f"x{at}": rng.normal(size=200) for at in range(inputs)}
    return {**data, "y": sum(0.5 * data[f"x{at}"] for at in range(real)) + rng.normal(size=200)}


def test_cut_short_it_is_an_upper_bound_and_says_so():
    data, script = many_real_inputs(60, 25), "fit y ~ .; select stepwise folds=0"
    interpreter = Interpreter(data=data)
    result = interpreter.run(script)[-1]
    assert "p-bounded" in codes(result)
    bounds = result.tables["coefficients"]["p_search"].to_numpy()[1:]
    exact = p_values(f"{script} adjust=yes", data)
    assert (bounds >= exact * (1 - 1e-3)).all() and (bounds > 2 * exact).any()
    told = " ".join(str(interpreter.run("explain top=30")[-1]).split())
    assert "was cut short, and does not confirm this" in told
    assert "But allowing for the search" not in told


def test_a_stepwise_search_that_only_adds_has_the_p_values_of_forward():
    rng = np.random.default_rng(4)
    data = {f"x{at}": rng.normal(size=320) for at in range(300)}
    data["y"] = 0.3 * data["x0"] + rng.normal(size=320)
    forward = p_values("fit y ~ .; select forward size=1 folds=0", data)
    assert p_values("fit y ~ .; select stepwise size=1 folds=0 adjust=yes", data) == pytest.approx(
        forward, rel=1e-3
    )


def test_bounds_that_are_all_one_are_left_out():
    result = last("fit y ~ .; select stepwise folds=0", many_real_inputs(120, 60))
    assert "p_search" not in result.tables["coefficients"].columns
    assert "not-adjusted" in codes(result)


@pytest.mark.parametrize(
    ("fit", "reason"),
    [("fit y ~ a + b se=HC3", "classical errors"), ("fit y ~ a + b + factor(w)", "no residual")],
)
def test_where_it_does_not_hold_it_is_missing_with_the_reason(fit, reason):
    script = f"{fit}; select forward sl=0.5 max=1 folds=0"
    result = last(script, table(0))
    assert "p_search" not in result.tables["coefficients"].columns
    assert reason in next(note.message for note in result.notes if note.code == "not-adjusted")
    with pytest.raises(MlrError, match=reason):
        last(f"{script} adjust=yes", table(0))


def test_it_is_saved_and_can_be_skipped(tmp_path):
    session, path = session_on(table(0)), (tmp_path / "model.json").as_posix()
    chosen = p_values("fit y ~ a + b + c + f; select backward sl=0.3", session)
    assert p_values(f"save '{path}'; open '{path}'; summary", session) == pytest.approx(chosen, rel=0)
    skipped = last("fit y ~ a + b + c + f; select backward sl=0.3 adjust=no", table(0))
    assert "p_search" not in skipped.tables["coefficients"].columns
