"""This module finds squares that came in the file as columns, such as `expersq` beside `exper`."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from mlrlang.data.table import Block
from mlrlang.model.model import Model
from mlrlang.result import Note
from mlrlang.syntax.nodes import Name
from mlrlang.wording import quote_name

_DIGITS = 5
"""Files often hold such a column in single precision."""


def stored_square(model: Model) -> Note | None:
    """Return a note if one term is the square of another, which the formula takes for an unrelated input."""
    design = model.trained("explain").design
    derived = {step.name for step in design.rows.steps}
    nodes = (term.node for term in model.formula.terms)
    plain = {node.name for node in nodes if isinstance(node, Name)} - derived
    ranges = {name: ends for name, ends in design.ranges.items() if name in plain}
    by_largest = defaultdict(list)
    for name, (_, high) in ranges.items():
        by_largest[f"{high:.{_DIGITS}g}"].append(name)
    for base, (low, high) in ranges.items():
        if (largest := max(low * low, high * high)) in (0, 1):  # Dummies are their own squares.
            continue
        for square in by_largest.get(f"{largest:.{_DIGITS}g}", ()):

            def agrees(block: Block, base: str = base, square: str = square) -> bool:
                roots, squares = block.columns[base].values, block.columns[square].values
                return np.allclose(squares, roots**2, rtol=10.0**-_DIGITS, atol=0)

            if square != base and all(design.rows.map(agrees, [base, square])):
                message = (
                    f"{square} is the square of {base}, so neither can change with the other held fixed. "
                    "Their effects mean something only together."
                )
                statement = f"update . ~ . - {quote_name(square)} + I({quote_name(base)}^2)"
                return Note("stored-square", message, statement)
    return None
