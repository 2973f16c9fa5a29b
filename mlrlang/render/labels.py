"""This module puts columns' labels in place of their names, in the names of terms and on plots."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlrlang.analysis.plots.marks import Axis, Mark, Plot

_POWERS = {"2": "²", "3": "³"}
_LEVEL = r"\[(?P<level>.*?)\](?=:|$)"
_KEPT = r'"[^"]*"|\[.*?\](?=:|$)|(?<= = ).*'
"""This matches what names no column: a text in quotes, a level in brackets, or the value in `x = value`."""


class Labels:
    """`Labels` rewrites texts that mention columns.

    A name that is its own label is shielded from shorter names.
    """

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = labels
        self.used: dict[str, str] = {}
        """These labels have been put in so far."""

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        return re.compile(rf"`(?P<quoted>{names})`|(?<![\w.])(?P<bare>{names})(?![\w(]|\.\w)|{_KEPT}|`[^`]*`")

    def text(self, text: str) -> str:
        """Put each column's label in place of its name: 'log(wage)' becomes 'log(Hourly wage)'."""
        return self._mention.sub(self._label, text) if self._labels else text

    def term(self, name: str) -> str:
        """Relabel a coefficient's name. If it has a label, it is set as prose: 'Region: North × Age'."""
        if self.text(name) == name:
            return name
        parts = re.findall(r"(?:\[.*?\](?=:|$)|`[^`]*`|\([^()]*\)|[^:])+", name)
        if name in self._labels or ":".join(parts) != name:
            parts = [name]
        return " × ".join(map(self._part, parts))

    def plot(self, plot: Plot) -> Plot:
        """Relabel a plot's title, axes and legends."""
        if not self._labels:
            return plot
        panels = [
            replace(
                panel,
                x=self._axis(panel.x),
                y=self._axis(panel.y),
                marks=list(map(self._mark, panel.marks)),
                title=self.text(panel.title) if panel.title.startswith("by ") else panel.title,
            )
            for panel in plot.panels
        ]
        return replace(plot, title=self.text(plot.title), panels=panels)

    def _label(self, found: re.Match[str]) -> str:
        name = found["quoted"] or found["bare"]
        if not name or self._labels[name] == name:
            return found[0]
        self.used[name] = self._labels[name]
        return self._labels[name]

    def _part(self, part: str) -> str:
        level = None if part in self._labels else re.search(_LEVEL, part)
        if not level:
            if lag := re.fullmatch(r"lag\((.+?)(?:, (\d+))?\)", part):
                return f"{self.text(lag[1])} (t\N{MINUS SIGN}{lag[2] or 1})"
            power = re.fullmatch(r"I\((\w+|`[^`]*`)\^([23])\)", part)
            return self.text(power[1]) + _POWERS[power[2]] if power else self.text(part)
        factor = re.sub(r"^factor\(([^(),]*)\)$", r"\1", part[: level.start()])
        return f"{self.text(factor)}: {level['level']}"

    def _axis(self, axis: Axis) -> Axis:
        """Relabel an axis. One that has levels and no name of its own lists terms, which are relabelled."""
        if axis.label:
            return replace(axis, label=self.text(axis.label))
        return replace(axis, levels=list(map(self.text, axis.levels)))

    def _mark(self, mark: Mark) -> Mark:
        series = getattr(mark, "series", None)
        changes: dict[str, Any] = {"series": self.text(series)} if series and " = " in series else {}
        return replace(mark, **changes)
