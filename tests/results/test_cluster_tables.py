"""The cluster tables against brute force, on allocations that are set by hand."""

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts.results import profiles
from bnpts.results.answers import Answers
from bnpts.results.draws import Draws


def with_partition(result, labels):
    answers = Answers()
    answers.draws = Draws(result.model, result.draws.parameters, {"vi": np.asarray(labels)})
    answers.draws.allocations = result.draws.allocations
    return answers


@pytest.fixture
def loner(eyes):
    """Three clusters that the draws do not bear out, the last of one subject."""
    return with_partition(eyes, [0] * 30 + [1] * 9 + [2])


@pytest.mark.parametrize("loss", ["vi", "binder"])
def test_probability_is_the_mean_coclustering_within_the_cluster(dose, loss):
    table = dose.clusters(loss)
    pairs = dose.coclustering().probability.to_numpy().reshape(len(table), -1)
    mates = np.equal.outer(*[table.cluster.to_numpy()] * 2) & ~np.eye(len(table), dtype=bool)
    some = mates.any(1)
    expected = (pairs * mates).sum(1)[some] / mates.sum(1)[some]
    assert table.probability[some].tolist() == pytest.approx(expected.tolist())


def test_a_cluster_of_one_has_the_probability_of_being_alone(loner):
    loner.draws.allocations = np.zeros((10, 40), np.int16)
    loner.draws.allocations[:3, -1] = loner.draws.allocations[2, 0] = 1
    assert loner.clusters().probability.iloc[-1] == pytest.approx(0.2)


def test_a_profile_is_of_the_clusters_own_members(loner):
    first = loner.draws.model.items.table
    members = first.assign(cluster=loner.clusters().cluster.to_numpy()).groupby("cluster")
    table = loner.cluster_profiles(["age"])
    assert table["mean"].tolist() == pytest.approx(members.age.mean().tolist())
    assert table["mean"].iloc[-1] == first.age.iloc[-1]
    assert table["items"].tolist() == [30, 9, 1]
    assert table.eval("lower <= mean <= upper").all()


@pytest.mark.parametrize(("between", "within"), [(1, 0), (0, 1), (1, 1)])
def test_a_column_that_ignores_clusters_differs_as_often_as_the_interval_says(between, within):
    rng, units = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    labels = (units >= 30) ^ (rng.random(240) < 0.1)
    x = between * rng.normal(size=(40, 80))[units] + within * rng.normal(size=(240, 80))
    table = profiles.compare(pd.DataFrame(x), labels.astype(int), units, 0.7)
    assert table.differs.mean() == pytest.approx(0.3, abs=3 * (0.21 / 80) ** 0.5)


def test_one_cluster_never_differs_and_missing_values_do_not_count():
    x = pd.DataFrame({"x": [0.1, 0.2, 0.7, np.nan]})
    table = profiles.compare(x, np.array([0, 0, 0, 1]), np.arange(4), 0.95)
    assert table[["cluster", "items", "differs"]].values.tolist() == [[1, 3, False]]


def test_a_missing_column_says_what_saved_results_keep(eyes):
    with pytest.raises(bnpts.InputError, match=r"no column 'height'.*save\(keep="):
        eyes.cluster_profiles(["height"])


def test_a_censored_response_is_not_averaged_without_its_censored_values(disease):
    assert not disease.cluster_profiles().covariate.str.startswith("cases").any()
    with pytest.raises(bnpts.InputError, match="has censored values"):
        disease.cluster_profiles(["cases"])


def test_a_stray_member_does_not_speak_for_its_cluster(dose):
    """Five items: four share the large cluster's component, and one is alone in another."""
    size = len(dose.model.items)
    answers = with_partition(dose, [0] * (size - 6) + [1] * 5 + [2])
    answers.draws.allocations = np.zeros_like(dose.draws.allocations)
    answers.draws.allocations[:, -2:] = [1, 2]
    atoms = dose.model.kernel.atom_values(dose.draws.parameters)["mean"].mean(0)
    means = answers.cluster_parameters().query("parameter == 'mean'")["mean"]
    assert means.tolist() == pytest.approx(atoms[[0, 0, 2]].tolist())


def test_a_move_is_as_likely_as_not_sharing_a_cluster(dose):
    pairs = dose.coclustering().query("patient == patient_2")
    moves = dose.cluster_moves().merge(
        pairs, left_on=["patient", "day", "since"], right_on=["patient", "day", "day_2"]
    )
    assert len(moves) == len(dose.cluster_moves())
    assert moves.probability_moved.tolist() == pytest.approx((1 - moves.probability).tolist())


def test_membership_is_the_cluster_of_a_random_companion(eyes, loner):
    prediction, labels = loner.predict(), loner.draws.partition("vi")
    batches = loner.draws.complete(prediction.model, bnpts.numerics.random.seeded(0))
    chances = np.concatenate([log_joint.softmax(1) for _, log_joint in batches])
    expected = np.zeros((40, 4))
    for by_component, allocations in zip(chances, loner.draws.allocations, strict=True):
        for component, chance in enumerate(by_component):
            companions = labels[allocations == component] + 1
            for cluster in companions if len(companions) else [0]:
                expected[:, cluster] += chance / max(1, len(companions)) / len(chances)
    assert prediction.membership.probability.tolist() == pytest.approx(expected.ravel(), abs=1e-6)
