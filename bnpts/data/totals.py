"""Rows that sum up others, and would count every case twice."""

import re

import numpy as np
import pandas as pd

from bnpts.data.columns import Columns
from bnpts.data.table import parse_numbers, refuse, spells

TOTAL = r"(grand |sub-?)?totals?:?"
PARTS = (
    "age|area|cancer|cause|count[r]?(y|ie)|district|ethnicit(y|ie)|gender|group|origin|person|"
    "province|race|region|sexe?|site|state"
)
CERTAIN = rf"(all|both) (\w+ )?({PARTS})s?\b.*|(nation|state)wide"
LIKELY = rf"{TOTAL}|all|overall|national|world|total .+|.+ \(?total\)?"
"""Names of a total among units or strata. In other columns, a gastrectomy may be total, and ALL
is a leukaemia."""
NATION = r"(the )?(united states( of america)?|u\.?s\.?a?\.?)"
STATES = (
    "Alabama|Alaska|Arizona|Arkansas|California|Colorado|Connecticut|Delaware|Florida|Hawaii|"
    "Idaho|Illinois|Indiana|Iowa|Kansas|Kentucky|Louisiana|Maine|Maryland|Massachusetts|Michigan|"
    "Minnesota|Mississippi|Missouri|Montana|Nebraska|Nevada|New (Hampshire|Jersey|Mexico|York)|"
    "(North|South) (Carolina|Dakota)|Ohio|Oklahoma|Oregon|Pennsylvania|Rhode Island|Tennessee|"
    "Texas|Utah|Vermont|(West )?Virginia|Washington|Wisconsin|Wyoming"
)
ODDS = 2000
"""Against sums that agree by chance."""
MOST_COLUMNS = 30


def refuse_totals(table: pd.DataFrame, columns: Columns, moments: np.ndarray) -> None:
    """Among the units of a time, and among the strata of rows that share a unit and time."""
    names = [*columns.names, *table.columns[:MOST_COLUMNS]]
    names = [name for name in dict.fromkeys(names) if (table.columns == name).sum() == 1]
    sized = [name for name in names if re.match("(?i)pop|(people|count|cases|deaths)$", name)]
    sized = [name for name in sized if table[name].dtype.kind in "iufO"]
    amounts = {
        name: values
        for name in {*columns.values, *sized} & set(names)
        if not ((values := parse_numbers(table[name])) % 1 > 0).any() and np.isfinite(values).any()
    }
    cells = pd.factorize(moments)[0]
    if columns.unit is not None:
        _refuse_among(table[columns.unit], cells, amounts, columns)
        cells = pd.factorize(cells * len(table) + pd.factorize(table[columns.unit])[0])[0]
    if cells.max() + 1 < len(table):
        for name in names:
            if name not in (columns.unit, columns.time, *columns.responses, *sized):
                _refuse_among(table[name], cells, amounts, columns)


def _refuse_among(
    raw: pd.Series, cells: np.ndarray, amounts: dict[str, np.ndarray], columns: Columns
) -> None:
    codes, levels = pd.factorize(raw.astype(object).map(str))
    named = _named(pd.Series(levels, name=raw.name), codes, cells, columns.unit)
    remedy = "Remove those rows, or rename them if they sum up no others."
    refuse(raw, named & ~named.all(), "is a total", remedy)
    others = {name: values for name, values in amounts.items() if name != raw.name}
    if lead := next((name for name in (*columns.counts, *sorted(others)) if name in others), None):
        largest = codes == np.bincount(codes, np.nan_to_num(others[lead], posinf=0)).argmax()
        for layers in (1, 2):  # with subtotals, the other rows hold everything twice
            odds = {name: _log_odds(x, largest, cells, layers) for name, x in others.items()}
            possible = all(odds.get(name, 0) >= 0 for name in columns.counts)
            if possible and sum(max(each, 0) for each in odds.values()) > np.log(ODDS):
                refuse(raw, largest, "is a total, the sum of the other rows,", "Remove those rows.")


def _named(levels: pd.Series, codes: np.ndarray, cells: np.ndarray, unit: str | None) -> np.ndarray:
    """The rows that are called a total, and stand beside what they would be the total of."""
    certain, likely = (
        spells(levels, CERTAIN),
        spells(levels, LIKELY) & ~levels.isin(["ALL"]).to_numpy(),
    )
    if re.search("(?i)state|county", str(levels.name)) or spells(levels, STATES).any():
        certain |= spells(levels, NATION)
    if re.fullmatch("(?i)sex|gender|age.?(group)?|race", str(levels.name)):
        certain |= likely | spells(levels, "all|both|persons")
    certain, likely = certain[codes], likely[codes]
    if levels.name == unit or not (certain.any() or likely.any()):
        return certain | likely
    beside = pd.Series(codes).groupby(cells).transform("nunique").to_numpy() - 1
    # Without units, the rows of a time may be patients. Then no category comes once each time.
    strata = unit is not None or 1 < likely.sum() == len(set(cells[likely])) == cells.max() + 1
    return (certain & (beside > 0)) | (likely & (beside > 1) & strata)


def _log_odds(values: np.ndarray, total: np.ndarray, cells: np.ndarray, layers: int) -> float:
    """The evidence that in each cell the `total` rows are the others' sum. -1 if they are not."""
    known, amount = np.isfinite(values), np.where(np.isfinite(values), values, 0)
    own, rest = (np.bincount(cells, amount * rows) for rows in (total, ~total))
    stated = (np.bincount(cells, total) > 0) & (np.bincount(cells, total & ~known) == 0)
    complete = stated & (np.bincount(cells, ~known) == 0) & (np.bincount(cells, ~total) > 0)
    if (layers * own < rest)[stated].any() or (layers * own != rest)[complete].any():
        return -1
    parts = np.bincount(cells, (amount > 0) & ~total)
    telling = complete & (parts > 1)
    # Proportional cells and round figures may be so by design, and say no more than one small one.
    shares = np.bincount(cells, amount**2)[telling] / own[telling] ** 2
    new = np.flatnonzero(telling)[np.unique(shares.round(12), return_index=True)[1]]
    sizes = np.abs(own[new]) / max(np.gcd.reduce(amount.astype(np.int64)), 1)
    # Two Poisson counts of mean n tie once in sqrt(4 pi n), and one rarely outweighs many.
    return float(np.log(4 * np.pi * sizes).sum() / 2 + np.log(parts[new].max(initial=2) - 1))
