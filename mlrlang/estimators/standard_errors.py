"""This module defines each kind of robust standard error that `se=` can name.

A line in `SANDWICHES` is all that a new kind needs: `METHODS` offers it, `vcov.py` applies it to one fit, and
`group_errors.py` to each fit of `by=`. So every formula here takes numbers, or arrays with an entry for each
group or row. The module imports nothing numeric, so that help is quick.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sandwich:
    """A `Sandwich` defines one kind of robust covariance, as the R package sandwich does."""

    factor: Callable[[Any, Any], Any] = lambda n, residual_df: 1.0
    """This gives the small-sample factor, from the number of rows and the residual degrees of freedom."""
    discount: Callable[[Any, Any], Any] | None = None
    """This gives what a row's squared residual is divided by, from its leverage and the mean leverage."""
    clustered_factor: Callable[[Any, Any], Any] | None = None
    """This takes the place of `factor` under `cluster=`. Without it, the kind has no clustered form."""
    along_time: bool = False
    """This says that scores are summed at each time, and that neighbouring times count as correlated."""

    def of_clusters(self, n: Any, residual_df: Any, clusters: Any) -> Any:
        """Return the whole small-sample factor for so many clusters."""
        assert self.clustered_factor is not None
        return self.clustered_factor(n, residual_df) * clusters / clustered_df(clusters)


def clustered_df(clusters: Any) -> Any:
    """Return the degrees of freedom of tests under errors with so many clusters."""
    return clusters - 1


def serial_df(df: float, n: int, times: int) -> float:
    """Return the degrees of freedom of tests under errors along time, where rows at one time count once."""
    return df if times == n else min(df, clustered_df(times))


SANDWICHES: Mapping[str, Sandwich] = {
    "HC0": Sandwich(clustered_factor=lambda n, residual_df: 1.0),
    "HC1": Sandwich(
        factor=lambda n, residual_df: n / residual_df,
        clustered_factor=lambda n, residual_df: (n - 1) / residual_df,
    ),
    "HC2": Sandwich(discount=lambda leverage, mean: 1 - leverage),
    "HC3": Sandwich(discount=lambda leverage, mean: (1 - leverage) ** 2),
    "HAC": Sandwich(factor=lambda n, residual_df: n / residual_df, along_time=True),
}
