"""This module makes the joint test of linear restrictions on the coefficients, which needs no rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isinf, isnan, nan, sqrt

import numpy as np

from mlrlang.analysis.inference.common import (
    confidence_labels,
    doubts,
    most_tested,
    no_residuals,
    no_robust_test,
    robust_errors,
)
from mlrlang.analysis.inference.conditions import conditional_notes
from mlrlang.design.spec import Spec
from mlrlang.digits import datum
from mlrlang.errors import MlrError, did_you_mean
from mlrlang.model.fit import MOST_TESTED
from mlrlang.model.model import Model
from mlrlang.result import Note, Result
from mlrlang.stats import triangular
from mlrlang.stats.covariance import selecting
from mlrlang.stats.distributions import f_p
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Chain, Name, Node, Number, Text, Unary
from mlrlang.wording import counted, listed

Restriction = tuple[Node, Node]
"""A restriction is the two sides of an equation."""


def restrict(model: Model, restrictions: Sequence[Restriction], level: float | None = None) -> Result:
    """Test the restrictions jointly. A single one also gets its estimate and interval."""
    rows = _RestrictionReader(model).read(restrictions)
    independent = _independent(rows)
    combinations, df = independent[:, :-1], len(independent)
    distances = combinations @ model.fit.coefficients + independent[:, -1]
    robust = robust_errors(model)
    possible = model.testable and (not robust or df <= most_tested(model))
    f = model.covariance.wald(combinations, distances) if possible else nan
    values = {"f": f, "df": df, "df_residual": model.test_df, "p": float(f_p(f, df, model.test_df))}
    figures, labels = [["f", "p"], ["df", "df_residual"]], {}
    if isinf(model.test_df):
        values, figures = {"chisq": f * df, "df": df, "p": values["p"]}, [["chisq", "p", "df"]]

    text = [f"With errors {robust}."] if robust else []
    if df == 1:
        level = level or model.options.level
        estimate = float(distances[0])
        se = sqrt(abs(model.covariance.of(combinations)[0, 0])) if model.testable else nan
        margin = model.critical_t(level) * se
        values.update(estimate=estimate, se=se, lower=estimate - margin, upper=estimate + margin, level=level)
        figures[:0] = [["estimate", "se"], ["lower", "upper"]]
        labels = confidence_labels(level)
        text.insert(
            0, f"The estimate is that of {_written(model, independent[0])}, which the restriction puts at 0."
        )
    if model.test_df != model.residual_df:
        labels["df_residual"] = "df of tests"
    said = [" = ".join(label_of(side) for side in sides) for sides in restrictions]
    tested = [at for at, columns in enumerate(model.spec.slices) if combinations[:, columns].any()]
    notes = [*_notes(model, f, len(rows) - df), *conditional_notes(model.spec, tested)]
    title = f"Test of {listed(said, 6)}"
    paragraphs = [" ".join(text)] if text else []
    return Result(values, {}, notes, paragraphs, title=title, figures=figures, labels=labels)


@dataclass(frozen=True)
class _RestrictionReader:
    """A `_RestrictionReader` turns equations into the rows [L c] of the hypothesis L b + c = 0."""

    model: Model

    def read(self, restrictions: Sequence[Restriction]) -> np.ndarray:
        """Return a row for each equation, or one for each column of a whole term that is set to 0."""
        rows: list[np.ndarray] = []
        for left, right in restrictions:
            if (columns := self._term(left)) is not None and not self._linear(right).any():
                self._check_size(len(rows) + len(columns), left)
                rows.extend(selecting(columns, self.model.spec.width + 1))
                continue
            self._check_size(len(rows) + 1, left)
            with np.errstate(all="ignore"):
                row = self._linear(left) - self._linear(right)
            if not np.isfinite(row).all():
                raise _bad("this restriction holds a number that is infinite or undefined", left)
            if not row[:-1].any():
                raise _bad("this restriction says nothing about any coefficient", left)
            rows.append(row)
        return np.array(rows)

    def _check_size(self, count: int, node: Node) -> None:
        if count > MOST_TESTED:
            message = f"test takes at most {MOST_TESTED:,} restrictions at once"
            raise MlrError("limit", message, "anova tests a whole term of any size", node.span)

    def _linear(self, node: Node) -> np.ndarray:
        """Return an expression's weight on each coefficient, followed by its constant."""
        row = np.zeros(self.model.spec.width + 1)
        match node:
            case Number(value):
                row[-1] = value
            case Name(name) | Text(name):
                row[self._column(name, node)] = 1
            case Unary("+" | "-" as sign, operand):
                row = self._linear(operand) * (-1 if sign == "-" else 1)
            case Chain(operands, operators):
                row = self._linear(operands[0])
                for operator, operand in zip(operators, operands[1:], strict=True):
                    row = _combined(row, operator, self._linear(operand), node)
            case _:
                raise _not_linear(node)
        return row

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        spellings = defaultdict(list)
        for column, name in enumerate(self.model.spec.names):
            spellings[folded(name)].append(column)
        if self.model.formula.intercept:
            spellings.setdefault("intercept", [0])
        return dict(spellings)

    def _matches(self, name: str) -> list[int]:
        found = self._spellings.get(folded(name), [])
        return [column for column in found if self.model.spec.names[column] == name] or found

    def _term(self, node: Node) -> np.ndarray | None:
        """Return the estimated columns of the term so named, unless a coefficient has that name too."""
        if not isinstance(node, Name | Text):
            return None
        name, spec = node.name if isinstance(node, Name) else node.value, self.model.spec
        if self._matches(name):
            return None
        for term, columns in zip(spec.terms, spec.slices, strict=True):
            if folded(str(term.term)) == folded(name):
                self._require_finite(columns, name, node)
                kept = columns.start + np.flatnonzero(self.model.fit.kept[columns])
                if not len(kept):
                    raise _aliased(name, node)
                return kept
        return None

    def _require_finite(self, columns: slice, name: str, node: Node) -> None:
        fit = self.model.fit
        if not np.isfinite(fit.estimates[columns][fit.kept[columns]]).all():
            message = f"separation leaves {name} without a finite estimate, so Wald's test says nothing of it"
            raise MlrError("separation", message, "test its term by a likelihood ratio: anova", node.span)

    def _column(self, name: str, node: Node) -> int:
        names, found = self.model.spec.names, self._matches(name)
        if len(found) == 1:
            self._require_finite(slice(found[0], found[0] + 1), name, node)
            if not self.model.fit.kept[found[0]]:
                raise _aliased(name, node)
            return found[0]
        if found:
            hint = f"type it exactly, in backticks: {listed(names[column] for column in found)}"
            raise MlrError("ambiguous-column", f"{name} could mean several coefficients", hint, node.span)
        if (columns := self._term(node)) is not None:
            hint = f"name one of {listed((names[column] for column in columns), 4)}, or write {name} = 0"
            raise MlrError("unknown-coefficient", f"{name} is a term, not a coefficient", hint, node.span)
        raise unknown_coefficient(name, node, names, self.model.spec)


