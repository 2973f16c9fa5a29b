"""This module chooses the statement that mends a failed check: another scale, or another way to fit."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from mlrlang.analysis.inference import boxcox
from mlrlang.model.model import Model
from mlrlang.stats.matrix import Matrix

_MOST_CROSSED = 5
"""More terms than this have too many pairs to offer them all."""


class Remedy(NamedTuple):
    """A `Remedy` is a sentence that says why, and the statement to type."""

    reason: str
    statement: str


def by_method(name: str, reason: str) -> Remedy:
    """Offer to fit the same formula by another method."""
    return Remedy(reason, f"update . ~ . method={name}")


def response_kind(model: Model) -> Literal["binary", "positive", "from-zero", "other"]:
    """Say which values the response of a least-squares model takes."""
    if not model.asked_method.is_least_squares or model.formula.offsets:
        return "other"

    def task(matrix: Matrix, _: object) -> tuple[float, bool]:
        y = matrix.dense[-1]
        return y.min(initial=np.inf), bool(((y == 0) | (y == 1)).all())

    lowest, binary = zip(*model.trained("diagnose").design.scan(task), strict=True)
    if all(binary):
        return "binary"
    return "positive" if min(lowest) > 0 else "from-zero" if min(lowest) == 0 else "other"


def for_yes_or_no(model: Model) -> Remedy | None:
    """Offer logistic regression, if the response is 0 or 1."""
    if response_kind(model) != "binary":
        return None
    return by_method("logistic", "The response is 0 or 1, which logistic regression is made for.")


def for_scale(model: Model) -> Remedy | None:
    """Offer a power that clearly suits a positive response better, or Poisson regression if it has zeros."""
    kind = response_kind(model)
    if kind == "from-zero":
        return by_method(
            "poisson", "The response stops at 0, and Poisson regression models its mean by ratios."
        )
    if kind != "positive" or (power := boxcox.simple_power(boxcox.best_power(model))) == 1:
        return None
    reason = f"By boxcox, {boxcox.name_of_power(power)} of the response suits the model better."
    return Remedy(reason, boxcox.update_to(model, power))


def for_wild_rows(model: Model) -> Remedy | None:
    """Offer robust regression, unless the response is one that it cannot fit."""
    if not model.asked_method.is_least_squares or response_kind(model) == "binary":
        return None
    return by_method("robust", "A robust fit gives wild rows no weight, and outliers then lists them.")


def for_curve(model: Model) -> Remedy:
    """Offer what is left to try when the residuals follow a curve but no one input bends."""
    terms = model.formula.terms
    if 1 < len(terms) <= _MOST_CROSSED and all(len(term.expressions) == 1 for term in terms):
        return Remedy("No one input stands out, so an interaction may be missing.", "update . ~ .^2")
    return Remedy("No one input stands out: an interaction or a spline may be missing.", "plot residuals")
