"""Figures of the responses: their distribution, and where they are heading."""

import numpy as np
import pandas as pd

from bnpts.errors import InputError
from bnpts.results import rows
from bnpts.results.answers import Answers
from bnpts.results.plots.canvas import (
    ACCENT,
    Picture,
    band,
    panels,
    per_exposure,
    spaced,
    text,
    time_axis,
)
from bnpts.results.selection import among


def densities(
    result: Answers, horizon: int, response: str | None, shown: np.ndarray | bool = True
) -> Picture:
    """`shown` marks the fitted rows of the times that may be drawn."""
    fitted, kernel = result.draws.model.rows, rows.row_kernel(result.draws.model)
    table = result.distribution(horizon=horizon, response=response).density()
    name = response or kernel.responses[0]
    seen = fitted.keys().assign(value=fitted.numbers(name))
    if len(kernel.responses) > 1:  # then an empty response is missing, and otherwise censored
        seen = seen.dropna(subset="value")
    if fitted.time:
        hidden = fitted.keys()[fitted.time][~np.broadcast_to(shown, len(fitted))]
        table = table[~table[fitted.time].isin(hidden)]
    curves = list(table.groupby(fitted.time)) if fitted.time else [(None, table)]
    figure, axes = panels(
        min(12, len(curves)),
        columns=4,
        size=(2.5, 1.8) if fitted.time else (6, 3.5),
        sharex=True,
        sharey=True,
    )
    for ax, position in zip(axes, spaced(len(curves), len(axes)), strict=True):
        time, curve = curves[position]
        values = seen.value[seen[fitted.time] == time] if fitted.time else seen.value
        if len(values):
            counts, edges = np.histogram(
                values.dropna(), 30, (curve[name].min(), curve[name].max())
            )
            ax.stairs(counts / len(values) / np.diff(edges), edges, fill=True, color="0.82")
        band(ax, curve[name], curve, "mean", *([] if len(values) else [ACCENT]))
        ax.set_title(
            ""
            if time is None
            else f"{text(fitted.time)} {text(time)}" + " (predicted)" * (not len(values)),
            fontsize=9,
        )
    figure.supxlabel(
        f"{text(name)}: the data, and the posterior mean density with its 95% band", fontsize=9
    )
    return figure


def fans(
    result: Answers, horizon: int, units: list[object] | None, response: str | None
) -> Picture:
    model, kernel = result.draws.model, rows.row_kernel(result.draws.model)
    panel, name = model.rows, kernel.responses[rows.response_number(model, response)]
    label, factor = name, 1.0
    past = panel.keys().assign(value=panel.numbers(name) / kernel.exposure(panel))
    ahead = [result.forecast(horizon, interval=interval) for interval in (0.9, 0.5)]
    if kernel.exposure_column:
        factor = per_exposure(past.value)
        name, label = "rate", f"{name} per {factor:,.0f} {kernel.exposure_column}"
    if units is None:
        units = (
            _from_low_to_high(past, panel.unit, kernel.counts_events) if model.by_unit else [None]
        )
    figure, axes = panels(len(units), size=(3.3, 2.3) if len(units) > 1 else (6.5, 3.6))
    for ax, unit in zip(axes, units, strict=True):
        for table in ahead:
            table = of_unit(table, panel.unit, unit if panel.unit in table else None)
            table = table[table.response == name]
            table = table.groupby(panel.time)[["median", "lower", "upper"]].mean() * factor
            band(ax, table.index, table, "median", ACCENT)
        own = of_unit(past, panel.unit, unit)
        ax.plot(
            own[panel.time],
            own.value * factor,
            "k.",
            markersize=4,
            alpha=0.25 if unit is None else 1,
        )
        ax.set_title("" if unit is None else _title(panel.unit, unit), fontsize=10)
        time_axis(ax, past[panel.time])
    words = "underlying rate" if kernel.exposure_column else text(name)
    figure.supylabel(text(label), fontsize=9)
    figure.supxlabel(
        f"{text(panel.time)}. Dots: the data. Forecast {words}: median, 50% and 90% intervals",
        fontsize=9,
    )
    return figure


def _from_low_to_high(past: pd.DataFrame, unit: str | None, counts: bool) -> list[object]:
    """Six units. The forecast of one whose last count is suppressed would come close to it."""
    if counts:
        past = past.drop_duplicates(unit, keep="last").dropna(subset="value")
    ranked = past.groupby(unit, observed=True).value.last().sort_values(na_position="first").index
    if ranked.empty:
        raise InputError("Every unit's last count is censored. Name the `units` to show.")
    return list(ranked[spaced(len(ranked), 6)])


def _title(column: str | None, unit: object) -> str:
    """A name speaks for itself, and a number does not."""
    return f"{text(column)} " * str(unit).isdigit() + text(unit)


def of_unit(table: pd.DataFrame, column: str | None, unit: object) -> pd.DataFrame:
    return table if unit is None else table[among(table[column], unit, "unit")]
