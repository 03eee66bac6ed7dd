"""Drawing the allocations, and moves that sum them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.kernels.base import Likelihood
from bnpts.modules.moves.collapsed import CollapsedMetropolis, CollapsedWeights, Proposal, Table
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.indexing import columns, sum_by
from bnpts.numerics.logspace import log_sum_exp

LOG_LIKELIHOOD = "total_log_likelihood"
PIECE = {"cpu": 500_000}
"""Table entries at a time, so that a CPU keeps them in its cache. A GPU takes them all."""


@dataclass(frozen=True)
class Allocation:
    weights: Weights
    likelihood: Likelihood

    def log_joint(self, table: Tensor, log_weights: Tensor, items: slice = slice(None)) -> Tensor:
        """(chain, component, item): those items' part of a table, plus their log weights."""
        if self.weights.one_a_group:
            return log_weights[..., items].to(table.dtype) + table
        return columns(log_weights.to(table.dtype), self.weights.group[items]).add_(table)

    def log_likelihood(self, state: State) -> Tensor:
        """(chain, item)."""
        table, log_weights = self.likelihood.table(state), self.weights(state)
        pieces = (self.log_joint(table(i), log_weights, i) for i in self._pieces(log_weights))
        return torch.cat([log_sum_exp(log_joint, 1) for log_joint in pieces], 1).double()

    def draw(self, state: State, generator: Generator) -> Move:
        table, log_weights = self.likelihood.table(state), self.weights(state)
        drawn = [
            random.antithetic(
                self.log_joint(table(i), log_weights, i), state[ALLOCATIONS][:, i], generator
            )
            for i in self._pieces(log_weights)
        ]
        return _allocated(Move({}), *_join(drawn))

    def draw_censored(self, state: State, generator: Generator) -> Move:
        """With imputed values integrated out. Given them, a censored row seldom changes cluster."""
        log_weights = columns(self.weights(state), self.weights.group)
        drawn, _ = self.likelihood.complete(state, log_weights, generator)
        return Move({name: value for name, value in drawn.items() if value is not state[name]})

    def step(self, move: CollapsedMetropolis | CollapsedWeights) -> Step:
        if isinstance(move, CollapsedMetropolis):
            return Step(move.name, partial(self._metropolis, move), move.every)
        tuned = Tuned(partial(self._move_weights, move), move.initial, move.target)
        return Step(move.name, tuned, move.every)

    def _move_weights(
        self, step: CollapsedWeights, state: State, generator: Generator, scale: Tensor
    ) -> Move:
        table = _remembered(self.likelihood.table(state))
        move = step.move(self.likelihood, table, state, generator, scale)
        trial, atoms_moved = (
            state | move.updates,
            move.updates.keys() & set(self.likelihood.kernel.atoms),
        )
        after = self._redraw(
            self.likelihood.table(trial) if atoms_moved else table, self.weights(trial), generator
        )
        if isinstance(move, Move):
            return _allocated(move, *after)
        before = self._redraw(table, self.weights(state), generator)
        return _judge(state, move, before, after, generator)

    def _metropolis(self, step: CollapsedMetropolis, state: State, generator: Generator) -> Move:
        log_weights = self.weights(state).float()
        proposal = step.propose(state, log_weights, self.weights.group, generator)
        before, after = (
            self._redraw(self.likelihood.table(trial), log_weights, generator)
            for trial in (state, state | proposal.updates)
        )
        return _judge(state, proposal, before, after, generator)

    def _redraw(self, table: Table, log_weights: Tensor, generator: Generator) -> list[Tensor]:
        """(chain, item) allocations and log likelihoods."""
        pieces = (self.log_joint(table(i), log_weights, i) for i in self._pieces(log_weights))
        return _join([random.categorical(log_joint, 1, generator) for log_joint in pieces])

    def _pieces(self, log_weights: Tensor) -> Iterator[slice]:
        items, each = len(self.weights.group), log_weights.shape[:2].numel()
        size = max(1000, PIECE.get(log_weights.device.type, items * each) // each)
        return (slice(start, start + size) for start in range(0, items, size))


def _remembered(table: Table) -> Table:
    """Once a move has asked for the whole table, its pieces are not computed again."""
    whole: list[Tensor] = []

    def of(items: slice) -> Tensor:
        if items == slice(None) and not whole:
            whole.append(table(items))
        return whole[0][..., items] if whole else table(items)

    return of


def _judge(
    state: State,
    proposal: Proposal,
    before: list[Tensor],
    after: list[Tensor],
    generator: Generator,
) -> Move:
    """From allocations drawn under both the state and the proposal, keep the winner's."""
    (old, here), (new, there), blocks = before, after, proposal.blocks
    gain = there.double() - here
    gain = gain.sum(1) if blocks is None else sum_by(gain, blocks, proposal.log_ratio[0].numel())
    log_ratio = proposal.log_ratio + gain.view_as(proposal.log_ratio)
    move = metropolis(state, proposal.updates, log_ratio, generator)
    accepted = move.statistics["acceptance"].view(len(gain), -1)
    moved = accepted if blocks is None else accepted.index_select(1, blocks)
    return _allocated(move, torch.where(moved, new, old), torch.where(moved, there, here))


def _allocated(move: Move, allocations: Tensor, log_likelihood: Tensor) -> Move:
    total = {LOG_LIKELIHOOD: log_likelihood.sum(1, dtype=torch.float64)}
    return Move(move.updates | {ALLOCATIONS: allocations}, move.statistics, total)


def _join(pieces: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    return [torch.cat(parts, 1) for parts in zip(*pieces, strict=True)]
