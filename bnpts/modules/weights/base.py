"""The interface of a prior on weights."""

from typing import Literal

import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.moves.collapsed import Moves
from bnpts.modules.part import ALLOCATIONS, Part
from bnpts.numerics.indexing import accumulate, sum_by
from bnpts.numerics.logspace import break_sticks

Truncation = int | Literal["auto"]
FIRST_TRUNCATION = 32
MAX_TRUNCATION = 256
NEVER = -1e20
"""Used for log(0), since it stays finite in sums and in float32."""


class Weights(Part):
    """Stick-breaking weights. All items in a group, such as a time, have the same weights.

    Args:
        truncation: the number of components, or "auto" to let warm-up grow it.
    """

    moves_in_time = False
    swap_every = 2
    processes = 1
    """How many stick-breaking processes run side by side. Component k is in `k % processes`."""
    one_a_group = False
    """Whether item i is group i."""
    group: Tensor
    groups: int

    def __init__(self, truncation: Truncation, name: str | None) -> None:
        super().__init__(name)
        self.sticks = self.key("sticks")
        self.automatic = truncation == "auto"
        if not (self.automatic or truncation in range(1, MAX_TRUNCATION + 1)):
            raise InputError(
                f"`truncation` is 'auto' or a whole number from 1 to {MAX_TRUNCATION}, "
                f"not {truncation!r}."
            )
        self.truncation = FIRST_TRUNCATION if self.automatic else int(truncation)

    @property
    def components(self) -> int:
        return self.processes * self.truncation

    def bind(self, panel: Panel, items: Panel) -> None:
        """Resolve priors and labels from the whole table and from the fitted `items`."""

    def attach(self, items: Panel) -> None:
        """Set the number of `groups` and each item's `group`, for fitted or new items."""
        raise NotImplementedError

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        """The sticks' parameters (chain, stick, ...) from their prior, given the scalars."""
        raise NotImplementedError

    def start(self, state: State, generator: Generator) -> State:
        """Dispersed starting values that suit the state's allocations."""
        raise NotImplementedError

    def log_sticks(self, state: State) -> tuple[Tensor, Tensor]:
        """log xi and log(1 - xi), each (chain, stick, group)."""
        raise NotImplementedError

    def moves(self) -> Moves:
        """The MCMC updates of the sticks and their hyperparameters."""
        raise NotImplementedError

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        """Propose new sticks for a swap or split-merge that changes `counts` to `after`.

        Returns:
            Updates (chain, stick, ...) and each stick's (chain, stick) log acceptance ratio term.
        """
        raise NotImplementedError

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = super().draw_prior(chains, generator)
        return state | {self.sticks: self.draw_sticks(state, chains, generator)}

    def stick_cdf(self, state: State, previous: Tensor, values: Tensor) -> Tensor:
        """(chain, value): the CDF of a stick, given its `previous` value one step before."""
        raise InputError(
            "Only LatentSticks over several times have a law from one time to the next."
        )

    def forward(self, state: State) -> Tensor:
        """The log weights (chain, component, group)."""
        return break_sticks(*self.log_sticks(state))

    def footprint(self) -> int:
        """About how many numbers a chain holds at once while it updates the sticks."""
        return 20 * self.components * self.groups

    def within_reach(self) -> Tensor:
        """The components that each item may take: a mask that broadcasts to (component, item)."""
        return self.anchor == 0

    def counts(self, state: State) -> Tensor:
        """(chain, component, group): the number of items allocated to each."""
        cells = torch.add(self.group, state[ALLOCATIONS], alpha=self.groups)
        counts = sum_by(self.anchor.new_ones(1, 1), cells, self.components * self.groups)
        return counts.view(-1, self.components, self.groups)


def stick_counts(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Each (chain, stick, group): the items in component k (taken) and beyond it (passed)."""
    running = accumulate(counts.clone(), 1)
    return counts[:, :-1], running[:, -1:] - running[:, :-1]
