"""`select` through the interpreter, against fresh fits of the models that it passes through or could have."""

import pickle
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from mlrlang import progress
from mlrlang.errors import MlrError

from support.oracle import public_file
from support.searching import FORMULAS, synthetic
from support.sessions import last, rows_of, session_on

FIGURES = ["sse", "sigma", "r2", "adj_r2", "aic", "bic"]


class Problem:
    """A fitted formula, and fresh fits of its subsets."""

    def __init__(self, seed):
        self.formula, self.options = FORMULAS[seed % len(FORMULAS)], " weights=w" * (seed % 3 == 1)
        data = synthetic(seed)
        if seed // len(FORMULAS) % 2:  # One factor has enough levels to be absorbed.
            data = synthetic(seed, 250)
            name = "f" if self.formula.startswith(("poly", "a * b")) else "g"
            data[name] = np.char.add(data[name], (np.arange(250) % (12 if name == "f" else 9)).astype(str))
        self.session, self._other = session_on(data), session_on(data)
        self.full = last(f"fit y ~ {self.formula}{self.options}", self.session).values
        self.terms = self.full["terms"]
        self.fresh = cache(self._fresh)

    def _fresh(self, terms):
        fixed = ["0" if self.formula.startswith("0") else "1"] + ["offset(c)"] * ("offset" in self.formula)
        right = " + ".join(fixed + [term for term in self.terms if term in terms])
        values = last(f"fit y ~ {right}{self.options}", self._other).values
        k, mse = values["n"] - values["df_residual"], self.full["sse"] / self.full["df_residual"]
        return {**values, "k": k, "cp": values["sse"] / mse + 2 * k - values["n"]}

    def subsets(self):
        parts = {term: set(term.split(":")) for term in self.terms}
        for size in range(len(parts) + 1):
            for terms in map(frozenset, combinations(parts, size)):
                if all(part in terms for term in terms for part in parts if parts[part] < parts[term]):
                    yield terms

    def assert_fresh(self, row, terms):
        fresh = self.fresh(frozenset(terms))
        for name in [*FIGURES, "cp"]:
            assert row[name] == pytest.approx(fresh[name], rel=1e-9, abs=1e-9), name


@pytest.mark.parametrize("seed", range(20))
def test_each_step_equals_a_fresh_fit(seed):
    problem = Problem(seed)
    for search in ["backward size=0", "forward sl=0.9", "stepwise start=full sl=0.1", "stepwise by=aic"]:
        result = last(f"select {search} folds=0 adjust=no", problem.session)
        terms = frozenset(problem.terms if "backward" in search or "full" in search else ())
        for row in rows_of(result, "steps"):
            before, terms = terms, terms ^ {row["term"]}
            assert (row["term"] in terms) == (row["action"] == "add")
            assert terms in set(problem.subsets())
            problem.assert_fresh(row, terms)
            small, large = problem.fresh(before & terms), problem.fresh(before | terms)
            assert (row["k"], row["df"]) == (problem.fresh(terms)["k"], large["k"] - small["k"])
            if row["df"] > 0:
                f = max(small["sse"] - large["sse"], 0) / row["df"] / large["sigma"] ** 2
                p = stats.f.sf(f, row["df"], large["df_residual"])
                assert [row["f"], row["p"]] == pytest.approx([f, p], rel=1e-6, abs=1e-12)
        assert set(result.values["terms"]) == terms
        problem.assert_fresh(result.values, terms)


@pytest.mark.parametrize("seed", range(20, 60))
def test_best_equals_brute_force(seed):
    problem = Problem(seed)
    kept = problem.terms[seed % len(problem.terms)] if seed % 3 == 0 else None
    allowed = [terms for terms in problem.subsets() if kept is None or kept in terms]
    keep = f" keep={kept}" if kept else ""
    for by, name, sign in [("bic", "bic", 1), ("aic", "aic", 1), ("cp", "cp", 1), ("adjr2", "adj_r2", -1)]:
        least = min(sign * problem.fresh(terms)[name] for terms in allowed)
        for sizes in ["no", "yes"]:
            result = last(f"select best by={by} sizes={sizes} folds=0{keep} adjust=no", problem.session)
            assert frozenset(result.values["terms"]) in allowed
            assert sign * result.values[name] == pytest.approx(least, rel=1e-9, abs=1e-9)

    table = rows_of(last(f"select best top=2 folds=0{keep} adjust=no", problem.session), "subsets")
    sizes = range(1, len(problem.terms) + 1)
    by_size = [sorted(problem.fresh(t)["sse"] for t in allowed if len(t) == size)[:2] for size in sizes]
    assert [row["sse"] for row in table] == pytest.approx([sse for two in by_size for sse in two], rel=1e-9)
    for row in table:
        problem.assert_fresh(row, row["terms"])


