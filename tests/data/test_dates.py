import pandas as pd
import pytest

import bnpts
from bnpts import InputError, TableFile
from bnpts.data.panel import Panel


def labels(times):
    panel = Panel.read(pd.DataFrame({"t": times[::-1]}), time="t")
    return panel.keys().t.astype(str).tolist()


@pytest.mark.parametrize(
    "times",
    [
        ["30/12/2023", "06/01/2024"],
        ["12/30/23", "1/6/24"],
        ["30.12.2023", "6.1.2024"],
        ["2023/12/30", "2024/1/6"],
        ["30-Dec-23", "06-Jan-24"],
        ["30DEC2023", "06JAN2024"],
        ["Saturday, December 30th, 2023", "Sat, Jan 6, 2024"],
        ["12/30/2023 12:00:00 AM", "1/6/2024 0:00"],
        [20231230, 20240106],
        ["2023-12-30T00:00:00+01:00", "2024-01-06T00:00:00+02:00"],
    ],
)
def test_days(times):
    assert labels(times) == ["2023-12-30", "2024-01-06"]


@pytest.mark.parametrize(
    "times",
    [
        ["2023-10", "2024-01"],
        ["10/2023", "1/2024"],
        ["Oct-23", "Jan-24"],
        ["Oct., 2023", "January 2024"],
        ["2023M10", "2024M01"],
        ["202310", "202401"],
        ["2023Q4", "2024-Q1"],
        ["Q4 2023", "q1 2024"],
        pd.period_range("2023Q4", periods=2, freq="Q"),
    ],
)
def test_months_and_quarters(times):
    assert labels(times) == ["2023-10-01", "2024-01-01"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2020-W53", "2021-W01"], ["2020-12-28", "2021-01-04"]),
        (["2010-11", "2011-12"], ["2010", "2011"]),
        (["2000-2004", "2005-2009"], ["2000", "2005"]),
        (["Visit 9", "visit 10"], ["9", "10"]),
    ],
)
def test_weeks_seasons_and_labels(times, expected):
    assert labels(times) == expected


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "01/03/2024"], "may be 01 March 2024 or 03 January 2024.*date_order"),
        (["13/02/2024", "02/14/2024"], "is not a time"),
        (["13/02/52", "14/02/99"], "century"),
        ([1, 20240101], "mixes numbers"),
        (["30122023", "06012024"], "without their separators"),
        ([20102011, 20112012], "without their separators"),
        ([20240131, 20240201, 20240230], r"is not a time in row 0 \(20240230"),
        ([20240131, 20240201, 20242002], r"is not a time in row 0 \(20242002"),
        ([2001, 2002, 2003, 20004], "jump from 2003 to 20004"),
        ([202352, 202401], "a year and a week or month"),
        (["Jan", "Feb"], "is not a time"),
        (["Jan 07", "Jan 14", "Jan 21", "Feb 04"], "may be days or years"),
        ([2023.11, 2023.12, 2024.01], "a year and a week or month"),
    ],
)
def test_doubtful_times_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        labels(times)


def test_a_stated_order_is_saved_and_forecasts_continue_the_calendar(tmp_path):
    (tmp_path / "t.csv").write_text("t,y\n01/04/2024,1\n01/07/2024,2\n01/10/2024,4\n")
    model = bnpts.Mixture(bnpts.DirichletSticks(truncation=2), bnpts.NormalKernel("y"))
    data = TableFile(tmp_path / "t.csv", date_order="dmy")
    bnpts.fit(model, data, time="t", warmup=5, draws=5, progress=False).save(tmp_path)
    assert bnpts.load(tmp_path).forecast(2).t.astype(str).tolist() == ["2025-01-01", "2025-04-01"]
