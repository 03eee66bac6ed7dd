"""The manual's table of what combines: all that it allows fits, saves, loads and predicts."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, Regression, examples

GRAPH = examples.disease_neighbours(2)
WEIGHTS = {
    "DirichletSticks": bnpts.DirichletSticks(truncation=3),
    "LogitSticks": bnpts.LogitSticks("size", truncation=3),
    "BetaARSticks": bnpts.BetaARSticks(truncation=3),
    "SquaredGaussianSticks": bnpts.SquaredGaussianSticks(truncation=3),
    "IndependentDPs": bnpts.IndependentDPs(truncation=2),
    "SharedPlusOwn": bnpts.SharedPlusOwn(truncation=2),
} | {
    f"{type(process).__name__} {type(transform).__name__}": LatentSticks(process, transform, 3)
    for process in [
        AR1(),
        bnpts.ARMA(),
        bnpts.Independent(),
        bnpts.ContinuousTime(),
        bnpts.SpaceTime(GRAPH),
    ]
    for transform in [BetaPIT(), bnpts.PitmanYorPIT(), bnpts.GeneralBetaPIT([1, 2, 1, 2])]
}
KERNELS = {
    "NormalKernel": bnpts.NormalKernel("y"),
    "RegressionKernel": bnpts.RegressionKernel("y", "size"),
    "DriftingNormalKernel": bnpts.DriftingNormalKernel("y"),
    "PoissonKernel": bnpts.PoissonKernel("cases", "population"),
    "BinomialKernel": bnpts.BinomialKernel("cases", "population"),
    "NegativeBinomialKernel": bnpts.NegativeBinomialKernel("cases", "population"),
    "MultivariateNormalKernel": bnpts.MultivariateNormalKernel(["y", "z"]),
    "VARKernel": bnpts.VARKernel(["y", "z"], lags=2, intercept=True),
    "TrajectoryKernel": bnpts.TrajectoryKernel(["y", "z"]),
}
EFFECTS = {
    "Regression": Regression("x"),
    "Regression(by_time=True)": Regression("x", by_time=True, name="timed"),
    "LerouxCAR": bnpts.LerouxCAR(GRAPH),
    "Trend": bnpts.Trend(),
    "UnitEffect": bnpts.UnitEffect(),
}


def documented():
    """The effects that each kernel takes."""
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    lines = re.search(r"## What combines.*?\n(\|.*?)\n\n", page, re.S)[1].splitlines()
    (_, _, *effects), _, *rows = ([c.strip(" `") for c in line.split("|")[1:-1]] for line in lines)
    assert (effects, {row[1] for row in rows}) == (list(EFFECTS), {"any", "fixed in time"})
    return {
        row[0]: [e for e, cell in zip(effects, row[2:], strict=True) if cell == "yes"]
        for row in rows
    }


def table():
    rng, frame = np.random.default_rng(0), examples.disease_map(2, 5)
    frame[["x", "y", "z"]] = rng.normal(size=(len(frame), 3))
    frame.loc[5, ["y", "cases"]] = frame.loc[10, "z"] = np.nan
    return frame.assign(size=frame.area.factorize()[0])


def check(weights, kernel, effects, folder):
    model, data = Mixture(WEIGHTS[weights], KERNELS[kernel], [EFFECTS[e] for e in effects]), table()
    settings = {"warmup": 2, "draws": 4, "thin": 1, "chains": 2, "seed": 1, "progress": False}
    result = bnpts.fit(model, data.query("year < 2014"), unit="area", time="year", **settings)
    loaded = bnpts.load(result.save(folder))
    ahead = loaded.forecast(2)
    assert np.isfinite(ahead["median"]).all()
    assert (ahead.year.max(), ahead["median"].tolist()) == (
        2015,
        result.forecast(2)["median"].tolist(),
    )
    return loaded, data.query("year == 2014")


@pytest.mark.slow
@pytest.mark.parametrize(("weights", "kernel"), list(itertools.product(WEIGHTS, KERNELS)))
def test_all_weights_go_with_all_kernels(weights, kernel, tmp_path):
    if kernel == "TrajectoryKernel" and weights not in ("DirichletSticks", "LogitSticks"):
        with pytest.raises(bnpts.InputError, match="keeps one cluster"):
            Mixture(WEIGHTS[weights], KERNELS[kernel])
    else:
        check(weights, kernel, documented()[kernel], tmp_path)


@pytest.mark.parametrize(("kernel", "effect"), list(itertools.product(KERNELS, EFFECTS)))
@pytest.mark.slow
def test_each_effect_goes_with_the_kernels_that_the_manual_says(kernel, effect, tmp_path):
    if effect in documented()[kernel]:
        check(
            "LogitSticks" if kernel == "TrajectoryKernel" else "AR1 BetaPIT",
            kernel,
            [effect],
            tmp_path,
        )
    else:
        with pytest.raises(bnpts.InputError, match="effects are regressions with fixed"):
            Mixture(WEIGHTS["AR1 BetaPIT"], KERNELS[kernel], [EFFECTS[effect]])


@pytest.mark.parametrize(
    ("weights", "kernel"),
    list(
        zip(
            [
                "SharedPlusOwn",
                "BetaARSticks",
                "DirichletSticks",
                "SpaceTime BetaPIT",
                "ARMA PitmanYorPIT",
                "LogitSticks",
                "IndependentDPs",
                "ContinuousTime BetaPIT",
                "DirichletSticks",
            ],
            KERNELS,
            strict=True,
        )
    ),
)
@pytest.mark.slow
def test_each_kernel_inherits_scores_simulation_and_the_report(weights, kernel, tmp_path):
    result, later = check(weights, kernel, [], tmp_path)
    assert np.isfinite(result.score(later).scores.loc["model"]).all()
    assert set(result.model.kernel.responses) <= set(result.replicate(2, prior=True))
    assert "Clusters" in result.report(tmp_path / "report.html").read_text()
