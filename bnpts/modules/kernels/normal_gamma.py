"""The conjugate base measure of the Normal kernel."""

import math

import numpy as np
from torch import Tensor
from torch.distributions import Uniform

from bnpts.modules.distributions import LogUniform
from bnpts.modules.part import Part
from bnpts.modules.scalar import Prior, Scalar, number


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
        self.default_precision = mean_precision is None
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

    def keep_near(self) -> None:
        """For responses that are censored without an end, whose cluster could lie anywhere beyond.

        Under the log-uniform prior its distance has a Cauchy tail, and so the response has no
        posterior mean. Under a uniform one it has a variance too.
        """
        if self.default_precision:
            self.mean_precision = Scalar(self.mean_precision.entry, Uniform(1e-8, 1.0))

    def priors(self) -> dict[str, str]:
        fixed = {
            self.key("base_mean"): f"{self.mean:.6g}",
            self.key("base_shape"): f"{self.shape:g}",
        }
        return fixed | super().priors()


def resolution(y: np.ndarray, spread: float) -> float:
    """The narrowest typical cluster. Ties would pull it to zero, so it is at least the rounding."""
    gaps = np.diff(np.unique(y))
    rounding = np.quantile(gaps, 0.25) if 0 < len(gaps) < len(y) - 1 else 0.0
    return float(np.clip(rounding, 1e-3 * spread, 0.5 * spread))
