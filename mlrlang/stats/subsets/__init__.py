"""The exact best-subset search: arrays in, proven optima out. docs/best-subsets.md has the method."""

from mlrlang.stats.subsets.leaders import Criterion, Found
from mlrlang.stats.subsets.problem import Subset
from mlrlang.stats.subsets.search import best_subsets
from mlrlang.stats.subsets.watch import OutOfTime

__all__ = ["Criterion", "Found", "OutOfTime", "Subset", "best_subsets"]
