"""The caveats of CDC WONDER, in an export as downloaded or in any table made from one."""

import itertools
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


def find_footer(table: pd.DataFrame) -> pd.Series:
    """The cells from the rule down, in the first column or that of notes. It may be empty."""
    for cells in [table.iloc[:, 0], *(table[name] for name in _named(table, "^notes$"))]:
        if (rules := cells.isin([RULE])).any() and _has(cells, "^Dataset:").any():
            return cells.iloc[rules.argmax() :]
    return pd.Series([])


def heed(table: pd.DataFrame, columns: Columns, fitting: bool) -> tuple[pd.DataFrame, list[str]]:
    """Without totals, footer and partial periods, and with the limits in each suppressed count.

    A table to predict keeps the rows of a partial period, and loses their responses.
    """
    if table.empty:
        return table, []
    table, footer, remarks = _without_notes(table)
    partial = _partial(table, columns, footer)
    for name in _named(table, "|".join(PERIODS), columns.time):
        if _has(cells := table[name], LABEL).any():
            bare = cells.astype(str).str.replace(LABEL, "", case=False, regex=True)
            table[name] = bare.where(cells.notna())
    if fitting and partial.any():
        if partial.all():
            raise InputError("Every row is of a partial period. Export whole ones too.")
        remarks.append(f"left out {partial.sum():,} rows of a partial period")
        table, partial = table[~partial].copy(), partial[~partial]
    if footer:
        _refuse_hidden_rows(table, columns, footer)
    for name in table.columns.intersection(columns.values):
        cells, response = column(table, name), name in columns.responses
        if fitting:
            _refuse_small_rates(cells, bool(footer))
        if response and footer and (hidden := spells(cells, "Suppressed")).any():
            _refuse_withheld_groups(table, cells, footer)
            table[name] = cells = cells.astype(object).mask(hidden, "Suppressed" + _limits(footer))
        unknown = partial & response
        if name.casefold() == "population":
            unknown |= _has(cells, f"{UNKNOWN}|^Suppressed$")
        elif response or footer:  # in other tables, a covariate's category may be so called
            unknown |= _has(cells, UNKNOWN)
        if unknown.any():
            table[name] = cells.astype(object).mask(unknown, "Missing")
    return table, remarks


def _named(table: pd.DataFrame, pattern: str, *also: str | None) -> list[str]:
    """The columns with such a word in their name."""
    names = table.columns[~table.columns.duplicated(keep=False)]
    return [x for x in names if x in also or re.search(rf"(?i)(?<![a-z])({pattern})(?![a-z])", x)]


def _has(cells: pd.Series, pattern: str) -> np.ndarray:
    textual = cells.dtype.kind == "O"
    return spells(cells, f".*(?:{pattern}).*") if textual else np.zeros(len(cells), bool)


def _without_notes(table: pd.DataFrame) -> tuple[pd.DataFrame, str, list[str]]:
    """The rows of data, the footer, and a remark if the table is an export."""
    footer, notes = find_footer(table), _named(table, "^notes$")
    rows = table.iloc[: len(table) - len(footer)]
    totals = (rows[notes[0]] if notes else rows.iloc[:, 0]).isin(["Total"]).to_numpy()
    cut_short = notes and _named(table, "code$") and totals.any()  # an export without its footer
    if footer.empty and not cut_short:
        return table.copy(deep=False), "", []
    remark = "a CDC WONDER export" + f", without its {totals.sum():,} totals" * bool(totals.any())
    return rows[~totals].drop(columns=notes), " ".join(footer.dropna().astype(str)), [remark]


def _partial(table: pd.DataFrame, columns: Columns, footer: str) -> np.ndarray:
    """The rows whose shortest period is partial, by its label or by the footer's last day."""
    patterns = dict.fromkeys(PERIODS, r"\(.*partial")
    if through := re.search(r"occurring through (\w+ \d+, \d{4})", footer):
        after = pd.Timestamp(through[1]) + pd.Timedelta(days=1)
        patterns["month"] += f"|^{after.month_name()[:3]}.*{after.year}|^{after:%Y.%m}"
        patterns["year"] += f"|^{after.year}"
    for period, pattern in patterns.items():
        names = _named(table, period, columns.time if period == "year" else None)
        if any(through or _has(table[name], LABEL).any() for name in names):
            return np.any([spells(table[name], f".*(?:{pattern}).*") for name in names], axis=0)
    return np.zeros(len(table), bool)


def _limits(footer: str) -> str:
    """From "suppressed ... fewer than 16 cases" or "one to nine (1-9) deaths are suppressed"."""
    about = " ".join(x for x in re.split(r"\.\s", footer) if "suppress" in x.casefold())
    found = {f" 0-{int(n) - 1}" for n in re.findall(rf"(?:fewer|less) than (\d+) {EVENTS}", about)}
    found |= {f" {ends}" for ends in re.findall(rf"\((\d+-\d+)\) {EVENTS}", about)}
    return found.pop() if len(found) == 1 else ""


def _refuse_small_rates(cells: pd.Series, export: bool) -> None:
    if re.search("(?i)(?<![a-z])rates?(?![a-z])", str(cells.name)):
        remedy = (
            "Leaving those out would bias the fit. As a response, model the count by PoissonKernel "
            "with the population as `exposure`. As a covariate, export larger groups."
        )
        few = _has(cells, "Unreliable|Suppressed" if export else "Unreliable")
        refuse(cells, few, "rests on too few events", remedy)


def _refuse_withheld_groups(table: pd.DataFrame, counts: pd.Series, footer: str) -> None:
    """Some states suppress a race whatever its count, which is then not under the limit."""
    races = [table[name] for name in _named(table, "race|ethnicity")]
    if not races and (queried := re.search(r"Race[\w ]*: (\w+)", footer)):
        races = [pd.Series(queried[1], table.index)]
    rules = re.findall(r"<li>([^<]*suppressed[^<]*) for residents of ([^<]*)", footer)
    remedy = "The footer says that this group is, whatever its count. Write Missing there."
    for (groups, places), state in itertools.product(rules, _named(table, "states?")):
        named = np.zeros(len(table), bool)
        for cells in races:
            named |= np.array([str(race) in groups for race in cells])
        there = table[state].isin(re.split(r",? and |, |[;.]", places)).to_numpy()
        refuse(counts, named & there & _has(counts, "^Suppressed"), "is suppressed", remedy)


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