def test_among_dozens_of_factors_best_finds_only_the_winner_and_says_so():
    rng = np.random.default_rng(0)
    data = {f"f{at}": rng.choice(list("pqrs"), 900) for at in range(52)}
    data |= {"copy": 1.0 * (data["f1"] == "q"), "y": 2.0 * (data["f0"] == "p") + (data["f1"] == "q")}
    data["y"] += rng.normal(size=900)
    session = session_on(data)
    result = last("fit y ~ .; select best", session)
    assert result.values["terms"] == ["f0", "copy"]
    assert not rows_of(result, "subsets")
    assert "no-sizes" in [note.code for note in result.notes]
    listed = rows_of(last("select best max=2 keep=f3", session), "subsets")
    assert [row["terms"] for row in listed] == [["f3"], ["f0", "f3"]]


@pytest.mark.parametrize("method", ["backward", "forward", "stepwise", "best"])
@pytest.mark.parametrize("by", ["bic", "validation"])
def test_the_test_rows_change_nothing(method, by):
    script = f"""split test=0.2 validation=0.2; fill b with=mean; let z = scale(c)
        fit y ~ ns(a, 2) + b + z + f + g; select {method} by={by} adjust=no"""
    data = synthetic(5)
    data["b"][::9] = np.nan
    before = last(script, session_on(data))
    test = np.random.RandomState(0).permutation(70)[:14]
    for name in "yabc":
        data[name][test] = 1e6 * np.arange(14)
    data["f"][test] = "x"
    after = last(script, session_on(data))
    np.testing.assert_equal(after.values, before.values)
    for name in before.tables:
        np.testing.assert_equal(rows_of(after, name), rows_of(before, name))


@pytest.mark.parametrize("seed", range(6))
def test_by_validation_follows_the_training_ranking_until_validation_r2_stops_rising(seed):
    session, other = session_on(synthetic(seed, 120)), session_on(synthetic(seed, 120))
    last("split validation=0.3", other)
    last("split validation=0.3; fit y ~ a + b + c + w + f + g", session)

    def r2(terms):
        return last(f"fit y ~ {' + '.join(['1', *terms])}; predict validation", other).values["r2"]

    order = [row["term"] for row in rows_of(last("select forward size=6", session), "steps")]
    scores = [r2(order[:size]) for size in range(7)]
    stop = next((size for size in range(6) if scores[size + 1] <= scores[size]), 6)
    steps = rows_of(last("select forward by=validation adjust=no", session), "steps")
    assert [row["term"] for row in steps] == order[:stop]
    assert [row["validation_r2"] for row in steps] == pytest.approx(scores[1 : stop + 1])

    result = last("select best by=validation adjust=no", session)
    best = max([[], *(row["terms"] for row in rows_of(result, "subsets"))], key=r2)
    assert result.values["terms"] == best


def test_each_step_on_filip_equals_a_fresh_fit():
    y, x = np.loadtxt(public_file("nist/Filip.dat"), skiprows=60, unpack=True)
    terms, session = [f"I(x^{power})" for power in range(1, 11)], session_on({"y": y, "x": x})
    result = last(f"fit y ~ {' + '.join(terms)}; select backward size=1", session)
    before = last(f"fit y ~ {' + '.join(terms)}", session)
    for row in rows_of(result, "steps"):
        t = before.tables["coefficients"].columns["t"][1:]
        assert row["term"] == terms.pop(np.abs(t).argmin())
        before = last(f"fit y ~ {' + '.join(terms)}", session)
        assert [row["f"], row["sse"]] == pytest.approx([min(t**2), before.values["sse"]], rel=1e-5)


def steps_of(data, script):
    result = last(script, session_on(data))
    return [("+" if row["action"] == "add" else "-") + row["term"] for row in rows_of(result, "steps")]


def test_an_exact_tie_adds_the_earlier_term_and_removes_the_later():
    a, b = np.tile([-1.0, 1], 8), np.tile([-1.0, -1, 1, 1], 4)
    data = {"y": 3 * a + 3 * b + np.repeat([0.1, -0.3, 0.7, 0.2], 4), "a": a / 3, "b": b * 7}
    for first, second in ["ab", "ba"]:
        assert steps_of(data, f"fit y ~ {first} + {second}; select forward size=1") == ["+" + first]
        assert steps_of(data, f"fit y ~ {first} + {second}; select backward size=1") == ["-" + second]


def test_aliased_terms_leave_first_and_never_enter():
    data = synthetic(1)
    assert steps_of(data, "fit y ~ a + total + b + within + g + w; select backward")[:2] == ["-within", "-b"]
    assert len(steps_of(data, "fit y ~ a + b + total; select forward enter=0.9999")) == 2


