"""Sticks that follow any Markov chain whose transitions can be simulated."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import start_scalars
from bnpts.modules.weights.base import Weights, stick_counts
from bnpts.numerics.indexing import choose
from bnpts.smc import Filtered, multinomial, particle_filter

PARTICLES = 24


class MarkovSticks(Weights):
    """A subclass simulates a stick's latent state (..., value) one step, and maps that state to xi.

    Bootstrap particle filters then give starting values, and proposals for swaps and split-merge.
    """

    clock = "grid"
    moves_in_time = True
    swap_every = 8  # a swap runs two particle filters

    def attach(self, items: Panel) -> None:
        items.grid_size(type(self).__name__)
        self.groups = len(items.points)
        self.keep(group=items.times)

    def footprint(self) -> int:
        return 18 * PARTICLES * self.components * self.groups

    def advance(
        self, state: State, previous: Tensor | None, shape: torch.Size, generator: Generator
    ) -> Tensor:
        """Draw the next state (..., chain, stick, value), or the first if `previous` is None."""
        raise NotImplementedError

    def read(self, state: State, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """log xi and log(1 - xi), each (..., chain, stick)."""
        raise NotImplementedError

    def unpack(self, sticks: Tensor) -> Tensor:
        """The latent states (time, chain, stick, value), from the sticks as they are stored."""
        raise NotImplementedError

    def pack(self, hidden: Tensor) -> Tensor:
        raise NotImplementedError

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        return self._continue(state, [], torch.Size([chains, self.components - 1]), generator)

    def project(self, state: State, generator: Generator) -> State:
        known = list(self.unpack(state[self.sticks]))
        return {self.sticks: self._continue(state, known, known[0].shape[:2], generator)}

    def log_sticks(self, state: State) -> tuple[Tensor, Tensor]:
        log_take, log_leave = self.read(state, self.unpack(state[self.sticks]))
        return log_take.permute(1, 2, 0), log_leave.permute(1, 2, 0)

    def start(self, state: State, generator: Generator) -> State:
        scalars = start_scalars(self.scalars(), len(state[ALLOCATIONS]), generator, 0.1, 10)
        filtered = self._filter(scalars, self.counts(state), generator)
        return scalars | {self.sticks: self.pack(filtered.lineage(generator))}

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        """Particle marginal Metropolis-Hastings. The old filter is conditioned on the old path."""
        old = self._filter(state, counts, generator, self.unpack(state[self.sticks]))
        new = self._filter(state, after, generator)
        gain = new.log_marginal_likelihood - old.log_marginal_likelihood
        changed = (
            (torch.stack(stick_counts(counts)) != torch.stack(stick_counts(after))).any(0).any(2)
        )
        sticks = choose(changed, self.pack(new.lineage(generator)), state[self.sticks])
        return {self.sticks: sticks}, gain.where(changed, 0)

    def _continue(
        self, state: State, hidden: list[Tensor], shape: torch.Size, generator: Generator
    ) -> Tensor:
        while len(hidden) < self.groups:
            hidden.append(self.advance(state, hidden[-1] if hidden else None, shape, generator))
        return self.pack(torch.stack(hidden))

    def _filter(
        self, state: State, counts: Tensor, generator: Generator, reference: Tensor | None = None
    ) -> Filtered:
        target = _Target(self, state, *stick_counts(counts))
        return particle_filter(target, PARTICLES, generator, multinomial, reference)


@dataclass(frozen=True)
class _Target:
    """The bootstrap filter's target: the sticks, given how many items take and pass each."""

    weights: MarkovSticks
    state: State
    taken: Tensor
    passed: Tensor

    @property
    def times(self) -> int:
        return self.weights.groups

    @property
    def proposal(self) -> "_Target":
        return self

    def start(self, particles: int, generator: Generator) -> Tensor:
        shape = torch.Size([particles, *self.taken.shape[:2]])
        return self.weights.advance(self.state, None, shape, generator)

    def move(self, time: int, previous: Tensor, generator: Generator) -> Tensor:
        return self.weights.advance(self.state, previous, previous.shape[:-1], generator)

    def weigh(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        log_take, log_leave = self.weights.read(self.state, current)
        return self.taken[..., time] * log_take + self.passed[..., time] * log_leave
