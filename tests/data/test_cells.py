"""Missing marks, percentages, notes, encodings and sizes."""

import numpy as np
import pandas as pd
import pytest

from bnpts import InputError, TableFile
from bnpts.data import files
from bnpts.data.columns import Columns
from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers, is_missing, parse_numbers

COLUMNS = Columns(responses=("y",), others=("x",), censored=("y",))
ROWS = "u,t,y,x\na,2019,1,5\na,2020,2,6\n"


def read(folder, text, unit="u", time="t", encoding="utf-8"):
    (folder / "t.csv").write_bytes(text.encode(encoding))
    return Panel.read(folder / "t.csv", unit, time, columns=COLUMNS)


def test_missing_marks_are_missing_unless_they_are_declared_categories():
    cells = pd.Series(["NA", "n.a.", "#DIV/0!", "..", "?", None, "Unknown", "-", "Nat"])
    assert is_missing(cells).tolist() == [True] * 6 + [False] * 3
    assert is_missing(cells.astype("category")).sum() == 1


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        *[(["3", word, word], True) for word in ("-", "Suppressed", "<5", "not recorded", "NA")],
        (["12%", "7.5 %"], True),
        (["+", "-", "-"], False),
        (["<1", "1-4", "5-9"], False),
    ],
)
def test_what_stands_in_for_a_number_makes_no_categories(cells, numbers):
    assert holds_numbers(pd.Series(cells)) == numbers


def test_a_percentage_is_its_number(tmp_path):
    assert parse_numbers(pd.Series(["12%", "-0.5 %"])).tolist() == [12, -0.5]
    panel = read(tmp_path, "u;t;y;x\na;1;<0,5%;12,5 %\na;2;3%;0\n")
    assert (panel.numbers("x").tolist(), panel.column("y").tolist()) == ([12.5, 0], ["<0.5", "3"])
    with pytest.raises(InputError, match="lacks the others' % sign in line 3"):
        read(tmp_path, "u,t,y,x\na,1,1,12%\na,2,1,0.15\n")


@pytest.mark.parametrize(
    "row",
    [
        "Korea: South,2020,<5,",
        "Korea: South,2020,NA,",
        "*b,2020,*,",
        "Source: A,2020,3,7",
        "Bonaire and Sint Eustatius and Saba,2020,,7",
        "Korea: South,2020,1-4,",
    ],
)
def test_a_last_row_of_data_is_no_note(row, tmp_path):
    assert len(read(tmp_path, ROWS + row)) == 3


@pytest.mark.parametrize(
    "line",
    [
        "Source: a registry, 2020",
        "* Provisional",
        "Data as of: March 3, 2024",
        "# a,2021,3,7",
        "# checked twice, by two",
        "Total,,3,",
    ],
)
def test_a_note_is_no_row(line, tmp_path):
    panel = read(tmp_path, ROWS + line)
    assert (len(panel), panel.remarks) == (2, ["left out as notes or totals: line 4"])


@pytest.mark.parametrize("line", ["Korea: South,2020,,", "# 4 Clinic,2020,3,7"])
def test_a_line_that_may_be_either_is_asked_about(line, tmp_path):
    with pytest.raises(InputError, match="Line 4"):
        read(tmp_path, ROWS + line)


def test_two_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="several columns named 'y'"):
        read(tmp_path, "u,t,y,y\na,1,1,2\n")


def test_a_censored_last_value_and_ids_with_hashes_stay(tmp_path):
    assert len(read(tmp_path, "y\n1\n2\n*\n", None, None)) == 3
    assert len(read(tmp_path, "u,t,y\n# 1,1,5\n# 2,1,6\n")) == 2


@pytest.mark.parametrize("name", ["Ñ", "ÅÄÖ", "É±É", "Đắk Lắk", "北京", "µ§¶", "Şile", "🙂"])
def test_valid_utf8_is_never_taken_for_something_else(name, tmp_path):
    assert read(tmp_path, f"u,t,y\n{name},1,2\n").units("")[0] == name


def test_other_encodings(tmp_path):
    assert read(tmp_path, "u,t,y\nÑ,1,2\n", encoding="cp1252").units("")[0] == "Ñ"
    read(tmp_path, "u,t,y\nŐr,1,2\n", encoding="cp1250")
    assert Panel.read(TableFile(tmp_path / "t.csv", encoding="cp1250"), "u").units("")[0] == "Őr"


def test_a_web_page_named_as_a_workbook_is_refused(tmp_path):
    (tmp_path / "t.xls").write_text("<html><table><tr><td>y</td></tr></table></html>")
    with pytest.raises(InputError, match="web page"):
        Panel.read(tmp_path / "t.xls")


def test_a_table_as_wide_as_the_limit_is_read_and_no_wider(tmp_path):
    header = ";".join(["u", "t", "y", *(f"measure_{i}" for i in range(files.MAX_COLUMNS - 3))])
    row = "a;1" + ";0,25" * (files.MAX_COLUMNS - 2)
    assert np.array_equal(read(tmp_path, f"{header}\n{row}\n").numbers("measure_999"), [0.25])
    with pytest.raises(InputError, match="20,001 columns"):
        read(tmp_path, f"{header};z\n{row};1\n")


def test_too_many_rows_are_refused_in_any_form(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROWS", 2)
    rows = pd.DataFrame({"y": range(3)})
    rows.to_csv(tmp_path / "t.csv"), rows.to_parquet(tmp_path / "t.pq")
    for source in rows, tmp_path / "t.csv", tmp_path / "t.pq":
        with pytest.raises(InputError, match="3 rows, and the limit is 2"):
            Panel.read(source)


@pytest.mark.parametrize("twin", ["St. Mary\u2019s", "St Mary's", "St. Märy's", "St. Mary's."])
def test_ids_that_differ_by_punctuation_or_accents_are_not_two_units(twin, tmp_path):
    with pytest.raises(InputError, match="never at the same time"):
        read(tmp_path, f"u,t,y\nSt. Mary's,1,5\n{twin},2,6\n")
