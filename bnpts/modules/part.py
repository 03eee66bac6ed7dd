"""What every part of a model has in common."""

import inspect
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self

import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.errors import InputError
from bnpts.gibbs import State
from bnpts.modules.neighbourhood import Neighbourhood
from bnpts.modules.scalar import Scalar, scalars_of
from bnpts.numerics.buffers import Buffered

ALLOCATIONS = "allocations"
"""The state's (chain, item) components. An item is what is allocated: a row, or a subject."""


@dataclass(frozen=True)
class Variable:
    """An entry of the state that ignores labels, and so belongs in the posterior.

    Args:
        axes: the names and labels of its axes after the chain's.
        monitored: whether convergence is judged on it. One value per unit is too many for that.
        symmetric: whether it is a symmetric matrix, of which summaries show one triangle.
        centred: whether it is reported about its mean, because the data see only its contrasts.
    """

    name: str
    axes: dict[str, Sequence[object]] = field(default_factory=dict)
    monitored: bool = True
    symmetric: bool = False
    centred: bool = False


class Origin(NamedTuple):
    """Where a class was defined.

    Args:
        name: with those of any classes or functions around it.
        script: for a class of `__main__`, the name by which its file would be imported.
    """

    module: str
    name: str
    script: str | None

    @classmethod
    def of(cls, kind: type) -> "Origin":
        if kind.__module__ not in ("__main__", "__mp_main__"):  # the second in a spawned process
            return cls(kind.__module__, kind.__qualname__, None)
        main = sys.modules["__main__"]
        stem = Path(getattr(main, "__file__", "")).stem
        return cls("__main__", kind.__qualname__, getattr(main.__spec__, "name", stem) or None)


class Part(Buffered):
    """Holds priors and constants. What a chain changes lives in a `State`.

    Args:
        name: a prefix for its state entries and steps, for when two parts' would collide.
    """

    kinds: ClassVar[list[type["Part"]]] = []
    """Every subclass, in the order of definition."""
    defined_at: ClassVar[Origin]
    """Kept on the class, since its copy in a worker has lost its script and its outer names."""
    clock: Literal["grid", "continuous", "real"] | None = None
    """How it measures time, if it does. In real time, any date is as good as another."""
    covariates: Sequence[str] = ()
    by_unit = False
    """Whether it tells units apart."""
    map: Neighbourhood | None = None
    _call: tuple[tuple[object, ...], dict[str, object]]

    def __init_subclass__(cls) -> None:
        cls.defined_at = Origin.of(cls)
        Part.kinds.append(cls)

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        part = super().__new__(cls)
        part.__dict__["_call"] = args, kwargs
        return part

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        if not (name is None or (isinstance(name, str) and name.isidentifier())):
            raise InputError(f"A module's `name` takes letters, digits and _, not {name!r}.")
        self.name = name
        self.supports: dict[str, constraints.Constraint] = {}
        """Those of its entries, scalars aside, that are not free on the whole line."""

    def arguments(self) -> dict[str, object]:
        """What it was constructed with. Once it is bound, they name no file."""
        call = inspect.signature(type(self).__init__).bind(self, *self._call[0], **self._call[1])
        call.apply_defaults()
        return dict(list(call.arguments.items())[1:]) | (self.map.arguments() if self.map else {})

    def key(self, word: str) -> str:
        """The name of one of its state entries or steps."""
        return word if self.name is None else f"{self.name}_{word}"

    def scalars(self) -> list[Scalar]:
        """Its hyperparameters, with those of the parts within it."""
        return [scalar for scalar in scalars_of(self) if scalar.shared]

    def draw_prior(self, chains: int, generator: Generator) -> State:
        """Its entries of the state, drawn from the prior."""
        return {scalar.entry: scalar.draw([chains], generator) for scalar in self.scalars()}

    def log_prior(self, state: State) -> Tensor:
        """(chain,): the log density of that draw."""
        return sum((scalar.log_prior(state) for scalar in self.scalars()), self.anchor)

    def project(self, state: State, generator: Generator) -> State:
        """Its entries, extended from the prior to any new times or units that are attached."""
        return {}

    def variables(self) -> list[Variable]:
        """What it adds to the posterior."""
        return [Variable(scalar.entry, monitored=scalar.free) for scalar in self.scalars()]

    def priors(self) -> dict[str, str]:
        """Its resolved priors, in words."""
        return {scalar.entry: str(scalar) for scalar in scalars_of(self)}


def parts_of(module: torch.nn.Module) -> list[Part]:
    """All the parts within it, at any depth."""
    return [each for each in module.modules() if isinstance(each, Part)]