def test_terms_of_unlike_width_are_ranked_where_both_p_values_underflow():
    rng = np.random.default_rng(0)
    g, x = rng.integers(0, 3, 9_000), rng.normal(size=9_000)
    for slope, first in [(0.7, "+g"), (1.0, "+x")]:
        data = {"y": g + slope * x + rng.normal(0, 0.1, 9_000), "x": x, "g": g.astype(str)}
        assert steps_of(data, "fit y ~ x + g; select forward size=1 folds=0") == [first]


@pytest.mark.parametrize("search", ["backward", "forward", "stepwise by=aic", "backward by=bic", "best"])
def test_an_exact_fit_ends_at_the_terms_that_make_it(search):
    data = synthetic(2)
    data["y"] = 0.1 + 3 * data["a"] - 2 * data["c"]
    result = last(f"fit y ~ a + b + c + w + f; select {search}", session_on(data))
    assert result.values["terms"] == ["a", "c"]
    assert result.values["cv_r2"] == pytest.approx(1)


@pytest.mark.parametrize("method", ["backward", "forward", "stepwise", "stepwise start=full", "best"])
def test_size_and_max_hold_for_every_method(method):
    session = session_on(synthetic(3))
    last("fit y ~ a + b + total + c + f + g", session)
    for size in range(7):
        assert len(last(f"select {method} size={size} folds=0 adjust=no", session).values["terms"]) == size
        assert len(last(f"select {method} max={size} folds=0 adjust=no", session).values["terms"]) <= size


def test_keeping_an_interaction_keeps_its_parts():
    result = last("fit y ~ w * g + b; select forward sl=1e-30 keep=G:W", session_on(synthetic(0)))
    assert result.values["terms"] == ["w", "g", "w:g"]


def test_stepwise_stops_on_a_cycle():
    data = synthetic(4)
    result = last("fit y ~ w; select stepwise enter=0.9999 stay=0.0001", session_on(data))
    assert [row["action"] for row in rows_of(result, "steps")] == ["add", "remove"]
    assert "cycle" in [note.code for note in result.notes]


def test_the_chosen_model_keeps_weights_and_errors_and_pickles():
    session, other = session_on(synthetic(3)), session_on(synthetic(3))
    chosen = last("fit y ~ b + g + a:c + a:f weights=w se=HC3; select backward", session)
    fresh = last(f"fit {chosen.values['formula']} weights=w se=HC3", other)
    assert chosen.tables["coefficients"].columns["se"] == pytest.approx(
        fresh.tables["coefficients"].columns["se"]
    )
    assert pickle.loads(pickle.dumps(session.model)).values["cv_r2"] == chosen.values["cv_r2"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("select best by=p", "by=bic"),
        ("select backward by=aic sl=0.1", "by=p"),
        ("select backward enter=0.1", "stay="),
        ("select forward start=full", "stepwise"),
        ("select forward top=3", "select best"),
        ("select forward size=9", "3 candidate terms"),
        ("select forward size=1 keep=a + b", "size=2"),
        ("select forward keep=w", "a, b and f"),
        ("select forward folds=1", "folds=2"),
        ("select forward by=validation", "split"),
        ("stability", "select backward"),
        ("filter row() < 5; fit y ~ a + b + c + w; select backward", "select forward"),
        ("filter row() < 5; fit y ~ a + b + c + w; select forward by=cp", "by=aic"),
    ],
)
def test_a_search_that_cannot_run_says_what_to_type(script, words):
    with pytest.raises(MlrError) as caught:
        last(f"fit y ~ a + b + f; {script}", session_on(synthetic(0)))
    assert words in str(caught.value)


def test_best_out_of_time_fails_and_changes_nothing(monkeypatch):
    session = session_on(synthetic(0))
    last("fit y ~ a + b + f", session)
    model, clock = session.model, iter(range(0, 10**6, 1_000))
    monkeypatch.setattr("mlrlang.analysis.selection.search.monotonic", lambda: next(clock))
    with pytest.raises(MlrError, match="seconds=3000"):
        last("select best", session)
    assert session.model is model


def test_a_search_reports_progress_and_can_be_interrupted_there():
    def interrupt(activity, share):
        if "fold 3" in activity:
            raise KeyboardInterrupt

    session = session_on(synthetic(0))
    last("fit y ~ a + b + f", session)
    model = session.model
    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        last("select backward", session)
    assert session.model is model


def test_cp_is_refused_when_the_fit_of_every_candidate_is_exact():
    a, apart, noise = np.random.default_rng(0).normal(size=(3, 30))
    session = session_on({"a": a, "b": a + 1e-12 * apart, "y": apart + 1e-4 * noise})
    assert last("fit y ~ a + b", session).values["sse"] == 0
    with pytest.raises(MlrError, match="Cp needs the residual"):
        last("select forward by=cp", session)
    assert last("select best by=cp size=2", session).values["terms"] == ["a", "b"]
