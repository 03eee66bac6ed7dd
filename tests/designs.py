"""Small bound models that between them use every module and every step."""

import numpy as np
import pandas as pd
import pytest
from torch.distributions import Beta, Gamma, InverseGamma, LogNormal, Normal, Uniform

from bnpts import (
    AR1,
    ARMA,
    BetaARSticks,
    BetaPIT,
    BinomialKernel,
    ContinuousTime,
    DirichletSticks,
    DriftingNormalKernel,
    GeneralBetaPIT,
    Independent,
    IndependentDPs,
    InverseWishart,
    LatentSticks,
    LerouxCAR,
    LogitSticks,
    Mixture,
    MultivariateNormalKernel,
    NegativeBinomialKernel,
    NormalGamma,
    NormalInverseWishart,
    NormalKernel,
    PitmanYorPIT,
    PoissonKernel,
    Regression,
    RegressionKernel,
    SharedPlusOwn,
    SpaceTime,
    SquaredGaussianSticks,
    TrajectoryKernel,
    Trend,
    UnitEffect,
    VARKernel,
)

# A triangle with a tail, a pair, the island "g", and "z", which has no data.
EDGES = pd.DataFrame(map(list, ["ab", "bc", "ca", "cd", "ef", "dz"]), columns=["area", "neighbour"])

COSTLY = {"independent", "continuous", "beta autoregression", "space-time"}
"""A Beta quantile, a particle filter or a field in each of thousands of chains takes long."""


def table():
    """Unequal rows per time, none at time 3, an off-centre covariate and four censored counts."""
    rng = np.random.default_rng(0)
    cells = [(u, t) for t, units in [(1, "abcdefg"), (2, "ace"), (4, "abdfg")] for u in units]
    frame = pd.DataFrame(cells, columns=["unit", "time"])
    size = len(frame)
    return frame.assign(
        y=rng.normal(size=size),
        x=rng.normal(1.5, 1, size),
        arm=rng.choice(["p", "q"], size),
        cases=np.where(np.arange(size) % 4 == 1, np.nan, rng.poisson(4, size)),
        people=rng.uniform(1, 8, size),
        z=np.where(np.arange(size) % 5 == 2, np.nan, rng.normal(2, 3, size)),
        hits=np.arange(size) % 3,
        trials=np.arange(size) % 7 + 2,
    )


def visits():
    """One to five visits: missed ones, partly seen ones, and partly or wholly unseen firsts."""
    rng = np.random.default_rng(1)
    cells = [
        (u, int(t))
        for u, times in zip("abcdefg", ["123", "1245", "2", "12", "1234", "34", "123"], strict=True)
        for t in times
    ]
    frame = pd.DataFrame(cells, columns=["unit", "time"])
    frame[["y1", "y2", "x"]] = rng.normal(size=(len(frame), 3))
    frame.loc[[0, 4, 10, 11, 15], "y1"] = np.nan
    frame.loc[[2, 10, 12], "y2"] = np.nan
    return frame.assign(z=frame.unit.map(dict(zip("abcdefg", rng.normal(1, 1, 7), strict=True))))


def uneven_visits():
    """The same at uneven times, with one retest."""
    return visits().replace({"time": {2: 1.3, 3: 3.9, 5: 4}})


def var():
    """Asymmetric dynamics and correlated noise, which a transposition cannot hide behind."""
    base = NormalInverseWishart([[0.6, 0.5], [-0.3, 0.2]], 2.0, np.diag([0.5, 1, 0.2, 0.8]), 9)
    return VARKernel(["y1", "y2"], base, InverseWishart([[2.0, 1.6], [1.6, 3.0]], 7))


def trajectory(responses):
    return TrajectoryKernel(responses, noise=Gamma(3.0, 4.0), heterogeneity=0.3)


def latent(truncation=4):
    return LatentSticks(AR1(), BetaPIT(Gamma(3.0, 2.0)), truncation=truncation)


def wide_var(lags, intercept=False):
    size = 2 * (2 * lags + intercept)
    base = NormalInverseWishart([[0.4, 0.5], [-0.3, 0.2]], 2.0, 0.4, size + 6)
    return VARKernel(["y1", "y2"], base, var().noise, lags, intercept)


def dp():
    return DirichletSticks(1.0, truncation=4)


def base():
    return NormalGamma(0.5, 0.3, 3.0, 1.5)


def normal():
    return NormalKernel("y", base())


def poisson(**options):
    return PoissonKernel("cases", "people", Normal(0.2, 0.8), **options)


