"""The risk map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from bnpts.data.ids import as_text
from bnpts.errors import InputError, listing
from bnpts.results.plots.canvas import Picture, panels, text
from bnpts.results.plots.joining import join
from bnpts.results.plots.outlines import Outlines

BORDER: dict[str, Any] = {"edgecolor": "0.4", "linewidth": 0.3}
SUPPRESSED: dict[str, Any] = BORDER | {"facecolor": "white", "hatch": "/////"}
NO_DATA = "0.75"


def risk_map(
    risk: pd.DataFrame, unit: str, geojson: object, key: str | None, title: str
) -> Picture:
    """`risk` is of one time. Its censored rows reach neither the colours nor their scale."""
    risk = risk.set_index(as_text(risk[unit]))
    if len(repeated := risk.index[risk.index.duplicated()].unique()):
        raise InputError(
            f"A map has one risk for each area, and {listing(repeated, 3)} have several rows at "
            "one time, as strata do. Add up their counts and exposures, and refit. To adjust for "
            "the strata, give expected counts as the exposure."
        )
    outlines = Outlines.read(geojson)
    areas = join(outlines, risk.index, unit, key)
    values = risk.loc[~risk.censored, ["relative_risk", "exceedance"]].reindex(areas)
    suppressed = areas.isin(risk.index[risk.censored]).to_numpy()
    reach = float(np.exp(np.nanmax([0.01, *abs(np.log(values.relative_risk))])))
    scales = [
        ("relative risk", LogNorm(1 / reach, reach), np.geomspace(1 / reach, reach, 5)),
        ("probability that it exceeds 1", Normalize(0, 1), np.linspace(0, 1, 5)),
    ]
    figure, axes = panels(2, size=(5, 3.9))
    shades, patches = (
        colormaps["RdBu_r"].with_extremes(bad=NO_DATA),
        list(map(PathPatch, outlines.shapes)),
    )
    for ax, column, (label, norm, ticks) in zip(axes, values, scales, strict=True):
        coloured = PatchCollection(patches, cmap=shades, norm=norm, **BORDER)
        coloured.set_array(np.ma.masked_invalid(values[column].to_numpy()))
        ax.add_collection(coloured)
        ax.add_collection(
            PatchCollection([patches[i] for i in suppressed.nonzero()[0]], **SUPPRESSED)
        )
        _frame(ax, [outlines.shapes[i] for i in np.flatnonzero(areas.notna())])
        bar = figure.colorbar(coloured, location="bottom", shrink=0.7, label=label)
        bar.set_ticks(
            ticks.tolist(), labels=[f"{x:.2g}" if 0 < x < 0.1 else f"{x:.2f}" for x in ticks]
        )
        bar.minorticks_off()
    keys = [Patch(label="count suppressed", **SUPPRESSED)] * bool(suppressed.any())
    keys += [Patch(label="no data", facecolor=NO_DATA, **BORDER)] * bool(areas.isna().any())
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    absent = risk.index.difference(areas.dropna())
    note = f"\nWithout an outline: {listing(absent, 3)}" * bool(len(absent))
    figure.suptitle(text(title + note), fontsize=11)
    return figure


def _frame(ax: Axes, shapes: list[Path]) -> None:
    """Show the fitted areas, and not the whole country that the outlines may cover."""
    points = np.concatenate([shape.vertices for shape in shapes])
    low, high, margin = points.min(0), points.max(0), 0.03 * np.ptp(points, axis=0).max()
    ax.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
    in_degrees = abs(points[:, 1]).max() <= 90
    ax.set_aspect(1 / np.cos(np.radians(low[1] + high[1]) / 2) if in_degrees else 1)
    ax.set_axis_off()
