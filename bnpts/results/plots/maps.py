"""The risk map."""

import json
import os
from pathlib import Path
from typing import Any

import matplotlib.path
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PatchCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import PathPatch

from bnpts.errors import InputError, listing
from bnpts.results.plots.canvas import Picture, panels, text


def risk_map(risk: pd.DataFrame, unit: str, geojson: Any, title: str) -> Picture:
    """`risk` has one row an area. Features match by id, or by the property that fits best."""
    if isinstance(geojson, str | os.PathLike):
        geojson = json.loads(Path(geojson).read_bytes())
    features = [
        f for f in getattr(geojson, "__geo_interface__", geojson)["features"] if f["geometry"]
    ]
    risk = risk.groupby(risk[unit].astype(str))[["relative_risk", "exceedance"]].mean()
    names = pd.DataFrame(
        [{"id": f.get("id")} | (f.get("properties") or {}) for f in features]
    ).astype(str)
    best = names.apply(lambda column: risk.index.isin(column).sum()).idxmax()
    if not names[best].isin(risk.index).any():
        raise InputError(
            f"No id or property of the GeoJSON holds areas such as {listing(risk.index, 3)}."
        )
    outlines = [_outline(feature["geometry"]) for feature in features]
    reach = float(np.exp(max(abs(np.log(risk.relative_risk)).max(), 0.01)))
    scales = [
        (
            "relative_risk",
            "relative risk",
            LogNorm(1 / reach, reach),
            np.geomspace(1 / reach, reach, 5),
        ),
        ("exceedance", "probability that it exceeds 1", Normalize(0, 1), np.linspace(0, 1, 5)),
    ]
    figure, axes = panels(2, size=(5, 3.6))
    shades = colormaps["RdBu_r"].with_extremes(bad="0.8")
    for ax, (column, label, norm, ticks) in zip(axes, scales, strict=True):
        areas = PatchCollection(
            map(PathPatch, outlines), cmap=shades, norm=norm, edgecolor="0.4", linewidth=0.3
        )
        areas.set_array(np.ma.masked_invalid(risk[column].reindex(names[best]).to_numpy()))
        ax.add_collection(areas)
        ax.autoscale()
        latitude = np.mean(ax.get_ylim())
        ax.set_aspect(1 / np.cos(np.radians(latitude)) if abs(latitude) < 80 else 1)
        ax.set_axis_off()
        bar = figure.colorbar(
            areas, location="bottom", shrink=0.7, label=label, ticks=ticks, format="%.2f"
        )
        bar.minorticks_off()
    absent = len(risk.index.difference(names[best]))
    figure.suptitle(
        text(title) + f" ({absent} areas are not on the map)" * bool(absent), fontsize=11
    )
    return figure


def _outline(geometry: dict[str, Any]) -> matplotlib.path.Path:
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise InputError(f"A risk map needs polygons, and the GeoJSON has a {geometry['type']}.")
    polygons = (
        [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    )
    rings = [np.asarray(ring, float)[:, :2] for polygon in polygons for ring in polygon]
    return matplotlib.path.Path.make_compound_path(
        *(matplotlib.path.Path(ring, closed=True) for ring in rings)
    )
