import pandas as pd
import pytest

from bnpts import AR1, BetaPIT, InputError, LatentSticks, Mixture, NormalKernel, Regression
from bnpts.data.panel import Panel
from tests import designs


def test_simulation_needs_only_a_design():
    design = pd.DataFrame({"year": [2001, 2002, 2003] * 200})
    model = Mixture(LatentSticks(AR1(0.9), BetaPIT(2.0)), designs.normal())
    table = model.simulate(design, time="year", seed=3)
    assert table.attrs["psi"] == 0.9
    assert table.y.var() > table.groupby("component").y.var().median()
    assert table.equals(model.simulate(design, time="year", seed=3))
    assert list(design.columns) == ["year"]


def test_simulated_counts_are_all_whole_numbers():
    model = designs.MODELS["disease"]()
    table = model.simulate(designs.table(), unit="unit", time="time", seed=1)
    assert (table.cases % 1 == 0).all()


def test_colliding_names_are_refused_until_one_has_a_prefix():
    def bind(name):
        effects = [Regression("x"), Regression("arm", name=name)]
        return Mixture(designs.latent(), NormalKernel("y"), effects).bind(
            Panel.read(designs.table())
        )

    assert "arm_coefficient" in [variable.name for variable in bind("arm").variables()]
    with pytest.raises(InputError, match="both have a 'coefficient'"):
        bind(None)


def test_parts_in_the_wrong_place_are_refused():
    with pytest.raises(InputError, match="`weights` takes"):
        Mixture(NormalKernel("y"), designs.latent())


def test_growing_keeps_the_state(generator):
    model = designs.bound("density")
    before = model.draw_prior(2, generator)
    after = model.resize(before, 9, generator)
    assert model.weights(after).shape == (2, 9, 4)
    assert after["locations"][:, :5].equal(before["locations"])
    assert after["sticks"][:, :4].equal(before["sticks"])
