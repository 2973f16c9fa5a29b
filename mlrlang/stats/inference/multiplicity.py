"""This module gives p-values and critical values that hold for a whole family of t tests at once.

Tukey's and Dunnett's both come from the distribution of the largest |t| in the family. SciPy's studentized
range takes a second for a few dozen values and has no Dunnett for correlated means, so one quadrature here
serves both.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from mlrlang.stats.distributions import t_critical, t_p
from mlrlang.stats.special import special

_WIDEST = 12.0
"""Past so many standard deviations the tests of a family hardly ever reject together."""
_LOG_SCALES = np.arange(-36, 9, 0.125)
"""These are the trapezoid rule's nodes for the log of the estimated scale, in its standard deviations."""
_AT_ONCE = 512
"""So many t values are integrated together, which bounds the memory."""


@dataclass(frozen=True, eq=False)
class LargestT:
    """A `LargestT` is the distribution of the largest |t| among tests that share one estimate of scale.

    With the scale known, the family rejects at `widths` so many times (`inflation`) as often as one test.
    """

    size: int
    widths: np.ndarray
    inflation: np.ndarray

    @classmethod
    def from_tail(cls, size: int, tail: Callable[[np.ndarray], np.ndarray]) -> LargestT:
        """Tabulate a family from `tail`, the chance that the largest of its normals lies past each width."""
        smooth = np.polynomial.Chebyshev.interpolate(
            lambda width: np.log(tail(width) / (2 * special("ndtr")(-width))), 128, domain=[0, _WIDEST]
        )
        widths = np.linspace(0, _WIDEST, 24_001)
        return cls(size, widths, np.exp(smooth(widths)))

    def p(self, t: np.ndarray, df: float) -> np.ndarray:
        """Return the chance that the largest |t| passes each of these."""
        sizes = np.minimum(np.abs(t), 1e100)
        parts = np.array_split(sizes, len(sizes) // _AT_ONCE + 1)
        return np.minimum(t_p(sizes, df) * np.concatenate([self._inflated(part, df) for part in parts]), 1)

    def critical(self, level: float, df: float) -> float:
        """Find the half-width of simultaneous intervals, in standard errors, by bisection."""
        low, high = t_critical(level, df), bonferroni_critical(level, df, self.size)
        for _ in range(40):
            middle = (low + high) / 2
            if self.p(np.array([middle]), df)[0] > 1 - level:
                low = middle
            else:
                high = middle
        return high

    def _inflated(self, t: np.ndarray, df: float) -> np.ndarray:
        """Return the mean inflation over the estimated scale, given that one test rejects at t."""
        if df > 1e9:
            return np.interp(t, self.widths, self.inflation)
        log_scale = _LOG_SCALES / sqrt(2 * df) - np.log1p(t[:, None] ** 2 / df) / 2
        widths = t[:, None] * np.exp(log_scale)
        log_weights = df * (log_scale - np.expm1(2 * log_scale) / 2) + special("log_ndtr")(-widths)
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        return (weights * np.interp(widths, self.widths, self.inflation)).sum(axis=1) / weights.sum(axis=1)


def tukey(means: int) -> LargestT:
    """Return the distribution for all pairs among so many means: the studentized range over the root of 2."""
    step = 0.05
    largest = np.arange(-9, 17, step)
    below = special("ndtr")(largest)
    density = means * below ** (means - 1) * _normal_density(largest)

    def tail(widths: np.ndarray) -> np.ndarray:
        far = special("ndtr")(largest - sqrt(2) * widths[:, None]) / below
        return step * _any_of(far, means - 1) @ density

    return LargestT.from_tail(means * (means - 1) // 2, tail)


def dunnett(covariance: np.ndarray) -> LargestT:
    """Return the distribution for comparisons with one control, given their covariance.

    Their correlations are taken to have one common factor, as Hsu's are. That is exact where the means are
    uncorrelated, since the control is then that factor.
    """
    step = 0.02
    common = np.arange(-13, 13, step)

    def tail(widths: np.ndarray) -> np.ndarray:
        log_none = np.zeros((len(widths), len(common)))
        for loading in _loadings(covariance):
            spread, centre = sqrt(1 - loading**2), loading * common
            beyond = sum(special("ndtr")((sign * centre - widths[:, None]) / spread) for sign in (1, -1))
            with np.errstate(divide="ignore"):
                log_none += np.log1p(-np.minimum(beyond, 1))
        return step * -np.expm1(log_none) @ _normal_density(common)

    return LargestT.from_tail(len(covariance), tail)


def _loadings(covariance: np.ndarray) -> np.ndarray:
    """Find the loadings of the one factor that best gives the correlations, by iterated principal factors."""
    scales = np.sqrt(covariance.diagonal())
    reduced = covariance / np.outer(scales, scales)
    loadings = np.full(len(scales), sqrt(0.5))
    for _ in range(500):
        np.fill_diagonal(reduced, loadings**2)
        pulled = reduced @ loadings
        loadings = np.clip(pulled / sqrt(max(pulled @ loadings, 1e-300)), -0.999, 0.999)
    return loadings


def _any_of(chance: np.ndarray, count: int) -> np.ndarray:
    """Return the chance of any of so many independent events, with its digits kept where it is tiny."""
    with np.errstate(divide="ignore"):
        return -np.expm1(count * np.log1p(-np.minimum(chance, 1)))


def _normal_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z / 2) / sqrt(2 * np.pi)


def bonferroni_critical(level: float, df: float, size: int) -> float:
    """Return the half-width, in standard errors, at which so many intervals all hold, however related."""
    return t_critical(1 - (1 - level) / max(size, 1), df)


def holm(p: np.ndarray) -> np.ndarray:
    """Return Holm's step-down p-values. Missing ones stay missing, and do not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
