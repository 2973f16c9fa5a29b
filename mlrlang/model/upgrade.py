"""This module restates version 1 of the model file as the current version."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import nan
from typing import Any

from mlrlang.errors import Source
from mlrlang.estimators.vcov import ROUNDING
from mlrlang.stats.figures import fit_figures
from mlrlang.syntax import label_of, parse_expression, unparse
from mlrlang.syntax.grammar import scan
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Tilde


def from_version_1(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Restate a model of version 1, which was always least squares."""
    saved = _without_bare_or(saved)
    fit, inverse, covariance, support = (saved[name] for name in ("fit", "inverse", "covariance", "support"))
    n, rank = fit["n"], sum(saved["coefficients"]["kept"])
    clusters, links = fit["clusters"], covariance["links"]
    intercept = saved["coefficients"]["names"][:1] == ["(Intercept)"]
    dispersion = fit["sse"] / (n - rank) if n > rank else nan
    robust = isinstance(covariance["middle"], list)
    return {
        **saved,
        "table": {**saved["table"], "labels": {}},
        "design": {**saved["design"], "outcomes": []},
        "estimator": {"name": "ols", "settings": {}, "details": {"tss": fit["tss"]}},
        "options": {
            **saved["options"],
            "by": None,
            "cluster": _as_key(saved["options"]["cluster"]),
            "lags": None,
            "default_errors": False,
        },
        "fit": {
            **fit,
            "residual_df": n - rank,
            "dispersion": dispersion,
            "figures": fit_figures(fit["sse"], fit["tss"], n, rank, intercept, fit["log_weights"]),
            "tables": {},
        },
        "coefficients": {**saved["coefficients"], "adjusted_p": {}},
        "support": {**support, "max_leverage": support["reach"], "centre": inverse["shift"], "baseline": {}},
        "bread": {"centre": inverse["shift"], "root": inverse["factor"], "diagonal": inverse["diagonal"]},
        "covariance": {
            **covariance,
            "df": clusters - 1 if clusters else n - rank,
            "clusters": [clusters] if clusters else [],
            "lags": None,
            "noise": ROUNDING * dispersion if robust else None,
            "block": None,
            "links": links and [[*link, 1.0] for link in links],
        },
    }


def _as_key(cluster: str | None) -> str | None:
    """Put I() around any arithmetic in `cluster=`. In version 1, a + b was one clustering, by the sum."""
    if cluster is None:
        return None
    node = parse_expression(cluster)
    return unparse(node if isinstance(node, Name | Call) else Call("I", (node,)))


def _without_bare_or(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """Rewrite each | among the terms as I(a | b). In version 1 it was a logical OR."""
    text, design = saved["formula"], saved["design"]
    ors = [node for node in map(parse_expression, design["reads"]) if _is_or(node)]
    if not ors:
        return saved
    tilde = next(token.span for token in scan(Source(text)) if token.type == "TILDE")
    response, right = (protected(parse_expression(side)) for side in (text[: tilde.start], text[tilde.end :]))
    names, renamed = saved["coefficients"]["names"], {unparse(node): unparse(protected(node)) for node in ors}
    for node in ors:
        label = re.compile(rf"(?<![^:]){re.escape(label_of(node))}(?=\[)")
        names = [label_of(protected(node)).join(label.split(name)) for name in names]
    by_expression = {
        part: {renamed.get(key, key): value for key, value in design[part].items()}
        for part in ("variables", "reads")
    }
    return {
        **saved,
        "formula": unparse(Tilde(response, right)),
        "coefficients": {**saved["coefficients"], "names": names},
        "design": {**design, **by_expression},
    }


def protected(node: Node) -> Node:
    """Put I() around each logical OR that a side of a formula holds outside any call."""
    if _is_or(node):
        return Call("I", (node,))
    if isinstance(node, Chain) and set(node.operators) <= {"+", "-", ":", "*", "/", "^"}:
        return Chain(tuple(map(protected, node.operands)), node.operators)
    return node


def _is_or(node: Node) -> bool:
    return isinstance(node, Chain) and node.operators[0] == "|"
