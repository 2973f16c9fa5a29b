"""This module reports on each input alone and on those that duplicate each other, and suggests a formula."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.explore.simple_regressions import SimpleRegression, simple_regressions
from mlrlang.analysis.explore.suggestion import SuggestedDesign, suggest
from mlrlang.design.binding import Bound, bind, serial_note, serial_numbers
from mlrlang.design.design import Design, learn_design
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, names
from mlrlang.expressions.learn import learn
from mlrlang.formula import Formula, Tilde
from mlrlang.model import fit_notes
from mlrlang.model.fit import eligible_rows, prepare
from mlrlang.model.model import Options
from mlrlang.result import Grid, Note, Result
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Chain, Name
from mlrlang.wording import counted, listed, quote_name

_MOST_TERMS = 3_000
_MOST_INPUTS_SHOWN = 30
"""Up to so many inputs print in the formula's order. Of more, so many of the strongest are printed."""
_MOST_REASONS_SHOWN = 15
_LINE_WIDTH = 76


def screen(dataset: Dataset, tree: Tilde, options: Options, above: float = 0.8) -> Result:
    """Screen the terms of a formula. This looks at the response, so held-out rows are left alone."""
    bound, options, notes = bound_inputs(dataset, tree, options)
    dataset = dataset.unfilled(bound.formula.response_node).with_lags(bound.tree)
    formula, offered = bound.formula, eligible_rows(dataset, options)
    base = learn_design(replace(formula, terms=(), intercept=True), offered, options.weights)
    rows = base.rows
    evaluator = learn(dict.fromkeys(node for term in formula.terms for node in term.expressions), rows)
    inputs, r = simple_regressions(base, formula.terms, evaluator)
    serials = _serials(bound, base, inputs)
    suggestion = suggest(formula, base, inputs, r, above, evaluator, serials)
    design = suggestion.design
    predictors = design.spec.width - formula.intercept
    wanted = fit_notes.rows_wanted(predictors)
    enough = design.rows.n_rows >= wanted

    if lost := offered.n_rows - rows.n_rows:
        notes.append(fit_notes.omitted(base, lost))
    notes += _notes(bound, base, inputs, suggestion, serials)
    every = predictors + sum(
        alone.df for alone in inputs if alone.term in suggestion.left_out and not alone.too_many_levels
    )
    if rows.n_rows < fit_notes.rows_wanted(every) or not enough:
        notes.append(_few_rows_note(rows.n_rows, every))

    used = counted(rows.n_rows, "row" if dataset.roles is None else "training row")
    closing = []
    if len(inputs) > 1 and not suggestion.redundant:
        closing.append(f"No two inputs are correlated above {above:g}.")
    last = "An input that is weak alone may still matter beside the others, so none is dropped for that."
    if enough:  # Otherwise a note gives the rule.
        last = (
            f"It has {counted(predictors, 'predictor')} and {counted(design.rows.n_rows, 'complete row')}, "
            f"and the 5(p + 2) rule of thumb asks for {wanted:,}. {last}"
        )
    return Result(
        {
            "suggested": str(design.spec.formula),
            "n": rows.n_rows,
            "complete": design.rows.n_rows,
            "predictors": predictors,
            "rows_wanted": wanted,
        },
        {"inputs": _inputs_table(inputs, rows.n_rows), **_reasons_tables(suggestion, above)},
        notes,
        title=f"Each input alone against {formula.response}: {used}",
        figures=(),
        closing=[*closing, "Suggested:", _fit_statement(design.spec.formula, options), last],
    )


def bound_inputs(dataset: Dataset, tree: Tilde, options: Options) -> tuple[Bound, Options, list[Note]]:
    """Bind a formula to a table, and make every check that needs no rows.

    The dot passes over the columns that a fit would refuse.
    """
    if tree.fixed or tree.first_stage:
        hint = "leave out the | and what follows; to fit with them: fit"
        raise MlrError("formula", "screen looks at each input alone, so it takes no |", hint, tree.span)
    bound, options = prepare(dataset, tree, options)
    faulty = [name for name in bound.dotted if dataset.fields[name].fault]
    bound = bind(tree, dataset.fields, unwanted=faulty) if faulty else bound
    notes = list(bound.notes)
    if faulty:
        message = f"The dot leaves out {listed(map(quote_name, faulty))}, which cannot be used as read."
        notes.append(Note("left-out", message, f"to see why: describe {quote_name(faulty[0])}"))
    terms = bound.formula.terms
    if not terms:
        hint = f"name some, as in screen {bound.formula.response} ~ a + b"
        raise MlrError("formula", "there are no inputs to screen", hint, tree.span)
    if len(terms) > _MOST_TERMS:
        message = f"{len(terms):,} terms are too many to screen at once; the limit is {_MOST_TERMS:,}"
        raise MlrError("limit", message, "screen them in parts", tree.span)
    names.inputs([node for term in terms for node in term.expressions], dataset.with_lags(tree).fields)
    return bound, options, notes


def _few_rows_note(rows: int, predictors: int) -> Note:
    message = (
        f"{rows:,} rows are few for these inputs: with {counted(predictors, 'predictor')} in all, "
        f"the 5(p + 2) rule of thumb asks for {fit_notes.rows_wanted(predictors):,} complete ones."
    )
    hint = "to keep fewer after the fit: select forward" if predictors > 3 else None
    return Note("small-sample", message, hint)


