"""This module runs `select lasso`, which keeps the terms that a lasso gives any coefficient."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mlrlang.analysis.selection.request import SelectOptions
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit, estimator_of
from mlrlang.estimators.methods import METHODS
from mlrlang.estimators.options import Options
from mlrlang.model.model import Model
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.rule import SearchRule


@dataclass(frozen=True, eq=False)
class LassoChoice:
    """A `LassoChoice` holds a lasso's fit and the terms that it kept, with all that they contain."""

    terms: set[int]
    fit: Fit


def lasso_options(model: Model, request: SelectOptions) -> Options:
    """Return the options of the lasso that chooses. Those of a lasso that is current carry over."""
    settings = dict(model.options.settings) if model.estimator == "lasso" else {}
    if request.penalty is not None:
        settings["lambda"] = request.penalty
    return replace(model.options, method="lasso", settings={"seed": request.seed, **settings})


def least_squares_options(model: Model) -> Options:
    """Return the settled options under which the chosen terms are fitted."""
    if model.method.is_least_squares:
        return model.options
    if not model.spec.every_level:
        message = (
            f"select lasso chooses terms for least squares, and this model is not ({model.method.title})"
        )
        raise MlrError("wrong-method", message, "use select stepwise")
    options = replace(model.options, method="ols", settings={}, se="")
    return options.settled(METHODS["ols"], model.trained("select").lineage.dataset.index.group)


def lasso_choice(design: Design, options: Options, candidates: Candidates, rule: SearchRule) -> LassoChoice:
    """Fit a lasso to the design of all the candidates. The terms that the rule keeps have no penalty."""
    if rule.keep:
        kept = " + ".join(str(design.spec.terms[place].term) for place in rule.keep)
        options = replace(options, settings={**options.settings, "keep": f"~ {kept}"})
    estimator = estimator_of(METHODS["lasso"])
    design = estimator.prepare(design, options)
    fit = estimator.fit(design, options)
    used = [place for place, columns in enumerate(design.spec.slices) if fit.coefficients[columns].any()]
    return LassoChoice(set(candidates.closure([*used, *rule.keep])), fit)
