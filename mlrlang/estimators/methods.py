"""This module lists the methods, and what can be asked of each.

It imports nothing numeric, so help is quick.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mlrlang.errors import MlrError
from mlrlang.estimators.standard_errors import SANDWICHES
from mlrlang.syntax.options import SEED, Option, Positive, Share, Terms, Whole
from mlrlang.wording import either

Need = Literal["rows", "covariance", "least-squares"]
"""A command may need these of a model: its fitted rows, standard errors, or `Model.solution`."""

_ALL_ERRORS = ("classical", *SANDWICHES)
_WITHOUT_LEVERAGE = ("classical", *(name for name, kind in SANDWICHES.items() if not kind.discount))
"""Beside fixed effects or instruments, a row's leverage is not known exactly."""


@dataclass(frozen=True)
class Method:
    """A `Method` declares one way to fit: its name, its options, and the commands that it answers."""

    name: str
    """This is what `method=` calls it. Its variants for fixed effects and instruments share the name."""
    title: str
    module: str
    """This names the module of this package whose `ESTIMATOR` does the work."""
    fixed_effects: bool = False
    instruments: bool = False
    grouped: bool = False
    """This marks the variant that makes a fit for each group of `by=`."""
    options: tuple[Option, ...] = ()
    """These are the options of `fit` that are its own."""
    errors: tuple[str, ...] = ("classical",)
    """These are the kinds of standard errors that it has, with the default first."""
    clustered: str | None = None
    """This is the kind that `cluster=` gives, if it has clustered errors."""
    wild_bootstrap: bool = False
    """This says whether its coefficients get `p_wild` when the clusters are few."""
    offers: tuple[Need, ...] = ()
    """These are the needs that it meets, besides the rows."""
    answers: tuple[str, ...] = ()
    """These commands have a route of their own for it, whatever they otherwise need."""
    reasons: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each command that has no meaning for it, this says why not, and what to type instead."""
    text_response: bool = False
    """This says whether the response may be a factor."""

    values: str = ""
    """These name the figures of its fits, beyond those of least squares, so that --check knows them."""
    tables: str = ""
    """These name the tables that its summary has beside the coefficients."""
    minimises_squares: bool = False
    """This marks least squares of any sort: ordinary, with fixed effects, in two stages or by group."""
    label: str = ""
    """This names it in a paper's table, where its title less "regression" would not do."""
    pitfall: str = ""
    """This sentence names a common cause of its failure to converge."""

    @property
    def is_least_squares(self) -> bool:
        """Say whether it is ordinary or weighted least squares, and so has a `Model.solution`."""
        return "least-squares" in self.offers

    @property
    def short_title(self) -> str:
        """Return its name in a paper's table."""
        return self.label or self.title.replace(" regression", "")

    @property
    def takes_fixed_effects(self) -> bool:
        """Say whether the same `method=` can also fit a formula with fixed effects."""
        variants = (other for other in METHODS.values() if other.name == self.name)
        return not self.grouped and any(other.fixed_effects for other in variants)

    def takes(self, option: str) -> bool:
        """Say whether an option of `fit` is one of its own."""
        return any(own.name == option for own in self.options)

    def allows(self, command: str, need: Need) -> bool:
        """Say whether a command with this need works on a model that still has its rows."""
        return need == "rows" or need in self.offers or command in self.answers

    def require(self, command: str, needs: Iterable[Need], has_rows: bool) -> None:
        """Refuse a command that needs what a model of this method lacks."""
        for need in needs:
            if not self.allows(command, need) or (need == "rows" and not has_rows):
                raise refusal(self, command, need)


def _by_default(first: str, errors: Iterable[str]) -> tuple[str, ...]:
    """Put the default kind of errors first."""
    return tuple(dict.fromkeys([first, *errors]))


_AS_FIXEST: Mapping[str, Any] = {
    "errors": _WITHOUT_LEVERAGE,
    "clustered": "HC1",
    "offers": ("covariance",),
    "minimises_squares": True,
}

