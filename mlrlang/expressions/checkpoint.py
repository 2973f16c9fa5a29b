"""This module keeps the values at the end of a long chain of steps, so that later ones need not replay it."""

from __future__ import annotations

from dataclasses import replace

from mlrlang.data.table import MemoryTable, Table
from mlrlang.expressions.steps import Step, derive, plan

_LONG_CHAIN = 24
"""A chain of so many steps is held. Otherwise a script of n steps on one column would take n² / 2."""


class Checkpoint:
    """A `Checkpoint` holds columns of numbers as some steps left them. All the states of a table share it."""

    def __init__(self) -> None:
        self._held: tuple[Table | None, tuple[Step, ...], tuple[Step, ...]] = None, (), ()
        """It holds the table, the steps taken, and those steps with held values in place of some."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Checkpoint, ()

    def shortened(self, table: Table, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        """Return steps that give the same columns, by way of the held values if those apply."""
        own, taken, shortened = self._held
        return shortened + steps[len(taken) :] if own is table and steps[: len(taken)] == taken else steps

    def advance(self, table: Table, steps: tuple[Step, ...]) -> None:
        """Hold the column that the last step makes, if it is of numbers and ends a long chain."""
        if not isinstance(table, MemoryTable):
            return
        shortened, name = self.shortened(table, steps), steps[-1].name
        chain, sources = plan(shortened, [name])
        if len(chain) < _LONG_CHAIN:
            return
        column = derive(table.take(sources, slice(None)), chain, [name]).columns[name]
        if not column.coded:  # The levels of a factor depend on the rows that it is made for.
            # The values held for earlier states of this column are let go.
            pairs = zip(shortened[:-1], steps[:-1], strict=True)
            earlier = [step if step.name == name else short for short, step in pairs]
            self._held = table, steps, (*earlier, replace(steps[-1], inputs=(), column=column))
