"""The interface of an effect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.part import Part, Variable
from bnpts.numerics import random
from bnpts.numerics.design import DesignMatrix
from bnpts.numerics.gaussian import inverse, unseen_change
from bnpts.numerics.logspace import LOG_TWO_PI
from bnpts.numerics.structure import Structure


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


class Conditional(NamedTuple):
    """The prior (chain, row) of each row's term, conditional on the effect's other values."""

    mean: Tensor
    variance: Tensor


class Effect(Part):
    """Values with a zero-mean Gaussian prior, which a design matrix adds to the rows' locations.

    A subclass sets `design` and `structure`, and gives `precision`. It has no moves.

    Args:
        word: what its values are called in the state and the posterior.
    """

    design: DesignMatrix
    structure: Structure
    axes: dict[str, Sequence[object]] | None = None
    """The labels of its values, if they belong in the posterior. There they are centred."""
    noun: str | None = None
    """What one value belongs to, such as an area, in the names of steps."""

    def __init__(self, word: str, name: str | None = None) -> None:
        super().__init__(name)
        self.entry = self.key(word)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a chain's values in the state."""
        return (self.structure.size,)

    def bind(self, panel: Panel, observed: np.ndarray, scale: Scale) -> None:
        """Resolve its priors and labels. `observed` marks the rows that have a response."""

    def attach(self, rows: Panel) -> None:
        """Set `design` for these rows. New times or units add values after the fitted ones."""
        raise NotImplementedError

    def precision(self, state: State) -> Tensor:
        """(chain, entry): the prior precision at the state's scalars, on `structure`'s pattern."""
        raise NotImplementedError

    def log_determinant(self, state: State) -> Tensor:
        """(chain,): that of the precision."""
        return 2 * self.structure.factorise(self.precision(state)).log_determinant()

    def forward(self, state: State) -> Tensor:
        """(chain, row): its term of the location."""
        return self.design(state[self.entry].flatten(1))

    def draw_prior(self, chains: int, generator: Generator) -> State:
        state = super().draw_prior(chains, generator)
        factor = self.structure.factorise(self.precision(state))
        noise = random.normal(self.anchor, generator, (chains, sum(factor.sizes)))
        return state | {self.entry: factor.from_standard(noise).view(chains, *self.shape)}

    def log_prior(self, state: State) -> Tensor:
        values = state[self.entry].flatten(1)
        squares = (self.precision(state) * self.structure.squares(values)).sum(1)
        constant = self.log_determinant(state) - values.shape[1] * LOG_TWO_PI
        return super().log_prior(state) + (constant - squares) / 2

    def project(self, state: State, generator: Generator) -> State:
        known, size = state[self.entry], self.structure.size
        if known[0].numel() == size:
            return {}
        values, new = pad(known, (0, size - known.shape[1])), torch.arange(size) >= known.shape[1]
        law = unseen_change(
            values, self.structure.blocks(self.precision(state), size)[:, 0], 1.0 * new
        )
        return {self.entry: values + law.draw(generator) * new}

    def start(self, chains: int, generator: Generator, spread: float) -> State:
        """Values of zero, and scalars from their priors, pulled towards the location's `spread`."""
        state = {self.entry: self.anchor.new_zeros(chains, *self.shape)}
        for scalar in self.scalars():
            ends = (
                (spread / 100, 2 * spread) if scalar.high == math.inf else (scalar.low, scalar.high)
            )
            state |= scalar.start(chains, generator, *ends)
        return state

    def conditional(self, state: State) -> Conditional:
        design, values, precision = self.design, state[self.entry].flatten(1), self.precision(state)
        covariance = inverse(self.structure.blocks(precision, design.terms))
        score = self.structure.multiply(precision, values).unflatten(1, (-1, 1, design.terms))
        mean = design(values - (covariance * score).sum(3).flatten(1))
        squares = design.x[:, :, None] * design.x[:, None]
        variance = (covariance.index_select(1, design.group) * squares).sum((2, 3))
        return Conditional(mean, variance.expand_as(mean))

    def variables(self) -> list[Variable]:
        values = (
            [Variable(self.entry, self.axes, monitored=False, centred=True)] if self.axes else []
        )
        return super().variables() + values
