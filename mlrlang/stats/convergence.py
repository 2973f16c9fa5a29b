"""This module defines the failure that the iterative fits share."""

from __future__ import annotations


class NotConverged(ArithmeticError):
    """`NotConverged` says that an iteration had reached no solution after so many steps."""

    def __init__(self, steps: int) -> None:
        super().__init__(steps)
        self.steps = steps
