"""The times and units that a user asks for."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from bnpts.errors import InputError
from bnpts.results.draws import Draws


def select(draws: Draws, times: object, units: object) -> np.ndarray:
    """The positions of the items at those times and of those units. None means all."""
    keys, panel = draws.model.item_keys(), draws.model.items
    chosen = np.ones(len(keys), bool)
    for word, name, wanted in [("time", panel.time, times), ("unit", panel.unit, units)]:
        if wanted is not None:
            if name not in keys:
                raise InputError(f"This model's clusters have no {word}.")
            chosen &= among(keys[name], wanted, word)
    return np.flatnonzero(chosen)


def among(keys: pd.Series, wanted: object, word: str) -> np.ndarray:
    """Which `keys` are one of the times or units `wanted`, given as they are or as text."""
    codes, distinct = pd.factorize(keys)
    asked = pd.Index(as_list(wanted))
    own, asked = (pd.Index([label(x).removesuffix(".0") for x in xs]) for xs in (distinct, asked))
    if len(unknown := asked.difference(own)):
        raise InputError(f"The data have no {word} {unknown[0]!r}.")
    return own.isin(asked)[codes]


def as_list(wanted: Any) -> list[object]:
    """One time or unit may be given bare."""
    return list(wanted) if is_list_like(wanted) else [wanted]


def label(value: object) -> str:
    """A time or a unit as text. A date has no time of day."""
    is_date = isinstance(value, pd.Timestamp) and value == value.normalize()
    return str(value).split()[0] if is_date else str(value)
