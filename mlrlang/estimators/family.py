"""How the mean and the variance of a response follow from the linear predictor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlrlang.stats import likelihoods
from mlrlang.stats.likelihoods import Likelihood


@dataclass(frozen=True)
class Family:
    """A distribution with its link, as in R. Each function takes and gives an entry for every row."""

    name: str
    link: str
    mean: Callable[[np.ndarray], np.ndarray]
    """The inverse link, from the linear predictor to the mean."""
    slope: Callable[[np.ndarray], np.ndarray]
    """The derivative of `mean`."""
    variance: Callable[[np.ndarray], np.ndarray]
    """The variance at a mean, apart from the dispersion."""
    deviance: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """The unit deviance of a response at a mean."""
    centre: str = "mean"
    """This says in words what is fitted: the mean, the median, another quantile, or the typical value."""
    tau: float | None = None
    """The quantile that is fitted in place of the mean, if one is."""


def _squared_error(response: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return (response - mean) ** 2


GAUSSIAN = Family("gaussian", "identity", np.asarray, np.ones_like, np.ones_like, _squared_error)


def _canonical(name: str, link: str, likelihood: Likelihood, variance: Callable[..., np.ndarray]) -> Family:
    """Under a canonical link, the slope of the mean is its variance."""

    def slope(eta: np.ndarray) -> np.ndarray:
        return likelihood.moments(np.zeros(()), eta)[1]

    def deviance(response: np.ndarray, mean: np.ndarray) -> np.ndarray:
        eta = likelihood.link(mean)
        return likelihood.deviance(response, np.nan_to_num(eta, nan=np.nan, posinf=_SURE, neginf=-_SURE))

    return Family(name, link, likelihood.mean, slope, variance, deviance)


_SURE = -float(np.log(np.finfo(float).eps))
"""A prediction of exactly 0 or 1 is scored as the nearest double would be, so that one miss stays finite."""
BINOMIAL = _canonical("binomial", "logit", likelihoods.BINOMIAL, lambda mean: mean * (1 - mean))
POISSON = _canonical("poisson", "log", likelihoods.POISSON, np.asarray)
