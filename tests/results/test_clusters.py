import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts.results.answers import Answers
from bnpts.results.draws import Draws
from tests import designs


@pytest.fixture(scope="module")
def movers():
    """Ten units near 0 or near 10. Unit 0 moves up at time 2, and only the high ones smoke."""
    table = pd.DataFrame([(u, t) for t in range(3) for u in range(10)], columns=["unit", "time"])
    high = (table.unit >= 7) | ((table.unit == 0) & (table.time == 2))
    table = table.assign(
        y=10 * high + np.random.default_rng(0).normal(0, 0.3, 30), smokes=high, odd=table.unit % 2
    )
    base = bnpts.NormalGamma(5, 0.003, 20, 2)
    model = bnpts.Mixture(
        bnpts.LatentSticks(bnpts.AR1(), bnpts.BetaPIT(0.2), 5), bnpts.NormalKernel("y", base)
    )
    return bnpts.fit(
        model, table, unit="unit", time="time", warmup=100, draws=100, seed=1, progress=False
    )


def test_known_clusters_are_found_and_named_alike_at_all_times(movers):
    table = movers.clusters()
    assert table.query("cluster == 2").groupby("time").unit.agg(list).tolist() == [
        [7, 8, 9],
        [7, 8, 9],
        [0, 7, 8, 9],
    ]
    assert table.probability.min() > 0.95
    moved = movers.cluster_moves().query("probability_moved > 0.5")
    assert moved[["unit", "time", "from_cluster", "to_cluster"]].values.tolist() == [[0, 2, 1, 2]]
    assert movers.cluster_counts()["median"].tolist() == [2, 2, 2]
    means = movers.cluster_parameters().query("parameter == 'mean'")["mean"]
    assert means.tolist() == pytest.approx([0, 10], abs=0.3)
    profile = movers.cluster_profiles(["smokes"]).query("covariate == 'smokes = True'")
    assert profile["mean"].tolist() == pytest.approx([0, 1], abs=0.01)
    assert profile.differs.all()


def test_coclustering_at_one_time_and_across_times(movers):
    pairs = (
        movers.coclustering(times=[0, 2], units=[0, 9])
        .set_index(["unit", "time", "unit_2", "time_2"])
        .probability
    )
    assert pairs[0, 0, 0, 2] < 0.01
    assert pairs[0, 2, 9, 0] > 0.9
    assert len(movers.coclustering(times=1)) == 100


def test_the_credible_ball_grows_with_its_level(dose):
    small, large = dose.credible_ball(level=0.5), dose.credible_ball(level=0.95)
    assert 0 < small.radius < large.radius
    assert large.bounds.fewest.max() <= large.bounds.most.max()


def test_relabelling_any_draw_changes_no_answer(dose):
    rng, original = np.random.default_rng(0), dose.draws
    orders = np.stack([rng.permutation(original.model.components) for _ in original.allocations])
    parameters = dict(original.parameters)
    for name in original.model.kernel.atoms:
        parameters[name] = parameters[name][np.arange(len(orders))[:, None], orders.argsort(1)]
    relabelled = Answers()
    relabelled.draws = Draws(original.model, parameters)
    relabelled.draws.allocations = np.take_along_axis(orders, original.allocations.astype(int), 1)
    for name in [
        "clusters",
        "coclustering",
        "cluster_counts",
        "cluster_moves",
        "cluster_parameters",
        "cluster_profiles",
    ]:
        pd.testing.assert_frame_equal(getattr(relabelled, name)(), getattr(dose, name)())
    assert relabelled.credible_ball().bounds.equals(dose.credible_ball().bounds)


def test_alpha_prior_gives_the_expected_clusters(generator):
    weights = bnpts.DirichletSticks(bnpts.alpha_prior(3.5, 15), truncation=100)
    model = bnpts.Mixture(weights, designs.normal()).bind(designs.bound("density").panel)
    clusters = model.record(model.draw_prior(10_000, generator), {})["n_clusters"].double()
    assert clusters.mean().item() == pytest.approx(3.5, abs=0.08)
