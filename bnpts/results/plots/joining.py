"""Which area each feature of a map is.

A wrong join gives a map that looks right. So without a `key`, a column is taken only on evidence
that chance could not supply, and two lists that both count 1, 2, 3 are none.
"""

import re

import pandas as pd

from bnpts.data import ids
from bnpts.errors import InputError, listing, nearest
from bnpts.results.plots.outlines import ID, Outlines

ENOUGH_TO_GUESS = 0.8
"""The share of the areas, or of the features if they are fewer, that a column must match."""

ROW_NUMBER = r"(?i)(ogc_|orig_|target_)?fid_?\d*|objectid_?\d*|oid_?|gid|cartodb_id|index"
"""What GIS programs call the row numbers that they add."""


def join(outlines: Outlines, areas: pd.Index, unit: str, key: str | None) -> pd.Series:
    """(feature,): the one of `areas`, which are text, that each is. NaN for none of them."""
    columns = outlines.columns
    if not columns:
        raise InputError("The outlines have no ids or properties, so nothing names their areas.")
    key = _guess(outlines, areas, unit) if key is None else str(key)
    if key not in columns:
        raise InputError(
            f"The outlines have no property {key!r}.{nearest(key, columns)} "
            f"They have {listing(columns, 20)}."
        )
    found = _matches(columns[key], areas)
    _refuse_failed(found, columns[key], areas, key)
    _refuse_namesakes(found, columns, key)
    return found.reindex(range(len(outlines.shapes)))


def _guess(outlines: Outlines, areas: pd.Index, unit: str) -> str:
    columns = outlines.columns
    found = {name: _matches(values, areas) for name, values in columns.items()}
    found = dict(sorted(found.items(), key=lambda entry: -entry[1].nunique()))
    needed = ENOUGH_TO_GUESS * min(len(areas), len(outlines.shapes))
    good = [name for name in found if found[name].nunique() >= needed]
    remedy = f"Pass as `key=` the one that holds the same ids as {unit!r}: {_samples(columns)}."
    if not good:
        raise InputError(
            f"No id or property of the outlines holds nearly all of the areas, such as "
            f"{listing(areas, 3)}. {remedy} If none does, add one."
        )
    named = [name for name in good if name in outlines.properties and _alike(name, unit)]
    telling = named or [name for name in good if not _by_position(outlines, name, areas)]
    if not telling:
        raise InputError(
            f"The areas match the outlines only through a running number, {listing(good)}, which "
            f"may count them in another order. {remedy} If none does, add one."
        )
    pairs = pd.concat([found[name] for name in telling]).reset_index().drop_duplicates()
    if len(pairs) > len(found[telling[0]]) and any(
        pairs[side].duplicated().any() for side in pairs
    ):
        raise InputError(f"The outlines' {listing(telling)} match the areas and disagree. {remedy}")
    return telling[0]


def _matches(values: pd.Series, areas: pd.Index) -> pd.Series:
    """The area of each feature that has one."""
    spelt = pd.Series(ids.respell(pd.Index(values), areas, "the outlines"), values.index)
    return spelt[spelt.isin(areas)]


def _alike(name: str, unit: str) -> bool:
    return re.sub(r"[\W_]", "", name.casefold()) == re.sub(r"[\W_]", "", unit.casefold())


def _by_position(outlines: Outlines, name: str, areas: pd.Index) -> bool:
    values = outlines.columns[name]
    if name == ID and ID not in outlines.properties:
        if outlines.automatic:
            return True
        if outlines.properties.empty and _matches(values, areas).size == len(values) == len(areas):
            return False  # ids that stand alone, and are exactly the areas, were put there as such
    return bool(re.fullmatch(ROW_NUMBER, name)) or _runs(values) or _runs(areas)


def _runs(names: pd.Series | pd.Index) -> bool:
    """Whether they count up from 0 or 1, in any order."""
    own = set(map(ids.plain, names))
    return any(own == {str(start + i) for i in range(len(own))} for start in (0, 1))


def _refuse_failed(found: pd.Series, values: pd.Series, areas: pd.Index, key: str) -> None:
    lost, spare = areas.difference(found), values.drop(found.index)
    shifted = len(lost) and len(spare) and _runs(values) and _runs(areas)
    if shifted or 2 * found.nunique() <= min(len(areas), len(values)):
        raise InputError(
            f"The outlines' {key!r} does not hold the data's ids. It lacks {listing(lost, 3)}"
            + f", and has {listing(spare, 3)} instead" * bool(len(spare))
            + ". Pass another `key`, or add a property that has the same ids."
        )


def _refuse_namesakes(found: pd.Series, columns: dict[str, pd.Series], key: str) -> None:
    """The pieces of one area agree in every column. Counties of one name in two states do not."""
    distinct = found[~pd.DataFrame(columns).loc[found.index].duplicated()]
    if distinct.duplicated().any():
        raise InputError(
            f"Several features have {listing(distinct[distinct.duplicated()].unique())} as their "
            f"{key!r}. Keep only the region that was fitted or, if they are pieces of one area, "
            "dissolve them into one feature."
        )


def _samples(columns: dict[str, pd.Series]) -> str:
    words = [f"{name!r} has {listing(values.head(2))}" for name, values in columns.items()]
    return "; ".join(words[:20])
