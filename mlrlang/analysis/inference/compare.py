"""This module sets models side by side, with their scores and the tests between nested ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import isclose, isinf, isnan, nan
from typing import Any

from mlrlang.analysis.inference import nesting
from mlrlang.analysis.inference.common import blanked, no_residuals, no_robust_test, robust_errors
from mlrlang.analysis.inference.common_rows import on_common_rows
from mlrlang.analysis.inference.paper import PaperOptions, column_labels, estimates
from mlrlang.analysis.selection.replaying import accuracy_on
from mlrlang.model.model import Model
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.baseline import passing_where
from mlrlang.model.summary import brief_formula
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.distributions import f_p
from mlrlang.wording import either, listed

_MEASURES = ("r2", "adj_r2", "sigma")
_TESTS = ("r2_change", "df", "f", "chisq", "p", "validation_rmse")
_FIELDS = ("name", "formula", "n", "k", *_MEASURES, "aic", "bic", *_TESTS)


@dataclass(frozen=True, eq=False)
class _Entry:
    """An `_Entry` is a named model, whose fingerprint is taken at most once."""

    name: str
    model: Model

    @cached_property
    def fingerprint(self) -> nesting.Fingerprint | None:
        return nesting.fingerprint(self.model)

    def differs_from(self, other: _Entry) -> str | None:
        return nesting.difference(other.model, self.model, (other.fingerprint, self.fingerprint))


def compare(models: Sequence[tuple[str, Model]], layout: PaperOptions, common_rows: bool = False) -> Result:
    """Give the table of estimates, and each model's scores and its test against the one before it."""
    notes: list[Note] = []
    if common_rows:
        models, notes = on_common_rows(models)
    paper = estimates(models, layout)
    entries = [_Entry(name, model) for name, model in models]
    rows: list[dict[str, Any]] = [
        {
            **model.figures,
            "name": name,
            "formula": str(model.formula),
            "n": model.n,
            "k": model.n - model.residual_df,
            "f": nan,
            "chisq": nan,
        }
        for name, model in models
    ]
    for (above, before), (entry, row) in pairwise(zip(entries, rows, strict=True)):
        if not entry.differs_from(above) and entry.model.estimator == above.model.estimator:
            row["r2_change"] = row.get("r2", nan) - before.get("r2", nan)
    notes += [*_blank_scores(entries, rows), *_test(entries, rows), *_validate(entries, rows)]

    optional = ("aic", "bic", *_TESTS)
    unused = [field for field in optional if all(isnan(row.get(field, nan)) for row in rows)]
    grid = Grid.of_rows(
        [field for field in _FIELDS if field != "chisq" or field not in unused],
        rows,
        hidden=("n", *_MEASURES, *unused),
        spare=("k", "df"),
        styles={"name": "data"},
        headings={"name": ""},
        footer=_how_tested(entries, rows),
    )
    brief = replace(grid, columns={**grid.columns, "formula": [brief_formula(model) for _, model in models]})
    beside = blanked(brief, *(field for field in optional if field not in unused))
    # Exported, it has no table of estimates above it to give each model's rows and R².
    measured = all("r2" in row for row in rows)
    alone = replace(beside, hidden=("adj_r2", "sigma", *unused)) if measured else beside
    grid = replace(grid, hidden=(), printed=alone, abridged=beside)
    labels = column_labels([model for _, model in models])
    tables = {"estimates": paper, "models": grid}
    return Result({}, tables, notes, title="Comparison of models", column_labels=labels)


def _how_tested(entries: Sequence[_Entry], rows: Sequence[dict[str, Any]]) -> str | None:
    """Write the footer that names the tests, if any was made."""
    tested = [entry.model for entry, row in zip(entries, rows, strict=True) if not isnan(row.get("p", nan))]
    if not tested:
        return None
    if not all(model.method.is_least_squares for model in tested):
        kinds = {"likelihood-ratio" if _has_likelihood(model) else "Wald" for model in tested}
        return f"Each model is tested against the one above it, by a {either(sorted(kinds))} test."
    footer = "F tests each model against the one above it"
    run = any(row.get("df") and following.get("df") for row, following in pairwise(rows))
    if run and not any(robust_errors(entry.model) for entry in entries):
        return f"{footer}, with the sigma of the largest that holds both."
    return f"{footer}."


def _has_likelihood(model: Model) -> bool:
    """Say whether a model is tested by likelihood ratio. Robust errors say that it is not to be trusted."""
    return model.family.name != "gaussian" and not robust_errors(model)


