"""Sticks that move through time: the autoregressive Dirichlet process."""

from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.latent.process import Process
from bnpts.modules.part import ALLOCATIONS, Variable
from bnpts.modules.scalar import Scalar
from bnpts.modules.weights.base import Truncation, Weights, stick_counts
from bnpts.modules.weights.beta_pit import BetaPIT
from bnpts.modules.weights.path_target import PathPosterior, PathTarget
from bnpts.numerics import random
from bnpts.numerics.indexing import take
from bnpts.smc import conditional_smc


class LatentSticks(Weights):
    """`xi[t, k] = transform(eps[t, k])`, where each stick k has its own path of `process`.

    Args:
        particles: the size of the conditional particle filter that updates the paths.

    Example:
        LatentSticks(AR1(), BetaPIT())  # De Iorio, Favaro, Guglielmi and Ye (2023)
    """

    def __init__(
        self,
        process: Process,
        transform: BetaPIT,
        truncation: Truncation = "auto",
        particles: int = 4,
        name: str | None = None,
    ) -> None:
        super().__init__(truncation, name)
        self.process, self.transform, self.particles = process, transform, particles

    def scalars(self) -> list[Scalar]:
        return [*self.process.scalars(), *self.transform.scalars()]

    def bind(self, items: Panel) -> None:
        self.process.bind(items)

    def attach(self, items: Panel) -> None:
        self.groups = len(items.timeline)
        self.keep(group=items.times)

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        noise = random.normal(self.anchor, generator, (chains, self.components - 1, self.groups))
        return self.process(state).colour(noise)

    def log_prior(self, state: State) -> Tensor:
        paths = self.process(state).log_density(state[self.sticks]).sum(1)
        return sum((scalar.log_prior(state) for scalar in self.scalars()), paths)

    def log_sticks(self, state: State) -> tuple[Tensor, Tensor]:
        return self.transform(state, state[self.sticks])

    def start(self, state: State, generator: Generator) -> State:
        chains = len(state[ALLOCATIONS])
        scalars = self.process.start(chains, generator) | self.transform.start(chains, generator)
        guide = self.posterior(scalars, self.counts(state)).guide
        return scalars | {self.sticks: guide.colour(random.normal(guide.scale, generator))}

    def steps(self) -> list[Step]:
        free = [scalar for scalar in self.scalars() if scalar.free]
        return [
            Step(self.key("paths"), self._filter_paths),
            *(Step(scalar.entry, Tuned(partial(self._transport, scalar), 0.5)) for scalar in free),
        ]

    def relabel(
        self, state: State, counts: Tensor, order: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        here, there = self.posterior(state, counts), self.posterior(state, take(counts, order))
        return self._carry(state, here, there)

    def posterior(self, state: State, counts: Tensor) -> PathPosterior:
        """The law of the paths at the state's hyperparameters, given `counts`."""
        taken, passed = stick_counts(counts)
        prior, sites = self.process(state), self.transform.sites(state, taken, passed)
        log_sticks = partial(self.transform, state)
        return PathPosterior(prior, prior.given(sites), sites, taken, passed, log_sticks)

    def _filter_paths(self, state: State, generator: Generator) -> Move:
        target = PathTarget(self.posterior(state, self.counts(state)))
        reference = state[self.sticks].movedim(-1, 0)[..., None]
        renewal = conditional_smc(target, reference, self.particles, generator)
        statistics = {
            "path renewal": renewal.renewed.movedim(0, -1),
            "particle ESS": renewal.filtered.effective_size.movedim(0, -1),
        }
        return Move({self.sticks: renewal.path[..., 0].movedim(0, -1).contiguous()}, statistics)

    def _transport(self, scalar: Scalar, state: State, generator: Generator, scale: Tensor) -> Move:
        """A random walk on a hyperparameter that carries the paths along.

        It mixes almost as if they were integrated out, and unused sticks do not pin it.
        """
        counts = self.counts(state)
        proposal, log_ratio = scalar.propose(state, generator, scale)
        here, there = self.posterior(state, counts), self.posterior(state | proposal, counts)
        paths, gains = self._carry(state, here, there)
        return metropolis(state, proposal | paths, log_ratio + gains.sum(1), generator)

    def _carry(
        self, state: State, here: PathPosterior, there: PathPosterior
    ) -> tuple[State, Tensor]:
        """The paths that stand under one guide where the state's stand under the other."""
        paths = there.guide.colour(here.guide.whiten(state[self.sticks]))
        return {self.sticks: paths}, there.log_whitened(paths) - here.log_whitened(
            state[self.sticks]
        )
