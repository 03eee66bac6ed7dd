"""Kernels for one response a row, whose atoms have a location that effects add to."""

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Nudge, Scale
from bnpts.modules.kernels.rows import RowKernel
from bnpts.modules.newton import Expansion
from bnpts.modules.part import ALLOCATIONS, Moves
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by, take
from bnpts.numerics.logspace import LOG_TWO_PI

SHIFT = "<shift>"
"""A (chain, row) entry that a caller adds to a state, to see its rows at other locations."""
NODES = 7


class LocationKernel(RowKernel):
    """A row's location is its atom's plus the effects. `resolve` must set their `spread`."""

    gaussian = False
    one_location = True
    spread: float

    def __init__(self, response: str, name: str | None) -> None:
        super().__init__(response, name)
        self.locations = self.key("locations")

    def own_locations(self, state: State) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def expand(self, state: State) -> Expansion:
        raise NotImplementedError

    def expand_atoms(self, state: State) -> Expansion:
        raise NotImplementedError

    def start_atoms(self, locations: Tensor, generator: Generator) -> State:
        """Its starting entries, around `locations` (chain, component)."""
        return {self.locations: locations}

    def mean(self, location: Tensor) -> Tensor:
        """The expected response at a location, per unit of exposure."""
        return location

    def at_rows(self, locations: Tensor, rows: slice = slice(None)) -> Tensor:
        """The atoms' locations at those rows, which broadcast to (chain, component, row)."""
        return locations[..., None]

    def at_own_rows(self, locations: Tensor, allocations: Tensor) -> Tensor:
        """(chain, row): each row's own atom's."""
        return take(locations, allocations)

    def raised(self, locations: Tensor, change: Tensor) -> Tensor:
        """The atoms, with `change` (chain, component or 1) added to their location at all rows."""
        return locations + change

    def blur(self, state: State) -> Tensor:
        return self.own_locations(state)[1].reciprocal()[:, None]

    def nudges(self) -> dict[str, Nudge]:
        return {self.key("one atom"): self._nudge_atom}

    def expectations(self, state: State, response: int = 0) -> Tensor:
        return self.all_locations(state)

    def all_levels(self, state: State, response: int = 0) -> Tensor:
        return self.mean(self.all_locations(state))

    def levels(self, state: State) -> Tensor:
        return self.mean(self.location(state))[..., None]

    def bind_effects(self, panel: Panel, observed: np.ndarray) -> None:
        for effect in self.effects:
            effect.bind(panel, observed, Scale(self.responses, np.array([self.spread])))

    def offset(self, state: State) -> Tensor:
        """(chain, row): the sum of the effects."""
        shift = state.get(SHIFT, self.anchor.view(1, 1))
        return sum((effect(state)[..., 0] for effect in self.effects), shift)

    def location(self, state: State) -> Tensor:
        """(chain, row): the location of each row under its own atom."""
        return self.at_own_rows(state[self.locations], state[ALLOCATIONS]) + self.offset(state)

    def all_locations(self, state: State) -> Tensor:
        """The same under every atom, which broadcasts to (chain, component, row)."""
        return self.at_rows(state[self.locations]) + self.offset(state)[:, None]

    def log_convolved(self, state: State, variance: Tensor) -> Tensor:
        """`log_observed`, with `N(0, variance)` (chain, row) in the locations and integrated out.

        It is by Gauss-Hermite quadrature about each integrand's mode, with each atom as a chain.
        """
        size, chains = self.components, len(variance)
        each = {
            name: x.flatten(0, 1)[:, None] if name in self.atoms() else x.repeat_interleave(size, 0)
            for name, x in state.items()
            if name not in self.entries()
        } | self.data()
        variance, shift = variance.repeat_interleave(size, 0), each.get(SHIFT, 0)
        each[ALLOCATIONS] = torch.zeros_like(variance, dtype=torch.long)
        own, precision = self.own_locations(each)
        mode = (own - self.location(each)) * precision / (precision + 1 / variance)
        _, score, precision = self.expand(each | {SHIFT: shift + mode})
        width = (precision + 1 / variance).rsqrt()
        mode = mode + (score - mode / variance) * width.square()
        total = torch.full_like(mode, -torch.inf)
        for node, weight in zip(*np.polynomial.hermite_e.hermegauss(NODES), strict=True):
            change = mode + node * width
            term = self.log_observed(each | {SHIFT: shift + change})[:, 0]
            term = term - change.square() / (2 * variance) + (node**2 / 2 + np.log(weight))
            total = torch.logaddexp(total, term)
        total += 0.5 * ((width.square() / variance).log() - LOG_TWO_PI)
        return total.unflatten(0, (chains, size))

    def start(self, state: State, chains: int, generator: Generator) -> State:
        residual = self.own_locations(state)[0].expand(chains, -1)
        start: State = {}
        for effect in self.effects:
            start |= effect.start(residual[..., None], generator)
            residual = residual - effect(start)[..., 0]
        rows = random.far_apart(residual[..., None], self.components, generator)
        return start | self.start_atoms(take(residual, rows), generator)

    def moves(self) -> Moves:
        return [move for effect in self.effects for move in effect.moves(self)]

    def _nudge_atom(
        self, state: State, generator: Generator, scale: Tensor
    ) -> tuple[State, Tensor]:
        """Shift one atom in use, by about `scale` over the root of its number of rows."""
        sizes = sum_by(self.anchor.new_ones(1, 1), state[ALLOCATIONS], self.components)
        which = random.categorical(sizes.sign().log(), 1, generator)[0][:, None]
        step = scale[:, None] * self.spread * random.normal(scale[:, None], generator)
        change = torch.zeros_like(sizes).scatter(1, which, step * take(sizes, which).rsqrt())
        proposal = {self.locations: self.raised(state[self.locations], change)}
        return proposal, self.log_prior(state | proposal) - self.log_prior(state)
