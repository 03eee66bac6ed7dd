"""Rows that sum up others, and would count every case twice."""

import re
from functools import partial
from itertools import product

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
SIZES = "(?i)pop|(people|count|cases|deaths)$"
"""Columns that add up over units, and so can show a total though the model does not read them."""
ODDS = 2000
"""Against sums that agree by chance."""
MOST_COLUMNS = 30


def refuse_totals(table: pd.DataFrame, columns: Columns, moments: np.ndarray) -> None:
    """Among the units of a time, and among the strata of rows that share a unit and time."""
    table = table.loc[:, ~table.columns.duplicated(keep=False)]
    names = [name for i, name in enumerate(table) if i < MOST_COLUMNS or name in columns.names]
    sizes = [name for name in names if re.match(SIZES, name) and table[name].dtype.kind in "iufO"]
    amounts = {x: parse_numbers(table[x]) for x in names if x in sizes or x in columns.values}
    amounts = {name: x for name, x in amounts.items() if not (x % 1 > 0).any()}  # whole numbers
    cells = pd.factorize(moments)[0]
    if columns.unit is not None:
        _refuse_among(table[columns.unit], cells, amounts, columns)
        cells = pd.factorize(cells * len(table) + pd.factorize(table[columns.unit])[0])[0]
    if cells.max() + 1 < len(table):
        for name in names:
            if name not in (columns.unit, columns.time, *columns.responses, *sizes):
                _refuse_among(table[name], cells, amounts, columns)


def _refuse_among(
    raw: pd.Series, cells: np.ndarray, amounts: dict[str, np.ndarray], columns: Columns
) -> None:
    """`cells` numbers the groups of rows that a total would sum up."""
    codes, levels = pd.factorize(raw.astype(object).map(str))
    named = _called_total(pd.Series(levels, name=raw.name), codes, cells, columns.unit)
    remedy = "Remove those rows, or rename them if they sum up no others."
    refuse(raw, named & ~named.all(), "is a total", remedy)

    amounts = {name: x for name, x in amounts.items() if name != raw.name}
    largest = {np.bincount(codes, np.nan_to_num(x, posinf=0)).argmax() for x in amounts.values()}
    for code, layers in product(largest, (1, 2)):  # with subtotals, the rest holds everything twice
        total = codes == code
        odds = {name: _log_odds(x, total, cells, layers) for name, x in amounts.items()}
        sums = {name: each for name, each in odds.items() if each is not None}
        counts_differ = any(name in columns.counts for name in odds if name not in sums)
        if not counts_differ and sum(sums.values()) > np.log(ODDS):
            refuse(raw, total, "is a total, the sum of the other rows,", "Remove those rows.")


def _called_total(
    levels: pd.Series, codes: np.ndarray, cells: np.ndarray, unit: str | None
) -> np.ndarray:
    """The rows that are called a total, and stand beside what they would be the total of."""
    certain = spells(levels, CERTAIN)
    likely = spells(levels, LIKELY) & (levels != "ALL").to_numpy(bool)
    if re.search("(?i)state|county", str(levels.name)) or spells(levels, STATES).any():
        certain |= spells(levels, NATION)
    if re.fullmatch("(?i)sex|gender|age.?(group)?|race", str(levels.name)):
        certain |= likely | spells(levels, "all|both|persons")
    certain, likely = certain[codes], likely[codes]
    if levels.name == unit or not (certain | likely).any():
        return certain | likely
    # Without units, the rows of a time may be patients, whose categories don't come once each time.
    once_each_time = cells.max() > 0 and (np.bincount(cells, likely) == 1).all()
    strata = unit is not None or once_each_time
    others = pd.Series(codes).groupby(cells).transform("nunique").to_numpy() - 1
    return (certain & (others > 0)) | (likely & (others > 1) & strata)


def _log_odds(x: np.ndarray, total: np.ndarray, cells: np.ndarray, layers: int) -> float | None:
    """The evidence that in each cell the `total` rows are the others' sum. None if they are not."""
    count = partial(np.bincount, cells)
    complete = (count(total) > 0) & (count(~total) > 0) & (count(~np.isfinite(x)) == 0)
    amount = np.where(complete[cells], x, 0)
    own, parts = count(amount * total), count((amount > 0) & ~total)
    if (layers * own != count(amount * ~total)).any():
        return None
    # Round figures and proportional cells may be so by design, and count as one small cell.
    telling = np.flatnonzero((parts > 1) & (own != 0))
    shares = (count(amount**2)[telling] / own[telling] ** 2).round(12)
    distinct = telling[np.unique(shares, return_index=True)[1]]
    n = np.abs(own[distinct]) / np.gcd.reduce(amount.astype(np.int64))
    # Two Poisson counts of mean n tie once in sqrt(4 pi n), and one rarely outweighs many.
    return float(np.log(4 * np.pi * n).sum() / 2 + np.log(parts.max(initial=2) - 1))
