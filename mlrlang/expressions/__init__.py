"""This package evaluates expressions, which learn from some rows and are replayed on others."""

from mlrlang.expressions.dataset import Dataset
from mlrlang.expressions.rows import Rows

__all__ = ["Dataset", "Rows"]
