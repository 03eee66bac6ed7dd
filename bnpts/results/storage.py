"""A model, its data and any arrays as one netCDF file, in ArviZ's layout."""

import io
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import pandas as pd
import xarray as xr

from bnpts.errors import InputError
from bnpts.models.mixture import Mixture
from bnpts.models.plain import from_plain, to_plain
from bnpts.results.files import write_file

FORMAT = 1
FILE_NAME = "result.nc"


def write(
    model: Mixture,
    groups: dict[str, xr.Dataset],
    record: dict[str, Any],
    path: str | os.PathLike[str],
    overwrite: bool,
) -> Path:
    """Write a `.nc` file, or `result.nc` in a folder. `record` must hold the "time_step"."""
    record = record | {
        "model": to_plain(model),
        "unit": model.panel.unit,
        "time": model.panel.time,
        "versions": {name: version(name) for name in ("bnpts", "torch", "numpy", "pandas")},
    }
    # In memory, since HDF5 may crash on a full disk. `to_netcdf` would ask Dask for a lock.
    with h5netcdf.File(content := io.BytesIO(), "w") as file:
        file.attrs.update(bnpts_format=FORMAT, bnpts=json.dumps(record))
        for name, group in (groups | {"table": pack(model.panel.table)}).items():
            group.dump_to_store(xr.backends.H5NetCDFStore(file.create_group(name), mode="w"))
    return write_file(_file(path), content.getbuffer(), overwrite)


def read(path: str | os.PathLike[str]) -> tuple[Mixture, dict[str, xr.Dataset], dict[str, Any]]:
    """The bound model, the groups and the record."""
    target = _file(path)
    if not target.is_file():
        unfinished = " Its run has not finished: use `resume`." * any(
            target.parent.glob("setup.nc")
        )
        raise InputError(f"There is no saved result {str(target)!r}.{unfinished}")
    try:
        with xr.open_datatree(target, engine="h5netcdf") as tree:
            groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot open {str(target)!r} as a saved result: {error}") from None
    if "bnpts_format" not in tree.attrs:
        raise InputError(f"{str(target)!r} is a netCDF file, but bnpts did not write it.")
    check_format(target, tree.attrs["bnpts_format"])
    record = json.loads(tree.attrs["bnpts"])
    model, keys = from_plain(record["model"]), (record[k] for k in ("unit", "time", "time_step"))
    return model.bind(model.read(unpack(groups["table"]), *keys)), groups, record


def check_format(path: Path, number: int) -> None:
    if number > FORMAT:
        raise InputError(f"{str(path)!r} has format {number}. Upgrade bnpts to open it.")


def pack(table: pd.DataFrame) -> xr.Dataset:
    """A table as netCDF takes it: columns by number, and text as codes into a list of levels."""
    arrays = {}
    for position, (name, values) in enumerate(table.infer_objects().items()):
        about: dict[str, Any] = {"name": str(name)}
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if pd.api.types.is_datetime64_any_dtype(values):
            data = values.dt.tz_localize(None).to_numpy()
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
            coded = values.astype("category").cat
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
        columns.append(pd.Series(values, name=about["name"]))
    return pd.concat(columns, axis=1)


def _file(path: str | os.PathLike[str]) -> Path:
    path = Path(path)
    return path if path.suffix == ".nc" and not path.is_dir() else path / FILE_NAME
