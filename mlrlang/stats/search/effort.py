"""This module counts the work spent on p-values after a search, so that it can stop within a budget.

A clock would make the results differ from run to run. So each step is charged a fixed price, which is
roughly its time in microseconds: one part for the calls that it makes, and one for the numbers that it reads.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from mlrlang import progress


@dataclass(eq=False)
class Effort:
    """An `Effort` adds up the price of the work done so far, and reports its progress."""

    budget: float = inf
    spent: float = 0.0
    searches: int = 0

    @property
    def exhausted(self) -> bool:
        """Say whether the budget is spent."""
        return self.spent > self.budget

    def charge_fit(self, moves: int, cells: int) -> None:
        """Charge for taking a submodel through some moves and reading its fit, in a factor of `cells`."""
        self.spent += (moves + 1) * (100 + cells / 300)

    def charge_weighing(self, wide_terms: int) -> None:
        """Charge for weighing a submodel's moves: those of single columns together, and each other apart."""
        self.spent += 100 * (1 + wide_terms)

    def charge_search(self, terms: int, cells: int) -> None:
        """Charge for one whole search among so many terms, in a factor of `cells` numbers."""
        self.spent += terms * (200 + cells / 100)
        self.count_searches(1)

    def charge_lockstep_move(self, submodels: int, moves: int) -> None:
        """Charge for ranking so many `moves` in lockstep, for searches that stand at so many `submodels`."""
        self.spent += 170 + 30 * submodels + moves / 40
        self.count_searches(0)

    def count_searches(self, finished: int) -> None:
        """Count some more searches as finished, and report the progress."""
        self.searches += finished
        share = min(self.spent / self.budget, 1.0) if self.budget < inf else None
        progress.report(f"p-values after the search: {self.searches:,} searches", share)
