"""Constructor calls written as data, and checked against the constructors' own signatures.

A call is `{"class": "AR1", "psi": 0.9}` or, as in Python, the text "AR1(psi=0.9)". `resolve` gives
the first form with every default, so that any argument has a dotted key. Priors stay as text.
"""

import ast
import inspect
import os
import pkgutil
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from types import UnionType
from typing import Any, TypeGuard

import numpy as np
from torch.distributions import Distribution

import bnpts
from bnpts.data.files import TableFile
from bnpts.errors import InputError, listing, nearest
from bnpts.gibbs import Callback
from bnpts.models.mixture import Mixture
from bnpts.models.plain import PRIORS, build, describe
from bnpts.modules.part import Part
from bnpts.results.files import user_path

CLASS = "class"
BUILDABLE = (Part, Mixture, Callback, TableFile)


class _PriorText(str):
    """Only its argument's annotation tells a prior from a column's name, so `resolve` marks it."""


class _FunctionName(str):
    """The same, for a function that is imported when the config is built."""


def resolve(value: object, hint: Any, key: str, folder: Path) -> Any:
    """`value`, for an argument annotated `hint`, in full. Paths are relative to `folder`."""
    value, kinds = describe(value, _spell, key), _kinds(hint)
    if isinstance(value, TableFile):
        value = {CLASS: "TableFile"} | vars(value)
    if isinstance(value, os.PathLike | str) and os.PathLike in kinds and not _is_table_call(value):
        return str((folder / user_path(value)).resolve())
    if isinstance(value, str) and (str not in kinds or TableFile in kinds):
        value = _read_text(value, kinds, key)
    if isinstance(value, Mapping) and _is_call(value, kinds):
        name = value.get(CLASS) or _only_class(kinds, key)
        call = {CLASS: name} | resolve_arguments(_find(name, key), _given(value), f"{key}.", folder)
        if str(name).startswith("recipes."):  # its modules are what is saved, swept and overridden
            return resolve(build(call, _given, _make, key), hint, key, folder)
        return call
    if isinstance(value, list | tuple):
        return [resolve(x, _item(hint), f"{key}.{i}", folder) for i, x in enumerate(value)]
    if isinstance(value, np.ndarray | np.generic) and os.PathLike not in kinds:
        return value.tolist()
    value = _check_scalar(value, kinds, key)
    return _FunctionName(value) if isinstance(value, str) and Callable in kinds else value


def resolve_arguments(
    function: Callable[..., object], given: Mapping[str, object], prefix: str, folder: Path
) -> dict[str, Any]:
    parameters, hints = inspect.signature(function).parameters, _hints(function)
    check_keys(given, parameters, prefix, function.__name__)
    values = {}
    for word, parameter in parameters.items():
        value = given.get(word, parameter.default)
        if value is parameter.empty:
            raise InputError(f"The config needs {prefix + word!r}.")
        if word in given or not callable(value):
            values[word] = resolve(value, hints.get(word), prefix + word, folder)
    return values


def check_keys(given: Iterable[object], valid: Collection[str], prefix: str, owner: str) -> None:
    for word in map(str, given):
        if word not in valid:
            _refuse_cut(word, prefix.rstrip("."))
            raise InputError(
                f"There is no key {prefix + word!r}.{nearest(word, valid)} "
                f"{owner} takes {listing(valid, 30)}."
            )


def is_resolved_call(value: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict) and isinstance(value.get(CLASS), str)


def as_text(value: object) -> str:
    """A resolved value on one line, without the arguments that are left to their defaults."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    if not is_resolved_call(value):
        return f"<{type(value).__name__}>" if hasattr(value, "shape") else str(value)
    parameters = inspect.signature(_find(value[CLASS], "")).parameters
    words = [
        f"{word}=" * (parameter.default is not parameter.empty) + as_text(value[word])
        for word, parameter in parameters.items()
        if word in value and as_text(value[word]) != as_text(parameter.default)
    ]
    return f"{value[CLASS]}({', '.join(words)})"


def build_arguments(values: Mapping[str, object]) -> dict[str, Any]:
    """The objects that resolved values describe."""
    return {key: build(value, _given, _make, key) for key, value in values.items()}


def read_prior_text(text: str, key: str) -> Distribution:
    name, numbers, named = _parse_call(text, key)
    if name not in PRIORS:
        raise InputError(f"In {key!r}: {name!r} is not a prior.{nearest(name, PRIORS)}")
    try:
        return PRIORS[name](*numbers, **named)
    except (TypeError, ValueError):
        words = [w for w in inspect.signature(PRIORS[name]).parameters if w != "validate_args"]
        raise InputError(f"In {key!r}: {text} is not a valid {name}({', '.join(words)}).") from None


def import_name(name: str, key: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"In {key!r}: cannot import {name!r}: {error}") from None


def _spell(kind: type, arguments: dict[str, Any]) -> object:
    if kind in PRIORS.values():
        return f"{kind.__name__}({', '.join(map(repr, arguments.values()))})"
    own = _built_in().get(kind.__name__) is not kind
    return {CLASS: f"{kind.__module__}.{kind.__qualname__}" if own else kind.__name__} | arguments


def _given(call: Mapping[str, object]) -> dict[str, object]:
    return {word: entry for word, entry in call.items() if word != CLASS}


def _make(value: object, arguments: dict[str, Any], key: str) -> Any:
    if isinstance(value, _PriorText):
        return read_prior_text(value, key)
    if not is_resolved_call(value):
        return import_name(value, key) if isinstance(value, _FunctionName) else value
    function = _find(value[CLASS], key)
    try:
        return function(**arguments)
    except (InputError, TypeError, ValueError) as error:
        raise InputError(f"In {key!r}: {error}") from None


def _read_text(text: str, kinds: set[Any], key: str) -> object:
    """A call or a class's name as a mapping. Other text is left alone."""
    classes = any(isinstance(kind, type) and issubclass(kind, BUILDABLE) for kind in kinds)
    name = text.partition("(")[0].strip()
    if name in PRIORS or (Distribution in kinds and "(" in text):
        read_prior_text(text, key)
        return _PriorText(text)
    if not (classes or _is_table_call(text) or ("(" in text and name in _built_in())):
        return text
    name, values, named = _parse_call(text if "(" in text else f"{text}()", key)
    words = list(inspect.signature(_find(name, key)).parameters)
    if len(values) > len(words):
        raise InputError(f"In {key!r}: {name} takes only {listing(words, 30)}.")
    return {CLASS: name} | dict(zip(words, values, strict=False)) | named


