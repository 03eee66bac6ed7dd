"""Units' ids, which one source may hold as numbers and another as text."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from bnpts.errors import InputError, listing

WHOLE_NUMBER = r"0|[1-9]\d{0,17}"


def as_text(ids: pd.Index | pd.Series) -> pd.Index:
    """Whole numbers beside an empty cell arrive as floats, and are written without the `.0`."""
    return pd.Index(pd.Series(ids.to_numpy()).convert_dtypes().astype(str))


def ranks(ids: pd.Index | pd.Series) -> np.ndarray:
    """Each id's place among the distinct ones, which is the same for 12 and for "12"."""
    codes, distinct = pd.factorize(ids)
    if len(distinct) == 1:
        return codes
    text = as_text(distinct)
    by_length = text.str.len() if text.str.isdigit().all() else np.zeros(len(text))
    return np.argsort(np.lexsort([text.to_numpy(dtype=str), by_length]))[codes]


def plain(name: str) -> str:
    """An id without its letter case, leading zeros, repeated spaces or closing `.0`."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^0+(?=.)|(?<=\d)\.0$", "", name)


def _bare(name: str) -> str:
    """Without accents, apostrophes and the points that end words, too."""
    return re.sub(
        "[\u0300-\u036f'\u2019]|\\.(?!\\d)", "", unicodedata.normalize("NFD", plain(name))
    )


def by_plain(names: Iterable[str], form: Callable[[str], str] = plain) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(form(name), []).append(name)
    return found


def respell(names: pd.Index, known: pd.Index, source: str) -> pd.Index:
    """`names`, each spelt as the one of `known` that differs from it only in form, if any does."""
    new = names.unique().difference(known)
    candidates, spellings = by_plain(known), {}
    for name in new:
        if len(alike := candidates.get(plain(name), [name])) > 1:
            raise InputError(
                f"{name!r} in {source} may be any of {listing(alike)}. Spell it as one."
            )
        spellings[name] = alike[0]
    return names.map(lambda name: spellings.get(name, name)) if len(new) else names


class Known:
    """The distinct ids of a fit, indexed once for all later tables."""

    def __init__(self, ids: pd.Index) -> None:
        self.spellings = dict(zip(as_text(ids), ids, strict=True))
        self.by_plain, self.numeric = by_plain(self.spellings), pd.api.types.is_numeric_dtype(ids)

    def match(self, ids: pd.Series) -> pd.Series:
        """`ids`, with those that are known in the very form that they have in the fit."""
        text = as_text(ids).tolist()
        new = sorted({name for name in text if name not in self.spellings})
        if misses := [name for name in new if plain(name) in self.by_plain]:
            raise InputError(
                f"The table has the units {listing(misses)} where the fit has "
                f"{listing(self.by_plain[plain(x)][0] for x in misses)}. Spell them alike in both."
            )
        numbers = {x: int(x) for x in new if self.numeric and re.fullmatch(WHOLE_NUMBER, x)}
        found = [self.spellings.get(name, numbers.get(name, name)) for name in text]
        return pd.Series(found, ids.index, name=ids.name)

    def any_of(self, ids: pd.Index) -> bool:
        return any(name in self.spellings for name in as_text(ids.unique()))


def refuse_twins(ids: pd.Series, moments: np.ndarray) -> None:
    """Ids that differ only in form, and never share a time, are likelier one unit than two."""
    if pd.api.types.is_numeric_dtype(ids):
        return
    text = ids.astype(str).reset_index(drop=True)
    alike = by_plain(text.unique(), _bare).values()
    for twins in [names for names in alike if len(names) > 1][:20]:
        own = pd.DataFrame({"id": text, "moment": moments})[text.isin(twins)].drop_duplicates()
        if not own.moment.duplicated().any():
            raise InputError(
                f"Column {ids.name!r} has {listing(twins)}, never at the same time. Spell them "
                "alike if they are one unit, and rename one if not."
            )
