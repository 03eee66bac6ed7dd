import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bnpts
from bnpts.app.cli import main
from tests import designs

CONFIGS = Path(__file__).parents[2] / "configs"
SHORT = ["warmup=20", "--draws", "20", "--chains=2", "thin=1", "progress=false"]
OWN = """
import bnpts

class Persistent(bnpts.AR1):
    def __init__(self, memory: float):
        super().__init__(1 - 1 / memory)

def steps(model):
    return model.schedule().without("split-merge")
"""


@pytest.fixture(autouse=True)
def _leave_the_process_as_it_was(monkeypatch, tmp_path):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("warnings.formatwarning", None)
    monkeypatch.setattr("threading.excepthook", None)
    monkeypatch.chdir(tmp_path)


def run(*words):
    return main([str(word) for word in words])


def shell(*words, **options):
    command = [sys.executable, "-m", "bnpts", *words]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "clinic"
    overrides = {"warmup": 20, "draws": 20, "chains": 2, "thin": 1, "progress": False}
    bnpts.Config.read(CONFIGS / "glaucoma.yaml", overrides).fit(out)
    return out


def test_help_and_version_need_no_heavy_library():
    check = (
        "from bnpts.app import cli; import sys; cli._parser(); assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
    assert shell("--version").stdout.startswith("bnpts 0.")


def test_the_commands_answer_as_python_does(clinic, capsys):
    result = bnpts.load(clinic)
    assert run("summary", clinic) == 0
    assert capsys.readouterr().out.strip() == repr(result.summary())
    assert run("predict", clinic, "--horizon", 2, "--out", "ahead.csv") == 0
    assert pd.read_csv("ahead.csv")["median"].tolist() == pytest.approx(
        result.forecast(2)["median"]
    )
    assert run("predict", clinic, "--response", "md", "--change", -1) == 0
    shown = capsys.readouterr()
    assert "within_1" in shown.out
    assert "converged" in shown.err.lower()
    assert run("report", clinic, "--out", "page.html") == 0
    assert "Can this fit be trusted" in Path("page.html").read_text()

    simpler = "model.weights=DirichletSticks(truncation=1)"
    assert run("fit", "--config", CONFIGS / "glaucoma.yaml", "--out", "one", simpler, *SHORT) == 0
    assert run("resume", "one", "--draws", 30) == 0
    assert bnpts.load("one").settings.draws == 30
    assert run("compare", clinic, "one", "--out", "ranks.csv") == 0
    assert set(pd.read_csv("ranks.csv").model) == {str(clinic), "one"}


@pytest.mark.slow
def test_resume_writes_tables_and_a_report_only_for_a_new_result():
    assert run("fit", "--config", CONFIGS / "dose.yaml", "--out", "run", *SHORT) == 0
    names = ["report.html", "tables/summary.csv"]
    for name in names:
        Path("run", name).write_text("mine")
    assert run("resume", "run") == 0
    assert {Path("run", name).read_text() for name in names} == {"mine"}
    assert run("resume", "run", "--draws", 25) == 0
    assert {Path("run/earlier/1", name).read_text() for name in names} == {"mine"}
    expected = bnpts.load("run").summary()["mean"].tolist()
    assert pd.read_csv("run/tables/summary.csv")["mean"].tolist() == pytest.approx(expected)


def test_every_path_may_start_at_home_and_a_new_report_keeps_its_options(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    designs.table().to_csv(home / "t.csv", index=False)
    square = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]]}
    features = [{"properties": {"code": area}, "geometry": square} for area in "abcdefg"]
    (home / "a.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    model = "Mixture(DirichletSticks(truncation=3), PoissonKernel('cases', 'people'))"
    (home / "c.yaml").write_text(f"data: ~/t.csv\nunit: unit\ntime: time\nmodel: {model}")
    assert run("fit", "--config=~/c.yaml", "--out=~/run", *SHORT) == 0
    assert run("predict", "~/run", "--out=~/ahead.csv") == 0
    assert run("predict", "~/run", "--out=~/ahead.csv") == 2
    assert "A map of relative risk" not in (home / "run/report.html").read_text()
    assert run("report", "~/run", "--geojson=~/a.json", "--key", "code", "--unit", "a") == 0
    assert run("resume", "~/run", "--draws", 25) == 0
    assert "A map of relative risk" in (home / "run/report.html").read_text()
    assert bnpts.load(bnpts.load("~/run").save("~/copy.nc")).settings.draws == 25
    (home / "t.csv").write_text("changed")
    assert run("resume", "~/run") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_simulated_table_can_be_fitted():
    config = ["--config", CONFIGS / "dose.yaml"]
    assert run("simulate", *config, "--out", "fake.csv", "model.kernel.base.mean=-50") == 0
    assert run("fit", *config, "--out", "run", "data=fake.csv", *SHORT) == 0
    assert bnpts.load("run").fitted()["mean"].median() < -10


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "--config", "none.yaml", "--out", "x"], "no config file"),
        (["fit", "--config", CONFIGS / "dose.yaml"], "--out DIR"),
        (["fit", "--config", CONFIGS / "dose.yaml", "--out", "x", "sed=1"], "Did you mean 'seed'"),
        (["fit", "--config", CONFIGS / "dose.yaml", "--out", "x", "seed"], "`key=value`"),
        (["fit", "--config", CONFIGS / "dose.yaml", "--out", "x", "data=no.csv"], "no.csv"),
        (["fit", "--config", CONFIGS / "dose.yaml", "--out", "x", "draws=many"], "whole number"),
        (["sweep", "--config", CONFIGS / "dose.yaml", "--out", "x"], "needs a `space`"),
        (["simulate", "--config", CONFIGS / "dose.yaml", "--out", CONFIGS / "dose.yaml"], "exists"),
        (["summary", "x"], "no saved result"),
        (["resume", "x"], "no run to resume"),
    ],
)
def test_a_mistake_gets_one_line(words, message, capsys):
    assert run(*words) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("x").exists()


@pytest.mark.slow
def test_a_users_own_module_runs_from_a_config_and_is_imported_only_when_named():
    Path("mine.py").write_text(OWN)
    words = ["--config", CONFIGS / "dose.yaml", "model.weights.process=mine.Persistent(4)"]
    assert run("fit", "--out", "run", "schedule=mine.steps", *words, *SHORT) == 0
    assert run("resume", "run", "--schedule", "mine.steps") == 0
    assert bnpts.load("run").priors["psi"] == "0.75"
    assert "`--import mine`" in shell("summary", "run").stderr
    assert shell("summary", "run", "--import", "mine").returncode == 0


@pytest.mark.slow
def test_ctrl_c_saves_the_draws_so_far():
    words = ["fit", "--config", CONFIGS / "dose.yaml", "--out", "run", "warmup=100", "draws=100000"]
    command = [sys.executable, "-m", "bnpts", *words, "chains=2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "worst R-hat" in line)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "bnpts resume" in rest
    assert "Traceback" not in rest
    assert 100 <= bnpts.load("run").settings.draws < 100_000
