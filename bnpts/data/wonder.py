"""The caveats of CDC WONDER, in an export as downloaded or in any table made from one."""

import re

import numpy as np
import pandas as pd

from bnpts.data.columns import Columns
from bnpts.data.table import column, refuse, spells
from bnpts.errors import InputError

RULE = "---"
UNKNOWN = "^Not (Applicable|Available)$"
EVENTS = "(?:cases|deaths|births)"
LABEL = r"\s*\((?:provisional|partial)[^)]*\)"
PERIODS = "week", "month", "year"


def has_footer(first: pd.Series) -> bool:
    return first.isin([RULE]).any() and first.astype(str).str.startswith("Dataset:").any()


def heed(table: pd.DataFrame, columns: Columns, fitting: bool) -> tuple[pd.DataFrame, list[str]]:
    """Without totals, footer and partial periods, and with the limits in each suppressed count.

    A table to predict keeps the rows of a partial period, and loses their responses.
    """
    table, footer, remarks = _without_notes(table)
    partial = _partial(table, columns, footer)
    for name in _named(table, "|".join(PERIODS), columns.time):
        if _has(cells := table[name], LABEL).any():
            table[name] = (
                cells.astype(str)
                .str.replace(LABEL, "", case=False, regex=True)
                .where(cells.notna())
            )
    if fitting and partial.any():
        if partial.all():
            raise InputError("Every row is of a partial period. Export whole ones too.")
        remarks.append(f"left out {partial.sum():,} rows of a partial period")
        table, partial = table[~partial].copy(), partial[~partial]
    if footer:
        _refuse_hidden_rows(table, columns, footer)
    for name in [name for name in columns.values if name in table.columns]:
        cells, response = column(table, name), name in columns.responses
        _refuse_small_rates(cells, bool(footer))
        hidden, population = _has(cells, "^Suppressed$"), name.casefold() == "population"
        if response and footer and hidden.any():
            _refuse_withheld_groups(table, cells, footer)
            table[name] = cells = cells.astype(object).mask(hidden, "Suppressed" + _limits(footer))
        unknown = _has(cells, UNKNOWN) & bool(response or population or footer)
        if (unknown := unknown | (hidden & population) | (partial & response)).any():
            table[name] = cells.astype(object).mask(unknown, "Missing")
    return table, remarks


def _named(table: pd.DataFrame, pattern: str, *also: str | None) -> list[str]:
    names = table.columns[~table.columns.duplicated(keep=False)]
    return [x for x in names if x in also or re.search(rf"(?i)(?<![a-z])({pattern})(?![a-z])", x)]


def _has(cells: pd.Series, pattern: str) -> np.ndarray:
    return (
        spells(cells, f".*(?:{pattern}).*")
        if cells.dtype.kind == "O"
        else np.zeros(len(cells), bool)
    )


def _without_notes(table: pd.DataFrame) -> tuple[pd.DataFrame, str, list[str]]:
    """The rows of data, the footer, and a remark if the table is an export."""
    notes = _named(table, "^notes$")
    first = table[notes[0]] if notes else table.iloc[:, 0]
    end = int(first.isin([RULE]).argmax()) if has_footer(first) else len(table)
    footer, totals = (
        " ".join(first.iloc[end:].dropna().astype(str)),
        first.iloc[:end].isin(["Total"]),
    )
    if not (footer or (notes and _named(table, "code$") and totals.any())):
        return table.copy(deep=False), "", []
    remark = "a CDC WONDER export" + f", without its {totals.sum():,} totals" * bool(totals.any())
    return table.iloc[:end][~totals.to_numpy()].drop(columns=notes), footer, [remark]


def _partial(table: pd.DataFrame, columns: Columns, footer: str) -> np.ndarray:
    """The shortest period decides, since a partial year has whole months."""
    found = re.search(r"occurring through (\w+ \d+, \d{4})", footer)
    after = pd.Timestamp(found[1]) + pd.Timedelta(days=1) if found else None
    for period in PERIODS:
        names = _named(table, period, columns.time if period == "year" else None)
        if labels := [table[name] for name in names if _has(table[name], LABEL).any()]:
            return np.any([_has(cells, r"\(.*partial") for cells in labels], axis=0)
        if names and after:
            month = f"{after.month_name()[:3]}.*{after.year}|{after:%Y.%m}"
            pattern = {"week": "$", "month": month, "year": str(after.year)}[period]
            return table[names[0]].astype(str).str.match(pattern, na=False).to_numpy(bool)
    return np.zeros(len(table), bool)


def _limits(footer: str) -> str:
    """From "suppressed ... fewer than 16 cases" or "one to nine (1-9) deaths are suppressed"."""
    about = " ".join(x for x in re.split(r"\.\s", footer) if "suppress" in x.casefold())
    found = {f" 0-{int(n) - 1}" for n in re.findall(rf"(?:fewer|less) than (\d+) {EVENTS}", about)}
    found |= {f" {ends}" for ends in re.findall(rf"\((\d+-\d+)\) {EVENTS}", about)}
    return found.pop() if len(found) == 1 else ""


def _refuse_small_rates(cells: pd.Series, export: bool) -> None:
    if re.search("(?i)(?<![a-z])rate", str(cells.name)):
        remedy = (
            "Leaving those out would bias the fit. As a response, model the count by PoissonKernel "
            "with the population as `exposure`. As a covariate, export larger groups."
        )
        few = _has(cells, "Unreliable|Suppressed" if export else "Unreliable")
        refuse(cells, few, "rests on too few events", remedy)


def _refuse_withheld_groups(table: pd.DataFrame, counts: pd.Series, footer: str) -> None:
    """Some states suppress a race whatever its count, which is then not under the limit."""
    chosen = re.search(r"Race[\w ]*: (\w+)", footer)
    races = [table[name] for name in _named(table, "race|ethnicity")]
    for groups, places in re.findall(
        r"<li>([^<]*suppressed[^<]*) for residents of ([^<]*)", footer
    ):
        named = np.full(len(table), bool(chosen and not races and chosen[1] in groups))
        for cells in races:
            named |= cells.isin([race for race in cells.dropna().unique() if str(race) in groups])
        for name in _named(table, "states?"):
            there = table[name].isin(re.split(r",? and |, |[;.]", places))
            remedy = "The footer says that this group is, whatever its count. Write Missing there."
            refuse(
                counts,
                (named & there & counts.isin(["Suppressed"])).to_numpy(),
                "is suppressed",
                remedy,
            )


def _refuse_hidden_rows(table: pd.DataFrame, columns: Columns, footer: str) -> None:
    """The lowest counts would pass for missing ones, and every risk would come out too high."""
    keys = table.filter(items=[columns.unit, columns.time])
    sizes = keys.value_counts() if keys.shape[1] else pd.Series([1])
    gaps = len(sizes) < keys.nunique().prod() or sizes.nunique() > 1
    hiding = re.search("Show (Zero Values|Suppressed): False", footer)
    if re.search(r"Rows with (zero|suppressed) [\w ]+ are hidden", footer) or (hiding and gaps):
        raise InputError(
            "This CDC WONDER export hides rows with zero or suppressed counts, which would bias "
            "every rate upwards. Export it again with 'Show Zero Values' and 'Show Suppressed "
            "Values' ticked."
        )
