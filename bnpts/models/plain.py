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
            return _address(type(value)) | {"arguments": to_plain(value.arguments())}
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
    try:
        return _build(plain)
    except InputError:
        raise
    except Exception as error:  # whatever a constructor makes of arguments that it never had
        raise InputError(
            f"The saved model cannot be built: {error}. Its file was edited or damaged, or a "
            "class of your own has changed since it was saved."
        ) from None


def _build(plain: Any) -> Any:
    match plain:
        case {"class": name, "arguments": arguments}:
            homes = [plain[key] for key in ("script", "module") if plain.get(key)]
            kind = _own_class(name, homes) if homes else _built_in_class(name)
            return _without_files(kind(**{key: _build(x) for key, x in arguments.items()}))
        case {"prior": name, "arguments": arguments}:
            return _prior(name, arguments)
        case {"columns": columns, "rows": rows}:
            return pd.DataFrame(rows, columns=columns)
        case list():
            return [_build(entry) for entry in plain]
    return plain


def _address(kind: type[Part]) -> dict[str, str]:
    module, name, script = kind.defined_at
    if module.startswith("bnpts."):
        return {"class": name}
    return {"class": name, "module": module} | ({"script": script} if script else {})


def _built_in_class(name: str) -> type:
    kind = getattr(bnpts, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Part | Mixture)):
        raise InputError(f"The model uses {name!r}. Upgrade bnpts.")
    return kind


def _own_class(name: str, homes: list[str]) -> type:
    """The latest definition, since a reloaded module or a rerun cell replaces its classes."""
    for home in homes:
        there = {
            kind.defined_at.name: kind
            for kind in Part.kinds
            if home in (kind.defined_at.module, kind.defined_at.script)
        }
        # Format 1 has a nested class without its outer names.
        nested = [kind for kind in there.values() if kind.__name__ == name]
        if name in there or len(nested) == 1:
            return there.get(name) or nested[0]
    remedy = f"Import {homes[0]!r} first (on the command line, `--import {homes[0]}`)"
    if homes == ["__main__"]:
        remedy = "It came from a script or a notebook: define it in this one first"
    raise InputError(f"The model uses the class {name!r} of {homes[0]!r}. {remedy}.")


def _without_files(part: Part | Mixture) -> Part | Mixture:
    """A part that saves what it read, as a graph does, is never saved with the file's name."""
    if isinstance(part, Part) and type(part).arguments is not Part.arguments:
        for path in (source for source in part.sources() if isinstance(source, str)):
            raise ValueError(f"{type(part).__name__} names the file {path!r}, which is not read")
    return part


def _prior(name: str, arguments: dict[str, float]) -> Distribution:
    families = {family.__name__: family for family in FAMILIES}
    if name not in families:
        raise InputError(f"The model has the unknown prior {name!r}. Upgrade bnpts.")
    values = {word: torch.tensor(value, dtype=torch.float64) for word, value in arguments.items()}
    return families[name](**values, validate_args=True)
