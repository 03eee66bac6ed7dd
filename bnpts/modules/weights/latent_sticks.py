"""Sticks that move through time: the autoregressive Dirichlet process."""

from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.latent.process import Process
from bnpts.modules.part import ALLOCATIONS, Moves, Slide
from bnpts.modules.scalar import Scalar
from bnpts.modules.weights.base import Truncation, Weights, stick_counts
from bnpts.modules.weights.beta_pit import BetaPIT
from bnpts.modules.weights.blocks import Blocks
from bnpts.modules.weights.path_target import PathPosterior, PathTarget
from bnpts.modules.weights.trajectory import slide
from bnpts.numerics import random
from bnpts.smc import conditional_smc


class LatentSticks(Weights):
    """`xi[t, k] = transform(eps[t, k])`, where each stick k has its own path of `process`.

    Args:
        particles: the size of the conditional particle filter that updates the paths.

    Example:
        LatentSticks(AR1(), BetaPIT())  # De Iorio, Favaro, Guglielmi and Ye (2023)
    """

    moves_in_time = True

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

    def attach(self, items: Panel) -> None:
        self.process.attach(items)
        self.groups = self.process.times
        self.keep(group=items.times)
        self.blocks = Blocks(items.times, self.groups).to(self.anchor.device)

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        noise = random.normal(self.anchor, generator, (chains, self.components - 1, self.groups))
        return self.process(state).colour(noise)

    def project(self, state: State, generator: Generator) -> State:
        shape = self.components - 1, self.groups
        return {self.sticks: self.process(state).extend(state[self.sticks], shape, generator)}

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

    def moves(self) -> Moves:
        free = [scalar for scalar in self.scalars() if scalar.free]
        return [
            Step(self.key("paths"), self._filter_paths, every=8),
            *(Step(scalar.entry, Tuned(partial(self._walk, scalar), 0.5)) for scalar in free),
            Slide(self.key("paths summed out"), partial(slide, self), initial=0.3, target=0.7),
        ]

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        return self._carry(state, {}, torch.cat([counts, after]))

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

    def _walk(self, scalar: Scalar, state: State, generator: Generator, scale: Tensor) -> Move:
        """A random walk on a hyperparameter that carries the paths along.

        It mixes almost as if they were integrated out, and unused sticks do not pin it.
        """
        counts = self.counts(state)
        proposal, log_ratio = scalar.propose(state, generator, scale)
        paths, gains = self._carry(state, proposal, counts.repeat(2, 1, 1))
        return metropolis(state, proposal | paths, log_ratio + gains.sum(1), generator)

    def _carry(self, state: State, proposal: State, counts: Tensor) -> tuple[State, Tensor]:
        """The paths that stand under the new guide where the state's stand under the old.

        `counts` are the old and then the new, along the chain axis, so both guides are one batch.
        """
        scalars = {
            scalar.entry: torch.cat([scalar(state), scalar(state | proposal)])
            for scalar in self.scalars()
        }
        both = self.posterior(scalars, counts)
        here, there = both.guide.halves()
        paths = there.colour(here.whiten(state[self.sticks]))
        before, after = both.log_whitened(torch.cat([state[self.sticks], paths])).chunk(2)
        return {self.sticks: paths}, after - before
