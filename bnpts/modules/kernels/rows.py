"""Kernels under which each row is an item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.errors import InputError, listing
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.base import AtomLaw, Kernel, Likelihood
from bnpts.modules.moves.collapsed import Moves, Table
from bnpts.modules.moves.parameters import PriorAtoms, parameter_steps
from bnpts.modules.part import ALLOCATIONS
from bnpts.modules.scalar import Scalar, per_cluster, start_scalars
from bnpts.modules.weights.base import Weights
from bnpts.numerics.indexing import take

ALL = slice(None)


@dataclass(frozen=True)
class Given:
    """What a row's law depends on. Every tensor broadcasts to (..., chain, component, row).

    `given[scalar]` is the value of one of the kernel's `Scalar` or `PerCluster` parameters.

    Args:
        atom, offset: the two terms of the `location`, that of the atom and that of the effects.
    """

    parameters: State
    exposure: Tensor
    atom: Tensor
    offset: Tensor

    def __getitem__(self, parameter: Scalar | str) -> Tensor:
        return self.parameters[parameter if isinstance(parameter, str) else parameter.entry]

    @cached_property
    def location(self) -> Tensor:
        return self.atom + self.offset

    def at(self, location: Tensor) -> "Given":
        return replace(self, atom=location, offset=self.offset.new_zeros(()))


class RowKernel(Kernel):
    """The law of one row's response. A subclass gives `log_density`, `draw`, `cdf` and `mean`.

    Its `PerCluster` attributes make an atom, and its `Scalar` ones are shared by all clusters. A
    row without a response says nothing of the parameters, so the sampler leaves it out.
    """

    def __init__(self, response: str, name: str | None = None) -> None:
        super().__init__(name)
        if not isinstance(response, str):
            raise InputError(f"{type(self).__name__} takes one column's name, not {response!r}.")
        self.responses, self.atoms = [response], []

    def log_density(self, y: Tensor, given: Given) -> Tensor:
        """Element by element, and with its constants, which scores need."""
        raise NotImplementedError(f"{type(self).__name__} has no `log_density`.")

    def draw(self, given: Given, generator: Generator) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no `draw`.")

    def cdf(self, y: Tensor, given: Given) -> Tensor:
        """At any real `y`. Only answers use it, on the CPU, so it may call SciPy."""
        raise NotImplementedError(f"{type(self).__name__} has no `cdf`.")

    def mean(self, given: Given) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no `mean`.")

    def observed(self, panel: Panel) -> np.ndarray:
        """Check the responses, and mark the rows that have any."""
        return panel.known(self.responses).sum(1) > 0

    def resolve(self, rows: Panel) -> None:
        """Scale its default priors to the observed rows."""

    def assemble(self, weights: Weights, effects: Sequence[Effect]) -> None:
        if effects:
            raise InputError(f"{type(self).__name__} has no location, and so takes no effects.")

    def bind(self, panel: Panel, effects: Sequence[Effect]) -> Panel:
        if not (observed := self.observed(panel)).any():
            raise InputError(f"Column {listing(self.responses)} has no values to fit.")
        self.resolve(rows := panel.rows(observed))
        self.atoms = list(dict.fromkeys([*self.atoms, *(x.entry for x in per_cluster(self))]))
        return rows

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "RowLikelihood":
        return RowLikelihood(self, rows, effects, blind)

    def draw_prior(self, chains: int, generator: Generator) -> State:
        atoms = PriorAtoms(per_cluster(self), (chains, self.components))
        return super().draw_prior(chains, generator) | atoms.draw(generator)

    def log_base(self, state: State) -> Tensor:
        return sum((each.log_prior(state) for each in per_cluster(self)), self.anchor)


class RowLikelihood(Likelihood):
    kernel: RowKernel
    seen: Tensor
    exposure: Tensor

    def __init__(
        self, kernel: RowKernel, rows: Panel, effects: Sequence[Effect], blind: bool
    ) -> None:
        super().__init__(kernel, rows, effects)
        self.items, self.shared = rows, [scalar.entry for scalar in kernel.scalars()]
        self.keep(y=rows.numbers(kernel.responses[0])[None], exposure=kernel.exposure(rows))
        self.keep(seen=kernel.observed(rows) & (not blind), item=np.arange(len(rows)))
        self.keep(unknown=np.zeros((len(rows), 1), bool))

    @staticmethod
    def of(likelihood: Likelihood) -> "RowLikelihood":
        if not isinstance(likelihood, RowLikelihood):
            raise InputError("A model that follows subjects has no such answer. Use `predict`.")
        return likelihood

    def given(self, state: State, rows: slice = ALL) -> Given:
        """For those rows, under every atom."""
        return self._given(state, lambda atoms: atoms[..., None], rows)

    def own(self, state: State) -> Given:
        """For each row under its own atom, which makes one component."""
        return self._given(state, lambda atoms: take(atoms, state[ALLOCATIONS])[:, None], ALL)

    def log_density(self, state: State, given: Given, rows: slice = ALL) -> Tensor:
        """That of the state's responses in those rows."""
        return self.kernel.log_density(state[self.response][:, None, rows], given)

    def table(self, state: State) -> Table:
        return lambda rows: self._entries(state, self.given(state, rows), rows)

    def log_observed(self, state: State) -> Tensor:
        return self(state).where(self.seen, 0)

    def simulate(self, state: State, generator: Generator) -> State:
        return {self.response: self.kernel.draw(self.own(state), generator)[:, 0]}

    def log_margin(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        """(chain, component, row): the log density of that one response at `y` (chain, row)."""
        return self.kernel.log_density(y[:, None], self.given(state))

    def cdf(self, state: State, y: Tensor, response: int = 0) -> Tensor:
        """The same for the chance of a response no greater than `y`."""
        return self.kernel.cdf(y[:, None], self.given(state))

    def expectations(self, state: State, response: int = 0) -> Tensor:
        """The expected response, which broadcasts to (chain, component, row)."""
        return self.kernel.mean(self.given(state))

    def all_levels(self, state: State, response: int = 0) -> Tensor:
        """`expectations` per unit of exposure."""
        return self.kernel.mean(replace(self.given(state), exposure=self.anchor + 1))

    def levels(self, state: State) -> Tensor:
        """(chain, row, response): the same under each row's own atom."""
        return self.kernel.mean(replace(self.own(state), exposure=self.anchor + 1)).mT

    def atom_posterior(self, state: State, responsibilities: Tensor) -> AtomLaw:
        return PriorAtoms(per_cluster(self.kernel), responsibilities.shape[:2])

    def start(self, chains: int, generator: Generator) -> State:
        scalars = start_scalars(self.kernel.scalars(), chains, generator, 1e-3, 1e3)
        return self.data() | self.kernel.draw_prior(chains, generator) | scalars

    def moves(self) -> Moves:
        return [*parameter_steps(self.kernel, self._own_log_density)]

    def notes(self, panel: Panel) -> list[str]:
        missing, names = len(panel) - len(self.rows), listing(self.kernel.responses)
        note = f"{missing:,} rows without {names} are predicted, not fitted"
        return super().notes(panel) + [note] * bool(missing)

    def _given(self, state: State, spread: Callable[[Tensor], Tensor], rows: slice) -> Given:
        shared = {name: state[name][:, None, None] for name in self.shared}
        atoms = {name: spread(state[name]) for name in self._named_atoms}
        return Given(shared | atoms, self.exposure[rows], self.anchor, self.anchor)

    @property
    def _named_atoms(self) -> list[str]:
        """The atoms' entries that `Given` holds by name."""
        return self.kernel.atoms

    def _entries(self, state: State, given: Given, rows: slice) -> Tensor:
        """A table is the sweep's largest cost, and float32 halves it."""
        return self.log_density(state, given, rows).float().clamp(min=-1e30)

    def _own_log_density(self, state: State) -> Tensor:
        return self.log_density(state, self.own(state))[:, 0]
