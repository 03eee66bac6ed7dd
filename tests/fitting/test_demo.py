import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import demo


@pytest.mark.slow
def test_the_demo_converges_and_streams(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    demo.main()
    printed = capsys.readouterr().out
    assert "Converged" in printed
    assert "tensorboard --logdir runs" in printed
    (run,) = (tmp_path / "runs").iterdir()
    assert EventAccumulator(str(run)).Reload().Scalars("0 overview/worst R-hat")[-1].value < 1.01
