import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from werkzeug.test import Client as Browser

import bnpts
from bnpts.app.space import points
from tests import designs

ALPHA = "model.weights.alpha"


def config(**changes):
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=3), designs.normal())
    settings = {"unit": "unit", "time": "time", "warmup": 20, "draws": 20, "chains": 2}
    return {"model": model, "data": designs.table()} | settings | changes


class Counting(ThreadPoolExecutor):
    calls = 0

    def submit(self, *call):
        self.calls += 1
        return super().submit(*call)


def sweep(out, space, base=None, **options):
    with Counting(1) as threads:
        table = bnpts.sweep(base or config(), space, out=out, executor=threads, **options)
    return table, threads.calls


class Board:
    """A TensorBoard that stays open. A call reloads it, and gives the rows of its HParams table."""

    def __init__(self, folder):
        self.folder, self.runs = str(folder), EventMultiplexer()
        plugin = HParamsPlugin(TBContext(data_provider=MultiplexerDataProvider(self.runs, folder)))
        self.browser = Browser(plugin.get_plugin_apps()["/session_groups"])

    def __call__(self):
        self.runs.AddRunsFromDirectory(self.folder).Reload()
        request = {"allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"], "sliceSize": 100}
        groups = self.browser.post(json=request).json["sessionGroups"]
        return {group["name"]: group["hparams"] for group in groups}

    def statuses(self):
        return [row["status"] for row in self().values()]


class Losing(ThreadPoolExecutor):
    def submit(self, *call):
        return super().submit(lambda: 1 / 0)


def test_trials_are_ranked_and_only_missing_ones_run_again(tmp_path):
    table, calls = sweep(tmp_path, {ALPHA: [0.1, -1, "Gamma(2, 2)"]})
    assert calls == 2
    assert table.lpml.iloc[0] > table.lpml.iloc[1]
    assert "alpha must lie above 0" in table.error.iloc[2]
    best = bnpts.load(tmp_path / table.trial.iloc[0])
    assert table.lpml.iloc[0] == pytest.approx(best.scores().estimate["LPML"])
    assert table.r_hat.iloc[0] == best.diagnosis.r_hat.max()
    assert pd.read_csv(tmp_path / "sweep.csv").trial.tolist() == table.trial.tolist()

    shown = {name.split("/")[0]: row["weights.alpha"] for name, row in Board(tmp_path)().items()}
    assert shown == dict(zip(table.trial, table[ALPHA], strict=True))

    more, calls = sweep(tmp_path, {ALPHA: [5, 0.1, "Gamma(2, 2)"]})
    assert calls == 1
    assert set(table.lpml.dropna()) < set(more.lpml)
    changed = config(data=designs.table().eval("y = 2 * y"))
    assert sweep(tmp_path, {ALPHA: [5]}, changed)[1] == 1


def test_a_trial_whose_worker_was_lost_is_run_again(tmp_path):
    lost = bnpts.sweep(config(), {ALPHA: [1]}, out=tmp_path, executor=Losing(1))
    assert "ZeroDivisionError" in lost.error.item()
    board = Board(tmp_path)
    assert board.statuses() == ["failed"]
    assert bnpts.sweep(config(), {ALPHA: [1]}, out=tmp_path).error.isna().all()
    assert board.statuses() == Board(tmp_path).statuses() == ["not converged"]
    assert not (tmp_path / "earlier").exists()


def test_a_trial_whose_data_were_missing_leaves_no_failure_behind(tmp_path):
    base, out = config(data=tmp_path / "table.csv"), tmp_path / "out"
    sweep(out, {ALPHA: [1]}, base)
    board = Board(out)
    assert board.statuses() == ["failed"]
    designs.table().to_csv(tmp_path / "table.csv", index=False)
    sweep(out, {ALPHA: [1]}, base)
    assert board.statuses() == ["not converged"]


@pytest.mark.parametrize("lost", [[], ["setup.nc"]])
def test_a_trial_that_is_run_again_keeps_the_result_it_had(lost, tmp_path):
    folder = tmp_path / sweep(tmp_path, {ALPHA: [1]})[0].trial.item()
    bnpts.resume(folder, draws=30, progress=False)
    (folder / "trial.json").write_text('{"figures": {"err')
    for name in lost:
        (folder / name).unlink()
    assert sweep(tmp_path, {ALPHA: [1]})[0].error.isna().all()
    assert bnpts.load(tmp_path / "earlier" / "1" / folder.name).settings.draws == 30
    assert len(Board(tmp_path)()) == 1


def test_an_executor_that_refuses_work_fails_the_trials_and_not_the_sweep(tmp_path):
    (threads := ThreadPoolExecutor(1)).shutdown()
    table = bnpts.sweep(config(), {ALPHA: [1, 2]}, out=tmp_path, executor=threads)
    assert table.error.str.contains("after shutdown").tolist() == [True, True]


