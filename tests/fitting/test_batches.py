import math
import os

import numpy as np
import pandas as pd
import pytest
import torch

import bnpts
from bnpts.data.panel import Panel
from bnpts.fitting import memory, plan
from bnpts.models.allocation import Allocation
from bnpts.results.diagnostics import diagnose
from tests import designs


def fit(name="density", **options):
    settings = {"unit": "unit", "time": "time", "warmup": 20, "draws": 20, "seed": 1}
    table = designs.table_for(name)
    return bnpts.fit(designs.MODELS[name](), table, progress=False, **settings | options)


def whoami(model):
    def move(state, generator):
        return bnpts.Move({}, {"process": torch.full([len(state["allocations"])], os.getpid())})

    return model.schedule().add(bnpts.Step("who", move), before="swap labels")


class Processes(bnpts.Callback):
    def __init__(self):
        self.seen = set()

    def on_chunk(self, progress):
        self.seen |= set(progress.chunk.statistics["who", "process"].tolist())


@pytest.mark.parametrize("name", ["disease", "varx"])
@pytest.mark.slow
def test_the_draws_do_not_depend_on_which_process_ran_a_batch(name, monkeypatch):
    settings = {"chains": 5, "cores": 2, "warmup": 120, "thin": 1, "schedule": whoami}
    threads, processes = torch.get_num_threads(), Processes()
    with monkeypatch.context() as patch:
        patch.setattr("bnpts.fitting.batches.SLOW_TABLE", 0)  # wait for workers
        shared = fit(name, callbacks=[processes], **settings)
    assert len(processes.seen) == 2
    assert shared.settings.batches == [3, 2]
    assert torch.get_num_threads() == threads

    monkeypatch.setattr(memory, "WORKER_BYTES", 10**15)
    processes = Processes()
    assert fit(name, callbacks=[processes], **settings).posterior.equals(shared.posterior)
    assert processes.seen == {os.getpid()}
    assert len(np.unique(shared.posterior.total_log_likelihood[:, -1])) == 5


def test_chains_and_rows_are_taken_in_pieces_that_fit(monkeypatch, generator):
    table = pd.DataFrame({"time": np.arange(3500) % 5, "y": np.sin(np.arange(3500))})
    model = designs.MODELS["density"]().bind(Panel.read(table, time="time"))
    monkeypatch.setattr(plan, "BATCH_BYTES", 3 * memory.Footprint.of(model).working)
    assert plan.make_plan(model, "cpu", 10, 1, math.inf).batches == [3, 3, 2, 2]

    state = model.start(2, generator)
    whole = model(state)
    monkeypatch.setattr("bnpts.models.allocation.PIECE", {"cpu": 1})
    assert len(list(Allocation(model.weights, model.likelihood)._pieces(model.weights(state)))) == 4
    torch.testing.assert_close(model(state), whole)
    move = model.schedule()["paths summed out"].move.move(state, generator, torch.ones(2) / 10)
    expected = model(state | move.updates).sum(1)
    torch.testing.assert_close(move.byproducts["total_log_likelihood"], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"draws": 10**12}, "draws need about .* GB.*larger `thin`"), ({}, "needs about .*`chains`")],
)
def test_a_run_that_cannot_fit_is_refused(options, message, monkeypatch, tmp_path):
    if not options:
        monkeypatch.setattr(memory, "available", lambda device: 1000)
    with pytest.raises(bnpts.InputError, match=message):
        fit(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_superchain_shares_one_start_and_no_more():
    frozen = {"schedule": lambda model: model.schedule().without("psi")}
    result = fit(chains=192, cores=2, **frozen)
    assert result.settings.superchain == 12
    psi, alpha = (result.posterior[name][:, -1].values for name in ("psi", "alpha"))
    assert np.ptp(psi.reshape(16, 12), axis=1).max() == 0
    assert len(np.unique(alpha)) == 192
    assert result.diagnosis.status["psi"] == "chains disagree"
    with pytest.raises(bnpts.InputError, match="share a start"):
        fit(chains=192, init={"psi": np.linspace(0, 0.5, 192)})


def test_nested_r_hat_accepts_short_chains_that_forgot_their_start():
    rng = np.random.default_rng(0)
    sticky = rng.normal(size=(2048, 1)) + rng.normal(size=(2048, 8))
    remembering = sticky + rng.normal(size=(16, 1)).repeat(128, 0)
    table = diagnose({"sticky": sticky, "remembering": remembering}, superchain=128)
    assert table.status.tolist() == ["ok", "chains disagree"]
    assert diagnose({"sticky": sticky}).r_hat.item() > 1.2


def test_a_schedule_that_cannot_be_pickled_runs_here_with_the_same_draws(tmp_path):
    with (tmp_path / "log").open("w") as log, pytest.warns(UserWarning, match="other cores"):
        result = fit(cores=2, schedule=lambda model: log.write("built") and model.schedule())
    assert result.posterior.equals(fit(cores=2).posterior)


def test_workers_follow_a_change_of_truncation(monkeypatch):
    model = bnpts.Mixture(bnpts.DirichletSticks(0.3), designs.normal())
    settings = {"cores": 2, "chains": 4, "warmup": 300, "draws": 20, "seed": 1, "progress": False}
    monkeypatch.setattr("bnpts.fitting.batches.SLOW_TABLE", 0)
    settings["schedule"] = whoami
    shared = bnpts.fit(model, designs.table(), callbacks=[processes := Processes()], **settings)
    assert len(processes.seen) == 2
    monkeypatch.setattr(memory, "WORKER_BYTES", 10**15)
    assert shared.settings.truncation != 32
    assert bnpts.fit(model, designs.table(), **settings).posterior.equals(shared.posterior)
