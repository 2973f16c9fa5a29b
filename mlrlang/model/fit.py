"""This module makes models: from a formula, from another model's formula, or from some of its terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from mlrlang import formula as algebra
from mlrlang.design.binding import Bound, bind, design_for, resolved
from mlrlang.design.design import Design, learn_design
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit, estimator_of
from mlrlang.estimators.methods import METHODS
from mlrlang.estimators.options import Options, method_key
from mlrlang.estimators.vcov import Vcov, vcov
from mlrlang.expressions import Dataset, Rows, keys, names
from mlrlang.expressions.conditions import rows_where
from mlrlang.expressions.steps import plan
from mlrlang.formula import Formula, Term, Tilde
from mlrlang.model import fit_notes
from mlrlang.model.model import Lineage, Model, Recipe, ReplayedStep, Training
from mlrlang.result import Note
from mlrlang.stats.covariance import selecting
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Name
from mlrlang.wording import counted, listed

MOST_TESTED = 3_000
"""A robust test of more coefficients than this would need their whole covariance matrix."""


def fit(dataset: Dataset, tree: Tilde, options: Options) -> Model:
    """Fit a formula to the training rows of a table."""
    bound, options = prepare(dataset, tree, options)
    dataset = dataset.unfilled(bound.formula.response_node)
    lineage = Lineage(dataset, eligible_rows(dataset, options), bound.formula)
    notes = list(dataset.absent_levels(options.where)) if options.where else []
    return _fit(bound, options, lineage, notes)


def prepare(dataset: Dataset, tree: Tilde, options: Options) -> tuple[Bound, Options]:
    """Bind a formula and its options to a table's columns, checking all that needs no row to be read."""
    if tree.response is None:
        raise MlrError("formula", "a fit needs a response", "put it left of the ~, as in y ~ x", tree.span)
    by = options.by and keys.crossed(names.resolve(options.by, dataset.fields))
    grouping = set(keys.parts(by)) if by else set()
    bound = bind(tree, dataset.fields, unwanted=[part.name for part in grouping if isinstance(part, Name)])
    where, weights, cluster = (
        node and names.resolve(node, dataset.fields)
        for node in (options.where, options.weights, options.cluster)
    )
    if cluster:
        keys.several(cluster)
    settings = {
        name: unparse(resolved(value, dataset.fields)) if isinstance(value, Tilde) else value
        for name, value in options.settings.items()
    }
    options = replace(options, where=where, weights=weights, cluster=cluster, by=by, settings=settings)
    clusters = dataset.index.group
    if clusters and set(keys.parts(clusters)) <= grouping:  # Each fit would have one cluster.
        clusters = None
    return bound, options.settled(METHODS[method_key(bound.formula, options)], clusters)


def update(model: Model, dataset: Dataset, tree: Tilde, options: Options) -> Model:
    """Edit a model's formula and fit it to `dataset`. Removed outliers stay out if that has the same rows."""
    known = {**dict.fromkeys(model.formula.variables), **dataset.fields}
    edit = Update(resolved(tree, known))
    bound, options = prepare(dataset, algebra.update(model.formula, edit.tree).tree, options)
    dataset = dataset.unfilled(bound.formula.response_node)
    lineage, notes = Lineage(dataset, eligible_rows(dataset, options), bound.formula), []
    former = model.training and model.training.lineage
    if former and former.dataset.table is dataset.table:
        chosen_on = former.chosen_on
        if former.history and not isinstance(former.history[-1], Update):
            chosen_on += (former.eligible,)
        lineage = replace(lineage, removed=former.removed, chosen_on=chosen_on)
        if former.history and set(former.origin.variables) <= set(dataset.fields):
            lineage = replace(lineage, origin=former.origin, history=(*former.history, edit))
    elif former and len(former.removed):
        message = f"The {counted(len(former.removed), 'outlier')} removed earlier belonged to another table."
        notes.append(Note("outliers-kept", message, "to look for them here: outliers"))
    return _fit(bound, options, lineage, notes)


