"""The sticks of the Dirichlet process, whose transform has a closed form."""

import math

import torch
from torch import Tensor
from torch.distributions import Gamma

from bnpts.gibbs import State
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.transforms.base import Slopes, Transform
from bnpts.numerics.logspace import log1mexp


class BetaPIT(Transform):
    """`xi = F^-1(Phi(eps))`, with F the CDF of Beta(1, alpha). Each time then has a DP's weights.

    Args:
        alpha: the concentration. By default Gamma(2, 2).
    """

    def __init__(self, alpha: Prior | None = None, name: str | None = None) -> None:
        super().__init__(name)
        self.alpha = Scalar(self.key("alpha"), Gamma(2.0, 2.0) if alpha is None else alpha)

    def footprint(self) -> int:
        return 0

    def shapes(self, state: State, sticks: int) -> tuple[Tensor, Tensor]:
        alpha = self.alpha(state)[:, None, None]
        return torch.ones_like(alpha), alpha

    def forward(
        self, state: State, paths: Tensor, at: slice = slice(None)
    ) -> tuple[Tensor, Tensor]:
        log_leave = torch.special.log_ndtr(-paths) / self.alpha(state)[:, None, None]
        return log1mexp(log_leave), log_leave

    def quantiles(self, state: State, taken: Tensor, passed: Tensor) -> Tensor:
        alpha = self.alpha(state)[:, None, None]
        # -log(1 - xi) is a sum of Exponentials with rates c, c + 1, ..., c + taken. Integrals
        # approximate the sums in its moments, and the Wilson-Hilferty formula gives its quantiles.
        c = alpha + passed
        first, near = c.reciprocal(), (c + 0.5).reciprocal()
        mean = first + torch.log1p(taken * near)
        variance = first.square() + near * taken / (c + 0.5 + taken)
        root = variance.sqrt() / (3 * mean)
        middle = 1 - root.square()
        cubes = torch.stack([middle - root, middle + root]) ** 3
        return -torch.special.ndtri(torch.exp((-alpha * mean * cubes).clamp(-700, -1e-15)))

    def slopes(self, state: State, sticks: int) -> Slopes:
        inverse = self.alpha(state).reciprocal().view(-1, 1, 1).float()
        offset, height = -math.log(2) * inverse, -math.sqrt(2 / math.pi) * inverse

        def slopes(paths: Tensor) -> tuple[Tensor, Tensor]:
            scaled = paths.clamp(-8, 8).mul_(0.5**0.5)
            tail = torch.erfc(scaled)
            slope = height / scaled.square_().exp_().mul_(tail)
            return torch.addcmul(offset, tail.log_(), inverse), slope

        return slopes
