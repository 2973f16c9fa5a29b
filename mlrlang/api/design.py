"""Design matrices, for tools that bring their own estimator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlrlang.api.result import warn_of_lost_rows
from mlrlang.api.tables import index_of, use_data
from mlrlang.commands.session import Session
from mlrlang.data.column import Kind
from mlrlang.data.table import Block
from mlrlang.design.binding import bind, design_for
from mlrlang.design.spec import INTERCEPT, Spec
from mlrlang.design.variable import MISSING, UNSEEN
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows
from mlrlang.formula import Formula, parse_formula_tree
from mlrlang.model.fit_notes import omitted
from mlrlang.model.prediction.new_rows import adapter
from mlrlang.model.prediction.scoring import unseen_levels
from mlrlang.result import Note
from mlrlang.wording import listed

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 2_000_000_000


class DesignSpec:
    """What a formula learned from its rows. It pickles, provided that the host's functions do."""

    def __init__(self, spec: Spec, kinds: Mapping[str, Kind]) -> None:
        self._spec, self._kinds = spec, kinds

    @property
    def formula(self) -> Formula:
        return self._spec.formula

    @property
    def columns(self) -> list[str]:
        return list(self._spec.names)

    def transform(self, data: Any) -> pd.DataFrame:
        """Every row, in the same coding. A term with a missing input is NaN; an unseen level raises."""
        rows = _rows(data)[0]
        adapters = (adapter(rows, name, kind, strict=True) for name, kind in self._kinds.items())
        steps = tuple(filter(None, adapters))
        return _framed(self._spec, replace(rows, steps=steps), index_of(data))

    def __repr__(self) -> str:
        return f"DesignSpec({str(self.formula)!r})"


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    X: pd.DataFrame
    """Floats, for the rows in which nothing is missing."""
    y: pd.Series | None
    offset: pd.Series | None
    assign: list[str]
    """The term of each column of X."""
    spec: DesignSpec
    notes: list[Note]


def design_matrix(
    formula: str | Formula, data: Any, functions: Mapping[str, Callable[..., Any]] | None = None
) -> DesignMatrix:
    """The columns of R's model.matrix. `functions` get whole NumPy columns, and win over built-in ones."""
    import pandas as pd

    rows, notes = _rows(data)
    tree = parse_formula_tree(formula) if isinstance(formula, str) else formula.tree
    design, more = design_for(bind(tree, rows.fields, functions or ()), rows, host=functions)
    spec, lost = design.spec, rows.n_rows - design.rows.n_rows
    notes += [*more, *([omitted(design, lost)] if lost else [])]
    warn_of_lost_rows(notes)
    matrix = _framed(spec, design.rows, index_of(data))

    def series(values: Callable[[Block], Any], name: str | None) -> pd.Series:
        blocks = design.rows.map(values, design.columns, block_rows=_block_rows(spec, rows))
        return pd.Series(np.concatenate(list(blocks)), matrix.index, name=name, copy=False)

    return DesignMatrix(
        matrix,
        series(spec.response, spec.formula.response) if spec.formula.response_node else None,
        series(spec.offset, "offset") if spec.formula.offsets else None,
        [INTERCEPT] * spec.formula.intercept
        + [str(term.term) for term in spec.terms for _ in range(term.width)],
        DesignSpec(spec, {name: rows.fields[name].kind for name in spec.inputs}),
        notes,
    )


def _rows(data: Any) -> tuple[Rows, list[Note]]:
    session = Session()
    notes = use_data(session, data)
    session.table.rows.require_in_memory("a design matrix")
    return session.table.rows, notes


def _block_rows(spec: Spec, rows: Rows) -> int:
    return max(rows.table.n_rows, 1) if spec.evaluator.host else 65_536


def _framed(spec: Spec, rows: Rows, index: Any) -> pd.DataFrame:
    import pandas as pd

    if spec.width * rows.n_rows > _MOST_CELLS:
        message = f"{rows.n_rows:,} rows of {spec.width:,} columns pass the limit of {_MOST_CELLS:,} cells"
        raise MlrError("limit", message, "mlrlang.fit takes large factors without writing them out")
    columns, positions = np.zeros((spec.width, rows.n_rows)), rows.positions()

    def write(block: Block) -> None:
        """The table is in memory, so the threads can each fill their own rows of one array."""
        encoded, gaps = spec.encode(block), {}
        for variable, values in encoded.items():
            if variable.levels is not None and values.min(initial=0) < 0:
                if (values == UNSEEN).any():
                    strangers = listed(unseen_levels(spec, variable, block.take(values == UNSEEN)))
                    raise MlrError(
                        "unseen-level",
                        f"the design never saw {strangers}",
                        f"it has {listed(variable.levels)}",
                    )
                gaps[variable], encoded[variable] = values == MISSING, np.maximum(values, 0)
            elif variable.levels is None and np.isnan(values.sum()):
                gaps[variable] = np.isnan(values).any(axis=0)
        start = np.searchsorted(positions, block.rows[0]) if len(block) else 0
        part = columns[:, start : start + len(block)]
        spec.assemble(encoded, len(block)).write(part)
        for term, span in zip(spec.terms, spec.slices, strict=True):
            for variable in gaps.keys() & term.variables:
                part[span, gaps[variable]] = np.nan

    for _ in rows.map(write, spec.inputs, block_rows=_block_rows(spec, rows)):
        pass
    index = pd.RangeIndex(rows.table.n_rows) if index is None else index
    return pd.DataFrame(columns.T, index if rows.mask is None else index[positions], spec.names, copy=False)
