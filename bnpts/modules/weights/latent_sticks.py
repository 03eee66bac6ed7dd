"""Sticks that move through time: the autoregressive Dirichlet process."""

import math
from functools import partial

from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.gibbs.hamiltonian import leapfrog
from bnpts.modules.latent.process import Process
from bnpts.modules.part import ALLOCATIONS, Moves, Slide
from bnpts.modules.scalar import Scalar
from bnpts.modules.weights.base import Truncation, Weights, stick_counts
from bnpts.modules.weights.beta_pit import BetaPIT
from bnpts.modules.weights.marginal import Blocks, Marginal
from bnpts.modules.weights.path_target import PathPosterior, PathTarget
from bnpts.numerics import random
from bnpts.smc import conditional_smc

LEAPS = 2.0
MOST_LEAPS = 100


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
            Step(self.key("paths"), self._filter_paths, every=2),
            *(Step(scalar.entry, Tuned(partial(self._walk, scalar), 0.5)) for scalar in free),
            Slide(self.key("paths summed out"), self._slide, initial=0.3, target=0.7),
        ]

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        here, there = self.posterior(state, counts), self.posterior(state, after)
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

    def _slide(self, table: Tensor, state: State, generator: Generator, scale: Tensor) -> Move:
        """A Hamiltonian step on the paths.

        Given the allocations, overlapping clusters trade weight only by a slow random walk, a few
        items at a time. With those summed out, one trajectory can halve a cluster.
        """
        marginal, prior = Marginal(table, self.blocks), self.process(state)
        diagonal, coupling = (term.mT.float() for term in prior.precision())
        coupling = coupling[:, 1:]

        def force(paths: Tensor) -> Tensor:
            log_leave, slope = self.transform.slopes(state, paths)
            pull = marginal.gradient(log_leave).mul_(slope).addcmul_(diagonal, paths, value=-1)
            pull[:, 1:].addcmul_(coupling, paths[:, :-1])
            pull[:, :-1].addcmul_(coupling, paths[:, 1:])
            return pull

        def log_density(paths: Tensor) -> Tensor:
            log_weights = self(state | {self.sticks: paths}).mT
            return marginal.log_likelihood(log_weights) + prior.log_density(paths).sum(1)

        # The mass bounds the curvature. Slow directions have a scale near 1 however many the rows,
        # so the number of steps grows with their square root.
        mass = 2 * diagonal + self.blocks.sizes[:, None]
        steps = min(MOST_LEAPS, math.ceil(LEAPS * self.blocks.width**0.5))
        start = state[self.sticks].mT.float().contiguous()
        end, log_ratio = leapfrog(start, force, mass, scale, steps, generator)
        paths = (state[self.sticks] + (end - start).mT).contiguous()
        log_ratio = log_ratio + log_density(paths) - log_density(state[self.sticks])
        return metropolis(state, {self.sticks: paths}, log_ratio, generator)

    def _walk(self, scalar: Scalar, state: State, generator: Generator, scale: Tensor) -> Move:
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
