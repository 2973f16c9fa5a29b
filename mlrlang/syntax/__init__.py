"""This package turns text into frozen nodes that keep their places in it."""

from mlrlang.syntax.parser import parse_expression, parse_formula_tree
from mlrlang.syntax.printing import label_of, quote_text, unparse

__all__ = ["label_of", "parse_expression", "parse_formula_tree", "quote_text", "unparse"]
