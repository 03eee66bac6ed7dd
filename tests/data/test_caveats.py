"""WONDER's warnings hold on every path. The exports are invented."""

import pandas as pd
import pytest

from bnpts import InputError
from bnpts.data.columns import Columns
from bnpts.data.panel import Panel

DEATHS = Columns(responses=("Deaths",), counts=("Deaths",), censored=("Deaths",))
YEARS = {"Year": ["2023", "2024 (provisional)", "2025 (provisional and partial)"]}
YEARS["Year Code"] = ["2023", "2024", "2025"]
MONTHS = {"Month": ["Jan., 2025 (provisional)", "Feb., 2025 (provisional)"]}
MONTHS["Month"].append("Mar., 2025 (provisional and partial)")
MONTHS["Month Code"] = ["2025/01", "2025/02", "2025/03"]
WEEKS = {"MMWR Week": [f"2025 Week 0{i + 1} ending January {4 + 7 * i}, 2025" for i in range(3)]}
WEEKS["MMWR Week"][2] += " (provisional and partial)"
WEEKS["MMWR Week Code"] = MONTHS["Month Code"]
OF_A_PARTIAL_YEAR = {"Year": YEARS["Year"][2], "Year Code": "2025"}
THROUGH = "Deaths occurring through March 15, 2025 as of March 23, 2025."


def export(cells, *footer):
    rows = pd.DataFrame({"Notes": None, "State": "Ohio", "Deaths": [40, 41, 12]} | cells)
    notes = pd.DataFrame({"Notes": ["Total", "---", "Dataset: Invented", "---", *footer]})
    return pd.concat([rows.astype(object), notes], ignore_index=True)


def saved(rows, folder, form="txt"):
    path = folder / f"export.{form}"
    if form == "xlsx":
        rows.to_excel(path, index=False)
    else:
        rows.to_csv(path, sep="," if form == "csv" else "\t", index=False)
    if form in ("frame", "tidied"):
        frame = pd.read_csv(path, sep="\t")
        return frame if form == "frame" else frame.dropna(subset="State").drop(columns="Notes")
    return path


@pytest.mark.parametrize("form", ["txt", "csv", "xls", "xlsx", "frame", "tidied"])
@pytest.mark.parametrize(
    ("cells", "time", "last"),
    [
        *[(YEARS, time, "2024") for time in YEARS],
        *[(OF_A_PARTIAL_YEAR | MONTHS, time, "2025-02-01") for time in MONTHS],
        (OF_A_PARTIAL_YEAR | WEEKS, "MMWR Week", "2025-01-05"),
    ],
)
def test_a_partial_period_is_left_out_aloud(cells, time, last, form, tmp_path):
    panel = Panel.read(saved(export(cells), tmp_path, form), "State", time, columns=DEATHS)
    assert panel.numbers("Deaths").tolist() == [40, 41]
    assert panel.timeline.labels.astype(str)[-1] == last
    assert "partial" in " ".join(panel.remarks)


@pytest.mark.parametrize(("cells", "time"), [(YEARS, "Year Code"), (MONTHS, "Month Code")])
def test_the_footer_tells_of_a_partial_period_without_its_label(cells, time):
    rows = export({time: cells[time]}, THROUGH)
    assert len(Panel.read(rows, "State", time, columns=DEATHS)) == 2


def test_the_code_of_a_week_is_not_taken_for_a_month():
    with pytest.raises(InputError, match="may be weeks, months"):
        Panel.read(export(WEEKS), "State", "MMWR Week Code", columns=DEATHS)


def test_a_partial_period_is_predicted_and_not_scored():
    later = Panel.read(export(YEARS), "State", "Year", columns=DEATHS).like(export(YEARS))
    assert later.known(["Deaths"]).ravel().tolist() == [True, True, False]


@pytest.mark.parametrize("word", ["Unreliable", "1.2 (Unreliable)", "Suppressed"])
@pytest.mark.parametrize("role", ["responses", "others"])
def test_a_withheld_rate_is_neither_missing_nor_a_category(word, role):
    rows = export({"Year": [1, 2, 3], "Crude Rate": [word, word, 7.5]})
    with pytest.raises(InputError, match="too few events.*PoissonKernel"):
        Panel.read(rows, "State", "Year", columns=Columns(**{role: ("Crude Rate",)}))


def test_hidden_rows_are_refused_for_rates_and_within_strata():
    rates = Columns(responses=("Crude Rate",))
    cells = {"Year": [1, 1, 2], "Sex": list("FMF"), "Crude Rate": 7.5}
    for line in "Show Suppressed: False", "1. Rows with zero Deaths are hidden.":
        with pytest.raises(InputError, match="hides rows"):
            Panel.read(export(cells, line), "State", "Year", columns=rates)


def test_a_group_that_is_always_suppressed_is_not_under_the_limit():
    footer = [
        "1. <ol><li> Data are suppressed for fewer than 16 deaths. </li><li> Elven data are",
        "suppressed for residents of Iowa, and Ohio; </li></ol>",
    ]
    cells = {"Year": [1, 2, 3], "Deaths": ["Suppressed", 20, "Not Applicable"]}
    for rows in export(cells | {"Race": "Elven"}, *footer), export(cells, "Race: Elven", *footer):
        with pytest.raises(InputError, match="whatever its count"):
            Panel.read(rows, "State", "Year", columns=DEATHS)
    panel = Panel.read(export(cells | {"Race": "Hobbit"}, *footer), "State", "Year", None, DEATHS)
    assert panel.column("Deaths").tolist() == ["Suppressed 0-15", "20", "Missing"]