def _parse_call(text: str, key: str) -> tuple[str, list[object], dict[str, object]]:
    """The name and arguments of a call. Nothing is evaluated, and inner calls stay as text."""

    def argument(node: ast.expr) -> object:
        if isinstance(node, ast.List | ast.Tuple):
            return [argument(entry) for entry in node.elts]
        return ast.unparse(node) if isinstance(node, ast.Call) else ast.literal_eval(node)

    _refuse_cut(text, key)
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if isinstance(call, ast.Call):
            named = {str(word.arg): argument(word.value) for word in call.keywords}
            return ast.unparse(call.func), [argument(node) for node in call.args], named
    except (MemoryError, SyntaxError, TypeError, ValueError):  # the first: nested too deeply
        pass
    raise InputError(
        f"In {key!r}: cannot read {text!r}. A call's arguments are numbers, quoted text, lists "
        "and other calls."
    )


def _refuse_cut(text: str, key: str) -> None:
    if text.count("(") != text.count(")"):
        raise InputError(
            f"In {key!r}: {text!r} is cut short. Within [ ] or {{ }}, YAML splits text at its "
            "commas, so put the whole call in quotes."
        )


def _check_scalar(value: object, kinds: set[Any], key: str) -> object:
    """What constructors would misread: any text as true, and a number as a column's name."""
    if kinds == {bool} and not isinstance(value, bool):
        raise InputError(f"{key!r} is true or false, not {value!r}.")
    if isinstance(value, bool) and kinds & {int, float} and bool not in kinds:
        raise InputError(f"{key!r} takes a number, not {value!r}.")
    if isinstance(value, str) and value.isdecimal() and kinds & {int, float}:
        return int(value)
    if isinstance(value, str) and float in kinds and str not in kinds:
        with suppress(ValueError):
            return float(value)
    if isinstance(value, Real) and str in kinds and not kinds & {int, float}:
        return str(value)
    return value


def _find(name: object, key: str) -> Callable[..., object]:
    """A built-in class, example or recipe, or a user's class by its dotted path."""
    name, known = str(name), _built_in()
    if name in known:
        return known[name]
    if "." not in name or name.startswith(("examples.", "recipes.")):
        raise InputError(
            f"In {key!r}: there is no {name!r}.{nearest(name, known)} Name a class of your own "
            "with its module, as in 'my_module.MyKernel'."
        )
    found = import_name(name, key)
    if not (isinstance(found, type) and issubclass(found, BUILDABLE)):
        raise InputError(f"In {key!r}: {name!r} is not a part of a model, nor a callback.")
    return found


def _built_in() -> dict[str, Any]:
    public = {name: getattr(bnpts, name) for name in bnpts.__all__}  # type: ignore[attr-defined]
    classes = {n: x for n, x in public.items() if isinstance(x, type) and issubclass(x, BUILDABLE)}
    return classes | {
        f"{home}.{name}": getattr(public[home], name)
        for home in ("examples", "recipes")
        for name in public[home].__all__
    }


def _only_class(kinds: set[Any], key: str) -> str:
    """The class of a mapping that names none, where its place allows just one."""
    classes = {name: kind for name, kind in _built_in().items() if isinstance(kind, type)}
    bases = tuple(kind for kind in kinds if isinstance(kind, type))
    fitting = [name for name, kind in classes.items() if issubclass(kind, bases)]
    if exact := [name for name in fitting if classes[name] in kinds]:
        return exact[0]
    choice = f"needs a `class`: {listing(fitting, 20)}" if fitting else "has no keys of its own"
    raise InputError(f"{key!r} {choice}.")


def _is_call(value: Mapping[str, object], kinds: set[Any]) -> bool:
    """Starting values are mappings too, as are some tables and graphs."""
    if TableFile in kinds:  # a table may have a column called "class" or "path"
        return any(isinstance(value.get(word), str | os.PathLike) for word in (CLASS, "path"))
    return CLASS in value or Mapping not in kinds


def _is_table_call(value: object) -> bool:
    return (
        isinstance(value, str)
        and value.startswith(("examples.", "TableFile("))
        and value.endswith(")")
    )


def _hints(function: Any) -> dict[str, Any]:
    return typing.get_type_hints(function.__init__ if inspect.isclass(function) else function)


def _members(hint: Any) -> tuple[Any, ...]:
    return (
        typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, UnionType) else (hint,)
    )


def _kinds(hint: Any) -> set[Any]:
    return {typing.get_origin(member) or member for member in _members(hint)}


def _item(hint: Any) -> Any:
    """The annotation of a list's entries."""
    inner = [typing.get_args(member) for member in _members(hint)]
    return next((arguments[0] for arguments in inner if arguments), None)
