import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from bnpts import DirichletSticks, InputError, LogitSticks, Mixture, Regression, VARKernel
from bnpts.data.panel import Panel
from tests import designs


def bind(model, table, **options):
    return model.bind(Panel.read(table, "unit", "time", **options))


@pytest.mark.parametrize("rows", [[0, 1, 2], [2, 0]], ids=["empty cell", "missed visit"])
def test_a_missing_value_has_its_exact_law(rows, generator):
    table = pd.DataFrame({"unit": 1, "time": [1, 2, 3], "y": [1, np.nan, 2]}).iloc[rows]
    model = bind(Mixture(DirichletSticks(truncation=1), VARKernel("y")), table, time_step=1)
    state = model.start(100_000, generator)
    state["dynamics"][:], state["noise_covariance"][:] = 0.5, 1.0
    y = model.likelihood.impute(state, generator)["response"][..., 0]
    assert y[:, [0, 2]].unique().tolist() == [1, 2]
    assert stats.kstest(y[:, 1], stats.norm(1.2, 0.8**0.5).cdf).pvalue > 1e-4


@pytest.mark.parametrize("base", [designs.var().base, None], ids=["published", "default"])
def test_the_observed_likelihood_matches_a_dense_gaussian(base, generator):
    varx = designs.MODELS["varx"]()
    kernel = VARKernel(["y1", "y2"], base, varx.kernel.noise)
    model = bind(Mixture(varx.weights, kernel, varx.effects), designs.visits())
    kernel, series = model.likelihood, model.likelihood.series
    state = model.draw_prior(1, generator)
    found = kernel.log_observed(state)[0]
    first_means, first_covariance = model.kernel.first_visit(state)
    for subject, component in np.ndindex(len(series.first), model.components):
        rows = series.item == subject
        inputs = series.x[rows] @ kernel.regressions(state)[0]
        inputs[0] = first_means[0, subject]
        own = state["noise_covariance"][0] / model.kernel.factors(state)[0, component]
        noise = torch.block_diag(first_covariance[0], *[own] * (len(inputs) - 1))
        lags = torch.kron(
            torch.ones(len(inputs) - 1).diag(-1).double(),
            state["dynamics"][0, component].contiguous(),
        )
        spread = (torch.eye(len(noise)) - lags).inverse()[kernel.seen[rows].flatten()]
        law = stats.multivariate_normal(spread @ inputs.flatten(), spread @ noise @ spread.T)
        expected = law.logpdf(state["response"][0, rows][kernel.seen[rows]])
        first = int(kernel.seen[rows][0].sum())
        if first:
            given = stats.multivariate_normal(law.mean[:first], law.cov[:first, :first])
            expected -= given.logpdf(state["response"][0, rows][kernel.seen[rows]][:first])
        assert found[component, subject].item() == pytest.approx(expected, abs=1e-8)


def test_padding_changes_no_likelihood(generator):
    """Neither empty rows after the last visit, nor another subject's longer series and gaps."""
    model, table = designs.bound("varx"), designs.visits()
    empty = table.groupby("unit").tail(1).assign(time=9, y1=np.nan, y2=np.nan)
    long = pd.DataFrame(
        {"unit": "z", "time": [1, 3, 30], "y1": 1.0, "y2": np.nan, "x": 0.0, "z": 0.0}
    )
    padded = model.on(model.kernel.arrange(model.panel.like(pd.concat([table, empty, long]))))
    state = model.parameters_of(model.draw_prior(5, generator))
    plain, wider = (each.allocate(state, generator)[1] for each in (model, padded))
    torch.testing.assert_close(wider[..., :-1], plain)


def test_a_missed_visit_keeps_the_last_covariates():
    model = designs.bound("varx")
    rows = model.rows.table.query("unit == 'b'")
    assert list(rows.time) == [1, 2, 3, 4, 5]
    assert rows.x.iloc[2] == rows.x.iloc[1]
    assert any("missed visits keep the covariates" in note for note in model.notes())


def test_irregular_dates_can_be_consecutive_visits_even_where_they_fill_the_calendar():
    starts = pd.date_range("2020-01-01", periods=60)
    rows = [
        (i, start + pd.Timedelta(days=gap), gap % 7)
        for i, start in enumerate(starts)
        for gap in (0, 150 + i, 400)
    ]
    model = bind(
        Mixture(DirichletSticks(), VARKernel("y", uneven="consecutive")),
        pd.DataFrame(rows, columns=["unit", "time", "y"]),
    )
    assert len(model.rows) == len(rows)
    assert any("consecutive" in note and "days" in note for note in model.notes())


def changed(column, value):
    table = designs.visits()
    table.loc[1, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed("x", np.nan), "'x' is missing in row 1"),
        (changed("z", 9.0), "'z' is a baseline covariate.*changes within a subject in row 1"),
        (changed("time", 1), "A visit is repeated: 'a at 1'"),
        (changed("time", 500), "over 100 missed visits in row 1"),
        (designs.visits().assign(y2=np.nan), "'y2' has no values"),
        (designs.visits().drop_duplicates("unit"), "No subject has a second visit"),
    ],
)
def test_bad_panels(table, message):
    with pytest.raises(InputError, match=message):
        bind(designs.MODELS["varx"](), table)


def test_combinations_that_make_no_model():
    with pytest.raises(InputError, match="fixed coefficients"):
        Mixture(LogitSticks("z"), VARKernel("y"), [Regression("x", by_time=True)])
