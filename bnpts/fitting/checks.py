"""Settings that are refused before any work is done."""

from numbers import Integral

from bnpts.errors import InputError
from bnpts.models.mixture import Mixture

FIGURES = ("mean", "sd", "lower", "upper", "draw")
"""The columns that answers put beside a response."""
ANSWERS = (
    *FIGURES,
    *("median", "step", "response", "value", "level", "cluster", "probability", "observed"),
    *("rate", "exposure", "method", "since", "farthest", "fewest", "most", "surprise"),
    "censored",
)
"""The columns that answers put beside the unit and the time."""


def check_names(model: Mixture, unit: str | None, time: str | None) -> None:
    clashes = [name for name in (unit, time) if name in ANSWERS]
    for name in clashes + [name for name in model.kernel.responses if name in FIGURES]:
        raise InputError(
            f"Answers have a column {name!r} of their own. Rename yours, as in '{name}_'."
        )


def check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and least <= int(count) < 2**63):
            raise InputError(f"`{name}` must be a whole number, {least} or more, not {count!r}.")
