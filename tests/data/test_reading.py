"""Tables as people save them give the clean file's panel, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import polars
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bnpts import (
    DirichletSticks,
    InputError,
    Mixture,
    NormalKernel,
    PoissonKernel,
    Regression,
    TableFile,
    VARKernel,
)
from bnpts.data.panel import Panel

MODEL = Mixture(DirichletSticks(), PoissonKernel("cases", "people"), [Regression("x")])
CLEAN = """area,year,cases,people,x
01001,2019,1200,1250000,0.5
NA,2019,0,900,-1.25
Côte d’Or,2019,,45000,3
01001,2020,987,1251000,1.125
"""  # noqa: RUF001
GERMAN = """area;year;cases;people;x
01001;2019;1.200;1.250.000;0,5
NA;2019;0;900;-1,25
Côte d’Or;2019;;45.000;3
01001;2020;987;1.251.000;1,125
"""  # noqa: RUF001


def frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"area": str}, keep_default_na=False, na_values="")


def contents(source):
    panel = MODEL.read(source, "area", "year", None)
    numbers = {name: panel.numbers(name) for name in ("cases", "people", "x")}
    return panel.keys().astype({"area": object}).assign(**numbers)


def saved(tmp_path, text, encoding="utf-8", name="table.csv"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (GERMAN, "cp1252"),
        (GERMAN.replace(".", "\u00a0"), "utf-8"),
        ("sep=;\n" + GERMAN, "utf-8"),
        (CLEAN.replace("1200", '"1,200"').replace("1250000", '"1,250,000"'), "utf-8"),
        ("Cases by area, and year\n\n,,,,\n" + CLEAN + "\nSource: a registry, 2021\n", "utf-8"),
        (CLEAN + "Total,,2187,2546900,\n", "utf-8"),
        (CLEAN.replace(",", " , ").replace("\n", ",\n\n"), "utf-8"),
        (CLEAN.replace("area,year,cases", "AREA,Year,Cases").replace(",,", ",#N/A,"), "utf-8"),
        (CLEAN.replace("NA,2019", "area,year,cases,people,x\n# checked\nNA,2019"), "utf-8"),
    ],
)
def test_a_variant_gives_the_clean_result(text, encoding, tmp_path):
    pd.testing.assert_frame_equal(contents(saved(tmp_path, text, encoding)), contents(frame()))


def test_frames_workbooks_and_parquet_agree(tmp_path):
    frame().to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="about")
        frame().to_excel(book, sheet_name="data", startrow=3, startcol=1, index=False)
    others = [polars.from_pandas(frame()), frame().set_index(["area", "year"])]
    for source in [tmp_path / "t.parquet", tmp_path / "t.xlsx", *others]:
        pd.testing.assert_frame_equal(contents(source), contents(frame()))

    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        frame().head(2).to_excel(book, sheet_name="men")
    with pytest.raises(InputError, match="'data', 'men' .*all fit.*sheet="):
        contents(tmp_path / "t.xlsx")
    assert len(contents(TableFile(tmp_path / "t.xlsx", sheet="men"))) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1200", "1,200"), "no name for the last cells of line 2"),
        (CLEAN.replace(",x", ",x,X ", 1).replace(",x", ",X", 1), "could each be 'x'"),
        (GERMAN.replace("0,5", "0.5"), r"does not have a decimal .* Use one mark"),
        (CLEAN.replace("NA,", "Total,"), "is a total in line 3"),
        (CLEAN.replace("01001,2020", "1001,2020"), "'01001', '1001', never at the same time"),
        (CLEAN.replace("987", "9B7"), r"not a number in line 5 \('9B7'\)"),
        (CLEAN.replace("NA,", '"NA,'), "stray quote"),
        ("area,2019,2020,2021\na,1,2,3\n", "times in columns"),
        ("\n\n", "empty"),
        (CLEAN.replace("NA,", "#NA,"), "Line 3 begins with #"),
        ("area,year\n", "no rows"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        contents(saved(tmp_path, text))


@pytest.mark.parametrize("text", ["y;t\n1.234;1\n2.500;2\n", 'y,t\n"1,234",1\n"2,500",2\n'])
def test_a_setting_decides_between_decimals_and_thousands(text, tmp_path):
    model, path = Mixture(DirichletSticks(), NormalKernel("y")), saved(tmp_path, text)
    with pytest.raises(InputError, match="decimals or thousands in lines 2, 3.*decimal="):
        model.read(path, None, "t", None)
    found = {
        model.read(TableFile(path, decimal=mark), None, "t", None).numbers("y")[0]
        for mark in ("point", "comma")
    }
    assert found == {1.234, 1234}


def test_arrays_are_time_by_unit():
    values = np.arange(12.0).reshape(3, 2, 2)
    normal = Mixture(DirichletSticks(), NormalKernel("y"))
    panel = normal.read(torch.tensor(values[..., 0], requires_grad=True), None, None, None)
    assert panel.table.query("time == 2 and unit == 1").y.item() == values[2, 1, 0]
    panel = Mixture(DirichletSticks(), VARKernel(["a", "b"])).read(values, "eye", None, None)
    assert panel.table.query("time == 1 and eye == 0").b.item() == values[1, 0, 1]
    arrays = {
        "cases": np.ma.masked_equal(values[..., 0], 2),
        "people": [10, 20],
        "x": [[1], [2], [3]],
    }
    table = MODEL.read(arrays, None, None, None).table
    assert (table.people.tolist(), table.cases.isna().sum()) == ([10, 20] * 3, 1)
    with pytest.raises(InputError, match=r"is \(time, unit\), not \(3, 2, 2\)"):
        normal.read(values, None, None, None)


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    many = pd.DataFrame({"id": range(100_000), "g": np.arange(100_000) % 400, "y": 0.0}).eval(
        "h = g"
    )
    for formula, message in [("C(id)", "Is it an id"), ("C(g):C(h)", "160,000 terms")]:
        with pytest.raises(InputError, match=message):
            Mixture(DirichletSticks(), NormalKernel("y"), [Regression(formula)]).bind(
                Panel.read(many)
            )
    monkeypatch.setattr("bnpts.data.files.MAX_BYTES", 10)
    with pytest.raises(InputError, match="the limit"):
        contents(saved(tmp_path, CLEAN))


IDS = st.text('aZ09 ,;"é-', min_size=1, max_size=4).map(lambda text: f"u{text}_")
ROWS = st.dictionaries(
    st.tuples(IDS, st.integers(2000, 2005)),
    st.tuples(st.none() | st.integers(0, 10**7), st.floats(-1e9, 1e9)),
    min_size=1,
    max_size=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    ROWS,
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.randoms(),
)
def test_a_written_table_reads_back_in_any_order(tmp_path_factory, rows, marks, encoding, chance):
    rows = [(*key, cases, 0.5, x) for key, (cases, x) in rows.items()]
    table = pd.DataFrame(rows, columns=list(frame())).astype({"cases": "Int64"})
    table["area"] = table.area + table.area.factorize()[0].astype(str)
    path = tmp_path_factory.getbasetemp() / "written.csv"
    shuffled = table.iloc[chance.sample(range(len(table)), len(table))]
    shuffled.to_csv(path, sep=marks[0], decimal=marks[1], encoding=encoding, index=False)
    pd.testing.assert_frame_equal(contents(path), contents(table), check_exact=True)


def test_last_rows_with_empty_cells_are_not_taken_for_notes(tmp_path):
    hours = pd.DataFrame({"t": pd.date_range("2024", periods=9, freq="h"), "y": 1.0, "note": None})
    hours.loc[7:, "y"] = np.nan
    hours.to_csv(tmp_path / "t.csv", index=False)
    model = Mixture(DirichletSticks(), NormalKernel("y"))
    assert len(model.read(tmp_path / "t.csv", None, "t", None)) == 9
    assert len(contents(saved(tmp_path, CLEAN + "New York,2020,,,\n"))) == 5