def with_terms(
    model: Model, terms: Iterable[Term], choice: ReplayedStep, gram: CrossProducts | None = None
) -> Model:
    """Fit some of the candidate terms to the very same rows. `gram` is their design's, if it is at hand."""
    training = model.trained("select")
    design = replace(training.design, spec=training.candidates.recoded(terms))
    lineage = replace(training.lineage, history=(*training.lineage.history, choice))
    return estimate(design, model.options, lineage, training.candidates, gram)


def without_rows(model: Model, positions: np.ndarray, choice: ReplayedStep) -> Model:
    """Learn and fit the same terms and candidates again, without the rows at some positions as loaded."""
    training = model.trained("outliers")
    former = training.lineage
    lineage = replace(
        former, history=(*former.history, choice), removed=np.union1d(former.removed, positions)
    )
    design = design_under(training.candidates.formula, lineage.offered, model.options)
    return estimate(
        replace(design, spec=design.spec.recoded(model.formula.terms)), model.options, lineage, design.spec
    )


def with_rows(model: Model, lineage: Lineage, candidates: Formula) -> Model:
    """Give a model that was rebuilt from plain data the rows that it was fitted to.

    Any method but least squares is fitted again, since its analyses need more than a model file holds.
    """
    offered = design_under(candidates, lineage.offered, model.options)
    chosen = offered.spec.recoded(model.formula.terms) if lineage.history else offered.spec
    design = replace(offered, spec=chosen)
    if model.method.is_least_squares:
        return replace(model, spec=chosen, training=Training(lineage, design, offered.spec))
    again = estimate(design, model.options, lineage, offered.spec)
    return replace(again, notes=model.notes, recipe=model.recipe, scores=model.scores, known_p=model.known_p)


def on_rows(model: Model, mask: np.ndarray) -> Model:
    """Learn and fit the same terms and options again, on those of its rows where a mask is true."""
    former = model.trained("compare").lineage
    lineage = replace(former, eligible=former.eligible.only(mask))
    refitted = estimate(design_under(model.formula, lineage.offered, model.options), model.options, lineage)
    return replace(refitted, recipe=replace(refitted.recipe, labels=model.recipe.labels))


def replayed(model: Model, rows: Rows, history: Sequence[ReplayedStep] | None = None) -> Model:
    """Return what the first fit and every choice since, or those given, would have made of other rows.

    The errors are classical. A search that went by other errors brings its own options.
    """
    former = model.trained("validate").lineage
    again = _afresh(former.origin, Lineage(former.dataset, rows, former.origin), model.options)
    for choice in former.history if history is None else history:
        again = choice.replay(again)
    return again


def estimate(
    design: Design,
    options: Options,
    lineage: Lineage,
    candidates: Spec | None = None,
    gram: CrossProducts | None = None,
    notes: Sequence[Note] = (),
) -> Model:
    """Fit a design by the method and with the errors of settled `options`. `gram` spares a pass."""
    name = method_key(design.spec.formula, options)
    estimator, candidates = estimator_of(METHODS[name]), candidates or design.spec
    omitted = lineage.offered.n_rows - design.rows.n_rows - design.singletons
    design = estimator.prepare(design, options)
    if design.singletons:  # The levels were learned again without them.
        candidates = design.spec.recoded(candidates.formula.terms)
    found = estimator.fit_from(design, options, gram) if gram else estimator.fit(design, options)
    errors = vcov(found, design, options)
    model = Model(
        spec=design.spec,
        options=options,
        estimator=name,
        fit=found,
        vcov=errors,
        n=design.rows.n_rows,
        omitted=omitted,
        log_weights=design.log_weights,
        f=_overall_f(found, errors, design.spec) if errors else nan,
        ranges=design.ranges,
        recipe=recipe_for(lineage.dataset, design),
        notes=(),
        training=Training(lineage, design, candidates, found.gram),
    )
    return replace(model, notes=(*notes, *fit_notes.notes(model)))


