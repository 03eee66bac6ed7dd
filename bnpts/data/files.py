"""Text files and workbooks, as grids of cells."""

import csv
import io
import itertools
import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import charset_normalizer
import pandas as pd

from bnpts.errors import InputError, listing, nearest

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 20_000
HEAD_ROWS = 200
"""How far down a header is looked for."""
SEPARATORS = ("\t", ";", ",", "|", " ")
SPARE_CELLS = 4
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
        return Path(self).suffix.lower()

    def text(self) -> str:
        encodings = [self.encoding] if self.encoding else ["utf_8", "utf_16", "cp1252"]
        best = charset_normalizer.from_bytes(
            Path(self).read_bytes(), cp_isolation=encodings, threshold=1.0
        ).best()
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
    cells = grid.cells.set_axis(pd.RangeIndex(1, len(grid.cells) + 1, name="line"))
    cells = cells.apply(trimmed).dropna(how="all").dropna(how="all", axis=1)
    if cells.empty:
        raise InputError(f"{file} is empty.")
    return grid._replace(cells=cells)


def read_parquet(file: TableFile) -> pd.DataFrame:
    try:
        return pd.read_parquet(os.fspath(file))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as Parquet: {error}") from None


def trimmed(cells: pd.Series) -> pd.Series:
    """Without spaces around its text, and NaN where that leaves none."""
    if cells.dtype == object:
        cells = cells.map(lambda cell: _plain(cell).strip() if isinstance(cell, str) else cell)
    elif isinstance(cells.dtype, pd.StringDtype):
        cells = cells.str.strip()
    return cells.mask(cells.isin([""])) if cells.dtype.kind == "O" else cells


def head(cells: pd.DataFrame) -> list[list[str]]:
    return cells.head(HEAD_ROWS).astype(object).fillna("").map(str).to_numpy().tolist()


def _plain(text: str) -> str:
    """With one spelling for what looks the same."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _read_text(file: TableFile, score: Score) -> Grid:
    text = io.StringIO(file.text(), newline=None)

    def first_rows(separator: str) -> list[list[str]]:
        text.seek(0)
        rows = csv.reader(text, delimiter=separator, skipinitialspace=True)
        return list(itertools.islice(rows, HEAD_ROWS))

    try:
        heads = {separator: first_rows(separator) for separator in SEPARATORS}
        # Spaces split any title, so they must find more than the others do.
        scores = {mark: score(rows) for mark, rows in heads.items()}
        separator = max(
            SEPARATORS, key=lambda mark: (scores[mark][0], mark != " ", scores[mark][1])
        )
        if (width := max(map(len, heads[separator]), default=0)) > MAX_COLUMNS:
            raise InputError(f"{file} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
        text.seek(0)
        cells = pd.read_csv(
            text,
            sep=separator,
            names=range(width + SPARE_CELLS),
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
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
