"""Figures of the clusters."""

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from bnpts.results import clusters
from bnpts.results.draws import Draws
from bnpts.results.plots.canvas import Picture, colour, panels, spaced, text

MOST_CLUSTERS = 10


def coclustering(draws: Draws, time: object) -> Picture:
    keys, panel = draws.model.item_keys(), draws.model.items
    if time is None and panel.time in keys:
        time = keys[panel.time].astype(str).iloc[-1]
    items = clusters.select(draws, time, None)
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
    if panel.unit is not None and len(items) <= 60:
        names = [text(name) for name in keys[panel.unit].iloc[items[order]]]
        ax.set_yticks(range(len(items)), names, fontsize=6)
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


def flows(draws: Draws) -> Picture:
    panel, moves = draws.model.items, clusters.moves(draws, "vi")
    table = draws.model.item_keys().assign(
        cluster=(draws.partition("vi") + 1).clip(max=MOST_CLUSTERS)
    )
    sizes = pd.crosstab(table[panel.time], table.cluster)
    # Stacked by the response, so that up means more.
    kernel = draws.model.kernel
    values = kernel.display(panel, kernel.data()).values[0, kernel.item_of_rows() >= 0].numpy()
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
    shown = spaced(len(x), 12)
    ax.set_xticks(shown, [text(time) for time in sizes.index[shown]])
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
    weight = (table.standardised**2 * table["items"]).groupby(table.covariate).sum()
    figure, axes = panels(
        min(12, len(weight)), columns=4, size=(2.5, 1.1 + 0.2 * table.cluster.max()), sharey=True
    )
    for ax, name in zip(axes, weight.sort_values(ascending=False).index, strict=False):
        rows = table[table.covariate == name]
        shades = [colour(cluster) for cluster in rows.cluster]
        ax.axvline(rows.overall.iloc[0], color="0.6", linestyle=":")
        ax.hlines(rows.cluster, rows.lower, rows.upper, shades)
        ax.scatter(rows["mean"], rows.cluster, 22, shades)
        ax.set_yticks(
            rows.cluster,
            [f"{c} (n = {n:,})" for c, n in zip(rows.cluster, rows["items"], strict=True)],
        )
        ax.set_ylim(rows.cluster.max() + 0.6, 0.4)
        ax.set_title(text(name), fontsize=9)
    figure.supxlabel(
        "mean in each cluster, with its 95% interval. Dotted: the overall mean", fontsize=9
    )
    return figure
