"""Times as people write them."""

import calendar
import re
from functools import partial

import numpy as np
import pandas as pd

from bnpts.data.columns import fold
from bnpts.data.periods import Expected, doubt, first_days, first_years, refuse_unmarked
from bnpts.data.table import holds_numbers, is_missing, parse_numbers, refuse, spells
from bnpts.data.times import infer_step
from bnpts.errors import InputError

ORDERS = {
    "ymd": ["%Y-%m-%d", "%y-%m-%d"],
    "dmy": ["%d-%m-%Y", "%d-%m-%y"],
    "mdy": ["%m-%d-%Y", "%m-%d-%y"],
}
UNAMBIGUOUS = ["%Y-%m", "%m-%Y", "%Y-%b", "%b-%Y", "%b-%y", "%Y-%b-%d"]
UNAMBIGUOUS += ["%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%d-%y", "%G-w%V-%u"]
CLOCK = r"[\sT]+(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?:\s*[AaPp][Mm])?)$"
ZONED = r"^(.{10}[T ][\d:.]+) ?(Z|UTC|GMT|[+-][\d:]+)$"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR = r"(?:1[89]|2[01])\d\d"
YEAR_MONTH = rf"{YEAR}(0[1-9]|1[0-2])"
CODES = {
    "a year and a week or month": rf"{YEAR}(0[1-9]|[1-4]\d|5[0-3]|\.0[1-9]|\.1[12]?)",
    "a year and a quarter": rf"{YEAR}\.?[1-4]",
    "a year and a day": rf"{YEAR}[0-3]\d\d",
}
"""Digits that, taken as numbers, would jump at the turn of a year."""
EXCEL_DAYS = 30_000, 60_000
"""Excel's numbers for the days of 1982 to 2064."""
REMEDY = "Write all times alike: as numbers, or as in 2024-03-31, 2024-03, 2024Q1 or 2024-W13."


def read_times(raw: pd.Series, expected: Expected = None, order: str | None = None) -> pd.Series:
    """A time column as numbers or as dates. `order` is that of day, month and year."""
    refuse(raw, is_missing(raw), "is empty", "Give every row a time.")
    if isinstance(raw.dtype, pd.CategoricalDtype):
        raw = raw.astype(object).infer_objects()
    if isinstance(raw.dtype, pd.PeriodDtype):
        return raw.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(raw):
        return raw
    if raw.dtype.kind == "m":
        return raw / pd.Timedelta(days=1)
    codes, distinct = pd.factorize(raw)
    values = pd.Series(distinct, name=raw.name)
    if holds_numbers(values):
        numbers = pd.Series(parse_numbers(values), name=raw.name)
        times = _from_numbers(numbers.where(np.isfinite(numbers)), expected, fold(raw.name))
    else:
        times = _from_text(values.astype(str), expected, order)
    times = times.iloc[codes].set_axis(raw.index).rename(raw.name)
    refuse(raw, times.isna().to_numpy(), "is not a time", REMEDY)
    return times


def _from_numbers(numbers: pd.Series, expected: Expected, name: str) -> pd.Series:
    """202403 and 20240331 are dates. The `name` of what they count is only a cause to refuse."""
    if expected == "numbers" or numbers.hasnans:
        return numbers
    digits = numbers.map("{:.15g}".format)
    if (days := spells(digits, rf"{YEAR}[01]\d[0-3]\d")).mean() > 0.5:  # the rest are mistyped
        return pd.to_datetime(digits.where(days), format="%Y%m%d", errors="coerce")
    if spells(digits, rf"{YEAR}\d\d").all():
        refuse_unmarked(digits, name)
    if likeness := _code(numbers, digits) or _calendar_count(np.unique(numbers), name):
        raise InputError(
            f"Column {numbers.name!r} looks like {likeness}. {REMEDY} If they are plain numbers, "
            "give a `time_step`."
        )
    return pd.to_datetime(digits, format="%Y%m") if spells(digits, YEAR_MONTH).all() else numbers


