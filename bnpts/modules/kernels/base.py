"""The interface of a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.part import ALLOCATIONS, Moves, Part, Table, Variable
from bnpts.modules.scalar import Scalar
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian


class Display(NamedTuple):
    """Responses to plot: (chain, row) `values`, and each row's position along `times`."""

    times: pd.Index
    position: np.ndarray
    label: str
    values: Tensor


class AtomLaw(Protocol):
    """Independent laws for the atoms of some components."""

    def draw(self, generator: Generator) -> State: ...

    def log_density(self, atoms: State) -> Tensor:
        """(chain, component)."""


@dataclass(frozen=True)
class GaussianAtoms:
    """A Gaussian law for the one entry `name`, which is (chain, component, *shape)."""

    name: str
    law: Gaussian
    shape: tuple[int, ...] = ()

    def draw(self, generator: Generator) -> State:
        flat = self.law.draw(generator)
        return {self.name: flat.reshape(*flat.shape[:2], *self.shape)}

    def log_density(self, atoms: State) -> Tensor:
        return self.law.log_density(atoms[self.name].reshape(*atoms[self.name].shape[:2], -1))


class Kernel(Part):
    """The law of an item given its component's atom and the effects.

    Its prior covers the atoms and their hyperparameters. The responses live in the state, where
    they may differ by chain.
    """

    follows_subjects = False
    """Whether a row depends on its unit's earlier ones, so that whole paths are predicted."""
    allocates_subjects = False
    counts_events = False
    censors = False
    """Whether a cell may give bounds in place of a response."""
    sweeps_per_draw = 1
    responses: list[str]
    components: int
    effects: Sequence[Effect]

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        """Adopt the mixture's effects, or say why these parts make no model with this kernel."""
        self.effects = torch.nn.ModuleList(effects)  # type: ignore[assignment]

    def bind(self, panel: Panel) -> Panel:
        """Resolve its own and its effects' priors from the data. Return the rows to fit."""
        raise NotImplementedError

    def arrange(self, panel: Panel) -> Panel:
        """All the rows of a table, in the form that `attach` takes."""
        return panel

    def item_of_rows(self) -> Tensor:
        """(row,): the item that each attached row belongs to, or -1 for none."""
        raise NotImplementedError

    def attach(self, rows: Panel) -> Panel:
        """Keep what it and its effects need of these rows. Return one row for each item."""
        raise NotImplementedError

    def forget(self) -> None:
        """Treat the attached rows' responses as unknown, and so as neither rounded nor censored."""

    def inputs(self) -> list[str]:
        """The columns that it reads besides responses and covariates, such as an exposure."""
        return []

    def placeholders(self) -> dict[str, float]:
        """Values for the responses of a table that has none, to simulate on."""
        return dict.fromkeys(self.responses, 0.0)

    def data(self) -> State:
        """The attached responses, as entries of the state."""
        raise NotImplementedError

    def footprint(self) -> int:
        """About how many numbers a chain holds at once while it updates the atoms."""
        return 15 * sum(value.numel() for value in self.data().values())

    def entries(self) -> list[str]:
        """The names of those entries."""
        return list(self.data())

    def atoms(self) -> list[str]:
        """The state's entries that are (chain, component, ...)."""
        raise NotImplementedError

    def log_base(self, state: State) -> Tensor:
        """(chain, component): each atom's log density given the base measure's parameters."""
        raise NotImplementedError

    def scalars(self) -> list[Scalar]:
        """The base measure's hyperparameters."""
        return []

    def log_prior(self, state: State) -> Tensor:
        return sum((each.log_prior(state) for each in self.scalars()), self.log_base(state).sum(1))

    def variables(self) -> list[Variable]:
        return [Variable(scalar.entry) for scalar in self.scalars() if scalar.free]

    def members(self, state: State) -> Tensor:
        """(chain, component, item): 1 where it is allocated."""
        allocations = state[ALLOCATIONS][:, None]
        shape = len(allocations), self.components, allocations.shape[2]
        return self.anchor.new_zeros(shape).scatter_(1, allocations, 1.0)

    def atom_law(self, state: State, shares: Tensor) -> AtomLaw:
        """About the posterior of atoms that own `shares` (chain, component, item) of the items.

        It must not depend on the state's atoms or allocations.
        """
        raise NotImplementedError

    def atom_values(self, state: State) -> State:
        """The atoms as named (chain, component) numbers that a user can read."""
        return {name: state[name] for name in self.atoms()}

    def start(self, state: State, chains: int, generator: Generator) -> State:
        """Dispersed atoms and effects, spread over the data."""
        raise NotImplementedError

    def table(self, state: State) -> Table:
        """The log density of any of the items under each atom. Large tables are taken in pieces."""
        raise NotImplementedError

    def forward(self, state: State) -> Tensor:
        """(chain, component, item): the whole table."""
        return self.table(state).of(slice(None))

    def log_observed(self, state: State) -> Tensor:
        """That table for the observed responses alone, where some are missing."""
        return self(state)

    def impute(self, state: State, generator: Generator) -> State:
        """The entries of `data` that hold missing responses, drawn given the allocations."""
        return {}

    def complete(
        self, state: State, log_weights: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        """Draw allocations and missing responses, given parameters and each item's `log_weights`.

        Returns:
            That state, and the (chain, component, item) log joint of component and responses.
        """
        table = self.log_observed(state)
        log_joint = log_weights.to(table.dtype) + table
        state = state | {ALLOCATIONS: random.categorical(log_joint, 1, generator)[0]}
        return state | self.impute(state, generator), log_joint

    def unknown(self) -> Tensor:
        """(row, response): the cells that are imputed."""
        return torch.zeros_like(self.values(self.data())[0], dtype=torch.bool)

    def with_values(self, y: Tensor) -> State:
        """`data`, where `values` are `y`. Only a kernel that imputes needs it."""
        raise NotImplementedError

    def log_given(self, state: State) -> Tensor:
        """(chain,): the log density of any responses that the table conditions on."""
        return self.anchor

    def simulate(self, state: State, generator: Generator) -> State:
        """Responses drawn given the allocations, in the form of `data`."""
        raise NotImplementedError

    def values(self, state: State) -> Tensor:
        """The state's responses, as (chain, row, response)."""
        raise NotImplementedError

    def display(self, rows: Panel, state: State) -> Display:
        """The view of the responses that shows them best."""
        times = rows.timeline.labels.rename(rows.time)
        return Display(times, rows.times, self.responses[0], self.values(state)[..., 0])

    def scored_as(self, rows: Panel) -> dict[str, object]:
        """What must be equal, besides the responses, for two models' likelihoods to compare."""
        return {"<item>": "row"}

    def describe(self, panel: Panel) -> list[str]:
        """What was read, in words."""
        return [panel.describe()]

    def moves(self) -> Moves:
        """The updates of its atoms and of the effects."""
        raise NotImplementedError
