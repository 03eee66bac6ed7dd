"""Results as netCDF files, in ArviZ's layout."""

import json
import os
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnpts.errors import InputError

FORMAT = 1
FILE_NAME = "result.nc"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(
    groups: dict[str, xr.Dataset],
    record: dict[str, Any],
    path: str | os.PathLike[str],
    overwrite: bool,
) -> Path:
    """Write a file, or `result.nc` in a folder. It appears whole or not at all."""
    target = _file(path)
    versions = {name: version(name) for name in ("bnpts", "torch", "numpy", "pandas")}
    root = xr.Dataset(
        attrs={"bnpts_format": FORMAT, "bnpts": json.dumps(record | {"versions": versions})}
    )
    make_folder(target.parent)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder:
        draft = Path(folder) / FILE_NAME
        xr.DataTree.from_dict({"/": root} | groups).to_netcdf(draft, engine="h5netcdf")
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists() and not overwrite:
            raise InputError(
                f"{str(target)!r} exists. Choose another path, or pass overwrite=True."
            )
        return draft.replace(target)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}.") from None


def read(path: str | os.PathLike[str]) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    target = _file(path)
    try:
        with xr.open_datatree(target, engine="h5netcdf") as tree:
            attributes, groups = (
                tree.attrs,
                {name: node.to_dataset().load() for name, node in tree.children.items()},
            )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot open {str(target)!r} as a saved result: {error}") from None
    if "bnpts_format" not in attributes:
        raise InputError(f"{str(target)!r} is a netCDF file, but bnpts did not write it.")
    if attributes["bnpts_format"] > FORMAT:
        raise InputError(
            f"{str(target)!r} has format {attributes['bnpts_format']}. Upgrade bnpts to open it."
        )
    return groups, json.loads(attributes["bnpts"])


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


def export(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write any answer as a CSV file in which a spreadsheet finds no formula.

    Text that begins with =, +, - or @ gets a leading apostrophe.
    """

    def defuse(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value

    flat = table.reset_index(drop=table.index.names == [None])
    flat.astype(object).map(defuse).rename(columns=defuse).to_csv(
        path, index=False, encoding="utf-8-sig"
    )


def _file(path: str | os.PathLike[str]) -> Path:
    return Path(path) if Path(path).suffix == ".nc" else Path(path) / FILE_NAME
