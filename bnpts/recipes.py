"""Our best model for each job. Each returns an ordinary `Mixture`, to print, change or fit.

What a recipe returns may improve between releases. A saved run holds its modules, never the recipe.
"""

from collections.abc import Sequence

from bnpts.models.mixture import Mixture
from bnpts.modules.effects.regression import Regression
from bnpts.modules.kernels.normal import NormalKernel
from bnpts.modules.kernels.trajectory.kernel import TrajectoryKernel
from bnpts.modules.latent.ar1 import AR1
from bnpts.modules.transforms.beta_pit import BetaPIT
from bnpts.modules.weights.dirichlet_sticks import DirichletSticks
from bnpts.modules.weights.latent_sticks import LatentSticks
from bnpts.modules.weights.logit_sticks import LogitSticks

__all__ = ["distribution", "trajectories"]

KINDS = 16
"""The most clusters of trajectories. Thousands of subjects would fill more, to little gain."""


def distribution(response: str) -> Mixture:
    """A distribution over time: Normal clusters, whose shares follow an autoregressive DP."""
    return Mixture(LatentSticks(AR1(), BetaPIT()), NormalKernel(response))


def trajectories(
    responses: Sequence[str] | str,
    baseline: str | None = None,
    covariates: str | None = None,
    curve: str | None = None,
    within: str | None = None,
) -> Mixture:
    """Subjects followed in real time, in clusters that differ in their curve and their noise.

    Args:
        baseline: a formula of what makes a kind of course likely, such as "age + sex". It must not
            change within a subject.
        covariates: a formula of what moves the responses at a visit, such as "iop".
        curve: a formula for the clusters' curves, such as "cr(age, df=6)". By default a line.
        within: the column that units are nested in, as eyes are in patients.
    """
    weights = (
        LogitSticks(baseline, truncation=KINDS) if baseline else DirichletSticks(truncation=KINDS)
    )
    effects = [] if covariates is None else [Regression(covariates)]
    return Mixture(weights, TrajectoryKernel(responses, curve, within), effects)
