"""Figures of many units at once, in which no one of them can be seen."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from bnpts.errors import InputError
from bnpts.results.answers import Answers
from bnpts.results.plots.canvas import ACCENT, INK, Picture, band, colour, panels, text, time_axis
from bnpts.results.plots.clusters import MOST_CLUSTERS
from bnpts.results.privacy import FEWEST, Privacy

TOO_FEW = f"No time has the responses of {FEWEST} individuals."


def spread(result: Answers, privacy: Privacy, horizon: int, response: str) -> Picture:
    """The units' median response and their middle 80%, as fitted and `horizon` steps on."""
    rows = result.draws.model.rows
    fitted = rows.keys()[rows.time]
    crowded = fitted[privacy.in_crowd(rows, rows.moments)]
    if crowded.empty:
        raise InputError(TOO_FEW)
    table = result.distribution(horizon=horizon, response=response).quantiles([0.1, 0.5, 0.9])
    table = table.pivot(index=rows.time, columns="level", values="mean")
    table.columns = pd.Index(["lower", "median", "upper"])
    past, ahead = table[table.index.isin(crowded)], table[table.index > fitted.max()]
    figure, (ax,) = panels(size=(7, 3.4))
    for part, shade in [(past, INK), (pd.concat([past.tail(1), ahead]), ACCENT)]:
        band(ax, part.index, part, "median", shade)
    ax.set(xlabel=text(rows.time), ylabel=text(response))
    ax.set_title(
        "The median and the middle 80% of all units" + ". Red: forecast" * bool(horizon),
        fontsize=10,
    )
    time_axis(ax, fitted)
    return figure


def mean_paths(result: Answers, privacy: Privacy) -> Picture:
    """Subjects' mean responses by visit, for each cluster where subjects keep to one."""
    model = result.draws.model
    kernel, rows = model.kernel, model.rows
    visits = pd.DataFrame(
        {"cluster": 1, "visit": model.likelihood.display(model.likelihood.data()).position + 1}
    )
    if kernel.allocates_subjects:
        subjects = model.items.units("").get_indexer(rows.units(""))
        visits["cluster"] = result.draws.partition("vi")[subjects] + 1
    cells = visits.groupby(["cluster", "visit"]).ngroup().where(visits.cluster < MOST_CLUSTERS)
    figure, axes = panels(len(kernel.responses), size=(4.2, 3))
    for ax, name in zip(axes, kernel.responses, strict=True):
        values = rows.numbers(name)
        shown = visits.assign(y=values)[privacy.in_crowd(rows, cells.mask(np.isnan(values)))]
        for cluster, own in shown.groupby("cluster"):
            path = own.groupby("visit").y.agg(["mean", "sem"])
            path = path.eval("lower = mean - 2 * sem \n upper = mean + 2 * sem")
            band(ax, path.index, path, "mean", colour(cluster), str(cluster))
        ax.set(xlabel="visit", ylabel=text(name))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if not (drawn := [ax for ax in axes if ax.lines]):
        raise InputError(f"No cluster has the responses of {FEWEST} subjects at one visit.")
    if kernel.allocates_subjects:
        drawn[0].legend(title="cluster", frameon=False, fontsize=8, title_fontsize=8)
    figure.suptitle("The mean of those seen at each visit, ± 2 standard errors", fontsize=10)
    return figure
