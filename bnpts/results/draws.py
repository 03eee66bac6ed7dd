"""The kept draws of a fit, which every answer is computed from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.panel import MAX_HORIZON
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.models.mixture import Mixture
from bnpts.modules.part import ALLOCATIONS
from bnpts.numerics import random
from bnpts.results.partition import Loss, point_partition

BATCH_ENTRIES = 4_000_000
"""Draws times components times rows in one batch."""

PARTITION_ENTRIES = 20_000_000
"""Draws times items that partitions are computed from. There are 100 to 1,000 such draws."""


@dataclass
class Draws:
    """A bound model with draws of all its parameters, chains and draws on one leading axis."""

    model: Mixture
    parameters: State
    _partitions: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(next(iter(self.parameters.values())))

    def thinned(self, most: int) -> "Draws":
        """At most `most` of them, evenly spaced and so from all chains."""
        if most >= len(self):
            return self
        picks = torch.linspace(0, len(self) - 1, most).round().long()
        return Draws(self.model, {name: value[picks] for name, value in self.parameters.items()})

    def batches(self, entries: int) -> Iterator[State]:
        """As many draws at a time as fit, if each needs `entries` numbers a component."""
        size = max(1, BATCH_ENTRIES // (entries * self.model.components))
        for start in range(0, len(self), size):
            yield {name: value[start : start + size] for name, value in self.parameters.items()}

    def complete(self, model: Mixture, generator: Generator) -> Iterator[tuple[State, Tensor]]:
        """`Mixture.allocate` for the rows attached to `model`, batch by batch."""
        return (model.allocate(state, generator) for state in self.batches(len(model.rows)))

    @cached_property
    def for_partitions(self) -> "Draws":
        return self.thinned(int(np.clip(PARTITION_ENTRIES // len(self.model.items), 100, 1000)))

    @cached_property
    def allocations(self) -> np.ndarray:
        """(draw, item), for the draws `for_partitions`."""
        batches = self.for_partitions.complete(self.model, random.seeded(0))
        return torch.cat([state[ALLOCATIONS].to(torch.int16) for state, _ in batches]).numpy()

    def partition(self, loss: Loss) -> np.ndarray:
        """(item,): the point partition, numbered from 0 by falling size."""
        if loss not in self._partitions:
            self._partitions[loss] = point_partition(self.allocations, loss)
        return self._partitions[loss]


def steps(horizon: int, least: int) -> int:
    """A horizon, checked."""
    if horizon not in range(least, MAX_HORIZON + 1):
        raise InputError(
            f"`horizon` counts steps, from {least} to {MAX_HORIZON:,}, not {horizon!r}."
        )
    return int(horizon)
