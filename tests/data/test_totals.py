"""A total is refused by its name or by its arithmetic, and a real unit by neither."""

import numpy as np
import pandas as pd
import pytest

from bnpts import InputError
from bnpts.data.columns import Columns
from bnpts.data.panel import Panel

COUNTS = Columns(responses=("cases",), others=("people",), counts=("cases",))
RATES = Columns(responses=("rate",))


def table(units, years=3, seed=0, size=100_000):
    generator = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([units, range(years)], names=["area", "year"]).to_frame(False)
    people = generator.integers(size, 3 * size, len(rows))
    cases = generator.poisson(people / 1000)
    return rows.assign(people=people, cases=cases, rate=cases / people)


def with_total(rows, name, column="area", by=("year",)):
    total = rows.groupby(list(by), as_index=False)[["cases", "people"]].sum()
    return pd.concat([total.assign(**{column: name, "rate": 0.001}), rows], ignore_index=True)


@pytest.mark.parametrize(
    "units",
    [
        *[[name, "North", "South"] for name in ("All areas", "ALL COUNTIES", "Statewide", "All")],
        ["United States", "Ohio", "Georgia", "Guam"],
        ["U.S.", "Texas", "Utah"],
        ["Wales total", "Powys", "Gwent"],
    ],
)
def test_a_unit_that_is_called_a_total_is_refused(units):
    with pytest.raises(InputError, match=f"is a total .*{units[0]}"):
        Panel.read(table(units), "area", "year", columns=RATES)


@pytest.mark.parametrize(
    "units",
    [
        ["United States", "Georgia", "Canada"],
        ["United States", "Georgia"],
        ["All Saints", "Allen", "Totalan"],
        ["ALL", "AML", "CLL"],
        ["United States"],
        ["Total"],
    ],
)
def test_a_real_unit_keeps_its_name(units):
    assert len(Panel.read(table(units), "area", "year", columns=COUNTS)) == 3 * len(units)


@pytest.mark.parametrize("columns", [COUNTS, RATES])
def test_a_sum_needs_no_name(columns):
    rows = with_total(table(list("abcd"), years=1), "Cymru")
    with pytest.raises(InputError, match="sum of the other rows.*Cymru"):
        Panel.read(rows, "area", "year", columns=columns)


def test_a_sum_is_found_beside_a_covariate_in_which_it_is_not_the_largest():
    rows = with_total(table(list("abcd")), "Cymru")
    rows["age"] = np.where(rows.area == "a", 70, 40)
    with pytest.raises(InputError, match="sum of the other rows.*Cymru"):
        Panel.read(rows, "area", "year", columns=Columns(responses=("rate",), others=("age",)))


def test_a_sum_is_found_among_suppressed_counts_and_subtotals():
    rows = with_total(table(list("abcd")), "Cymru").astype({"cases": object})
    hidden = rows.assign(cases=rows.cases.mask(rows.area == "a", "<400"))
    parts = table(list("abcd"))
    halves = with_total(parts[:6], "east"), with_total(parts[6:], "west")
    for each in hidden, pd.concat([rows[:3], *halves]):
        with pytest.raises(InputError, match="sum of the other rows.*Cymru"):
            Panel.read(each, "area", "year", columns=COUNTS)


def test_a_unit_as_large_as_the_rest_is_no_total():
    generator = np.random.default_rng(0)
    for years, rate in [(1, 1e-5), (2, 1e-6), (8, 1e-7)] * 15:
        rows = table(list("abc"), years).assign(people=np.repeat([1e6, 2e6, 3e6], years))
        rows["cases"] = generator.poisson(rows.people * rate)
        assert len(Panel.read(rows, "area", "year", columns=COUNTS)) == 3 * years


@pytest.mark.parametrize(
    ("column", "name", "columns"),
    [
        *[("sex", "Both sexes", RATES), ("Sex", "Persons", RATES), ("band", "All ages", RATES)],
        *[("kind", "Total", RATES), ("code", 0, COUNTS)],
    ],
)
def test_a_total_among_strata_is_refused_though_the_model_ignores_them(column, name, columns):
    rows = pd.concat([table(list("ab"), seed=i).assign(**{column: i}) for i in (1, 2)])
    whole = with_total(rows, name, column, ["area", "year"])
    whole = whole.drop(columns=["cases", "people"] * (columns is RATES))
    with pytest.raises(InputError, match=f"{column}' is a total"):
        Panel.read(whole, "area", "year", columns=columns)
    assert len(Panel.read(whole[:6], "area", "year", columns=columns)) == 6


def test_a_patients_category_may_be_called_total(tmp_path):
    rows = pd.DataFrame({"surgery": ["Partial", "None", "Partial", "None", "Total"], "rate": 1.5})
    rows.to_csv(tmp_path / "t.csv", index=False)
    columns = Columns(responses=("rate",), others=("surgery",))
    assert len(Panel.read(tmp_path / "t.csv", columns=columns)) == 5
    assert len(Panel.read(pd.concat([rows, rows]), columns=columns)) == 10
