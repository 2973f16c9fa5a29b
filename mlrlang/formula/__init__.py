"""This package expands, orders, updates and prints formulas by R's rules."""

from mlrlang.formula.algebra import expand, has_dot, parse_formula, update
from mlrlang.formula.terms import Formula, Term, column_names
from mlrlang.syntax import parse_formula_tree
from mlrlang.syntax.nodes import Tilde

__all__ = [
    "Formula",
    "Term",
    "Tilde",
    "column_names",
    "expand",
    "has_dot",
    "parse_formula",
    "parse_formula_tree",
    "update",
]
