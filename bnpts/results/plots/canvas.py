"""What all figures share."""

import io
import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType

from bnpts.results.selection import label

INK, ACCENT = "#1f4e79", "#c8553d"


class Picture(Figure):
    """A matplotlib figure that displays itself in a notebook, without pyplot's global state."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def panels(
    count: int = 1, columns: int = 3, size: tuple[float, float] = (3.3, 2.4), **shared: bool
) -> tuple[Picture, list[Axes]]:
    """A figure with `count` axes, each of `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Picture(figsize=(size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    for ax in axes[:count]:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8, labelbottom=True)
    return figure, axes[:count]


def text(value: object) -> str:
    """A user's name, which matplotlib must not read as mathematics."""
    return label(value).replace("$", r"\$")


def colour(cluster: int) -> tuple[float, float, float, float]:
    """A cluster's colour, the same in every figure. The smallest are all grey."""
    return colormaps["tab10"]([0, 1, 2, 3, 4, 5, 6, 8, 9, 7][min(cluster, 10) - 1])


def band(
    ax: Axes, x: pd.Series, table: pd.DataFrame, centre: str, shade: ColorType = INK, name: str = ""
) -> None:
    ax.fill_between(x, table.lower, table.upper, color=shade, alpha=0.22, linewidth=0)
    ax.plot(x, table[centre], color=shade, linewidth=1.4, label=name)


def time_axis(ax: Axes, times: pd.Series) -> None:
    """Few ticks, and no year 2007.5."""
    if pd.api.types.is_numeric_dtype(times):
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=pd.api.types.is_integer_dtype(times)))
    else:
        ax.tick_params("x", rotation=30)


def spaced(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced positions among `count`."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def rounded(value: float) -> str:
    """Three or four digits, and no exponent for large numbers."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{4 if abs(value) >= 1 else 3}g}"


def per_exposure(rates: pd.Series) -> float:
    """The power of ten, such as 100,000, at which rates read best."""
    return float(10.0 ** max(0, np.ceil(0.6 - np.log10(rates.mean() + 1e-12))))
