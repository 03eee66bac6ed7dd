"""Labels of periods and time zones: one meaning is read, and two are asked about."""

import numpy as np
import pandas as pd
import pytest

from bnpts import InputError
from bnpts.data.panel import Panel


def read(times, name="t", step=None):
    return Panel.read(pd.DataFrame({name: times}), time=name, time_step=step)


def labels(panel):
    return " ".join(panel.keys()[panel.time].astype(str))


def later(panel, *times):
    return panel.like(pd.DataFrame({panel.time: list(times)}))


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [
        ("t", ["1998-00", "2001-03", "2013-15"], "1998 2001 2013"),
        ("t", ["2015 to 2017", "2018 to 2021"], "2015 2018"),
        ("t", ["FY2009/10", "FY 2010/11"], "2009 2010"),
        ("t", ["FY2019", "FY2020"], "2019 2020"),
        ("t", ["Week 5", "Week 6"], "5 6"),
        ("t", ["Decade 1", "Decade 2"], "1 2"),
        ("week", [1, 2, 4, 12, 26, 52], "1 2 4 12 26 52"),
        ("t", ["2001-12", "2002-12"], "2001-12-01 2002-12-01"),
        ("t", ["2001-03", "2001-04", "2002-05"], "2001-03-01 2001-04-01 2002-05-01"),
        ("t", ["2020H2", "2021-H1"], "2020-07-01 2021-01-01"),
        ("t", ["Week 5, 2024", "Week 6, 2024"], "2024-01-29 2024-02-05"),
        ("t", ["2015-EW52", "2016-EW01"], "2015-12-27 2016-01-03"),
        ("quarter", ["2023-12", "2024-03"], "2023-12-01 2024-03-01"),
        ("quarter", [202312, 202403], "2023-12-01 2024-03-01"),
        ("epiweek", ["2014-W53", "2015-W01"], "2014-12-28 2015-01-04"),
        ("iso_week", ["2015-W52", "2016-W01"], "2015-12-21 2016-01-04"),
        ("t", ["2018 Week 01 ending January 06, 2018"], "2017-12-31"),
        ("t", [45296, 45338], "45296 45338"),
        ("t", ["31/12/29", "31/12/33"], "2029-12-31 2033-12-31"),
    ],
)
def test_a_label_with_one_meaning_is_read(name, times, expected):
    assert labels(read(times, name)) == expected


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2001-03", "2004-07", "2008-12"], "months or spans"),
        (["2001-03", "2002-04", "2003-05"], "months or spans"),
        (["2001/03", "2004/06", "2007/09", "2010/12"], "months or spans"),
        (["2023-52", "2024-01"], "is not a time"),
        (["2014-W53", "2015-W01"], "ISO weeks and CDC's MMWR"),
        (["2000-2004", "2005-2009", "2000-2009"], "within others"),
        (["2019-20", "2019-21", "2019-22"], "If they are weeks"),
        (["2023-3", "2023-4", "2024-1"], "months, quarters or half-years"),
        ([2023.3, 2023.4, 2024.1], "a year and a quarter"),
        (["2015-W52", "2016-W01"], "ISO weeks and CDC's MMWR"),
        (["2023-W52", "2023-W53"], "is not a time"),
        ([200102, 200203, 200304], "seasons"),
        ([1920, 2021], "seasons"),
        ([2020366, 2021001], "a year and a day"),
        (["2020H2", "2020H3"], "is not a time"),
        (["Week 51", "Week 52", "Week 1", "Week 2"], "starts again after 52"),
        (["FY98", "FY99", "FY00"], "starts again after 99"),
        ([45292, 45323, 45352], "Excel's day numbers"),
        (["Jan-01", "Jan-02", "Jan-03"], "days or years"),
        (["13/01/2024", "today"], "is not a time"),
        (["2024-06-01 10:00+02:00", "2024-06-01 11:00"], "Only some"),
    ],
)
def test_a_doubtful_label_is_asked_about(times, message):
    with pytest.raises(InputError, match=message):
        read(times)


@pytest.mark.parametrize(
    ("name", "times", "message"),
    [
        ("Month Code", ["2001/03", "2002/04"], "months or spans"),
        ("month", ["2010-11", "2011-12"], "months or spans"),
        ("quarter", ["2023-4", "2024-1"], "2024Q1"),
        ("quarter", [202303, 202403], "2024Q1"),
        ("week", [202401, 202402], "2024-W13"),
        ("week", ["2019-20", "2019-21"], "2024-W13"),
        ("t", ["Week 202401", "Week 202402"], "2024-W13"),
        ("epiweek", [202552, 202553], "2024-EW13"),
        ("MMWR Week Code", ["2018/01", "2018/02"], "2024-EW13"),
        ("Visit_Date", [45296, 45338], "Excel's day numbers"),
    ],
)
def test_a_name_casts_doubt_on_bare_digits_and_does_not_decide_them(name, times, message):
    with pytest.raises(InputError, match=message):
        read(times, name)


def test_a_later_table_is_read_as_the_fitted_one_was():
    assert labels(later(read(["2008-2010", "2009-2011", "2010-2012"]), "2009-11")) == "2009"
    assert labels(later(read(["2010-10", "2010-11"]), "2010-11", "2011-12")).endswith("2011-12-01")
    assert later(read(["2025-W52", "2025-W53"], "mmwr"), "2026-W02").times.tolist() == [3]
    with pytest.raises(InputError, match="not a whole number of steps"):
        later(read(["2025-EW52", "2025-EW53"]), "2026-W02").times  # noqa: B018
    with pytest.raises(InputError, match="MMWR"):
        later(read(["2025-W51", "2025-W52"]), "2025-W53")


@pytest.mark.parametrize("written", [lambda times: times, lambda times: times.astype(str)])
@pytest.mark.parametrize(
    ("start", "every"),
    [
        *[("2024-11-02 22:00", "h"), ("2024-03-09 23:00", "h"), ("2024-06-01", "30min")],
        *[("2024-03-07", "D"), ("2024-03-07 09:00", "D"), ("2024-01-01", "MS")],
    ],
)
def test_a_series_stays_regular_across_a_clock_change(start, every, written):
    times = pd.date_range(start, periods=8, freq=every, tz="America/New_York")
    panel = read(written(times))
    assert panel.timeline.step
    assert panel.times.tolist() == panel.like(panel.keyed_table()).times.tolist() == [*range(8)]


@pytest.mark.parametrize("start", ["2024-10-26 20:00", "2024-10-21", "2024-10-21 09:00"])
def test_an_instant_is_one_time_however_it_is_written(start):
    every = "h" if "20:00" in start else "D"
    times = pd.date_range(start, periods=12, freq=every, tz="Europe/Berlin")
    panel, last = read(times[:4]), times[-1]
    forms = [last, last.tz_convert("Asia/Kolkata"), str(last), last.tz_localize(None)]
    forms.append(f"{last.tz_convert('UTC'):%Y-%m-%d %H:%M} UTC")
    assert np.concatenate([later(panel, form).times for form in forms]).tolist() == [11] * 5


def test_a_zone_is_never_guessed():
    hours = pd.date_range("2024-10-26 20:00", periods=4, freq="h")
    with pytest.raises(InputError, match="the fitted times had none"):
        later(read(hours), "2024-10-27T01:00Z")
    with pytest.raises(InputError, match="repeated by a clock change"):
        later(read(hours.tz_localize("Europe/Berlin")), "2024-10-27 02:00")
