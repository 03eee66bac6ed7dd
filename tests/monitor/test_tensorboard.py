import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bnpts
from tests import designs


def fit(**options):
    model = designs.MODELS["disease"]()
    settings = {"unit": "unit", "time": "time", "warmup": 100, "draws": 200, "seed": 1, "chains": 4}
    return bnpts.fit(model, designs.table(), **settings | options)


def test_events_are_live_and_readable_and_leave_the_draws_alone(tmp_path, capsys):
    seen_live = []

    class Peek(bnpts.Callback):
        def on_chunk(self, progress):
            seen_live.append(len(EventAccumulator(str(tmp_path)).Reload().Scalars("trace/psi")))

    result = fit(out=tmp_path, callbacks=[Peek()])
    assert seen_live == [1, 2, 3]
    events = EventAccumulator(str(tmp_path)).Reload()
    tags = events.Tags()
    assert {
        *("R-hat/alpha", "ESS/tau2", "acceptance/swap labels", "particle ESS/paths"),
        *("path renewal/paths", "0 overview/clusters in use", "clusters/headroom"),
        "throughput/sweeps per second",
    } <= set(tags["scalars"])
    assert "spread over chains/rho" in tags["histograms"]
    assert events.Images("0 overview/current fit")[-1].step == 300
    assert events.Scalars("trace/psi")[-1].value == pytest.approx(
        result.posterior.psi[:, -1].mean()
    )
    assert events.Scalars("R-hat/psi")[-1].value == pytest.approx(result.summary().r_hat["psi"])
    assert len(list(tmp_path.glob("**/events.*"))) == 1
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("warm-up", "sampling", "worst R-hat", "smallest ESS"))
    assert result.posterior.equals(fit(progress=False).posterior)


def test_a_used_folder_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(bnpts.InputError, match="is not empty"):
        fit(out=tmp_path)
