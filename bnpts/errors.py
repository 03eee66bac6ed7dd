"""The errors that users see, and the wording they share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The data, model or settings cannot be used. The message gives the cause and a remedy."""


class SamplingError(RuntimeError):
    """A chain reached a value that is not finite, or the executor that ran it failed."""


class ConvergenceWarning(UserWarning):
    """A fit ended before its chains had converged."""


class NotSavedWarning(UserWarning):
    """A fit could not write its result, which it returned all the same."""


def listing(things: Iterable[object], most: int = 5) -> str:
    """The first few of `things`, and how many more there are."""
    every = list(things)
    words = [
        repr(str(thing)[:200]) if isinstance(thing, str) else str(thing) for thing in every[:most]
    ]
    return ", ".join(words) + f" and {len(every) - most:,} more" * (len(every) > most)


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the valid word most like `word`, if any is."""
    folded = {name.casefold(): name for name in valid}
    near = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=0.5)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def expect(argument: str, value: object, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"`{argument}` takes something like {example}, not {value!r}.")
