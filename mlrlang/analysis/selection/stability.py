"""This module shows how a search's choice changes with the rows, the level and the method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, nan

import numpy as np

from mlrlang import progress
from mlrlang.analysis.selection.request import MOST_REPEATED
from mlrlang.analysis.selection.resampling import Bootstrap, choices
from mlrlang.analysis.selection.search import TIME_LIMIT, Search, Selection
from mlrlang.analysis.selection.select import describe
from mlrlang.digits import percent, significant
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.search.stepwise import StepwisePath
from mlrlang.wording import counted, listed

_FIRM = 0.8
"""A term that is in this share of the samples, or out of them, does not hang on a few rows."""
_JUST_PAST = 1e-9
"""A level is moved by this share of itself to pass the p-value of a step."""


def stability(model: Model, samples: int = 200, seed: int = 0) -> Result:
    """Run a model's last search again on samples of its rows, at other levels, and by other methods."""
    training = model.trained("stability")
    terms = training.candidates.formula.terms
    last = next((c for c in reversed(training.lineage.history) if isinstance(c, Selection)), None)
    if last is None or last.terms != terms:
        message = "stability needs a model that came from select"
        raise MlrError("no-selection", message, "run a search first, as in select backward")
    search = Search(model, last.starting_now())
    chosen = {place for place, term in enumerate(terms) if term in model.formula.terms}

    counts, same, failures = np.zeros(len(terms)), 0, []
    bootstrap = Bootstrap.of(search)
    progress.report(f"resampling: 0 of {samples:,}", 0.0)
    for sample, found in enumerate(choices(search, bootstrap.counts(samples, seed)), 1):
        progress.report(f"resampling: {sample:,} of {samples:,}", sample / samples)
        if isinstance(found, MlrError):
            failures.append(found)
        else:
            counts[list(found)] += 1
            same += found == chosen
    done = samples - len(failures)
    shares = counts / (done or nan)
    notes = []
    if failures:
        share = f"{len(failures):,} of the {counted(samples, 'sample')}"
        message = f"{share} could not be searched: {failures[0].message}."
        notes.append(Note("sample-failed", message, failures[0].hint))

    low, high = _levels(search, chosen)
    names = [str(term) for term in terms]
    table = {"term": names, "share": shares, "chosen": [place in chosen for place in range(len(terms))]}
    doubtful = [
        names[at] for at, share in enumerate(shares) if (share if at in chosen else 1 - share) < _FIRM
    ]
    closing = [f"The same terms were chosen in {percent(same / done, 0)} of the samples."] if done else []
    if doubtful:
        closing.append(f"Other rows would often have decided otherwise about {listed(doubtful, 6)}.")
    if not isnan(low):
        closing.append(f"Any sl between {significant(low, 3)} and {significant(high, 3)} gives this model.")
    kind = "bootstrap sample" if last.by_cross_products else "subsample"
    title = f"How often each term is chosen in {counted(done, kind)}"
    if bootstrap.units.by:
        title += f" of whole groups by {bootstrap.units.by}"
    fields = "method", "same", "adds", "drops", "terms"
    methods = Grid.of_rows(fields, _methods(search, chosen), "What each method chooses", hidden=["terms"])
    return Result(
        {"sl_low": low, "sl_high": high, "samples": done, "same": same / (done or nan)},
        {"terms": Grid(table, title), "methods": methods},
        notes,
        title=f"Stability: {describe(search.rule)}",
        figures=(),
        closing=[" ".join(closing)] if closing else (),
    )


def _levels(search: Search, chosen: set[int]) -> tuple[float, float]:
    """Return the range of `sl`, around the one used, in which the search ends at the chosen terms."""
    rule = search.rule

    def band(level: float) -> tuple[float, float] | None:
        """Return the range of levels that take this one's path, if that ends at the chosen terms."""
        progress.report("trying other levels")
        path = search.by_rule(replace(rule, enter=level, stay=level))
        return path.levels if isinstance(path, StepwisePath) and path.terms == chosen else None

    used = [rule.stay] if rule.method == "backward" else [rule.enter, rule.stay]
    if rule.by != "p" or rule.method == "lasso" or not (found := next(filter(None, map(band, used)), None)):
        return nan, nan
    if rule.method != "stepwise":  # At other levels it stops sooner or later on the same path.
        return found
    # Just past either end the search takes another path, which may still lead to the same model.
    low, high = found
    while low > 1e-300 and (further := band(low * (1 - _JUST_PAST))) and further[0] < low:
        low = further[0]
    while high < 1 - _JUST_PAST and (further := band(high * (1 + _JUST_PAST))) and further[1] > high:
        high = further[1]
    return low, high


def _names(search: Search, places: set[int]) -> list[str]:
    return [str(search.terms[place]) for place in sorted(places)]


def _methods(search: Search, chosen: set[int]) -> Iterator[dict[str, object]]:
    """Yield what each method chooses by the same rule."""
    own = search.rule
    if own.method == "lasso":
        yield {"method": "lasso", "same": True, "adds": [], "drops": [], "terms": _names(search, chosen)}
    for method in ("backward", "forward", "stepwise", "best"):
        rule = replace(
            own, method=method, from_full=own.from_full and method == own.method, top=1, sizes=False
        )
        if own.method in ("backward", "forward"):
            level = own.stay if own.method == "backward" else own.enter
            rule = replace(rule, enter=level, stay=level)
        if method == "best" and own.method != "best":
            if len(search.terms) > MOST_REPEATED or not search.is_least_squares:
                continue
            rule = replace(rule, by="bic" if rule.by == "p" else rule.by)
        progress.report(f"trying select {method}")
        try:
            found = search.by_rule(rule).terms
        except MlrError as error:
            if error.code == TIME_LIMIT:
                raise
            continue
        sets = {"adds": found - chosen, "drops": chosen - found, "terms": found}
        names = {key: _names(search, places) for key, places in sets.items()}
        yield {"method": f"{method} by={rule.by}", "same": found == chosen, **names}
