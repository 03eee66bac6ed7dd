"""Modules of a user's own, built from `bnpts.extending` alone."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.distributions import Gamma, Normal

import bnpts
from bnpts.extending import (
    DesignMatrix,
    Effect,
    LocationKernel,
    PerCluster,
    Structure,
    random,
)
from bnpts.testing import check_model
from bnpts.testing.effects import check_effects
from tests import designs


class Logistic(LocationKernel):
    def __init__(self, response):
        super().__init__(response, Normal(0.0, 1.0))
        self.width = PerCluster("width", Gamma(6.0, 8.0))

    def log_density(self, y, given):
        z = (y - given.location) / given[self.width]
        return z - 2 * torch.nn.functional.softplus(z) - given[self.width].log()

    def draw(self, given, generator):
        noise = random.uniform(given.location, generator).logit()
        return given.location + given[self.width] * noise

    def cdf(self, y, given):
        return ((y - given.location) / given[self.width]).sigmoid()

    def mean(self, given):
        return given.location


class Autoregression(Effect):
    """One value a time, with the correlation `psi` and unit innovations."""

    clock = "grid"

    def __init__(self, psi=0.8, first=None):
        super().__init__("autoregression")
        self.psi, self.first = psi, 1 - psi**2 if first is None else first

    def attach(self, rows):
        steps = np.eye(len(rows.points)) - self.psi * np.eye(len(rows.points), k=-1)
        steps[0] *= self.first**0.5
        self.structure, self.design = (
            Structure(steps.T @ steps),
            DesignMatrix(rows.times, len(steps)),
        )

    def precision(self, state):
        return self.structure.matrices


class ByPosition(Autoregression):
    def attach(self, rows):
        super().attach(rows)
        self.design = DesignMatrix(np.arange(len(rows)) % 4, 4)


def bound(effect):
    model = bnpts.Mixture(designs.dp(), Logistic("y"), [effect])
    return model.bind(model.read(designs.table(), "unit", "time", None))


@pytest.mark.slow
def test_a_kernel_with_a_parameter_for_each_cluster_passes():
    model = bnpts.Mixture(designs.dp(), Logistic("y"), [Autoregression()])
    check_model(model, designs.table(), unit="unit", time="time")


def test_later_values_are_drawn_given_the_fitted_ones(generator):
    model = bound(Autoregression())
    effect = model.on(model.panel.like(pd.DataFrame({"unit": "a", "time": [6], "y": 0.0}))).effects[
        0
    ]
    known = {"autoregression": torch.full((20_000, 4), 5.0, dtype=torch.float64)}
    values = effect(effect.project(known, generator))
    assert values.mean().item() == pytest.approx(5 * 0.8**2, abs=0.04)
    assert values.var().item() == pytest.approx(1 + 0.8**2, rel=0.05)


@pytest.mark.parametrize(
    ("effect", "words"),
    [(Autoregression(first=0.0), "positive definite"), (ByPosition(), "another value")],
)
def test_a_faulty_effect_is_named(effect, words):
    check_effects(bound(Autoregression()))
    with pytest.raises(AssertionError, match=words):
        check_effects(bound(effect))
