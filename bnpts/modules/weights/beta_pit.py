"""The probability integral transform from a standard Normal to a Beta stick."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.distributions import Gamma

from bnpts.gibbs import State
from bnpts.modules.part import Part
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics.logspace import log1mexp
from bnpts.numerics.markov import Sites


class BetaPIT(Part):
    """`xi = F^-1(Phi(eps))`, with F the CDF of Beta(1, alpha). Each time then has a DP's weights.

    Args:
        alpha: the concentration. By default Gamma(2, 2).
    """

    def __init__(self, alpha: Prior | None = None, name: str | None = None) -> None:
        super().__init__(name)
        self.alpha = Scalar(self.key("alpha"), Gamma(2.0, 2.0) if alpha is None else alpha)

    def scalars(self) -> list[Scalar]:
        return [self.alpha]

    def start(self, chains: int, generator: Generator) -> State:
        return self.alpha.start(chains, generator, 0.1, 10)

    def forward(self, state: State, paths: Tensor) -> tuple[Tensor, Tensor]:
        """log xi and log(1 - xi) for `paths` (..., chain, stick, time)."""
        log_leave = torch.special.log_ndtr(-paths) / self.alpha(state)[:, None, None]
        return log1mexp(log_leave), log_leave

    def inverse(self, state: State, sticks: Tensor) -> Tensor:
        """The eps (chain, 1, value) that give `sticks` (value,)."""
        log_tail = self.alpha(state)[:, None, None] * torch.log1p(-sticks)
        return -torch.special.ndtri(log_tail.exp())

    def slopes(self, state: State) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
        """From float32 eps, log(1 - xi) and its derivative: quick, and rough in the tails."""
        inverse = self.alpha(state).reciprocal().view(-1, 1, 1).float()
        offset, height = -math.log(2) * inverse, -math.sqrt(2 / math.pi) * inverse

        def slopes(paths: Tensor) -> tuple[Tensor, Tensor]:
            scaled = paths.clamp(-8, 8).mul_(0.5**0.5)
            tail = torch.erfc(scaled)
            slope = height / scaled.square_().exp_().mul_(tail)
            return torch.addcmul(offset, tail.log_(), inverse), slope

        return slopes

    def sites(self, state: State, taken: Tensor, passed: Tensor) -> Sites:
        """Gaussian stand-ins for the likelihood `xi^taken (1 - xi)^passed` of each eps.

        One time alone gives xi ~ Beta(1 + taken, alpha + passed). Its 16% and 84% quantiles,
        mapped to eps, fix a Normal, and the site is that Normal over the N(0, 1) prior.
        """
        alpha = self.alpha(state)[:, None, None]
        # -log(1 - xi) is a sum of Exponentials with rates c, c + 1, ..., c + taken. Integrals
        # stand in for the sums in its moments, and Wilson and Hilferty's cube gives its quantiles.
        c = alpha + passed
        first, near = c.reciprocal(), (c + 0.5).reciprocal()
        mean = first + torch.log1p(taken * near)
        variance = first.square() + near * taken / (c + 0.5 + taken)
        root = variance.sqrt() / (3 * mean)
        middle = 1 - root.square()
        cubes = torch.stack([middle - root, middle + root]) ** 3
        low, high = -torch.special.ndtri(torch.exp((-alpha * mean * cubes).clamp(-700, -1e-15)))
        precision = (4 / (high - low).clamp(min=1e-6).square()).clamp(min=1)
        seen = (taken + passed).sign()
        return Sites((precision - 1) * seen, precision * (high + low) * (0.5 * seen))