_CHECKS = ("anova", "diagnose", "vif")
_GLM_ANSWERS = (*_CHECKS, "outliers", "outliers remove", "plot influence")
_GLM_REASONS = {
    "boxcox": ("its link already sets the scale of the response", "to look for a curve: diagnose"),
    "plot qq": ("it does not take the errors to be normal", "to check it: diagnose; plot residuals"),
}
_NO_PULL = "no wild response can pull on it", "to find wild rows: update . ~ . method=robust; outliers"
_SHRUNK = "its estimates are shrunk, and so have no standard errors or tests"
_PENALISED: Mapping[str, Any] = {
    "module": "penalised",
    "values": "lambda mix nonzero",
    "tables": "path",
    "reasons": dict.fromkeys(
        ("test", "anova"),
        (_SHRUNK, "to fit the terms that a lasso keeps by least squares: select lasso"),
    ),
}
LAMBDA = Positive(
    "lambda",
    "the penalty: min has the least held-out error, and 1se is simpler",
    "min",
    choices=["min", "1se"],
)
_TUNING = (
    LAMBDA,
    Terms("keep", "the terms that have no penalty"),
    Whole("folds", "the folds that tune the penalty", 10, least=2, most=100),
    SEED,
)
_TWO_STAGE = Method(
    "ols",
    "Two-stage least squares",
    "instruments",
    instruments=True,
    label="2SLS",
    values="hausman_p sargan_p ar_lower ar_upper",
    tables="first_stage",
    answers=(*_CHECKS, "plot qq"),
    **_AS_FIXEST,
)
_AS_GLM: Mapping[str, Any] = {
    "values": "deviance null_deviance deviance_explained dispersion",
    "clustered": "HC0",
    "offers": ("covariance",),
    "answers": _GLM_ANSWERS,
    "reasons": _GLM_REASONS,
}
_POISSON = Method(
    "poisson",
    "Poisson regression",
    "poisson",
    errors=_by_default("HC0", _ALL_ERRORS),
    pitfall="An exposure needs its logarithm, as in offset(log(days))",
    **_AS_GLM,
)

METHODS: Mapping[str, Method] = {
    "ols": Method(
        "ols",
        "Least squares",
        "least_squares",
        errors=_ALL_ERRORS,
        clustered="HC1",
        wild_bootstrap=True,
        offers=("covariance", "least-squares"),
        minimises_squares=True,
    ),
    "fixed-effects": Method(
        "ols",
        "Fixed effects",
        "fixed_effects",
        values="within_r2 singletons",
        tables="absorbed",
        label="Least squares",
        fixed_effects=True,
        wild_bootstrap=True,
        answers=(*_GLM_ANSWERS, "plot qq"),
        **_AS_FIXEST,
    ),
    "instruments": _TWO_STAGE,
    "fixed-effects-instruments": replace(_TWO_STAGE, fixed_effects=True),
    "lasso": Method("lasso", "Lasso", options=_TUNING, **_PENALISED),
    "ridge": Method("ridge", "Ridge regression", options=_TUNING, **_PENALISED),
    "elastic": Method(
        "elastic",
        "Elastic net",
        options=(*_TUNING, Share("mix", "the lasso's share in the penalty of method=elastic", 0.5)),
        **_PENALISED,
    ),
    "groups": Method(
        "ols",
        "Least squares by group",
        "groups",
        values="chow_f chow_p n_groups",
        tables="groups",
        grouped=True,
        minimises_squares=True,
        label="Least squares",
        errors=_ALL_ERRORS,
        clustered="HC1",
    ),
    "robust": Method(
        "robust",
        "Robust regression (MM)",
        "robust",
        values="robust_r2 weighed_down",
        errors=("sandwich",),
        clustered="HC1",
        offers=("covariance",),
        answers=(*_CHECKS, "outliers", "plot qq"),
        reasons={
            "outliers remove": ("it already gives those rows next to no weight", "to list them: outliers"),
            "plot influence": ("it caps the influence of every row", "for the rows weighed down: outliers"),
        },
    ),
    "quantile": Method(
        "quantile",
        "Quantile regression",
        "quantile",
        options=(Share("tau", "the quantile that method=quantile fits", 0.5),),
        values="tau check_loss pseudo_r2",
        errors=("nid",),
        clustered="HC1",
        offers=("covariance",),
        answers=_CHECKS,
        reasons={"outliers": _NO_PULL, "plot influence": _NO_PULL, "plot qq": _GLM_REASONS["plot qq"]},
    ),
    "logistic": Method(
        "logistic", "Logistic regression", "logistic", errors=_ALL_ERRORS, text_response=True, **_AS_GLM
    ),
    "poisson": _POISSON,
    "poisson-fixed-effects": replace(
        _POISSON,
        title="Poisson regression with fixed effects",
        module="poisson_effects",
        fixed_effects=True,
        errors=_by_default("HC0", _WITHOUT_LEVERAGE),
        clustered="HC1",
        answers=_CHECKS,
    ),
}
"""Each method has the key under which a model file records its estimator."""

