"""Writing files so that each appears whole or not at all."""

import os
import tempfile
from pathlib import Path

import pandas as pd

from bnpts.errors import InputError

DRAFT = ".saving-"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
RISK_ESTIMATES = [
    *("rate", "rate_lower", "rate_upper"),
    *("relative_risk", "relative_risk_lower", "relative_risk_upper", "exceedance"),
]
FITTED_ESTIMATES = ["mean", "median", "sd", "lower", "upper"]


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Only a shell expands it, and not in `--out=~/x`."""
    # `Path.expanduser` raises on a name such as "~draft.csv", which a shell leaves as it is.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def write_file(target: Path, content: bytes | memoryview, overwrite: bool = True) -> Path:
    if not overwrite:
        refuse_existing(target)
    make_folder(target.parent)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=DRAFT) as folder:
            draft = Path(folder) / target.name
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            return draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None


def refuse_existing(target: Path) -> None:
    if target.exists():
        raise InputError(f"{str(target)!r} exists. Choose another path, or ask to `overwrite`.")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}.") from None


def export(table: pd.DataFrame, path: str | os.PathLike[str], keep_censored: bool = False) -> Path:
    """Write any answer as a CSV file in which a spreadsheet finds no formula.

    Text that begins with =, +, - or @, and is no number, gets a leading apostrophe.

    Args:
        keep_censored: write the estimates in the `censored` rows of `risk()` or `fitted()` too.
            By default they are left empty, since they disclose counts that were suppressed.
    """

    def defuse(value: object) -> object:
        risky = isinstance(value, str) and value.startswith(FORMULA_STARTS)
        return f"'{value}" if risky and pd.isna(pd.to_numeric(value, errors="coerce")) else value

    flat = table.reset_index(drop=table.index.names == [None])
    if not keep_censored:
        for name in _censored_estimates(flat):
            flat[name] = flat[name].mask(flat.censored.isin([True]))
    for name in flat.select_dtypes(exclude=["number", "bool", "datetime"]):
        flat[name] = flat[name].astype(object).map(defuse)
    text = flat.rename(columns=defuse).to_csv(index=False, lineterminator="\n")
    return write_file(user_path(path), text.encode("utf-8-sig"))


def _censored_estimates(table: pd.DataFrame) -> list[str]:
    """`risk()` and `fitted()` are known by their columns, which outlast a filter or a join."""
    if {"censored", "relative_risk", "exceedance"} <= set(table):
        return [name for name in RISK_ESTIMATES if name in table]
    fitted = {"censored", "observed"} <= set(table)
    return [name for name in FITTED_ESTIMATES if fitted and name in table]
