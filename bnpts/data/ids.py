"""Units' ids, which one source may hold as numbers and another as text."""

import pandas as pd

from bnpts.errors import InputError, listing

WHOLE_NUMBER = r"0|[1-9]\d{0,17}"


def as_text(ids: pd.Index | pd.Series) -> pd.Index:
    """Whole numbers beside an empty cell arrive as floats, and are written without the `.0`."""
    return pd.Index(pd.Series(ids.to_numpy()).convert_dtypes().astype(str))


def match(ids: pd.Series, known: pd.Index) -> pd.Series:
    """`ids`, with those that are `known` in the very form that they have there."""
    text, spellings = as_text(ids), dict(zip(as_text(known), known, strict=True))
    new = text.unique().difference(list(spellings))
    refuse_near_misses(new, pd.Index(spellings), "the fit")
    if pd.api.types.is_numeric_dtype(known):
        spellings |= {name: int(name) for name in new[new.str.fullmatch(WHOLE_NUMBER)]}
    return pd.Series([spellings.get(name, name) for name in text], ids.index, name=ids.name)


def refuse_near_misses(unmatched: pd.Index, others: pd.Index, source: str) -> None:
    """Ids that differ only by case or leading zeros are likelier one unit than two."""

    def plain(name: str) -> str:
        return name.strip().casefold().removesuffix(".0").lstrip("0")

    spellings = {plain(name): name for name in others}
    if misses := [name for name in unmatched if plain(name) in spellings]:
        raise InputError(
            f"The table has the units {listing(misses)} where {source} has "
            f"{listing(spellings[plain(name)] for name in misses)}. Spell them alike in both."
        )