def _blank_scores(entries: Sequence[_Entry], rows: Sequence[dict[str, Any]]) -> Iterator[Note]:
    """Blank the AIC and BIC of models that do not compare with the first, and yield a note for each cause."""
    first, causes = entries[0], defaultdict(list)
    for entry, row in zip(entries[1:], rows[1:], strict=True):
        if cause := entry.differs_from(first):
            row.update(aic=nan, bic=nan)
            causes[cause].append(entry.name)
    for cause, names in causes.items():
        subject = names[0] if len(names) == 1 else f"each of {listed(names)}"
        message = (
            f"Unlike {first.name}, {subject} {cause}, so AIC, BIC and F are left blank, and R² and "
            "sigma do not rank the two."
        )
        hint = None
        if cause == nesting.OTHER_ROWS:
            hint = "to fit them again on the rows that they share, add rows=common"
        elif cause == nesting.OTHER_METHOD and first.model.training:
            dataset = first.model.training.lineage.dataset
            hint = None if dataset.validation else "to rank them, put split validation=0.2 before the fits"
        yield Note("not-comparable", message, hint)


def _test(entries: Sequence[_Entry], rows: Sequence[dict[str, Any]]) -> Iterator[Note]:
    """Write each model's test against the one above it into its row, and yield notes on those without one."""
    # Each model with a test has 1 if it is larger than the one above it, and else -1.
    directions: dict[int, int] = {}
    for at, (above, entry) in enumerate(pairwise(entries), 1):
        if cause := _obstacle(above, entry):
            if not entry.differs_from(above) or not any(e.differs_from(entries[0]) for e in (above, entry)):
                kind = "F test" if entry.model.method.is_least_squares else "test"
                yield Note("not-nested", f"No {kind} of {entry.name} against {above.name}: {cause}.")
        else:
            directions[at] = 1 if entry.model.rank > above.model.rank else -1

    for at, step in directions.items():
        smaller, larger = (entry.model for entry in entries[at - 1 : at + 1][::step])
        df, df_residual = larger.rank - smaller.rank, larger.test_df
        if _has_likelihood(larger):
            f = max(smaller.figures["deviance"] - larger.figures["deviance"], 0) / df
        elif robust_errors(larger) or not larger.method.is_least_squares:
            f = nesting.wald_f(smaller, larger)
        else:
            # As in R's anova, a run of growing or shrinking models shares the error variance of its largest.
            end = at
            while directions.get(end + step) == step:
                end += step
            largest = entries[end - (1 if step < 0 else 0)].model
            judge = largest if largest.testable else larger
            f = max(smaller.sse - larger.sse, 0) / df / judge.variance if judge.testable else nan
            df_residual = judge.residual_df
        rows[at].update({"chisq": f * df} if isinf(df_residual) else {"f": f})
        rows[at].update(df=df, p=float(f_p(f, df, df_residual)))
        if isnan(f):
            what = f"{entries[at].name} against {entries[at - 1].name}"
            if larger.testable:
                yield no_robust_test(larger, what)
            else:
                yield no_residuals(larger, f"there is no test of {what}")


def _obstacle(above: _Entry, entry: _Entry) -> str | None:
    """Say why two models have no test, if they have none."""
    if cause := entry.differs_from(above):
        return f"it {cause}"
    if not above.fingerprint or not entry.fingerprint:
        return "a saved model holds no rows to show that they are nested"
    if above.fingerprint.weights != entry.fingerprint.weights:
        return "their weights differ"
    smaller, larger = sorted((above.model, entry.model), key=lambda model: model.rank)
    if cause := nesting.other_estimation(smaller, larger):
        return cause
    if smaller.rank == larger.rank:
        return "they have equally many coefficients, so go by AIC or BIC"
    if nesting.shares_columns(smaller, larger):
        return None
    if not larger.method.is_least_squares:
        return "for this method, the larger must have all the smaller's terms"
    if not all(model.trained("compare").design.rows.table.in_memory for model in (smaller, larger)):
        return "for a table read in blocks, the larger must have all the smaller's terms"
    if not nesting.spans(smaller, larger):
        return "neither is a special case of the other, so go by AIC or BIC"
    if robust_errors(larger):
        return "with robust errors, the larger must have all the smaller's terms"
    return None


def _validate(entries: Sequence[_Entry], rows: Sequence[dict[str, Any]]) -> Iterator[Note]:
    """Write each model's RMSE on the validation rows into its row.

    Models fitted to different rows still compare here, so long as they predict the same values. A note names
    any that do not.
    """
    first: tuple[str, Accuracy] | None = None
    unlike = []
    for entry, row in zip(entries, rows, strict=True):
        model = entry.model
        if not (held_out := model.training and model.training.lineage.dataset.validation):
            continue
        accuracy = accuracy_on(model, passing_where(model, held_out))
        first = first or (entry.name, accuracy)
        one, other = first[1].actual, accuracy.actual
        if one.n == other.n and all(map(isclose, (one.squares, one.high), (other.squares, other.high))):
            row["validation_rmse"] = accuracy.values["rmse"]
        elif one.n:
            unlike.append(entry.name)
    if first and unlike:
        message = (
            f"No validation RMSE for {listed(unlike)}: the values predicted are not those of {first[0]}."
        )
        yield Note("not-comparable", message)
