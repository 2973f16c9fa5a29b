"""This module gives a verdict on each of a model's assumptions, as the result of `diagnose`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mlrlang.analysis.inference import independence, verdicts
from mlrlang.analysis.inference.common import blanked, no_residuals
from mlrlang.analysis.inference.evidence import (
    Evidence,
    Order,
    can_sort,
    least_squares_evidence,
    within_evidence,
)
from mlrlang.analysis.inference.method_verdicts import evidence_under_link, instrument_checks, method_checks
from mlrlang.analysis.inference.outliers import leverage_one_note
from mlrlang.analysis.inference.verdicts import Check
from mlrlang.expressions import Dataset, Rows, names
from mlrlang.expressions.index import directions_of
from mlrlang.formula import column_names
from mlrlang.model.linearised import linearised
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.inference.normality import SHAPIRO_ROWS
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node
from mlrlang.wording import counted

_MEASURES = {
    "linearity": "RESET",
    "variance": "Breusch-Pagan",
    "normality": "",
    "independence": "Durbin-Watson",
    "collinearity": "largest VIF",
    "influence": "largest Cook's",
    "size": "n / 5(p+2)",
}
_JUDGES = {
    "linearity": verdicts.linearity,
    "variance": verdicts.variance,
    "normality": verdicts.normality,
    "influence": verdicts.influence,
}
_FIELDS = ("check", "statistic", "p", "verdict", "advice", "measure", "size", "finding", "next")
_UNTESTABLE = Note(
    "untestable",
    "No test can detect an omitted variable. One that drives both the response and an input biases that "
    "input's coefficient, however good the residuals look.",
)


def diagnose(model: Model, order: Node | None = None, current: Dataset | None = None) -> Result:
    """Judge each assumption. `order` may also read columns that the `current` table has gained since."""
    order = order or _default_order(model)
    own = {} if model.method.minimises_squares else method_checks(model)
    linear = linearised(model, "diagnose")
    sorting = _sorting(linear, order, current) if order else None
    normality = "Shapiro-Wilk" if model.n <= SHAPIRO_ROWS else "Jarque-Bera"
    measures = {**_MEASURES, "normality": normality, **_other_measures(own)}
    checks = {"collinearity": verdicts.collinearity(linear), "size": verdicts.size(linear)}
    notes = []
    if linear.testable:
        evidence = _evidence(model, linear, sorting)
        if evidence:
            judges = {name: judge for name, judge in _JUDGES.items() if name not in own}
            checks.update({name: judge(linear, evidence) for name, judge in judges.items()})
            if (alone := evidence.leverage_one).count:
                notes.append(leverage_one_note(alone.count, alone.numbers))
        index = model.trained("diagnose").design.rows.index
        is_panel = not own and not order and index and index.group
        if evidence and evidence.durbin_watson and not is_panel:
            checks["independence"] = independence.by_durbin_watson(linear, evidence.durbin_watson, sorting)
        else:
            checks["independence"] = independence.within_groups(model, sorting)
            measures["independence"] = "neighbours' r"
        if sorting and (missing := int(sorting.key.missing().sum())):
            message = f"{unparse(sorting.node)} is missing in {counted(missing, 'row')}, which went last."
            notes.append(Note("unordered", message))
    else:
        notes.append(no_residuals(linear, "the errors cannot be checked"))

    checks.update(own)
    if model.formula.instruments:
        checks.update(instrument_checks(model))
        measures.update(strength="first-stage F", validity="Sargan")
    checks = {name: checks.get(name) or verdicts.untested("there are no residuals") for name in measures}
    return Result(
        {},
        {"checks": _table(model, checks, measures)},
        [*notes, _UNTESTABLE],
        title="Checks of the model's assumptions",
        closing=list(_advice(checks, is_least_squares=not own)),
        facts={"failures": [check.meaning for check in checks.values() if check.verdict == "fail"]},
    )


def _default_order(model: Model) -> Node | None:
    """Return the time of an index without groups, unless a table too large to sort is in that order."""
    design = model.trained("diagnose").design
    index = design.rows.index
    if not index or index.group or (not can_sort(design) and _in_time_order(design.rows)):
        return None
    return index.time


def _evidence(model: Model, linear: Model, order: Order | None) -> Evidence | None:
    """Test the residuals of a model, given its `linearised` form. Poisson fixed effects give None."""
    if model.family.link != "identity":
        return None if model.formula.fixed else evidence_under_link(model, order)
    if model.formula.fixed or model.formula.instruments:
        return within_evidence(model)
    return least_squares_evidence(linear, order)


def _table(model: Model, checks: Mapping[str, Check], measures: Mapping[str, str]) -> Grid:
    rows = [
        {
            "check": name,
            "measure": measures[name],
            "advice": f"{check.advice} Next: {check.next}",
            **vars(check),
        }
        for name, check in checks.items()
    ]
    printed = Grid.of_rows(
        ("check", "verdict", "finding", "measure", "statistic", "p"),
        rows,
        headings={"statistic": "Value"},
        styles={"statistic": "score"},
        footer="Rows are scaled by the square roots of their weights." if model.options.weights else None,
    )
    return Grid.of_rows(_FIELDS, rows, printed=blanked(printed, "statistic", "p"))


def _other_measures(own: Mapping[str, Check]) -> dict[str, str]:
    """Name the statistics of the checks that a method makes in its own way."""
    measures = dict.fromkeys(own, "")
    if "variance" in own and own["variance"].verdict != "untested":
        measures["variance"] = "dispersion"
    if "size" in own:
        measures["size"] = "events / 10p"
    return measures


def _sorting(model: Model, order: Node, current: Dataset | None) -> Order:
    """Resolve an order on the fitted rows, or on the `current` table if it reads a column made since."""
    rows = model.trained("diagnose").design.rows
    if current and current.table is rows.table:
        gained = current.fields.keys() - rows.fields.keys()
        node = names.resolve(order, {**rows.fields, **current.fields})
        if gained.intersection(name.name for name in column_names(node)):
            rows = replace(current.rows, mask=rows.mask)
    return Order(names.resolve(order, rows.fields), rows)


def _advice(checks: Mapping[str, Check], is_least_squares: bool) -> Iterator[str]:
    """Yield what each troubled check means and what to type, or else that all is well."""
    troubled = {name: check for name, check in checks.items() if check.verdict in ("warn", "fail")}
    # A few wild rows can set off any of the other checks, so they come first.
    for name, check in sorted(troubled.items(), key=lambda item: (item[0] != "influence", item[1].verdict)):
        yield f"{name.capitalize()}: {check.advice}"
        yield f"    {check.next}"
    if not troubled and checks["normality" if is_least_squares else "collinearity"].verdict == "ok":
        yield "Nothing calls for a change. To see for yourself:"
        plots = ["residuals", "qq"] if is_least_squares else ["residuals"]
        if is_least_squares and checks["influence"].verdict == "ok":  # Instruments have no such plot.
            plots.append("influence")
        yield "    " + "; ".join(f"plot {kind}" for kind in plots)


def _in_time_order(rows: Rows) -> bool:
    """Say whether the file's order is already that of the index's time, rising or falling."""
    timeline = rows.index.timeline if rows.index else None
    if timeline is None:
        return True
    return len(directions_of(timeline.ranks if rows.mask is None else timeline.ranks[rows.mask])) < 2
