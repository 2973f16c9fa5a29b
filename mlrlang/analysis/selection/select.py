"""This module runs `select`: the search, the model that it ends at, and how well such a search predicts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import nan

from mlrlang.analysis.selection.crossval import CrossValidation, cross_validate
from mlrlang.analysis.selection.lasso import LassoChoice, lasso_options, least_squares_options
from mlrlang.analysis.selection.p_search import with_p_search
from mlrlang.analysis.selection.request import FOLDS, MOST_REPEATED, SelectOptions
from mlrlang.analysis.selection.search import Search, Selection, last_selection, restarted, with_options
from mlrlang.analysis.selection.search_tables import least_squares_figures, steps_table, subsets_table
from mlrlang.analysis.selection.tested_steps import check_searchable, term_test
from mlrlang.analysis.selection.validate import against_naive, notes_on
from mlrlang.design.binding import resolved
from mlrlang.formula import Formula, expand
from mlrlang.model.model import Model
from mlrlang.model.summary import summary
from mlrlang.result import Note, Result
from mlrlang.stats.search.best import SubsetRanking
from mlrlang.stats.search.rule import SearchRule
from mlrlang.stats.search.stepwise import StepwisePath
from mlrlang.wording import counted, listed

_METHODS = {
    "backward": "Backward elimination",
    "forward": "Forward selection",
    "stepwise": "Stepwise selection",
    "best": "Best subset",
}
_CRITERIA = {
    "p": "p",
    "aic": "AIC",
    "bic": "BIC",
    "adjr2": "adjusted R²",
    "cp": "Cp",
    "validation": "validation R²",
}


def select(model: Model, request: SelectOptions) -> tuple[Model, Result]:
    """Run a search, and return the chosen model with its report. `request` has passed its own check."""
    search = _checked_search(model, request)
    terms = search.terms
    found = search.first(quiet=False)
    chosen = with_p_search(search, search.model_at(found.terms), found.terms)
    notes = list(_notes(search, found))

    scores = {"cv_r2": nan, "cv_rmse": nan}
    if search.is_least_squares:
        scores = {"cp": least_squares_figures(search, chosen.rank, chosen.sse)["cp"], **scores}
    holdout, text = None, [f"Chose {len(found.terms):,} of {counted(len(terms), 'term')}."]
    if request.folds is None and request.method == "best" and len(terms) > MOST_REPEATED:
        message = f"With over {MOST_REPEATED} candidates the search was not cross-validated, so R² flatters."
        notes.append(Note("not-validated", message, "add folds=10, which runs the search ten times more"))
    elif request.folds != 0:
        history = [*restarted(search.earlier), search.selection]
        checked = cross_validate(chosen, history, request.folds or FOLDS, request.seed, request.holdout)
        holdout = checked.holdout.kind
        scores |= _held_out_scores(checked)
        notes += notes_on(checked, chosen)
        if holdout != "rows" and checked.folds:
            text.append(f"The whole search was run again in {checked.description}.")
        if holdout == "time":
            text += against_naive(chosen, checked)
    chosen = replace(chosen, scores=scores)

    result = summary(chosen)
    if isinstance(found, LassoChoice):
        own, penalty = found.fit.tables, found.fit.figures["lambda"]
        result = replace(result, values={**result.values, "lambda": penalty})
        text.append(
            f"{found.fit.remarks(search.model.spec)[0]} The terms are fitted again without the penalty."
        )
    elif isinstance(found, StepwisePath):
        own = {"steps": steps_table(search, found)}
    else:
        own = {"subsets": subsets_table(search, found)}
    result = replace(result, tables={**own, **result.tables}, notes=[*result.notes, *notes])
    result = replace(
        result, values={**result.values, "holdout": holdout}, title=describe(search.rule), text=text
    )
    return _with_result(chosen, result), result


def _checked_search(model: Model, request: SelectOptions) -> Search:
    """Bind a request to a model, or refuse one that its candidates or its method cannot meet."""
    training = model.trained("select")
    terms = training.candidates.formula.terms
    request = replace(request, keep=request.keep and resolved(request.keep, training.design.rows.fields))
    if endogenous := model.formula.endogenous:  # The instruments are there for their sake.
        kept = [*(expand(request.keep).terms if request.keep else ()), *endogenous]
        request = replace(request, keep=Formula(None, tuple(kept)).tree)
    options = model.options
    if request.method == "lasso":
        options, model = lasso_options(model, request), with_options(model, least_squares_options(model))
    selection = Selection(request, terms, term_test(model, request.criterion), options).starting_now()
    search = Search(model, selection)
    request.check_against(terms, search.pool.candidates)
    if not search.is_least_squares:
        check_searchable(model, search.rule)
    return search


def _held_out_scores(checked: CrossValidation) -> dict[str, float]:
    """Return the values that a cross-validation adds to the chosen model."""
    values = checked.accuracy.values
    scores = {"cv_r2": values["r2"], "cv_rmse": values["rmse"]}
    if checked.outside.n:
        everything = (checked.accuracy + checked.outside).values
        scores |= {"cv_r2_all": everything["r2"], "cv_rmse_all": everything["rmse"]}
    if checked.holdout.kind == "time":
        scores["cv_naive_rmse"] = values["naive_rmse"]
    return scores


def _with_result(model: Model, result: Result) -> Model:
    """Return the model with the report stored in its last selection, where `plot selection` finds it."""
    training, selection = model.trained("select"), last_selection(model)
    assert selection is not None
    history = (*training.lineage.history[:-1], replace(selection, result=result))
    noted = replace(training, lineage=replace(training.lineage, history=history))
    noted.measured.cross_validated = training.measured.cross_validated
    return replace(model, training=noted)


def describe(rule: SearchRule) -> str:
    """Name a search, as in 'Backward elimination by p (sl=0.05)'."""
    if rule.method == "lasso":
        return "Selection by the lasso"
    if rule.method == "best" and rule.size is not None:
        return f"Best subset of {counted(rule.size, 'term')}"
    options: dict[str, float | None] = {"size": rule.size, "max": rule.most}
    if rule.by == "p" and rule.method == "stepwise" and rule.enter != rule.stay:
        options = {"enter": rule.enter, "stay": rule.stay, **options}
    elif rule.by == "p" and (rule.size is None or rule.method == "stepwise"):
        options = {"sl": rule.stay if rule.method == "backward" else rule.enter, **options}
    given = ", ".join(f"{name}={value:g}" for name, value in options.items() if value is not None)
    title = f"{_METHODS[rule.method]} by {_CRITERIA[rule.by]}"
    return f"{title} ({given})" if given else title


def _notes(search: Search, found: StepwisePath | SubsetRanking | LassoChoice) -> Iterator[Note]:
    if isinstance(found, StepwisePath) and found.cycled:
        message = "The search came back to a model that it had already seen, and stopped there."
        yield Note("cycle", message, "keep enter= no larger than stay=" if search.rule.by == "p" else None)
    if isinstance(found, SubsetRanking) and not search.rule.sizes and search.selection.request.sizes is None:
        message = "With so many factors, only the best model was sought, and not the best of each size."
        yield Note("no-sizes", message, "to list them, which takes far longer, add sizes=yes or a small max=")
    if (rows := search.validation) and (left := rows.offered - rows.actual.n):
        message = (
            f"The search left out {counted(left, 'validation row')} with a missing value or a new level."
        )
        yield Note("omitted", message)
    if search.untested:
        message = (
            f"The standard errors give no test of {listed(search.untested, 4)}, so the search left "
            f"{'it' if len(search.untested) == 1 else 'them'} alone."
        )
        yield Note(
            "untested", message, "a term needs more clusters, or rows in each level, than it has columns"
        )
