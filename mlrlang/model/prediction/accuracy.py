"""This module measures how close predictions came, in sums that add over blocks and folds."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from math import isnan, nan, sqrt

import numpy as np

from mlrlang.estimators.family import GAUSSIAN, Family
from mlrlang.stats.descriptive.moments import Moments
from mlrlang.stats.resistant.quantile import check_loss

FAMILY_SCORES = {"binomial": ("log_loss", "brier", "auc", "accuracy"), "poisson": ("deviance",)}
"""A family has these scores beyond those of every model."""
_TIED = 1e-9
"""Probabilities whose log odds are this close are equal, as for two levels with the same share of yeses."""


@dataclass(frozen=True, eq=False)
class Accuracy:
    """An `Accuracy` holds sums over the rows that have both a prediction and an actual value."""

    actual: Moments = field(default_factory=Moments)
    errors: float = 0.0
    squares: float = 0.0
    absolute: float = 0.0
    relative: float = 0.0
    naive_squares: float = 0.0
    """It sums the squared errors of the naive guess, and is NaN if there was none."""
    covered: float = 0.0
    """It counts the rows inside their intervals, and is NaN if they had none."""
    deviance: float = 0.0
    classified: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    """For a yes-or-no response, it holds each block's predictions for its noes and for its yeses."""
    check_loss: float = 0.0
    below: int = 0
    """For a quantile, it counts the rows at or under their predictions."""
    predictions: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    """If they were asked for, it holds each block's positions as loaded and its predictions."""
    guessed: int = 0
    """So many of the rows had a level or a combination that was new to the fit."""

    @classmethod
    def of(
        cls,
        actual: np.ndarray,
        fit: np.ndarray,
        family: Family = GAUSSIAN,
        naive: np.ndarray | float = nan,
        interval: tuple[np.ndarray, np.ndarray] | None = None,
        rows: np.ndarray | None = None,
    ) -> Accuracy:
        """Compare some rows' predictions, and any naive guess and interval, with their actual values.

        If the positions of the `rows` are given, the predictions are kept.
        """
        known = np.isfinite(actual - fit)
        chosen = slice(None) if known.all() else known
        misses = (actual - naive)[chosen]
        covered = nan
        if interval and not np.isnan(interval[0][chosen]).any():
            covered = int(((interval[0] <= actual) & (actual <= interval[1]))[chosen].sum())
        actual, fit = actual[chosen], fit[chosen]
        errors = actual - fit
        sizes = np.abs(errors)
        return cls(
            Moments.of(actual),
            errors=float(errors.sum()),
            squares=float(errors @ errors),
            absolute=float(sizes.sum()),
            relative=float((sizes / np.abs(actual)).sum()) if actual.all() else nan,
            naive_squares=float(misses @ misses),
            covered=covered,
            deviance=float(family.deviance(actual, fit).sum()) if family.name in FAMILY_SCORES else 0.0,
            predictions=() if rows is None else ((rows[chosen], fit),),
            classified=((fit[actual == 0], fit[actual != 0]),) if family.name == "binomial" else (),
            check_loss=float(check_loss(errors, family.tau).sum()) if family.tau else 0.0,
            below=_at_or_below(actual, fit) if family.tau else 0,
        )

    def __add__(self, other: Accuracy) -> Accuracy:
        return Accuracy(*(getattr(self, part.name) + getattr(other, part.name) for part in fields(self)))

    @property
    def n(self) -> int:
        """Count the rows scored."""
        return self.actual.n

    @property
    def values(self) -> dict[str, float]:
        """Return the scores that every model has.

        An error is actual less predicted, so a positive bias means that the predictions fell short.
        """
        n, total = self.n or nan, self.actual.squares
        return {
            "n": self.n,
            "rmse": sqrt(self.squares / n),
            "mae": self.absolute / n,
            "mape": 100 * self.relative / n,
            "r2": 1 - self.squares / total if total > 0 else nan,
            "bias": self.errors / n,
            "naive_rmse": sqrt(self.naive_squares / n),
            "coverage": self.covered / n,
        }

    def family_scores(self, family: Family) -> dict[str, float]:
        """Return the scores named in FAMILY_SCORES, or those of a quantile.

        Losses are means over the rows.
        """
        n = self.n or nan
        if family.tau:
            return {"check_loss": self.check_loss / n, "share_below": self.below / n}
        if family.name != "binomial":
            return {"deviance": self.deviance / n} if family.name in FAMILY_SCORES else {}
        noes, yeses = (np.concatenate([[], *(pair[at] for pair in self.classified)]) for at in (0, 1))
        noes.sort()
        # The AUC is the share of pairs in which the no is predicted lower than the yes. A tie counts half.
        margin = _TIED * yeses * (1 - yeses)
        below = noes.searchsorted(yeses - margin, "left") + noes.searchsorted(yeses + margin, "right")
        half = 0.5 + _TIED / 4
        return {
            "log_loss": self.deviance / (2 * n),
            "brier": self.squares / n,
            "auc": float(below.sum()) / 2 / (len(noes) * len(yeses) or nan),
            "accuracy": int((noes <= half).sum() + (yeses > half).sum()) / n,
        }


def reported(
    accuracy: Accuracy, outside: Accuracy, family: Family, in_time: bool = False
) -> tuple[dict[str, float], list[list[str]]]:
    """Return the scores as a result's values, and their names grouped into the lines that print them.

    `outside` is of the rows that a model's `where` leaves out. In time, the naive guess comes first.
    """
    own = accuracy.family_scores(family)
    values = {**accuracy.values, **own}
    lines = [["r2", "rmse", "mae"], ["bias", "naive_rmse", "coverage"], ["n", "mape"]]
    if in_time:
        lines[:2] = [["rmse", "naive_rmse", "mae"], ["bias", "r2", "coverage"]]
    if family.name == "binomial":
        lines = [["log_loss", "brier", "auc"], ["accuracy", "bias", "n"]]
    elif family.tau:
        lines.insert(0, list(own))
    else:
        lines[-1] += own
    if outside.n:
        everything = (accuracy + outside).values
        values |= {f"{name}_all": everything[name] for name in ("n", "rmse", "r2")}
        lines.append(["r2_all", "rmse_all", "n_all"])
    return values, [[name for name in line if not isnan(values[name])] for line in lines]


def _at_or_below(actual: np.ndarray, fit: np.ndarray) -> int:
    """Count the rows at or below their predictions.

    A quantile's fit passes through some rows, and through any that tie with them, so rounding is allowed for.
    """
    size = float(np.abs(actual).max(initial=0))
    return int(np.count_nonzero(actual <= fit + 1e-12 * size))
