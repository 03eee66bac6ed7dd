"""An automatic truncation follows the data, from its first value up or down."""

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts import DirichletSticks, Mixture, NormalGamma, NormalKernel
from bnpts.modules.weights.base import FIRST_TRUNCATION

MANY = FIRST_TRUNCATION + 6


class Phases(bnpts.Callback):
    def __init__(self):
        self.seen = []

    def on_chunk(self, progress):
        self.seen.append(progress.phase)

    @property
    def restarted(self):
        return "warm-up" in self.seen[self.seen.index("sampling") :]


def fit(groups, truncation="auto", **options):
    """Clusters are known to be narrow, so that no wide one can stand in for several groups."""
    y = np.random.default_rng(0).normal(np.repeat(np.arange(groups) * 10.0, 5))
    kernel = NormalKernel("y", NormalGamma(mean_precision=1e-4, shape=1000, rate=1000))
    settings = {"draws": 20, "chains": 2, "cores": 1, "seed": 1, "progress": False}
    model = Mixture(DirichletSticks(1.0, truncation), kernel)
    return bnpts.fit(model, pd.DataFrame({"y": y}), **settings | options)


@pytest.mark.parametrize(
    ("warmup", "restarts"), [(500, False), pytest.param(100, True, marks=pytest.mark.slow)]
)
def test_it_grows_to_hold_more_groups_than_it_began_with(warmup, restarts):
    """In warm-up or, where that was too short to tell, by starting again."""
    result = fit(MANY, warmup=warmup, draws=200 if restarts else 20, callbacks=[phases := Phases()])
    assert result.settings.truncation > MANY
    assert result.clusters().cluster.value_counts().tolist() == [5] * MANY
    assert phases.restarted == restarts


def test_it_shrinks_to_a_few_groups():
    assert 3 < fit(3, warmup=300).settings.truncation < FIRST_TRUNCATION


def test_a_given_one_is_kept():
    assert fit(12, truncation=8, warmup=200).settings.truncation == 8
