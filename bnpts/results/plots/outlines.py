"""Areas' outlines, from GeoJSON."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.path import Path
from pandas.api.types import is_integer_dtype

from bnpts.data.ids import WHOLE_NUMBER
from bnpts.errors import InputError, listing
from bnpts.results.files import user_path

ID = "id"
REMEDY = "For a shapefile, TopoJSON or another format, pass `geopandas.read_file(path)`."


@dataclass(frozen=True)
class Outlines:
    """The features that have polygons.

    Args:
        properties: (feature, name), as text.
        ids: the features' own, as text.
        automatic: whether those are the row numbers that GeoPandas writes.
    """

    shapes: list[Path]
    properties: pd.DataFrame
    ids: pd.Series
    automatic: bool

    @classmethod
    def read(cls, source: Any) -> "Outlines":
        """From a path, a mapping, or anything with a `__geo_interface__`."""
        features, index = _features(_load(source)), getattr(source, "index", None)
        if name := getattr(index, "name", None):
            # A GeoDataFrame hands its index over as the ids, without its name.
            features = [f | {"properties": {name: f[ID]} | f["properties"]} for f in features]
        try:
            drawn = [(f, rings) for f in features if (rings := list(_rings(f.get("geometry"))))]
            properties = [_as_text(f.get("properties") or {}) for f, _ in drawn]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError("The GeoJSON has a feature that is not well formed.") from None
        if not drawn:
            raise InputError("A risk map needs polygons, and the GeoJSON has none.")
        shapes = _together([Path.make_compound_path(*rings) for _, rings in drawn])
        given = [f.get(ID) for f, _ in drawn]
        automatic = is_integer_dtype(index) or all(_is_row_number(x, len(given)) for x in given)
        ids = pd.Series([None if x is None else str(x) for x in given], dtype=object)
        return cls(shapes, pd.DataFrame(properties, dtype=object), ids, automatic)

    @property
    def columns(self) -> dict[str, pd.Series]:
        """What may name the areas: the properties, and the ids unless a property has that name."""
        every = {ID: self.ids} | {str(name): values for name, values in self.properties.items()}
        return {name: values.dropna() for name, values in every.items() if values.notna().any()}


def _load(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return getattr(source, "__geo_interface__", source)
    name = listing([os.fspath(source)])
    try:
        return json.loads(user_path(source).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the outlines {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{name} is not GeoJSON, which is text in UTF-8. {REMEDY}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not GeoJSON: {error}. {REMEDY}") from None


def _features(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, Mapping):
        raise InputError(
            f"The outlines must be GeoJSON or a GeoDataFrame, not {type(document).__name__!r}."
        )
    if isinstance(document.get("features"), list | tuple):
        return list(document["features"])
    if "geometry" in document:
        return [document]
    if document.get("type") == "Topology":
        raise InputError(f"The outlines are TopoJSON, not GeoJSON. {REMEDY}")
    raise InputError(
        "The outlines have no features, so nothing names their areas. Pass a FeatureCollection."
    )


def _is_row_number(given: object, rows: int) -> bool:
    """They are text, with gaps where rows were dropped."""
    return (
        isinstance(given, str) and bool(re.fullmatch(WHOLE_NUMBER, given)) and int(given) < 2 * rows
    )


def _as_text(properties: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in properties.items() if value is not None}


def _rings(geometry: Any) -> Iterator[Path]:
    """Outer rings run anticlockwise and holes clockwise, or else a hole would be filled in."""
    if not geometry:
        return
    for part in geometry.get("geometries", []):
        yield from _rings(part)
    coordinates = geometry.get("coordinates")
    for polygon in {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(
        geometry["type"], []
    ):
        for position, ring in enumerate(polygon):
            points = np.asarray([*ring, ring[0]], float)[:, :2]
            (x, y), is_outer = (points - points[0]).T, position == 0
            anticlockwise = x[:-1] @ y[1:] > y[:-1] @ x[1:]
            yield Path(points if anticlockwise == is_outer else points[::-1], closed=True)


def _together(shapes: list[Path]) -> list[Path]:
    """A country that spans the 180th meridian, as the Aleutians do, is drawn in one piece."""
    x = np.concatenate([shape.vertices for shape in shapes])[:, 0]
    if abs(x).max() > 181 or np.ptp(x % 360) > np.ptp(x) / 2:
        return shapes
    return [Path(s.vertices + np.less(s.vertices, [0, -np.inf]) * 360, s.codes) for s in shapes]
