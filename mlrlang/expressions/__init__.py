"""The functions of the language: evaluated, learned from rows and replayed on others."""

from mlrlang.expressions.dataset import Dataset
from mlrlang.expressions.rows import Rows

__all__ = ["Dataset", "Rows"]
