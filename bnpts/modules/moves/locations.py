"""What the moves of locations and effects ask of a likelihood."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.moves.newton import Expansion


class Locations(Protocol):
    """Rows with one location each: that of their atom, plus the effects."""

    gaussian: bool
    """Whether its pseudo-observations are exact."""
    entry: str
    """The atoms' locations in the state."""

    @property
    def effects(self) -> Sequence[Effect]: ...

    def offset(self, state: State) -> Tensor:
        """(chain, row): the sum of the effects."""

    def location(self, state: State) -> Tensor:
        """(chain, row), under each row's own atom."""

    def log_density_at(self, state: State, location: Tensor) -> Tensor:
        """(chain, row): each row's under its own atom, if it had that location."""

    def expand_at(self, state: State, location: Tensor) -> Expansion:
        """That log density, with its first two derivatives."""

    def guesses(self, state: State) -> Tensor:
        """(chain, row): a location near the one that suits each row best."""

    def pseudo_observations(self, state: State, own: bool = True) -> tuple[Tensor, Tensor]:
        """Values and precisions of Normal measurements of the locations, which stand for the rows.

        They broadcast to (chain, component, row), where the one component is each row's `own` or
        else there are all. They depend on neither locations nor effects.
        """

    def atom_levels(self, state: State) -> tuple[Tensor, Tensor]:
        """(chain, component): each atom's location less its prior mean, and its prior precision."""

    def raised(self, state: State, change: Tensor) -> State:
        """The atoms, with `change` (chain, component) added to their location at all rows."""
