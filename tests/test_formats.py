"""Runs that each released format saved. Never regenerate these: later releases must open them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnpts
from bnpts.results import migration
from tests import designs

RUNS = sorted(path.parent for path in (Path(__file__).parent / "fixtures").glob("*/*/result.nc"))
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda path: f"{path.parent.name}-{path.name}")


def test_the_present_format_has_fixtures():
    from bnpts.results.storage import FORMAT

    assert f"format-{FORMAT}" in {run.parent.name for run in RUNS}


@each_run
def test_a_result_opens_whole(run):
    result, expected = bnpts.load(run), pd.read_csv(run / "pointwise.csv")
    assert result.model.priors() == result.priors
    assert result.pointwise.lpml.tolist() == pytest.approx(expected.lpml, abs=1e-3)
    assert np.isfinite(result.forecast()["median"]).all()


@each_run
def test_a_checkpoint_goes_on(run, tmp_path):
    before = bnpts.load(run).posterior
    after = bnpts.resume(shutil.copytree(run, tmp_path / "run"), draws=25, progress=False).posterior
    assert after.sizes["draw"] == 25
    assert after.isel(draw=slice(before.sizes["draw"])).equals(before)


def test_an_old_result_keeps_the_model_and_the_reading_that_it_had(tmp_path):
    """Today its ties are rounding, `None` is missing, `10%` is a number and a total is refused."""
    run = shutil.copytree(Path(__file__).parent / "fixtures/format-1/scores", tmp_path / "run")
    bnpts.resume(run, draws=20, progress=False)
    model = bnpts.load(run).model
    terms = ["treatment[T.Low]", "treatment[T.None]", "share[T.20%]"]
    assert model.effects[0].terms.terms == terms
    assert not len(model.likelihood.intervals)
    assert "All areas" in set(model.panel.table.region)
    assert "nurse" in model.panel.table


def test_an_old_var_keeps_its_shared_noise_and_consecutive_visits(tmp_path):
    """Today its dates are on a schedule with missed visits, and its clusters differ in noise."""
    run = shutil.copytree(Path(__file__).parent / "fixtures/format-1/dates", tmp_path / "run")
    expected = pd.read_csv(run / "predictions.csv", parse_dates=["date"])
    saved = bnpts.load(bnpts.load(run).save(tmp_path / "again.nc"))
    found = saved.predict(horizon=2).quantiles
    assert found.date.tolist() == expected.date.tolist()
    assert found["median"].tolist() == pytest.approx(expected["median"], abs=0.3)
    bnpts.resume(run, draws=20, progress=False)
    for result in saved, bnpts.load(run):
        assert len(result.model.rows) == len(result.model.panel)
        assert result.model.priors() == saved.priors
        assert "precision_factor" not in result.parameters


@pytest.mark.parametrize(
    ("weights", "gone", "missing", "same"),
    [
        (bnpts.BetaARSticks(), ["alpha", "persistence"], ["sticks"], True),
        (designs.latent(), ["areas", "level", "stretch"], ["effects"], True),
        (designs.latent(), ["mine"], [], False),
        (designs.latent(), [], ["psi"], False),
    ],
)
def test_an_old_run_needs_its_schedule_only_if_that_was_its_own(weights, gone, missing, same):
    model = bnpts.Mixture(weights, designs.normal(), [bnpts.LerouxCAR(designs.EDGES)])
    model = model.bind(model.read(designs.table(), "unit", "time", None))
    now = model.schedule().names
    assert migration.same_steps(model, now, [*gone, *set(now) - set(missing)]) == same


def test_the_changelogs_kernel_opens_what_the_earlier_one_saved():
    root = Path(__file__).parents[1]
    code = re.search(r"```python\n(.*?)```", (root / "CHANGELOG.md").read_text(), re.S)[1]
    exec(code, {"__name__": "waiting"})
    run = root / "tests/fixtures/own/waiting"
    result, expected = bnpts.load(run / "run.nc"), pd.read_csv(run / "pointwise.csv")
    assert result.pointwise.lpml.tolist() == pytest.approx(expected.lpml, abs=1e-3)


def test_an_old_exp10_stays_the_tenth_power_that_was_fitted():
    effect = {"class": "Regression", "arguments": {"formula": "z + exp10(log(x) + 1)"}}
    other = {"class": "PoissonKernel", "arguments": {}}
    parts = {"weights": other, "kernel": other, "effects": [effect]}
    migration.model_of({"model": {"arguments": parts}})
    assert effect["arguments"]["formula"] == "z + np.power(log(x) + 1, 10)"
