"""Labels of periods: spans of years, and the weeks, months, quarters and halves of one."""

import re
from typing import Literal, TypeAlias

import pandas as pd

from bnpts.data.columns import fold
from bnpts.data.table import spells
from bnpts.errors import InputError, listing

Expected: TypeAlias = Literal["numbers", "dates"] | None
"""What a fit, or a `time_step`, says that the times are."""
MONTHS = {"m": 1, "q": 3, "h": 6}
PART = r"(?P<part>(?:mmwr|epi|e)? ?w(?:eek|k)?|[mqh])[ _]?(?P<number>\d\d?)"
PERIODS = rf"^(?P<year>\d{{4}})[ _/-]?{PART}(?: ending .*)?$", rf"^{PART},?[ _/-](?P<year>\d{{4}})$"
SPAN = "^(?:[^\\W\\d]+ ?)?(\\d{4}) ?(?:[-/\u2013]|to) ?(\\d{4}|\\d\\d)$"
MARKED = "2024M03, 2024Q1, 2024H1, 2024-W13 or, for MMWR weeks, 2024-EW13"


def doubt(text: pd.Series, meanings: str, examples: str) -> InputError:
    return InputError(
        f"In column {text.name!r}, {listing(text)} may be {meanings}. Write them as in {examples}."
    )


def first_days(text: pd.Series) -> pd.Series | None:
    """Of parts of a year that a letter or word marks, as in 2024Q1. None for other labels."""
    for form in PERIODS:
        found = text.str.casefold().str.extract(form)
        if found.year.hasnans or found.part.nunique() > 1:
            continue
        year, number, part = found.year.astype(int), found.number.astype(int), found.part.iloc[0]
        if part not in MONTHS:
            return _weeks(text, year, number)
        month = MONTHS[part] * (number - 1) + 1
        return pd.to_datetime({"year": year, "month": month, "day": 1}, errors="coerce")
    return None


def refuse_unmarked(text: pd.Series, name: str) -> None:
    """2024-03 and 202403 are months, unless something hints that they count another part."""
    found = text.str.extract(r"^(?P<year>\d{4})[/-]?(?P<number>\d\d?)$")
    if found.year.hasnans:
        return
    unpadded = (found.number.str.len() == 1).all() and found.year.nunique() > 1
    quarterly = unpadded or re.search(r"quarter|\bqtr|half|semester", name)
    if re.search(r"week|\bwk", name) or (quarterly and found.number.astype(int).max() <= 4):
        raise doubt(text, "weeks, months, quarters or half-years", MARKED)


def first_years(text: pd.Series, expected: Expected) -> pd.Series | None:
    """Of seasons and spans, such as 2019/20 or 2010-2014. None for other labels."""
    found = text.str.casefold().str.extract(SPAN)
    first, end = found[0].astype(float), found[1].astype(float)
    lengths = (end - first).where(end > 99, (end - first) % 100)
    if not (lengths > 0).all() or (lengths[end <= 99] >= 50).any():  # 2024-13 is no span to 2113
        return None
    spans = pd.DataFrame({"first": first, "last": first + lengths}).drop_duplicates()
    nested = (spans.sort_values("first").diff() <= 0).any(axis=None)
    months = expected is None and spells(text, r"\d{4}\W+(0[1-9]|1[0-2])").all()
    if months and (nested or len(spans) == 1 or lengths.max() >= 12):
        return None
    if (months and lengths.max() > 1) or ("month" in fold(text.name) and (end <= 99).all()):
        raise doubt(text, "months or spans of years", "2001M03 or 2001-2003")
    if nested:
        raise InputError(
            f"Read as spans of years, some of {listing(text)} in column {text.name!r} lie within "
            "others. Remove the rows that sum up others. If they are weeks, write 2024-W13."
        )
    return first


def _weeks(text: pd.Series, year: pd.Series, number: pd.Series) -> pd.Series:
    """ISO's, unless their labels or their column say that they are CDC's MMWR weeks."""
    iso, mmwr = _week_starts(year, number, weekday=0), _week_starts(year, number, weekday=6)
    if "iso" in (name := fold(text.name)):
        return iso
    if re.search("mmwr|epi(?!sode)|cdc", name) or spells(text, ".*(mmwr|epi|e ?w|ending).*").all():
        return mmwr
    week = pd.Timedelta(weeks=1)
    lacks_iso_53 = ((mmwr + week).isin(mmwr.dropna()) & ~(iso + week).isin(iso)).any()
    if lacks_iso_53 or mmwr.count() > iso.count():
        raise InputError(
            f"Column {text.name!r} has the turn of a year in which ISO weeks and CDC's MMWR weeks "
            "differ by a week 53. Put `iso` or `mmwr` in the name of the column that is fitted."
        )
    return iso


def _week_starts(year: pd.Series, number: pd.Series, weekday: int) -> pd.Series:
    """In both calendars, week 1 holds 4 January, and a week is in the year of its fourth day."""
    fourth = pd.to_datetime({"year": year, "month": 1, "day": 4}, errors="coerce")
    days = 7 * (number - 1) - (fourth.dt.day_of_week - weekday) % 7
    starts = fourth + pd.to_timedelta(days, unit="D")
    return starts.where((starts + pd.Timedelta(days=3)).dt.year == year)
