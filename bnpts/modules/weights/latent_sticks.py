"""Sticks that move through time: the autoregressive Dirichlet process."""

import math
from functools import partial

import torch
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.errors import InputError, expect
from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.modules.latent.process import Process
from bnpts.modules.moves.collapsed import CollapsedWeights, Items, Moves, Proposal, Table
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import Scalar
from bnpts.modules.transforms.base import Transform
from bnpts.modules.weights.base import Truncation, Weights, stick_counts
from bnpts.modules.weights.blocks import Blocks
from bnpts.modules.weights.path_target import PathPosterior, PathTarget
from bnpts.modules.weights.trajectory import PathTrajectory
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
        transform: Transform,
        truncation: Truncation = "auto",
        particles: int = 4,
        name: str | None = None,
    ) -> None:
        super().__init__(truncation, name)
        expect("process", process, Process, "AR1()")
        expect("transform", transform, Transform, "BetaPIT()")
        if particles not in range(2, 10_001):
            raise InputError(f"`particles` is from 2 to 10,000, not {particles!r}.")
        self.process, self.transform, self.particles = process, transform, particles

    def bind(self, panel: Panel, items: Panel) -> None:
        self.process.bind(panel, items)
        self.transform.bind(len(panel.timeline))

    def attach(self, items: Panel) -> None:
        process = self.process
        group = process.attach(items)
        self.groups = process.times * process.per_time
        self.transform.attach(process.times, process.per_time)
        self.keep(group=group)
        self.blocks = Blocks(group, self.groups).to(self.anchor.device)

    def footprint(self) -> int:
        each = 40 + self.process.footprint() + self.transform.footprint()
        return each * self.components * self.groups

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        noise = random.normal(self.anchor, generator, (chains, self.components - 1, self.groups))
        return self.process(state).from_standard(noise)

    def project(self, state: State, generator: Generator) -> State:
        return {self.sticks: self.process.extend(state, state[self.sticks], generator)}

    def log_prior(self, state: State) -> Tensor:
        return super().log_prior(state) + self.process(state).log_density(state[self.sticks]).sum(1)

    def log_sticks(self, state: State) -> tuple[Tensor, Tensor]:
        return self.transform(state, state[self.sticks])

    def start(self, state: State, generator: Generator) -> State:
        chains = len(state[ALLOCATIONS])
        scalars = self.process.start(chains, generator) | self.transform.start(chains, generator)
        law = self.posterior(scalars, self.counts(state))
        return scalars | {
            self.sticks: law.approximation.from_standard(random.normal(law.taken, generator))
        }

    def moves(self) -> Moves:
        free = [scalar for scalar in self.scalars() if scalar.free]
        filtered = Step(self.key("paths"), self._filter_paths, every=8)
        turned = Step(self.key("paths"), Tuned(self._turn_paths, 0.5, 0.4))
        return [
            filtered if self.process.markov else turned,
            *(
                Step(x.entry, Tuned(partial(self._walk, x), 0.5), math.ceil(len(free) / 3))
                for x in free
            ),
            CollapsedWeights(self.key("paths summed out"), self._hamiltonian, 0.3, 0.7),
        ]

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        return self._carry(state, {}, torch.cat([counts, after]))

    def stick_cdf(self, state: State, previous: Tensor, values: Tensor) -> Tensor:
        if self.process.times < 2:
            return super().stick_cdf(state, previous, values)
        before, after = (
            self.transform.inverse(state, previous, 0),
            self.transform.inverse(state, values, 1),
        )
        psi = self.process.correlation(state)[:, None]
        return torch.special.log_ndtr((after - psi * before) / (1 - psi**2).sqrt()).exp()

    def posterior(self, state: State, counts: Tensor) -> PathPosterior:
        """The paths' conditional posterior, given `counts` and the state's hyperparameters."""
        taken, passed = stick_counts(counts)
        prior, sites = self.process(state), self.transform.sites(state, taken, passed)
        log_sticks = partial(self.transform, state)
        return PathPosterior(prior, prior.given(sites), sites, taken, passed, log_sticks)

    def _hamiltonian(
        self, items: Items, table: Table, state: State, generator: Generator, scale: Tensor
    ) -> Proposal:
        trajectory = PathTrajectory(self.sticks, self.process, self.transform, self.blocks)
        return trajectory.propose(items, table, state, generator, scale)

    def _filter_paths(self, state: State, generator: Generator) -> Move:
        target = PathTarget(self.posterior(state, self.counts(state)))
        reference = state[self.sticks].movedim(-1, 0)[..., None]
        renewal = conditional_smc(target, reference, self.particles, generator)
        statistics = {
            "path renewal": renewal.renewed.movedim(0, -1),
            "particle ESS": renewal.filtered.effective_size.movedim(0, -1),
        }
        return Move({self.sticks: renewal.path[..., 0].movedim(0, -1).contiguous()}, statistics)

    def _turn_paths(self, state: State, generator: Generator, scale: Tensor) -> Move:
        """A preconditioned Crank-Nicolson step about each path's Gaussian approximation."""
        law, paths = self.posterior(state, self.counts(state)), state[self.sticks]
        jitter = random.normal(paths[..., :1], generator).exp()
        angle = (scale[:, None, None] * jitter).clamp(max=math.pi / 2)
        noise = law.approximation.to_standard(paths)
        turned = angle.cos() * noise + angle.sin() * random.normal(noise, generator)
        proposed = law.approximation.from_standard(turned)
        gain = law.log_standardised(proposed) - law.log_standardised(paths)
        excess = 0.5 * (turned.square() - noise.square()).sum(2)
        return metropolis(state, {self.sticks: proposed}, gain + excess, generator)

    def _walk(self, scalar: Scalar, state: State, generator: Generator, scale: Tensor) -> Move:
        """A joint Metropolis step: a random walk on a hyperparameter, and `_carry` on the paths.

        It mixes almost as if the paths were integrated out, however many sticks are unused.
        """
        counts = self.counts(state)
        proposal, log_ratio = scalar.propose(state, generator, scale)
        paths, gains = self._carry(state, proposal, counts.repeat(2, 1, 1))
        return metropolis(state, proposal | paths, log_ratio + gains.sum(1), generator)

    def _carry(self, state: State, proposal: State, counts: Tensor) -> tuple[State, Tensor]:
        """Move the paths to the proposed hyperparameters, holding standardised residuals fixed.

        `counts` are the old and then the new, along the chain axis, so that both Gaussian
        approximations are computed as one batch.
        """
        scalars = {
            scalar.entry: torch.cat([scalar(state), scalar(state | proposal)])
            for scalar in self.scalars()
        }
        both = self.posterior(scalars, counts)
        here, there = both.approximation.halves()
        paths = there.from_standard(here.to_standard(state[self.sticks]))
        before, after = both.log_standardised(torch.cat([state[self.sticks], paths])).chunk(2)
        return {self.sticks: paths}, after - before
