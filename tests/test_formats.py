"""Runs that each released format saved. Never regenerate these: later releases must open them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnpts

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
