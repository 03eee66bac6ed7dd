"""The law of the response by time or by covariate, with posterior bands."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.kernels.rows import RowLikelihood
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by
from bnpts.results.draws import Draws
from bnpts.results.forecast import predicting
from bnpts.results.new_rows import carried_to, inputs, read_rows, refuse_unknown, row_kernel
from bnpts.results.rows import response_number
from bnpts.results.summary import describe, heavy_tailed

ROWS_A_TIME = 200
EFFORT = 4_000_000
"""Draws times components times rows. There are at least 100 draws."""

HALVINGS = 24

Margin = Callable[[State, Tensor, int], Tensor]
"""From a state, values (draw, row) and a response's number, a (draw, component, row) table."""


class Distribution:
    """The response's law in each row of `keys`: a time, or a row of the user's table.

    The law at a time is the average over that time's units, so it includes their effects. Each
    method returns the posterior mean and central interval of what it names.
    """

    def __init__(
        self,
        draws: Draws,
        at: TableLike | None,
        horizon: int,
        interval: float,
        response: str | None,
    ) -> None:
        model, self.response = draws.model, response_number(draws.model, response)
        if at is None:
            panel = _by_time(draws, horizon)
            group = pd.factorize(panel.moments, sort=True)[0]
            self.keys = panel.keys().filter(items=[panel.time]).groupby(group).first()
        else:
            frame = model.panel.read_table(at).reset_index(drop=True)
            panel = read_rows(model, frame)
            group, self.keys = (
                panel.table.index.to_numpy(),
                frame.drop(columns=model.kernel.responses, errors="ignore"),
            )
        self.model = predicting(model, panel, self.response, blind=at is None)
        self.interval = interval
        self.rows, self.kernel = RowLikelihood.of(self.model.likelihood), model.kernel
        self.group = torch.tensor(group)
        self.observed = model.likelihood.values(model.likelihood.data())[
            0, :, self.response
        ].numpy()
        some = draws.thinned(max(100, EFFORT // (len(panel) * model.components)))
        self.states, self.weights = [], []
        for state, log_joint in some.complete(self.model, random.seeded(0)):
            self.states.append(self.model.parameters_of(state) | self.rows.data())
            self.weights.append(log_joint.double().softmax(1))

    def density(self, values: ArrayLike | None = None) -> pd.DataFrame:
        """The density or, for counts, the mass. By default at 100 values that span the data."""
        return self._on_grid(values, lambda *at: self.rows.log_margin(*at).clamp_(min=-80).exp_())

    def cdf(self, values: ArrayLike | None = None) -> pd.DataFrame:
        return self._on_grid(values, self.rows.cdf)

    def mean(self) -> pd.DataFrame:
        means = self._average(lambda state, _, response: self.rows.expectations(state, response))
        table = self.keys.assign(**describe(means.numpy(), self.interval, median=True))
        if self.kernel.counts_events:
            table.loc[heavy_tailed(means.numpy(), means.numpy(), rates=True), ["mean", "sd"]] = (
                np.nan
            )
        return table

    def quantiles(self, levels: ArrayLike = (0.1, 0.5, 0.9)) -> pd.DataFrame:
        levels = np.atleast_1d(np.asarray(levels, dtype=float))
        if not all(0 < level < 1 for level in levels):
            raise InputError(f"Quantile `levels` lie between 0 and 1, not at {levels}.")
        return self._table("level", levels, [self._quantile(level) for level in levels])

    def _quantile(self, level: float) -> Tensor:
        """By bisection in asinh, which is even near the data and logarithmic far from them."""
        centre, spread = np.median(self.observed), self.observed.std() or 1.0
        middle = torch.zeros(sum(map(len, self.weights)), len(self.keys), dtype=torch.float64)
        for width in 8 * 0.5 ** np.arange(HALVINGS):
            under = self._average(self.rows.cdf, centre + spread * middle.sinh()) < level
            middle += torch.where(under, width, -width)
            if (
                self.kernel.counts_events
                and spread * width * (middle.abs() + width).cosh().max() < 0.5
            ):
                break  # every count is known
        found = centre + spread * middle.sinh()
        return found.round() if self.kernel.counts_events else found

    def _on_grid(self, values: ArrayLike | None, table: Margin) -> pd.DataFrame:
        if values is None:
            low, high = np.quantile(self.observed, [0.0005, 0.9995])
            values = np.linspace(low - 0.15 * (high - low), high + 0.15 * (high - low), 100)
            values = np.unique(values.clip(min=0).round()) if self.kernel.counts_events else values
        grid = np.atleast_1d(np.asarray(values, dtype=float))
        shape = sum(map(len, self.weights)), len(self.keys)
        found = [self._average(table, torch.tensor(value).expand(shape)) for value in grid]
        return self._table(self.kernel.responses[self.response], grid, found)

    def _average(self, table: Margin, at: Tensor | None = None) -> Tensor:
        """(draw, key): a (draw, component, row) table at the responses `at`, mixed and averaged."""
        parts, start = [], 0
        for state, weights in zip(self.states, self.weights, strict=True):
            y = weights[:, 0] if at is None else at[start : start + len(weights), self.group]
            mixed = (weights * table(state, y, self.response)).sum(1)
            parts.append(sum_by(mixed, self.group, len(self.keys)))
            start += len(weights)
        return torch.cat(parts) / self.group.bincount()

    def _table(self, name: str, points: ArrayLike, found: list[Tensor]) -> pd.DataFrame:
        keys = self.keys.merge(pd.DataFrame({name: points}), how="cross")
        return keys.assign(**describe(torch.stack(found, 2).flatten(1).numpy(), self.interval))


def _by_time(draws: Draws, horizon: int) -> Panel:
    """Rows that stand for each time: its own, or else each unit's last."""
    model, fitted = draws.model, draws.model.rows
    size = len(fitted.timeline)
    tables = [fitted.keyed_table()]
    if len(others := np.setdiff1d(np.arange(size + horizon), fitted.times)):
        later = carried_to(model, others)
        refuse_unknown(later.rows(later.times >= size), model.covariates)
        tables.append(later.table.dropna(subset=model.covariates))
    kernel, table = row_kernel(model), pd.concat(tables, ignore_index=True)
    panel = fitted.like(
        table.dropna(subset=kernel.exposure_column) if kernel.exposure_column else table
    )
    alike = not (model.by_unit or model.covariates or inputs(model))
    shuffled = pd.Series(panel.times).sample(frac=1, random_state=0)
    return panel.rows(np.sort(shuffled.groupby(shuffled).head(1 if alike else ROWS_A_TIME).index))


def stick_law(
    draws: Draws, previous: float, values: ArrayLike | None, interval: float
) -> pd.DataFrame:
    grid = (
        np.linspace(0.01, 0.99, 99) if values is None else np.atleast_1d(np.asarray(values, float))
    )
    sticks = torch.tensor([previous, *grid])
    if not ((sticks > 0) & (sticks < 1)).all():
        raise InputError("A stick lies between 0 and 1.")
    chances = draws.model.weights.stick_cdf(draws.parameters, sticks[:1], sticks[1:])
    return pd.DataFrame({"stick": grid} | describe(chances.numpy(), interval))
