"""Fit to part of a table, and score the rest."""

from typing import Any

import numpy as np
import pandas as pd

from bnpts.data.ids import as_text
from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.data.visits import Visits
from bnpts.errors import InputError
from bnpts.fitting.fit import fit, read_panel
from bnpts.models.mixture import Mixture
from bnpts.results.draws import steps
from bnpts.results.held_out import HeldOut
from bnpts.results.summary import levels_of


def backtest(
    model: Mixture,
    data: TableLike,
    *,
    unit: str | None = None,
    time: str | None = None,
    horizon: int | None = None,
    subjects: float | None = None,
    interval: float = 0.9,
    **settings: Any,
) -> HeldOut:
    """Hold data out, fit the rest, and score the model beside carrying the last value forward.

    Args:
        horizon: hold out this many last times or, where subjects are followed, each one's last
            visits. A subject always keeps its first two.
        subjects: or hold out this share of the units, the same ones for every model. Units that
            are nested `within` a patient are held out together.
        settings: the other arguments of `fit`.
    """
    levels_of(interval)
    time_step = settings.pop("time_step", None)
    panel = read_panel(model, data, unit, time, time_step)
    kept, held, time_step = hold_out(model, panel, time_step, horizon, subjects)
    result = fit(model, kept, unit=panel.unit, time=panel.time, time_step=time_step, **settings)
    return result.score(held, interval)


def hold_out(
    model: Mixture,
    panel: Panel,
    time_step: float | str | None,
    horizon: int | None,
    subjects: float | None,
) -> tuple[pd.DataFrame, pd.DataFrame, float | str | None]:
    """The rows to fit, the rows to score, and the time step that puts both on one grid."""
    if (horizon is None) == (subjects is None):
        raise InputError("Give either `horizon` or `subjects`.")
    if horizon is None:
        units, within = panel.units("Holding out subjects"), panel.columns.within
        units = as_text(units if within is None else pd.Index(panel.column(within)))
        order = np.random.default_rng(0).permutation(np.sort(units.unique().to_numpy()))
        held = units.isin(order[: max(0, round((subjects or 0) * len(order)))])
    elif model.kernel.follows_subjects:
        visits = Visits.of(panel)
        last = visits.latest(model.kernel.responses)[visits.subject]
        panel, held = visits.panel, visits.position > np.maximum(last - steps(horizon, 1), 1)
    else:
        held = panel.times >= len(panel.timeline) - steps(horizon, 1)
        if step := panel.timeline.step:
            word = panel.timeline.calendar.unit
            time_step = step if word == "number" else f"{step} {word}s"
    if held.all() or not held.any():
        raise InputError(f"That holds out {held.sum():,} of the {len(held):,} rows.")
    return panel.table[~held], panel.table[held], time_step
