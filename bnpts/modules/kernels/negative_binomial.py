"""The negative binomial kernel."""

import torch
from scipy.special import betainc
from torch import Generator, Tensor
from torch.distributions import Normal, Weibull

from bnpts.modules.kernels.counts import CountKernel
from bnpts.modules.kernels.rows import Given
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics import random


class NegativeBinomialKernel(CountKernel):
    """Counts with the mean `exposure exp(m[k] + effects)` and the variance `mean + d mean^2`.

    Args:
        exposure, base: as for `PoissonKernel`.
        dispersion: d, which all clusters share. By default its square root is exponential with
            the mean 0.5, which favours the Poisson.
    """

    def __init__(
        self,
        response: str,
        exposure: str | None = None,
        base: Normal | None = None,
        dispersion: Prior | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(response, exposure, base, name)
        prior = Weibull(0.25, 0.5) if dispersion is None else dispersion
        self.dispersion = Scalar(self.key("dispersion"), prior)

    def log_density(self, y: Tensor, given: Given) -> Tensor:
        r, mean = 1 / given[self.dispersion], self.mean(given)
        # log(Gamma(r + y) / (Gamma(r) r^y)), by Stirling's series where the lgammas would cancel.
        series = (r + y - 0.5) * (y / r).log1p() - y - y / (12 * r * (r + y))
        rising = series.where(r > 1e3, (r + y).lgamma() - r.lgamma() - y * r.log())
        return rising - (y + 1).lgamma() + y.xlogy(mean) - (r + y) * (mean / r).log1p()

    def draw(self, given: Given, generator: Generator) -> Tensor:
        mean, r = torch.broadcast_tensors(self.mean(given), 1 / given[self.dispersion])
        return random.poisson(mean / r * random.log_gamma(r, generator).exp(), generator)

    def cdf(self, y: Tensor, given: Given) -> Tensor:
        r, k = 1 / given[self.dispersion], y.floor().clamp(0, 1e300) + 1
        odds = self.mean(given) / r
        flip = odds < 1e-4  # where 1 / (1 + odds) would lose digits, take the other tail
        tail = betainc(k.where(flip, r), r.where(flip, k), odds.where(flip, 1.0) / (1 + odds))
        return (1 - tail).where(flip, tail).where(y >= 0, 0.0)
