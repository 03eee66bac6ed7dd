import json
import shutil
from pathlib import Path

import arviz_stats
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bnpts


def test_a_loaded_result_answers_as_the_original(result, tmp_path):
    result.save(tmp_path, keep=list(result.model.panel.table))
    loaded = bnpts.load(tmp_path)
    assert (loaded.settings, loaded.priors, loaded.model.priors()) == (
        result.settings,
        result.priors,
        result.priors,
    )
    assert loaded.posterior.equals(result.posterior)
    assert loaded.statistics.equals(result.statistics)
    for answer in ("summary", "forecast", "clusters", "cluster_profiles", "scores"):
        pd.testing.assert_frame_equal(
            getattr(loaded, answer)(), getattr(result, answer)(), check_dtype=False
        )


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_opens_a_saved_file(result, tmp_path):
    with xr.open_datatree(result.save(tmp_path / "fit.nc")) as tree:
        summary = arviz_stats.summary(tree, var_names=["n_clusters"], round_to=6)
        loo = arviz_stats.loo(tree)
    assert summary["mean"].item() == pytest.approx(
        result.posterior.n_clusters.mean().item(), abs=1e-3
    )
    assert loo.elpd == pytest.approx(
        result.scores().estimate["LPML"], abs=0.05 * result.scores().se["LPML"] + 1
    )


def test_saving_never_replaces_silently_or_leaves_half_a_file(dose, tmp_path, monkeypatch):
    path = dose.save(tmp_path)
    before = path.read_bytes()
    with pytest.raises(bnpts.InputError, match="exists"):
        dose.save(tmp_path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        dose.save(tmp_path, overwrite=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def edited(result, folder, change):
    with xr.open_datatree(result.save(folder / "fit.nc")) as tree:
        change(tree.load().attrs)
        tree.to_netcdf(folder / "edited.nc")
    return folder / "edited.nc"


def test_a_later_format_is_refused(dose, tmp_path):
    with pytest.raises(bnpts.InputError, match="format 99. Upgrade"):
        bnpts.load(edited(dose, tmp_path, lambda attributes: attributes.update(bnpts_format=99)))


@pytest.mark.parametrize(
    "code",
    ["{open('MARK', 'w')}", "np.save('MARK', ctx)", "{ctx.to_csv('MARK')}", "{ctx.__class__}"],
)
def test_loading_runs_no_code_from_a_formula(dose, tmp_path, code):
    def plant(attributes):
        formula = json.dumps(code.replace("MARK", str(tmp_path / "mark")))
        attributes["bnpts"] = attributes["bnpts"].replace(
            '"formula": "ctx"', f'"formula": {formula}'
        )

    with pytest.raises(bnpts.InputError, match="may use only arithmetic"):
        bnpts.load(edited(dose, tmp_path, plant))
    assert not list(tmp_path.glob("mark*"))


def test_exported_text_is_no_formula(disease, tmp_path):
    bnpts.export(disease.risk().assign(change=-1.5), tmp_path / "risk.csv")
    table = pd.read_csv(tmp_path / "risk.csv")
    assert {"'=1+1", "<script>", "$x_1$"} <= set(table.area)
    assert (table.change == -1.5).all()


def test_odd_columns_and_ids_survive(tmp_path):
    table = pd.DataFrame({"u": [1.0, 2, 1, 2], "t": pd.to_timedelta([0, 0, 7, 7], unit="D")})
    table = table.assign(y=[1.0, 2, 3, 5], tags=[["a"]] * 4)
    effects = [bnpts.LerouxCAR([(1, 2), (2, 3), (3, 4)])]
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.NormalKernel("y"), effects)
    result = bnpts.fit(model, table, unit="u", time="t", warmup=2, draws=4, progress=False)
    fitted = bnpts.load(result.save(tmp_path)).fitted()
    assert (fitted.u.nunique(), fitted.t.max()) == (4, 7)


def test_only_the_columns_that_are_read_or_named_are_saved(tmp_path):
    names = pd.Categorical([f"Private {i}" for i in range(7)])[:6]
    sites = pd.Categorical(["p", "q"] * 3, ["p", "q", "Private site"])
    table = pd.DataFrame({"name": names, "site": sites, "age": range(6), "y": np.arange(6.0) ** 2})
    model = bnpts.Mixture(bnpts.LogitSticks("site", truncation=2), bnpts.NormalKernel("y"))
    settings = {"warmup": 2, "draws": 4, "progress": False}
    result = bnpts.fit(model, table, keep=["age"], out=tmp_path / "run", **settings)
    bnpts.resume(tmp_path / "run", draws=6, progress=False).save(tmp_path / "again.nc")
    assert not [x for x in tmp_path.rglob("*.*") if b"Private" in x.read_bytes()]
    assert list(bnpts.load(tmp_path / "again.nc").model.panel.table) == ["site", "age", "y"]
    assert "name" in bnpts.load(result.save(tmp_path / "a.nc", keep=["name"])).model.panel.table
    with pytest.raises(bnpts.InputError, match="no column 'ages'"):
        bnpts.fit(model, table, keep=["ages"], **settings)


def test_any_damage_is_noticed(dose, tmp_path):
    path, rng = dose.save(tmp_path), np.random.default_rng(0)
    whole = path.read_bytes()
    damaged = [whole[:-1], whole[: len(whole) // 2], whole[:-4096] + bytes(4096), b""]
    for at in [
        0,
        whole.index(b'"seed": 1') + 8,
        len(whole) - 70,
        *rng.integers(len(whole), size=20),
    ]:
        damaged.append(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(bnpts.InputError, match="is damaged"):
            bnpts.load(path)


def test_a_damaged_result_is_written_again_as_its_message_says(tmp_path):
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.NormalKernel("y"))
    result = bnpts.fit(model, np.eye(3), warmup=2, draws=4, progress=False, out=tmp_path)
    (tmp_path / "result.nc").write_bytes(b"junk")
    with pytest.raises(bnpts.InputError, match="Remove it, and `resume`"):
        bnpts.load(tmp_path)
    (tmp_path / "result.nc").unlink()
    bnpts.resume(tmp_path, progress=False)
    assert bnpts.load(tmp_path).posterior.equals(result.posterior)


@pytest.mark.parametrize("fault", ["cannot be opened", "points to other files"])
def test_a_file_without_a_checksum_is_checked_too(fault, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures/format-1/disease/result.nc", tmp_path)
    (tmp_path / "other").write_bytes(bytes(8))
    with h5py.File(path, "r+") as file:
        del file["parameters"]
        if "other" in fault:
            file["table"].create_dataset("x", (1,), "f8", external=str(tmp_path / "other"))
    with pytest.raises(bnpts.InputError, match=fault):
        bnpts.load(path)


def test_hours_across_a_clock_change_keep_their_zone(tmp_path):
    times = pd.date_range("2024-10-26 23:00", periods=6, freq="h", tz="Europe/Berlin")
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.NormalKernel("y"))
    table = pd.DataFrame({"t": times, "y": np.arange(6.0)})
    result = bnpts.fit(model, table, time="t", warmup=2, draws=4, progress=False)
    assert bnpts.load(result.save(tmp_path)).fitted().t.tolist() == times.tolist()
