"""This module finds the rows that pull on a fit, and fits the model again without them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np

from mlrlang.analysis.inference.common import no_residuals
from mlrlang.digits import fixed, significant
from mlrlang.errors import MlrError
from mlrlang.estimators.robust import WEIGHED_DOWN
from mlrlang.model.fit import without_rows
from mlrlang.model.model import Model
from mlrlang.model.observations import observations, observe
from mlrlang.model.summary import summary
from mlrlang.parallel import Answer
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.influence import Observations
from mlrlang.wording import counted, numbered

STUDENTIZED = 3.0
"""By default, rule=studentized picks the residuals that lie beyond this."""
_SHOWN_BESIDE_FIT = 10


@dataclass(frozen=True)
class OutlierRule:
    """An `OutlierRule` says which rows are outliers. Replayed in a fold, it removes that fold's own."""

    name: str = "mean"
    above: float | None = None
    """This threshold replaces the rule's own."""

    @property
    def measure(self) -> str:
        """Name the measure of a row whose size the rule sets against its threshold."""
        return "studentized" if self.name == "studentized" else "cooks"

    def replay(self, model: Model) -> Model:
        """Fit again without the rows that this rule picks in the model."""
        return without_rows(model, _find(model, self).cells["row"] - 1, self)

    def describe(self, threshold: float) -> str:
        """Say which rows it picks."""
        if self.name == "studentized":
            return f"a studentized residual beyond ±{significant(threshold)}"
        source = " (3 times its mean)" if self.name == "mean" else " (4/n)"
        return f"Cook's distance over {significant(threshold)}{source if self.above is None else ''}"


@dataclass(frozen=True, eq=False)
class _Flagged:
    """`_Flagged` rows are those that a rule picked, with their measures of influence as `cells`."""

    threshold: float
    cells: dict[str, np.ndarray]
    leverage_one: np.ndarray
    """These are the numbers of the rows whose leverage is 1."""

    def __len__(self) -> int:
        return len(self.cells["row"])


def outliers(model: Model, rule: OutlierRule) -> Result:
    """List the rows that a rule picks, or those that a robust fit weighed down."""
    if "weighed_down" in model.fit.figures:
        return _weighed_down(model, rule)
    found = _find(model, rule)
    closing = ["Check these rows for errors first. To fit again without them:", f"    {_removing(rule)}"]
    return Result(
        {"threshold": found.threshold, "count": len(found)},
        {"outliers": _worst_first(found.cells, rule.measure)},
        list(_notes(model, found)),
        [_count(model, found, rule) + "."] if found.threshold >= 0 else [],
        title="Outliers",
        figures=(),
        closing=closing if len(found) else (),
    )


def remove_outliers(model: Model, rule: OutlierRule) -> tuple[Model, Result]:
    """Fit again without the rows that a rule picks, and show what moved."""
    model.require("outliers remove", "least-squares")
    found = _find(model, rule)
    refitted = without_rows(model, found.cells["row"] - 1, rule)
    result, notes = summary(refitted), list(_notes(model, found))
    removed = _worst_first(found.cells, rule.measure, most_rows=_SHOWN_BESIDE_FIT)
    tables = {"outliers": removed, "moved": _moved(model, refitted)}
    text = "No row was removed."
    if len(found):
        before, after = model.figures, refitted.figures
        text = f"{_count(model, found, rule)}."
        if refitted.testable and np.isfinite([before.get("r2", np.nan), after.get("r2", np.nan)]).all():
            text += f" The new fit takes sigma from {significant(before['sigma'])} to "
            text += f"{significant(after['sigma'])}, and R² from {fixed(before['r2'], 4)} to "
            text += f"{fixed(after['r2'], 4)}."
        message = "Leaving out the worst rows makes any fit look better, and its standard errors too small."
        notes.append(
            Note("outliers-removed", message, "for the error on unseen rows, outliers too: validate")
        )
        notes += [note for note in result.notes if note.code != "outliers-removed"]
    else:
        tables["moved"], notes = replace(tables["moved"], shown=False), [*notes, *result.notes]
    return refitted, replace(
        result,
        values={**result.values, "threshold": found.threshold, "count": len(found)},
        tables={**tables, **result.tables},
        text=[text],
        notes=list({note.code: note for note in notes}.values()),
    )


def _weighed_down(model: Model, rule: OutlierRule) -> Result:
    """List the rows to which a robust fit gave little weight."""
    if rule.name != "mean" or rule.above is not None:
        message = "a robust fit picks its own outliers, so it takes no rule= or above="
        raise MlrError("wrong-method", message, "write outliers, or first update . ~ . method=ols")

    def pick(found: Observations) -> np.ndarray:
        weights = model.fit.robustness(found.weighted_residual)
        return np.array([found.rows + 1, found.fitted, found.residual, weights])[:, weights < WEIGHED_DOWN]

    rows, fitted, residual, weights = np.hstack(list(_each(model, pick)))
    cells = {"row": rows.astype(int), "fitted": fitted, "residual": residual, "weight": weights}
    table = _worst_first(cells, "residual", headings={"weight": "Weight"}, styles={"weight": "ratio"})
    which = _so_many_rows(model, len(rows))
    return Result(
        {"threshold": WEIGHED_DOWN, "count": len(rows)},
        {"outliers": table},
        text=[f"{which} got a weight under {WEIGHED_DOWN:g}, where a row on the fit gets 1."],
        title="Rows weighed down",
        figures=(),
        closing=["The estimates do not rest on them, but check them for errors."] if len(rows) else (),
    )


