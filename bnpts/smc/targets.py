"""What a filter needs to know of a model: how to start, move and weigh particles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Generator, Tensor


def unless_impossible(log_factor: Tensor, log_weight: Tensor) -> Tensor:
    """`log_weight`, with none where `log_factor` is that of zero. It may well be NaN there."""
    return torch.where(log_factor.isneginf(), log_factor, log_weight)


class Simulator(Protocol):
    """A Markov chain that can be drawn from."""

    def start(self, particles: int, generator: Generator) -> Tensor:
        """Draw the state at time 0."""

    def move(self, time: int, previous: Tensor, generator: Generator) -> Tensor:
        """Draw the state at `time`, given the one before."""


class Dynamics(Simulator, Protocol):
    """One that can also be scored: a model's own, or a proposal."""

    def log_density(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        """The log density of a draw. `previous` is None at time 0."""


class Filterable(Protocol):
    """A law over paths: `proposal`, reweighted at each of `times` times."""

    @property
    def times(self) -> int: ...

    @property
    def proposal(self) -> Simulator: ...

    def weigh(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        """The log weight that a particle gains at `time`."""


class Target(Filterable, Protocol):
    """One that can also be sampled backwards."""

    def link(self, time: int, previous: Tensor, current: Tensor) -> Tensor:
        """The log target's terms that join two times, up to terms in `current` alone."""


@dataclass(frozen=True)
class Bootstrap:
    """Propose from the model's own dynamics, and weigh by `log_likelihood(time, state)`."""

    dynamics: Dynamics
    log_likelihood: Callable[[int, Tensor], Tensor]
    times: int

    @property
    def proposal(self) -> Dynamics:
        return self.dynamics

    def weigh(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        return self.log_likelihood(time, current)

    def link(self, time: int, previous: Tensor, current: Tensor) -> Tensor:
        return self.dynamics.log_density(time, previous, current)


@dataclass(frozen=True)
class Guided(Bootstrap):
    """Propose from `guide`, which may look at the data, and correct for it in the weights."""

    guide: Dynamics

    @property
    def proposal(self) -> Dynamics:
        return self.guide

    def weigh(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        prior = self.dynamics.log_density(time, previous, current)
        proposed = self.guide.log_density(time, previous, current)
        return unless_impossible(prior, self.log_likelihood(time, current) + prior - proposed)
