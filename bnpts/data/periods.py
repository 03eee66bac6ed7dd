"""Labels of periods: spans of years, and the weeks, months, quarters and halves of one."""

import re
from typing import Literal, TypeAlias

import pandas as pd

from bnpts.data.columns import fold
from bnpts.errors import InputError, listing

Expected: TypeAlias = Literal["numbers", "dates", "sundays"] | None
"""What a fit, or a `time_step`, says that the times are."""
MONTHS = {"m": 1, "q": 3, "h": 6}
NAMED = {"w": r"week|\bwk", "q": r"quarter|\bqtr", "h": "half|semester", "m": "month"}
PART = r"(?P<part>(?:mmwr|epi|e)? ?w(?:eek|k)?|[mqh])[ _]?(?P<number>\d\d?)"
SPAN = "^(?:[^\\W\\d]+ ?)?(\\d{4}) ?(?:[-/\u2013]|to) ?(\\d{4}|\\d\\d)$"


def read_periods(text: pd.Series, expected: Expected) -> pd.Series | None:
    """A span's first year, or the first day of a part of a year. None for any other labels."""
    text = text.str.casefold()
    year = r"(?P<year>\d{4})"
    for form in [f"^{year}[ _/-]?{PART}(?: ending .*)?$", f"^{PART},?[ _/-]{year}$"]:
        if (found := text.str.extract(form)).year.notna().all() and found.part.nunique() == 1:
            part = found.part.iloc[0]
            mmwr = part[0] in "me" or text.str.contains("ending").all()
            return first_days(text, found, "w" if "w" in part else part, expected, mmwr)
    found = text.str.extract(rf"^{year}[/-](?P<number>\d\d?)$")
    if found.year.notna().all() and (part := named_part(text)) and expected != "numbers":
        return first_days(text, found, part, expected)
    if expected in (None, "numbers") and (years := _first_years(text, expected)) is not None:
        return years
    if expected is None and found.year.nunique() > 1 and found.number.isin(list("1234")).all():
        raise InputError(
            f"In column {text.name!r}, {listing(text)} may be months, quarters or half-years. "
            "Write them as in 2024-01, 2024Q1 or 2024H1."
        )
    return None


def named_part(times: pd.Series) -> str | None:
    """The part of a year that the column's name speaks of."""
    return next((part for part, word in NAMED.items() if re.search(word, fold(times.name))), None)


def first_days(
    times: pd.Series, found: pd.DataFrame, part: str, expected: Expected, mmwr: bool = False
) -> pd.Series:
    """From each `year` and the `number` of its `part`. NaT where it has no such part."""
    year, number = found.year.astype(int), found.number.astype(int)
    if part != "w":
        month = MONTHS[part] * (number - 1) + 1
        return pd.to_datetime({"year": year, "month": month, "day": 1}, errors="coerce")
    iso, cdc = (_weeks(year, number, first) for first in (0, 6))
    if "iso" in (name := fold(times.name)):
        return iso
    only_cdc = iso.count() < cdc.count()
    if (
        mmwr
        or re.search("mmwr|epi(?!sode)|cdc", name)
        or (expected == "sundays" if expected else only_cdc)
    ):
        return cdc
    # A week 53 that only ISO has may be absent from the table, or never have been.
    week = pd.Timedelta(weeks=1)
    skipped = (cdc + week).isin(cdc.dropna()) & ~(iso + week).isin(iso)
    if only_cdc or (skipped.any() and not expected):
        raise InputError(
            f"Column {times.name!r} has the turn of a year in which ISO weeks and CDC's MMWR "
            "weeks differ by a week 53. Say which they are, with `iso` or `mmwr` in the name of "
            "the column that is fitted."
        )
    return iso


def _weeks(year: pd.Series, number: pd.Series, first_weekday: int) -> pd.Series:
    """In both calendars, week 1 holds 4 January, and a week is in the year of its fourth day."""
    fourth = pd.to_datetime({"year": year, "month": 1, "day": 4}, errors="coerce")
    days = 7 * (number - 1) - (fourth.dt.day_of_week - first_weekday) % 7
    starts = fourth + pd.to_timedelta(days, unit="D")
    return starts.where((starts + pd.Timedelta(days=3)).dt.year == year)


def _first_years(text: pd.Series, expected: Expected) -> pd.Series | None:
    """Of seasons and spans, such as 2019/20, 2001-03 or 2010-2014."""
    found = text.str.extract(SPAN)
    first, last = (found[end].astype(float) for end in (0, 1))
    lengths = (last - first).where(last > 99, (last - first) % 100)
    if not (lengths > 0).all():
        return None
    if expected is None and (last <= 12).all() and text.str.match(r"\d").all():
        if first.duplicated().any() or last.nunique() == 1 or lengths.max() > 11:
            return None  # months
        if lengths.nunique() > 1 or (len(text) == 2 and lengths.max() > 1):
            raise InputError(
                f"In column {text.name!r}, {listing(text)} may be months or spans of years. "
                "Write them as in 2001-03-01 or 2001-2003."
            )
    spans = pd.DataFrame({"first": first, "last": first + lengths}).drop_duplicates()
    if (spans.sort_values("first").diff() <= 0).any(axis=None):
        raise InputError(
            f"Read as spans of years, some of {listing(text)} in column {text.name!r} lie within "
            "others. Remove the rows that sum up others. If they are weeks, write 2024-W13."
        )
    return first
