import math
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.distributions import Gamma

import bnpts
from bnpts import Config, InputError, examples
from bnpts.modules.scalar import Prior
from tests import designs

CONFIGS = Path(__file__).parents[2] / "configs"
SHORT = {"warmup": 20, "draws": 10, "chains": 2, "thin": 1, "seed": 1, "progress": False}


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_each_config_runs_as_it_is_and_fills_its_folder(path, tmp_path):
    result = Config.read(path, SHORT | {"seed": None}).fit(tmp_path)
    assert np.isfinite(result.summary()["mean"]).all()
    for name in (
        "result.nc",
        "report.html",
        "tables/summary.csv",
        "tables/clusters.csv",
        "events*",
    ):
        assert any(tmp_path.glob(name))
    assert Config.read(tmp_path / "config.yaml").fit().posterior.equals(result.posterior)


def test_python_and_a_config_give_the_same_draws():
    model = bnpts.Mixture(
        bnpts.LatentSticks(bnpts.AR1(0.9), bnpts.BetaPIT(Gamma(0.3, 0.1))),
        bnpts.NormalKernel("log_count", bnpts.NormalGamma(rate=1e-2)),
        [bnpts.Regression("np.log(ctx) + C(gm_csf)", by_time=True)],
    )
    overrides = {
        "model.weights.process.psi": 0.9,
        "model.weights.transform.alpha": "Gamma(0.3, rate=0.1)",
        "model.kernel.base.rate": 1e-2,
        "model.effects.Regression.formula": "np.log(ctx) + C(gm_csf)",
    }
    direct = bnpts.fit(model, examples.dose_escalation(), unit="patient", time="day", **SHORT)
    configured = Config.read(CONFIGS / "dose.yaml", SHORT | overrides).fit()
    assert configured.posterior.equals(direct.posterior)


@pytest.mark.parametrize("name", designs.MODELS)
def test_every_model_can_be_written_as_a_config(name):
    model, table = designs.MODELS[name](), designs.table_for(name)
    settings = SHORT | {"unit": "unit", "time": "time", "warmup": 2, "draws": 2}
    configured = Config.read({"model": model, "data": table} | settings).fit()
    assert configured.posterior.equals(bnpts.fit(model, table, **settings).posterior)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("drawz", 5, "no key 'drawz'. Did you mean 'draws'"),
        ("model.weights.process.pis", 0, "no key 'model.weights.process.pis'. Did you mean 'psi'"),
        ("model.weights", "LatentStick", "no 'LatentStick'. Did you mean 'LatentSticks'"),
        ("model.weights", {"alpha": 1}, "needs a `class`: .*'DirichletSticks'"),
        ("model.weights", "AR1()", "`weights` takes something like"),
        ("model.weights.transform.alpha", "Gama(2, 2)", "Did you mean 'Gamma'"),
        ("model.weights.transform.alpha", "Gamma(2)", r"valid Gamma\(concentration, rate\)"),
        ("model.weights.transform.alpha", "Gamma(2", "put the whole call in quotes"),
        ("model.weights.process.psi", 3, "In 'model.weights.process': psi must lie between"),
        ("model.effects.1.scale", 3, "list has no '1'. It has '0', 'Regression'"),
        ("model.effects.0.by_time", "no", "is true or false"),
        ("model.kernel", "NormalKernel()", "needs 'model.kernel.response'"),
        ("model.kernel", "NormalKernel(y)", "cannot read"),
        ("model.kernel", "os.mkdir('x')", "not a part of a model"),
        ("model.kernel", "nowhere.Kernel()", "cannot import"),
        ("data", "examples.gapmindr()", "Did you mean 'examples.gapminder'"),
        ("schedule", "Gamma(2, 2)", "In 'schedule': cannot import"),
    ],
)
def test_mistakes_are_named(key, value, message):
    with pytest.raises(InputError, match=message):
        Config.read(CONFIGS / "dose.yaml", {key: value}).arguments()


@pytest.mark.parametrize(
    ("text", "message"),
    [("seed: 1\nseed: 2", "line 2: .*duplicate key"), ("- a", "keys and values"), ("a: [", "YAML")],
)
def test_unreadable_files(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Config.read(tmp_path / "c.yaml")


def test_paths_are_relative_to_the_file_and_text_stays_text(tmp_path):
    text = "data: t.csv\ntime: 2020\nmodel:\n  weights: DirichletSticks\n  kernel:\n"
    (tmp_path / "c.yaml").write_text(text + "    class: NormalKernel\n    response: no\n", "utf-16")
    arguments = Config.read(tmp_path / "c.yaml").arguments()
    assert (arguments["data"], arguments["time"]) == (str(tmp_path / "t.csv"), "2020")
    assert arguments["model"].kernel.responses == ["no"]
    assert isinstance(arguments["model"].weights, torch.nn.Module)


class Noted(bnpts.AR1):
    def __init__(
        self,
        names: Sequence[str] = (),
        laws: Sequence[Prior] = (),
        links: Sequence[Callable[[float], float]] = (),
    ) -> None:
        super().__init__()


def test_the_annotation_decides_what_text_stands_for(tmp_path):
    given = {"names": ["Gamma(2, 2)"], "laws": ["Gamma(2, 2)", 1], "links": ["math.exp"]}
    overrides = {"model.weights.process": {"class": f"{__name__}.Noted"} | given}
    config = Config.read(CONFIGS / "dose.yaml", overrides)
    (tmp_path / "c.yaml").write_text(repr(config))
    for each in (config, Config.read(tmp_path / "c.yaml"), pickle.loads(pickle.dumps(config))):
        built = each.arguments()["model"].weights.process.arguments()
        assert (built["names"], built["links"]) == (["Gamma(2, 2)"], [math.exp])
        assert [type(law) for law in built["laws"]] == [Gamma, int]


@pytest.mark.parametrize("table", [{"columns": [1], "rows": [2]}, {"class": [1], "arguments": [2]}])
def test_a_table_is_not_taken_for_a_saved_value(table):
    assert Config.read(CONFIGS / "dose.yaml", {"data": table}).arguments()["data"] == table
