"""This module says how the mean and the deviance of a response follow from the linear predictor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlrlang.stats import likelihoods
from mlrlang.stats.likelihoods import Likelihood


@dataclass(frozen=True)
class Family:
    """A `Family` is a distribution with its link, as in R. Its functions take and give an entry a row."""

    name: str
    link: str
    mean: Callable[[np.ndarray], np.ndarray]
    """This is the inverse link, from the linear predictor to the mean."""
    slope: Callable[[np.ndarray], np.ndarray]
    """This is the derivative of `mean`. Under these links it is also the variance, but for the dispersion."""
    deviance: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """This gives the unit deviance of a response at a mean."""
    centre: str = "mean"
    """This says in words what is fitted: the mean, the median, another quantile, or the typical value."""
    tau: float | None = None
    """This is the quantile that is fitted in place of the mean, if one is."""


def _squared_error(response: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return (response - mean) ** 2


GAUSSIAN = Family("gaussian", "identity", np.asarray, np.ones_like, _squared_error)


def _canonical(name: str, link: str, likelihood: Likelihood) -> Family:
    """Build the family of a likelihood under its canonical link."""

    def slope(eta: np.ndarray) -> np.ndarray:
        return likelihood.moments(np.zeros(()), eta)[1]

    def deviance(response: np.ndarray, mean: np.ndarray) -> np.ndarray:
        eta = likelihood.link(mean)
        return likelihood.deviance(response, np.nan_to_num(eta, nan=np.nan, posinf=_SURE, neginf=-_SURE))

    return Family(name, link, likelihood.mean, slope, deviance)


_SURE = -float(np.log(np.finfo(float).eps))
"""A prediction of exactly 0 or 1 is scored as the nearest double would be, so that one miss stays finite."""
BINOMIAL = _canonical("binomial", "logit", likelihoods.BINOMIAL)
POISSON = _canonical("poisson", "log", likelihoods.POISSON)