def test_a_held_out_score_is_that_of_a_backtest(tmp_path):
    table, _ = sweep(tmp_path, {"model.effects": [[bnpts.Regression("x")]]}, horizon=1)
    model = bnpts.Mixture(config()["model"].weights, designs.normal(), [bnpts.Regression("x")])
    held = bnpts.backtest(**config(model=model, seed=0, cores=1, progress=False), horizon=1)
    assert table.crps.item() == held.scores.crps["model"]
    assert table["model.effects"].item() == "[Regression(x)]"


def test_scores_of_different_data_are_not_ranked_together(tmp_path):
    table, _ = sweep(tmp_path, {"model.kernel.response": ["x", "y"]})
    assert table.index.tolist() == [(1, 1), (2, 1)]


def test_a_misspelt_key_stops_the_sweep_before_it_starts(tmp_path):
    with pytest.raises(bnpts.InputError, match="Did you mean 'alpha'"):
        sweep(tmp_path / "out", {"model.weights.alfa": [1]})
    assert not (tmp_path / "out").exists()


def test_random_points_follow_their_distribution_and_extend():
    space = {"a": "LogUniform(0.01, 100)", "b": ["x", "y"], "c": "Grid(2, 8, 4)"}
    many = pd.DataFrame(points(space, 400, 0))
    assert 0.4 < (many.a < 1).mean() < 0.6
    assert set(many.c) == {2, 4, 6, 8}
    assert points(space, 5, 0) == many.head().to_dict("records")
    assert len({str(point) for point in points({"a": [1, 2], "b": [1, 2]}, 9, 0)}) == 4
    with pytest.raises(bnpts.InputError, match="limit is 10,000"):
        points(dict.fromkeys("abcdefghij", range(10)), None, 0)


def fatal_once(mark):
    """A callback that kills its process when it first sees three components."""

    class Fatal(bnpts.Callback):
        def on_chunk(self, progress):
            three = progress.state["locations"].shape[1] == 3
            if progress.phase == "sampling" and three and not os.path.exists(mark):  # noqa: PTH110
                open(mark, "w").close()  # noqa: PTH123
                os.kill(os.getpid(), 9)

    return Fatal()


SPACE = {"model.weights.truncation": [2, 3, 4, 5]}


def without_timing(table):
    return table.drop(columns="seconds")


@pytest.mark.slow
def test_a_trial_outlives_one_killed_worker_and_fails_alone_with_the_second(tmp_path):
    twice = [fatal_once(str(tmp_path / name)) for name in ("first", "second")]
    first = bnpts.sweep(config(callbacks=twice), SPACE, out=tmp_path / "local", workers=2)
    assert first.error.notna().tolist() == [False, False, False, True]
    assert "Run the sweep again" in first.error.iloc[-1]
    base = config(callbacks=[fatal_once(str(tmp_path / "third"))])
    again = bnpts.sweep(base, SPACE, out=tmp_path / "local", workers=2)
    assert set(first.seconds.dropna()) < set(again.seconds)
    assert without_timing(again).equals(without_timing(sweep(tmp_path / "threads", SPACE)[0]))


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, on loopback."""
    from distributed import Client

    dask, file = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--scheduler-file", file, "--dashboard-address", "127.0.0.1:0"]
    worker = [dask, "worker", *shared, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
    with ExitStack() as stack:
        for command in ([dask, "scheduler", *shared, "--port", "0"], worker, worker):
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
        client = stack.enter_context(Client(scheduler_file=str(file), timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.mark.slow
def test_a_dask_cluster_gives_the_local_results_though_a_worker_is_killed(cluster, tmp_path):
    executor, data = cluster.get_executor(pure=False), tmp_path / "table.csv"
    one = config(seed=3, cores=2, chains=4, progress=False)
    assert bnpts.fit(**one, executor=executor).posterior.equals(bnpts.fit(**one).posterior)

    class Withdraw(Counting):
        """The file goes once the last trial is prepared, and only then may any start."""

        def submit(self, function, job, folder):
            assert folder is None
            self.calls += 1
            if self.calls == 4:
                data.unlink()
            return ThreadPoolExecutor.submit(self, self.forward, function, job)

        def forward(self, function, job):
            while data.exists():
                time.sleep(0.05)
            return executor.submit(function, job, None).result()

    designs.table().to_csv(data, index=False)
    local = bnpts.sweep(config(data=data), SPACE, out=tmp_path / "local", workers=1)
    base = config(data=data, callbacks=[fatal_once(str(tmp_path / "killed"))])
    remote = bnpts.sweep(base, SPACE, out=tmp_path / "remote", executor=Withdraw(4))
    assert len(cluster.nthreads()) == 1
    assert without_timing(remote).equals(without_timing(local))
    for trial in local.trial:
        results = [bnpts.load(tmp_path / place / trial) for place in ("local", "remote")]
        assert results[0].posterior.equals(results[1].posterior)
        assert "figures" in json.loads((tmp_path / "remote" / trial / "trial.json").read_text())
