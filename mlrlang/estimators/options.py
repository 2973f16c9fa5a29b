"""This module holds the options that say how a model is to be fitted, beyond its formula."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from mlrlang.errors import MlrError
from mlrlang.estimators.methods import METHODS, Method, estimator_name
from mlrlang.estimators.standard_errors import SANDWICHES
from mlrlang.formula import Formula
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import either


@dataclass(frozen=True)
class Options:
    """`Options` holds the options of `fit`.

    Those of a fitted model are settled: they name the errors it has.
    """

    where: Node | None = None
    weights: Node | None = None
    cluster: Node | None = None
    by: Node | None = None
    """This is the key whose groups get a fit each."""
    se: str = ""
    """This is the kind of standard errors. It is empty until it is given or settled."""
    lags: int | None = None
    """These are the lags of HAC errors, unless they are to be chosen."""
    level: float = 0.95
    method: str = "ols"
    settings: Mapping[str, Any] = field(default_factory=dict)
    """These are the options given that are the method's own, such as `tau`."""
    default_errors: bool = False
    """This says that `se` and `cluster` were settled by default, so that an update settles them afresh."""

    @property
    def along_time(self) -> bool:
        """Say whether the errors allow for correlation between neighbouring times, as `se=HAC` does."""
        return self.se in SANDWICHES and SANDWICHES[self.se].along_time

    def setting(self, name: str) -> Any:
        """Give the value of one of the method's own options, or else its default."""
        if name in self.settings:
            return self.settings[name]
        return next(option.default for option in METHODS[self.method].options if option.name == name)

    def changed(self, where: Node | None, given: Mapping[str, Any]) -> Options:
        """Apply the options of a `fit` or an `update` to these."""
        kept = self
        if given.get("method", self.method) != self.method:
            suits = any(m.name == given["method"] and self.se in m.errors for m in METHODS.values())
            kept = replace(kept, settings={}, se=self.se if suits and not self.cluster else "")
        if self.default_errors or "se" in given or "cluster" in given:
            kept = replace(kept, se="", cluster=None, lags=None, default_errors=False)
        name = given.get("method", self.method)
        if "se" in given and not any(m.name == name and m.offers for m in METHODS.values()):
            raise MlrError("bad-option", f"method={name} has no standard errors", "leave se= out")
        common = {name: value for name, value in given.items() if name in _COMMON}
        if common.get("by") == Name("none"):
            common["by"] = None
        own = {name: value for name, value in given.items() if name not in _COMMON}
        return replace(kept, where=where or self.where, settings={**kept.settings, **own}, **common)

    def settled(self, method: Method, groups: Node | None = None) -> Options:
        """Check these against a method, and fill in its default errors. `groups` is the index's key."""
        for name in self.settings:
            if not method.takes(name):
                owners = dict.fromkeys(other.name for other in METHODS.values() if other.takes(name))
                hint = f"it goes with {either(f'method={owner}' for owner in owners)}"
                raise MlrError("bad-option", f"method={method.name} takes no {name}=", hint)
        if "covariance" not in method.offers and not method.grouped:
            return replace(self, se="classical", lags=None)
        if self.lags is not None and not self.along_time:
            raise MlrError("bad-option", "lags= belongs to HAC errors", f"write se=HAC lags={self.lags}")
        if not self.se and not self.cluster:
            if groups and method.clustered:
                return replace(self, se=method.clustered, cluster=groups, default_errors=True)
            return replace(self, se=method.errors[0], default_errors=True)
        if self.cluster:
            return replace(self, se=self._clustered_kind(method))
        if self.se not in method.errors:
            hint = f"write {either(f'se={kind}' for kind in method.errors)}"
            if len(method.errors) == 1:
                hint = "leave se= out: its own errors allow for unequal variances"
            raise MlrError("bad-option", f"this fit ({method.title}) has no {self.se} errors", hint)
        return self

    def _clustered_kind(self, method: Method) -> str:
        """Return the kind of errors under `cluster=`, or refuse a method or a kind that has no such form."""
        span = self.cluster.span if self.cluster else None
        if not method.clustered:
            hint = f"write se={method.errors[0]} in place of cluster="
            raise MlrError("bad-option", f"method={method.name} has no clustered errors", hint, span)
        if self.se in ("", "classical"):
            return method.clustered
        if self.se not in SANDWICHES or not SANDWICHES[self.se].clustered_factor:
            raise MlrError("bad-option", f"clustered errors have no {self.se} form", "leave se= out", span)
        return self.se


_COMMON = frozenset(each.name for each in fields(Options))


def method_key(formula: Formula, options: Options) -> str:
    """Return the key in `METHODS` of the method that fits a formula under these options."""
    return estimator_name(options.method, bool(formula.fixed), bool(formula.instruments), bool(options.by))
