"""Models to and from plain data, with no pickle."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.distributions import Distribution

import bnpts
from bnpts.errors import InputError
from bnpts.models.mixture import Mixture
from bnpts.modules.part import Part
from bnpts.modules.scalar import FAMILIES, read_prior


def to_plain(value: object) -> Any:
    """A model, or any of its arguments, as what JSON can hold."""
    match value:
        case Mixture():
            return {"class": "Mixture", "arguments": to_plain(value.given_arguments())}
        case Part():
            kind, arguments = type(value), to_plain(value.arguments())
            own = {} if kind.__module__.startswith("bnpts.") else {"module": kind.__module__}
            return {"class": kind.__name__, "arguments": arguments} | own
        case Distribution():
            family, arguments = read_prior("A prior", value)
            return {"prior": getattr(family, "__name__", None), "arguments": arguments}
        case pd.DataFrame():
            return {"columns": list(value.columns), "rows": to_plain(value.to_numpy(na_value=None))}
        case dict():
            return {key: to_plain(entry) for key, entry in value.items()}
        case list() | tuple() | np.ndarray() | torch.Tensor() | np.generic():
            plain = value if isinstance(value, list | tuple) else value.tolist()
            return [to_plain(x) for x in plain] if isinstance(plain, list | tuple) else plain
        case None | str() | Real():
            return value
    raise InputError(f"A model's argument {value!r} cannot be saved. Use numbers, text or arrays.")


def from_plain(plain: Any) -> Any:
    """The inverse of `to_plain`. It builds only parts that are already imported."""
    match plain:
        case {"class": name, "arguments": arguments}:
            kind = _class(name, plain.get("module"))
            return kind(**{key: from_plain(entry) for key, entry in arguments.items()})
        case {"prior": name, "arguments": arguments}:
            values = torch.tensor(list(arguments.values()), dtype=torch.float64)
            return {family.__name__: family for family in FAMILIES}[name](*values)
        case {"columns": columns, "rows": rows}:
            return pd.DataFrame(rows, columns=columns)
        case list():
            return [from_plain(entry) for entry in plain]
    return plain


def _class(name: str, module: str | None) -> type:
    kind = getattr(bnpts, name, None) if module is None else Part.kinds.get(name)
    if not (isinstance(kind, type) and issubclass(kind, Part | Mixture)):
        remedy = f"Import {module!r} first (on the command line, `--import {module}`)"
        raise InputError(f"The model uses {name!r}. {remedy if module else 'Upgrade bnpts'}.")
    return kind
