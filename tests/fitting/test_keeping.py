"""Whatever becomes of a checkpoint, a worker or the disk, no draws are lost."""

import errno
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch
from torch.utils._pytree import tree_leaves

import bnpts
from bnpts.fitting.checkpoints import CHECKPOINT, Checkpoints
from bnpts.fitting.folder import locked
from tests import designs
from tests.fitting.test_resume import Stop, assert_same

pytestmark = pytest.mark.filterwarnings("error::bnpts.NotSavedWarning")


@pytest.fixture(autouse=True)
def _short_chunks(monkeypatch):
    monkeypatch.setattr("bnpts.fitting.run.CHUNK", 5)
    monkeypatch.setattr("bnpts.monitor.tensorboard.TensorBoard.on_chunk", lambda *_: None)


def fit(**options):
    model = bnpts.Mixture(bnpts.DirichletSticks(), designs.normal())
    settings = {"chains": 2, "warmup": 5, "draws": 10, "seed": 1, "progress": False}
    return bnpts.fit(model, designs.table(), **settings | options)


def resume(folder, **options):
    return bnpts.resume(folder, progress=False, **options)


@pytest.fixture
def extended(tmp_path):
    """A run of 10 draws that was extended to 30, and its checkpoint at 10."""
    fit(out=tmp_path / "run")
    shutil.copy(tmp_path / "run" / CHECKPOINT, tmp_path)
    resume(tmp_path / "run", draws=30)
    return tmp_path / "run"


@pytest.fixture(params=["missing", "stale"])
def behind(request, extended):
    (extended / CHECKPOINT).unlink()
    if request.param == "stale":
        shutil.copy(extended.parent / CHECKPOINT, extended)
    return extended


class GrowOnce(bnpts.Callback):
    """The next draws crowd the truncation."""

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        monkeypatch.setattr("bnpts.fitting.run.CROWDED", -1)

    def on_chunk(self, progress):
        self.monkeypatch.setattr("bnpts.fitting.run.CROWDED", 1)


def test_a_result_outlives_its_checkpoint(behind):
    content = (behind / "result.nc").read_bytes()
    assert resume(behind).settings.draws == 30
    with pytest.raises(bnpts.InputError, match="already has 30 draws"):
        resume(behind, draws=20)
    with pytest.warns(UserWarning, match="keeps its result of 30"):
        assert resume(behind, draws=40, callbacks=[Stop(25)]).settings.draws == 15
    assert (behind / "result.nc").read_bytes() == content
    resume(behind)
    assert bnpts.load(behind).posterior.equals(fit(draws=40).posterior)
    assert not (behind / "earlier").exists()


def test_an_interrupted_extension_without_its_checkpoint_asks_how_far_to_go(extended):
    resume(extended, draws=100, callbacks=[Stop(45)])
    (extended / CHECKPOINT).unlink()
    with pytest.raises(bnpts.InputError, match="interrupted at 35 draws.*give `draws`"):
        resume(extended)
    assert resume(extended, draws=40).posterior.equals(fit(draws=40).posterior)


@pytest.mark.parametrize("sweeps", [45, 60])
def test_an_extension_that_starts_again_keeps_the_result_it_had(sweeps, extended, monkeypatch):
    """Ctrl-C comes in the new warm-up, or after fewer new draws than the old."""
    before = bnpts.load(extended)
    outcome = pytest.raises(KeyboardInterrupt) if sweeps == 45 else pytest.warns(match="keeps its")
    with outcome:
        resume(extended, draws=35, callbacks=[GrowOnce(monkeypatch), Stop(sweeps)])
    assert_same(bnpts.load(extended), before)
    with pytest.raises(bnpts.InputError, match="already has 30 draws"):
        resume(extended, draws=20)
    with pytest.warns(UserWarning, match="do not begin with the saved ones"):
        after = resume(extended)
    assert (after.settings.draws, after.settings.interrupted) == (35, False)
    assert after.settings.truncation > before.settings.truncation
    assert_same(bnpts.load(extended), after)
    assert_same(bnpts.load(extended / "earlier" / "1"), before)


@pytest.mark.parametrize("restart", [False, True])
def test_converging_never_leaves_fewer_draws(restart, extended, monkeypatch):
    """Neither by thinning a full trace, nor by converging soon after a new start."""
    monkeypatch.setattr("bnpts.fitting.memory.KEPT_DRAWS", 100 if restart else 30)
    monkeypatch.setattr("bnpts.monitor.convergence.FIRST_CHECK", 10)
    diagnosis = bnpts.load(extended).diagnosis.assign(status="ok")
    monkeypatch.setattr("bnpts.monitor.convergence.diagnose", lambda *_: diagnosis)
    result = resume(extended, converge=True, callbacks=[GrowOnce(monkeypatch)] if restart else [])
    assert 30 <= result.settings.draws <= 40
    assert_same(bnpts.load(extended), result)