def unknown_coefficient(name: str, node: Node, names: Sequence[str], spec: Spec | None) -> MlrError:
    """Make the error for a name that is none of the `names`. The design is not always known before a fit."""
    hint = _slip(name, names, spec) or did_you_mean(name, names[:2_000])
    otherwise = f"the coefficients are {listed(names, 8)}" if names else "this model has none"
    return MlrError("unknown-coefficient", f"no coefficient is named {name}", hint or otherwise, node.span)


def _slip(name: str, names: Sequence[str], spec: Spec | None) -> str | None:
    """Say what to type, if an unknown name is a reference level or comes of a slip in the syntax."""
    if " " in name and set(name.split()) <= {*names, *map(str, spec.formula.terms if spec else ())}:
        return f"put commas between them: test {', '.join(name.split())}"
    for variable in spec.used if spec else ():
        if variable.levels and folded(name) == folded(f"{variable.label}[{variable.levels[0]}]"):
            return f"{variable.levels[0]} is the level that the others are measured from: write 0 for it"
    known = {"intercept", *map(folded, names)}
    if (before := name.removesuffix(" level")) != name and folded(before) in known:
        return f"an option follows a whole equation: {before} = 0 level=0.9"
    number, _, rest = name.partition(" ")
    if number[:1].isdigit() and folded(rest) in known:
        return f"multiply with a star: {number}*{rest}"
    return None


