"""What a report or a run's tables may show: no individual, and no suppressed count's estimate."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bnpts.data import ids
from bnpts.data.panel import Panel
from bnpts.models.mixture import Mixture
from bnpts.results.clusters import unit_codes
from bnpts.results.selection import among

FEWEST = 5
"""The individuals that a group needs for its summary to be no one person's."""
POPULATION = 5000
"""A typical exposure from which it counts an area's people, and not one person's days or trials."""

WITHHELD = "…"
QUOTED = r"""(?<!\w)['"](.*?)['"](?!\w)"""


def suppressed(model: Mixture) -> np.ndarray:
    """(item,): whether it is a count of which only bounds are known."""
    if not model.kernel.counts_events:
        return np.zeros(len(model.items), bool)
    return ~model.items.known(model.kernel.responses)[:, 0]


def of_shown(parameters: pd.DataFrame, clusters: pd.Series) -> pd.DataFrame:
    """`parameters` of only the clusters that the shown items are in, given as their `clusters`.

    The sizes count those alone, or else a subtraction would place the others.
    """
    sizes = clusters.value_counts()
    kept = parameters[parameters.cluster.isin(sizes.index)]
    return kept.assign(items=kept.cluster.map(sizes))


@dataclass(frozen=True)
class Privacy:
    """Units are individuals, unless they are areas. So are the rows of a table without units.

    Args:
        named: the units that the user asked to show.
        mapped: whether the units have been matched to a map's outlines.
    """

    model: Mixture
    named: list[object]
    mapped: bool = False

    @cached_property
    def has_individuals(self) -> bool:
        kernel, panel = self.model.kernel, self.model.panel
        populous = np.median(kernel.exposure(self.model.rows)) >= POPULATION
        one_series = panel.unit is None and len(np.unique(panel.moments)) == len(panel)
        return not (self.mapped or self.model.maps or populous or one_series)

    def may_name(self, rows: Panel) -> np.ndarray:
        """(row,): whether it may be shown by itself."""
        if not self.has_individuals or not self.named:
            return np.full(len(rows), not self.has_individuals)
        every = self.model.panel.units("`units`").to_series()
        return rows.units("").isin(every[among(every, self.named, "unit")])

    def in_crowd(self, rows: Panel, groups: ArrayLike) -> np.ndarray:
        """(row,): whether its group may be summarised. A row whose group is NaN is in none."""
        people = pd.Series(unit_codes(rows)).mask(self.may_name(rows))
        sizes = people.groupby(np.asarray(groups)).transform("nunique")
        return ((sizes == 0) | (sizes >= FEWEST)).to_numpy()

    def redact(self, words: str) -> str:
        """`words` without quoted ids, or levels of a category that few individuals have."""
        for pattern, private in self._private_words:
            for match in reversed(list(re.finditer(pattern, words))):
                if ids.plain(match[1]) in private:
                    words = words[: match.start(1)] + WITHHELD + words[match.end(1) :]
        return words

    def allows(self, name: str) -> bool:
        """Whether a parameter or a feature, such as "C(site)[T.Oslo]", is of enough people."""
        return self.redact(name) == name

    @cached_property
    def _private_words(self) -> list[tuple[str, set[str]]]:
        """Where a column's values appear in text, and those of them that are withheld."""
        panel = self.model.panel
        found = [] if panel.unit is None else [(QUOTED, self._rare(panel.unit))]
        for name in self.model.covariates:
            column, rare = rf"(?<!\w){re.escape(name)}", self._rare(name)
            found.append((column + r"[^\[\]:]*\[(?:[A-Z]\.)?([^\]]*)\]", rare))
            found.append((column + r" = (.*)", rare))
        return found

    def _rare(self, name: str) -> set[str]:
        values = self.model.panel.column(name)
        rare = values[~self.in_crowd(self.model.panel, pd.factorize(values)[0])]
        return {ids.plain(str(value)) for value in rare.dropna().unique()}
