"""Clusters, from the allocations of all chains and free of their labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.results.draws import Draws
from bnpts.results.partition import Loss, by_first_item, distances, overlaps
from bnpts.results.profiles import compare, features
from bnpts.results.selection import select
from bnpts.results.summary import describe

MAX_PAIRED = 3000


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
    others, total = np.bincount(labels)[labels] - 1, np.zeros(len(labels))
    for allocations in draws.allocations:
        shared = overlaps(allocations[None], labels)[0]
        companions, alone = shared[allocations, labels] - 1, shared.sum(1)[allocations] == 1
        total += np.where(others > 0, companions / others.clip(min=1), alone)
    probability = total / len(draws.allocations)
    return draws.model.item_keys().assign(cluster=labels + 1, probability=probability)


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
    if repeats := table.duplicated([panel.unit, panel.time]).sum():
        raise InputError(
            f"{repeats:,} rows repeat a unit and time, so they have no one row before them. Refit "
            "with one row for each, or with a `unit` that tells such rows apart."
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
    """The median ignores the few members that stray, in any one draw, into other components."""
    labels, pieces = draws.partition(loss), []
    sizes = np.bincount(labels)
    for name, atoms in draws.model.kernel.atom_values(draws.for_partitions.parameters).items():
        own = np.take_along_axis(atoms.numpy(), draws.allocations, 1)
        medians = np.stack([np.median(own[:, labels == c], 1) for c in range(len(sizes))], 1)
        keys = {"cluster": np.arange(len(sizes)) + 1, "items": sizes, "parameter": name}
        pieces.append(pd.DataFrame(keys | describe(medians, interval)))
    return pd.concat(pieces).sort_values("cluster", kind="stable", ignore_index=True)


def profiles(draws: Draws, columns: list[str] | None, loss: Loss, interval: float) -> pd.DataFrame:
    items = draws.model.items
    return compare(features(items, columns), draws.partition(loss), unit_codes(items), interval)


def unit_codes(rows: Panel) -> np.ndarray:
    """(row,): a number for each unit, or what it is nested in. Without units, each row is one."""
    name = rows.columns.within or rows.unit
    return np.arange(len(rows)) if name is None else pd.factorize(rows.column(name))[0]
