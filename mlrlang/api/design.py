"""This module gives design matrices to tools that bring their own estimator."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from mlrlang.api.result import warn_of_lost_rows
from mlrlang.api.tables import as_columns, index_of, use_data
from mlrlang.commands.session import Session
from mlrlang.data.frames import load_frame
from mlrlang.data.load import load
from mlrlang.data.options import Reading
from mlrlang.data.table import Block
from mlrlang.design.binding import bind, design_for
from mlrlang.design.spec import INTERCEPT, Spec
from mlrlang.design.variable import MISSING, UNSEEN, Variable
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.host import Functions, hosting
from mlrlang.expressions.lags import lag_calls, with_lags
from mlrlang.expressions.learn import learning_calls
from mlrlang.formula import Formula, parse_formula_tree
from mlrlang.model.fit_notes import omitted
from mlrlang.result import Note
from mlrlang.stats.matrix import Matrix
from mlrlang.wording import either, listed, unique_names

Unseen = Literal["error", "missing", "zero"]

_BLOCK_ROWS = 65_536
_Cells = list[tuple[slice, np.ndarray]]
"""This lists, for some terms, their columns and a mask of rows."""
_MOST_CELLS = 2_000_000_000


class DesignSpec:
    """A `DesignSpec` holds what a formula learned from its rows. It pickles if your functions do."""

    def __init__(
        self, spec: Spec, reading: Mapping[str, Any], sparse: bool = False, functions: Functions | None = None
    ) -> None:
        self._spec, self._reading, self._sparse = spec, reading, sparse
        self._functions = dict(functions or {})

    @property
    def formula(self) -> Formula:
        """Return the formula, with its dot and operators expanded into terms."""
        return self._spec.formula

    @property
    def columns(self) -> list[str]:
        """Return the names of the columns of X."""
        return list(self._spec.names)

    def transform(self, data: Any, sparse: bool | None = None, unseen: Unseen = "error") -> Any:
        """Code every row as the first were. A term with a missing input is NaN.

        An `unseen` level is an error, or makes its terms "missing" or "zero". The matrix is sparse if the
        first one was, unless `sparse` says otherwise.
        """
        from mlrlang.model.prediction.adapting import as_fitted

        if unseen not in get_args(Unseen):
            raise MlrError(
                "bad-option", f"unseen= cannot be {unseen!r}", f"it takes {either(get_args(Unseen))}"
            )
        if isinstance(data, str | os.PathLike):
            table = load(Path(data).expanduser(), like=self._reading).table
        else:
            table = load_frame(as_columns(data), like=self._reading)[0]
        rows, reading = Dataset.loaded(table).rows, Reading.of(self._reading)
        rows.require_in_memory("a design matrix")
        kinds = {name: reading.columns[name].kind for name in self._spec.inputs if name in reading.columns}
        rows = as_fitted(rows, kinds, self._spec, reading)
        with hosting(self._functions):
            rows = _with_own_lags(self._spec, rows)
            if self._sparse if sparse is None else sparse:
                return _sparse(self._spec, rows, unseen)
            return _frame_like(data, rows, self._spec.names, _dense(self._spec, rows, unseen))

    def __repr__(self) -> str:
        return f"DesignSpec({str(self.formula)!r})"


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A `DesignMatrix` holds a formula's columns on the complete rows. It unpacks as `y, X`."""

    X: Any
    """This is a SciPy `csr_array` if asked, a polars frame if the data were one, or else a pandas frame."""
    y: Any
    """This is a Series, or None if the formula has no response."""
    offset: Any
    assign: list[str]
    """These name the term of each column of X."""
    spec: DesignSpec
    notes: list[Note]
    rows: np.ndarray
    """These give each row's position in the data, from 0."""

    @property
    def columns(self) -> list[str]:
        """Return the names of the columns of X, which a sparse one lacks."""
        return self.spec.columns

    def __iter__(self) -> Iterator[Any]:
        return iter((self.y, self.X))


def design_matrix(
    formula: str | Formula,
    data: Any,
    functions: Functions | None = None,
    sparse: bool = False,
) -> DesignMatrix:
    """Build the columns of R's model.matrix. `functions` get whole NumPy columns, and win over ours."""
    session = Session()
    notes, rows = use_data(session, data), session.table.rows
    rows.require_in_memory("a design matrix")
    tree = parse_formula_tree(formula) if isinstance(formula, str) else formula.tree
    if part := tree.fixed or tree.first_stage:
        hint = (
            "write an effect as a term, factor(firm), with sparse=True if it is large; or an OR as I(a | b)"
        )
        raise MlrError("formula", "a design matrix has no part after a |", hint, part.span)
    with hosting(functions):
        design, more = design_for(bind(tree, rows.fields), rows, solved=False)
        spec, used = design.spec, design.rows
        notes += more
        if used.n_rows < rows.n_rows:
            notes.append(omitted(design, rows.n_rows - used.n_rows))
        warn_of_lost_rows(notes)

        def series(values: Callable[[Block], Any], name: str) -> Any:
            blocks = used.map(values, design.columns, block_rows=_BLOCK_ROWS)
            return _frame_like(data, used, [name], np.concatenate(list(blocks))[None])[name]

        assign = [str(term.term) for term in spec.terms for _ in range(term.width)]
        return DesignMatrix(
            _sparse(spec, used) if sparse else _frame_like(data, used, spec.names, _dense(spec, used)),
            series(spec.response, spec.formula.response) if spec.formula.response else None,
            series(spec.offset, "offset") if spec.formula.offsets else None,
            [INTERCEPT, *assign] if spec.formula.intercept else assign,
            DesignSpec(spec, rows.table.reading, sparse, functions),
            notes,
            used.positions(),
        )


