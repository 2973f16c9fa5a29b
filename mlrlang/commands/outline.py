"""This module holds what is known of a session from names and types alone.

Each command's `step` updates that outline as running the command would update the session.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mlrlang.commands.pipes import PIPE
from mlrlang.commands.session import Session
from mlrlang.commands.workspace import Workspace
from mlrlang.estimators.methods import METHODS
from mlrlang.syntax import label_of

if TYPE_CHECKING:
    from mlrlang.data.column import Field
    from mlrlang.estimators.methods import Method
    from mlrlang.expressions import Dataset
    from mlrlang.formula import Formula
    from mlrlang.model.model import Model
    from mlrlang.model.prediction.new_rows import Planned

MODEL_TABLES = ("coefficients", *(name for method in METHODS.values() for name in method.tables.split()))
"""A model's summary may have these tables, so they can be exported whenever there is a model."""

MODEL_VALUES = """
adj_r2 aic bic chisq chisq_p df_residual df_test equation f f_p formula level loglik n omitted r2 rmse sigma
sse terms
""" + " ".join(method.values for method in METHODS.values())
"""These name the values that a model's summary may have, under one method or another."""

Purpose = Literal["run", "rehearse", "edit"]
"""An outline serves a statement about to run, --check with the real rows, or an editor with none."""


def as_spelled(name: str, columns: Collection[str]) -> str:
    """Spell a typed name as the columns do, whatever its letter case. An unknown name is left as it is."""
    from mlrlang.expressions.names import matching

    return next(iter(matching(name, columns)), name)


@dataclass(frozen=True, eq=False)
class TableOutline:
    """A `TableOutline` knows a table's columns. What is None is unknown, and is taken on trust."""

    fields: Mapping[str, Field | None] | None = None
    dataset: Dataset | None = None
    """This is the table itself, if it is at hand."""
    origin: Dataset | None = None
    """This is the last real table from which it came, or the first rows of that.

    Completion reads its levels.
    """
    earlier: frozenset[str] = frozenset()
    """Columns have had these names since `origin`, and new rows may still use them."""
    split_since: bool = False
    """This says whether a split has been asked for since `origin`."""

    @classmethod
    def of(cls, dataset: Dataset) -> TableOutline:
        """Outline a table that is at hand."""
        return cls(dataset.fields, dataset, dataset)

    @classmethod
    def glimpsed(cls, first_rows: Dataset) -> TableOutline:
        """Outline a table from its first rows. A column that is empty in them may be of any type."""
        fields = first_rows.fields.items()
        return cls(
            {name: field if field.missing < first_rows.n_rows else None for name, field in fields},
            None,
            first_rows,
        )

    def lacks(self, role: str) -> bool:
        """Say whether the table is known to hold out no rows for this role, which is test or validation."""
        return self.origin is not None and not self.split_since and not getattr(self.origin, role)

    def with_fields(self, fields: Mapping[str, Field | None] | None) -> TableOutline:
        """Return the outline after a change of columns that has not really been made."""
        gone = {name for name in self.fields or () if name not in (fields or ())}
        return replace(self, fields=fields, dataset=None, earlier=self.earlier | gone)


@dataclass(frozen=True, eq=False)
class ModelOutline:
    """A `ModelOutline` knows a model's formula. What is None is unknown, and is taken on trust."""

    formula: Formula | None = None
    table: TableOutline = TableOutline()
    plan: Planned | None = None
    """This is the model itself, or its design and options without a solution."""
    method: Method | None = None
    opened: bool = False
    """This says whether the model came from a file, and so lacks the rows that it was fitted to."""
    searched: bool = False
    """This says whether a search may have dropped some of the terms."""
    candidates: Formula | None = None
    """This is the formula that the fit was given, from which a search may have chosen `formula`."""

    @classmethod
    def of(cls, model: Model) -> ModelOutline:
        """Outline a model that is at hand."""
        candidates = model.training.candidates.formula if model.training else None
        return cls(
            model.formula, plan=model, method=model.method, opened=not model.training, candidates=candidates
        )

    @property
    def inputs(self) -> Sequence[str]:
        """Return the columns that a prediction reads."""
        if self.plan:
            return self.plan.spec.inputs
        return replace(self.formula, response_node=None).variables if self.formula else ()

    @property
    def coefficients(self) -> Sequence[str]:
        """Return the coefficients' names, or those of the terms if the design is unknown."""
        if self.plan:
            return self.plan.spec.names
        terms = (*self.formula.terms, *self.formula.endogenous) if self.formula else ()
        return [label_of(term.node) for term in terms]


class Outline(Workspace[TableOutline, ModelOutline]):
    """An `Outline` stands for a session, and reaches files through the one that it was made from."""

    def __init__(self, session: Session, purpose: Purpose = "run") -> None:
        table, model = session.current_table, session.current_model
        super().__init__(TableOutline.of(table) if table else None, ModelOutline.of(model) if model else None)
        self.tables = {name: TableOutline.of(found) for name, found in session.tables.items()}
        self.models = {name: ModelOutline.of(found) for name, found in session.models.items()}
        self.session, self.purpose = session, purpose
        self.file = session.file
        self.to_print: frozenset[str] | None = frozenset()
        """These name the tables that the statements so far would print, if that is known."""
        self.to_write: frozenset[Path] = frozenset()
        """These are the files that they would write."""

    @property
    def printed(self) -> Collection[str]:
        """Return the names of the tables that have been printed, or would be."""
        of_model = MODEL_TABLES if self.current_model and self.purpose != "run" else ()
        return list(dict.fromkeys([*self.session.printed(), *sorted(self.to_print or ()), *of_model]))

    def is_to_come(self, name: str) -> bool:
        """Say whether a file cannot be read yet, as it is a pipe or the script itself writes it first."""
        if name == PIPE:
            return True
        path = self.file(name)
        return any(other == path.resolve() or other.match(str(path.absolute())) for other in self.to_write)
