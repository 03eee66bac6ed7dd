"""The summary table."""

import html
import textwrap
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bnpts.errors import InputError
from bnpts.modules.scalar import number


class Summary(pd.DataFrame):
    """A data frame that shows its `verdict` above its rows. What is derived from it is plain."""

    _metadata: ClassVar[list[str]] = ["verdict"]
    verdict = ""

    def __repr__(self) -> str:
        formats = {"ess": "{:,.0f}".format, "r_hat": "{:.3f}".format}
        rows = self.to_string(float_format="{:.6g}".format, formatters=formats, max_rows=200)
        return f"{textwrap.fill(self.verdict, 100)}\n\n{rows}"

    def _repr_html_(self) -> str:
        return f"<p><b>{html.escape(self.verdict)}</b></p>{super()._repr_html_()}"


class Limit(NamedTuple):
    """A `value` to pass, downwards if `direction` is -1 and upwards if it is 1."""

    value: float
    direction: float

    @classmethod
    def of(cls, below: float | None, above: float | None) -> "Limit | None":
        if below is not None and above is not None:
            raise InputError("Give `below` or `above`, and not both.")
        if below is not None:
            return cls(number("`below`", below, -np.inf), -1)
        return None if above is None else cls(number("`above`", above, -np.inf), 1)

    def passed(self, values: np.ndarray) -> np.ndarray:
        return self.direction * (values - self.value) > 0


def levels_of(interval: float) -> list[float]:
    """The quantile levels of a central interval's lower end, the median and its upper end."""
    if not 0 < interval < 1:
        raise InputError(f"`interval` is a probability such as 0.9, not {interval!r}.")
    return [(1 - interval) / 2, 0.5, (1 + interval) / 2]


def describe(draws: np.ndarray, interval: float, median: bool = False) -> dict[str, np.ndarray]:
    """The mean, standard deviation and central interval of `draws` along their first axis."""
    lower, middle, upper = np.quantile(draws, levels_of(interval), axis=0)
    centre = {"mean": draws.mean(0)} | ({"median": middle} if median else {})
    return centre | {"sd": draws.std(0), "lower": lower, "upper": upper}


def heavy_tailed(means: np.ndarray, samples: np.ndarray, rates: bool) -> np.ndarray:
    """Where a few of the draws would decide the average of `means`.

    They are conditional means of `samples`, so they cannot vary much more than those do in the bulk
    unless their tail is heavy. A rate's mean is good enough if they vary by less than the rate.
    """
    lower, median, upper = np.quantile(samples, [0.05, 0.5, 0.95], axis=0)
    bulk = (upper - lower) / 3.29  # a Normal's standard deviation
    return means.std(0) > np.maximum(3 * bulk, (1 if rates else 1e-9) * abs(median))


def summarise(named: Mapping[str, np.ndarray], diagnosis: pd.DataFrame, interval: float) -> Summary:
    pooled = np.stack([draws.ravel() for draws in named.values()], 1)
    return Summary(pd.DataFrame(describe(pooled, interval), diagnosis.index).join(diagnosis))
