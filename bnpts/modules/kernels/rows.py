"""Kernels under which each row is an item."""

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.errors import InputError, listing
from bnpts.gibbs import Move, State, Step, metropolis
from bnpts.modules.kernels.base import Kernel
from bnpts.modules.part import ALLOCATIONS, Moves
from bnpts.numerics import random


class RowKernel(Kernel):
    """A row without a response says nothing of the parameters, so the sampler leaves it out.

    A subclass gives `atoms`, `draw_prior`, `log_base`, `atom_law`, `table` and `simulate` to be
    fitted, and `expectations` and `cdf` for the answers.
    """

    exposure_column: str | None = None
    y: Tensor
    seen: Tensor

    def __init__(self, response: str, name: str | None = None) -> None:
        super().__init__(name)
        if not isinstance(response, str):
            raise InputError(f"{type(self).__name__} takes one column's name, not {response!r}.")
        self.responses, self.response = [response], self.key("response")

    def observed(self, panel: Panel) -> np.ndarray:
        """Check the responses, and mark the rows that have any."""
        return panel.known(self.responses).sum(1) > 0

    def resolve(self, rows: Panel) -> None:
        """Scale its default priors to the observed rows."""

    def bind_effects(self, panel: Panel, observed: np.ndarray) -> None:
        if len(self.effects):
            raise InputError(f"{type(self).__name__} takes no effects.")

    def expectations(self, state: State, response: int = 0) -> Tensor:
        """The expected response, which broadcasts to (chain, component, row)."""
        raise NotImplementedError

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        """(chain, component, row): the chance of a response no greater than `y` (chain, row)."""
        raise NotImplementedError

    def log_margin(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        """(chain, component, row): the log density of that one response at `y`."""
        return self(state | {self.response: y})

    def all_levels(self, state: State, response: int = 0) -> Tensor:
        """`expectations` per unit of exposure."""
        return self.expectations(state, response)

    def levels(self, state: State) -> Tensor:
        """(chain, row, response): what each row's own atom expects, per unit of exposure."""
        own = state[ALLOCATIONS][:, None]
        means = (self.expectations(state, j) for j in range(len(self.responses)))
        return torch.stack([x.expand(-1, -1, own.shape[2]).gather(1, own)[:, 0] for x in means], 2)

    def exposure(self, rows: Panel) -> np.ndarray:
        return rows.numbers(self.exposure_column) if self.exposure_column else np.ones(len(rows))

    def bind(self, panel: Panel) -> Panel:
        observed = self.observed(panel)
        if not observed.any():
            raise InputError(f"Column {listing(self.responses)} has no values to fit.")
        self.missing, rows = int((~observed).sum()), panel.rows(observed)
        self.resolve(rows)
        self.bind_effects(panel, observed)
        return rows

    def attach(self, rows: Panel) -> Panel:
        self.keep(y=rows.numbers(self.responses[0])[None], seen=self.observed(rows))
        for effect in self.effects:
            effect.attach(rows)
        return rows

    def forget(self) -> None:
        self.keep(seen=torch.zeros_like(self.seen))

    def item_of_rows(self) -> Tensor:
        return torch.arange(self.y.shape[1], device=self.y.device)

    def log_observed(self, state: State) -> Tensor:
        return self(state).where(self.seen, 0)

    def data(self) -> State:
        return {self.response: self.y}

    def values(self, state: State) -> Tensor:
        return state[self.response][..., None]

    def start(self, state: State, chains: int, generator: Generator) -> State:
        """Each atom is fitted to one row, picked at random."""
        state = state | self.draw_prior(chains, generator)
        rows = torch.arange(self.y.shape[1], device=self.y.device)
        picks = random.uniform(self.anchor, generator, (chains, self.components, 1)) * len(rows)
        return state | self.atom_law(state, (picks.long() == rows).double()).draw(generator)

    def moves(self) -> Moves:
        return [Step(self.key("atoms"), self._propose_atoms)]

    def notes(self) -> list[str]:
        note = f"{self.missing:,} rows without {listing(self.responses)} are predicted, not fitted"
        return [note] if self.missing else []

    def _propose_atoms(self, state: State, generator: Generator) -> Move:
        """From `atom_law`. Where that is exact, every proposal is accepted."""
        members = self.members(state)
        law = self.atom_law(state, members)
        proposal = law.draw(generator)
        here, there = (
            self(each).where(members > 0, 0).sum(2) + self.log_base(each) - law.log_density(each)
            for each in (state, state | proposal)
        )
        return metropolis(state, proposal, there - here, generator)
