"""The trajectory kernel against dense Gaussians."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg, stats

import bnpts
from bnpts import DirichletSticks, Mixture, Regression, TrajectoryKernel
from bnpts.numerics import random
from bnpts.numerics.kalman import Filter, Process, Sequences
from tests import designs


def covariance(t, level, slope, correlation, walk, drift, damping, noise=0.0):
    """By quadrature over the times at which the slope is disturbed."""

    def reach(span):
        return -np.expm1(-damping * span.clip(min=0)) / damping

    edges = np.linspace(0, t.max(), 20_001)
    effects, own = reach(t[:, None] - (edges[1:] + edges[:-1]) / 2), slope * reach(t)
    lines = level**2 + correlation * level * np.add.outer(own, own) + np.outer(own, own)
    wander = walk**2 * np.minimum.outer(t, t) + drift**2 * edges[1] * effects @ effects.T
    return lines + wander + noise**2 * np.eye(len(t))


def bind(kernel, table, effects=()):
    model = Mixture(DirichletSticks(truncation=3), kernel, effects)
    return model.bind(model.read(table, "unit", "time", None))


@pytest.mark.parametrize("responses", [["y1"], ["y1", "y2", "y3"]])
@pytest.mark.parametrize("dof", [1e9, 4.0])
def test_the_likelihood_is_that_of_a_dense_law_with_uneven_gaps_and_missing_cells(responses, dof):
    table = designs.uneven_visits().assign(y3=lambda t: (t.x**2).where(t.index % 4 != 2))
    kernel = TrajectoryKernel(responses, noise=0.7, dof=dof, heterogeneity=0.3)
    model = bind(kernel, table, [Regression("x", 0.8)])
    state = model.draw_prior(2, random.seeded(0))
    state = model.parameters_of(state) | model.likelihood.data()
    found, kernel = model.likelihood(state)[1], model.kernel
    process = torch.stack(kernel.variation(state))[:, 1, :, 0].numpy().T
    factor = kernel.variation.correlation_factor(state)[1].numpy()
    assert np.diag(factor @ factor.T) == pytest.approx(1)
    atoms = {name: x[1].numpy() for name, x in kernel.atom_values(state).items()}
    for subject, (_, rows) in enumerate(model.rows.table.groupby("unit")):
        t, seen = (rows.time - rows.time.min()).to_numpy(), rows[responses].notna().to_numpy().T
        response, visit = np.nonzero(seen)
        if not len(visit):
            assert found[:, subject].abs().max() < 1e-6
            continue
        roots = [
            np.linalg.cholesky(covariance(t[own], *x)) for own, x in zip(seen, process, strict=True)
        ]
        errors = (factor @ factor.T)[np.ix_(response, response)] * (visit[:, None] == visit)
        for k in range(3):
            root = linalg.block_diag(*roots) * state["scale"][1, k].numpy()[response]
            lines = [atoms[f"{y} Intercept"][k] + atoms[f"{y} elapsed"][k] * t for y in responses]
            mean = lines + np.outer(state["coefficient"][1, 0, 0], rows.x)
            law = mean[seen], root @ errors @ root.T
            law = stats.multivariate_t(*law, dof) if dof < 10 else stats.multivariate_normal(*law)
            expected = law.logpdf(rows[responses].to_numpy().T[seen])
            assert found[k, subject].item() == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("damping", [1e-9, 0.8])
def test_a_drawn_course_has_the_dense_conditional_law(damping):
    subject, gaps = np.array([0, 0, 1, 1, 1, 1, 1]), np.array([0, 2, 0.5, 0.3, 0, 1.7, 0.4])
    seen, y = np.array([1, 1, 0, 1, 1, 0, 1], bool), np.array([1, -1, 9, 2, 0.5, 9, -2])
    values = 1.2, 0.6, -0.7, 0.8, 0.9, damping, 0.5
    process = Process(*(torch.full((1, 1, 1), x, dtype=torch.float64) for x in values))
    sequences, scale = Sequences(subject, gaps, seen[:, None]), torch.full((40_000, 1, 7), 1.5)
    packed = sequences.pack(torch.tensor(y)[None, :, None])
    drawn = Filter(sequences, process).draw_course(packed, scale.double(), random.seeded(0))
    drawn, t, seen = sequences.unpack(drawn)[:, 2:, 0].numpy(), gaps[2:].cumsum(), seen[2:]
    prior = covariance(t, *values[:-1])
    gain = prior[:, seen] @ np.linalg.inv(covariance(t[seen], *values))
    assert drawn.mean(0) == pytest.approx(gain @ y[2:][seen], abs=0.03)
    assert np.cov(drawn.T) == pytest.approx(1.5**2 * (prior - gain @ prior[seen]), abs=0.03)


def test_dates_count_in_years_whatever_their_day():
    table = designs.visits()
    dates = table.assign(time=pd.to_datetime((2000 + table.time).astype(str)))
    by_number, by_date = (bind(TrajectoryKernel("y1"), each) for each in (table, dates))
    gaps = [each.likelihood.sequences.gaps.tolist() for each in (by_number, by_date)]
    assert gaps[1] == pytest.approx(gaps[0], abs=0.003)
    assert len(by_date.panel.like(dates.head(1).assign(time="2003-07-19"))) == 1


def test_a_curve_in_the_time_column_starts_every_course_at_the_earliest_time():
    model = bind(TrajectoryKernel("y2", "time"), designs.visits())
    assert model.kernel.curve.gaps(model.likelihood.visits)[model.likelihood.first].max() == 2


@pytest.mark.parametrize(
    ("kernel", "change", "message"),
    [
        ({"walk": [0.1, 0.2]}, {}, "one for each of 1"),
        ({"noise": 0}, {}, "noise must lie above 0"),
        ({"within": "x"}, {}, "changes within one unit"),
        ({"curve": "weight"}, {}, "no column 'weight'"),
        ({}, {"time": 1}, "two times"),
        ({}, {"y1": 1, "y2": 1, "x": 1, "time": lambda t: t.time // 2}, "repeats an earlier row"),
    ],
)
def test_bad_input_is_refused_with_its_cause(kernel, change, message):
    with pytest.raises(bnpts.InputError, match=message):
        bind(TrajectoryKernel("y1", **kernel), designs.visits().assign(**change))


def test_weights_that_move_in_time_are_refused():
    with pytest.raises(bnpts.InputError, match="keeps one cluster"):
        Mixture(designs.latent(), TrajectoryKernel("y"))
