"""YAML text as plain values, within limits that are met before its aliases expand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

from bnpts.data.files import TableFile
from bnpts.errors import InputError

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
MAX_REPEATED = 50_000
"""How many characters the aliases may stand for, in all."""


def load(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no config file {str(path)!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{str(path)!r} is over {MAX_BYTES / 1e6:g} MB, the limit for a config. Keep data in "
            "files of their own, and give their paths."
        )
    tree = parse(TableFile(path).text(), repr(str(path)))
    if not isinstance(tree, dict):
        raise InputError(f"{str(path)!r} must hold keys and values, such as `model:` and `data:`.")
    return tree


def parse(text: str, name: str) -> Any:
    """YAML 1.2, in which 1e-3 is a number, `no` is text, and a repeated key is an error."""
    try:
        _check_size(text)
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, LookupError, TypeError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"Cannot read {name} as YAML{place}: {problem}.") from None


@dataclass
class _Value:
    """Its size in characters and its depth, as they will be once its aliases are written out."""

    size: int = 1
    depth: int = 0


def _check_size(text: str) -> None:
    around, anchors, repeated = [_Value()], dict[str, _Value](), 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, CollectionEndEvent):
            value = around.pop()
        elif isinstance(event, AliasEvent):
            value = anchors.get(event.anchor, _Value())
            if any(value is outer for outer in around):
                raise ValueError(f"the alias *{event.anchor} lies within the value that it names")
            if (repeated := repeated + value.size) > MAX_REPEATED:
                raise ValueError(f"its aliases repeat over {MAX_REPEATED:,} characters, the limit")
        elif isinstance(event, ScalarEvent | CollectionStartEvent):
            value = anchors[event.anchor] = _Value(1 + len(getattr(event, "value", "")))
        else:
            continue
        if len(around) + value.depth > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} deep, the limit")
        if isinstance(event, CollectionStartEvent):
            around.append(value)
        else:
            around[-1].size += value.size
            around[-1].depth = max(around[-1].depth, value.depth + 1)
