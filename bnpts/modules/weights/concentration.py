"""A prior for alpha from an expected number of clusters."""

import numpy as np
from scipy import optimize, special, stats
from torch.distributions import Gamma

from bnpts.errors import InputError


def alpha_prior(clusters: float, items: int, shape: float = 2.0) -> Gamma:
    """The Gamma prior under which a Dirichlet process expects `clusters` among `items` items.

    For `LatentSticks`, give the clusters and items at a single time.
    """
    if not 1 < clusters < items:
        raise InputError(
            f"The expected clusters must lie between 1 and {items}, not be {clusters}."
        )
    quantiles = stats.gamma(shape).ppf((np.arange(2000) + 0.5) / 2000)

    def excess(log_rate: float) -> float:
        alpha = quantiles * np.exp(-log_rate)
        return (
            1
            + np.mean(alpha * (special.digamma(alpha + items) - special.digamma(alpha + 1)))
            - clusters
        )

    return Gamma(float(shape), float(np.exp(optimize.brentq(excess, -20, 30))))