MODELS = {
    "trend": lambda: Mixture(latent(5), normal(), [Trend(), UnitEffect()]),
    "trend of counts": lambda: Mixture(
        DirichletSticks(truncation=3),
        poisson(),
        [
            Trend(Gamma(3.0, 10.0), 0.1),
            UnitEffect(0.5, Gamma(3.0, 10.0)),
            UnitEffect(Gamma(3.0, 10.0), 0, "fixed"),
        ],
    ),
    "varx": lambda: Mixture(
        LogitSticks("z", 0.3, 1.0, 4),
        var(),
        [Regression("x", 0.8), Regression("0 + z", name="baseline")],
    ),
    "trajectories": lambda: Mixture(
        LogitSticks("z", 0.3, 1.0, 4), trajectory(["y1", "y2"]), [Regression("x", 0.8)]
    ),
    "growth": lambda: Mixture(
        DirichletSticks(truncation=3),
        TrajectoryKernel("y1", "time + I(time**2)", walk=0, drift=0.2),
    ),
    "dp var": lambda: Mixture(DirichletSticks(truncation=3), var()),
    "density regression": lambda: Mixture(LogitSticks("x + arm", truncation=4), normal()),
    "density": lambda: Mixture(latent(5), normal()),
    "dose": lambda: Mixture(latent(), normal(), [Regression("x + arm", 0.7, by_time=True)]),
    "disease": lambda: Mixture(latent(), poisson(), [LerouxCAR(EDGES, Uniform(0.0, 1.0))]),
    "censored": lambda: Mixture(
        DirichletSticks(LogNormal(0.0, 0.5), truncation=4),
        poisson(censored=(2, 6)),
        [
            Regression("x", 0.3, by_time=True),
            LerouxCAR(EDGES, InverseGamma(4.0, 1.0), Beta(2.0, 2.0)),
        ],
    ),
    "arma": lambda: Mixture(LatentSticks(ARMA(2, 1), BetaPIT(), 4), normal()),
    "independent": lambda: Mixture(
        LatentSticks(Independent(), PitmanYorPIT(0.6, Beta(2.0, 8.0)), 6), normal()
    ),
    "continuous": lambda: Mixture(
        LatentSticks(ContinuousTime(), GeneralBetaPIT([0.7, Gamma(4.0, 2.0), 3.0], 1.2), 4),
        normal(),
    ),
    "space-time": lambda: Mixture(LatentSticks(SpaceTime(EDGES), BetaPIT(1.0), 4), poisson()),
    "beta autoregression": lambda: Mixture(BetaARSticks(truncation=3), normal()),
    "squared gaussian": lambda: Mixture(SquaredGaussianSticks(truncation=3), normal()),
    "shared plus own": lambda: Mixture(SharedPlusOwn(share=Beta(2.0, 1.0), truncation=3), normal()),
    "independent dps": lambda: Mixture(IndependentDPs(truncation=2), poisson()),
    "binomial": lambda: Mixture(
        dp(), BinomialKernel("hits", "trials", Normal(0.2, 1.0)), [Regression("x", 0.5)]
    ),
    "negative binomial": lambda: Mixture(
        dp(),
        NegativeBinomialKernel("hits", "people", Normal(0.2, 0.8), Gamma(3.0, 10.0)),
        [UnitEffect(0.4, 0)],
    ),
    "multivariate": lambda: Mixture(
        dp(),
        MultivariateNormalKernel(["y", "z"], Gamma(4.0, 6.0), Gamma(3.0, 6.0)),
        [Regression("x", 0.5)],
    ),
    "cluster regression": lambda: Mixture(
        dp(), RegressionKernel("y", "x + arm", base()), [Regression("people")]
    ),
    "drifting": lambda: Mixture(dp(), DriftingNormalKernel("y", base()), [UnitEffect(0.5, 0)]),
    "two-lag var": lambda: Mixture(dp(), wide_var(lags=2, intercept=True), [Regression("x", 0.8)]),
    "switching var": lambda: Mixture(latent(6), wide_var(lags=2)),
    "rounded and censored": lambda: Mixture(
        dp(),
        NormalKernel("z", base(), censored=(None, 0.3), rounding=1.5),
        [Regression("x", 0.5)],
    ),
    "rounded": lambda: Mixture(latent(), NormalKernel("y", base(), rounding=1.0)),
    "rounded multivariate": lambda: Mixture(
        dp(), MultivariateNormalKernel(["y", "z"], 0.7, 0.5, rounding=1.0)
    ),
    "learnt base": lambda: Mixture(
        DirichletSticks(1.3, truncation=3),
        NormalKernel("y", NormalGamma(mean_precision=Gamma(2.0, 4.0))),
        [Regression("x"), LerouxCAR(EDGES, tau2=0.5)],
    ),
    "default var": lambda: Mixture(
        DirichletSticks(1.0, truncation=3),
        VARKernel(["y1", "y2"], noise=var().noise),
        [Regression("x", 0.8), Regression("0 + z", name="baseline")],
    ),
}
MAIN = {"density", "disease", "varx", "trend of counts", "rounded and censored"}
MAIN_OR_SLOW = [
    pytest.param(name, marks=[pytest.mark.slow] * (name not in MAIN)) for name in MODELS
]


def table_for(name):
    if name == "continuous":
        return table().replace({"time": {4: 4.7}})
    if name in ("trajectories", "growth"):
        return uneven_visits()
    return visits() if name.endswith(("var", "varx")) else table()


def bound(name):
    model = MODELS[name]()
    return model.bind(model.read(table_for(name), "unit", "time", None))
