"""The conditional posterior of the sticks' paths, given the allocations."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.numerics import random
from bnpts.numerics.markov import GaussianChain, Sites
from bnpts.numerics.paths import PathLaw


class ChainDynamics:
    """A `GaussianChain` as a particle filter's proposal, on (particle, chain, stick, 1)."""

    def __init__(self, chain: GaussianChain) -> None:
        self.slope, self.intercept, self.scale = (
            term.split(1, -1) for term in (chain.slope, chain.intercept, chain.scale)
        )

    def start(self, particles: int, generator: Generator) -> Tensor:
        return self.move(0, self.scale[0].new_zeros(particles, *self.scale[0].shape), generator)

    def move(self, time: int, previous: Tensor, generator: Generator) -> Tensor:
        noise = random.normal(previous, generator)
        return torch.addcmul(self._mean(time, previous), self.scale[time], noise)

    def log_density(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        """Up to a constant, which all particles share."""
        mean = self.intercept[0] if previous is None else self._mean(time, previous)
        return ((current - mean) / self.scale[time]).square_().mul_(-0.5)

    def _mean(self, time: int, previous: Tensor) -> Tensor:
        return torch.addcmul(self.intercept[time], self.slope[time], previous)


@dataclass(frozen=True)
class PathPosterior:
    """The paths' posterior, and its Gaussian `approximation`: the prior times Gaussian `sites`.

    Given the allocations, sticks are independent, and a stick's likelihood at each time is
    `xi^taken (1 - xi)^passed`. All tensors are (chain, stick, time).
    """

    prior: PathLaw
    approximation: PathLaw
    sites: Sites
    taken: Tensor
    passed: Tensor
    log_sticks: Callable[[Tensor, slice], tuple[Tensor, Tensor]]

    def log_likelihood(self, paths: Tensor, times: slice = slice(None)) -> Tensor:
        log_take, log_leave = self.log_sticks(paths, times)
        return torch.addcmul(self.taken[..., times] * log_take, self.passed[..., times], log_leave)

    def log_standardised(self, paths: Tensor) -> Tensor:
        """(chain, stick): the log joint density, with the Jacobian to standardised residuals."""
        log_joint = self.prior.log_density(paths) + self.log_likelihood(paths).sum(-1)
        return log_joint + self.approximation.log_determinant()


class PathTarget:
    """A `PathPosterior` as a target for a particle filter.

    The proposal is the Gaussian approximation given all times. A particle's weight is then only
    the current likelihood over its Gaussian site, and very few particles suffice.
    """

    def __init__(self, posterior: PathPosterior) -> None:
        self.posterior = posterior
        self.times = posterior.taken.shape[-1]
        assert isinstance(posterior.approximation, GaussianChain)
        self.proposal = ChainDynamics(posterior.approximation)

    def weigh(self, time: int, previous: Tensor | None, current: Tensor) -> Tensor:
        now = slice(time, time + 1)
        site = Sites(*(term[..., now] for term in self.posterior.sites))
        return self.posterior.log_likelihood(current, now) - site.log_factor(current)

    def link(self, time: int, previous: Tensor, current: Tensor) -> Tensor:
        return self.proposal.log_density(time, previous, current)