def folded(name: str) -> str:
    """Strip a coefficient's name of the blanks, quotes and letter case that may be typed either way."""
    return "".join(name.split()).replace("`", "").replace("'", '"').casefold()


def _combined(left: np.ndarray, sign: str, right: np.ndarray, node: Node) -> np.ndarray:
    """Apply an operator to two linear expressions, or refuse if the result would not be linear."""
    left_constant, right_constant = not left[:-1].any(), not right[:-1].any()
    if sign in ("+", "-"):
        return left + right if sign == "+" else left - right
    if sign == "*" and (left_constant or right_constant):
        return left[-1] * right if left_constant else left * right[-1]
    if sign == "/" and right_constant:
        return left / right[-1]
    if sign == "^" and left_constant and right_constant:
        return np.append(left[:-1], left[-1] ** right[-1])
    raise _not_linear(node)


def _independent(rows: np.ndarray) -> np.ndarray:
    """Leave out the restrictions that follow from earlier ones, and refuse any that contradict them."""
    used = rows[:, :-1][:, rows[:, :-1].any(axis=0)]
    sizes = np.abs(used).max(axis=1)
    used, constants = used / sizes[:, None], rows[:, -1] / sizes
    upper = triangular.reduce_rows(np.vstack([used, np.zeros(used.shape[1])]))
    triangle, _ = triangular.from_factor(upper)
    null = np.where(np.abs(triangle.null) > 1e-12, triangle.null, 0)
    if (np.abs(null @ constants) > 1e-9 * (np.abs(null) @ np.abs(constants))).any():
        raise MlrError("bad-argument", "these restrictions contradict each other", "test them one at a time")
    return rows[triangle.kept]


def _written(model: Model, row: np.ndarray) -> str:
    """Write a row [L c] as an expression in the coefficients' names."""
    parts = []
    for column in np.flatnonzero(row):
        size, name = abs(row[column]), model.spec.names[column] if column < model.spec.width else ""
        term = name if size == 1 and name else f"{datum(size)} {name}".rstrip()
        parts.append(f"{'-' if row[column] < 0 else '+'} {term}")
    return " ".join(parts).removeprefix("+ ")


def _notes(model: Model, f: float, redundant: int) -> Iterator[Note]:
    if redundant:
        yield Note("redundant", f"Left out {counted(redundant, 'restriction')} that the others imply.")
    if not model.testable:
        yield no_residuals(model, "there is no test")
    elif isnan(f):
        yield no_robust_test(model, "these restrictions")
    else:
        yield from doubts(model, of_tests=True)


def _bad(message: str, node: Node) -> MlrError:
    return MlrError("bad-argument", message, "write one such as a = 0, or a = 2*b", node.span)


def _not_linear(node: Node) -> MlrError:
    if isinstance(node, Chain) and node.operators[0] in ("<", "<=", ">", ">="):
        hint = "test it with =, and halve p if the estimate is on the side that you expected"
        return MlrError(
            "not-linear", "a restriction is an equation, and tests are two-sided", hint, node.span
        )
    hint = "add and subtract coefficients, and multiply them by numbers only: for a/b = 2 write a = 2*b"
    return MlrError("not-linear", "this is not linear in the coefficients", hint, node.span)


def _aliased(name: str, node: Node) -> MlrError:
    message = f"{name} has no estimate to test: other columns already hold the same information"
    return MlrError("aliased", message, "summary shows the coefficients that have one", node.span)
