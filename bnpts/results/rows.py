"""Levels, rates and forecasts of rows, for kernels that allocate each row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.rows import RowKernel
from bnpts.numerics import random
from bnpts.results.draws import Draws
from bnpts.results.summary import describe

ROWS_AT_ONCE = 5000
TREND_POINTS = 10


def row_kernel(model: Mixture) -> RowKernel:
    if not isinstance(model.kernel, RowKernel):
        raise InputError("A VAR has no such answer. Use `predict`.")
    return model.kernel


def inputs(model: Mixture) -> list[str]:
    """The columns besides the unit and the time that a row's law depends on."""
    exposure = row_kernel(model).exposure_column
    return [*model.covariates, *([exposure] if exposure else [])]


def pieces(
    draws: Draws, panel: Panel, blind: bool = False
) -> Iterator[tuple[Mixture, Iterator[tuple[State, Tensor]]]]:
    """The model on some thousands of rows at a time, with its completed draws."""
    generator = random.seeded(0)
    for rows in np.array_split(np.arange(len(panel)), -(-len(panel) // ROWS_AT_ONCE)):
        model = (unseen if blind else Mixture.on)(draws.model, panel.rows(rows))
        yield model, draws.for_partitions.complete(model, generator)


def levels(draws: Draws, panel: Panel) -> Iterator[np.ndarray]:
    """(draw, row, response) expected responses or rates, piece by piece."""
    for model, batches in pieces(draws, panel):
        kernel = row_kernel(model)
        yield torch.cat([kernel.levels(state) for state, _ in batches]).numpy()


def fitted(draws: Draws, interval: float) -> pd.DataFrame:
    panel = with_unseen_units(draws.model)
    kernel = row_kernel(draws.model)
    flat = (level.reshape(len(level), -1) for level in levels(draws, panel))
    figures = [pd.DataFrame(describe(level, interval)) for level in flat]
    keys = _marked(kernel, panel)
    if len(kernel.responses) > 1:
        keys = keys.merge(pd.DataFrame({"response": kernel.responses}), how="cross")
        keys["observed"] = panel.known(kernel.responses).ravel()
    return keys.join(pd.concat(figures, ignore_index=True))


def risk(draws: Draws, threshold: float, reference: float | None, interval: float) -> pd.DataFrame:
    kernel, panel = row_kernel(draws.model), with_unseen_units(draws.model)
    if not kernel.counts_events:
        raise InputError("Risk is for counts. For other responses, use `fitted`.")
    if not (reference is None or 0 < reference < np.inf):
        raise InputError(f"`reference` is a positive rate, not {reference!r}.")
    rates = np.hstack(list(levels(draws, panel)))[..., 0]
    ratios = rates / (reference or _pooled(rates, kernel.exposure(panel), panel.times))
    figures = {
        f"{name}_{word}".removesuffix("_mean"): x
        for name, values in {"rate": rates, "relative_risk": ratios}.items()
        for word, x in describe(values, interval).items()
        if word != "sd"
    }
    exceedance = (ratios > threshold).mean(0)
    return _marked(kernel, panel).assign(**figures, exceedance=exceedance)


def _marked(kernel: RowKernel, panel: Panel) -> pd.DataFrame:
    """The rows' keys, with whether the fit saw each and, for a count, saw only its bounds."""
    keys = panel.keys().assign(observed=kernel.observed(panel))
    if kernel.counts_events:
        keys["censored"] = keys.observed & ~panel.known(kernel.responses)[:, 0]
    return keys


def _pooled(rates: np.ndarray, exposure: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(draw, row): the mean rate at the row's time, by exposure, or evenly where none is known.

    Pooling the counts themselves would fail where they are censored or all zero.
    """
    weights = np.nan_to_num(exposure) + 1e-12 * np.nanmean(exposure)
    totals = np.stack([np.bincount(times, draw * weights) for draw in rates])
    return totals[:, times] / np.bincount(times, weights)[times]


def simulate(draws: Draws, panel: Panel) -> Iterator[tuple[Mixture, dict[str, np.ndarray]]]:
    """(draw, row) new responses and, for counts, their rates, piece by piece."""
    generator = random.seeded(1)
    for model, batches in pieces(draws, panel, blind=True):
        kernel, responses, rates = row_kernel(model), [], []
        for state, _ in batches:
            responses.append(kernel.values(kernel.simulate(state, generator)))
            rates.append(kernel.levels(state)[..., 0])
        found = dict(
            zip(kernel.responses, torch.cat(responses).numpy().transpose(2, 0, 1), strict=True)
        )
        yield model, found | ({"rate": torch.cat(rates).numpy()} if kernel.counts_events else {})


def log_predictive(draws: Draws, model: Mixture, response: int) -> np.ndarray:
    """(draw, row): the log density of one response of the rows attached to `model`."""
    kernel, generator, found = row_kernel(model), random.seeded(0), []
    y = torch.from_numpy(model.rows.numbers(kernel.responses[response]))[None]
    for state in draws.for_partitions.batches(len(model.rows)):
        state = model.project(state, generator) | kernel.data()
        log_weights = model.weights(state).index_select(2, model.weights.group)
        found.append((log_weights + kernel.log_margin(state, y, response)).logsumexp(1))
    return torch.cat(found).numpy()


def forecast(draws: Draws, horizon: int, table: TableLike | None, interval: float) -> pd.DataFrame:
    model = draws.model
    if table is None:
        size = len(model.panel.timeline)
        panel = carried_to(model, np.arange(size, size + horizon))
        if not (model.by_unit or inputs(model)):  # units' forecasts would differ only by noise
            panel = panel.rows(np.unique(panel.moments, return_index=True)[1])
            panel = replace(panel, columns=replace(panel.columns, unit=None))
    else:
        panel = read_rows(model, table)
    shown = [name for name in inputs(model) if panel.unit is None and name != panel.time]
    figures = [
        part.rows.keys().assign(
            **{name: part.rows.column(name).to_numpy() for name in shown},
            step=part.rows.places - len(panel.timeline) + 1,
            response=name,
            **describe(values, interval, median=True),
        )
        for part, found in simulate(draws, panel)
        for name, values in found.items()
    ]
    return pd.concat(figures, ignore_index=True)


def read_rows(model: Mixture, table: TableLike) -> Panel:
    """A user's table of rows to predict. An exposure that it lacks comes from each unit's line."""
    kernel, frame = row_kernel(model), model.panel.read_table(table)
    frame = frame.assign(**{name: np.nan for name in kernel.responses if name not in frame})
    if model.panel.unit is not None and model.panel.unit not in frame.columns and not model.by_unit:
        frame = frame.assign(**{model.panel.unit: np.arange(1, len(frame) + 1)})
    return _with_exposure(model, model.panel.like(frame))


def unseen(model: Mixture, panel: Panel) -> Mixture:
    """The model on those rows, with their responses unknown."""
    model = model.on(panel)
    row_kernel(model).forget()
    return model


def carried_to(model: Mixture, times: np.ndarray) -> Panel:
    """Each unit's last row at each of those positions on the timeline, with its exposure's line.

    Where there are no units, the rows of the last time stand for them.
    """
    panel = with_unseen_units(model) if model.by_unit else model.panel
    table, timeline = (
        panel.table.assign(**dict.fromkeys(model.kernel.responses, np.nan)),
        panel.timeline,
    )
    if panel.time is None and times.any():
        raise InputError("A forecast needs a time axis. Refit with `time=`.")
    if panel.unit is not None:
        last = table.groupby(panel.unit, observed=True).last().reset_index()
    else:
        last = table[panel.moments == panel.moments[-1]]
        last = last if inputs(model) else last.tail(1)
    if panel.time is not None:
        moments = timeline.at(times)
        last = last.drop(columns=panel.time).merge(
            pd.DataFrame({panel.time: timeline.calendar.label(moments)}), how="cross"
        )
    if (name := row_kernel(model).exposure_column) and panel.unit is not None:
        last[name] = np.nan
    return _with_exposure(model, panel.like(last), strict=False)


def with_unseen_units(model: Mixture) -> Panel:
    """The table's rows, and one at every time for each area of a graph that has none."""
    panel = model.panel
    lists = [units for part in model.parts if (units := part.units()) is not None]
    if not lists or model.covariates:
        return panel
    unseen = lists[0][~lists[0].astype(str).isin(panel.units("A graph").astype(str))]
    extra = pd.DataFrame({panel.unit: unseen})
    if panel.time is not None:
        extra = extra.merge(pd.DataFrame({panel.time: panel.timeline.labels}), how="cross")
    if extra.empty:
        return panel
    return panel.like(pd.concat([panel.keyed_table(), extra], ignore_index=True))


def _with_exposure(model: Mixture, panel: Panel, strict: bool = True) -> Panel:
    """Fill empty exposures from a line through each unit's nearest known ones, in logs."""
    name = row_kernel(model).exposure_column
    if name is None:
        return panel
    values = (
        panel.numbers(name).copy() if name in panel.table.columns else np.full(len(panel), np.nan)
    )
    if np.isnan(values).any() and panel.unit is not None:
        known = pd.DataFrame({"t": model.panel.moments, "x": model.panel.numbers(name)})
        lines = dict(
            list(known[known.x > 0].groupby(model.panel.units("").astype(str)[known.x > 0]))
        )
        empty = np.flatnonzero(np.isnan(values))
        for unit, rows in pd.Series(empty).groupby(panel.units("").astype(str)[empty]):
            if unit in lines:
                values[rows] = [_line(lines[unit], moment) for moment in panel.moments[rows]]
    if strict and np.isnan(values).any():
        raise InputError(f"Give {name!r} in rows {listing(panel.table.index[np.isnan(values)])}.")
    return panel.assign({name: values})


def _line(known: pd.DataFrame, moment: float) -> float:
    """Between known times it interpolates. Beyond them it goes on at the slope of the last few."""
    t, x = known.t.to_numpy(), np.log(known.x.to_numpy())
    near = np.argsort(abs(t - moment))[:TREND_POINTS]
    slope = np.polyfit(t[near] - moment, x[near], 1)[0] if np.ptp(t[near]) else 0.0
    return float(np.exp(np.interp(moment, t, x) + slope * (moment - np.clip(moment, t[0], t[-1]))))


def response_number(model: Mixture, response: str | None) -> int:
    """By default the first."""
    names = model.kernel.responses
    if response not in [None, *names]:
        raise InputError(f"`response` is one of {listing(names)}, not {response!r}.")
    return names.index(response or names[0])
