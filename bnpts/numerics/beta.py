"""The Beta law's CDF and quantile, on the logit scale, where both tails keep their digits.

There the density `x^a (1 - x)^b / B(a, b)` is log-concave, and so is the CDF.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from bnpts.numerics.logspace import log1mexp

DEPTHS = (4, 8, 24, 40)
"""The continued fraction's levels in each round of the search for a quantile."""


def log_beta_function(a: Tensor, b: Tensor) -> Tensor:
    return torch.lgamma(a) + torch.lgamma(b) - torch.lgamma(a + b)


def log_logit_density(z: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """That of logit X."""
    return a * logsigmoid(z) + b * logsigmoid(-z) - log_beta_function(a, b)


def logit_quantile(eps: Tensor, a: Tensor, b: Tensor, depths: Sequence[int] = DEPTHS) -> Tensor:
    """The logit of Beta(a, b)'s quantile at Phi(eps), to 1e-9 for shapes from 0.01 to 1,000.

    It takes a fixed number of Halley steps on the log of the smaller tail. Only the last is seen
    by autograd, and gives the exact first derivatives.
    """
    law, upper = _Law(a, b, max(depths)), eps > 0
    sign = 1 - 2 * upper.to(eps.dtype)
    target = torch.special.log_ndtr(sign * eps)
    with torch.no_grad():
        near, far = torch.where(upper, b, a), torch.where(upper, a, b)
        # The density lies under both its asymptotes, which brackets the root.
        low = (target + near.log() + law.log_normaliser) / near
        high = -(log1mexp(target) + far.log() + law.log_normaliser) / far
        z = _guess(sign * eps, near, far).clamp(low, high)
    for remaining, depth in reversed(list(enumerate(reversed(depths)))):
        with torch.set_grad_enabled(torch.is_grad_enabled() and not remaining):
            log_tail, log_density = law.log_tail(sign * z, upper, depth)
            slope = (log_density - log_tail).detach().exp()
            step = (target - log_tail) / slope
            bend = near - (near + far) * z.sigmoid() - slope
            z = z + step / (1 + 0.5 * step.detach() * bend).clamp(0.25, 4)
            z = z.clamp(low, high) if remaining else z
    return sign * z


def normal_score(z: Tensor, a: Tensor, b: Tensor, depth: int = DEPTHS[-1]) -> Tensor:
    """The inverse of `logit_quantile`, within 37 standard deviations."""
    log_tail, _, upper = _Law(a, b, depth).log_near_tail(z, depth)
    score = torch.special.ndtri(log_tail.clamp(-700, -1e-16).exp())
    return torch.where(upper, -score, score)


def _guess(eps: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """For eps <= 0: the two Gammas behind X, each by Wilson and Hilferty's cube, share eps."""
    first, second = (9 * a).reciprocal(), (9 * b + 1).reciprocal()
    step = eps * (first + second).rsqrt()
    ratio = (1 - first + step * first).clamp(min=1e-30) / (1 - second - step * second)
    return 3 * ratio.log() + (a / (b + 1 / 9)).log()


class _Law:
    """The terms of both tails' continued fractions (DLMF 8.17.22) that do not depend on x."""

    def __init__(self, a: Tensor, b: Tensor, depth: int) -> None:
        self.a, self.b = a, b = torch.broadcast_tensors(a, b)
        self.log_normaliser, self.divide = log_beta_function(a, b), ((a + 1) / (b + 1)).log()
        p, q = torch.stack([a, b]), torch.stack([b, a])
        m = torch.arange(depth + 1, dtype=a.dtype, device=a.device).view(-1, *[1] * p.ndim)
        odd = -(p + m) * (p + q + m) / ((p + 2 * m) * (p + 2 * m + 1))
        even = (m + 1) * (q - m - 1) / ((p + 2 * m + 1) * (p + 2 * m + 2))
        # Two levels at a time: 1 + odd[0] x - odd[0] even[0] x^2 / (1 + (even[0] + odd[1]) x - ...
        self.linear, self.square = torch.cat([odd[:1], even[:-1] + odd[1:]]), -odd * even

    def log_near_tail(self, z: Tensor, depth: int) -> tuple[Tensor, Tensor, Tensor]:
        """The log of the tail whose fraction converges, the log density, and which tail it is."""
        upper, log_x = z > self.divide, logsigmoid(z)
        log_density = self.a * log_x + self.b * (log_rest := logsigmoid(-z)) - self.log_normaliser
        x, extra = torch.where(upper, log_rest, log_x).exp(), [1] * (z.ndim - self.a.ndim)

        def pick(terms: Tensor) -> Tensor:
            lower_tail, upper_tail = terms[: depth + 1].view(-1, 2, *extra, *self.a.shape).unbind(1)
            return torch.where(upper, upper_tail, lower_tail)

        linear, square = pick(self.linear), pick(self.square)
        levels, links = (linear * x + 1).unbind(), (square * x.square()).unbind()
        value = levels[depth]
        for level in range(depth - 1, 0, -1):
            value = torch.addcdiv(levels[level], links[level], value)
        value = torch.addcdiv(levels[0], links[0], value)
        return log_density - (torch.where(upper, self.b, self.a) * value).log(), log_density, upper

    def log_tail(self, z: Tensor, upper: Tensor, depth: int) -> tuple[Tensor, Tensor]:
        log_tail, log_density, side = self.log_near_tail(z, depth)
        return torch.where(
            side == upper, log_tail, log1mexp(log_tail.clamp(max=-1e-6))
        ), log_density
