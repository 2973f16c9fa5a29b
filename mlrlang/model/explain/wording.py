"""Effects in the response's own terms, and as sentences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor, isfinite, isnan, log, log10
from typing import Any

import numpy as np

from mlrlang.model.explain.effects import Effects, Setting
from mlrlang.model.explain.inputs import name_of
from mlrlang.model.explain.scales import Scale, number_word
from mlrlang.model.model import Model
from mlrlang.model.units import transform_of
from mlrlang.result import counted, listed
from mlrlang.syntax.nodes import Call, Node

_CLAUSES = 5
_CROSSED_CLAUSES = 3
"""The most levels that one sentence names, alone and for each value of another input."""
_HELD = 3


@dataclass(frozen=True)
class Response:
    """How to speak of a difference on the model's scale."""

    name: str
    unit: str = ""
    factor: float = 1.0

    @classmethod
    def of(cls, model: Model) -> Response:
        node, design = model.formula.response_node, model.trained("explain").design
        assert node is not None
        if (transform := transform_of(node)) and transform.base:
            added = f" + {number_word(transform.added)}" if transform.added else ""
            return cls(name_of(transform.inner) + added, "%", log(transform.base))
        if isinstance(node, Call) and node.function == "scale" and node.arguments:
            return cls(name_of(node.arguments[0]), factor=model.spec.evaluator.learned[node][1])
        kind = model.spec.evaluator.column(node, design.rows.sample(model.spec.response_inputs)).kind
        if kind == "logical":
            return cls(f"the chance of {name_of(node)}", "percentage points", 100.0)
        return cls(name_of(node), "days" if kind == "date" else "")

    def converted(self, differences: Any) -> Any:
        with np.errstate(over="ignore"):
            return (
                100 * np.expm1(self.factor * differences) if self.unit == "%" else self.factor * differences
            )

    @property
    def verb(self) -> str:
        """A mean of logarithms is the logarithm of a geometric mean, and not of the average."""
        return {"%": "is typically", "percentage points": "is"}.get(self.unit, "is on average")

    def amount(self, value: float, decimals: int, unit: bool = True) -> str:
        size = abs(value)
        if decimals > 8 or not size < 1e15:
            digits = f"{size:.3g}"
        else:
            digits = f"{round(size, decimals):{',' if size >= 1e3 else ''}.{max(decimals, 0)}f}"
        return digits + (self.unit if self.unit == "%" else f" {self.unit}" if unit and self.unit else "")

    def directed(self, value: float, decimals: int, unit: bool = True) -> str:
        down, up = ("earlier", "later") if self.unit == "days" else ("lower", "higher")
        return f"{self.amount(value, decimals, unit)} {down if value < 0 else up}"


def change_words(effects: Effects, change: tuple[float, float]) -> str:
    """For a table."""
    scale = effects.scale
    if effects.kind in ("step", "percent"):
        return f"+{_step_words(effects)}"
    return f"{scale.word(change[1])} against {scale.word(change[0])}"


def setting_words(setting: Setting, scales: Mapping[Node, Scale]) -> list[str]:
    return [f"{scales[node].name} at {scales[node].word(value)}" for node, value in setting.items()]


def _step_words(effects: Effects) -> str:
    scale = effects.scale
    if effects.kind == "percent":
        return f"{scale.percent:g}%"
    if scale.profile.kind == "date":
        return counted(int(scale.step), "day") if scale.step >= 1 else "1 hour"
    return number_word(scale.step)


def _decimals(value: float, digits: int) -> int:
    return digits - 1 - floor(log10(abs(value))) if value and isfinite(value) else 0


