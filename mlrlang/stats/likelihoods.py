"""This module gives the binomial and Poisson likelihoods, as functions of the linear predictor.

The links are the canonical ones. Working from the linear predictor keeps every digit where a probability
would round to 0 or 1.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from mlrlang.stats.special import special

_LARGEST_EXPONENT = 300.0
"""Exponentials stop here, so that their squares and sums stay finite."""


class Likelihood(ABC):
    """A `Likelihood` is the distribution of a response. Its methods take and give an entry for every row."""

    @abstractmethod
    def link(self, mean: np.ndarray) -> np.ndarray:
        """Return the linear predictor at a mean."""

    @abstractmethod
    def mean(self, eta: np.ndarray) -> np.ndarray:
        """Return the mean at a linear predictor."""

    @abstractmethod
    def moments(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residual y - mean, and the variance."""

    @abstractmethod
    def deviance(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Give each row's unit deviance at its linear predictor."""

    @abstractmethod
    def saturated(self, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Return the log-likelihood of the fit whose means are the responses themselves."""

    @abstractmethod
    def start(self, y: np.ndarray) -> np.ndarray:
        """Return a linear predictor close to the response, from which to iterate."""

    @abstractmethod
    def side(self, y: np.ndarray) -> np.ndarray:
        """Return 1 where a response is the highest possible, -1 where it is the lowest, and 0 between."""


class Binomial(Likelihood):
    """A `Binomial` response is 0 or 1, or the share of successes in as many trials as the row's weight."""

    def link(self, mean: np.ndarray) -> np.ndarray:
        """Give the log odds of each probability."""
        with np.errstate(divide="ignore"):
            return np.log(mean) - np.log1p(-mean)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """Give the probability at each linear predictor."""
        odds = np.exp(-np.abs(eta))
        return np.where(eta < 0, odds, 1) / (1 + odds)

    def moments(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the residual and the variance from the smaller of the two probabilities, to keep digits."""
        odds = np.exp(-np.abs(eta))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        return y - ~np.signbit(eta) + np.copysign(smaller, eta), smaller * larger

    def deviance(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return twice the log loss, less that of a perfect fit."""
        loss = np.log1p(np.exp(-np.abs(eta))) + ((eta > 0) - y) * eta
        if (y * (1 - y)).any():
            loss += _x_log_x(y) + _x_log_x(1 - y)
        return 2 * loss

    def saturated(self, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Return the log-likelihood of a perfect fit, which is 0 unless some response is a share."""
        shares = (y > 0) & (y < 1)
        if not shares.any():
            return 0.0
        y, trials, log_gamma = y[shares], 1.0 if weights is None else weights[shares], special("gammaln")
        ways = log_gamma(trials + 1) - log_gamma(trials * y + 1) - log_gamma(trials * (1 - y) + 1)
        return float((ways + trials * (_x_log_x(y) + _x_log_x(1 - y))).sum())

    def start(self, y: np.ndarray) -> np.ndarray:
        """Start halfway between the response and even odds."""
        return self.link((y + 0.5) / 2)

    def side(self, y: np.ndarray) -> np.ndarray:
        """Return 1 for a response of 1, -1 for a response of 0, and 0 for a share."""
        return 1.0 * (y == 1) - (y == 0)


class Poisson(Likelihood):
    """A `Poisson` response is a count.

    The estimates suit any response of 0 or more whose mean is exp(eta).
    """

    def link(self, mean: np.ndarray) -> np.ndarray:
        """Give the logarithm of each mean."""
        with np.errstate(divide="ignore"):
            return np.log(mean)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """Give the expected count at each linear predictor."""
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def moments(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residual, and the variance, which is the mean."""
        mean = np.exp(np.minimum(eta, _LARGEST_EXPONENT))
        return y - mean, mean

    def deviance(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return 2 (y log(y / mean) - y + mean) for each row."""
        return 2 * (_x_log_x(y) - y * eta - y + np.exp(np.minimum(eta, _LARGEST_EXPONENT)))

    def saturated(self, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Return the log-likelihood of a perfect fit. A weight counts as so many copies of its row."""
        terms = _x_log_x(y) - y - special("gammaln")(y + 1)
        return float(terms.sum() if weights is None else weights @ terms)

    def start(self, y: np.ndarray) -> np.ndarray:
        """Start from the response plus a tenth of its mean, which unlike a constant suits any units."""
        return np.log(y + (0.1 * y.mean() if y.any() else 0.1))

    def side(self, y: np.ndarray) -> np.ndarray:
        """Return -1 for a count of 0, which is the only bound, and 0 for any other."""
        return -1.0 * (y == 0)


def count_quantile(mean: np.ndarray, excess: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the quantile at the normal score `z` of a negative binomial of variance mean + excess * mean².

    It is Wilson and Hilferty's approximation to the gamma with the same three moments, rounded to a count.
    """
    mean = np.maximum(mean, 1e-100)
    sd = np.sqrt(mean * (1 + excess * mean))
    skewness = (1 + 2 * excess * mean) / sd
    cubed = np.maximum(1 - skewness**2 / 36 + z * skewness / 6, 0) ** 3
    return np.maximum(np.ceil(mean + 2 * sd / skewness * (cubed - 1) - 0.5), 0) + 0.0


def _x_log_x(x: np.ndarray) -> np.ndarray:
    return x * np.log(np.maximum(x, 1e-300))


BINOMIAL, POISSON = Binomial(), Poisson()
