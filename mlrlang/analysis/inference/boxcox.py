"""This module finds the power of the response that suits a model best, as the result of `boxcox`."""

from __future__ import annotations

from math import isnan
from statistics import NormalDist

from mlrlang.analysis.inference.common import confidence_labels
from mlrlang.digits import datum, fixed
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.model.prediction.units import transform_of
from mlrlang.result import Note, Result
from mlrlang.stats.inference.boxcox import WIDEST, PowerEstimate, likeliest, profile
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name

# The negative powers have a minus sign, so that a higher response stays higher.
_SIMPLE = {
    1.0: ("no change", "{bare}"),
    0.0: ("the logarithm", "log({bare})"),
    0.5: ("the square root", "sqrt({bare})"),
    -0.5: ("the reciprocal square root", "I(-1/sqrt({bare}))"),
    -1.0: ("the reciprocal", "I(-1/{operand})"),
    2.0: ("the square", "I({operand}^2)"),
    -2.0: ("the reciprocal square", "I(-1/{operand}^2)"),
}


def boxcox(model: Model, level: float | None = None) -> Result:
    """Estimate the power, and give the update for the nearest simple one."""
    level, response = level or model.options.level, model.formula.response
    found = best_power(model, level)
    power = simple_power(found)
    statement = update_to(model, power)
    notes = []
    if isnan(found.lower) or isnan(found.upper):
        message = f"The interval runs past the powers tried, from {-WIDEST:g} to {WIDEST:g}."
        hint = "a response that varies little beside its size looks alike under any power"
        notes.append(Note("undefined", message, hint))
    if power == 1:
        closing = [f"No simple power suits the model clearly better than {response} as it is."]
    else:
        closing = [
            f"The nearest simple power is {power:g}, {name_of_power(power)}. To fit it:",
            f"    {statement}",
        ]
    if not _allows(found, power) and abs(exact := round(found.estimate, 2)) < WIDEST and exact != power:
        closing += [f"The interval leaves out {power:g}. For the power {fixed(exact, 2)} itself:"]
        closing += [f"    {update_to(model, exact)}"]
    values = {"lambda": found.estimate, "lower": found.lower, "upper": found.upper, "level": level}
    return Result(
        {**values, "power": power, "update": statement},
        notes=notes,
        title=f"Box-Cox power of {response}",
        figures=[("lambda", "lower", "upper")],
        labels={"lambda": "Power", **confidence_labels(level)},
        closing=closing,
    )


def best_power(model: Model, level: float = 0.95) -> PowerEstimate:
    """Maximise the profile likelihood of a least-squares model, or say why it has none."""
    design, node = model.trained("boxcox").design, model.formula.response_node
    assert node is not None
    if model.formula.offsets:
        message = "boxcox cannot keep an offset, which is in the units of the response"
        raise MlrError("wrong-method", message, "make it a term, or take it from the response with let")
    if not model.testable:
        raise MlrError(
            "exact-fit", "the model fits exactly, so no power can suit it better", "use fewer terms"
        )
    lowest = min(design.scan(lambda matrix, _: matrix.dense[-1].min(initial=float("inf"))))
    if lowest <= 0:
        name = model.formula.response
        hint = f"shift it, as in update I({name} + {datum(1 - lowest)}) ~ ."
        if transform := transform_of(node):
            hint = f"ask it of the response as it was: update {unparse(transform.inner)} ~ .; boxcox"
        elif lowest == 0:
            hint = f"for counts and amounts with zeros: update . ~ . method=poisson; or {hint}"
        raise MlrError(
            "bad-response", f"boxcox needs a response above 0, and {name} falls to {datum(lowest)}", hint
        )
    drop = NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2
    return likeliest(profile(design.scan, model.solution.inverse, model.n), drop)


def _allows(found: PowerEstimate, power: float) -> bool:
    """Say whether the estimate's interval holds this power."""
    return not (power < found.lower or power > found.upper)


def simple_power(found: PowerEstimate) -> float:
    """Return 1 if the interval holds it, and else the simple power nearest to the estimate."""
    return 1.0 if _allows(found, 1) else min(_SIMPLE, key=lambda power: abs(power - found.estimate))


def name_of_power(power: float) -> str:
    """Name a simple power, as 'the logarithm'."""
    return _SIMPLE[power][0]


def update_to(model: Model, power: float) -> str:
    """Write the statement that fits a model again to this power of its response."""
    node = model.formula.response_node
    assert node is not None
    if power == 1:
        return "update . ~ ."
    if isinstance(node, Call) and node.function == "I":
        node = node.children[0]
    bare = unparse(node)
    operand = bare if isinstance(node, Name | Call) else f"({bare})"
    if power in _SIMPLE:
        return f"update {_SIMPLE[power][1].format(bare=bare, operand=operand)} ~ ."
    return f"update I({'' if power > 0 else '-1/'}{operand}^{abs(power):g}) ~ ."
