"""Text to frozen nodes that keep their spans."""

from mlrlang.syntax.parser import parse_expression, parse_formula_tree
from mlrlang.syntax.printing import label_of, quote_text, unparse

__all__ = ["label_of", "parse_expression", "parse_formula_tree", "quote_text", "unparse"]
