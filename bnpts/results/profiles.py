"""What the members of each cluster are like."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bnpts.data.panel import Panel
from bnpts.data.table import column, holds_numbers, parse_numbers
from bnpts.errors import InputError
from bnpts.results.summary import levels_of

MAX_LEVELS = 20


def features(items: Panel, columns: list[str] | None) -> pd.DataFrame:
    """(item, feature): numbers as they are, and a 0/1 column for each level of a category."""
    names = [columns] if isinstance(columns, str) else columns
    names = names or uncensored(items, [str(x) for x in items.table.columns if x != items.unit])
    found = {}
    for name in names:
        if not uncensored(items, [name]):
            raise InputError(
                f"Column {name!r} has censored values, and a mean of the others would be biased. "
                "See `cluster_parameters` for each cluster's level."
            )
        raw = _column(items, name)
        if holds_numbers(raw) and not pd.api.types.is_datetime64_any_dtype(raw):
            found[name] = parse_numbers(raw)
        elif raw.nunique() <= MAX_LEVELS or columns:
            levels = sorted(raw.dropna().unique(), key=str)
            for level in levels[1:] if len(levels) == 2 else levels:
                found[f"{name} = {level}"] = np.where(raw.isna(), np.nan, raw.isin([level]))
    return pd.DataFrame(found, range(len(items)))


def uncensored(items: Panel, names: list[str]) -> list[str]:
    """Where a response can be censored, an item that has no number for it is."""
    return [x for x in names if x not in items.columns.censored or items.known([x]).all()]


def compare(
    features: pd.DataFrame, labels: np.ndarray, units: np.ndarray, interval: float
) -> pd.DataFrame:
    """Each cluster's mean of each feature, given the (item,) cluster `labels` and `units`."""
    quantile, pieces = ndtri(levels_of(interval)[2]), []
    for name in features.columns[features.nunique() > 1]:
        known = pd.DataFrame({"cluster": labels + 1, "unit": units, "x": features[name]}).dropna()
        own = known.groupby("cluster").x.agg(items="size", mean="mean")
        error, overall = _chance_error(known), known.x.mean()
        lower, upper = (
            (own["mean"] + side * quantile * error).clip(known.x.min(), known.x.max())
            for side in (-1, 1)
        )
        own.insert(1, "covariate", name)
        own = own.assign(sd=error, lower=lower, upper=upper, overall=overall)
        own["standardised"] = (own["mean"] - overall) / known.x.std(ddof=0)
        pieces.append(own.assign(differs=((lower > overall) | (upper < overall)) & (len(own) > 1)))
    if not pieces:
        raise InputError("The table has no covariate that varies.")
    return pd.concat(pieces).reset_index().sort_values("cluster", kind="stable", ignore_index=True)


def _chance_error(known: pd.DataFrame) -> pd.Series:
    """The standard error of each cluster's mean minus the overall mean, if `x` ignores clusters.

    That difference is a weighted sum of the items. A unit's items share the part of the variance
    that lies between units, so ten years of one country are not ten countries.
    """
    counts, total = known.groupby(["unit", "cluster"]).size().unstack(fill_value=0), len(known)
    deviations = known.x - known.groupby("unit").x.transform("mean")
    within = min((deviations**2).sum() / max(1, total - len(counts)), known.x.var())
    unit_weights = (counts / counts.sum()).sub(counts.sum(axis=1) / total, axis=0)
    between = (known.x.var() - within) * (unit_weights**2).sum()
    return (between + within * (1 / counts.sum() - 1 / total)) ** 0.5


def _column(items: Panel, name: str) -> pd.Series:
    try:
        return column(items.table, name)
    except InputError as error:
        if name in map(str, items.table.columns):
            raise
        raise InputError(
            f"{error} A saved result keeps only the columns that the model reads, and those named "
            "in `fit(keep=[...])` or `save(keep=[...])`."
        ) from None
