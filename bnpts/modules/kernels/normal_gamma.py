"""The conjugate base measure of the Normal kernel."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from bnpts.gibbs import State
from bnpts.modules.distributions import LogUniform
from bnpts.modules.part import Part
from bnpts.modules.scalar import Prior, Scalar, number
from bnpts.numerics import random
from bnpts.numerics.logspace import log_gamma_density, log_normal


class Moments(NamedTuple):
    """Each component's size, mean, and sum of squares about that mean: (chain, component)."""

    size: Tensor
    mean: Tensor
    squares: Tensor


@dataclass(frozen=True)
class NormalGammaLaw:
    """The law of the state's entries `names`: locations and precisions, (chain, component)."""

    names: list[str]
    mean: Tensor
    mean_precision: Tensor
    shape: Tensor
    rate: Tensor

    def draw(self, generator: Generator) -> State:
        precisions = draw_precisions(self.shape, self.rate, generator)
        noise = random.normal(precisions, generator) * (self.mean_precision * precisions).rsqrt()
        return dict(zip(self.names, (self.mean + noise, precisions), strict=True))

    def log_density(self, atoms: State) -> Tensor:
        locations, precisions = (atoms[name] for name in self.names)
        log_gamma = log_gamma_density(precisions, self.shape, self.rate)
        return log_gamma + log_normal(locations, self.mean, 1 / (self.mean_precision * precisions))

    def log_volume(self) -> Tensor:
        """The log normalising constant, without the terms in `shape` alone."""
        return -0.5 * self.mean_precision.log() - self.shape * self.rate.log()

    def given(self, moments: Moments) -> "NormalGammaLaw":
        size, mean, squares = moments
        total, gap = self.mean_precision + size, mean - self.mean
        share = size / total
        rate = self.rate + 0.5 * torch.addcmul(squares, self.mean_precision * share, gap.square())
        return NormalGammaLaw(
            self.names, self.mean + share * gap, total, self.shape + size / 2, rate
        )


class NormalGamma(Part):
    """`tau ~ Gamma(shape, rate)`, and `m | tau ~ N(mean, 1 / (mean_precision tau))`.

    How wide clusters are, and how far apart, cannot be read off the data's scale. So `rate` and
    `mean_precision`, when left out, get vague priors and are learnt.

    Args:
        mean: by default the response's median.
        mean_precision, rate: each a number or a prior.
    """

    mean: Tensor
    shape: Tensor

    def __init__(
        self,
        mean: float | None = None,
        mean_precision: Prior | None = None,
        shape: float = 2.0,
        rate: Prior | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self.default_mean, self.default_rate = mean is None, rate is None
        self.keep(mean=number("NormalGamma's `mean`", 0.0 if mean is None else mean, -math.inf))
        self.keep(shape=number("NormalGamma's `shape`", shape))
        if mean_precision is None:
            mean_precision = LogUniform(1e-8, 1.0)
        self.mean_precision = Scalar(self.key("base_mean_precision"), mean_precision)
        self.rate = Scalar(self.key("base_rate"), 1.0 if rate is None else rate)

    def resolve(self, y: np.ndarray, centre: float, spread: float) -> None:
        if self.default_mean:
            self.keep(mean=centre)
        if self.default_rate:
            floor = resolution(y, spread)
            self.rate = Scalar(
                self.rate.entry, LogUniform(self.shape * floor**2, self.shape * spread**2)
            )

    def scalars(self) -> list[Scalar]:
        return [self.mean_precision, self.rate]

    def forward(self, state: State, names: list[str]) -> NormalGammaLaw:
        kappa, rate = self.mean_precision(state)[:, None], self.rate(state)[:, None]
        return NormalGammaLaw(names, self.mean, kappa, self.shape, rate)

    def priors(self) -> dict[str, str]:
        fixed = {
            self.key("base_mean"): f"{self.mean:.6g}",
            self.key("base_shape"): f"{self.shape:g}",
        }
        return fixed | self.mean_precision.priors() | self.rate.priors()


def draw_precisions(shape: Tensor, rate: Tensor, generator: Generator) -> Tensor:
    """Gamma draws that stay above zero however small the shape."""
    return random.log_gamma(shape, generator).clamp(min=-200).exp() / rate


def locate(y: np.ndarray) -> tuple[float, float]:
    """A centre and a spread. Quantiles ignore outliers, but coincide where most values tie."""
    low, centre, high = map(float, np.quantile(y, [0.16, 0.5, 0.84]))
    return centre, (high - low) / 2 or float(np.std(y - centre)) or 1.0


def resolution(y: np.ndarray, spread: float) -> float:
    """The narrowest typical cluster. Ties would pull it to zero, so it is at least the rounding."""
    gaps = np.diff(np.unique(y))
    rounding = np.quantile(gaps, 0.25) if 0 < len(gaps) < len(y) - 1 else 0.0
    return float(np.clip(rounding, 1e-3 * spread, 0.5 * spread))
