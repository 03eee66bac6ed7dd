"""Kernels for counts among an exposure, with a Normal base on the link's scale."""

import math

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Normal

from bnpts.data.counts import Counts
from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step
from bnpts.modules.kernels.base import Display
from bnpts.modules.kernels.location import LocationKernel
from bnpts.modules.newton import Expansion, newton_update
from bnpts.modules.part import ALLOCATIONS, Jump, Moves, Proposal
from bnpts.modules.scalar import read_prior
from bnpts.numerics import random
from bnpts.numerics.indexing import take
from bnpts.numerics.logspace import log_normal, log_sum_exp


class CountKernel(LocationKernel):
    counts_events = censors = True
    spread = 0.5
    """A typical deviation of a log rate or a log odds, which have no units to scale to."""
    link: str
    prior_mean: float
    prior_scale: float

    def __init__(self, counts: Counts, base: Normal | None, name: str | None) -> None:
        super().__init__(counts.response, name)
        if not (base is None or isinstance(base, Normal)):
            raise InputError(f"{type(self).__name__}'s `base` must be a Normal, not {base!r}.")
        self.base = None if base is None else tuple(read_prior("base", base)[1].values())
        self.counts, self.exposure_column = counts, counts.exposure

    def to_link(self, rates: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def inputs(self) -> list[str]:
        return self.counts.others

    def observed(self, panel: Panel) -> np.ndarray:
        return self.counts.read(panel).informative

    def resolve(self, rows: Panel) -> None:
        values, exposure, _, _ = self.counts.read(rows)
        pooled = self.pool(values.sum(), exposure.sum())
        own = self.to_link((values + 0.5) / (exposure + 0.5 / pooled))
        default = float(self.to_link(np.array(pooled))), max(1, 2 * own.std())
        self.prior_mean, self.prior_scale = self.base or default

    def pool(self, events: float, exposure: float) -> float:
        return (events + 0.5) / exposure

    def placeholders(self) -> dict[str, float]:
        return {self.responses[0]: 1.0}

    def display(self, rows: Panel, state: State) -> Display:
        label, values = f"{self.link} of {self.responses[0]}", self.own_locations(state)[0]
        return super().display(rows, state)._replace(label=label, values=values)

    def scored_as(self, rows: Panel) -> dict[str, object]:
        lower, upper = self.counts.read(rows).bounds.T
        return {"<item>": "count", "<lower>": lower, "<upper>": upper}

    def atoms(self) -> list[str]:
        return [self.locations]

    def atom_values(self, state: State) -> State:
        return {"rate": self.mean(state[self.locations])}

    def draw_prior(self, chains: int, generator: Generator) -> State:
        noise = random.normal(self.anchor, generator, (chains, self.components))
        return {self.locations: self.prior_mean + self.prior_scale * noise}

    def log_base(self, state: State) -> Tensor:
        return log_normal(state[self.locations], self.prior_mean, self.anchor + self.prior_scale**2)

    def expand_atoms(self, state: State) -> Expansion:
        precision = self.anchor + self.prior_scale**-2
        return Expansion.normal(state[self.locations] - self.prior_mean, precision)

    def moves(self) -> Moves:
        births = Jump(self.key("atom from data"), self._propose_atom, every=8)
        return [Step(self.key("atoms"), self._update_atoms), *super().moves(), births]

    def priors(self) -> dict[str, str]:
        return {self.key("base"): f"Normal({self.prior_mean:.6g}, {self.prior_scale:.6g})"}

    def _update_atoms(self, state: State, generator: Generator) -> Move:
        def expand(locations: Tensor) -> Expansion:
            trial = state | {self.locations: locations}
            rows = self.expand(trial).sum_by(state[ALLOCATIONS], self.components)
            return rows.plus(self.expand_atoms(trial))

        locations, statistics = newton_update(state[self.locations], expand, generator, exact=False)
        return Move({self.locations: locations}, statistics)

    def _propose_atom(
        self, state: State, log_weights: Tensor, group: Tensor, generator: Generator
    ) -> Proposal:
        """Replace one atom by a draw from the base or, as often, from near a row's own rate.

        A vague base almost never offers an atom near the data, so clusters would rarely be born.
        """
        locations = state[self.locations]
        own, size = self.own_locations(state)
        centres = (own - self.offset(state)).expand(len(locations), -1)
        variances = size.reciprocal().expand_as(centres)
        which, row, source = random.uniform(locations, generator, (3, len(locations), 1))
        which, row = (which * self.components).long(), (row * centres.shape[1]).long()
        noise = random.normal(source, generator)
        near = take(centres, row) + take(variances, row).sqrt() * noise
        new = torch.where(source < 0.5, near, self.prior_mean + self.prior_scale * noise)
        both = torch.cat([take(locations, which), new], 1)
        from_rows = log_sum_exp(
            log_normal(both[..., None], centres[:, None], variances[:, None]), 2
        )
        log_base = self.log_base({self.locations: both})
        excess = log_base - torch.logaddexp(log_base, from_rows - math.log(centres.shape[1]))
        return Proposal({self.locations: locations.scatter(1, which, new)}, excess.diff()[:, 0])