def leverage_one_note(count: int, numbers: list[int]) -> Note:
    """Return the note on the rows that the fit passes through, given the `numbers` of the first few."""
    rows = numbered("Row", numbers, count)
    return Note(
        "leverage-one",
        f"{rows} {'has' if count == 1 else 'have'} leverage 1: the fit passes through such a row "
        "whatever its response, so it has no Cook's distance.",
        "the usual cause is a level with a single row",
    )


def _each(model: Model, task: Callable[[Observations], Answer]) -> Iterator[Answer]:
    """Run a task on each block's observations. In memory they are one block, which the model keeps."""
    if model.trained("outliers").design.rows.table.in_memory:
        return iter([task(observations(model, "outliers"))])
    return observe(model, lambda found, *_: task(found))


def _threshold(model: Model, rule: OutlierRule) -> float:
    if rule.above is not None:
        return rule.above
    if rule.name != "mean":
        return STUDENTIZED if rule.name == "studentized" else 4 / model.n

    def sums(found: Observations) -> np.ndarray:
        cooks = found.cooks[np.isfinite(found.cooks)]
        return np.array([cooks.sum(), len(cooks)])

    total, count = np.asarray(sum(_each(model, sums))).tolist()
    return 3 * total / count if count else nan


def _find(model: Model, rule: OutlierRule) -> _Flagged:
    threshold = _threshold(model, rule)

    def pick(found: Observations) -> tuple[dict[str, np.ndarray], np.ndarray]:
        cells = {
            "row": found.rows + 1,
            "leverage": found.leverage,
            "studentized": found.studentized,
            "cooks": found.cooks,
        }
        flagged = np.abs(cells[rule.measure]) > threshold
        return {name: values[flagged] for name, values in cells.items()}, cells["row"][found.leverage_one]

    parts, leverage_one = zip(*_each(model, pick), strict=True)
    cells = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return _Flagged(threshold, cells, np.concatenate(leverage_one))


def _so_many_rows(model: Model, count: int) -> str:
    return f"{count:,} of {counted(model.n, 'row')}" if count else "No row"


def _count(model: Model, found: _Flagged, rule: OutlierRule) -> str:
    verb = "have" if len(found) > 1 else "has"
    return f"{_so_many_rows(model, len(found))} {verb} {rule.describe(found.threshold)}"


def _removing(rule: OutlierRule) -> str:
    statement = "outliers remove" if rule.name == "mean" else f"outliers remove rule={rule.name}"
    return statement if rule.above is None else f"{statement} above={rule.above}"


def _worst_first(cells: dict[str, np.ndarray], measure: str, **look: Any) -> Grid:
    """Make a table that programs get in file order, and that people see with the largest `measure` first."""
    order = np.argsort(-np.abs(cells[measure]), kind="stable")
    return Grid(cells, printed=Grid({name: values[order] for name, values in cells.items()}, **look))


def _moved(model: Model, refitted: Model) -> Grid:
    """Make the table of how far each coefficient moved when the outliers were removed.

    A coefficient measured from a first level that has gone is a new one, whatever its name, and is left
    blank.
    """
    spec = refitted.spec
    places = {name: place for place, name in enumerate(spec.names)}
    firsts = {variable.node: (variable.levels or ("",))[0] for variable in model.spec.used}
    changed = {each.node for each in spec.used if each.levels and each.levels[0] != firsts[each.node]}
    estimates = np.append(refitted.coefficients["estimate"], nan)
    for term, columns in zip(spec.terms, spec.slices, strict=True):
        if changed.intersection(term.term.expressions):
            estimates[columns] = estimates[: spec.formula.intercept] = nan
    before, se = model.coefficients["estimate"], model.coefficients["se"]
    after = estimates[[places.get(name, -1) for name in model.spec.names]]
    with np.errstate(invalid="ignore"):  # Both may be infinite.
        shift = (after - before) / np.where(se > 0, se, nan)
    return Grid(
        {"name": model.spec.names, "before": before, "after": after, "shift": shift},
        "What moved",
        headings={"before": "Before", "after": "After", "shift": "Shift in std. errors"},
        styles={"before": "brief", "after": "brief", "shift": "score"},
    )


def _notes(model: Model, found: _Flagged) -> Iterator[Note]:
    if not model.testable:
        yield no_residuals(model, "no row stands out")
    elif not model.rank:
        message = "A model with no coefficients has no Cook's distances."
        yield Note("undefined", message, "use outliers rule=studentized")
    elif count := len(found.leverage_one):
        yield leverage_one_note(count, found.leverage_one[:5].tolist())
