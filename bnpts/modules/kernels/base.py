"""The interfaces of a kernel, and of its binding to data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.moves.collapsed import Moves, MovingAtoms, Table
from bnpts.modules.part import ALLOCATIONS, Part, Variable
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.buffers import Buffered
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
    """The law of an item given its component's atom and the effects, and the atoms' prior."""

    responses: list[str]
    atoms: list[str]
    """The state's entries that are (chain, component, ...)."""
    components: int
    inputs: Sequence[str] = ()
    """The columns that it reads besides responses and covariates."""
    exposure_column: str | None = None
    placeholder = 0.0
    """A valid response, for a table that has none to simulate on."""
    follows_subjects = False
    """Whether a row depends on its unit's earlier ones, so that whole paths are predicted."""
    allocates_subjects = False
    counts_events = False
    within: str | None = None
    """The column of those whom units belong to, as eyes do to patients."""
    censors = False
    """Whether a cell may give bounds in place of a response."""
    sweeps_per_draw = 1
    most_sweeps = 100_000
    """Where sampling until converged gives up."""

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        """Note what it needs of the other parts, or say why they make no model with it."""

    def bind(self, panel: Panel, effects: Sequence[Effect]) -> Panel:
        """Resolve its own and the effects' priors from the data. Return the rows to fit."""
        raise NotImplementedError

    def arrange(self, panel: Panel) -> Panel:
        """All the rows of a table, in the form that `on` takes."""
        return panel

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "Likelihood":
        """Its binding to these rows. If `blind`, their responses count as unknown."""
        raise NotImplementedError

    def exposure(self, rows: Panel) -> np.ndarray:
        return rows.numbers(self.exposure_column) if self.exposure_column else np.ones(len(rows))

    def log_base(self, state: State) -> Tensor:
        """(chain, component): each atom's log density given the base measure's parameters."""
        raise NotImplementedError

    def log_prior(self, state: State) -> Tensor:
        return super().log_prior(state) + self.log_base(state).sum(1)

    def variables(self) -> list[Variable]:
        return [variable for variable in super().variables() if variable.monitored]

    def atom_values(self, state: State) -> State:
        """The atoms as named (chain, component) numbers that a user can read."""
        return {name: state[name] for name in self.atoms}


class Likelihood(Buffered):
    """A kernel and the effects on some rows. Other rows make another likelihood.

    The responses live in the state, where imputation lets them differ by chain.
    """

    items: Panel
    """One row for each item."""
    y: Tensor
    """(1, row, ...): the responses, with a first guess at those that are not known."""
    item: Tensor
    """(row,): the item that each row belongs to, or -1 for none."""
    unknown: Tensor
    """(row, response): the missing cells that are imputed."""
    imputes_censored = False

    def __init__(self, kernel: Kernel, rows: Panel, effects: Sequence[Effect]) -> None:
        super().__init__()
        self.kernel, self.rows, self.response = kernel, rows, kernel.key("response")
        self.effects: Sequence[Effect] = torch.nn.ModuleList(effects)  # type: ignore[assignment]

    def data(self) -> State:
        """The responses, as entries of the state."""
        return {self.response: self.y}

    @cached_property
    def entries(self) -> list[str]:
        return list(self.data())

    def values(self, state: State) -> Tensor:
        """The state's responses, as (chain, row, response)."""
        return state[self.response].unsqueeze(2) if self.y.ndim == 2 else state[self.response]

    def with_values(self, y: Tensor) -> State:
        """The inverse of `values`."""
        return {self.response: y[..., 0] if self.y.ndim == 2 else y}

    def bounds(self) -> Tensor:
        """(row, response, 2): those of the cells that are imputed within an interval, else NaN."""
        return self.anchor.new_full((*self.unknown.shape, 2), torch.nan)

    def table(self, state: State) -> Table:
        """The log density of any of the items under each atom. Large tables are taken in pieces."""
        raise NotImplementedError

    def forward(self, state: State) -> Tensor:
        """(chain, component, item): the whole table."""
        return self.table(state)(slice(None))

    def log_observed(self, state: State) -> Tensor:
        """That table for the observed responses alone, where some are missing."""
        raise NotImplementedError

    def log_given(self, state: State) -> Tensor:
        """(chain,): the log density of any responses that the table conditions on."""
        return self.anchor

    def simulate(self, state: State, generator: Generator) -> State:
        """Responses drawn given the allocations, in the form of `data`."""
        raise NotImplementedError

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

    def members(self, state: State) -> Tensor:
        """(chain, component, item): 1 where it is allocated."""
        allocations = state[ALLOCATIONS][:, None]
        shape = len(allocations), self.kernel.components, allocations.shape[2]
        return self.anchor.new_zeros(shape).scatter_(1, allocations, 1.0)

    def atom_posterior(self, state: State, responsibilities: Tensor) -> AtomLaw:
        """The atoms' conditional posterior, for (chain, component, item) `responsibilities`.

        It may be approximate, and must not depend on the state's atoms or allocations.
        """
        raise NotImplementedError

    def start(self, chains: int, generator: Generator) -> State:
        """`data`, with dispersed atoms and effects that are spread over it."""
        raise NotImplementedError

    @property
    def starting_clusters(self) -> tuple[float, float]:
        """The range of the share of components that chains start with.

        It is high, since clusters die more easily than they are born.
        """
        return 0.5, 1.0

    def moves(self) -> Moves:
        """The updates of the atoms and the effects."""
        raise NotImplementedError

    def moving_atoms(
        self, state: State, group: Tensor, groups: int, step: Tensor, generator: Generator
    ) -> MovingAtoms | None:
        """For a Hamiltonian step on the weights, if the atoms can take part in one."""
        return None

    def identified(self, state: State) -> State:
        """Where the data see only a product of entries: those, rescaled to be read one by one."""
        return {}

    def footprint(self) -> int:
        """About how many numbers a chain holds at once while it updates atoms and effects."""
        return 15 * sum(value.numel() for value in self.data().values())

    def display(self, state: State) -> Display:
        """The view of the responses that shows them best."""
        times, name = self.rows.timeline.labels.rename(self.rows.time), self.kernel.responses[0]
        return Display(times, self.rows.times, name, self.values(state)[..., 0])

    def scored_as(self) -> dict[str, object]:
        """What must be equal, besides the responses, for two models' likelihoods to compare."""
        return {"<item>": "row"}

    def notes(self, panel: Panel) -> list[str]:
        """What was read from the table, in words."""
        return [panel.describe()]
