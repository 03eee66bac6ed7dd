import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bnpts
from bnpts.fitting import batches, folder
from bnpts.fitting.checkpoints import CHECKPOINT, Checkpoints
from bnpts.fitting.plan import make_plan
from bnpts.fitting.start import start
from tests import designs

SETTINGS = {"unit": "unit", "time": "time", "chains": 4, "thin": 1, "seed": 1, "progress": False}


def fit(name="dp var", data=None, **options):
    data = designs.table_for(name) if data is None else data
    settings = SETTINGS | {"warmup": 20, "draws": 30} | options
    return bnpts.fit(designs.MODELS[name](), data, **settings)


def assert_same(result, expected):
    assert result.posterior.equals(expected.posterior)
    assert all(x.equal(expected.parameters[name]) for name, x in result.parameters.items())
    assert result.settings == expected.settings


class Stop(bnpts.Callback):
    def __init__(self, sweeps, error=KeyboardInterrupt):
        self.sweeps, self.error = sweeps, error

    def on_chunk(self, progress):
        if progress.sweeps >= self.sweeps:
            raise self.error


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr("bnpts.fitting.run.CHUNK", 10)
    monkeypatch.setattr("bnpts.monitor.tensorboard.TensorBoard._picture", lambda *_: None)


@pytest.mark.parametrize("name", designs.MAIN_OR_SLOW)
def test_ctrl_c_returns_the_draws_so_far_and_resume_the_rest(name, tmp_path, short_chunks):
    with pytest.warns(bnpts.ConvergenceWarning, match="interrupted after 10 sweeps"):
        part = fit(name, out=tmp_path, callbacks=[Stop(40)])
    whole = fit(name)
    assert part.posterior.equals(whole.posterior.isel(draw=slice(10)))
    assert bnpts.load(tmp_path).settings.interrupted
    resumed = bnpts.resume(tmp_path, progress=False)
    assert_same(resumed, whole)
    assert resumed.statistics.equals(whole.statistics)
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("0 overview/clusters in use")
    assert [event.step for event in events] == [10, 20, 30, 40, 50]


def test_a_run_resumes_from_warm_up_and_from_before_any_checkpoint(tmp_path, short_chunks):
    options = {"name": "density", "init": {"psi": [0.1, 0.2, 0.3, 0.4]}}
    with pytest.raises(KeyboardInterrupt):
        fit(out=tmp_path, callbacks=[Stop(20)], **options)
    with pytest.raises(bnpts.InputError, match="not finished: use `resume`"):
        bnpts.load(tmp_path)
    assert_same(bnpts.resume(tmp_path, progress=False), whole := fit(**options))
    (tmp_path / CHECKPOINT).write_bytes(b"half")
    with pytest.raises(bnpts.InputError, match="damaged. Remove it"):
        bnpts.resume(tmp_path)
    (tmp_path / CHECKPOINT).unlink()
    assert_same(bnpts.resume(tmp_path, progress=False), whole)


def test_a_finished_run_is_extended(tmp_path):
    fit(out=tmp_path)
    assert_same(bnpts.resume(tmp_path, draws=70, progress=False), longer := fit(draws=70))
    assert_same(bnpts.resume(tmp_path, progress=False), longer)
    with pytest.raises(bnpts.InputError, match="already has 70 draws"):
        bnpts.resume(tmp_path, draws=50)
    assert not longer.converged
    assert bnpts.resume(tmp_path, converge=True, progress=False).converged


def test_a_full_disk_loses_only_what_followed_the_last_checkpoint(
    tmp_path, monkeypatch, short_chunks
):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    class Fill(bnpts.Callback):
        def on_chunk(self, progress):
            if progress.sweeps == 40:
                patch.setattr("os.fsync", full)

    monkeypatch.setattr(Checkpoints, "offer", Checkpoints.write)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space.*checkpoint.pt"):
        fit(out=tmp_path, callbacks=[Fill()])
    assert Checkpoints(tmp_path).read()["batches"][0]["sweeps"] == 30
    assert_same(bnpts.resume(tmp_path, progress=False), fit())


