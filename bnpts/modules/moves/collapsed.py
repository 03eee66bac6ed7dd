"""Moves that the mixture judges with the allocations summed out, and then redraws them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step

Table = Callable[[slice], Tensor]
"""(chain, component, item): the log density of a slice of the items under each atom."""


@dataclass(frozen=True)
class Proposal:
    """New values, with the log of their prior and proposal ratios.

    Args:
        blocks: (item,), the block of each item. Blocks are judged apart, so `log_ratio` is (chain,
            block) and the updates lead with those axes. None makes one block, and a (chain,) ratio.
    """

    updates: State
    log_ratio: Tensor
    blocks: Tensor | None = None


class MovingAtoms(Protocol):
    """Atoms that take part in a Hamiltonian step on the weights."""

    def advance(self, weights: Tensor) -> Tensor:
        """Take a leapfrog step. Return the gradient in `weights` (chain, group, component)."""

    def proposal(self) -> Proposal:
        """Where they ended."""


class Items(Protocol):
    def moving_atoms(
        self, state: State, group: Tensor, groups: int, step: Tensor, generator: Generator
    ) -> MovingAtoms | None: ...


@dataclass(frozen=True)
class CollapsedMetropolis:
    """`propose(state, log_weights, group, generator)` changes atoms or effects.

    `log_weights` are (chain, component, group), and `group` is each item's. It must not read the
    allocations.
    """

    name: str
    propose: Callable[[State, Tensor, Tensor, Generator], Proposal]
    every: int = 1


@dataclass(frozen=True)
class CollapsedWeights:
    """A tuned `move` on the weights, which returns a proposal, or a move that it has judged."""

    name: str
    move: Callable[[Items, Table, State, Generator, Tensor], Move | Proposal]
    initial: float
    target: float
    every: int = 1


Moves = list[Step | CollapsedMetropolis | CollapsedWeights]
