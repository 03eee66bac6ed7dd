"""The interface of a transform, for any Beta law."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from bnpts.gibbs import State
from bnpts.modules.part import Part
from bnpts.modules.scalar import start_scalars
from bnpts.numerics.beta import logit_quantile, normal_score
from bnpts.numerics.markov import Sites

Slopes = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Maps float32 eps (chain, position, stick) to an approximate log(1 - xi) and its derivative."""

REACH, SPACING = 4.5, 0.75
"""The half-range and spacing, in eps, of the knots that `slopes` interpolates between."""


class Transform(Part):
    """`xi = F^-1(Phi(eps))`, with F the CDF of Beta(a, b). A subclass gives the `shapes`."""

    def shapes(self, state: State, sticks: int) -> tuple[Tensor, Tensor]:
        """a and b, which broadcast to (chain, stick, time)."""
        raise NotImplementedError

    def bind(self, times: int) -> None:
        """Check its arguments against the number of fitted times."""

    def attach(self, times: int, per_time: int) -> None:
        self.times, self.per_time = times, per_time

    def footprint(self) -> int:
        """Working memory, in numbers per path value, for inverting the Beta's CDF."""
        return 380

    def start(self, chains: int, generator: Generator) -> State:
        return start_scalars(self.scalars(), chains, generator, 0.1, 10)

    def forward(
        self, state: State, paths: Tensor, at: slice = slice(None)
    ) -> tuple[Tensor, Tensor]:
        """log xi and log(1 - xi) for `paths` (..., chain, stick, position), at those positions."""
        logit = logit_quantile(paths, *self._spread(state, paths.shape[-2], at))
        return logsigmoid(logit), logsigmoid(-logit)

    def inverse(self, state: State, sticks: Tensor, time: int) -> Tensor:
        """The eps (chain, value) at which the first stick takes the values `sticks`."""
        at = slice(time * self.per_time, time * self.per_time + 1)
        return normal_score(sticks.logit(), *self._spread(state, 1, at))[:, 0]

    def sites(self, state: State, taken: Tensor, passed: Tensor) -> Sites:
        """Gaussian approximations to the likelihood `xi^taken (1 - xi)^passed` of each eps.

        One position alone gives xi ~ Beta(a + taken, b + passed). Its 16% and 84% quantiles,
        mapped to eps, fix a Normal, and the site is that Normal divided by the N(0, 1) prior.
        """
        low, high = self.quantiles(state, taken, passed)
        precision = (4 / (high - low).clamp(min=1e-6).square()).clamp(min=1)
        seen = (taken + passed).sign()
        return Sites((precision - 1) * seen, precision * (high + low) * (0.5 * seen))

    def quantiles(self, state: State, taken: Tensor, passed: Tensor) -> Tensor:
        """The approximate 16% and 84% quantiles of eps in `sites`, on a new first axis."""
        a, b = self._spread(state, taken.shape[1], slice(None))
        both = torch.stack([a + taken, b + passed])
        centres, variances = both.digamma(), both**-2 + (both + 0.5).reciprocal()
        # A log-Gamma of small shape has an exponential tail, and quantiles 0.83 sd from its mean.
        shrink = 1 - 0.17 * (variances * (1 + both).reciprocal()).sum(0) / variances.sum(0)
        middle, reach = centres[0] - centres[1], variances.sum(0).sqrt() * shrink
        return normal_score(torch.stack([middle - reach, middle + reach]), a, b, depth=8)

    def slopes(self, state: State, sticks: int) -> Slopes:
        """By quadratic interpolation of log(-log(1 - xi)) through the three nearest knots."""
        a, b = (x.mT[..., None] for x in self.shapes(state, sticks))
        count = round(2 * REACH / SPACING) + 3
        knots = (torch.arange(count, dtype=a.dtype, device=a.device) - 1) * SPACING - REACH
        logit = logit_quantile(knots, a, b, depths=(4, 8, 16))
        values = torch.where(logit < -20, logit, (-logsigmoid(-logit)).log()).float()
        before, here, after = values[..., :-2], values[..., 1:-1], values[..., 2:]
        terms = torch.stack([here, (after - before) / 2, (after + before) / 2 - here])
        if terms.shape[2] > 1:
            terms = terms.repeat_interleave(self.per_time, 2)

        def slopes(paths: Tensor) -> tuple[Tensor, Tensor]:
            place = paths.nan_to_num().clamp_(-REACH, REACH).add_(REACH).div_(SPACING)
            nearest = place.round()
            index = nearest.long()[..., None].expand(3, -1, -1, -1, -1)
            value, first, second = terms.expand(3, *paths.shape, -1).gather(4, index)[..., 0]
            offset = place.sub_(nearest)
            partial = torch.addcmul(first, second, offset)
            log_leave = torch.addcmul(value, partial, offset).clamp_(-40, 10).exp_().neg_()
            return log_leave, partial.addcmul_(second, offset).mul_(log_leave).div_(SPACING)

        return slopes

    def _spread(self, state: State, sticks: int, at: slice) -> tuple[Tensor, Tensor]:
        """The Beta shapes a and b at the positions `at`."""
        a, b = (
            x.repeat_interleave(self.per_time, 2)[..., at] if x.shape[2] > 1 else x
            for x in self.shapes(state, sticks)
        )
        return a, b
