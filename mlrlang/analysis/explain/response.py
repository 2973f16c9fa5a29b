"""This module puts differences on the model's scale into the response's own terms."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import log
from typing import Any

import numpy as np

from mlrlang.analysis.margins.inputs import name_of
from mlrlang.digits import decimal_place, in_full, interval_decimals, to_place
from mlrlang.model.model import Model
from mlrlang.model.prediction.units import response_transform
from mlrlang.syntax.nodes import Call, Node, Number
from mlrlang.wording import counted

PERCENT, POINTS, DAYS = "%", "percentage points", "days"


@dataclass(frozen=True)
class ResponseWording:
    """A `ResponseWording` says how sentences speak of the response.

    A difference on the model's scale, times `factor`, is in the `unit`. For percentages it is the log of a
    ratio.
    """

    name: str
    unit: str = ""
    factor: float = 1.0
    verb: str = "is on average"
    caveat: str = ""

    @classmethod
    def of(cls, model: Model) -> ResponseWording:
        """Choose the words for a model's link, its method and any transformation of its response."""
        if model.family.link == "logit":
            caveat = "The percentages compare odds, not chances: means and slopes give changes in the chance."
            return cls(f"the odds of {_event(model)}", PERCENT, verb="are", caveat=caveat)
        if model.family.link == "log":
            name = (
                f"the rate of {_event(model)}" if model.formula.offsets else f"the expected {_event(model)}"
            )
            return cls(name, PERCENT, verb="is")
        found = cls._of_mean(model)
        if model.family.tau:
            return replace(found, name=f"the {model.family.centre} of {found.name}", verb="is", caveat="")
        return found if model.family.centre == "mean" else replace(found, verb="is typically")

    @classmethod
    def _of_mean(cls, model: Model) -> ResponseWording:
        """Choose the words for a model of the mean of the response, as it is written in the formula."""
        node, spec = model.formula.response_node, model.spec
        assert node is not None
        if (transform := response_transform(model)) and transform.base:
            # A mean of logarithms is the logarithm of a geometric mean, and not of the average.
            name = titled(model, transform.inner)
            if transform.added:
                name += f" + {in_full(transform.added)}"
            caveat = "The percentages compare geometric means."
            return cls(name, PERCENT, log(transform.base), "is typically", caveat)
        if isinstance(node, Call) and node.function == "scale" and node.arguments:
            return cls(titled(model, node.arguments[0]), factor=spec.evaluator.learned[node][1])
        sample = model.trained("explain").design.rows.sample(spec.response_inputs)
        kind = spec.evaluator.column(node, sample).kind
        if kind == "logical":
            return cls(f"the chance of {titled(model, node)}", POINTS, 100.0, "is")
        return cls(titled(model, node), DAYS if kind == "date" else "")

    def converted(self, differences: Any) -> Any:
        """Convert some differences on the model's scale to the unit."""
        with np.errstate(over="ignore"):
            scaled = self.factor * differences
            return 100 * np.expm1(scaled) if self.unit == PERCENT else scaled

    def words(self, difference: float) -> str:
        """Write a difference as '2.51 higher'."""
        value = float(self.converted(difference))
        return self._directed(value, decimal_place(value, 3), True) if value else "the same"

    def with_interval(self, difference: float, margin: float) -> tuple[str, str]:
        """Write '2.5 higher' and '0.3 lower to 5.3 higher', to the digits that the interval can bear."""
        value, lower, upper = self.converted(difference + np.array([0, -margin, margin])).tolist()
        decimals, of_lower, of_upper = interval_decimals(value, lower, upper)
        if lower < 0 < upper:
            ends = [self._directed(lower, of_lower, False), self._directed(upper, of_upper, False)]
        else:
            ends = [self._size(lower, of_lower), self._size(upper, of_upper)]
            if lower < 0:
                ends.reverse()
        return self._directed(value, decimals, True), " to ".join(ends)

    def _size(self, value: float, decimals: int) -> str:
        digits = to_place(abs(value), decimals)
        return digits + PERCENT if self.unit == PERCENT else digits

    def _directed(self, value: float, decimals: int, with_unit: bool) -> str:
        """Write a size with its direction, as '2.5% lower' or '3 days later'."""
        down, up = ("earlier", "later") if self.unit == DAYS else ("lower", "higher")
        unit = f" {self.unit}" if with_unit and self.unit in (POINTS, DAYS) else ""
        return f"{self._size(value, decimals)}{unit} {down if value < 0 else up}"


def _event(model: Model) -> str:
    """Name the outcome that a logistic or Poisson model counts."""
    assert model.formula.response_node is not None
    name = titled(model, model.formula.response_node)
    return f"{name} being {model.spec.outcomes[1]}" if model.spec.outcomes else name


def titled(model: Model, node: Node) -> str:
    """Return what sentences call an expression: its column's label if it has one, and a lag in words."""
    match node:
        case Call("lag", (inner,) | (inner, Number(1))) if len(node.children) == len(node.arguments):
            return f"the previous {titled(model, inner)}"
        case Call("lag", (inner, Number(steps))):
            return f"{titled(model, inner)} {counted(int(steps), 'step')} before"
    return model.recipe.labels.get(name_of(node), name_of(node))
