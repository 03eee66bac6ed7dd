"""The arguments of `fit`, as YAML."""

import inspect
import io
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from bnpts.app import calls
from bnpts.app.outputs import write_outputs
from bnpts.app.yaml_text import load
from bnpts.app.yaml_text import parse as parse
from bnpts.data.files import TableFile
from bnpts.errors import InputError, listing
from bnpts.fitting.fit import fit
from bnpts.gibbs import Callback
from bnpts.results import storage
from bnpts.results.files import user_path, write_file
from bnpts.results.result import Result

FILE_NAME = "config.yaml"
SWEEP = "sweep"


@dataclass(frozen=True, repr=False)
class Config:
    """`values` are those of `fit`, with every default and absolute paths.

    `sweep` is that section, whose paths are relative to `folder`.

    Example:
        Config.read("configs/gapminder.yaml", {"model.weights.process.psi": 0.9}).fit("runs/one")
    """

    values: dict[str, Any]
    sweep: dict[str, Any]
    folder: Path

    @classmethod
    def read(
        cls,
        source: "str | os.PathLike[str] | Mapping[str, object] | Config",
        overrides: Mapping[str, object] | None = None,
        relative_to: Path = Path(),
    ) -> "Config":
        """From a file, whose paths are relative to it, or from a mapping, which may hold objects.

        Args:
            overrides: new values by dotted key, such as "model.effects.0.rho".
            relative_to: where the overrides' paths start.
        """
        if isinstance(source, Config):
            tree, folder = source.values | {SWEEP: source.sweep}, source.folder
        elif isinstance(source, Mapping):
            tree, folder = dict(source), Path()
        else:
            tree, folder = load(user_path(source)), user_path(source).parent
        # What a file leaves out, an override may supply.
        supplied = {key: None for key in ("model", "data") if key in (overrides or {})}
        try:
            tree = _resolve(supplied | tree, folder)
            for key, value in (overrides or {}).items():
                changed = _assign(tree, str(key).split("."), value, key)
                tree = _resolve(changed, user_path(relative_to))
        except RecursionError:
            raise InputError("The config holds itself, or is nested too deeply.") from None
        return cls({key: value for key, value in tree.items() if key != SWEEP}, tree[SWEEP], folder)

    def arguments(self) -> dict[str, Any]:
        """The model and the rest, for `bnpts.fit(**arguments)`."""
        return calls.build_arguments(self.values)

    def fit(self, out: str | os.PathLike[str] | None = None, **settings: Any) -> Result:
        """`bnpts.fit`. The folder also gets this config with its seed, tables and the report."""
        out = self.values["out"] if out is None else out
        if out is None:
            return fit(**self.arguments() | settings)
        out, seed = user_path(out), self.values["seed"]
        config = Config.read(self, {"seed": secrets.randbits(32) if seed is None else seed})
        arguments: dict[str, Any] = config.arguments() | settings | {"out": out}
        arguments["callbacks"] = [_Record(config, out), *arguments["callbacks"]]
        result = fit(**arguments)
        # On a full disk the tables would fail too, and take the unsaved draws with them.
        return write_outputs(result, out) if (out / storage.FILE_NAME).exists() else result

    def text_of(self, key: str) -> str:
        """The value at a dotted key, on one line and without what is left to its default."""
        value = self._without_data()
        for word in key.split("."):
            value = value[_place(value, word, key) if isinstance(value, list) else word]
            if isinstance(value, str):  # a path, or what stands for the data
                break
        return calls.as_text(value)

    def __repr__(self) -> str:
        yaml = YAML(typ="rt")
        yaml.width = 100
        yaml.representer.ignore_aliases = lambda data: True
        yaml.dump(_printable(self._without_data() | {"out": None}), text := io.StringIO())
        return text.getvalue()

    def _without_data(self) -> dict[str, Any]:
        """A config is shown and shared, so it may say where the data are, but not hold them."""
        data = self.values["data"]
        if isinstance(data, Mapping | list) and not calls.is_resolved_call(data):
            return self.values | {"data": "<a table, which is not written here>"}
        return self.values


class _Record(Callback):
    def __init__(self, config: Config, folder: Path) -> None:
        self.text, self.path = repr(config), folder / FILE_NAME

    def open(self) -> None:
        write_file(self.path, self.text.encode())


def _resolve(tree: dict[str, Any], folder: Path) -> dict[str, Any]:
    calls.check_keys(tree, [*inspect.signature(fit).parameters, SWEEP], "", "A config")
    given = {key: value for key, value in tree.items() if key != SWEEP}
    return calls.resolve_arguments(fit, given, "", folder) | {SWEEP: tree.get(SWEEP) or {}}


def _assign(tree: Any, words: list[str], value: object, key: str) -> Any:
    """A copy of `tree` with `value` at that place."""
    if not words:
        return value
    word, *rest = words
    if isinstance(tree, list):
        i = _place(tree, word, key)
        return [*tree[:i], _assign(tree[i], rest, value, key), *tree[i + 1 :]]
    if isinstance(tree, str) and word in inspect.signature(TableFile).parameters:
        tree = {"path": tree}
    if not (tree is None or isinstance(tree, dict)):
        raise InputError(f"In {key!r}: {tree!r} has no {word!r}. Replace it as a whole.")
    tree = tree or {}
    return tree | {word: _assign(tree.get(word), rest, value, key)}


def _place(entries: list[Any], word: str, key: str) -> int:
    """By its number, or by its class where no other entry has that."""
    names = [entry[calls.CLASS] if calls.is_resolved_call(entry) else None for entry in entries]
    places = {str(i): i for i in range(len(entries))}
    places |= {name: i for i, name in enumerate(names) if name and names.count(name) == 1}
    if word not in places:
        raise InputError(f"In {key!r}: the list has no {word!r}. It has {listing(places, 20)}.")
    return places[word]


def _printable(value: object) -> object:
    if isinstance(value, dict):
        return {key: _printable(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_printable(entry) for entry in value]
    if isinstance(value, str):  # YAML has no way to write a subclass
        return str(value)
    plain = value is None or isinstance(value, int | float)
    return value if plain else f"<a {type(value).__name__} given in Python>"
