"""This module holds what logistic and Poisson regression share: maximum likelihood under a canonical link."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf, log, nan
from operator import add
from typing import Any

import numpy as np

from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Estimator, Fit
from mlrlang.estimators.glm_fit import GlmFit, LinkedFit, reader
from mlrlang.estimators.iteration import converging, holds_blocks
from mlrlang.estimators.options import Options
from mlrlang.result import Note
from mlrlang.stats import glm
from mlrlang.stats.likelihoods import Likelihood
from mlrlang.stats.separation import OffsetScan
from mlrlang.wording import counted, listed


@dataclass(frozen=True)
class ResponseTally:
    """A `ResponseTally` holds the range and the totals of a response. Those of several blocks add up."""

    lowest: float
    highest: float
    n: int
    weight: float
    total: float
    saturated: float
    """This is the log-likelihood of a perfect fit."""
    whole: bool
    """This says whether every value is a whole number."""

    @property
    def mean(self) -> float:
        """Return the weighted mean of the response."""
        return self.total / self.weight

    @classmethod
    def of(cls, likelihood: Likelihood, y: np.ndarray, weights: np.ndarray | None) -> ResponseTally:
        """Tally the response of one block."""
        weight, total = (len(y), y.sum()) if weights is None else (weights.sum(), weights @ y)
        with np.errstate(all="ignore"):  # A response out of range is about to be refused.
            saturated = likelihood.saturated(y, weights)
        whole = bool((y == np.rint(y)).all())
        return cls(
            y.min(initial=inf), y.max(initial=-inf), len(y), float(weight), float(total), saturated, whole
        )

    def __add__(self, other: ResponseTally) -> ResponseTally:
        return ResponseTally(
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            self.n + other.n,
            self.weight + other.weight,
            self.total + other.total,
            self.saturated + other.saturated,
            self.whole and other.whole,
        )


class Glm(Estimator):
    """A `Glm` fits a generalised linear model.

    A subclass names its likelihood and says which responses suit it.
    """

    likelihood: Likelihood

    @abstractmethod
    def check(self, design: Design, response: ResponseTally) -> Sequence[Note]:
        """Refuse a response that the likelihood cannot describe, and give any notes on one that it can."""

    def excess(self, dispersion: float, response: ResponseTally) -> float:
        """Estimate `LinkedFit.excess` from Pearson's dispersion. Only counts have one."""
        return nan

    def fit(self, design: Design, options: Options) -> Fit:
        """Maximise the likelihood."""
        problem, n = self.problem(design, offset_scan(design)), design.rows.n_rows
        response = response_tally(self.likelihood, problem.scan)
        notes = [*self.check(design, response)]
        with converging(options):
            found = problem.maximise()
            null = problem.null_deviance(response.mean, problem.intercept, bool(design.spec.formula.offsets))
        if found.separated:
            notes.append(separation_note(design, found.limits, found.separated))
        rank = int(np.count_nonzero(found.kept))
        is_yes_or_no = self.family.name == "binomial" and response.whole  # Its spread is fixed by its mean.
        measures = figures(found.deviance, null, nan if is_yes_or_no else found.pearson, response, n, rank)
        return GlmFit(
            coefficients=found.coefficients,
            kept=found.kept,
            null_space=found.null_space,
            residual_df=n - rank,
            dispersion=1.0,
            figures=measures,
            bread=found.inverse,
            notes=notes,
            likelihood=self.likelihood,
            directions=found.directions,
            limits=found.limits,
            excess=self.excess(measures["dispersion"], response),
        )

    def submodels(self, design: Design, options: Options) -> Callable[[np.ndarray], tuple[float, int]]:
        """Give the function from a mask of a design's columns to the deviance and rank of their fit."""
        problem = self.problem(design, offset_scan(design))

        def fit(wanted: np.ndarray) -> tuple[float, int]:
            with converging(options):
                found = problem.restricted(wanted).maximise()
            return found.deviance, int(np.count_nonzero(found.kept))

        return fit

    def problem(self, design: Design, scan: OffsetScan) -> glm.Problem:
        """Restate a design as the arrays that `stats.glm` works on."""
        spec = design.spec
        intercept, n = spec.formula.intercept, design.rows.n_rows
        return glm.Problem(
            scan, self.likelihood, n, spec.width, intercept, spec.factor_slices, design.epsilon
        )

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        width = len(common["kept"])
        directions = np.array(details["directions"], float).reshape(len(details["directions"]), width)
        own = LinkedFit.restored_fields(details, width)
        return GlmFit(**common, **own, likelihood=self.likelihood, directions=directions)


def response_tally(likelihood: Likelihood, scan: OffsetScan) -> ResponseTally:
    """Tally the response of all the rows."""
    return reduce(
        add, scan(lambda matrix, weights, _: ResponseTally.of(likelihood, matrix.dense[-1], weights))
    )


def figures(
    deviance: float, null: float, pearson: float, response: ResponseTally, n: int, k: int
) -> dict[str, float]:
    """Return the measures of fit of a model with `k` parameters, as R's glm defines them."""
    loglik = response.saturated - deviance / 2
    return {
        "deviance": deviance,
        "null_deviance": null,
        "deviance_explained": 1 - deviance / null if null > 0 else nan,
        "dispersion": pearson / (n - k) if n > k else nan,
        "loglik": loglik,
        "aic": 2 * k - 2 * loglik,
        "bic": log(n) * k - 2 * loglik,
    }


def offset_scan(design: Design, hold: bool = True) -> OffsetScan:
    """Give a scan of a design's rows, which with `hold` encodes them only once if there is room."""
    hold = hold and holds_blocks(design, design.spec.width - design.spec.largest_group)
    scan = design.repeated(reader(design), hold)
    return lambda task: scan(lambda block: task(*block))


def bad_response(design: Design, message: str, hint: str, code: str = "bad-response") -> MlrError:
    """Return an error that points at the response."""
    node = design.spec.formula.response_node
    return MlrError(code, message, hint, node.span if node else None)


def constant_response(design: Design, value: str) -> MlrError:
    """Return the error for a response that has the same bounding value in every row."""
    message = f"{design.spec.formula.response} is {value} in every row used, so there is nothing to explain"
    return bad_response(design, message, "check any where, and the rows with missing values", "constant")


def separation_note(design: Design, limits: np.ndarray, separated: int) -> Note:
    """Say which estimates are infinite, once so many rows are `separated`."""
    spec = design.spec
    infinite, free = (
        [spec.names[at] for at in np.flatnonzero(test(limits))] for test in (np.isinf, np.isnan)
    )
    rows = "every row" if separated == design.rows.n_rows else counted(separated, "row")
    parts = [f"The terms predict {rows} perfectly (separation)."]
    if infinite:
        parts.append(f"So {listed(infinite)} {'is' if len(infinite) == 1 else 'are'} infinite, with no test.")
    if free:
        parts.append(f"Nothing is left to estimate {listed(free)} from.")
    if separated < design.rows.n_rows:
        parts.append("The other estimates come from the other rows.")
    hint = "check that no term is made from the response, or use fewer terms"
    if separated < design.rows.n_rows and spec.terms:
        hint = f"merge the levels concerned, or leave the terms out: {without_unbounded(spec, limits)}"
    return Note("separation", " ".join(parts), hint)


def without_unbounded(spec: Spec, limits: np.ndarray) -> str:
    """Write the update that drops the terms which separation leaves without a finite estimate."""
    terms = [
        term.term for term, columns in zip(spec.terms, spec.slices, strict=True) if limits[columns].any()
    ]
    return " - ".join(["update . ~ .", *map(str, terms)])
