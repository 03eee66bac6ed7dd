"""Forecasts of rows, for kernels that allocate each row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike
from bnpts.data.table import holds_numbers, parse_numbers
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.rows import RowLikelihood
from bnpts.numerics import random
from bnpts.results import new_rows
from bnpts.results.draws import Draws
from bnpts.results.new_rows import ORDER, row_kernel
from bnpts.results.rows import in_pieces
from bnpts.results.summary import describe, heavy_tailed

COLUMNS = ("step", "response", "mean", "median", "sd", "lower", "upper")


class Simulated(NamedTuple):
    """(draw, row) for one response of the rows attached to `model`.

    Args:
        levels: the expected response per unit of exposure, in the component that was drawn.
        means: the same, averaged over the components. Every draw then shows the rare ones.
    """

    model: Mixture
    values: np.ndarray
    levels: np.ndarray
    means: np.ndarray


def forecast(draws: Draws, horizon: int, table: TableLike | None, interval: float) -> pd.DataFrame:
    model, kernel = draws.model, row_kernel(draws.model)
    panel = _ahead(model, horizon) if table is None else new_rows.read_rows(model, table)
    keys = panel.keys().assign(
        **{x: _shown(panel, x) for x in new_rows.inputs(model) if x not in COLUMNS},
        step=panel.places - len(panel.timeline) + 1,
    )
    order = slice(None) if table is None else np.argsort(panel.column(ORDER).to_numpy())
    tables = []
    for number, name in enumerate(kernel.responses):
        pieces = [_figures(each, name, interval) for each in simulate(draws, panel, number)]
        for figures in zip(*pieces, strict=True):
            tables.append(keys.join(pd.concat(figures, ignore_index=True)).iloc[order])
    return pd.concat(tables, ignore_index=True)


def simulate(draws: Draws, panel: Panel, response: int, blind: bool = False) -> Iterator[Simulated]:
    """Piece by piece. Unless `blind`, an incomplete row's other responses are given."""
    generator = random.seeded(0)
    for rows in in_pieces(panel):
        model = predicting(draws.model, rows, response, blind)
        law, batches = RowLikelihood.of(model.likelihood), []
        for state, log_joint in draws.for_partitions.complete(model, generator):
            fresh = law.values(law.simulate(state, generator))
            values = torch.where(law.unknown, law.values(state), fresh)
            means = (log_joint.double().softmax(1) * law.all_levels(state, response)).sum(1)
            batches.append((values[..., response], law.levels(state)[..., response], means))
        yield Simulated(model, *(torch.cat(each).numpy() for each in zip(*batches, strict=True)))


def predicting(model: Mixture, rows: Panel, response: int, blind: bool = False) -> Mixture:
    """The model on those rows, knowing only the other responses of those that are incomplete."""
    names = model.kernel.responses
    given = rows.known(names)
    given &= ~given.all(1, keepdims=True) & (np.arange(len(names)) != response)
    if given.any() and not blind:
        known = {x: np.where(given[:, j], rows.numbers(x), np.nan) for j, x in enumerate(names)}
        return model.on(rows.assign(known))
    return model.on(rows, blind=True)


def _ahead(model: Mixture, horizon: int) -> Panel:
    size = len(model.panel.timeline)
    panel = new_rows.carried_to(model, np.arange(size, size + horizon))
    new_rows.refuse_unknown(panel, model.covariates)
    if model.by_unit or new_rows.inputs(model) or panel.unit in model.covariates:
        return panel
    # Units' forecasts would differ only by noise.
    return new_rows.without_units(panel.rows(np.unique(panel.moments, return_index=True)[1]))


def _figures(found: Simulated, name: str, interval: float) -> list[pd.DataFrame]:
    """Those of the response and, for a count, of its rate."""
    kernel, (model, values, levels, means) = row_kernel(found.model), found
    rates = kernel.counts_events
    mean = np.where(heavy_tailed(means, levels if rates else values, rates), np.nan, means.mean(0))
    figures = [_describe(name, values, mean * kernel.exposure(model.rows), interval)]
    return [*figures, _describe("rate", levels, mean, interval)] if rates else figures


def _describe(name: str, samples: np.ndarray, mean: np.ndarray, interval: float) -> pd.DataFrame:
    """The standard deviation is left out with the mean, and where one draw would decide it."""
    found, squares = describe(samples, interval, median=True), (samples - samples.mean(0)) ** 2
    decided = squares.max(0) > max(0.25, 20 / len(samples)) * squares.sum(0)
    sd = np.where(np.isnan(mean) | decided, np.nan, found["sd"])
    return pd.DataFrame({"response": name} | found | {"mean": mean, "sd": sd})


def _shown(panel: Panel, name: str) -> np.ndarray:
    cells = panel.column(name)
    return parse_numbers(cells) if holds_numbers(cells) else cells.to_numpy()
