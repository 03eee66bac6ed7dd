"""Rounded and censored Normal responses."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import optimize, stats

import bnpts
from bnpts import DirichletSticks, InputError, Mixture, NormalKernel
from bnpts.data.rounding import Rounding
from bnpts.numerics import truncated

QUICK = {"warmup": 100, "draws": 150, "chains": 2, "seed": 1, "progress": False}
NOISE = np.random.default_rng(0).normal(size=(2, 1000))
INF = np.inf


def bind(data, kernel):
    model = Mixture(DirichletSticks(truncation=2), kernel)
    return model.bind(model.read(data, None, None, None)).likelihood


@pytest.mark.parametrize(
    "ends", [(-1, 2), (-INF, 0.5), (3, INF), (50, 50.01), (-INF, -60), (0.3, 0.3001), (-12, -9)]
)
def test_the_truncated_normal(ends, generator):
    lower, upper = torch.tensor(ends, dtype=torch.float64)[:, None].expand(-1, 5000)
    law = stats.truncnorm(*ends)
    assert stats.kstest(truncated.draw(lower, upper, generator), law.cdf).pvalue > 1e-4
    mass = stats.norm.logpdf(law.median()) - law.logpdf(law.median())
    assert truncated.log_mass(lower, upper)[0].item() == pytest.approx(mass, rel=1e-6)


@pytest.mark.parametrize(
    "scale", [lambda x: x, np.log, np.sqrt, lambda x: 3 - 2 * np.log10(x), lambda x: np.float32(x)]
)
def test_ties_show_the_rounding_on_any_scale(scale):
    recorded = np.exp(0.4 * NOISE[0]).round(1)
    y = scale(recorded).astype(float)
    bounds = Rounding.learn(y, y.std(), "auto").bounds(y)
    true = np.sort(np.column_stack([scale(recorded - 0.05), scale(recorded + 0.05)]), 1)
    close = abs(bounds - true) < 0.1 * np.diff(true)
    assert close.all(1).mean() > 0.97


def test_differences_of_rounded_values_are_rounded():
    y = (100 + NOISE[0]).round(1) - (100 + NOISE[1]).round(1)
    assert np.nanmedian(np.diff(Rounding.learn(y, 1.4, "auto").bounds(y))) == pytest.approx(0.1)


def test_no_interval_spans_the_gap_between_groups():
    y = np.append(NOISE[0].round() + 100 * (NOISE[1] > 0), [1e6, 1e6])
    assert np.nanmax(np.diff(Rounding.learn(y, 50, "auto").bounds(y)[:-2])) == pytest.approx(1)


@pytest.mark.parametrize(
    "y",
    [
        np.random.default_rng(0).normal(size=200_000),
        np.tile(NOISE[0], 2),
        bnpts.examples.gapminder().life_expectancy.to_numpy(),
    ],
)
def test_fine_values_are_exact(y):
    assert np.isnan(Rounding.learn(y, y.std(), "auto").bounds(y)).all()


@pytest.mark.parametrize("rounding", ["auto", 2])
def test_coarse_rounding_does_not_widen_a_cluster(rounding):
    y = 2 * (NOISE[0] / 2).round()
    model = Mixture(DirichletSticks(truncation=1), NormalKernel("y", rounding=rounding))
    result = bnpts.fit(model, {"y": y}, **QUICK)
    assert y.std() > 1.1
    assert result.cluster_parameters()["mean"].tolist() == pytest.approx([0, 1], abs=0.07)
    assert "taken as rounded" in " ".join(result.model.notes())
    chances = np.diff(stats.norm.cdf([y - 1, y + 1]), axis=0)
    assert result.pointwise.lpml.sum() == pytest.approx(np.log(chances / 2).sum(), abs=5)
    assert result.score({"y": y}).scores.log_score.item() == pytest.approx(
        np.log(chances / 2).mean(), abs=0.005
    )


@pytest.mark.parametrize("kernel", [NormalKernel("y"), bnpts.MultivariateNormalKernel(["y", "z"])])
def test_rounded_and_then_logged_values_make_no_spikes(kernel):
    table = {"y": np.log(np.exp(0.6 * NOISE[0]).round(1).clip(0.1)), "z": NOISE[1]}
    result = bnpts.fit(Mixture(DirichletSticks(truncation=6), kernel), table, **QUICK)
    grid = np.linspace(-1.2, 0, 61)
    density = result.distribution().density(grid)["mean"]
    assert density.tolist() == pytest.approx(stats.norm.pdf(grid, 0, 0.6), abs=0.1)


@pytest.mark.parametrize(
    ("cell", "bounds"),
    [
        ("<0,5", (-INF, 0.5)),
        ("< -1", (-INF, -1)),
        ("≤2,5", (-INF, 2.5)),
        (">1.000,5", (1000.5, INF)),
        ("80+", (80, INF)),
        ("1,5-2", (1.5, 2)),
        ("-3 to -1", (-3, -1)),
        *((mark, (0, 0.2)) for mark in ["*", "ND", "<LOD", "BLQ", "Not detected"]),
    ],
)
def test_a_cell_gives_bounds(cell, bounds, tmp_path):
    (tmp_path / "t.csv").write_text(f"t;y\n1;3,25\n1;\n2;{cell}\n", "utf-8")
    kernel = bind(tmp_path / "t.csv", NormalKernel("y", censored=(0, 0.2)))
    assert kernel.intervals.bounds.tolist() == [list(np.clip(bounds, -1e300, 1e300))]
    assert len(kernel.rows) == len(pd.read_csv(tmp_path / "t.csv", skip_blank_lines=False)) - 1


@pytest.mark.parametrize(
    ("cell", "bounds"), [("1-4", [1, 4]), (">99", [100, INF]), ("≤5", [0, 5]), ("*", [1, 7])]
)
def test_a_cell_gives_a_counts_bounds(cell, bounds):
    kernel = bind({"y": ["12", cell]}, bnpts.PoissonKernel("y", censored=(1, 7)))
    assert kernel.limits.tolist() == [bounds]


@pytest.mark.parametrize(
    ("cell", "kernel", "words"),
    [
        ("*", NormalKernel("y"), "no stated limit.*censored="),
        ("*", bnpts.PoissonKernel("y"), "no stated limit.*censored="),
        ("5-2", NormalKernel("y"), "unusable"),
        ("<2", bnpts.MultivariateNormalKernel(["y", "z"]), "is censored.*would bias"),
        ("*", bnpts.BinomialKernel("y", "z"), "PoissonKernel"),
    ],
)
def test_what_cannot_be_censored_is_refused(cell, kernel, words):
    with pytest.raises(InputError, match=words):
        bind({"y": ["1", "3", cell], "z": [5, 6, 7]}, kernel)


def test_a_censored_regression_matches_the_tobit_estimate(tmp_path):
    x, limit = NOISE[1, :400], np.tile([0.5, 1.5], 200)
    y = 1 + x + NOISE[0, :400]
    hidden = y < limit

    def loss(p):
        law = stats.norm(p[0] + p[1] * x, p[2])
        return -np.where(hidden, law.logcdf(limit), law.logpdf(y)).sum()

    best = optimize.minimize(loss, [1, 1, 1])
    table = pd.DataFrame({"y": np.where(hidden, np.nan, y), "x": x, "limit": limit})
    kernel = bnpts.RegressionKernel("y", "x", censored=(None, "limit"))
    result = bnpts.fit(Mixture(DirichletSticks(truncation=1), kernel), table, **QUICK)
    result = bnpts.load(result.save(tmp_path))
    assert result.cluster_parameters()["mean"].tolist() == pytest.approx(best.x, abs=0.03)
    assert result.scores().estimate["LPML"] == pytest.approx(-best.fun - 3, abs=1.5)
    assert result.forecast(table={"x": [0.0]})["median"].item() == pytest.approx(1, abs=0.25)


def below(y, limit):
    return pd.DataFrame({"y": np.where(y < limit, f"<{limit}", y.round(6).astype(str))})


@pytest.mark.parametrize("seed", range(3))
def test_values_below_a_limit_leave_the_mean_estimable(seed):
    y, model = 2 + NOISE[1, :120], Mixture(DirichletSticks(truncation=6), NormalKernel("y"))
    result = bnpts.fit(model, below(y, 1.5), **QUICK | {"chains": 8, "seed": seed})
    mean = result.distribution().mean().iloc[0]
    assert mean["mean"] == pytest.approx(y.mean(), abs=0.15)
    assert mean["sd"] < 0.3


@pytest.mark.parametrize("limit", [-1, 0.5, 1.3])
@pytest.mark.parametrize("sign", ["<", ">"])
def test_the_default_priors_take_their_scale_from_the_whole_distribution(limit, sign):
    hidden = NOISE[0] < limit
    y, limit = (1e6 + (1 if sign == "<" else -1) * 40 * x for x in (NOISE[0], limit))
    cells = np.where(hidden, f"{sign}{limit}", y.astype(str))
    for order in (cells, cells[::-1]):
        kernel = bind({"y": order}, NormalKernel("y")).kernel
        assert (kernel.centre, kernel.spread) == pytest.approx((1e6, 40), abs=8)


def test_censored_rows_join_the_narrow_cluster_that_they_are_the_tail_of():
    y = np.repeat([0, 50, 100], 80) + NOISE[0, :240] / 100
    model = Mixture(DirichletSticks(truncation=10), NormalKernel("y"))
    result = bnpts.fit(model, below(y, -0.005), **QUICK | {"warmup": 400})
    assert result.distribution().mean()["median"].item() == pytest.approx(50, abs=1.5)


def test_a_censored_count_is_simulated_as_a_count():
    model = Mixture(DirichletSticks(truncation=1), bnpts.PoissonKernel("y"))
    table = {"y": ["<16"] * 100 + ["9"] * 100}
    replicas = bnpts.fit(model, table, **QUICK).replicate(5).y.to_numpy().reshape(5, -1)
    assert replicas[:, :100].var() == pytest.approx(9, rel=0.25)
    assert (model.simulate(table, seed=1).y % 1 == 0).all()
