"""The conjugate base measure of the Normal kernel."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.distributions import LogUniform
from bnpts.modules.part import Part
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics import random
from bnpts.numerics.logspace import log_normal


class Moments(NamedTuple):
    """Each component's count, mean, and sum of squares about that mean: (chain, component)."""

    count: Tensor
    mean: Tensor
    squares: Tensor


class NormalGamma(Part):
    """`tau ~ Gamma(shape, rate)`, and `m | tau ~ N(mean, 1 / (mean_precision tau))`.

    How wide clusters are, and how far apart, cannot be read off the data's scale. So `rate` and
    `mean_precision`, when left out, get vague priors and are learnt.

    Args:
        mean: by default the response's median.
        mean_precision, rate: each a number or a prior.
    """

    def __init__(
        self,
        mean: float | None = None,
        mean_precision: Prior | None = None,
        shape: float = 2.0,
        rate: Prior | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        if not (mean is None or (isinstance(mean, Real) and math.isfinite(mean))):
            raise InputError(f"NormalGamma's `mean` must be a number, not {mean!r}.")
        if not (isinstance(shape, Real) and 0 < shape < math.inf):
            raise InputError(f"NormalGamma's `shape` must be a positive number, not {shape!r}.")
        self.default_mean, self.default_rate = mean is None, rate is None
        self.mean, self.shape = float(mean or 0.0), float(shape)
        if mean_precision is None:
            mean_precision = LogUniform(1e-8, 1.0)
        self.mean_precision = Scalar(self.key("base_mean_precision"), mean_precision)
        self.rate = Scalar(self.key("base_rate"), 1.0 if rate is None else rate)

    def resolve(self, y: np.ndarray, centre: float, spread: float) -> None:
        if self.default_mean:
            self.mean = centre
        if self.default_rate:
            # Ties would pull the rate to zero, so clusters may not be finer than the rounding.
            gaps = np.diff(np.unique(y)) if len(np.unique(y)) < len(y) else np.zeros(0)
            rounding = np.quantile(gaps, 0.25) if len(gaps) else 0.0
            floor = np.clip(rounding, 1e-3 * spread, 0.5 * spread)
            bounds = self.shape * floor**2, self.shape * spread**2
            self.rate = Scalar(self.rate.entry, LogUniform(*bounds))

    def scalars(self) -> list[Scalar]:
        return [self.mean_precision, self.rate]

    def log_density(self, state: State, locations: Tensor, precisions: Tensor) -> Tensor:
        """(chain, component)."""
        rate, kappa = self.rate(state)[:, None], self.mean_precision(state)[:, None]
        log_gamma = (
            self.shape * rate.log() + (self.shape - 1) * precisions.log() - rate * precisions
        )
        log_location = log_normal(locations, self.mean, 1 / (kappa * precisions))
        return log_gamma - math.lgamma(self.shape) + log_location

    def draw(self, state: State, moments: Moments, generator: Generator) -> tuple[Tensor, Tensor]:
        """Locations and precisions given each component's rows."""
        mean, kappa, shape, rate = self._update(state, moments)
        precisions = (random.log_gamma(shape, generator).clamp(min=-200) - rate.log()).exp()
        return mean + random.normal(mean, generator) * (kappa * precisions).rsqrt(), precisions

    def log_evidence(self, state: State, moments: Moments) -> Tensor:
        """(chain, component): the log density of its rows with the atom integrated out.

        Terms that depend on the counts alone are left out.
        """
        _, kappa, shape, rate = self._update(state, moments)
        prior = 0.5 * self.mean_precision(state).log() + self.shape * self.rate(state).log()
        return prior[:, None] - 0.5 * kappa.log() - shape * rate.log()

    def priors(self) -> dict[str, str]:
        fixed = {
            self.key("base_mean"): f"{self.mean:.6g}",
            self.key("base_shape"): f"{self.shape:g}",
        }
        return fixed | self.mean_precision.priors() | self.rate.priors()

    def _update(self, state: State, moments: Moments) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The posterior's mean, mean precision, shape and rate."""
        count, mean, squares = moments
        prior = self.mean_precision(state)[:, None]
        kappa, gap = prior + count, mean - self.mean
        share = count / kappa
        rate = self.rate(state)[:, None] + 0.5 * torch.addcmul(squares, prior * share, gap.square())
        return self.mean + share * gap, kappa, self.shape + 0.5 * count, rate
