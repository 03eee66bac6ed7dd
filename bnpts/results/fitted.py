"""The smoothed level of every row."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.models.mixture import Mixture
from bnpts.modules.kernels.location import LocationKernel
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.results.summary import describe

ROWS_AT_ONCE = 2000
DRAWS_AT_ONCE = 100


def fitted(
    model: Mixture, states: Callable[[int], Iterator[State]], interval: float
) -> pd.DataFrame:
    if not isinstance(model.kernel, LocationKernel):
        raise InputError(f"{type(model.kernel).__name__} has no level a row. Use `predict`.")
    panel = _with_unseen_units(model)
    observed = model.kernel.observed(panel)
    generator = random.seeded(0)
    pieces = []
    for rows in np.array_split(np.arange(len(panel)), -(-len(panel) // ROWS_AT_ONCE)):
        part, seen = model.on(panel.rows(rows)), torch.from_numpy(observed[rows])
        draws = [_levels(part, state, seen, generator) for state in states(DRAWS_AT_ONCE)]
        pieces.append(pd.DataFrame(describe(torch.cat(draws).numpy(), interval)))
    return panel.keys().assign(observed=observed).join(pd.concat(pieces, ignore_index=True))


def _levels(
    model: Mixture, state: State, seen: torch.Tensor, generator: torch.Generator
) -> torch.Tensor:
    """(draw, row), with each row's cluster drawn given its response, if it has one."""
    kernel = model.kernel
    assert isinstance(kernel, LocationKernel)
    state = state | kernel.data()
    prior = model.weights(state).index_select(2, model.weights.group)
    log_mass = torch.where(seen, prior + kernel(state), prior)
    return kernel.mean(
        kernel.location(state | {ALLOCATIONS: random.categorical(log_mass, 1, generator)[0]})
    )


def _with_unseen_units(model: Mixture) -> Panel:
    panel, effects = model.panel, model.kernel.effects
    lists = [units for effect in effects if (units := effect.units()) is not None]
    if not lists or any(effect.columns() for effect in effects):
        return panel
    unseen = lists[0][~lists[0].astype(str).isin(panel.units("A graph").astype(str))]
    extra = pd.DataFrame({panel.unit: unseen})
    table = panel.table.assign(**panel.keys().set_axis(panel.table.index))
    if panel.time is not None:
        extra = extra.merge(pd.DataFrame({panel.time: panel.timeline.labels}), how="cross")
    return panel.like(pd.concat([table, extra], ignore_index=True)) if len(extra) else panel
