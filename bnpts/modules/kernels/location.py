"""Kernels for one response a row, whose atoms have a location that effects add to."""

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.effects.base import Nudge, Scale
from bnpts.modules.kernels.base import Kernel
from bnpts.modules.newton import Expansion
from bnpts.modules.part import ALLOCATIONS, Moves
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by, take


class LocationKernel(Kernel):
    """Each row is an item, with the location `locations[allocation] + offset`.

    A row without a response says nothing of the parameters, so the sampler leaves it out.
    """

    gaussian = False
    exposure_column: str | None = None
    spread: float
    y: Tensor
    seen: Tensor

    def __init__(self, response: str, name: str | None) -> None:
        super().__init__(name)
        if not isinstance(response, str):
            raise InputError(f"{type(self).__name__} takes one column's name, not {response!r}.")
        self.responses = [response]
        self.response, self.locations = self.key("response"), self.key("locations")

    def observed(self, panel: Panel) -> np.ndarray:
        """Check the responses, and mark the rows that have one."""
        return ~np.isnan(panel.numbers(self.responses[0]))

    def resolve(self, rows: Panel) -> float:
        """Scale its default priors to the observed rows, and return the location's spread."""
        raise NotImplementedError

    def own_locations(self, state: State) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def expand(self, state: State) -> Expansion:
        raise NotImplementedError

    def expand_atoms(self, state: State) -> Expansion:
        raise NotImplementedError

    def start_atoms(self, locations: Tensor, generator: Generator) -> State:
        """Its starting entries, around `locations`."""
        return {self.locations: locations}

    def mean(self, location: Tensor) -> Tensor:
        """The expected response at a location, per unit of exposure."""
        return location

    def blur(self, state: State) -> Tensor:
        return self.own_locations(state)[1].reciprocal()[:, None]

    def nudges(self) -> dict[str, Nudge]:
        return {self.key("one atom"): self._nudge_atom}

    def cdf(self, state: State) -> Tensor:
        """(chain, component, row): the probability of a response no greater than the state's."""
        raise NotImplementedError

    def expectations(self, state: State) -> Tensor:
        """(chain, component, row): the expected response."""
        return state[self.locations][..., None] + self.offset(state)[:, None]

    def exposure(self, rows: Panel) -> np.ndarray:
        return rows.numbers(self.exposure_column) if self.exposure_column else np.ones(len(rows))

    def bind(self, panel: Panel) -> Panel:
        observed = self.observed(panel)
        if not observed.any():
            raise InputError(f"Column {self.responses[0]!r} has no values to fit.")
        self.missing = int((~observed).sum())
        rows = panel.rows(observed)
        self.spread = self.resolve(rows)
        scale = Scale(self.responses, np.array([self.spread]))
        for effect in self.effects:
            effect.bind(panel, observed, scale)
        return rows

    def attach(self, rows: Panel) -> Panel:
        self.keep(y=rows.numbers(self.responses[0])[None], seen=self.observed(rows))
        for effect in self.effects:
            effect.attach(rows)
        return rows

    def forget(self) -> None:
        """Treat the attached rows' responses as unknown."""
        self.keep(seen=torch.zeros_like(self.seen))

    def item_of_rows(self) -> Tensor:
        return torch.arange(self.y.shape[1], device=self.y.device)

    def log_observed(self, state: State) -> Tensor:
        return self(state).where(self.seen, 0)

    def data(self) -> State:
        return {self.response: self.y}

    def values(self, state: State) -> Tensor:
        return state[self.response][..., None]

    def offset(self, state: State) -> Tensor:
        """(chain, row): the sum of the effects."""
        return sum((effect(state)[..., 0] for effect in self.effects), self.anchor.view(1, 1))

    def location(self, state: State) -> Tensor:
        """(chain, row): the location of each row under its own atom."""
        return take(state[self.locations], state[ALLOCATIONS]) + self.offset(state)

    def start(self, state: State, chains: int, generator: Generator) -> State:
        residual = self.own_locations(state)[0].expand(chains, -1)
        start: State = {}
        for effect in self.effects:
            start |= effect.start(residual[..., None], generator)
            residual = residual - effect(start)[..., 0]
        # As in k-means++, each atom starts at a row that is far from those before, so that neither
        # the bulk nor a distant handful of rows goes without one.
        locations, distance = [], torch.full_like(residual, 1e150)
        for _ in range(self.components):
            row = random.categorical(2 * distance.clamp(min=1e-150).log(), 1, generator)[0]
            locations.append(take(residual, row[:, None]))
            distance = torch.minimum(distance, (residual - locations[-1]).abs())
        return start | self.start_atoms(torch.cat(locations, 1), generator)

    def moves(self) -> Moves:
        return [move for effect in self.effects for move in effect.moves(self)]

    def notes(self) -> list[str]:
        note = f"{self.missing:,} rows with {self.responses[0]!r} missing are predicted, not fitted"
        return [note] if self.missing else []

    def _nudge_atom(
        self, state: State, generator: Generator, scale: Tensor
    ) -> tuple[State, Tensor]:
        """Shift one atom in use, by about `scale` over the root of its number of rows."""
        locations = state[self.locations]
        sizes = sum_by(locations.new_ones(1, 1), state[ALLOCATIONS], self.components)
        which = random.categorical(sizes.sign().log(), 1, generator)[0][:, None]
        step = scale[:, None] * self.spread * random.normal(scale[:, None], generator)
        proposal = {
            self.locations: locations.scatter_add(1, which, step * take(sizes, which).rsqrt())
        }
        return proposal, self.log_prior(state | proposal) - self.log_prior(state)