NAMES = tuple(dict.fromkeys(method.name for method in METHODS.values()))
OWN_OPTIONS = {option.name: option for method in METHODS.values() for option in method.options}
ERRORS = tuple(dict.fromkeys(kind for method in METHODS.values() for kind in method.errors))


def estimator_name(name: str, fixed_effects: bool, instruments: bool, grouped: bool = False) -> str:
    """Find the entry of `METHODS` that fits a formula with these parts under `method=name`."""
    able = {
        method.name: key
        for key, method in METHODS.items()
        if (method.fixed_effects, method.instruments, method.grouped) == (fixed_effects, instruments, grouped)
    }
    if name in able:
        return able[name]
    if grouped:
        what = "formula with |" if fixed_effects or instruments else f"method={name}"
        example = "y ~ x:region | firm:region" if fixed_effects else "y ~ region / x"
        hint = f"fit one group with where, or give each its own coefficients, as in {example}"
        raise MlrError("wrong-method", f"by= makes plain least-squares fits, and takes no {what}", hint)
    lacking = "instruments" if instruments else "fixed effects"
    hint = "write them as terms, as in y ~ x + factor(firm)"
    if instruments:
        hint = "leave out the part after the last |"
    if able:
        hint = f"use {either(f'method={other}' for other in able)}, or {hint}"
    raise MlrError("wrong-method", f"method={name} takes no {lacking}", hint)


def refusal(method: Method, command: str, need: Need) -> MlrError:
    """Return the error for a command that a model cannot answer, with what to type instead."""
    if need == "rows":
        message = f"{command} needs the rows that the model was fitted to, and a saved model holds none"
        return MlrError("no-rows", message, "load the data, then fit it again with: update . ~ .")
    if command in method.reasons:
        reason, instead = method.reasons[command]
        return MlrError(
            "wrong-method", f"{command} has no meaning for method={method.name}: {reason}", instead
        )
    if need in method.offers:
        message = f"{command} needs standard errors, and this fit has none"
        return MlrError("wrong-method", message, "the note in its summary says why")
    if method.grouped:
        hint = (
            "ask it of one group: update . ~ . by=none where KEY == VALUE; "
            "or of all in one fit: update . ~ . * factor(KEY) by=none"
        )
        return MlrError("wrong-method", f"{command} needs one fit, and by= made one for each group", hint)
    hint = "ask it of a least-squares fit: update . ~ . method=ols"
    if method.instruments:
        hint = "ask it of the first stage or the reduced form, fitted alone: fit d ~ z + x; fit y ~ z + x"
    elif method.fixed_effects:
        hint = "ask it of a fit with the effects as terms: update . ~ . + factor(KEY) | 0"
    lacking = "standard errors" if need == "covariance" else "an ordinary least-squares fit"
    message = f"{command} needs {lacking}, and this model is fitted otherwise ({method.title})"
    return MlrError("wrong-method", message, hint)