def test_a_damaged_result_is_made_again_from_the_checkpoint(extended):
    before = bnpts.load(extended)
    (extended / "result.nc").write_bytes(b"half")
    with pytest.warns(UserWarning, match="earlier"):
        resume(extended)
    assert_same(bnpts.load(extended), before)


def test_a_checkpoint_is_read_exactly_or_called_damaged(tmp_path):
    fit(out=tmp_path)
    checkpoints = Checkpoints(tmp_path)
    content, expected = checkpoints.path.read_bytes(), tree_leaves(checkpoints.read())
    index = content.index(b"PK\x01\x02")  # the archive's own, which no checksum covers
    places = [*range(index, index + 350), *np.random.default_rng(0).choice(len(content), 50)]
    flipped = [content[:i] + bytes([content[i] ^ 0x1F]) + content[i + 1 :] for i in places]
    for damaged in [b"", content[:-30], content[len(content) // 2 :], *flipped]:
        checkpoints.path.write_bytes(damaged)
        try:
            found = tree_leaves(checkpoints.read())
        except bnpts.InputError as error:
            assert "is damaged. Remove it" in str(error)  # noqa: PT017
        else:
            assert all(map(np.array_equal, found, expected))
    torch.save({"weights": torch.ones(2)}, checkpoints.path)
    with pytest.raises(bnpts.InputError, match="is damaged"):
        resume(tmp_path)


def test_another_runs_checkpoint_is_refused(extended, tmp_path):
    fit(out=tmp_path / "other", seed=2)
    shutil.copy(extended / CHECKPOINT, tmp_path / "other")
    with pytest.raises(bnpts.InputError, match="belongs to another run"):
        resume(tmp_path / "other")


def test_draws_that_cannot_be_saved_are_returned_and_saved_by_resume(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    class Fill(bnpts.Callback):
        def on_chunk(self, progress):
            patch.setattr("os.fsync", full)

    monkeypatch.setattr("bnpts.fitting.checkpoints.LEAST_INTERVAL", 1e9)
    with monkeypatch.context() as patch, pytest.warns(bnpts.NotSavedWarning, match="No space"):
        result = fit(out=tmp_path, callbacks=[Fill()])
    resume(tmp_path)
    assert_same(bnpts.load(tmp_path), result)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_has_one_writer(code, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    fit(out=tmp_path)
    with locked(tmp_path), pytest.raises(bnpts.InputError, match="remove .*lock-held"):
        resume(tmp_path)
    assert resume(tmp_path, draws=15).settings.draws == 15


def test_a_run_goes_on_to_the_same_draws_when_a_worker_is_killed(monkeypatch):
    class Kill(bnpts.Callback):
        def on_chunk(self, progress):
            for child in set(psutil.Process().children()) - others:
                if "LokyProcess" in " ".join(child.cmdline()):
                    child.send_signal(signal.SIGKILL)

    others = set(psutil.Process().children())
    monkeypatch.setattr("bnpts.fitting.batches.SLOW_TABLE", 0)  # wait for the worker
    with pytest.warns(UserWarning, match="worker was killed"):
        result = fit(cores=2, callbacks=[Kill()])
    monkeypatch.setattr("bnpts.fitting.memory.WORKER_BYTES", 10**15)
    assert_same(result, fit(cores=2))


def test_an_executor_that_fails_says_how_to_go_on(tmp_path):
    class ShutDown(bnpts.Callback):
        def on_chunk(self, progress):
            threads.shutdown()

    threads = ThreadPoolExecutor(1)
    with pytest.raises(bnpts.SamplingError, match="after shutdown. `resume` goes on"):
        fit(out=tmp_path, cores=1, executor=threads, callbacks=[ShutDown()])
    assert_same(resume(tmp_path), fit(cores=1))
    with pytest.raises(bnpts.SamplingError, match="Fit again .* with `out`"):
        fit(executor=threads)


def test_a_steps_own_error_is_not_blamed_on_the_executor():
    def steps(model):
        return model.schedule().add(bnpts.Step("bad", lambda *_: 1 / 0), before="swap labels")

    with ThreadPoolExecutor(1) as threads, pytest.raises(ZeroDivisionError):
        fit(executor=threads, schedule=steps)
