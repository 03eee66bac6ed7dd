"""The columns that a model looks for."""

from dataclasses import dataclass

import pandas as pd

from bnpts.errors import InputError, listing


@dataclass(frozen=True)
class Columns:
    """They locate a file's header, and say how its cells are meant.

    Args:
        responses: those of them that are `counts` are whole numbers.
        others: covariates, exposures and bounds.
        continuous: whether times that happen to be regular are still no grid.
        real_time: whether dates are counted in days even if months apart, and visits may share one.
        within: the one of `others` that units are nested in.
        censored: the responses whose cells may give bounds in place of a number.
    """

    unit: str | None = None
    time: str | None = None
    responses: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    continuous: bool = False
    censored: tuple[str, ...] = ()
    real_time: bool = False
    within: str | None = None

    @property
    def names(self) -> list[str]:
        names = self.unit, self.time, *self.responses, *self.others
        return list(dict.fromkeys(name for name in names if name is not None))

    @property
    def values(self) -> list[str]:
        return [name for name in self.names if name not in (self.unit, self.time)]

    def found_in(self, row: list[str]) -> int:
        return len(set(map(fold, self.names)) & set(map(fold, row)))

    def adopt(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` with its columns spelt as the model spells them."""
        labels = [str(label).strip() for label in table.columns]
        for name in [name for name in self.names if name not in labels]:
            alike = [label for label in labels if fold(label) == fold(name)]
            if len(alike) > 1:
                raise InputError(f"The columns {listing(alike)} could each be {name!r}. Name one.")
            if alike and alike[0] not in self.names:
                labels[labels.index(alike[0])] = name
        return table.set_axis(labels, axis=1)


def fold(name: object) -> str:
    """A name without its letter case, and with any run of spaces or underscores as one space."""
    return " ".join(str(name).replace("_", " ").split()).casefold()
