"""Covariates and exposures at times that a table does not cover."""

import numpy as np
import pandas as pd
from scipy import stats

from bnpts.data.panel import Panel
from bnpts.data.table import holds_numbers, is_missing, parse_numbers
from bnpts.data.times import Timeline

FEWEST_REPEATS = 3
"""Times at which a pattern must have foretold a covariate."""
RECENT_STEPS = 9


def continue_covariate(name: str, past: Panel, later: Panel) -> pd.Series:
    """Its values in the `later` rows, which hold their units' last. NaN where it cannot be told.

    A term of the calendar follows the calendar, and one that advances with time, as age does, goes
    on. Any other keeps its value, unless it has moved with time: holding it would mislead.
    """
    raw, held = past.column(name), later.column(name).reset_index(drop=True)
    numeric = holds_numbers(raw)
    rows = pd.DataFrame(
        {
            "unit": 0 if past.unit is None else pd.factorize(past.units(""))[0],
            "moment": past.moments,
            "value": parse_numbers(raw) if numeric else raw.to_numpy(dtype=object),
        }
    )[~is_missing(raw) if numeric else raw.notna().to_numpy()]
    same = rows.value.round(9) if numeric else rows.value
    if (same.groupby(rows.unit).nunique() <= 1).all():
        return held
    by_time = same.groupby(rows.moment)
    shared = (by_time.nunique() == 1).all()
    if (
        shared
        and (found := _by_calendar(by_time.first(), past.timeline, later.moments)) is not None
    ):
        return found
    if numeric and (slope := _common_slope(rows)) is not None:
        last = rows.sort_values("moment").groupby("unit").last()
        if past.unit is not None:
            last = last.set_axis(past.units("").unique()[last.index]).reindex(later.units(""))
        return pd.Series(last.value.to_numpy() + slope * (later.moments - last.moment.to_numpy()))
    if shared and (by_time.size().max() > 1 or rows.unit.nunique() == 1):
        values = by_time.first().to_numpy()
        unknown = (values[1:] != values[:-1]).sum() > 1  # one change is a switch, and stays
    else:
        unknown = _moves_with_time(rows, numeric)
    return held.where(np.full(len(held), not unknown))


def growth(past: Panel, name: str) -> pd.DataFrame:
    """By unit, in order of `moment`: an exposure's `log` total, and its `slope` beyond the ends."""
    rows = pd.DataFrame({"unit": past.units("").astype(str), "moment": past.moments})
    totals = rows.assign(x=past.numbers(name)).query("x > 0").groupby(["unit", "moment"]).x.sum()
    table = np.log(totals).rename("log").reset_index()
    steps = table.groupby("unit")[["log", "moment"]].diff()
    slopes = (steps.log / steps.moment).dropna().groupby(table.unit).agg(_steady_slope)
    return table.assign(slope=table.unit.map(slopes).fillna(0.0))


def _steady_slope(slopes: pd.Series) -> float:
    """The median of the recent steps, if most go one way. A single jump is no growth."""
    recent = np.sort(slopes.to_numpy()[-RECENT_STEPS:])
    size, odd = len(recent), (len(recent) + 1) // 4
    if size < 2 or recent[odd] * recent[-1 - odd] <= 0:
        return 0.0
    return min(recent[(size - 1) // 2], recent[size // 2], key=abs)


def _by_calendar(values: pd.Series, timeline: Timeline, moments: np.ndarray) -> pd.Series | None:
    """From `values` by moment: those at `moments`, if they are a date's field or repeat exactly."""
    seen = values.index.to_numpy()
    keys = list(zip(_fields(timeline, seen), _fields(timeline, moments), strict=True))
    for known, wanted in keys:
        if len(values) > 1 and (known == values.to_numpy()).all():
            return pd.Series(wanted)
    if timeline.step is not None:
        steps = [((x - seen[0]) / timeline.step).round().astype(int) for x in (seen, moments)]
        periods = range(2, min((steps[0][-1] + 1) // 2, 366) + 1)
        keys += [(steps[0] % period, steps[1] % period) for period in periods]
    codes, levels = pd.factorize(values)
    for known, wanted in keys:
        table = pd.Series(codes).groupby(known)
        # Repeats of the usual value alone would fit an indicator that was 1 just once.
        repeated = table.first()[table.size() > 1]
        enough = len(known) - table.ngroups >= FEWEST_REPEATS and repeated.nunique() > 1
        if enough and (table.transform("first") == codes).all():
            found = table.first().reindex(wanted).map(dict(enumerate(levels)))
            if found.notna().all():
                return found.reset_index(drop=True)
    return None


def _fields(timeline: Timeline, moments: np.ndarray) -> list[np.ndarray]:
    if timeline.calendar.unit == "number":
        return []
    dates = pd.DatetimeIndex(timeline.calendar.label(moments))
    fields = [dates.quarter, dates.month, dates.isocalendar().week, dates.day_of_year, dates.year]
    return [np.asarray(x, int) for x in (*fields, dates.day_of_week, dates.day, dates.hour)]


def _common_slope(rows: pd.DataFrame) -> float | None:
    """The rate at which it advances within every unit, as months do or an age that is rounded."""
    rows = rows.sort_values("moment")
    steps = rows.groupby("unit")[["value", "moment"]].diff().dropna()
    if (steps.moment > 0).sum() < 2 or not (slope := steps.value.sum() / steps.moment.sum()):
        return None
    errors = (steps.value / slope - steps.moment).abs()
    if errors.max() < 0.1 * steps.moment[steps.moment > 0].median():
        return slope
    grains = (10.0**-k for k in range(4) if np.allclose(rows.value, rows.value.round(k), 0))
    grain, by_unit = (
        next(grains, 0),
        rows.assign(off=rows.value - slope * rows.moment).groupby("unit"),
    )
    spans = (by_unit.max() - by_unit.min()).max()
    return slope if spans.off < 1.25 * grain and spans.value > 2.5 * grain else None


def _moves_with_time(rows: pd.DataFrame, numeric: bool) -> bool:
    """Whether time clearly accounts for most of its change within units, by an F test."""
    x = rows.value.astype(float) if numeric else pd.Series(pd.factorize(rows.value)[0], rows.index)
    x = x - x.groupby(rows.unit).transform("mean")
    elapsed = rows.moment - rows.moment.groupby(rows.unit).transform("mean")
    fits = [
        (x.groupby(rows.moment).transform("mean"), rows.moment.nunique() - 1),
        (elapsed * (elapsed @ x) / ((elapsed @ elapsed) or 1), 1),
    ]
    for fitted, terms in fits:
        share, left = (fitted @ fitted) / (x @ x), len(x) - rows.unit.nunique() - terms
        if terms and left > 0 and share > max(0.5, stats.beta(terms / 2, left / 2).isf(1e-4)):
            return True
    return False
