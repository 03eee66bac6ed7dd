import subprocess
import sys

import numpy as np
import pytest
import torch

import bnpts
from bnpts import DirichletSticks, LerouxCAR, Mixture, NormalKernel, PoissonKernel, Regression
from tests import designs


def fit(model, table=None, **options):
    settings = {
        "unit": "unit",
        "time": "time",
        "warmup": 20,
        "draws": 20,
        "seed": 1,
        "progress": False,
    }
    return bnpts.fit(model, designs.table() if table is None else table, **settings | options)


def test_importing_is_lazy():
    subprocess.run(
        [sys.executable, "-c", "import bnpts, sys; assert 'torch' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("name", designs.MAIN_OR_SLOW)
def test_a_seed_repeats_whatever_the_global_state_and_row_order(name):
    model, table = designs.MODELS[name](), designs.table_for(name)
    torch.manual_seed(1)
    before, first = torch.get_rng_state(), fit(model, table)
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(2)
    assert fit(model, table.iloc[::-1]).posterior.equals(first.posterior)
    assert not fit(model, table, seed=2).posterior.equals(first.posterior)
    assert not hasattr(model, "panel")


@pytest.mark.slow
def test_a_change_of_units_changes_no_conclusion():
    table = bnpts.examples.dose_escalation(patients=12).query("day > 12")
    model = Mixture(designs.latent(6), NormalKernel("log_count"), [Regression("gm_csf")])
    plain, scaled = (
        fit(model, data, unit="patient", time="day", warmup=200, draws=600)
        for data in (table, table.assign(log_count=1000 * table.log_count + 1e6))
    )
    plain, scaled = plain.summary(), scaled.summary()
    scaled.loc["coefficient[gm_csf]", ["mean", "sd"]] /= 1000
    scaled.loc["base_rate", ["mean", "sd"]] /= 1000**2
    scaled.loc["total_log_likelihood", "mean"] += len(table) * np.log(1000)
    error = np.hypot(plain.sd / plain.ess**0.5, scaled.sd / scaled.ess**0.5)
    assert ((plain["mean"] - scaled["mean"]).abs() < 4 * error).all()


def test_sampling_goes_on_until_converged():
    result = fit(Mixture(DirichletSticks(truncation=5), designs.normal()), draws=None, warmup=100)
    assert result.converged
    assert 200 <= result.settings.draws < 5000
    assert repr(result.summary()).startswith("Converged")


def test_a_short_run_warns():
    with pytest.warns(bnpts.ConvergenceWarning, match="(?i)not .*converged"):
        fit(designs.MODELS["density"]())


def test_dose_effects_are_recovered_by_time():
    model = Mixture(
        designs.latent(8), NormalKernel("log_count"), [Regression("ctx + gm_csf", by_time=True)]
    )
    table = bnpts.examples.dose_escalation()
    result = fit(model, table, unit="patient", time="day", warmup=200, draws=200, chains=4)
    effect = result.posterior.coefficient.sel(term="ctx", response="log_count").mean(
        ["chain", "draw"]
    )
    assert effect.sel(time=[0, 9, 24]).values == pytest.approx([-0.01, -0.25, 0], abs=0.07)


def test_missing_counts_and_an_area_without_rows_are_predicted():
    table, edges = bnpts.examples.disease_map(side=4, years=4), bnpts.examples.disease_neighbours(4)
    rates = table.assign(rate=table.cases / table.population).set_index(["area", "year"]).rate
    table = table[table.area != "r1c1"].astype({"cases": float})
    table.loc[table.index[0], "cases"] = np.nan
    model = Mixture(designs.latent(6), PoissonKernel("cases", "population"), [LerouxCAR(edges)])
    result = fit(model, table, unit="area", time="year", warmup=200, draws=100)
    assert "r1c1" in result.posterior.spatial_effect.unit
    fitted = result.fitted(interval=0.99).join(rates, on=["area", "year"])
    seen, unseen = fitted[fitted.observed], fitted[~fitted.observed]
    assert len(unseen) == 5
    assert unseen.rate.between(unseen.lower, unseen.upper).all()
    assert np.corrcoef(seen["mean"], seen.rate)[0, 1] > 0.95
    assert unseen.sd.min() > seen.sd.median()


def test_users_can_replace_a_step_and_stop_a_run():
    class Enough(bnpts.Callback):
        def on_chunk(self, progress):
            return progress.phase == "sampling"

    hold = bnpts.Step("hold", lambda state, generator: bnpts.Move({}))
    result = fit(
        designs.MODELS["density"](),
        schedule=lambda model: model.schedule().without("psi").add(hold),
        init={"psi": [0.25, 0.5]},
        chains=2,
        draws=1000,
        callbacks=[Enough()],
    )
    assert result.posterior.psi.values.tolist() == [[0.25] * 100, [0.5] * 100]
    state = result.draws.parameters | result.model.likelihood.data()
    assert result.model(state).sum(1).numpy() == pytest.approx(
        result.posterior.total_log_likelihood.values.ravel()
    )


def changed(column, value):
    table = designs.table()
    table.loc[2, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            designs.table().rename(columns={"cases": "Case"}),
            {},
            "no column 'cases'. Did you mean 'Case'",
        ),
        (changed("cases", -1), {}, r"'cases' is negative in row 2 \(-1.0\). Leave"),
        (changed("cases", 2.5), {}, r"'cases' is not a whole number in row 2 \(2.5\). Give counts"),
        (changed("people", 0), {}, "'people' is not positive in row 2.*Give a positive"),
        (changed("people", np.nan), {}, "'people' is missing beside a count in row 2"),
        (designs.table().assign(cases=np.nan), {}, "'cases' has no values"),
        (designs.table().eval("time = time ** 0.5"), {}, "equally spaced.*time_step"),
        (None, {"unit": None}, "A graph needs each row's unit"),
        (None, {"draws": 0}, "`draws` must be a whole number"),
        (None, {"device": "gpu"}, "`device` is"),
        (None, {"init": {"psi": 3}}, "no mass"),
        (None, {"init": {"pis": 0}}, "cannot set 'pis'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(table, options, message, tmp_path):
    with pytest.raises(bnpts.InputError, match=message):
        fit(designs.MODELS["disease"](), table, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
