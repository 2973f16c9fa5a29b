"""This package finds the best subsets of terms by branch and bound. docs/best-subsets.md has the method.

Read `problem`, `incumbents` and `branch` first. `search` then gives each branch to one of three searches:
`breadth`, `depth` (from `driver` to `kernel`) or `small_subsets`. They only offer subsets to the incumbents.
"""

from mlrlang.stats.subsets.incumbents import BestSubsets, RankPenalty
from mlrlang.stats.subsets.monitor import OutOfTime
from mlrlang.stats.subsets.problem import Subset
from mlrlang.stats.subsets.search import COMPILE_FROM, COMPILE_REPEATED_FROM, best_subsets

__all__ = [
    "COMPILE_FROM",
    "COMPILE_REPEATED_FROM",
    "BestSubsets",
    "OutOfTime",
    "RankPenalty",
    "Subset",
    "best_subsets",
]
