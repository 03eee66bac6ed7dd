"""Equal draws do not show who did the work, or that it was not done twice. These do."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import bnpts
from tests import designs


def fit(**options):
    settings = {"warmup": 20, "draws": 30, "thin": 1, "chains": 4, "seed": 1, "progress": False}
    model = bnpts.Mixture(designs.dp(), designs.normal())
    return bnpts.fit(model, designs.table(), **settings | options)


class Sweeps(bnpts.Callback):
    def __init__(self, stop=None):
        self.seen, self.stop = [], stop

    def on_chunk(self, progress):
        self.seen.append(progress.sweeps)
        if progress.sweeps == self.stop:
            raise KeyboardInterrupt


def test_resuming_repeats_no_sweep_that_was_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("bnpts.fitting.run.CHUNK", 10)
    monkeypatch.setattr("bnpts.monitor.tensorboard.TensorBoard._picture", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        fit(out=tmp_path, callbacks=[Sweeps(stop=20)])
    bnpts.resume(tmp_path, callbacks=[rest := Sweeps()], progress=False)
    bnpts.resume(tmp_path, draws=40, callbacks=[more := Sweeps()], progress=False)
    assert (rest.seen, more.seen) == ([20, 30, 40, 50], [60])


def test_an_executor_runs_every_sweep():
    def named(state, generator):
        assert threading.current_thread().name.startswith("given")
        return bnpts.Move({})

    with ThreadPoolExecutor(1, "given") as pool:
        result = fit(executor=pool, schedule=lambda m: m.schedule().add(bnpts.Step("who", named)))
    assert result.settings.draws == 30
