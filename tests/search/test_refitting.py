"""Searches by Wald tests and likelihood ratios, against R and against fresh fits."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from mlrlang.errors import MlrError

from support.oracle import agree, oracle
from support.searching import some_rows, synthetic
from support.sessions import by_name, codes, last, rows_of, session_on

R = oracle("selection")
DATA = {name: np.array(values) for name, values in R["d"].items()}


@pytest.mark.parametrize("model", R["searches"])
def test_backward_takes_the_steps_of_r(model):
    steps = rows_of(last(f"fit {model.format(R['right'])}; select backward folds=0", DATA), "steps")
    assert [step["term"] for step in steps] == [step["term"] for step in R["searches"][model]]
    agree([step["p"] for step in steps], [step["p"] for step in R["searches"][model]], 1e-6)


def test_a_logistic_search_by_aic_is_that_of_step():
    result = last(f"fit yes ~ {R['right']} method=logistic; select forward by=aic folds=0", DATA)
    assert set(result.values["terms"]) == set(R["by_aic"]["terms"])
    agree([step["aic"] for step in rows_of(result, "steps")], R["by_aic"]["aic"], 1e-7)


@pytest.mark.parametrize("by", ["aic", "bic"])
def test_a_logistic_backward_search_drops_the_best_term_at_every_step(by):
    random, terms = np.random.default_rng(3), [f"x{at}" for at in range(7)]
    data = {name: random.normal(size=300) + random.normal(size=300) * 0.5 for name in terms}
    data["x6"] += data["x0"]
    data["g"] = random.choice(list("pqrs"), 300)
    data["yes"] = (data["x0"] + 0.3 * data["x1"] + random.logistic(size=300) > 0).astype(float)
    session, terms = session_on(data), [*terms, "g"]
    result = last(f"fit yes ~ . method=logistic; select backward by={by} size=1 folds=0", session)
    for step in rows_of(result, "steps"):
        scores = {
            term: last(f"fit yes ~ {' + '.join(terms)} - {term} method=logistic", session).values[by]
            for term in terms
        }
        assert step["term"] == min(scores, key=scores.get)
        terms.remove(step["term"])
    assert len(terms) == 1


@pytest.mark.parametrize(
    "rest", ["cluster=id", "se=HC3 weights=w", "| id", "| id cluster=id", "method=robust", "method=quantile"]
)
def test_a_term_enters_with_the_p_that_its_own_fit_prints(rest):
    steps = rows_of(last(f"fit y ~ a + b + c {rest}; select forward sl=0.9 folds=0", DATA), "steps")
    assert len(steps) > 1
    for count, step in enumerate(steps, 1):
        terms = " + ".join(sorted(earlier["term"] for earlier in steps[:count]))
        agree(
            step["p"], by_name(last(f"fit y ~ {terms} {rest}", DATA), "coefficients")[step["term"]]["p"], 1e-6
        )


@pytest.mark.parametrize(
    "rest",
    [
        "se=HC0",
        "se=HC2 weights=w",
        "se=HC3",
        "cluster=id",
        "cluster=id + g",
        "| id",
        "| id + g cluster=id weights=w",
    ],
)
@pytest.mark.parametrize("blocks", [False, True])
def test_each_move_of_a_factor_has_the_f_that_a_fresh_fit_gives_it(rest, blocks):
    data = {**synthetic(2, 150), "id": np.arange(150) % 19}
    session, fresh = session_on(data, blocks), session_on(data)
    terms = last(f"fit y ~ a + b + c + f + a:f {rest}", session).values["terms"]
    for search, present in [("forward size=5", set()), ("backward size=0", set(terms))]:
        steps = rows_of(last(f"select {search} folds=0", session), "steps")
        assert len(steps) == 5
        for step in steps:
            larger, present = present | {step["term"]}, present ^ {step["term"]}
            right = " + ".join(term for term in terms if term in larger)
            agree(step["f"], last(f"fit y ~ {right} {rest}; test {step['term']}", fresh).values["f"], 1e-8)


def test_each_fold_is_searched_by_its_own_clustered_tests():
    script = "fit y ~ a + b + c + e + w cluster=id; select backward sl=0.1"
    errors = []
    for train, test in GroupKFold(5, shuffle=True, random_state=0).split(DATA["y"], groups=DATA["id"]):
        rows = by_name(last(f"{script} folds=0", some_rows(DATA, train)), "coefficients")
        columns = {**some_rows(DATA, test), "(Intercept)": 1}
        errors += list(columns["y"] - sum(row["estimate"] * columns[name] for name, row in rows.items()))
    agree(last(f"{script} folds=5", DATA).values["cv_rmse"], np.sqrt(np.mean(np.square(errors))))


def test_aliased_terms_leave_first_under_wald_tests():
    script = "fit y ~ a + total + b + within + g + w se=HC1; select backward folds=0"
    steps = rows_of(last(script, synthetic(1)), "steps")
    assert [(step["term"], step["df"]) for step in steps[:2]] == [("within", 0), ("b", 0)]


def test_without_an_intercept_a_factor_is_tested_for_equal_levels():
    def p(right):
        steps = rows_of(last(f"fit y ~ {right} se=HC1; select backward size=1 keep=g folds=0", DATA), "steps")
        return steps[0]["p"]

    agree(p("0 + f + g"), p("f + g"))


@pytest.mark.parametrize("right", ["a + f", "a + g + a:f", "a * f"])
def test_fixed_effects_are_searched_as_their_dummies_would_be(right):
    absorbed = rows_of(last(f"fit y ~ {right} | id; select backward size=0 folds=0", DATA), "steps")
    script = f"fit y ~ factor(id) + {right}; select backward size=1 keep=factor(id) folds=0 adjust=no"
    dummies = rows_of(last(script, DATA), "steps")
    assert [(step["term"], step["df"]) for step in absorbed] == [(s["term"], s["df"]) for s in dummies]
    agree([step["p"] for step in absorbed], [step["p"] for step in dummies], 1e-6)


def test_an_instrumented_term_always_stays():
    result = last("fit y ~ a + w | c ~ b + e; select backward sl=1e-30 folds=0", DATA)
    assert {step["term"] for step in rows_of(result, "steps")} == {"a", "w"}


def test_a_term_with_no_test_stays_and_is_named():
    result = last("fit y ~ a + c + factor(id) cluster=id; select backward folds=0", DATA)
    assert "factor(id)" in result.values["terms"]
    assert "untested" in codes(result)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("fit yes ~ a + b method=logistic; select best", "select stepwise by=aic"),
        ("fit yes ~ a + b method=logistic; select forward by=cp", "by=aic"),
        ("fit y ~ a + b method=quantile; select forward by=aic", "by=p"),
        ("fit y ~ a + b method=lasso; select backward", "select lasso"),
        ("fit yes ~ a + b method=logistic; select lasso", "select stepwise"),
    ],
)
def test_a_search_that_a_method_cannot_run_says_what_to_type(script, words):
    with pytest.raises(MlrError, match=words):
        last(script, session_on(DATA))
