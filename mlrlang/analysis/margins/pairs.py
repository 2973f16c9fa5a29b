"""This module compares means or slopes in pairs, with tests and intervals that allow for their number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang import limits
from mlrlang.analysis.margins.cells import ReferenceGrid, level_named
from mlrlang.analysis.margins.estimates import Estimates, tests_of
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note
from mlrlang.stats.inference.multiplicity import bonferroni_critical, dunnett, holm, tukey

_REMARKS = {
    "tukey": "p and the intervals allow for {}, by Tukey's method.",
    "dunnett": "p and the intervals allow for {}, by Dunnett's method.",
    "bonferroni": "p and the intervals allow for {}, by Bonferroni's method.",
    "holm": "p allows for {}, by Holm's method, and the intervals by Bonferroni's.",
    "none": "p and the intervals do not allow for there being {}.",
}


@dataclass(frozen=True, eq=False)
class LevelPairs:
    """`LevelPairs` say which levels are compared in each group.

    Their arrays run through one group at a time.
    """

    levels: ReferenceGrid
    groups: ReferenceGrid
    later: np.ndarray
    earlier: np.ndarray
    """Each comparison is the cell at a position in `later`, less that at its position in `earlier`."""
    adjust: str
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(
        cls, levels: ReferenceGrid, groups: ReferenceGrid, adjust: str | None, against: str | None
    ) -> LevelPairs:
        """Pair each level with each earlier one, or with the one `against` which all are compared."""
        count, notes = len(levels), []
        adjust = adjust or ("tukey" if against is None else "dunnett")
        if against is not None or adjust == "dunnett":
            control = 0
            if against is not None:
                control = levels.words.index(level_named(against, levels.words, levels.name))
            later = np.delete(np.arange(count), control)
            earlier = np.full(count - 1, control)
        elif (total := len(groups) * count * (count - 1) // 2) > limits.PAIRS:
            message = f"The {total:,} pairs are not compared; the limit is {limits.PAIRS:,}."
            notes.append(Note("many-pairs", message, "to compare each with one level: against=LEVEL"))
            earlier = later = np.arange(0)
        else:
            earlier, later = np.triu_indices(count, 1)
        starts = count * np.arange(len(groups))[:, None]
        return cls(levels, groups, (starts + later).ravel(), (starts + earlier).ravel(), adjust, tuple(notes))

    def _labels(self) -> dict[str, list]:
        """Return the columns `contrast` and `by`."""
        words = [f"({word})" if " - " in word or word.startswith("-") else word for word in self.levels.words]
        count, groups = len(words), self.groups.labels
        return {
            "contrast": [
                f"{words[b % count]} - {words[a % count]}"
                for b, a in zip(self.later, self.earlier, strict=True)
            ],
            "by": [groups[at // count] for at in self.later],
        }

    def table(self, model: Model, differences: Estimates, level: float) -> Grid:
        """Test the differences, and adjust them within each group."""
        table, largest = tests_of(model, differences, level), 0
        se = table["se"]
        for rows in np.split(np.arange(len(se)), len(self.groups)):
            family = rows[~np.isnan(table["t"][rows])]
            largest = max(largest, len(family))
            if len(family) > 1 and self.adjust != "none":
                table["p"][family], critical = self._adjusted(model, differences, table, family, level)
                if "p_wild" in table:
                    table["p_wild"][family] = holm(table["p_wild"][family])
                table["lower"][family] = table["estimate"][family] - critical * se[family]
                table["upper"][family] = table["estimate"][family] + critical * se[family]
        count = f"{largest:,} comparisons"
        if len(self.groups) > 1:
            count += f" within each {self.groups.name}"
        return Grid(
            {**self._labels(), **table},
            "Differences",
            headings={"contrast": self.levels.name, "by": self.groups.name},
            hidden=() if self.groups.settings else ("by",),
            spare=("t", "se"),
            footer=_REMARKS[self.adjust].format(count) if largest > 1 else None,
            shown=len(differences) > 0,
        )

    def _adjusted(
        self,
        model: Model,
        differences: Estimates,
        table: dict[str, np.ndarray],
        family: np.ndarray,
        level: float,
    ) -> tuple[np.ndarray, float]:
        """Return the adjusted p-values of one family of comparisons, and its critical value."""
        p, df = table["p"][family], model.test_df
        if self.adjust in ("holm", "bonferroni"):
            adjusted = holm(p) if self.adjust == "holm" else np.minimum(p * len(p), 1)
            return adjusted, bonferroni_critical(level, df, len(p))
        if self.adjust == "tukey":
            largest = tukey(len(np.union1d(self.later[family], self.earlier[family])))
        elif len(family) > limits.DUNNETT:
            message = f"Dunnett's method takes at most {limits.DUNNETT:,} comparisons, not {len(family):,}"
            raise MlrError("limit", message, "add adjust=holm")
        else:
            largest = dunnett(model.covariance.of(differences.take(family).spread(model.spec.width)))
        return largest.p(table["t"][family], df), largest.critical(level, df)
