"""The stationary ARMA process."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.distributions import Uniform

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.latent.process import Process
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics.gaussian import cholesky, extend, inverse
from bnpts.numerics.paths import DensePaths

MAX_ORDER, MAX_TIMES = 12, 500
NUGGET = 1e-9
"""Keeps the covariance of an almost deterministic path positive definite."""


class ARMA(Process):
    """ARMA(p, q), scaled to unit variance.

    AR and MA are set by partial autocorrelations (Jones, 1987). Any in (-1, 1) give a stationary,
    invertible process, and with one lag they are the coefficients themselves, as in
    `eps[t] = ar_1 eps[t-1] + e[t] + ma_1 e[t-1]`.

    Args:
        ar, ma: a number or prior for all lags, or a list with one each. By default Uniform(-1, 1).
    """

    markov = False
    lags: Tensor

    def __init__(
        self,
        p: int = 1,
        q: int = 1,
        ar: Prior | Sequence[Prior] | None = None,
        ma: Prior | Sequence[Prior] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        if not (p in range(MAX_ORDER + 1) and q in range(MAX_ORDER + 1) and p + q):
            raise InputError(f"ARMA's `p` and `q` are from 0 to {MAX_ORDER}, and not both 0.")
        self.ar, self.ma = self._side("ar", p, ar), self._side("ma", q, ma)

    def attach(self, items: Panel) -> np.ndarray:
        if len(items.timeline) > MAX_TIMES:
            raise InputError(f"ARMA takes at most {MAX_TIMES} times. Use AR1, or a longer step.")
        positions = super().attach(items)
        self.keep(lags=abs(np.subtract.outer(np.arange(self.times), np.arange(self.times))))
        return positions

    def footprint(self) -> int:
        return 7 * self.times

    def autocorrelation(self, state: State) -> Tensor:
        """(chain, lag): the AR part's autocorrelation, filtered by the moving average."""
        one, q = torch.ones_like(self.scalars()[0](state))[:, None], len(self.ma)
        pure = _levinson([scalar(state)[:, None] for scalar in self.ar], one, self.times + q)[1]
        weights = torch.cat([one, -_levinson([-x(state)[:, None] for x in self.ma], one, 0)[0]], 1)
        steps, lags = (torch.arange(size, device=one.device) for size in (q + 1, self.times))
        apart = (lags[:, None, None] + steps[:, None] - steps).abs()
        covariance = (pure[:, apart] * (weights[:, :, None] * weights[:, None])[:, None]).sum(
            (2, 3)
        )
        return covariance / covariance[:, :1]

    def covariance(self, state: State) -> Tensor:
        matrix = self.autocorrelation(state)[:, None, self.lags]
        return matrix.lerp((self.lags == 0).to(matrix.dtype), NUGGET)

    def forward(self, state: State) -> DensePaths:
        return DensePaths(self.anchor, cholesky(inverse(self.covariance(state))))

    def extend(self, state: State, paths: Tensor, generator: Generator) -> Tensor:
        return extend(self.covariance(state), paths, generator)

    def correlation(self, state: State) -> Tensor:
        return self.autocorrelation(state)[:, 1]

    def _side(
        self, word: str, order: int, given: Prior | Sequence[Prior] | None
    ) -> torch.nn.ModuleList:
        given = Uniform(-1.0, 1.0) if given is None else given
        priors = given if isinstance(given, Sequence) else [given] * order
        if len(priors) != order:
            raise InputError(f"ARMA's `{word}` has {len(priors)} entries for {order} lags.")
        return torch.nn.ModuleList(
            Scalar(self.key(f"{word}_{lag}"), prior, -1, 1) for lag, prior in enumerate(priors, 1)
        )


def _levinson(partials: list[Tensor], one: Tensor, lags: int) -> tuple[Tensor, Tensor]:
    """Durbin-Levinson: the (chain, lag) AR coefficients, and the autocorrelations from lag 0."""
    coefficients, correlations, variance = one[:, :0], one, one
    for lag in range(max(lags - 1, len(partials))):
        latest = correlations[:, correlations.shape[1] - coefficients.shape[1] :].flip(1)
        value = (coefficients * latest).sum(1, keepdim=True)
        if lag < len(partials):
            partial = partials[lag]
            value, variance = value + partial * variance, variance * (1 - partial.square())
            coefficients = torch.cat([coefficients - partial * coefficients.flip(1), partial], 1)
        correlations = torch.cat([correlations, value], 1)
    return coefficients, correlations
