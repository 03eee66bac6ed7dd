"""Models to and from plain data, with no pickle. Configs share the two walks."""

from collections.abc import Callable
from functools import singledispatch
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

PRIORS: dict[str, Any] = {family.__name__: family for family in FAMILIES}


@singledispatch
def describe(value: object, spell: Callable[..., object], key: str) -> Any:
    """`value`, with each part and prior replaced by `spell(its class, its arguments)`."""
    if isinstance(value, list | tuple):
        return [describe(x, spell, f"{key}.{i}") for i, x in enumerate(value)]
    return spell(*read_prior(key, value)) if isinstance(value, Distribution) else value


@describe.register
def _describe_part(part: Part | Mixture, spell: Callable[..., object], key: str) -> Any:
    given = part.arguments()
    return spell(type(part), {w: describe(x, spell, f"{key}.{w}") for w, x in given.items()})


def build(plain: Any, inner: Callable[..., Any], make: Callable[..., Any], key: str) -> Any:
    """Objects, from the inside out. `inner` finds the arguments of a call, and `make` builds it."""
    if isinstance(plain, list):
        return [build(x, inner, make, f"{key}.{i}") for i, x in enumerate(plain)]
    given = inner(plain).items() if isinstance(plain, dict) and "class" in plain else ()
    return make(plain, {w: build(x, inner, make, f"{key}.{w}") for w, x in given}, key)


def to_plain(value: object) -> Any:
    """A model, or any of its arguments, as what JSON can hold."""
    match value := describe(value, _spell, "model"):
        case pd.DataFrame():
            return {"columns": list(value.columns), "rows": to_plain(value.to_numpy(na_value=None))}
        case dict():
            return {key: to_plain(entry) for key, entry in value.items()}
        case list() | np.ndarray() | torch.Tensor() | np.generic():
            plain = value if isinstance(value, list) else value.tolist()
            return [to_plain(x) for x in plain] if isinstance(plain, list | tuple) else plain
        case None | str() | Real():
            return value
    raise InputError(f"A model's argument {value!r} cannot be saved. Use numbers, text or arrays.")


def from_plain(plain: Any) -> Any:
    """The inverse of `to_plain`. It builds only parts that are already imported."""
    try:
        return build(plain, lambda call: call.get("arguments", {}), _make, "model")
    except InputError:
        raise
    except Exception as error:  # whatever a constructor makes of arguments that it never had
        raise InputError(
            f"The saved model cannot be built: {error}. Its file was edited or damaged, or a "
            "class of your own has changed since it was saved."
        ) from None


def _spell(kind: type, arguments: dict[str, Any]) -> object:
    if kind in FAMILIES:
        return {"prior": kind.__name__, "arguments": arguments}
    module, name, script = getattr(kind, "defined_at", (Mixture.__module__, "Mixture", None))
    home = {} if module.startswith("bnpts.") else {"module": module, "script": script}
    return {"class": name} | {w: x for w, x in home.items() if x} | {"arguments": arguments}


def _make(plain: Any, arguments: dict[str, Any], key: str) -> Any:
    match plain:
        case {"class": name, "arguments": _}:
            homes = [plain[word] for word in ("script", "module") if plain.get(word)]
            part = (_own_class(name, homes) if homes else _built_in_class(name))(**arguments)
            # A graph is saved as it was read, and never by its file's name.
            if graph := getattr(part, "map", None):
                for path in (source for source in graph.sources() if isinstance(source, str)):
                    raise ValueError(f"{name} names the file {path!r}, which is not read")
            return part
        case {"prior": name, "arguments": numbers}:
            if name not in PRIORS:
                raise InputError(f"The model has the unknown prior {name!r}. Upgrade bnpts.")
            values = {word: torch.tensor(x, dtype=torch.float64) for word, x in numbers.items()}
            return PRIORS[name](**values, validate_args=True)
        case {"columns": columns, "rows": rows}:
            return pd.DataFrame(rows, columns=columns)
    return plain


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
