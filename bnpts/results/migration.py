"""Files of format 1, as they would be saved now, with the model and data that were fitted."""

import re
from typing import Any

import pandas as pd

from bnpts.models.mixture import Mixture
from bnpts.modules.scalar import scalars_of

ROUNDING = ("NormalKernel", "RegressionKernel", "DriftingNormalKernel", "MultivariateNormalKernel")
EXP10 = r"\bexp10\(((?:[^()]|\([^()]*\))*)\)"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", ".")
"""The marks that format 1 knew, and only among numbers."""
RETIRED_STEPS = (
    "(.*_)?(areas|units|trend|stretch|(unit |trend )?level|coefficients( by time)?)"
    "|.* (with|against) .*unit_effect"
)
ADDED_STEPS = "(.*[_ ])?(effects|effects' hyperparameters|atoms|sticks|jumps|allocations)"


def same_steps(model: Mixture, now: list[str], saved: list[str]) -> bool:
    """Whether they differ only as the built-in steps have changed since."""
    scalars = {scalar.entry for scalar in scalars_of(model)}
    gone, new = set(saved) - set(now) - scalars, set(now) - set(saved)
    retired = all(re.fullmatch(f"{RETIRED_STEPS}|allocations", name) for name in gone)
    return retired and all(re.fullmatch(ADDED_STEPS, name) for name in new)


def model_of(record: dict[str, Any]) -> dict[str, Any]:
    """Its responses were exact, however they tied, and its `exp10(x)` was x to the tenth power.

    Its VAR was always the published model, and took visits off an exact grid as consecutive.
    """
    parts = record["model"]["arguments"]
    for part in [parts["weights"], parts["kernel"], *parts["effects"]]:
        if isinstance(formula := part["arguments"].get("formula"), str):
            part["arguments"]["formula"] = re.sub(EXP10, r"np.power(\1, 10)", formula)
    kernel = parts["kernel"]
    if kernel["class"] in ROUNDING and "module" not in kernel:
        kernel["arguments"]["rounding"] = 0
    if kernel["class"] == "VARKernel" and "module" not in kernel:
        base = kernel["arguments"].get("base") or {"class": "NormalInverseWishart", "arguments": {}}
        kernel["arguments"] |= {"base": base, "uneven": "consecutive"}
    return record["model"]


def with_categories(table: pd.DataFrame, covariates: list[str]) -> pd.DataFrame:
    """Text that was mostly not numbers was categories, `NA` and `12%` among them."""
    for name in covariates:
        if table[name].dtype.kind == "O":
            text = table[name].dropna().astype(str)
            numbers = pd.to_numeric(text, errors="coerce").notna().sum()
            if 2 * numbers < (~text.str.lower().isin(MISSING)).sum():
                table = table.astype({name: "category"})
    return table


def numbered_times(table: pd.DataFrame, time: str | None) -> pd.Series:
    """Times other than dates were kept as written: `2019`, `2019/20` or `Visit 3`."""
    if time is None:
        return pd.Series(0, table.index)
    written = table[time].astype(object)
    numbers = pd.to_numeric(written, errors="coerce")
    return numbers.fillna(written.astype(str).str.extract(r"(\d+)")[0].astype(float)).rename(time)
