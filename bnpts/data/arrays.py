"""Arrays of shape (time, unit), as a long table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from bnpts.data.columns import Columns
from bnpts.errors import InputError, listing

UNIT, TIME = "unit", "time"


def is_grid(source: object) -> bool:
    """Whether it has a time axis and a unit axis, whose columns then need no naming."""
    arrays = source.values() if isinstance(source, Mapping) else [source]
    return any(isinstance(x, np.ndarray | torch.Tensor) and x.ndim > 1 for x in arrays)


def from_arrays(source: Any, columns: Columns) -> pd.DataFrame:
    """From the responses as one array, or from arrays by name. Times and units count from 0."""
    if getattr(getattr(source, "dtype", None), "names", None):
        return pd.DataFrame(source)
    named = source if isinstance(source, Mapping) else _by_response(_array(source), columns)
    arrays = {name: _array(values) for name, values in named.items()}
    shapes = listing(f"{name}: {x.shape}" for name, x in arrays.items())
    if (axes := max((x.ndim for x in arrays.values()), default=0)) > 2:
        raise InputError(f"Each array is (time, unit), not {shapes}.")
    try:
        shape = np.broadcast_shapes(*(x.shape for x in arrays.values()))
    except ValueError:
        raise InputError(f"The arrays must broadcast to one shape, and are {shapes}.") from None
    if axes == 2:
        time, unit = np.arange(shape[0])[:, None], np.arange(shape[1])
        arrays = {columns.unit or UNIT: unit, columns.time or TIME: time} | arrays
    return pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in arrays.items()})


def _by_response(values: np.ndarray, columns: Columns) -> dict[str, np.ndarray]:
    names = columns.responses
    if len(names) == 1 and values.ndim in (1, 2):
        return {names[0]: values}
    if values.ndim != 3 or values.shape[2] != len(names):
        raise InputError(
            f"An array for {listing(names)} is (time, unit{f', {len(names)}' * (len(names) > 1)}), "
            f"not {values.shape}."
        )
    return dict(zip(names, np.moveaxis(values, 2, 0), strict=True))


def _array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return (
            values.detach().cpu().to(torch.float64 if values.is_floating_point() else None).numpy()
        )
    return (
        np.ma.filled(values.astype(float), np.nan)
        if np.ma.isMaskedArray(values)
        else np.asarray(values)
    )
