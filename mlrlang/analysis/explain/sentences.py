"""This module writes one input's effects as a paragraph.

The effects form a table, with a row for each setting of the input's partners and a column for each change in
the input. The cells worth telling are first shared out among sentences, and each sentence is then written:

    With the others held fixed, when z is 3, y is 2 higher where x is 5 rather than 4 (95% interval: ...).
    [ lead ]                    [ opening ]       [ amount ] [ tail ]
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.analysis.explain.effects import NAMED, InputEffects
from mlrlang.analysis.explain.response import ResponseWording
from mlrlang.analysis.explain.scales import InputScale
from mlrlang.digits import in_full, p_value, percent_as_typed
from mlrlang.stats.inference.multiplicity import bonferroni_critical
from mlrlang.syntax.nodes import Node
from mlrlang.wording import counted, either, listed

_ALLOWANCES = {"p_search": "the search that chose the terms", "p_wild": "how few the clusters are"}
_HELD = 3
"""A sentence gives the values of at most so many partners that are held."""
_MINOR = 0.25
"""A second partner that moves the effect less than this, beside the first, is left to the table."""

Comparison = tuple[int, int]
"""These are the positions of a setting and a change, which make one cell of an input's effects."""


@dataclass(frozen=True)
class _Sentence:
    """A `_Sentence` is planned as its `opening`, then the response, then each cell's amount and tail."""

    opening: Sequence[str]
    tails: Mapping[Comparison, str]


def change_words(effects: InputEffects, change: tuple[float, float]) -> str:
    """Describe a change for a table."""
    if effects.kind == "percent" and effects.scale.lagged_log:
        return f"{_step_words(effects)} before the logarithm"
    if effects.kind in ("step", "percent"):
        return _step_words(effects)
    return f"{effects.scale.word(change[1])} against {effects.scale.word(change[0])}"


