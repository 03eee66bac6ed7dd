"""Conjugate parameters, and the step that updates them with their hyperparameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned
from bnpts.gibbs.walks import walk
from bnpts.modules.part import Part
from bnpts.modules.scalar import Scalar
from bnpts.numerics.conjugate import RegressionLaw, Statistics


@dataclass(frozen=True)
class ConjugateAtoms:
    """A law for the entries `names`: coefficients, and a covariance or one response's precision.

    Args:
        batch, shape: the coefficients are (*batch, *shape), and the batch is (chain, component).
    """

    names: Sequence[str]
    law: RegressionLaw
    batch: Sequence[int]
    shape: tuple[int, ...]

    def given(self, rows: Statistics) -> "ConjugateAtoms":
        return replace(self, law=self.law.given(rows), batch=rows.size.shape)

    def draw(self, generator: Generator) -> State:
        coefficients, covariance = self.law.draw(tuple(self.batch), generator)
        noise = covariance[..., 0, 0].reciprocal() if covariance.shape[-1] == 1 else covariance
        return {self.names[0]: coefficients.reshape(*self.batch, *self.shape), self.names[1]: noise}

    def log_density(self, atoms: State) -> Tensor:
        coefficients, noise = (atoms[name] for name in self.names)
        coefficients = coefficients.reshape(*noise.shape[:2], *self.law.mean.shape[-2:])
        if noise.ndim > 2:
            return self.law.log_density(coefficients, noise)
        return self.law.log_density(coefficients, 1 / noise[..., None, None]) - 2 * noise.log()


class Collapsed(NamedTuple):
    """Conjugate parameters, as functions of a state that holds their hyperparameters."""

    log_evidence: Callable[[State], Tensor]
    draw: Callable[[State], State]


def collapsed_step(
    name: str, scalars: list[Scalar], collapse: Callable[[State, Generator], Collapsed]
) -> Step:
    """The free `scalars` with the conjugate parameters integrated out, and then those."""
    walks = [scalar.propose for scalar in scalars if scalar.free]

    def update(state: State, generator: Generator, scales: Tensor | None = None) -> Move:
        (log_evidence, draw), move = collapse(state, generator), Move({})
        if scales is not None:
            move = walk(walks, lambda trial: ({}, log_evidence(trial)), state, generator, scales)
        return Move(move.updates | draw(state | move.updates), move.statistics)

    return Step(name, Tuned(update, proposals=len(walks)) if walks else update)


def conjugate_step(
    kernel: Part, base: Callable[[State], ConjugateAtoms], statistics: Callable[[State], Statistics]
) -> Step:
    def collapse(state: State, generator: Generator) -> Collapsed:
        rows = statistics(state)

        def log_evidence(trial: State) -> Tensor:
            prior = base(trial).law
            return (prior.given(rows).log_normaliser() - prior.log_normaliser()).sum(1)

        return Collapsed(log_evidence, lambda trial: base(trial).given(rows).draw(generator))

    return collapsed_step(kernel.key("atoms"), kernel.scalars(), collapse)
