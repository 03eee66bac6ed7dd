import numpy as np
import pytest

import bnpts
from bnpts import Config, InputError
from bnpts.app.commands import read_overrides

MODEL = "model: Mixture(DirichletSticks(truncation=2), NormalKernel('y'))\n"
SHORT = {"warmup": 2, "draws": 4, "chains": 2, "seed": 1, "progress": False}


def layers(template):
    """Nine layers, each of which names the one before nine times."""
    later = [f"&a{i + 1} " + template.replace("X", ", ".join([f"*a{i}"] * 9)) for i in range(9)]
    return f"[&a0 {{k: 1}}, {', '.join(later)}]"


EXCESSIVE = {
    "lists": (layers("[X]"), "aliases repeat"),
    "merges": (layers("{<<: [X]}"), "aliases repeat"),
    "long text": (f"[&a {'x' * 1000}{', *a' * 100}]", "aliases repeat"),
    "own list": ("&a [1, *a]", "lies within"),
    "own merge": ("&a {k: {<<: *a}}", "lies within"),
    "deep": ("[" * 300 + "]" * 300, "nested over"),
    "deep aliases": (f"[&a0 1{''.join(f', &a{i + 1} [*a{i}]' for i in range(40))}]", "nested over"),
    "no date": ("2020-13-45", "as YAML"),
}


@pytest.mark.parametrize("kind", EXCESSIVE)
def test_excessive_yaml_is_refused_wherever_it_stands(kind, tmp_path):
    text, message = EXCESSIVE[kind]
    for place in ("init: {alpha: X}", "sweep: {space: {seed: X}}"):
        (tmp_path / "a.yaml").write_text(f"{MODEL}data: a.csv\n{place.replace('X', text)}")
        with pytest.raises(InputError, match=message):
            Config.read(tmp_path / "a.yaml")
    with pytest.raises(InputError, match=message):
        read_overrides([f"init={text}"])


def test_ordinary_aliases_are_read(tmp_path):
    (tmp_path / "a.yaml").write_text(f"{MODEL}data: a.csv\nwarmup: &n 70\ndraws: *n")
    assert Config.read(tmp_path / "a.yaml").values["draws"] == 70


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_pasted_from_a_page_is_the_same(encoding, tmp_path):
    text = f"# Doña Ana\n{MODEL.replace('truncation=2', 'alpha=1.5')}data: a.csv"
    (tmp_path / "clean.yaml").write_text(text, "utf-8")
    (tmp_path / "a.yaml").write_text(text.replace(" ", "\xa0").replace("1.5", "'1.5'"), encoding)
    assert Config.read(tmp_path / "a.yaml") == Config.read(tmp_path / "clean.yaml")


def model():
    return bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.NormalKernel("y"))


@pytest.mark.parametrize("key", ["callbacks", "model" + ".weights" * 2000], ids=["list", "key"])
def test_endless_python_values_are_refused(key):
    endless = []
    endless.append(endless)
    with pytest.raises(InputError, match="holds itself, or is nested"):
        Config.read({"model": model(), "data": "a.csv"}, {key: endless})


def test_a_runs_config_holds_no_data(tmp_path):
    data = {"y": [1.5, 2.25, 7.125, 4], "class": ["Ada Byron"] * 4, "path": list("abcd")}
    config = Config.read({"model": model(), "data": data} | SHORT)
    assert np.isfinite(config.fit(tmp_path).summary()["mean"]).all()
    shown = (tmp_path / "config.yaml").read_text() + config.text_of("data")
    assert not any(secret in shown + config.text_of("data.y") for secret in ("Byron", "7.125"))


def test_paths_may_start_at_the_home_folder(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    (home / "a.csv").write_text("y\n1.5\n2.25\n7.125\n")
    (home / "a.yaml").write_text(f"{MODEL}data: {{path: ~/a.csv}}\nout: ~/run")
    config = Config.read("~/a.yaml", SHORT)
    assert config.values["out"] == str(home / "run")
    assert Config.read(config, {"data": "~draft.csv"}).values["data"].endswith("/~draft.csv")
    config.fit("~/other")
    assert (home / "other" / "config.yaml").exists()
    assert list(tmp_path.iterdir()) == [home]