def _inputs_table(inputs: Sequence[SimpleRegression], rows: int) -> Grid:
    fields = ("r", "slope", "intercept", "sse", "r2", "p", "df", "n")
    columns = {"term": np.array([str(alone.term) for alone in inputs], object)}
    columns |= {field: np.array([getattr(alone, field) for alone in inputs]) for field in fields}
    n, df = columns["n"], columns["df"]
    columns["missing"] = rows - n
    hidden, remarks = ["n"], []
    if (n == rows).all():
        hidden.append("missing")
    if (df > 1).any():
        remarks.append("With df above 1, as for a factor, r is the root of R² and has no sign.")
    else:
        hidden.append("df")
    shown = np.arange(len(inputs))
    if len(inputs) > _MOST_INPUTS_SHOWN:
        shown = np.argsort([-alone.strength for alone in inputs], kind="stable")
        remarks.append("The strongest come first.")
    printed = Grid(
        {field: cells[shown] for field, cells in columns.items()},
        hidden=hidden,
        spare=("sse", "intercept"),
        styles=dict.fromkeys(("slope", "intercept"), "brief"),
        headings={"slope": "Slope", "intercept": "Intercept"},
        most_rows=_MOST_INPUTS_SHOWN,
        footer=" ".join(remarks) or None,
    )
    return Grid(columns, printed=printed)


def _reasons_tables(suggestion: SuggestedDesign, above: float) -> dict[str, Grid]:
    pairs = [
        {"a": str(pair.a), "b": str(pair.b), "r": pair.r, "drop": str(pair.drop or "")}
        for pair in suggestion.redundant
    ]
    dropped = {pair.drop for pair in suggestion.redundant}
    others = [
        {"term": str(term), "reason": why} for term, why in suggestion.left_out.items() if term not in dropped
    ]
    footer = "The one to drop is less correlated with the response."
    if None in dropped:
        footer += " Two that are made from the same column both stay."
    return {
        "redundant": Grid.of_rows(
            ["a", "b", "r", "drop"],
            pairs,
            f"Inputs that duplicate each other (|r| above {above:g})",
            headings={"a": "Input", "b": "With"},
            footer=footer,
            most_rows=_MOST_REASONS_SHOWN,
        ),
        "left_out": Grid.of_rows(
            ["term", "reason"],
            others,
            "Also left out" if pairs else "Left out",
            most_rows=_MOST_REASONS_SHOWN,
        ),
    }


def _fit_statement(formula: Formula, options: Options) -> str:
    """Write the suggested `fit` on short lines that end in an operator, so that it can be pasted."""
    right = formula.tree.right
    words = [unparse(right)]
    if isinstance(right, Chain) and right.operators[0] in "+-":
        # A term such as x > 0 needs its brackets, which it only gets as part of a sum.
        sums = (Chain((operand, Name("_")), ("+",)) for operand in right.operands)
        signs = [f" {sign}" for sign in right.operators]
        words = [
            unparse(each).removesuffix(" + _") + sign for each, sign in zip(sums, [*signs, ""], strict=True)
        ]
    lines = [f"  fit {formula.response} ~"]
    for word in words:
        if len(lines[-1]) + len(word) >= _LINE_WIDTH and lines[-1][-1] != "~":
            lines.append("   ")
        lines[-1] += f" {word}"
    lines[-1] += f" where {unparse(options.where)}" if options.where else ""
    lines[-1] += f" weights={unparse(options.weights)}" if options.weights else ""
    return "\n".join(lines)


def _plain_columns(inputs: Sequence[SimpleRegression]) -> dict[str, SimpleRegression]:
    """Return the inputs that are bare columns, by their names."""
    return {node.name: alone for alone in inputs if isinstance(node := alone.term.node, Name)}


def _serials(bound: Bound, base: Design, inputs: Sequence[SimpleRegression]) -> list[str]:
    """Return the columns that the dot brought in and that look like serial numbers."""
    plain = _plain_columns(inputs)
    ranges = {
        name: (profile.moments.low, profile.moments.high)
        for name in bound.dotted
        if name in plain and (profile := plain[name].profile) and profile.moments.n
    }
    return serial_numbers(base.rows, ranges)


def _notes(
    bound: Bound,
    base: Design,
    inputs: Sequence[SimpleRegression],
    suggestion: SuggestedDesign,
    serials: Sequence[str],
) -> Iterator[Note]:
    fields, plain = base.rows.fields, _plain_columns(inputs)
    if set(serials) & set(map(str, suggestion.design.spec.formula.terms)):
        again = " - ".join([unparse(bound.tree), *serials])
        yield serial_note(serials, f"to look again without: screen {again}")
    if exact := [
        str(alone.term) for alone in inputs if alone.sse == 0 and alone.n > alone.df + 1 and alone.r2 == 1
    ]:
        message = f"{listed(exact)} alone can give the response exactly, so there is no test."
        yield Note("exact-fit", message, "check that no input is made from the response")
    if fillable := [name for name, alone in plain.items() if alone.term in suggestion.gappy]:
        message = f"A fit uses complete rows only, so gaps count against {listed(map(quote_name, fillable))}."
        statement = fit_notes.filling(fillable[0], fields[fillable[0]])
        yield Note("omitted", message, f"to bring one back: {statement}")