@pytest.mark.parametrize("changed", ["table.csv", "edges.csv"])
def test_changed_data_are_refused(changed, tmp_path):
    designs.table().to_csv(tmp_path / "table.csv", index=False)
    designs.EDGES.to_csv(tmp_path / "edges.csv", index=False)
    effects = [bnpts.LerouxCAR(tmp_path / "edges.csv")]
    model = bnpts.Mixture(designs.latent(), designs.poisson(), effects)
    options = SETTINGS | {"warmup": 5, "draws": 5, "out": tmp_path / "run"}
    first = bnpts.fit(model, tmp_path / "table.csv", **options)
    (tmp_path / changed).write_text((tmp_path / changed).read_text().replace("\na,", "\nf,", 1))
    with pytest.raises(bnpts.InputError, match=f"{changed}' changed since"):
        bnpts.resume(tmp_path / "run")
    assert_same(bnpts.resume(tmp_path / "run", saved_data=True, progress=False), first)
    (tmp_path / changed).unlink()
    assert_same(bnpts.resume(tmp_path / "run", progress=False), first)


def test_another_schedule_or_a_second_fit_is_refused(tmp_path):
    fit(out=tmp_path, schedule=lambda model: model.schedule().without("split-merge"))
    with pytest.raises(bnpts.InputError, match="own `schedule`"):
        bnpts.resume(tmp_path)
    with pytest.raises(bnpts.InputError, match="holds a run. Use `resume`"):
        fit(out=tmp_path)


def test_two_processes_cannot_write_one_folder(tmp_path):
    class Intrude(bnpts.Callback):
        def open(self):
            command = [sys.executable, "-m", "bnpts", "resume", tmp_path]
            self.second = subprocess.run(command, capture_output=True, text=True)

    fit(out=tmp_path, callbacks=[intruder := Intrude()])
    assert intruder.second.returncode == 2
    assert "Another process is writing" in intruder.second.stderr


def test_any_executor_gives_the_draws_of_local_cores():
    with ThreadPoolExecutor(3) as threads:
        assert_same(fit("varx", executor=threads, cores=2), fit("varx", cores=2))


def test_a_workers_own_device_gets_new_and_repeatable_random_numbers():
    model = designs.bound("dp var")
    plan = make_plan(model, "cuda", 4, 2, 100, remote=True)
    assert (plan.device, plan.worker_device, plan.batches) == (torch.device("cpu"), "cuda", [2, 2])
    plan = type(plan)(**vars(plan) | {"worker_device": "cpu"})

    def chunks():
        with ThreadPoolExecutor(1) as threads:
            run = batches.Batches(model, bnpts.Mixture.schedule, plan, threads)
            run.load(start(model, plan, 1, {}))
            first, state = run.run(3, 1, False), run.first.state
            run.run(3, 1, False)
            return first.draws["alpha"], state, run.first.generator.get_state()

    (one, _, generator), (two, _, again) = chunks(), chunks()
    assert one.equal(two)
    assert generator.equal(again)
    assert not generator.equal(start(model, plan, 1, {})[0].generator.get_state())


def growing():
    """Its truncation changes, its draws are thinned, it has two batches and it stops by itself."""
    model = bnpts.Mixture(bnpts.DirichletSticks(0.3), designs.normal())
    return model, designs.table(), SETTINGS | {"cores": 2, "warmup": 300}


def victim(out, fatal_write):
    """It checkpoints after every chunk, and is killed in the middle of one of its writes."""
    import os

    def fsync(descriptor):
        if next(writes) == fatal_write:
            os.ftruncate(descriptor, 1000)
            os.kill(os.getpid(), signal.SIGKILL)

    class Slow(bnpts.Callback):
        def on_chunk(self, progress):
            time.sleep(0.3)

    writes, os.fsync = iter(range(10**6)), fsync
    Checkpoints.offer = Checkpoints.write
    model, table, settings = growing()
    print(flush=True)
    if (Path(out) / folder.SETUP).exists():
        bnpts.resume(out, callbacks=[Slow()], progress=False)
    else:
        bnpts.fit(model, table, out=out, callbacks=[Slow()], **settings)


@pytest.mark.slow
def test_a_run_killed_at_any_moment_resumes_to_the_same_draws(tmp_path):
    chance, kills = random.Random(0), 0
    for fatal_write in [0, 1, -1, 2, -1, -1, 1, -1, -1]:
        code = f"from tests.fitting.test_resume import *; victim({str(tmp_path)!r}, {fatal_write})"
        with subprocess.Popen(
            [sys.executable, "-c", code], stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
        ) as process:
            process.stdout.readline()
            if fatal_write < 0:
                time.sleep(chance.uniform(0.2, 3))
                process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
    assert kills >= 6
    model, table, settings = growing()
    assert_same(bnpts.resume(tmp_path, progress=False), bnpts.fit(model, table, **settings))
    assert not list(tmp_path.glob(".saving-*"))