@dataclass(frozen=True, eq=False)
class ParagraphWriter:
    """A `ParagraphWriter` tells effects, with all of an input's intervals holding together (Bonferroni)."""

    response: ResponseWording
    scales: Mapping[Node, InputScale]
    df: float
    level: float
    others: bool
    """This says whether the model has anything else to hold fixed."""
    adjustments: Sequence[str]
    """These are the names of the model's adjusted p-values."""
    bounded: bool
    """This says that some of those are only upper bounds, so a large one shows no weak effect."""

    def paragraph(self, effects: InputEffects) -> str:
        """Tell one input's effects, or why it has none."""
        if np.isnan(effects.estimate).all():
            return _why_nothing(effects)
        lead: Sequence[str] = ()
        if len(effects.changes) == 1 and effects.kind != "levels":
            plan = list(self._by_partner(effects))
        else:
            lead, plan = self._lead(effects), list(self._by_setting(effects))
        cells = [cell for sentence in plan for cell in sentence.tails]
        remote = [cell for cell in cells if cell in effects.remote]
        if remote == cells:
            return " ".join([*self._introduction(effects), self._unsaid(effects, remote)])

        sentences: list[str] = []
        for sentence in plan:
            if tails := {cell: tail for cell, tail in sentence.tails.items() if cell not in remote}:
                opening = sentence.opening if sentences else [*lead, *sentence.opening]
                sentences.append(self._written(effects, _Sentence(opening, tails), first=not sentences))
        if remote:
            sentences.append(self._unsaid(effects, remote))
        closing = [*self._verdict(effects, cells), *self._coverage(effects, cells)]
        return " ".join([*self._introduction(effects), *sentences, *closing])

    def _unsaid(self, effects: InputEffects, remote: Sequence[Comparison]) -> str:
        """Say which comparisons are left out for lying far from the rows."""
        cases = (self._case(effects, cell) for cell in remote)
        return f"No fitted rows come near enough to compare {listed(cases)}."

    def _introduction(self, effects: InputEffects) -> Iterator[str]:
        """Say if the model lets an effect bend or depend on other inputs, and if that is unclear."""
        freedoms = ["bend"] if effects.kind == "curve" else []
        if partners := [self.scales[node].title for node in effects.settings[0]]:
            freedoms.append(f"depend on {listed(partners, 4)}")
        if freedoms:
            link = f"the link between {effects.scale.title} and {self.response.name}"
            yield f"The model lets {link} {' and '.join(freedoms)}."
        if effects.p_interaction >= 1 - self.level:
            varied = either(self.scales[node].title for node in dict.fromkeys(effects.varied) if node)
            p = p_value(effects.p_interaction)
            yield f"The data show no clear sign that it depends on {varied} (p = {p})."

    def _by_partner(self, effects: InputEffects) -> Iterator[_Sentence]:
        """Plan a sentence for each partner that is varied, for an input with one change."""
        scale = effects.scale
        if effects.kind in ("step", "percent"):
            title = scale.lagged_log.title if scale.lagged_log else scale.title
            change = f"where {title} is {_step_words(effects)}"
        else:
            change = _rather_than(scale, effects.changes[0])
        known = np.flatnonzero(~np.isnan(effects.estimate[:, 0])).tolist()
        previous_swing = 0.0
        for partner in dict.fromkeys(effects.varied[row] for row in known):
            rows = [row for row in known if effects.varied[row] == partner]
            if (swing := np.ptp(effects.estimate[rows])) < _MINOR * previous_swing:
                continue
            previous_swing = swing
            if partner:
                rows = _commonest(
                    self.scales[partner], {row: effects.settings[row][partner] for row in rows}, NAMED
                )
            tails = {(row, 0): self._when(effects, row) for row in rows}
            yield _Sentence([change, self._held(effects, rows[0])], tails)

    def _lead(self, effects: InputEffects) -> list[str]:
        """Write the phrases that start the first of the sentences `_by_setting`, and hold for them all."""
        scale, held = effects.scale, self._held(effects, 0)
        if effects.kind == "levels":
            return [f"compared with rows where {scale.title} is {scale.word(effects.changes[0][0])}", held]
        return [f"with {held}"] if held else []

    def _by_setting(self, effects: InputEffects) -> Iterator[_Sentence]:
        """Plan a sentence for each setting of the partners, for an input with several changes."""
        scale, known = effects.scale, ~np.isnan(effects.estimate)
        ends = {at: effects.changes[at][1] for at in np.flatnonzero(known.any(axis=0)).tolist()}
        if effects.kind == "levels":
            words = {at: scale.word(level) for at, level in ends.items()}
            # "For Hatay" is clear, but "for 3" needs the factor's name.
            is_clear = all(len(word) > 2 and word[0].isalpha() for word in words.values())
            tails = {
                at: f"for {word}" if is_clear else f"for {scale.title} {word}" for at, word in words.items()
            }
        else:
            tails = {at: _rather_than(scale, effects.changes[at]) for at in ends}
        for row in range(len(effects.settings)):
            named = [at for at in tails if effects.kind != "levels" or ends[at] in effects.named[row]]
            yield _Sentence(
                [self._when(effects, row)], {(row, at): tails[at] for at in named if known[row, at]}
            )

    def _when(self, effects: InputEffects, row: int) -> str:
        """Write the value of the partner that a setting varies, as 'when z is 3'."""
        if (partner := effects.varied[row]) is None:
            return ""
        scale = self.scales[partner]
        return f"when {scale.title} is {scale.word(effects.settings[row][partner])}"

    def _held(self, effects: InputEffects, row: int) -> str:
        """Say that the other inputs are held fixed, with the values of the partners among them."""
        setting = {
            node: value for node, value in effects.settings[row].items() if node != effects.varied[row]
        }
        values = [
            f"{self.scales[node].title} at {self.scales[node].word(at)}" for node, at in setting.items()
        ]
        if len(values) > _HELD:
            values[_HELD - 1 :] = [f"{len(values) - _HELD + 1:,} more at their median or commonest level"]
        return f"the others held fixed{f' ({listed(values)})' if values else ''}" if self.others else ""

    def _written(self, effects: InputEffects, sentence: _Sentence, first: bool) -> str:
        """Write out a planned sentence. The `first` one says what its intervals are."""
        count, clauses, label = effects.comparisons, [], ""
        if first:
            allowing = f", allowing for {count:,} comparisons" if count > 1 else ""
            label = f"{percent_as_typed(self.level)} interval{allowing}: "
        for cell, tail in sentence.tails.items():
            if (margin := self._critical(effects) * effects.se[cell]) > 0:
                amount, interval = self.response.with_interval(effects.estimate[cell], margin)
                clauses.append(" ".join(filter(None, [amount, tail, f"({label}{interval})"])))
                label = ""
            else:
                clauses.append(f"{self.response.words(effects.estimate[cell])} {tail}".rstrip())
        statement = f"{self.response.name} {self.response.verb} {listed(clauses, len(clauses))}."
        opening = ", ".join(filter(None, sentence.opening))
        return f"{opening[0].upper()}{opening[1:]}, {statement}" if opening else statement

    def _critical(self, effects: InputEffects) -> float:
        return bonferroni_critical(self.level, self.df, effects.comparisons)

    def _verdict(self, effects: InputEffects, cells: Sequence[Comparison]) -> Iterator[str]:
        """Say which directions are unclear, going by the adjusted p-values rather than by the intervals."""
        rows, changes = np.transpose(cells)
        p = effects.p_adjusted[rows, changes]
        unclear, clear = p >= 1 - self.level, p < 1 - self.level
        excludes_zero = np.abs(effects.estimate) > self._critical(effects) * effects.se
        if (flattered := unclear & excludes_zero[rows, changes]).any() and self.adjustments:
            allowing = f"But allowing for {listed(_ALLOWANCES[name] for name in self.adjustments)}"
            if self.bounded:
                yield "The allowance for the search was cut short, and does not confirm this."
            elif len(cells) == 1:
                yield f"{allowing}, the direction is unclear (p = {p_value(p[0])})."
            elif not clear.any():
                yield f"{allowing}, none of these directions is clear."
            else:
                doubtful = (self._case(effects, cells[at]) for at in np.flatnonzero(flattered).tolist())
                yield f"{allowing}, the direction is unclear for {listed(doubtful)}."
        elif unclear.any() and not clear.any():
            yield "So the direction is unclear." if len(cells) == 1 else "None of these directions is clear."

    def _case(self, effects: InputEffects, cell: Comparison) -> str:
        """Name one comparison, as 'b against a when z is 3'."""
        return f"{change_words(effects, effects.changes[cell[1]])} {self._when(effects, cell[0])}".rstrip()

    def _coverage(self, effects: InputEffects, cells: Sequence[Comparison]) -> Iterator[str]:
        """Say how many levels were told of, if not all, and why any comparisons have no estimate."""
        rows, changes = np.transpose(cells)
        parts, others = [], len(effects.scale.profile.present) - 1
        if effects.kind == "levels" and others > len(set(changes)):
            parts.append(f"{len(set(changes))} of the {others:,} other levels")
            if effects.spread:
                ends = [
                    f"{self.response.words(size)} ({effects.scale.word(level)})"
                    for level, size in effects.spread
                ]
                parts[0] += f"; over them all, the estimates run from {' to '.join(ends)}"
        for partner in filter(None, dict.fromkeys(effects.varied)):
            scale = self.scales[partner]
            named = sum(effects.varied[row] == partner for row in set(rows.tolist()))
            if len(scale.profile.present) > named > 0:
                parts.append(f"{named} of the {len(scale.profile.present):,} levels of {scale.title}")
        if parts:
            yield f"This covers {listed(parts)}."
        if np.isnan(effects.estimate).any():
            cause = f"separate them from {listed(effects.tied_to)}" if effects.tied_to else "support them"
            yield f"Some comparisons are left out, since the data cannot {cause}."


