"""This module checks what a user asked of `select`, and turns it into the rule of a search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mlrlang.errors import MlrError, did_you_mean
from mlrlang.expressions.holdout import HoldoutKind
from mlrlang.formula import Term, Tilde, expand
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.rule import By, SearchMethod, SearchRule
from mlrlang.wording import counted, listed

LEVEL = 0.05
SECONDS = 300.0
FOLDS = 10
MOST_REPEATED = 25
"""Past so many candidates, the best-subset search is run again only on request."""
_MOST_LISTED = 50
"""Past so many terms, with twice as many further dummies, `best` does not list each size unasked."""

Folds = int | Literal["all"]


@dataclass(frozen=True)
class SelectOptions:
    """`SelectOptions` hold the options of `select`, with None for those that were not given."""

    method: SearchMethod
    by: By | None = None
    sl: float | None = None
    enter: float | None = None
    stay: float | None = None
    size: int | None = None
    max: int | None = None
    keep: Tilde | None = None
    start: str | None = None
    top: int | None = None
    sizes: bool | None = None
    seconds: float | None = None
    folds: Folds | None = None
    holdout: HoldoutKind | None = None
    seed: int = 0
    adjust: bool | None = None
    penalty: float | str | None = None
    """This is what `lambda=` gave."""

    @property
    def criterion(self) -> By:
        """Return what the search goes by."""
        return self.by or ("bic" if self.method == "best" else "p")

    def check(self) -> None:
        """Refuse options that contradict each other or would do nothing. This needs no model."""
        method, by = self.method, self.criterion
        if method == "lasso":
            for name in ("by", "sl", "enter", "stay", "size", "max", "start"):
                if getattr(self, name) is not None:
                    raise _bad(f"select lasso makes no use of {name}=", "for fewer terms, use lambda=1se")
        elif self.penalty is not None:
            raise _bad("lambda= belongs to select lasso", "leave it out, or use select lasso")
        if method == "best" and by == "p":
            hint = "use by=bic, aic, adjr2, cp or validation, or select stepwise"
            raise _bad("best compares whole models, which a p-value cannot do", hint)
        for name in ("sl", "enter", "stay"):
            if getattr(self, name) is not None and by != "p":
                hint = f"leave {name}= out, or use {'select stepwise' if method == 'best' else 'by=p'}"
                raise _bad(f"{name}= is a limit on p-values, and this search goes by {by}", hint)
        used, unused = ("stay", "enter") if method == "backward" else ("enter", "stay")
        only_unused = getattr(self, unused) is not None and not (self.sl or getattr(self, used))
        if method != "stepwise" and only_unused:
            raise _bad(f"{method} makes no use of {unused}=", f"use {used}= or sl=, or select stepwise")
        if self.start and method != "stepwise" and (method, self.start) not in _OWN_STARTS:
            raise _bad(f"{method} cannot take start={self.start}", f"use select stepwise start={self.start}")
        for name in ("top", "sizes", "seconds"):
            if getattr(self, name) is not None and method != "best":
                raise _bad(f"{name}= belongs to select best", f"leave {name}= out, or use select best")
        if self.sizes is False and (self.top or 1) > 1:
            raise _bad("top= fills the table that sizes=no leaves out", "give only one of the two")
        if self.size is not None and self.max is not None and self.size > self.max:
            raise _bad(f"size={self.size} is more than max={self.max}", "give only one of the two")
        if self.folds == 1:
            raise _bad("folds=1 would leave no rows to fit on", "use folds=2 or more, or folds=0 to skip it")

    def rule(self, terms: Sequence[Term], candidates: Candidates) -> SearchRule:
        """Return the rule for these candidates, which in a fold may be fewer than were first given."""
        kept = {frozenset(term.expressions) for term in self._kept()}
        keep = candidates.closure(
            [at for at, term in enumerate(terms) if frozenset(term.expressions) in kept]
        )
        # A level given for one direction alone carries the other with it, lest a term go in and straight out.
        enter = self.enter or self.sl or min(LEVEL, self.stay or LEVEL)
        stay = self.stay or self.sl or max(LEVEL, self.enter or LEVEL)
        size = None if self.size is None else min(self.size, len(terms))
        rule = SearchRule(
            self.method, self.criterion, enter, stay, size, self.max, tuple(keep), self.start == "full"
        )
        return replace(rule, top=self.top or 1, sizes=self._lists_sizes(candidates))

    def _lists_sizes(self, candidates: Candidates) -> bool:
        """Say whether `best` lists each size. Among dozens of factors, that is very slow."""
        if self.sizes is not None:
            return self.sizes
        dummies = sum(map(len, candidates.columns)) - len(candidates)
        narrowed = self.top or self.size is not None or self.max is not None or self.by == "validation"
        return bool(narrowed) or len(candidates) <= _MOST_LISTED or dummies <= 2 * _MOST_LISTED

    def check_against(self, terms: Sequence[Term], candidates: Candidates) -> None:
        """Refuse options that these candidates cannot meet."""
        known = {frozenset(term.expressions) for term in terms}
        for term in self._kept():
            if frozenset(term.expressions) not in known:
                hint = f"the candidates are {listed(terms, 8)}" if terms else "fit some terms first"
                hint = did_you_mean(str(term), map(str, terms)) or hint
                raise MlrError(
                    "unknown-term", f"{term} is not a candidate, so it cannot be kept", hint, term.span
                )
        if self.size is not None and self.size > len(terms):
            message = f"size={self.size} is more than the {counted(len(terms), 'candidate term')}"
            raise _bad(message, f"use size={len(terms)} or less; a factor counts as one term")
        keep = self.rule(terms, candidates).keep
        for name, limit in (("size", self.size), ("max", self.max)):
            if limit is not None and limit < len(keep):
                message = f"{name}={limit} is too few to keep {listed(terms[at] for at in keep)}"
                raise _bad(message, f"use {name}={len(keep)} or more")

    def _kept(self) -> Sequence[Term]:
        return () if self.keep is None else expand(self.keep).terms


_OWN_STARTS = {("backward", "full"), ("forward", "none")}


def _bad(message: str, hint: str) -> MlrError:
    return MlrError("bad-option", message, hint)
