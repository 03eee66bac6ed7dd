"""Times as people write them."""

import numpy as np
import pandas as pd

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
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEARS = 1800, 2200
"""The years that digits without separators, such as 202403, may begin with."""
REMEDY = "Write all times alike: as numbers, or as in 2024-03-31, 2024-03, 2024Q1 or 2024-W13."


def read_times(raw: pd.Series, numbers: bool = False, order: str | None = None) -> pd.Series:
    """A time column as numbers or as dates. A month or a quarter is its first day.

    Args:
        numbers: whether 20240331 is known to be just a number.
        order: that of day, month and year, if it is known.
    """
    refuse(raw, is_missing(raw), "is empty", "Give every row a time.")
    if isinstance(raw.dtype, pd.CategoricalDtype):
        raw = raw.astype(object).infer_objects()
    if isinstance(raw.dtype, pd.PeriodDtype):
        return raw.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(raw):
        return raw.dt.tz_localize(None)
    if raw.dtype.kind == "m":
        return raw / pd.Timedelta(days=1)
    codes, distinct = pd.factorize(raw)
    values = pd.Series(distinct, name=raw.name)
    if holds_numbers(values):
        times = pd.Series(parse_numbers(values), name=raw.name).replace([np.inf, -np.inf], np.nan)
        times = times if numbers or times.hasnans else _from_digits(times, order)
    else:
        times = _from_text(values.astype(str), order)
    times = times.iloc[codes].set_axis(raw.index).rename(raw.name)
    refuse(raw, times.isna().to_numpy(), "is not a time", REMEDY)
    return times


def _from_digits(times: pd.Series, order: str | None) -> pd.Series:
    """As numbers, 202312 and 202401 would be 89 steps apart."""
    column, setting = f"Column {times.name!r}", "If they are plain numbers, give a `time_step`."
    if (times % 1 != 0).any():
        hundredths = (times % 1 * 100).round(6)
        if (
            hundredths.isin(range(1, 13)).all()
            and times.between(*YEARS).all()
            and np.ptp(times) > 0.5
        ):
            raise InputError(f"{column} looks like a year and a month. {REMEDY} {setting}")
        return times
    for digits, form in [(4, "%Y%m%d"), (2, "%Y%m")]:
        dated = (times // 10**digits).between(*YEARS)
        dates = pd.to_datetime(times[dated].astype(int).astype(str), format=form, errors="coerce")
        if dated.all() and dates.notna().all():
            return dates
        if dates.notna().any() and (~dated).any() and (times[~dated] < 10 ** (digits + 1)).all():
            raise InputError(
                f"{column} mixes numbers such as {times[~dated].iloc[0]:.0f} with what look like "
                f"dates, such as {times[dated].iloc[0]:.0f}. Look for a mistyped time. {setting}"
            )
    if (times % 10_000).between(*YEARS).all() and times.between(1e6, 3.2e7).all():
        parts = times.astype(int).astype(str).str.zfill(8)
        return _from_text(parts.str.replace(r"(..)(..)", r"\1-\2-", n=1, regex=True), order)
    for digits, most, word in [(4, 1231, "a date"), (2, 53, "a week"), (1, 4, "a quarter")]:
        year, rest = np.divmod(times, 10**digits)
        if year.between(*YEARS).all() and rest.between(1, most).all() and year.nunique() > 1:
            raise InputError(f"{column} looks like a year and {word}. {REMEDY} {setting}")
    return times


def _from_text(text: pd.Series, order: str | None) -> pd.Series:
    if (spans := _first_years(text)) is not None:
        return spans
    label = text.str.casefold().str.extract(r"^([^\W\d]+)[\s_]*(\d+)$")  # such as "Visit 3"
    if label.notna().all(axis=None) and label[0].nunique() == 1:
        if not label[0].str.fullmatch(MONTH).any():
            return label[1].astype(float)
        if len(text) > 1 and (label[1].astype(int) <= 31).all():
            raise InputError(
                f"In column {text.name!r}, {listing(text)} may be days or years. {REMEDY}"
            )
    if text.str.match(r"\d{4}-\d\d-\d\d").all():
        if text.str.fullmatch(r".{10}[T ]00:00[:.0]*(Z|[+-][\d:]+)").all():  # days, in any zone
            text = text.str[:10]
        return pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(
            None
        )

    days = _canonical(text.str.replace(CLOCK, "", regex=True))
    forms = ORDERS[order] if order else [form for each in ORDERS.values() for form in each]
    if order is None and not text.str.contains("-").all():
        forms.remove("%y-%m-%d")  # hardly anyone begins 15/03/24 with the year
    readings = {f: pd.to_datetime(days, format=f, errors="coerce") for f in forms + UNAMBIGUOUS}
    form = max(readings, key=lambda each: readings[each].count())
    dates = readings[form]
    if not dates.hasnans:
        _refuse_rivals(text, dates, [other for other in readings.values() if not other.hasnans])
    months = np.unique(12 * dates.dt.year + dates.dt.month)
    if form == "%b-%y" and not dates.hasnans and infer_step(np.diff(months)) is None:
        raise InputError(f"In column {text.name!r}, {listing(text)} may be days or years. {REMEDY}")
    if "%y" in form and (dates.dt.year > pd.Timestamp.now().year + 1).any():
        raise InputError(f"Column {text.name!r} leaves the century in doubt. Write years in full.")
    clock = pd.to_datetime(
        text.str.extract(CLOCK)[0].fillna("0:00"), format="mixed", errors="coerce"
    )
    return dates + (clock - clock.dt.normalize())


def _first_years(text: pd.Series) -> pd.Series | None:
    """Seasons and spans, such as 2019/20 or 2010-2014, by the year that they begin in."""
    ends = text.str.extract("^(\\d{4})\\s*[-/\u2013]\\s*(\\d{4}|\\d\\d)$").astype(float)
    seasons = (ends[1] == (ends[0] + 1) % 100).all() and (len(text) > 1 or (ends[1] > 12).all())
    return ends[0] if seasons or (ends[1] > ends[0]).all() else None


def _canonical(text: pd.Series) -> pd.Series:
    """In lower case, with hyphens between the parts, months in three letters, and no weekday."""
    text = text.str.casefold().astype(object)
    for pattern, replacement in [
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
        (r"(?<=\d)(st|nd|rd|th)\b", ""),
        (MONTH, r"-\1-"),
        (r"[\s.,/_-]+", "-"),
        (r"^-|-$", ""),
        (r"^q(\d)-?(\d{4})$", r"\2q\1"),
        (r"^(\d{4})-?q([1-4])$", lambda found: f"{found[1]}-{3 * int(found[2]) - 2}"),
        (r"^(\d{4})-?m(\d+)$", r"\1-\2"),
        (r"^(\d{4})-?w(\d+)$", r"\1-w\2-1"),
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
