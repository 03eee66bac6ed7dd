"""Text files and workbooks, as grids of cells."""

import contextlib
import csv
import io
import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd

from bnpts.errors import InputError, listing, nearest

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 20_000
MAX_ROWS = 10_000_000
HEAD_ROWS = 200
"""How far down a header is looked for."""
HEAD_CELLS = 100_000
SEPARATORS = ("\t", ";", ",", "|", " ")
SPARE_CELLS = 4
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET = (".parquet", ".pq")

Score = Callable[[list[list[str]]], tuple[int, int]]
"""From a grid's first rows: how much of what is looked for they hold, and a tie-break."""


@dataclass(frozen=True)
class TableFile:
    """A file, with the settings that decide what it leaves ambiguous. A plain path has none.

    Args:
        sheet: of a workbook. By default, the one that has the model's columns.
        decimal: the decimal mark, which decides whether 1,234 is above 1,000.
        date_order: the order of day, month and year, which decides what 01/02/2024 is.
        encoding: for text that is not UTF-8, UTF-16 or Windows-1252.
    """

    path: str | os.PathLike[str]
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, valid in [("decimal", ["point", "comma"]), ("date_order", ["dmy", "mdy", "ymd"])]:
            if (value := getattr(self, name)) not in [None, *valid]:
                raise InputError(f"`{name}` is one of {listing(valid)}, not {value!r}.")

    @classmethod
    def of(cls, source: str | os.PathLike[str]) -> "TableFile":
        file = source if isinstance(source, cls) else cls(source)
        if not Path(file).is_file():
            near = nearest(Path(file).name, (each.name for each in Path(file).parent.glob("*")))
            raise InputError(f"There is no file {file}.{near}")
        if Path(file).stat().st_size > MAX_BYTES:
            raise InputError(f"{file} is over {MAX_BYTES / 1e9:g} GB, the limit.")
        return file

    def __fspath__(self) -> str:
        return os.path.expanduser(self.path)  # noqa: PTH111

    def __str__(self) -> str:
        return repr(os.fspath(self.path))

    @property
    def suffix(self) -> str:
        """Its ending, but ".txt" for a text export that is only named as a workbook."""
        if (suffix := Path(self).suffix.lower()) not in WORKBOOKS:
            return suffix
        with Path(self).open("rb") as file:
            return suffix if file.read(4) in (b"PK\3\4", b"\xd0\xcf\x11\xe0") else ".txt"

    def text(self) -> str:
        """In the first encoding that can hold its bytes, however odd the text then looks."""
        encodings = [self.encoding.lower().removesuffix("-sig")] if self.encoding else ENCODINGS
        found = charset_normalizer.from_bytes(
            Path(self).read_bytes(),
            cp_isolation=encodings,
            threshold=np.inf,
            preemptive_behaviour=False,
        )
        best = min(found, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
        if best is None or "\0" in (text := str(best)):
            raise InputError(
                f"{self} is not text in {listing(encodings)}. Save it as CSV, Excel or Parquet "
                "under that ending, or give TableFile its `encoding`."
            )
        return _plain(text.removeprefix("\ufeff"))


class Grid(NamedTuple):
    """Cells without outer spaces, NaN where empty, by line number. Workbooks have no separator."""

    cells: pd.DataFrame
    separator: str | None


def read_grid(file: TableFile, score: Score) -> Grid:
    """The sheet, or the text under the separator, that scores best."""
    grid = _read_sheet(file, score) if file.suffix in WORKBOOKS else _read_text(file, score)
    lines = pd.RangeIndex(1, len(grid.cells) + 1, name="line")
    trim = np.frompyfunc(str.strip if grid.separator else _trim, 1, 1)
    values = trim(grid.cells.to_numpy(object))
    cells = pd.DataFrame(np.where(values == "", np.nan, values), lines, dtype=object)
    filled = cells.notna()
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if cells.empty:
        raise InputError(f"{file} is empty.")
    return grid._replace(cells=cells)


def read_parquet(file: TableFile) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(os.fspath(file))
        check_size(file, about.num_rows, about.num_columns)
        return pd.read_parquet(os.fspath(file))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as Parquet: {error}") from None


def trimmed(cells: pd.Series) -> pd.Series:
    """Without spaces around its text, and NaN where that leaves none."""
    if cells.dtype == object:
        cells = cells.map(_trim)
    elif isinstance(cells.dtype, pd.StringDtype):
        cells = cells.str.strip()
    return cells.mask(cells.isin([""])) if cells.dtype.kind == "O" else cells


def head(cells: pd.DataFrame) -> list[list[str]]:
    """The first rows as text, and fewer of them the wider they are."""
    first = cells.head(np.clip(HEAD_CELLS // max(cells.shape[1], 1), 10, HEAD_ROWS))
    return [[*map(str, row)] for row in np.where(first.isna(), "", first.to_numpy(object))]


def check_size(source: object, rows: int, columns: int = 0) -> None:
    for size, most, word in [(rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")]:
        if size > most:
            raise InputError(f"{source} has {size:,} {word}, and the limit is {most:,}.")


def _trim(cell: object) -> object:
    return _plain(cell).strip() if isinstance(cell, str) else cell


def _plain(text: str) -> str:
    """With one spelling for what looks the same."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _first_rows(text: io.StringIO, separator: str) -> list[list[str]]:
    text.seek(0)
    rows, size = list[list[str]](), 0
    with contextlib.suppress(csv.Error):  # under the wrong separator, a wide row is one huge cell
        for row in csv.reader(text, delimiter=separator, skipinitialspace=True):
            rows.append(row)
            if len(rows) == HEAD_ROWS or (size := size + len(row)) > HEAD_CELLS:
                break
    return rows


def _read_text(file: TableFile, score: Score) -> Grid:
    whole = file.text()
    check_size(file, max(map(whole.count, "\r\n")) - 1)
    if whole.lstrip()[:9].lower().startswith(("<html", "<!doctype", "<?xml", "<table")):
        raise InputError(f"{file} is a web page or XML. Open it in Excel, and save it as CSV.")
    text = io.StringIO(whole, newline=None)
    heads = {separator: _first_rows(text, separator) for separator in SEPARATORS}
    # Spaces split any title, so they must find more than the others do.
    scores = {mark: score([row[: MAX_COLUMNS + 1] for row in rows]) for mark, rows in heads.items()}
    separator = max(SEPARATORS, key=lambda mark: (scores[mark][0], mark != " ", scores[mark][1]))
    check_size(file, 0, width := max(map(len, heads[separator]), default=0))
    text.seek(0)
    try:
        cells = pd.read_csv(
            text,
            sep=separator,
            names=range(width + SPARE_CELLS),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"Cannot split {file} into cells: {str(error).strip()}. Look for a stray quote or "
            "separator."
        ) from None
    return Grid(cells, separator)


def _read_sheet(file: TableFile, score: Score) -> Grid:
    from python_calamine import CalamineError

    options = {"header": None, "dtype": object, "keep_default_na": False, "engine": "calamine"}
    try:
        sheets = pd.read_excel(os.fspath(file), sheet_name=None, **options)
    except (CalamineError, OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as a workbook: {error}") from None
    if file.sheet is not None:
        if file.sheet not in sheets:
            raise InputError(f"{file} has no sheet {file.sheet!r}. It has {listing(sheets, 20)}.")
        return Grid(sheets[file.sheet], None)
    found = {name: score(head(cells))[0] for name, cells in sheets.items()}
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]]:
        raise InputError(
            f"The sheets {listing(best)} of {file} all fit. Choose one, as in "
            f"TableFile(path, sheet={best[0]!r})."
        )
    return Grid(sheets[best[0]], None)