def _why_nothing(effects: InputEffects) -> str:
    name = effects.scale.title
    if effects.kind == "none":
        return f"The data say nothing about {name}, which is the same in every row used."
    if effects.tied_to:
        return (
            f"The data cannot separate {name} from {listed(effects.tied_to)}: it never changes while the "
            "others stay fixed, so it has no effect of its own to report."
        )
    return f"The data hold too few combinations of {name} with the other inputs to give its effect."


def _step_words(effects: InputEffects) -> str:
    scale = effects.scale
    if effects.kind == "percent":
        return f"{scale.percent}% higher"
    if scale.profile.kind == "date":
        return f"{counted(int(scale.step), 'day')} later" if scale.step >= 1 else "1 hour later"
    return f"{in_full(scale.step)} higher"


def _rather_than(scale: InputScale, change: tuple[float, float]) -> str:
    return f"where {scale.title} is {scale.word(change[1])} rather than {scale.word(change[0])}"


def _commonest(scale: InputScale, values: Mapping[int, float], most: int) -> list[int]:
    """Return the keys whose values are the `most` commonest levels, in order. A number keeps them all."""
    if (counts := scale.profile.counts) is None:
        return list(values)
    return sorted(sorted(values, key=lambda key: -counts[int(values[key])])[:most])
