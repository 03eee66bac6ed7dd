"""The interface of an effect, and what it may ask of a kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.newton import Expansion
from bnpts.modules.part import Moves, Part

Nudge = Callable[[State, Generator, Tensor], tuple[State, Tensor]]
"""From a state, a generator and a scale: a proposal, and its log prior and proposal ratio."""


@dataclass(frozen=True)
class Scale:
    """What default priors need to know of a kernel's location.

    Args:
        spread: (response,), a typical deviation in the location's units.
        level: (response,), its typical distance from zero. None where the atoms carry the level,
            which an intercept would be confounded with.
    """

    responses: list[str]
    spread: np.ndarray
    level: np.ndarray | None = None


class Likelihood(Protocol):
    """A kernel whose atoms and effects add up to one scalar location a row."""

    gaussian: bool
    one_location: bool
    """Whether an atom has the same location at every row, as jumps between atoms assume."""
    locations: str

    @property
    def effects(self) -> Sequence["Effect"]: ...

    def location(self, state: State) -> Tensor:
        """(chain, row)."""

    def offset(self, state: State) -> Tensor:
        """(chain, row): the sum of the effects."""

    def raised(self, locations: Tensor, change: Tensor) -> Tensor:
        """The atoms, with `change` (chain, component or 1) added to their location at all rows."""

    def blur(self, state: State) -> Tensor:
        """(chain, component, row): about the variance of `own_locations` under each atom."""

    def nudges(self) -> dict[str, Nudge]:
        """Random walks on the atoms, for an effect that pins them to judge."""

    def expand(self, state: State) -> Expansion:
        """Each row's log likelihood (chain, row), as a function of its location."""

    def expand_atoms(self, state: State) -> Expansion:
        """Each atom's log prior (chain, component), as a function of its location."""

    def own_locations(self, state: State) -> tuple[Tensor, Tensor]:
        """(chain, row): the location that each row alone suggests, and that guess's precision."""


class Conditional(NamedTuple):
    """The Normal prior (chain, row) of the value that each row reads, given all other values."""

    mean: Tensor
    variance: Tensor


class Effect(Part):
    """A term added to the location of every row."""

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        """Resolve its priors and labels. `observed` marks the rows that have a response."""
        raise NotImplementedError

    def attach(self, rows: Panel) -> None:
        """Keep what it needs of these rows."""
        raise NotImplementedError

    def forward(self, state: State) -> Tensor:
        """Its term, (chain, row, response)."""
        raise NotImplementedError

    def cells(self) -> Tensor | None:
        """(row,): which of its values each row reads, where a row may have one to itself."""
        return None

    def conditional(self, state: State) -> Conditional:
        """Needed with `cells`, so that a score can integrate a row's own value out."""
        raise NotImplementedError

    def start(self, residual: Tensor, generator: Generator) -> State:
        """Dispersed values near a rough fit to `residual` (chain, row, response)."""
        raise NotImplementedError

    def footprint(self, components: int) -> int:
        """About how many numbers a chain holds at once for it, beyond a few a row."""
        return 0

    def moves(self, likelihood: Likelihood) -> Moves:
        raise NotImplementedError
