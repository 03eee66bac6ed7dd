"""Figures of subjects' courses. Given a `Privacy`, they show no individual."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.special import ndtr, ndtri

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.errors import InputError
from bnpts.modules.kernels.trajectory.curve import ELAPSED
from bnpts.modules.kernels.trajectory.paths import CoursePaths
from bnpts.results import courses
from bnpts.results.answers import Answers
from bnpts.results.plots.canvas import ACCENT, INK, Picture, band, colour, panels, text, time_axis
from bnpts.results.plots.responses import of_unit
from bnpts.results.privacy import FEWEST, Privacy

MOST_SUBJECTS = 300
MOST_CURVES = 9
BINS = 12
SINCE = "time since the first visit"


def patient(result: Answers, unit: object, table: TableLike | None, horizon: int) -> Picture:
    model = result.draws.model
    panel, responses = model.panel, model.kernel.responses
    if table is None:
        table = of_unit(panel.table, panel.unit, panel.units("")[0] if unit is None else unit)
    predictions = [result.predict(table, horizon, interval) for interval in (0.9, 0.5)]
    past = predictions[0].histories.past
    unit = past.units("")[0] if unit is None else unit
    latent = model.kernel.clock == "real"
    course = courses.fitted(result.draws, predictions[0].model, 0.9) if latent else None
    figure, axes = panels(len(responses), size=(4.4, 3))
    for ax, name in zip(axes, responses, strict=True):
        for prediction in predictions:
            own = of_unit(prediction.quantiles, panel.unit, unit).query("response == @name")
            own = own[own.step >= (latent and horizon > 1)]
            band(ax, own[panel.time], own, "median", ACCENT)
        if course is not None:
            own = of_unit(course, panel.unit, unit).query("response == @name")
            band(ax, own[panel.time], own, "median")
        seen = of_unit(past.keys().assign(value=past.numbers(name)), panel.unit, unit)
        ax.plot(seen[panel.time], seen.value, "k." if latent else "k.-", linewidth=0.8)
        ax.set(xlabel=text(panel.time), ylabel=text(name))
        time_axis(ax, own[panel.time])
    words = "Blue: the latent course, 90%.\n" * latent + "Red: future tests, 50% and 90% intervals"
    figure.suptitle(f"{text(panel.unit)} {text(unit)}. {words}", fontsize=9)
    return figure


def curves(result: Answers, privacy: Privacy | None = None) -> Picture:
    subjects = CoursePaths.of(result.draws.model.likelihood)
    visits, table = subjects.visits, result.cluster_curves()
    rows, axis = visits.panel, subjects.kernel.curve.axis(visits)
    data = pd.DataFrame({"x": axis, "cluster": result.draws.partition("vi")[visits.subject] + 1})
    figure, axes = panels(len(subjects.kernel.responses), size=(5, 3.8))
    for ax, name in zip(axes, subjects.kernel.responses, strict=True):
        data["y"] = rows.numbers(name)
        if privacy is None:
            shown = data[data.cluster <= MOST_CURVES]
            _spaghetti(ax, data.assign(subject=visits.subject).dropna())
        else:
            shown = data[data.cluster <= MOST_CURVES].assign(bin=_bins(data.x)).dropna()
            cells = shown.groupby(["cluster", "bin"]).ngroup()
            shown = shown[privacy.in_crowd(rows, cells.reindex(data.index))[shown.index]]
            shown = shown.groupby(["cluster", "bin"], as_index=False).mean()
            ax.scatter(shown.x, shown.y, 12, [colour(each) for each in shown.cluster])
        for cluster, seen in shown.groupby("cluster"):
            own = table[(table.cluster == cluster) & (table.response == name)]
            words = f"{cluster} ({own['items'].iloc[0]:,})"
            own = own[own[axis.name].between(seen.x.min(), seen.x.max())]
            band(ax, own[axis.name], own, "mean", colour(cluster), words)
        ax.set(xlabel=SINCE if axis.name == ELAPSED else text(axis.name), ylabel=text(name))
    if not axes[0].lines:
        raise InputError(f"No cluster has the responses of {FEWEST} subjects at one time.")
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside right center", title="cluster\n(subjects)", frameon=False)
    under = "subjects' visits" if privacy is None else "their members' means"
    figure.suptitle(f"The clusters' curves with 95% bands,\nover {under}", fontsize=10)
    return figure


def residuals(result: Answers, privacy: Privacy | None = None) -> Picture:
    table, model = result.residuals(), result.draws.model
    figure, axes = panels(3 * len(model.kernel.responses), size=(3.2, 2.6))
    for j, name in enumerate(model.kernel.responses):
        own, qq = table[table.response == name].reset_index(), axes[3 * j + 2]
        rows = model.rows.rows(model.rows.known([name])[:, 0])
        labels = {"expected": f"expected {text(name)}", "elapsed": SINCE}
        for ax, (column, words) in zip(axes[3 * j :], labels.items(), strict=False):
            if privacy is None:
                some = own.sample(min(len(own), 3000), random_state=0)
                ax.plot(some[column], some.residual, ".", color="0.7", markersize=2, zorder=0)
            spread = _spread(own[column], own.residual, rows, privacy)
            band(ax, spread.x, spread, "median")
            for height in ndtri([0.05, 0.5, 0.95]):
                ax.axhline(height, color=ACCENT, linewidth=0.6, linestyle="--")
            ax.set(xlabel=words, ylabel="residual")
        edge = (0.5 if privacy is None else FEWEST) / len(own)
        normal = ndtri(min(edge, 0.5)) * np.linspace(1, -1, 60)
        qq.plot(normal, np.quantile(own.residual, ndtr(normal)), ".", color=INK, markersize=4)
        qq.axline((0, 0), slope=1, color=ACCENT, linewidth=0.6, linestyle="--")
        qq.set(xlabel="Normal quantile", ylabel="residual")
    figure.suptitle("One-step errors: their median and middle 90%, against a Normal's", fontsize=10)
    return figure


def _spaghetti(ax: Axes, data: pd.DataFrame) -> None:
    some = np.random.default_rng(0).permutation(data.subject.unique())[:MOST_SUBJECTS]
    own = [each for _, each in data[data.subject.isin(some)].groupby("subject")]
    lines = [each[["x", "y"]].to_numpy() for each in own]
    shades = [colour(each.cluster.iloc[0]) for each in own]
    ax.add_collection(LineCollection(lines, colors=shades, linewidths=0.5, alpha=0.25))


def _bins(x: pd.Series) -> pd.Series:
    """About equally full, with ties kept together."""
    return (x.rank(method="min") - 1) * BINS // len(x)


def _spread(x: pd.Series, y: pd.Series, rows: Panel, privacy: Privacy | None) -> pd.DataFrame:
    bins = _bins(x)
    bins = bins if privacy is None else bins.where(privacy.in_crowd(rows, bins))
    levels = {"lower": 0.05, "median": 0.5, "upper": 0.95}
    quantiles = {name: y.groupby(bins).quantile(level) for name, level in levels.items()}
    return pd.DataFrame({"x": x.groupby(bins).mean()} | quantiles)
