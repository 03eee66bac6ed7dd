"""Clusters, from the allocations of all chains and free of their labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnpts.data.panel import Panel
from bnpts.data.table import column, holds_numbers, parse_numbers
from bnpts.errors import InputError
from bnpts.results.draws import Draws
from bnpts.results.partition import Loss, by_first_item, distances, overlaps
from bnpts.results.summary import describe

MAX_PAIRED = 3000
MAX_LEVELS = 20


@dataclass(frozen=True)
class CredibleBall:
    """The partitions within `radius` of the point partition (Wade and Ghahramani, 2018).

    `bounds` gives each item's cluster in the most distant of them: `farthest` of all, and among
    those with the `fewest` and the `most` clusters.
    """

    radius: float
    bounds: pd.DataFrame


def clusters(draws: Draws, loss: Loss) -> pd.DataFrame:
    labels = draws.partition(loss)
    shared = overlaps(draws.allocations, labels)
    # In each draw, the component's items mostly belong to one cluster. Is it this item's?
    agree = np.zeros(len(labels))
    for majority, allocations in zip(shared.argmax(2), draws.allocations, strict=True):
        agree += majority[allocations] == labels
    return draws.model.item_keys().assign(cluster=labels + 1, probability=agree / len(shared))


def together(draws: Draws, items: np.ndarray) -> np.ndarray:
    """(item, item): the probability of sharing a cluster."""
    if len(items) > MAX_PAIRED:
        raise InputError(
            f"That pairs {len(items):,} items, and the limit is {MAX_PAIRED:,}. "
            "Choose fewer `times` or `units`."
        )
    total = np.zeros((len(items), len(items)), np.int16)
    for allocations in draws.allocations[:, items]:
        total += allocations[:, None] == allocations
    return total / len(draws.allocations)


def coclustering(draws: Draws, times: object, units: object) -> pd.DataFrame:
    items = select(draws, times, units)
    chances, keys = together(draws, items), draws.model.item_keys().iloc[items]
    return keys.merge(keys, how="cross", suffixes=("", "_2")).assign(probability=chances.ravel())


def select(draws: Draws, times: object, units: object) -> np.ndarray:
    """The positions of the items at those times and of those units. None means all."""
    keys, panel = draws.model.item_keys(), draws.model.items
    chosen = np.ones(len(keys), bool)
    for word, name, wanted in [("time", panel.time, times), ("unit", panel.unit, units)]:
        if wanted is not None:
            if name not in keys:
                raise InputError(f"This model's clusters have no {word}.")
            asked = pd.Index(np.atleast_1d(np.asarray(wanted, dtype=object)).tolist()).astype(str)
            if len(unknown := asked.difference(keys[name].astype(str))):
                raise InputError(f"No fitted item has the {word} {unknown[0]!r}.")
            chosen &= keys[name].astype(str).isin(asked).to_numpy()
    return np.flatnonzero(chosen)


def credible_ball(draws: Draws, loss: Loss, level: float) -> CredibleBall:
    sampled = draws.allocations
    distance = distances(sampled, draws.partition(loss), loss)
    radius = float(np.quantile(distance, level, method="higher"))
    inside = np.flatnonzero(distance <= radius)
    sizes = np.array([len(np.unique(draw)) for draw in sampled[inside]])
    kinds = {
        "farthest": inside,
        "fewest": inside[sizes == sizes.min()],
        "most": inside[sizes == sizes.max()],
    }
    bounds = {
        name: by_first_item(sampled[some[distance[some].argmax()]]) + 1
        for name, some in kinds.items()
    }
    return CredibleBall(radius, draws.model.item_keys().assign(**bounds))


def counts(draws: Draws, interval: float) -> pd.DataFrame:
    keys, time = draws.model.item_keys(), draws.model.items.time
    codes, labels = (
        pd.factorize(keys[time], sort=True) if time in keys else (np.zeros(len(keys), int), [])
    )
    used = np.stack([(overlaps(draw[None], codes)[0] > 0).sum(0) for draw in draws.allocations])
    return pd.DataFrame(
        ({time: labels} if time in keys else {}) | describe(used, interval, median=True)
    )


def moves(draws: Draws, loss: Loss) -> pd.DataFrame:
    panel, table = draws.model.items, clusters(draws, loss)
    if panel.unit not in table or panel.time not in table:
        raise InputError(
            "Moves between clusters need a `unit` and a `time`, and one cluster a row."
        )
    if not table[panel.unit].duplicated().any():
        raise InputError("No unit has a second row, so none can move between clusters.")
    previous = table.index.to_series().groupby(table[panel.unit]).shift().dropna().astype(int)
    now, before = previous.index.to_numpy(), previous.to_numpy()
    changed = np.zeros(len(now))
    for allocations in draws.allocations:
        changed += allocations[now] != allocations[before]
    origin, later = table.iloc[before], table.iloc[now].reset_index(drop=True)
    columns = {"since": origin[panel.time].to_numpy(), "from_cluster": origin.cluster.to_numpy()}
    columns |= {"to_cluster": later.cluster, "probability_moved": changed / len(draws.allocations)}
    return later[[panel.unit, panel.time]].assign(**columns)


def parameters(draws: Draws, loss: Loss, interval: float) -> pd.DataFrame:
    atoms = draws.model.kernel.atom_values(draws.for_partitions.parameters)
    values = {name: x.numpy() for name, x in atoms.items()}
    return _by_cluster(draws, loss, values, "parameter", interval)


def profiles(draws: Draws, columns: list[str] | None, loss: Loss, interval: float) -> pd.DataFrame:
    features = _features(draws.model.items, columns)
    size, values = draws.model.components, {}
    for name, x in features.items():
        known = ~np.isnan(x)
        sums, sizes = (
            np.stack([np.bincount(draw, w, size) for draw in draws.allocations])
            for w in (np.where(known, x, 0), known)
        )
        values[name] = np.where(sizes > 0, sums / sizes.clip(min=1), np.nanmean(x))
    table = _by_cluster(draws, loss, values, "covariate", interval)
    overall, spread = (
        table.covariate.map({k: f(x) for k, x in features.items()}) for f in (np.nanmean, np.nanstd)
    )
    table = table.assign(overall=overall, standardised=(table["mean"] - overall) / spread)
    return table.assign(differs=(table.lower > overall) | (table.upper < overall))


def _by_cluster(
    draws: Draws, loss: Loss, values: dict[str, np.ndarray], word: str, interval: float
) -> pd.DataFrame:
    """In each draw, a cluster takes the mean of its own components' `values`, by its items in them.

    Its own are those that it has most of, or else all that it has any of. Otherwise a few stray
    items would pull it towards its neighbours.
    """
    shared = overlaps(draws.allocations, draws.partition(loss), draws.model.components)
    sizes = shared[0].sum(0)
    own = shared * (shared == shared.max(2, keepdims=True))
    own = np.where(own.any(1, keepdims=True), own, shared)
    shares, pieces = own / own.sum(1, keepdims=True), []
    for name, by_component in values.items():
        means = np.einsum("dkc,dk->dc", shares, np.where(shared.any(2), by_component, 0))
        keys = {"cluster": np.arange(len(sizes)) + 1, "items": sizes, word: name}
        pieces.append(pd.DataFrame(keys | describe(means, interval)))
    return pd.concat(pieces).sort_values("cluster", kind="stable", ignore_index=True)


def _features(items: Panel, columns: list[str] | None) -> dict[str, np.ndarray]:
    """Numbers as they are, and a 0/1 column for each level of a category."""
    names = columns or [str(name) for name in items.table.columns if name != items.unit]
    features = {}
    for name in names:
        raw = column(items.table, name)
        if holds_numbers(raw) and not pd.api.types.is_datetime64_any_dtype(raw):
            features[name] = parse_numbers(raw)
        elif raw.nunique() <= MAX_LEVELS or columns:
            levels = sorted(raw.dropna().unique(), key=str)
            for level in levels[1:] if len(levels) == 2 else levels:
                features[f"{name} = {level}"] = np.where(raw.isna(), np.nan, raw == level)
    features = {name: x for name, x in features.items() if pd.Series(x).nunique() > 1}
    if not features:
        raise InputError("The table has no covariate that varies.")
    return features
