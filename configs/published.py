"""The published applications, as models with their published priors where there are any."""

from torch.distributions import Normal, Uniform

from bnpts import (
    AR1,
    BetaPIT,
    LatentSticks,
    LerouxCAR,
    LogitSticks,
    Mixture,
    NormalKernel,
    PoissonKernel,
    Regression,
    VARKernel,
)
from bnpts.data.table import TableLike


def evolving_density(response: str) -> Mixture:
    return Mixture(LatentSticks(AR1(), BetaPIT()), NormalKernel(response))


def disease_mapping(graph: TableLike) -> Mixture:
    """For `bnpts.examples.disease_map`. The published base is N(0, 10), a variance."""
    kernel = PoissonKernel("cases", exposure="population", base=Normal(0.0, 10**0.5))
    return Mixture(LatentSticks(AR1(), BetaPIT()), kernel, [LerouxCAR(graph, Uniform(0.0, 10.0))])


def dose_escalation() -> Mixture:
    """For `bnpts.examples.dose_escalation`."""
    doses = Regression("ctx + gm_csf", by_time=True)
    return Mixture(LatentSticks(AR1(), BetaPIT()), NormalKernel("log_count"), [doses])


def glaucoma() -> Mixture:
    """For `bnpts.examples.glaucoma`."""
    effects = Regression("iop + opp + psv + ri + age + sex + diabetes")
    return Mixture(
        LogitSticks("age + sex + diabetes"), VARKernel(["md", "rim_area", "rnfl"]), [effects]
    )
