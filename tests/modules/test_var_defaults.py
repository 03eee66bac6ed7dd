"""The default VAR, whose clusters differ in noise: one bad value is not taken for dynamics."""

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts import DirichletSticks, Mixture, VARKernel
from bnpts.data.panel import Panel
from bnpts.testing import check_device, check_joint
from tests import designs

SHORT = {"chains": 4, "warmup": 100, "draws": 100, "thin": 1, "seed": 1, "progress": False}


def stable_eyes(eyes, noise):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"eye": np.repeat(range(eyes), 4), "visit": np.tile(range(4), eyes)})
    return table.assign(md=rng.uniform(-15, 0, eyes)[table.eye] + rng.normal(0, noise, 4 * eyes))


def fit(table, weights=None, **options):
    model = Mixture(weights or DirichletSticks(), VARKernel("md", **options))
    return bnpts.fit(model, table, unit="eye", time="visit", cores=1, **SHORT)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("eyes", "noise", "series", "options"),
    [
        (60, 1.0, [-2, -2.5, -3, -20], {}),
        slow(1000, 0.3, [-2, -2.5, -3, -20], {}),
        slow(1000, 0.3, [-2, -2.5, -3, -200], {}),
        slow(1000, 0.3, [-10, -14, np.nan, np.nan], {}),
        slow(200, 0.3, [-2, np.nan, -3, -20], {"lags": 2, "intercept": True}),
        slow(200, 0.3, [-2, -2.5, -3, -20], {"weights": designs.latent(6)}),
    ],
)
def test_one_bad_value_is_not_compounded(eyes, noise, series, options):
    table = stable_eyes(eyes, noise)
    table.loc[table.eye == 0, "md"] = series
    medians = fit(table, **options).predict(table[table.eye == 0], horizon=8).quantiles["median"]
    assert medians.min() > 2 * np.nanmin(series)


@pytest.mark.slow
def test_each_cluster_predicts_with_its_own_noise():
    table = stable_eyes(80, 0).assign(sd=lambda t: np.where(t.eye % 2, 3.0, 0.1))
    table["md"] += (
        (table.sd * np.random.default_rng(1).normal(size=320)).groupby(table.eye).cumsum()
    )
    prediction = fit(table, DirichletSticks(truncation=3)).predict(horizon=1)
    for sd in np.median(prediction.noise, 0), prediction.values[:, :, 1].std(0):
        assert np.median(sd.reshape(-1, 2), 0) == pytest.approx([0.1, 3], rel=0.25)


@pytest.mark.parametrize(
    ("truncation", "base", "own"),
    [(3, None, True), (1, None, False), (3, bnpts.NormalInverseWishart(), False)],
)
def test_only_a_default_mixture_has_factors(truncation, base, own, generator):
    model = Mixture(DirichletSticks(truncation=truncation), VARKernel("md", base))
    model = model.bind(Panel.read(stable_eyes(5, 1), "eye", "visit"))
    assert ("precision_factor" in model.start(1, generator)) == own
    assert ("precision_factor" in model.priors()) == own


def switching():
    model = Mixture(designs.latent(6), VARKernel("y1", lags=2, intercept=True))
    return model.bind(Panel.read(designs.visits(), "unit", "time"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    ["missing responses", "dynamics and effects", "noise", "precision factors", "split-merge"],
)
def test_each_step_where_regimes_change(step):
    model = switching()
    check_joint(model, [model.schedule()[step]])


@pytest.mark.slow
def test_the_whole_sweep_where_regimes_change():
    check_joint(switching(), rounds=15)
    check_device(switching())
