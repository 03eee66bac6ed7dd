"""The rows that an answer is asked about, with the inputs that the model needs for them."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.data.table import is_missing
from bnpts.errors import InputError, listing
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.rows import RowKernel, RowLikelihood
from bnpts.results.continuation import continue_covariate, growth

ORDER = "<order>"
"""The column that holds each row's place in the user's table."""


def row_kernel(model: Mixture) -> RowKernel:
    return RowLikelihood.of(model.likelihood).kernel


def inputs(model: Mixture) -> list[str]:
    """The columns besides the unit and the time that a row's law depends on."""
    names = [*model.covariates, row_kernel(model).exposure_column]
    keys = None, model.panel.unit, model.panel.time
    return [str(name) for name in dict.fromkeys(names) if name not in keys]


def read_rows(model: Mixture, table: TableLike) -> Panel:
    """A user's table of rows to predict. An exposure that it lacks comes from its unit's."""
    kernel, frame, unit = row_kernel(model), model.panel.read_table(table), model.panel.unit
    absent = [name for name in (*kernel.responses, *kernel.inputs) if name not in frame]
    frame = frame.assign(**dict.fromkeys(absent, np.nan), **{ORDER: np.arange(len(frame))})
    panel = model.panel
    if unit is not None and unit not in frame.columns and not model.by_unit:
        panel = without_units(panel)
    panel = panel.like(frame)
    if (name := kernel.exposure_column) is None:
        return panel
    exposure = panel.numbers(name)
    # A unit with several rows a time has no one exposure to go on from.
    if panel.unit is not None and np.isnan(exposure).any():
        several = model.panel.units("")[model.panel.keys().duplicated().to_numpy()]
        known = ~np.isnan(exposure) | panel.units("").isin(several)
        exposure = np.where(known, exposure, _total_exposure(model.panel, name, panel))
    if np.isnan(exposure).any():
        raise InputError(f"Give {name!r} in rows {listing(panel.table.index[np.isnan(exposure)])}.")
    return panel.assign({name: exposure})


def without_units(panel: Panel) -> Panel:
    return dataclasses.replace(panel, columns=dataclasses.replace(panel.columns, unit=None))


def carried_to(model: Mixture, times: np.ndarray) -> Panel:
    """Each unit's last rows at each of those positions on the timeline, with their inputs.

    Where there are no units, the rows of the last time stand for them. A covariate that cannot be
    told there is NaN.
    """
    panel = with_unseen_units(model) if model.by_unit else model.panel
    if panel.time is None and times.any():
        raise InputError("A forecast needs a time axis. Refit with `time=`.")
    exposure, last = row_kernel(model).exposure_column, _last_rows(model, panel)
    labels = panel.timeline.calendar.label(panel.timeline.at(times))
    table = last.table.assign(**dict.fromkeys(model.kernel.responses, np.nan))
    table = table.iloc[np.tile(np.arange(len(last)), len(times))].reset_index(drop=True)
    if exposure is not None and panel.unit is not None:  # each row keeps its share of its unit's
        shares = last.numbers(exposure) / _total_exposure(panel, exposure, last)
        table[exposure] = np.tile(shares, len(times))
    later = panel.like(table.assign(**{panel.time: labels.repeat(len(last))} if panel.time else {}))
    found = {
        name: continue_covariate(name, model.panel, later).to_numpy()
        for name in inputs(model)
        if name != exposure
    }
    if exposure is not None and panel.unit is not None:
        found[exposure] = later.numbers(exposure) * _total_exposure(panel, exposure, later)
    return later.assign(found)


def refuse_unknown(rows: Panel, covariates: Sequence[str]) -> None:
    if unknown := [name for name in covariates if rows.column(name).isna().any()]:
        raise InputError(
            f"The data do not tell what {listing(unknown)} will be. Pass the future rows, with "
            "their covariates, as `table=` (to `distribution` as `at=`, to a command as `--data`)."
        )


def with_unseen_units(model: Mixture) -> Panel:
    """The table's rows, and one at every time for each area of a graph that has none."""
    panel = model.panel
    lists = [each.graph.areas for each in model.maps]
    if not lists or model.covariates:
        return panel
    unseen = lists[0][~lists[0].astype(str).isin(panel.units("A graph").astype(str))]
    extra = pd.DataFrame({panel.unit: unseen})
    if panel.time is not None:
        times = panel.timeline.calendar.label(panel.timeline.points)
        extra = extra.merge(pd.DataFrame({panel.time: times}), how="cross")
    if extra.empty:
        return panel
    return panel.like(pd.concat([panel.keyed_table(), extra], ignore_index=True))


def _last_rows(model: Mixture, panel: Panel) -> Panel:
    """Of each unit, those at its last time that has the inputs. Rows that are alike count once."""
    names, exposure = inputs(model), row_kernel(model).exposure_column
    complete = sum(is_missing(panel.column(name)) for name in names) == 0
    units = np.zeros(len(panel)) if panel.unit is None else panel.units("").to_numpy()
    rank = pd.Series(panel.times + complete * len(panel.timeline))
    last = panel.rows((rank == rank.groupby(units).transform("max")).to_numpy())
    if exposure is not None or (names and panel.unit is None):
        return last
    alike = last.table[[*filter(None, [panel.unit]), *names]].assign(**{ORDER: 0}).duplicated()
    return last.rows(~alike.to_numpy())


def _total_exposure(past: Panel, name: str, rows: Panel) -> np.ndarray:
    """That of each row's unit at its time: in logs, between known times and at a slope beyond."""
    lines, found = growth(past, name).groupby("unit"), np.full(len(rows), np.nan)
    for unit, own in pd.Series(rows.moments).groupby(rows.units("").astype(str)):
        if unit in lines.groups:
            moment, log, slope = lines.get_group(unit)[["moment", "log", "slope"]].to_numpy().T
            beyond = own - own.clip(moment[0], moment[-1])
            found[own.index] = np.exp(np.interp(own, moment, log) + slope[0] * beyond)
    return found
