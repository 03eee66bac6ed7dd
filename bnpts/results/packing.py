"""A table as a netCDF group."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import xarray as xr


def pack(table: pd.DataFrame) -> xr.Dataset:
    """A table as netCDF takes it: columns by number, and text as codes into a list of levels."""
    arrays = {}
    for position, (name, values) in enumerate(table.infer_objects().items()):
        about: dict[str, Any] = {"name": str(name)}
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if pd.api.types.is_datetime64_any_dtype(values):
            if values.dt.tz is not None:
                about["zone"] = pyarrow.array(values.head(1)).type.tz
                values = values.dt.tz_convert(None)
            data = values.to_numpy()
        elif pd.api.types.is_numeric_dtype(values) and not (
            values.hasnans and values.dtype.kind == "b"
        ):
            data = (
                values.to_numpy(float, na_value=np.nan)
                if values.hasnans
                else np.array(values.tolist())
            )
        else:
            if values.dtype == object:  # a column that the model does not read may hold anything
                values = values.map(
                    lambda cell: cell if pd.api.types.is_scalar(cell) else str(cell)
                )
            coded = values.astype("category").cat.remove_unused_categories().cat
            data = coded.codes.to_numpy()
            about |= {"levels": coded.categories.tolist(), "category": values.dtype == "category"}
        arrays[f"column_{position}"] = xr.DataArray(
            data, dims="row", attrs={"about": json.dumps(about, default=str)}
        )
    return xr.Dataset(arrays)


def unpack(packed: xr.Dataset) -> pd.DataFrame:
    columns = []
    for position in range(len(packed)):
        array = packed[f"column_{position}"]
        about, values = json.loads(array.attrs["about"]), array.to_numpy()
        if "levels" in about:
            coded = pd.Categorical.from_codes(values, about["levels"])
            values = coded if about["category"] else np.asarray(coded)
        if "zone" in about:
            values = pd.DatetimeIndex(values, tz="UTC").tz_convert(about["zone"])
        columns.append(pd.Series(values, name=about["name"]))
    return pd.concat(columns, axis=1)
