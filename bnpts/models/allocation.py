"""Drawing the allocations, and moves that sum them out."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.kernels.base import Kernel
from bnpts.modules.part import ALLOCATIONS, Jump, Slide
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.indexing import sum_by
from bnpts.numerics.logspace import log_sum_exp

LOG_LIKELIHOOD = "total_log_likelihood"


@dataclass(frozen=True)
class Allocation:
    weights: Weights
    kernel: Kernel

    def by_item(self, log_weights: Tensor) -> Tensor:
        """From (chain, component, group) to (chain, component, item)."""
        # Flattened, because selecting columns of a matrix is twice as fast.
        flat = log_weights.flatten(0, 1).index_select(1, self.weights.group)
        return flat.unflatten(0, log_weights.shape[:2])

    def log_joint(self, table: Tensor, log_weights: Tensor) -> Tensor:
        """(chain, component, item): the kernel's table plus each item's log weights."""
        return self.by_item(log_weights.to(table.dtype)).add_(table)

    def log_likelihood(self, state: State) -> Tensor:
        """(chain, item)."""
        return log_sum_exp(self.log_joint(self.kernel(state), self.weights(state)), 1).double()

    def draw(self, state: State, generator: Generator) -> Move:
        log_joint = self.log_joint(self.kernel(state), self.weights(state))
        return _allocated(*random.antithetic(log_joint, state[ALLOCATIONS], generator))

    def step(self, move: Jump | Slide) -> Step:
        if isinstance(move, Jump):
            return Step(move.name, partial(self._jump, move), move.every)
        return Step(
            move.name, Tuned(partial(self._slide, move), move.initial, move.target), move.every
        )

    def _slide(self, slide: Slide, state: State, generator: Generator, scale: Tensor) -> Move:
        table = self.kernel(state)
        move = slide.move(table, state, generator, scale)
        log_joint = self.log_joint(table, self.weights(state | move.updates))
        drawn = _allocated(*random.categorical(log_joint, 1, generator))
        return Move(move.updates | drawn.updates, move.statistics, drawn.byproducts)

    def _jump(self, jump: Jump, state: State, generator: Generator) -> Move:
        """Draw allocations under both the state and the proposal, and keep the winner's."""
        log_weights = self.by_item(self.weights(state).float())
        proposal = jump.propose(state, log_weights, generator)
        (old, here), (new, there) = (
            random.categorical(self.kernel(trial).add_(log_weights), 1, generator)
            for trial in (state, state | proposal.updates)
        )
        gain, blocks = there.double() - here.double(), proposal.blocks
        gain = (
            gain.sum(1) if blocks is None else sum_by(gain, blocks, proposal.log_ratio[0].numel())
        )
        log_ratio = proposal.log_ratio + gain.view_as(proposal.log_ratio)
        move = metropolis(state, proposal.updates, log_ratio, generator)
        accepted = move.statistics["acceptance"].view(len(gain), -1)
        moved = accepted if blocks is None else accepted.index_select(1, blocks)
        total = torch.where(moved, there, here).sum(1, dtype=torch.float64)
        updates = move.updates | {ALLOCATIONS: torch.where(moved, new, old)}
        return Move(updates, move.statistics, {LOG_LIKELIHOOD: total})


def _allocated(allocations: Tensor, log_likelihood: Tensor) -> Move:
    total = log_likelihood.sum(1, dtype=torch.float64)
    return Move({ALLOCATIONS: allocations}, byproducts={LOG_LIKELIHOOD: total})
