"""Times as people write them."""

import calendar
import re
from functools import partial

import numpy as np
import pandas as pd

from bnpts.data.columns import fold
from bnpts.data.periods import Expected, first_days, named_part, read_periods
from bnpts.data.table import holds_numbers, is_missing, parse_numbers, refuse
from bnpts.data.times import infer_step
from bnpts.errors import InputError, listing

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
YEARS = 1800, 2200
"""The years that digits without separators, such as 202403, may begin with."""
JOINED = (10**4, 1231, "date"), (1000, 366, "day"), (100, 53, "week or month"), (10, 4, "quarter")
"""What may follow a year's digits: the factor that makes room, its highest value and its name."""
SERIALS = 30_000, 60_000
"""Excel's day numbers for 1982 to 2064. Those of R, SAS and Stata stay under them until 2042."""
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
        times = _from_numbers(numbers.where(np.isfinite(numbers)), expected, order, str(raw.name))
    else:
        times = _from_text(values.astype(str), expected, order)
    times = times.iloc[codes].set_axis(raw.index).rename(raw.name)
    refuse(raw, times.isna().to_numpy(), "is not a time", REMEDY)
    return times


def _from_numbers(times: pd.Series, expected: Expected, order: str | None, word: str) -> pd.Series:
    """As numbers, 202312 and 202401 would be 89 steps apart. `word` says what they count."""
    if expected == "numbers" or times.hasnans:
        return times
    if re.search(r"\bdate", fold(word)) and times.between(*SERIALS).all():
        return _from_serials(times)
    seasons = len(times) > 1 and ((times // 100 + 1 - times) % 100 == 0).all() and times.min() > 999
    if (
        not seasons
        and (times % 1 == 0).all()
        and (dates := _from_digits(times, expected, order)) is not None
    ):
        return dates
    if likeness := "seasons, such as 2019/20" if seasons else _likeness(np.unique(times), word):
        raise InputError(
            f"Column {times.name!r} looks like {likeness}. {REMEDY} If they are plain numbers, "
            "give a `time_step`."
        )
    return times


def _from_digits(times: pd.Series, expected: Expected, order: str | None) -> pd.Series | None:
    text = times.map("{:.0f}".format)
    if (times // 100).between(*YEARS).all():
        found = pd.DataFrame({"year": times // 100, "number": times % 100})
        dates = first_days(times, found, named_part(times) or "m", expected)
    elif (times // 10_000).between(*YEARS).all() and (times % 10_000 <= 1231).all():
        dates = pd.to_datetime(text, format="%Y%m%d", errors="coerce")
    elif (times % 10_000).between(*YEARS).all() and times.between(1e6, 3.2e7).all():
        return _from_dates(text.str.replace(r"(..)(....)$", r"-\1-\2", regex=True), order)
    else:
        return None
    return None if dates.hasnans else dates


def _from_serials(times: pd.Series) -> pd.Series:
    return pd.to_datetime(times, unit="D", origin="1899-12-30").dt.round("s")


def _likeness(times: np.ndarray, word: str) -> str | None:
    """What sorted numbers may well stand for, that would set them apart by the wrong gaps."""
    for base, most, part in JOINED:
        pointed = base <= 100 and (times % 1).all()  # as in 2023.12
        year, rest = np.divmod((times * base).round(6) if pointed else times, base)
        dated = (year >= YEARS[0]) & (year <= YEARS[1])
        dated &= np.isin(rest, np.arange(min(most, 12) if pointed else most) + 1)
        if dated.all() and np.ptp(year) > 0:
            return f"a year and a {part}"
        if base >= 100 and dated.any() and 0 < (times < 10 * base).sum() == (~dated).sum():
            return f"dates but mixes numbers in, such as {times[0]:g}. Look for a mistyped time"
    if times[0] >= SERIALS[0] and times[-1] <= SERIALS[1]:
        days = _from_serials(pd.Series(times)).dt
        monthly = len(times) > 2 and (days.day.nunique() == 1 or days.is_month_end.all())
        if monthly or re.search("(?i)year|month|week|period", word):
            return "Excel's day numbers, which are read as dates in a column named date"
    gaps = np.diff(times)
    cycles = times[0] <= 1 and times[-1] in (12, 52, 53, 99) and times[-1] - 1 in times
    if (
        cycles
        and (gaps > 1).sum() == (gaps > 3).sum() == 1
        and re.search("(?i)we?e?k|month|year|fy", word)
    ):
        return f"a count that starts again after {times[-1]:g}"
    return None


def _from_text(text: pd.Series, expected: Expected, order: str | None) -> pd.Series:
    if (periods := read_periods(text, expected)) is not None:
        return periods
    label = text.str.casefold().str.extract(r"^([^\W\d]+)[\s_]*(\d+)$")  # such as "Visit 3"
    if label.notna().all(axis=None) and label[0].nunique() == 1:
        word = label[0].iloc[0]
        if not any(month.lower().startswith(word) for month in calendar.month_name if word[2:]):
            return _from_numbers(label[1].astype(float).rename(text.name), expected, order, word)
    if text.str.match(r"\d{4}-\d\d-\d\d").all():
        return _from_iso(text)
    return _from_dates(text, order)


def _from_iso(text: pd.Series) -> pd.Series:
    read = partial(pd.to_datetime, format="ISO8601", errors="coerce")
    clocks, offsets = (part for _, part in text.str.extract(ZONED).items())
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
    step = infer_step(np.diff(np.unique(12 * dates.dt.year + dates.dt.month)))
    if form == "%b-%y" and (step or 12) >= 12 and (dates.dt.year % 100).between(1, 31).all():
        raise InputError(f"In column {text.name!r}, {listing(text)} may be days or years. {REMEDY}")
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
