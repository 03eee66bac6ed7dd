"""A model, its data and any arrays as one netCDF file, in ArviZ's layout."""

import dataclasses
import hashlib
import io
import json
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import h5netcdf
import h5py
import pandas as pd
import xarray as xr

from bnpts.data.panel import Panel
from bnpts.errors import InputError
from bnpts.models.mixture import Mixture
from bnpts.models.plain import from_plain, to_plain
from bnpts.results import migration
from bnpts.results.files import user_path, write_file
from bnpts.results.packing import pack, unpack

FORMAT = 2
FILE_NAME = "result.nc"
TIME = "time"
SEAL = b"\nbnpts sha256 "
SEAL_BYTES = len(SEAL) + 64

Built = TypeVar("Built")


def write(
    model: Mixture,
    groups: dict[str, xr.Dataset],
    record: dict[str, Any],
    path: str | os.PathLike[str],
    overwrite: bool,
    keep: Sequence[str],
) -> Path:
    """Write a `.nc` file, or `result.nc` in a folder. `record` must hold the "time_step".

    Of the table it holds only the columns that the model reads, and those to `keep`.
    """
    panel = model.panel
    kept = model.columns(panel.unit, panel.time).names + kept_columns(panel, keep)
    table = pack(panel.table.loc[:, panel.table.columns.astype(str).isin(kept)])
    if panel.timeline.calendar.unit == "number":
        table[TIME] = "row", panel.moments
    record = record | {
        "model": to_plain(model),
        "unit": model.panel.unit,
        "time": model.panel.time,
        "versions": {name: version(name) for name in ("bnpts", "torch", "numpy", "pandas")},
    }
    # In memory, since HDF5 may crash on a full disk. `to_netcdf` would ask Dask for a lock.
    with h5netcdf.File(content := io.BytesIO(), "w") as file:
        file.attrs.update(bnpts_format=FORMAT, bnpts=json.dumps(record))
        for name, group in (groups | {"table": table}).items():
            group.dump_to_store(xr.backends.H5NetCDFStore(file.create_group(name), mode="w"))
    content.seek(0, io.SEEK_END)
    content.write(_seal(content.getbuffer()))
    return write_file(_file(path), content.getbuffer(), overwrite)


def kept_columns(panel: Panel, keep: Sequence[str]) -> list[str]:
    """Those names, checked."""
    names = [keep] if isinstance(keep, str) else keep
    return [str(panel.column(name).name) for name in names]


def read(
    path: str | os.PathLike[str],
    build: Callable[[Mixture, dict[str, xr.Dataset], dict[str, Any]], Built],
) -> Built:
    """What `build` makes of the bound model, the groups and the record."""
    target = _file(path)
    if not target.is_file():
        unfinished = " Its run has not finished: use `resume`." * any(
            target.parent.glob("setup.nc")
        )
        raise InputError(f"There is no saved result {str(target)!r}.{unfinished}")
    content = target.read_bytes()
    sealed = _is_sealed(target, content)
    try:
        with h5py.File(io.BytesIO(content)) as file:
            if _points_outside(file):
                raise _damaged(target, "it points to other files")
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
            groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
        if "bnpts_format" not in tree.attrs:
            raise InputError(f"{str(target)!r} is a netCDF file, but bnpts did not write it.")
        check_format(target, number := tree.attrs["bnpts_format"])
        record = json.loads(tree.attrs["bnpts"])
        model = from_plain(migration.model_of(record) if number == 1 else record["model"])
        if number != 1 and not sealed:
            raise _damaged(target, "its checksum is gone")
        return build(model.bind(_panel(model, groups["table"], record, number)), groups, record)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # format 1 has no checksum, and damage shows in any way
        raise _damaged(target, f"it cannot be opened as a saved run ({error})") from error


def check_format(path: Path, number: int) -> None:
    if number > FORMAT:
        raise InputError(f"{str(path)!r} has format {number}. Upgrade bnpts to open it.")


def _points_outside(node: h5py.Group | h5py.Dataset) -> bool:
    """HDF5 can take an array's bytes from any file that the reader may open."""
    if isinstance(node, h5py.Dataset):
        return bool(node.external or node.is_virtual)
    return any(
        not isinstance(node.get(name, getlink=True), h5py.HardLink) or _points_outside(node[name])
        for name in node
    )


def _is_sealed(target: Path, content: bytes) -> bool:
    """Whether it ends in a checksum. If that fails, HDF5 never sees the file: it could crash."""
    body, ending = memoryview(content)[:-SEAL_BYTES], content[-SEAL_BYTES:]
    if ending.startswith(SEAL) and ending != _seal(body):
        raise _damaged(target, "its checksum does not match")
    return ending.startswith(SEAL)


def _seal(body: memoryview) -> bytes:
    """It follows the HDF5 data, where other readers ignore it, so it covers the attributes too."""
    return SEAL + hashlib.sha256(body).hexdigest().encode()


def _damaged(target: Path, sign: str) -> InputError:
    remedy = "Restore it from a copy."
    if target.name == FILE_NAME and (target.parent / "checkpoint.pt").is_file():
        remedy = "Remove it, and `resume` writes it again from the run's checkpoint."
    return InputError(f"{str(target)!r} is damaged or was edited: {sign}. {remedy}")


def _panel(model: Mixture, group: xr.Dataset, record: dict[str, Any], number: int) -> Panel:
    table, time = unpack(group.drop_vars(TIME, errors="ignore")), record["time"]
    if number == 1:
        table = migration.with_categories(table, model.covariates)
    if time is not None and table[time].dtype.kind == "M":
        times = table[time]
    elif number == 1:
        times = migration.numbered_times(table, time)
    else:
        times = pd.Series(group[TIME].to_numpy(), name=time)
    panel = Panel.restore(table, times, record["time_step"], model.columns(record["unit"], time))
    return dataclasses.replace(panel, saved=True)


def _file(path: str | os.PathLike[str]) -> Path:
    path = user_path(path)
    return path if path.suffix == ".nc" and not path.is_dir() else path / FILE_NAME
