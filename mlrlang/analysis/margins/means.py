"""This module gives adjusted means and the differences between them, as R's emmeans does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.margins.cells import (
    ReferenceGrid,
    for_reading,
    key_parts,
    named_inputs,
    refuse_absorbed,
    settings_of,
)
from mlrlang.analysis.margins.margins import MarginRequest, Margins
from mlrlang.analysis.margins.pairs import LevelPairs
from mlrlang.analysis.margins.remarks import background, notes_on
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.model.typical import distributions
from mlrlang.result import Grid, Result
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Chain, Node


def adjusted_means(
    model: Model, typed: Sequence[Node], request: MarginRequest
) -> tuple[Margins, ReferenceGrid, ReferenceGrid]:
    """Return the means at the inputs that were named, the grid of their levels, and that of `by=`."""
    for node in typed:
        if isinstance(node, Chain) and list(node.operators) == ["|"]:  # As emmeans writes it.
            hint = "write means {} by={}".format(*map(unparse, node.operands))
            raise MlrError("bad-key", "means takes the groups to compare within as by=", hint, node.span)
    named = [part for node in typed for part in key_parts(node)]
    inputs, nodes = named_inputs(model, [*named, *key_parts(request.by)], "means")
    for node in nodes:
        refuse_absorbed(model, node)
    known = distributions(model.trained("means").design, nodes)
    cells = ReferenceGrid(settings_of(model, nodes, known, request.at))
    cells.check_size(model, "means")
    levels, groups = ReferenceGrid(cells.settings[: len(named)]), ReferenceGrid(cells.settings[len(named) :])
    return Margins(model, inputs, known, cells, request), levels, groups


def means(model: Model, typed: Sequence[Node], request: MarginRequest) -> Result:
    """Make the tables `means` and `pairs`."""
    found, levels, groups = adjusted_means(model, typed, request)
    pairs = LevelPairs.of(levels, groups, request.adjust, request.against)
    columns = {
        "level": list(levels.labels) * len(groups),
        "by": [group for group in groups.labels for _ in range(len(levels))],
        **{field: found.table[field] for field in ("estimate", "se", "lower", "upper")},
    }
    differences, undo = found.compared(pairs), found.scale.undo
    if undo and undo.log_base and not found.by_rows:
        with np.errstate(over="ignore"):
            ratios = np.exp(undo.log_base * found.linear_differences(pairs).values)
        heading = "Odds ratio" if model.family.link == "logit" else "Ratio"
        differences = replace(
            differences,
            columns={**differences.columns, "ratio": ratios},
            headings={**differences.headings, "ratio": heading},
        )
    elif not undo and model.method.is_least_squares and model.testable and not model.options.weights:
        cohens_d = differences.columns["estimate"] / np.sqrt(model.variance)  # As emmeans::eff_size.
        differences = replace(
            differences,
            columns={**differences.columns, "d": cohens_d},
            headings={**differences.headings, "d": "Cohen's d"},
            styles={"d": "score"},
            spare=(*differences.spare, "d"),
        )
    headings = {"level": levels.name, "by": groups.name}
    hidden = () if groups.settings else ("by",)
    table = Grid(columns, headings=headings, hidden=hidden, footer=background(found) or None)
    return Result(
        {"level": found.level, "df": model.test_df, "adjust": pairs.adjust},
        {
            "means": for_reading(table, {"level": levels, "by": groups}),
            "pairs": for_reading(differences, {"by": groups}),
        },
        [*notes_on(found), *pairs.notes],
        title=f"Adjusted means of {found.scale.in_words}",
        figures=(),
    )
