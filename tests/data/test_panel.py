import pandas as pd
import pytest

from bnpts import InputError
from bnpts.data.formula import Design
from bnpts.data.panel import Panel


def timeline(times, step=None):
    panel = Panel.read(pd.DataFrame({"t": times}), time="t", time_step=step)
    assert panel.times.min() == 0
    return panel.timeline


@pytest.mark.parametrize(
    ("times", "step", "labels"),
    [
        ([5, 1, 2, 4], None, ["1", "2", "3", "4", "5"]),
        (["10", "9", "8"], None, ["8", "9", "10"]),
        ([1952, 1957, 1967], None, ["1952", "1957", "1962", "1967"]),
        ([0.1, 0.2, 0.4], None, ["0.1", "0.2", "0.3", "0.4"]),
        ([0, 4], 2, ["0", "2", "4"]),
        (["2024-01-31", "2024-03-31"], "month", ["2024-01-31", "2024-02-29", "2024-03-31"]),
        (
            ["2023-01-01", "2024-01-01", "2025-01-01"],
            None,
            ["2023-01-01", "2024-01-01", "2025-01-01"],
        ),
        (
            ["2024-01-03", "2024-01-10", "2024-01-24"],
            None,
            ["2024-01-03", "2024-01-10", "2024-01-17", "2024-01-24"],
        ),
    ],
)
def test_grids(times, step, labels):
    assert list(timeline(times, step).labels.astype(str)) == labels


def test_dates_are_not_a_daily_grid_just_because_they_are_dates():
    assert timeline(["2024-01-01", "2024-01-02", "2024-02-17", "2024-06-05"]).step is None


@pytest.mark.parametrize(
    ("times", "step", "message"),
    [
        ([1, 2, 3, 20240101], None, "Look for a mistyped time"),
        ([1, 2, None], None, "'t' is empty in row 2"),
        ([0, 5, 7], 5, "not a whole number of steps"),
        (["spring", "summer"], None, "is not a time"),
        ([1, 2], "2 days", "must be a positive number"),
    ],
)
def test_unusable_times(times, step, message):
    with pytest.raises(InputError, match=message):
        timeline(times, step)


def test_ids_in_a_file_stay_text_and_errors_name_lines(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("id,y,z\n01001,1,1\n\nNA,NA,x2\n")
    panel = Panel.read(path, unit="id")
    assert list(panel.units("")) == ["01001", "NA"]
    assert panel.numbers("y") == pytest.approx([1, float("nan")], nan_ok=True)
    with pytest.raises(InputError, match=r"'z' is not a number in line 4 \('x2'\)"):
        panel.numbers("z")


def panel(**columns):
    return Panel.read(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("formula", "terms"),
    [("g", ["g[T.b]"]), ("1 + g", ["Intercept", "g[T.b]"]), ("0 + g", ["g[a]", "g[b]"])],
)
def test_only_the_implicit_intercept_is_dropped(formula, terms):
    assert Design.learn(formula, panel(g=["a", "b"]), implicit_intercept=False).terms == terms


@pytest.mark.parametrize(
    ("formula", "new", "message"),
    [
        ("g", {"g": ["c"]}, "'g' has a category that the fit did not see"),
        ("C(x)", {"x": [7]}, "'x' has a category that the fit did not see"),
        ("x", {"x": [1, None]}, "'x' is missing in row 1"),
        ("log(x)", {"x": [0]}, r"'log\(x\)' is not finite"),
    ],
)
def test_a_formula_neither_drops_nor_guesses(formula, new, message):
    design = Design.learn(formula, panel(g=["a", "b"], x=[1, 2]))
    with pytest.raises(InputError, match=message):
        design.matrix(panel(**new))