def _coded(spec: Spec, block: Block, unseen: Unseen) -> tuple[Matrix, _Cells, _Cells]:
    """Code a block of X, and list the cells that have yet to be made zero and to be made missing."""
    encoded, zeros, gaps = spec.encode(block), {}, {}
    for variable, values in encoded.items():
        if variable.levels is not None and values.min(initial=0) < 0:
            if unseen == "error" and (values == UNSEEN).any():
                from mlrlang.model.prediction.scoring import unseen_levels

                strangers = listed(unseen_levels(spec, variable, block.take(values == UNSEEN)))
                hint = f'it has {listed(variable.levels)}; to go on, give unseen="zero" or unseen="missing"'
                raise MlrError("unseen-level", f"the design never saw {strangers}", hint)
            zeros[variable], encoded[variable] = values == UNSEEN, np.maximum(values, 0)
            gaps[variable] = values < 0 if unseen == "missing" else values == MISSING
        elif variable.levels is None and np.isnan(values.sum()):
            gaps[variable] = np.isnan(values).any(axis=0)

    def cells(marked: Mapping[Variable, np.ndarray]) -> _Cells:
        return [
            (columns, marked[variable])
            for term, columns in zip(spec.terms, spec.slices, strict=True)
            for variable in term.variables
            if variable in marked and term.width and marked[variable].any()
        ]

    return spec.assemble(encoded, len(block)), cells(zeros), cells(gaps)


def _dense(spec: Spec, rows: Rows, unseen: Unseen = "error") -> np.ndarray:
    """Return X transposed, with one row for each of its columns."""
    if spec.width * rows.n_rows > _MOST_CELLS:
        message = f"{rows.n_rows:,} rows of {spec.width:,} columns pass the limit of {_MOST_CELLS:,} cells"
        raise MlrError("limit", message, "add sparse=True, which does not write out the zeros")
    matrix, positions = np.zeros((spec.width, rows.n_rows)), rows.positions()

    def write(block: Block) -> None:
        """Write a block's part of X. The table is in memory, so threads can fill one array between them."""
        start = np.searchsorted(positions, block.rows[0]) if len(block) else 0
        part, (coded, zeros, missing) = matrix[:, start : start + len(block)], _coded(spec, block, unseen)
        coded.write(part)
        for columns, new in zeros:
            part[columns, new] = 0
        for columns, gap in missing:
            part[columns, gap] = np.nan

    for _ in rows.map(write, spec.inputs, block_rows=_BLOCK_ROWS):
        pass
    return matrix


def _sparse(spec: Spec, rows: Rows, unseen: Unseen = "error") -> Any:
    """Return X as a `csr_array`. A term with a missing input is NaN only in its first column."""
    from scipy.sparse import csr_array, vstack

    from mlrlang.stats.sparse import as_sparse

    def task(block: Block) -> Any:
        coded, zeros, missing = _coded(spec, block, unseen)
        matrix = as_sparse(coded)
        for columns, new in zeros:
            is_of_term = (columns.start <= matrix.indices) & (matrix.indices < columns.stop)
            matrix.data[is_of_term & np.repeat(new, np.diff(matrix.indptr))] = 0
            matrix.eliminate_zeros()
        for columns, gap in missing:
            at = np.flatnonzero(gap).astype(np.int32)
            matrix += csr_array(
                (np.full(len(at), np.nan), (at, np.full_like(at, columns.start))), matrix.shape
            )
        return matrix

    return vstack(list(rows.map(task, spec.inputs, block_rows=_BLOCK_ROWS)), format="csr")


def _with_own_lags(spec: Spec, rows: Rows) -> Rows:
    """New rows with any lags taken among themselves, since a design keeps none of the first rows."""
    nodes = [variable.node for variable in spec.used]
    for call in lag_calls(nodes):
        for learner in learning_calls(call.children):
            if not look_up(learner).names_levels:
                message = f"{learner.function}() would learn again inside {call.function}() of new rows"
                raise MlrError("misplaced-lag", message, f"put {call.function}() inside it instead")
    return with_lags(rows, nodes)


def _frame_like(data: Any, rows: Rows, names: Sequence[str], columns: np.ndarray) -> Any:
    """Make a polars frame of some columns if the data were one, or else a pandas one on their index."""
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.DataFrame | polars.LazyFrame):
        return polars.DataFrame(dict(zip(unique_names(names), columns, strict=True)))
    import pandas as pd

    index = index_of(data)
    index = pd.RangeIndex(rows.table.n_rows) if index is None else index
    return pd.DataFrame(columns.T, index if rows.mask is None else index[rows.positions()], names, copy=False)