@dataclass(frozen=True, eq=False)
class Writer:
    response: Response
    scales: Mapping[Node, Scale]
    critical_t: float
    level: float
    others: bool
    """Whether the model has more than one input."""

    def paragraph(self, effects: Effects) -> str:
        name, response = effects.scale.name, self.response.name
        if effects.kind == "none":
            return f"The data say nothing about {name}, which is the same in every row used."
        if np.isnan(effects.estimate).all():
            if effects.tied_to:
                return (
                    f"The data cannot separate {name} from {listed(effects.tied_to)}: it never changes while "
                    "the others stay fixed, so it has no effect of its own to report."
                )
            return f"The data hold too few combinations of {name} with the other inputs to give its effect."

        sentences = []
        freedoms = ["bend"] * (effects.kind == "curve")
        if effects.settings[0]:
            freedoms.append(
                f"depend on {listed((self.scales[node].name for node in effects.settings[0]), 4)}"
            )
        if freedoms:
            sentences.append(
                f"The model lets the link between {name} and {response} {' and '.join(freedoms)}."
            )
        one = len(effects.changes) == 1 and effects.kind != "levels"
        told = self._by_partner(effects) if one else self._by_setting(effects)
        sentences += [sentence for sentence, _ in told]
        cells = tuple(np.transpose([cell for _, own in told for cell in own]))
        estimate, margin = effects.estimate[cells], self.critical_t * effects.se[cells]
        if (np.abs(estimate) < margin).any() and not (np.abs(estimate) > margin).any():
            sentences.append(
                "So the direction is unclear." if len(estimate) == 1 else "No direction is clear."
            )
        return " ".join([*sentences, *self._left_out(effects, len(set(cells[1].tolist())))])

    def _by_partner(self, effects: Effects) -> list[tuple[str, list[tuple[int, int]]]]:
        """For one change: a sentence for each partner that is varied, with the cells that it tells of."""
        scale, (start, end) = effects.scale, effects.changes[0]
        if effects.kind in ("step", "percent"):
            lead = f"Where {scale.name} is {_step_words(effects)} {'later' if scale.profile.kind == 'date' else 'higher'}"
        else:
            lead = f"Where {scale.name} is {scale.word(end)} rather than {scale.word(start)}"
        told = []
        for partner in dict.fromkeys(effects.varied):
            rows = [row for row, varied in enumerate(effects.varied) if varied == partner]
            tails, beyond = [""], ""
            if partner:
                other = self.scales[partner]
                named = other.values(_CLAUSES)
                rows = [row for row in rows if effects.settings[row][partner] in named]
                words = [other.word(effects.settings[row][partner]) for row in rows]
                tails = [f" when {'it' if at else other.name} is {word}" for at, word in enumerate(words)]
                if (levels := len(other.profile.present)) > len(rows):
                    beyond = f" Those are the commonest of its {levels:,} levels."
            cells = [(row, 0) for row in rows]
            held = self._held(effects.settings[rows[0]], partner)
            told.append((f"{lead}{held}, {self._clauses(effects, cells, tails, not told)}.{beyond}", cells))
        return told

    def _by_setting(self, effects: Effects) -> list[tuple[str, list[tuple[int, int]]]]:
        """For several changes: a sentence for each setting of the partners."""
        scale, changes = effects.scale, list(range(len(effects.changes)))
        if effects.kind == "levels":
            assert scale.profile.counts is not None
            counts = scale.profile.counts[[int(end) for _, end in effects.changes]]
            most = _CLAUSES if len(effects.settings) == 1 else _CROSSED_CLAUSES
            changes = sorted(np.argsort(-counts, kind="stable")[:most].tolist())
            tails = [f" for {scale.word(effects.changes[at][1])}" for at in changes]
            lead = f"Compared with rows where {scale.name} is {scale.word(effects.changes[0][0])}"
        else:
            tails = [
                f" where {'it' if at else scale.name} is {scale.word(end)} rather than {scale.word(start)}"
                for at, (start, end) in enumerate(effects.changes)
            ]
            lead = ""
        told = []
        for row, (setting, partner) in enumerate(zip(effects.settings, effects.varied, strict=True)):
            cells = [(row, at) for at in changes]
            when = (
                f"when {self.scales[partner].name} is {self.scales[partner].word(setting[partner])}"
                if partner
                else ""
            )
            opening = [lead, self._held(setting, partner).removeprefix(", ")] if not row else []
            if not row and not lead and opening[1]:
                opening[1] = f"with {opening[1]}"
            start = ", ".join(filter(None, [*opening, when]))
            clauses = self._clauses(effects, cells, tails, not row)
            told.append((f"{start[0].upper()}{start[1:]}, {clauses}." if start else f"{clauses}.", cells))
        return told

    def _held(self, setting: Setting, varied: Node | None) -> str:
        values = setting_words(
            {node: value for node, value in setting.items() if node != varied}, self.scales
        )
        if len(values) > _HELD:
            values = [
                *values[: _HELD - 1],
                f"{len(values) - _HELD + 1:,} more at their median or commonest level",
            ]
        return f", the others held fixed{f' ({listed(values)})' if values else ''}" if self.others else ""

    def _clauses(
        self, effects: Effects, cells: Sequence[tuple[int, int]], tails: Sequence[str], first: bool
    ) -> str:
        response, clauses = self.response, []
        for cell, tail in zip(cells, tails, strict=True):
            estimate, margin = effects.estimate[cell], self.critical_t * effects.se[cell]
            if isnan(estimate):
                clauses.append(f"not estimable{tail}")
                continue
            value, lower, upper = response.converted(estimate + np.array([0, -margin, margin])).tolist()
            if not estimate and not margin > 0:
                clauses.append(f"the same{tail}")
            elif not margin > 0:
                clauses.append(f"{response.directed(value, _decimals(value, 3))}{tail}")
            else:
                # Enough digits to tell the ends apart, and no more than the interval can bear.
                decimals = min(
                    _decimals(min(upper - value, value - lower), 2), _decimals(value, 6) if value else 99
                )
                named = f"{100 * self.level:g}% interval: " if first else ""
                interval = self._interval(lower, upper, decimals)
                shown = max(decimals, min(_decimals(value, 1), decimals + 2))
                clauses.append(f"{response.directed(value, shown)}{tail} ({named}{interval})")
                first = False
        joined = clauses[0] if len(clauses) == 1 else f"{', '.join(clauses[:-1])} and {clauses[-1]}"
        return f"{response.name} {response.verb} {joined}"

    def _interval(self, lower: float, upper: float, decimals: int) -> str:
        def digits(end: float) -> int:
            return max(decimals, min(_decimals(end, 1), decimals + 2))

        if lower < 0 < upper:
            return " to ".join(self.response.directed(end, digits(end), False) for end in (lower, upper))
        return " to ".join(
            self.response.amount(end, digits(end), False) for end in sorted((lower, upper), key=abs)
        )

    def _left_out(self, effects: Effects, told: int) -> list[str]:
        sentences, levels = [], len(effects.scale.profile.present)
        if effects.kind == "levels" and levels - 1 > told:
            sentence = f"Those are the commonest of the {levels - 1:,} other levels"
            if effects.spread:
                ends = self.response.converted(np.array(effects.spread)).tolist()
                words = [
                    self.response.directed(end, _decimals(end, 3)) if end else "the same" for end in ends
                ]
                sentence += f", whose estimates run from {words[0]} to {words[1]}"
            sentences.append(f"{sentence}.")
        if len(effects.changes) > 1 and (partner := effects.varied[0]):
            other = self.scales[partner]
            if len(other.profile.present) > len(effects.settings):
                sentences.append(
                    f"Of the {len(other.profile.present):,} levels of {other.name}, the commonest are used."
                )
        return sentences
