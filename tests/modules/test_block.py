"""The Gaussian block of locations and effects, against dense algebra and on a sparse factor."""

import numpy as np
import pandas as pd
import pytest
import torch

import bnpts
from bnpts import LerouxCAR, Mixture, Regression, Trend, UnitEffect
from bnpts.modules.moves import joint_precision
from bnpts.numerics import random
from bnpts.testing import check_joint
from tests import designs

GRAPH = bnpts.examples.disease_neighbours(4)
EFFECTS = {
    "all": lambda: [Trend(), Regression("x + z"), UnitEffect(), LerouxCAR(GRAPH)],
    "two of units": lambda: [UnitEffect(), UnitEffect(drift=0, name="fixed")],
    "by time": lambda: [Regression("x + z", by_time=True), Regression("I(x * z)", name="all")],
    "by time and unit": lambda: [LerouxCAR(GRAPH), Regression("x", by_time=True), UnitEffect()],
}


def bound(effects, times):
    rng, table = np.random.default_rng(0), bnpts.examples.disease_map(4, times)
    table[["x", "y", "z"]] = rng.normal(size=(len(table), 3))
    table = pd.concat([table.sample(frac=0.7, random_state=0), table.iloc[[0, 0, -1]]])
    model = Mixture(designs.dp(), designs.normal(), effects)
    return model.bind(model.read(table, "area", "year", 1))


@pytest.mark.parametrize(
    ("name", "times"), [*((x, 9) for x in EFFECTS), ("by time", 70), ("all", 170)]
)
def test_the_factor_is_that_of_the_joint_precision(name, times, generator):
    model = bound(EFFECTS[name](), times)
    state, (block,) = model.start(2, generator), model.likelihood._blocks()
    state["precisions"] = 1 + random.uniform(state["precisions"], generator)
    law, joint = block.approximate(state), block.joint
    x = random.normal(law.vector, generator)
    levels, values = joint.split(state, x)
    trial = state | {each.entry: 0.7 * each(state) for e in joint.later for each in e.scalars()}
    for at, factor in [(state, law.factor), (trial, joint.refactorise(law.factor, state, trial))]:
        priors = [
            e.structure.multiply(e.precision(at), values[e.entry].flatten(1)) for e in joint.effects
        ]
        product = torch.cat([law.level_precision * levels, *priors], 1)
        product += joint.transposed(state, law.precision * joint(state, x))
        torch.testing.assert_close(
            factor.solve(product), factor.to_standard(x), rtol=1e-5, atol=1e-4
        )
        torch.testing.assert_close(
            factor.from_standard(factor.to_standard(x)), x, rtol=1e-5, atol=1e-5
        )


@pytest.mark.parametrize("name", ["trend", "censored"])
def test_the_steps_are_valid_on_a_sparse_factor(name, monkeypatch):
    for module in ("sparse", "dissection"):
        monkeypatch.setattr(f"bnpts.numerics.{module}.WHOLE", 0)
    monkeypatch.setattr("bnpts.numerics.dissection.LEAF", 2)
    model = designs.bound(name)
    assert len(model.likelihood._blocks()[0].joint.elimination.rounds) > 1
    check_joint(model, [step for step in model.schedule() if "effects" in step.name], 2000, 10)


def test_a_wide_effect_has_a_block_of_its_own(monkeypatch):
    monkeypatch.setattr(joint_precision, "WIDEST", 3)
    model = designs.bound("trend")
    steps = [step for step in model.schedule() if "effects" in step.name]
    assert len(steps) == 4
    check_joint(model, steps, 2000, 10)


def test_large_counts_pseudo_observations_are_unbiased():
    table = pd.DataFrame({"y": [10**4, 10**6, 10**8]})
    model = Mixture(designs.dp(), bnpts.PoissonKernel("y"))
    rows = model.bind(model.read(table, None, None, None)).likelihood
    values, precision = (x.flatten().numpy() for x in rows.pseudo_observations(rows.data(), False))
    assert abs((values - np.log(table.y)) * precision**0.5).max() < 0.01


def test_effects_are_reported_about_their_means():
    model = Mixture(
        designs.dp(), bnpts.PoissonKernel("cases", "population"), [LerouxCAR(GRAPH), Trend()]
    )
    settings = {"chains": 2, "warmup": 60, "draws": 100, "seed": 1, "progress": False}
    result = bnpts.fit(
        model, bnpts.examples.disease_map(4, 5), unit="area", time="year", **settings
    )
    for name in ("trend", "spatial_effect"):
        assert abs(result.posterior[name].to_numpy().mean(2)).max() < 1e-12
    assert result.summary("trend").sd.max() < result.parameters["trend"].std((0, 1)).min() / 3
