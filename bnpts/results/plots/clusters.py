"""Figures of the clusters."""

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from bnpts.results import clusters
from bnpts.results.draws import Draws
from bnpts.results.plots.canvas import Picture, colour, panels, spaced, text
from bnpts.results.selection import select

MOST_CLUSTERS = 10


def coclustering(
    draws: Draws, time: object, shown: np.ndarray | bool = True, named: np.ndarray | bool = True
) -> Picture:
    """At one `time`, or at all if it is None.

    `shown` and `named` mark the items that may be drawn, and labelled with their unit.
    """
    keys, panel = draws.model.item_keys(), draws.model.items
    shown, named = (np.broadcast_to(mask, len(keys)) for mask in (shown, named))
    items = select(draws, time, None)
    items = items[shown[items]]
    items = items[spaced(len(items), 400)]
    chances, labels = clusters.together(draws, items), draws.partition("vi")[items]
    # Within a cluster, by the components' atoms, which puts similar items side by side.
    atoms = next(iter(draws.model.kernel.atom_values(draws.for_partitions.parameters).values()))
    typical = np.take_along_axis(atoms.numpy(), draws.allocations[:, items].astype(int), 1).mean(0)
    order = np.lexsort([typical, labels])
    figure, (ax,) = panels(size=(6.6, 5.4))
    image = ax.imshow(
        chances[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1, interpolation="nearest"
    )
    figure.colorbar(image, label="probability of sharing a cluster", shrink=0.8)
    places = np.flatnonzero(named[items[order]])
    if panel.unit is not None and len(places) <= 60:
        names = [text(name) for name in keys[panel.unit].iloc[items[order][places]]]
        ax.set_yticks(places, names, fontsize=6 if len(places) > 30 else 8)
        ax.set_ylabel(text(panel.unit) * bool(names))
    else:
        ax.set_yticks([])
    sizes = pd.Series(labels).value_counts().sort_index()
    large = sizes >= 0.03 * len(items)
    ax.set_xticks(
        (sizes.cumsum() - sizes / 2 - 0.5)[large], [str(label + 1) for label in sizes.index[large]]
    )
    ax.set_xlabel("cluster")
    ax.set_title(
        "Co-clustering" + ("" if time is None else f", {text(panel.time)} {text(time)}"),
        fontsize=11,
    )
    return figure


def flows(draws: Draws, shown: np.ndarray | bool = True) -> Picture:
    """`shown` marks the items that are counted."""
    panel, moves = draws.model.items, clusters.moves(draws, "vi")
    table = draws.model.item_keys().assign(
        cluster=(draws.partition("vi") + 1).clip(max=MOST_CLUSTERS)
    )
    table = table[np.broadcast_to(shown, len(table))]
    for time in ("since", panel.time):
        moves = moves.merge(table.iloc[:, :2].set_axis([panel.unit, time], axis=1))
    sizes = pd.crosstab(table[panel.time], table.cluster)
    # Stacked by the response, so that up means more.
    rows = draws.model.likelihood
    values = rows.display(rows.data()).values[0, rows.item >= 0].numpy()
    sizes = sizes[pd.Series(values).groupby(table.cluster).median().sort_values().index]
    floors = (
        sizes.cumsum(axis=1) - sizes + 0.02 * sizes.sum(axis=1).max() * np.arange(sizes.shape[1])
    )
    figure, (ax,) = panels(size=(9.5, 4.2))
    x = np.arange(len(sizes))
    for cluster in sizes:
        ax.bar(x, sizes[cluster], 0.22, bottom=floors[cluster], color=colour(cluster))
    ends = (
        moves[["from_cluster", "to_cluster"]]
        .clip(upper=MOST_CLUSTERS)
        .apply(sizes.columns.get_indexer)
    )
    ends = ends.assign(
        start=sizes.index.get_indexer(moves.since), end=sizes.index.get_indexer(moves[panel.time])
    )
    leaving, arriving, along = (
        floors.to_numpy().copy(),
        floors.to_numpy().copy(),
        np.linspace(0, 1, 20),
    )
    for (source, target, start, end), count in (
        ends.query("end == start + 1").value_counts().sort_index().items()
    ):
        low = leaving[start, source] + (
            arriving[end, target] - leaving[start, source]
        ) * along**2 * (3 - 2 * along)
        ax.fill_between(
            start + 0.11 + 0.78 * along,
            low,
            low + count,
            color=colour(sizes.columns[source]),
            alpha=0.35,
            linewidth=0,
        )
        leaving[start, source] += count
        arriving[end, target] += count
    ticks = spaced(len(x), 12)
    ax.set_xticks(ticks, [text(time) for time in sizes.index[ticks]])
    ax.set(
        xlabel=text(panel.time), ylabel=f"{text(panel.unit)} count, by rising response", yticks=[]
    )
    ax.spines["left"].set_visible(False)
    keys = [
        Patch(color=colour(c), label=f"{c}" + "+" * (c == MOST_CLUSTERS))
        for c in sizes.columns[::-1]
    ]
    figure.legend(handles=keys, title="cluster", loc="outside right center", frameon=False)
    return figure


def profiles(table: pd.DataFrame) -> Picture:
    table = table[table.cluster <= MOST_CLUSTERS]
    sizes = table.groupby("cluster")["items"].max()
    weight = (table.standardised**2 * table["items"]).groupby(table.covariate).sum()
    figure, axes = panels(
        min(12, len(weight)), columns=4, size=(2.6, 1.1 + 0.2 * len(sizes)), sharey=True
    )
    for ax, name in zip(axes, weight.sort_values(ascending=False).index, strict=False):
        rows = table[table.covariate == name]
        places, shades = sizes.index.get_indexer(rows.cluster), list(map(colour, rows.cluster))
        ax.axvline(rows.overall.iloc[0], color="0.6", linestyle=":")
        ax.hlines(places, rows.lower, rows.upper, shades)
        ax.scatter(rows["mean"], places, 22, shades)
        ax.set_yticks(range(len(sizes)), [f"cluster {c} (n = {n:,})" for c, n in sizes.items()])
        ax.set_ylim(len(sizes) - 0.4, -0.6)
        ax.set_title(text(name), fontsize=9)
    figure.supxlabel("Members' mean, with its 95% interval.\nDotted: the overall mean", fontsize=9)
    return figure
