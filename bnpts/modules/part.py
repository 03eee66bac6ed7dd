"""What every part of a model has in common."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.distributions import constraints

from bnpts.errors import InputError
from bnpts.gibbs import Move, State, Step

ALLOCATIONS = "allocations"
"""The state's (chain, item) components. An item is what is allocated: a row, or a subject."""


@dataclass(frozen=True)
class Variable:
    """An entry of the state that ignores labels, and so belongs in the posterior.

    Args:
        axes: the names and labels of its axes after the chain's.
        monitored: whether convergence is judged on it. One value per unit is too many for that.
        symmetric: whether it is a symmetric matrix, of which summaries show one triangle.
    """

    name: str
    axes: dict[str, Sequence[object]] = field(default_factory=dict)
    monitored: bool = True
    symmetric: bool = False


@dataclass(frozen=True)
class Proposal:
    """New values, to be judged on the likelihood with the allocations summed out.

    Args:
        log_ratio: the log of the prior and proposal ratios, (chain, block). Blocks on several
            axes are numbered row by row.
        blocks: (item,), the block of each item. Blocks are judged apart, so the updates are
            (chain, block, ...). None makes one block, with a `log_ratio` of shape (chain,).
    """

    updates: State
    log_ratio: Tensor
    blocks: Tensor | None = None


@dataclass(frozen=True)
class Jump:
    """A step that the mixture builds from `propose(state, log_weights, group, generator)`.

    `log_weights` are (chain, component, group), and `group` is each item's. The proposal must
    neither read the allocations nor change the weights.
    """

    name: str
    propose: Callable[[State, Tensor, Tensor, Generator], Proposal]
    every: int = 1


class Motion(Protocol):
    """Atoms that move during a Hamiltonian step on the weights."""

    def advance(self, weights: Tensor, counts: Tensor, sizes: Tensor) -> Tensor:
        """Take half a step, a kick and half a step. Return the log likelihood's slope in `weights`.

        Args:
            weights: (chain, group, component).
            counts, sizes: the number of items, by (group, knot) and by (group, 1).
        """

    def proposal(self) -> Proposal:
        """Where they ended."""


class Sketch(NamedTuple):
    """A few `knots` that stand for all the items.

    Args:
        neighbours, shares: (any, item), the knots that each item counts towards, and by how much.
        motion: from the step size (chain, 1, 1) and a generator, the atoms set in motion.
    """

    knots: int
    neighbours: Tensor
    shares: Tensor
    motion: Callable[[Tensor, Generator], Motion]


class Table(NamedTuple):
    """A kernel's log densities at one state. `of(items)` is (chain, component, item)."""

    of: Callable[[slice], Tensor]
    sketch: Sketch | None = None


@dataclass(frozen=True)
class Slide:
    """A tuned step on the weights with the allocations summed out, which the mixture then redraws.

    Args:
        move: takes the kernel's table, the state, a generator and a scale. It returns a move
            that it has judged itself, or a proposal.
    """

    name: str
    move: Callable[[Table, State, Generator, Tensor], Move | Proposal]
    initial: float
    target: float
    every: int = 1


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


class Part(torch.nn.Module):
    """Holds priors and constants as buffers. What a chain changes lives in a `State`.

    Args:
        name: a prefix for its state entries and steps, for when two parts' would collide.
    """

    kinds: ClassVar[list[type["Part"]]] = []
    """Every subclass, in the order of definition."""
    defined_at: ClassVar[Origin]
    """Kept on the class, since its copy in a worker has lost its script and its outer names."""
    clock: Literal["grid", "continuous"] | None = None
    """How it measures time, if it does."""
    anchor: Tensor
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
        # Follows `.to()`, so that new tensors can take its device and dtype.
        self.register_buffer("anchor", torch.zeros((), dtype=torch.float64), persistent=False)

    def arguments(self) -> dict[str, object]:
        """What it is saved as, once bound. That must name no file."""
        return self.given_arguments()

    def given_arguments(self) -> dict[str, object]:
        """What it was constructed with."""
        call = inspect.signature(type(self).__init__).bind(self, *self._call[0], **self._call[1])
        call.apply_defaults()
        return dict(list(call.arguments.items())[1:])

    def key(self, word: str) -> str:
        """The name of one of its state entries or steps."""
        return word if self.name is None else f"{self.name}_{word}"

    def keep(self, **constants: np.ndarray | Tensor | float) -> None:
        """Register buffers: whole numbers and masks as they are, other numbers in float64."""
        for name, value in constants.items():
            tensor = (
                value if isinstance(value, Tensor) else torch.from_numpy(np.array(value, order="C"))
            )
            dtype = self.anchor.dtype if tensor.is_floating_point() else None
            self.register_buffer(name, tensor.to(self.anchor.device, dtype))

    def columns(self) -> list[str]:
        """The covariates that it reads."""
        return []

    def sources(self) -> list[object]:
        """The tables or files that it reads besides the data."""
        return []

    def units(self) -> pd.Index | None:
        """Every unit that it can predict, if it has a list of its own."""
        return None

    def by_unit(self) -> bool:
        """Whether it tells units apart."""
        return self.units() is not None

    def supports(self) -> dict[str, constraints.Constraint]:
        """Those of its entries, scalars aside, that are not free on the whole line."""
        return {}

    def draw_prior(self, chains: int, generator: Generator) -> State:
        """Its entries of the state, drawn from the prior."""
        raise NotImplementedError

    def log_prior(self, state: State) -> Tensor:
        """(chain,): the log density of that draw."""
        raise NotImplementedError

    def project(self, state: State, generator: Generator) -> State:
        """Its entries, extended from the prior to any new times or units that are attached."""
        return {}

    def variables(self) -> list[Variable]:
        """What it adds to the posterior."""
        return []

    def priors(self) -> dict[str, str]:
        """Its resolved priors, in words."""
        return {}

    def notes(self) -> list[str]:
        """What a user should know of how it read the data."""
        return []


Moves = list[Step | Jump | Slide]