@dataclass(frozen=True, eq=False)
class Update:
    """An `Update` records an edit to a model that had been chosen by looking at the response."""

    tree: Tilde

    def replay(self, model: Model) -> Model:
        """Make the same edit to another model's formula, and fit that."""
        return _afresh(
            algebra.update(model.formula, self.tree), model.trained("update").lineage, model.options
        )


def eligible_rows(dataset: Dataset, options: Options) -> Rows:
    """Give the training rows that pass `where`, and refuse a condition that none passes."""
    rows = dataset.training
    if options.where is None:
        return rows
    chosen = rows_where(rows, options.where)[0]
    if rows.n_rows and not chosen.n_rows:
        raise dataset.unmet(options.where, rows.n_rows)
    return chosen


def _fit(bound: Bound, options: Options, lineage: Lineage, notes: Sequence[Note] = ()) -> Model:
    """Fit what `fit` or `update` asked for, and refuse it if fixed effects absorb every term."""
    design, more = asked_design(bound, lineage.offered, options)
    if not lineage.history:
        lineage = replace(lineage, origin=design.spec.formula)
    model, formula = estimate(design, options, lineage, notes=[*notes, *more]), design.spec.formula
    if formula.fixed and formula.terms and not model.rank:
        message = f"the fixed effects of {listed(formula.fixed)} absorb every term: {listed(formula.terms)}"
        hint = "a term must vary within their levels. To compare the levels instead, drop | and use cluster="
        raise MlrError("absorbed", message, hint, formula.fixed[0].span)
    return model


def asked_design(bound: Bound, rows: Rows, options: Options) -> tuple[Design, list[Note]]:
    """Learn the design that a `fit` asks for, with notes on what the dot brought in or left out."""
    text_response = METHODS[method_key(bound.formula, options)].text_response
    return design_for(
        bound, rows, options.weights, options.cluster, text_response=text_response, by=options.by
    )


def design_under(formula: Formula, rows: Rows, options: Options) -> Design:
    """Learn the design of an expanded formula from some rows, as settled `options` need it."""
    method = METHODS[method_key(formula, options)]
    return learn_design(
        formula, rows, options.weights, options.cluster, text_response=method.text_response, by=options.by
    )


def _afresh(formula: Formula, lineage: Lineage, options: Options) -> Model:
    """Learn and fit a formula on the rows of a lineage, with classical errors."""
    if METHODS[method_key(formula, options)].clustered:  # A penalty is tuned on folds of whole clusters.
        options = replace(options, cluster=None)
    options = replace(options, se="classical")
    return estimate(design_under(formula, lineage.offered, options), options, lineage)


def recipe_for(dataset: Dataset, design: Design) -> Recipe:
    """Record how a table was read, and the steps that a design's columns need."""
    table = dataset.table
    kinds = {name: field.kind for name, field in table.fields.items()}
    needed = plan(design.rows.steps, [*design.columns, *dataset.index.columns])[0]
    steps = tuple(replace(step, column=None) if step.is_lag else step for step in needed)
    return Recipe(table.reading, kinds, steps, tuple(dataset.fields), dataset.labels)


def _overall_f(found: Fit, errors: Vcov, spec: Spec) -> float:
    """Return the F statistic for all coefficients but the intercept being zero, or NaN if there is none."""
    intercept, covariance = spec.formula.intercept, errors.covariance
    df = found.rank - intercept
    if not df or found.exact:
        return nan
    if covariance.classical and (own := found.classical_f(df)) is not None:
        return own
    if df > MOST_TESTED or not np.isfinite(found.estimates[found.kept]).all():
        return nan
    if len(errors.clusters) == 1 and df >= errors.clusters[0]:
        return nan  # The clusters' scores sum to zero, so the covariance is singular.
    tested = np.flatnonzero(found.kept)[int(intercept) :]
    return covariance.wald(selecting(tested, len(found.kept)), found.coefficients[tested])