def _code(numbers: pd.Series, digits: pd.Series) -> str | None:
    """What the digits may spell, other than numbers or months."""
    seasons = (numbers > 999) & ((numbers // 100 + 1) % 100 == numbers % 100)
    if len(numbers) > 1 and seasons.all():
        return "seasons, such as 2019/20"
    if spells(digits, rf"[0-3]?\d\d\d{YEAR}").all():
        return "dates or seasons without their separators"
    dated = spells(digits, rf"{YEAR}[0-5]\d{{1,3}}")
    if dated.any() and numbers[~dated].max() < numbers.max() / 100:
        return f"dates but mixes numbers in, such as {numbers.min():g}. Look for a mistyped time"
    if digits.str[:4].nunique() == 1 or spells(digits, YEAR_MONTH).all():
        return None
    return next((code for code, form in CODES.items() if spells(digits, form).all()), None)


def _calendar_count(numbers: np.ndarray, name: str) -> str | None:
    """What sorted numbers may count, that would put them in the wrong order or off their grid."""
    first, last = numbers[[0, -1]]
    if EXCEL_DAYS[0] <= first and last <= EXCEL_DAYS[1]:
        days = pd.to_datetime(numbers, unit="D", origin="1899-12-30")
        monthly = len(days) > 2 and (days.day.nunique() == 1 or days.is_month_end.all())
        if monthly or re.search(r"\bdate|year|month|week|period", name):
            return "Excel's day numbers, which a sheet shows as dates once they are formatted so"
    whole_cycle = first <= 1 and last in (12, 52, 53, 99) and last - 1 in numbers
    breaks = np.diff(numbers)[np.diff(numbers) > 1]
    if (
        whole_cycle
        and len(breaks) == 1
        and breaks[0] > 3
        and re.search("we?e?k|month|year|fy", name)
    ):
        return f"a count that starts again after {last:g}"
    return None


def _from_text(text: pd.Series, expected: Expected, order: str | None) -> pd.Series:
    if (days := first_days(text)) is not None:
        return days
    if expected != "numbers":
        refuse_unmarked(text, fold(text.name))
    if expected in (None, "numbers") and (years := first_years(text, expected)) is not None:
        return years
    label = text.str.casefold().str.extract(r"^([^\W\d]+)[\s_]*(\d+)$")  # such as "Visit 3"
    if not label[0].hasnans and label[0].nunique() == 1:
        word = label[0].iloc[0]
        if len(word) < 3 or not any(x.lower().startswith(word) for x in calendar.month_name):
            numbers = label[1].astype(float).rename(text.name)
            return _from_numbers(numbers, expected, f"{word} {fold(text.name)}")
    if text.str.match(r"\d{4}-\d\d-\d\d").all():
        return _from_iso(text)
    return _from_dates(text, order)


def _from_iso(text: pd.Series) -> pd.Series:
    read = partial(pd.to_datetime, format="ISO8601", errors="coerce")
    found = text.str.extract(ZONED)
    clocks, offsets = found[0], found[1]
    if not offsets.count():
        return read(text)
    if offsets.hasnans:
        raise InputError(f"Only some times of column {text.name!r} have a zone. Give all one.")
    local, several = read(clocks), offsets.nunique() > 1
    if several and local.dt.time.nunique() == 1 and (local.is_unique or local.dt.hour.max() == 0):
        return local  # one time of day on both sides of a clock change is a series of days
    return read(clocks + offsets.replace(["UTC", "GMT"], "Z"), utc=several)


def _from_dates(text: pd.Series, order: str | None) -> pd.Series:
    days = _canonical(text.str.replace(CLOCK, "", regex=True))
    forms = ORDERS[order] if order else [form for each in ORDERS.values() for form in each]
    if order is None and not text.str.contains("-").all():
        forms.remove("%y-%m-%d")  # hardly anyone begins 15/03/24 with the year
    readings = {f: pd.to_datetime(days, format=f, errors="coerce") for f in forms + UNAMBIGUOUS}
    form = max(readings, key=lambda each: readings[each].count())
    if (dates := readings[form]).hasnans:
        return dates
    _refuse_rivals(text, dates, [other for other in readings.values() if not other.hasnans])
    if form == "%b-%y" and (dates.dt.year % 100).between(1, 31).all():
        # Days of the month, taken for years, would lie whole years apart or on no grid.
        step = infer_step(np.diff(np.unique(12 * dates.dt.year + dates.dt.month)))
        if step is None or step >= 12:
            raise doubt(text, "days or years", "2024-03-31 or 2024-03")
    if "%y" in form and (dates.dt.year >= 2035).any():
        raise InputError(f"Column {text.name!r} leaves the century in doubt. Write years in full.")
    clock = "2000-01-01 " + text.str.extract(CLOCK)[0].fillna("0:00")
    return dates + (pd.to_datetime(clock, format="mixed", errors="coerce") - pd.Timestamp("2000"))


def _canonical(text: pd.Series) -> pd.Series:
    """In lower case, with hyphens between the parts, months in three letters, and no weekday."""
    text = text.str.casefold().astype(object)
    for pattern, replacement in [
        (r"^\D+$", ""),  # pandas would read "today"
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
        (r"(?<=\d)(st|nd|rd|th)\b", ""),
        (MONTH, r"-\1-"),
        (r"[\s.,/_-]+", "-"),
        (r"^-|-$", ""),
    ]:
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _refuse_rivals(text: pd.Series, dates: pd.Series, readings: list[pd.Series]) -> None:
    for other in readings:
        if (differs := other != dates).any():
            i = differs.idxmax()
            raise InputError(
                f"In column {text.name!r}, {text[i]!r} may be {dates[i]:%d %B %Y} or "
                f"{other[i]:%d %B %Y}. Say which, as in TableFile(path, date_order='dmy') or "
                "'mdy', or write dates as in 2024-03-31."
            )
