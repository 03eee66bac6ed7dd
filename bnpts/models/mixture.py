"""Weights, a kernel and effects, assembled."""

import copy
from collections.abc import Callable, Iterable, Sequence

import pandas as pd
import torch
from torch import Generator, Tensor

from bnpts.data import arrays
from bnpts.data.columns import Columns
from bnpts.data.panel import Panel
from bnpts.data.reading import TableLike, read_table
from bnpts.errors import InputError, expect
from bnpts.gibbs import Schedule, State, Step
from bnpts.models.allocation import LOG_LIKELIHOOD, Allocation
from bnpts.models.split_merge import SplitMerge
from bnpts.models.swaps import LabelSwaps
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.base import Kernel, Likelihood
from bnpts.modules.neighbourhood import Neighbourhood
from bnpts.modules.part import ALLOCATIONS, Part, Variable, parts_of
from bnpts.modules.weights.base import Weights
from bnpts.numerics import random
from bnpts.numerics.indexing import columns

CLUSTERS = "n_clusters"
HEADROOM = "headroom"


class Mixture(torch.nn.Module):
    """Each item takes a component by `weights`, and follows `kernel` at its atom plus `effects`.

    Example:
        Mixture(LatentSticks(AR1(), BetaPIT()), PoissonKernel("cases"), [LerouxCAR(graph)])
    """

    panel: Panel
    likelihood: Likelihood
    effects: Sequence[Effect]
    later_groups: Tensor

    def __init__(self, weights: Weights, kernel: Kernel, effects: Sequence[Effect] = ()) -> None:
        super().__init__()
        effects = list(effects) if isinstance(effects, Iterable) else [effects]
        expect("weights", weights, Weights, "LatentSticks(AR1(), BetaPIT())")
        expect("kernel", kernel, Kernel, "NormalKernel('y')")
        for effect in effects:
            expect("effects", effect, Effect, "[Regression('x')]")
        # A copy, since a kernel notes what it is combined with, and may be used in other mixtures.
        self.weights, self.kernel = weights, copy.deepcopy(kernel)
        self.effects = torch.nn.ModuleList(effects)  # type: ignore[assignment]
        self.kernel.assemble(weights, effects)

    @property
    def parts(self) -> list[Part]:
        return [self.weights, self.kernel, *self.effects]

    @property
    def rows(self) -> Panel:
        return self.likelihood.rows

    @property
    def items(self) -> Panel:
        return self.likelihood.items

    @property
    def components(self) -> int:
        return self.weights.components

    @property
    def truncation(self) -> int:
        return self.weights.truncation

    @property
    def covariates(self) -> list[str]:
        return sorted({name for part in self.parts for name in part.covariates})

    @property
    def by_unit(self) -> bool:
        """Whether any part tells units apart."""
        return any(part.by_unit for part in parts_of(self))

    @property
    def maps(self) -> list[Neighbourhood]:
        return [part.map for part in parts_of(self) if part.map]

    def arguments(self) -> dict[str, object]:
        return {"weights": self.weights, "kernel": self.kernel, "effects": [*self.effects]}

    def columns(self, unit: str | None = None, time: str | None = None) -> Columns:
        """What it looks for in a table."""
        responses, others = tuple(self.kernel.responses), (*self.covariates, *self.kernel.inputs)
        clocks = {part.clock for part in parts_of(self)} - {None}
        counts, censored = responses * self.kernel.counts_events, responses * self.kernel.censors
        timing = {
            "continuous": bool(clocks) and "grid" not in clocks,
            "real_time": "real" in clocks,
        }
        return Columns(
            unit,
            time,
            responses,
            others,
            counts,
            censored=censored,
            **timing,
            within=self.kernel.within,
        )

    def read(
        self, data: TableLike, unit: str | None, time: str | None, time_step: float | str | None
    ) -> Panel:
        if arrays.is_grid(data):
            unit, time = unit or arrays.UNIT, time or arrays.TIME
        return Panel.read(data, unit, time, time_step, self.columns())

    def bind(self, panel: Panel) -> "Mixture":
        """A copy with its priors resolved from `panel`, on the rows that are fitted."""
        model = self._copy()
        model.panel = panel
        model._attach(model.kernel.bind(panel, model.effects), blind=False)
        model.weights.bind(panel, model.items)
        model.weights.attach(model.items)
        model.truncate(model.truncation)
        names = [variable.name for variable in model.variables()]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"Two modules both have a {name!r}. Give one of them a `name=`.")
        return model

    def on(self, rows: Panel, blind: bool = False, later: Panel | None = None) -> "Mixture":
        """A copy of this bound model on other rows, with the same priors.

        Args:
            blind: whether their responses count as unknown, and so as neither rounded nor censored.
            later: rows that are no items, but need weights. Their groups are `later_groups`.
        """
        model = self._copy()
        model._attach(rows, blind)
        model.weights.attach(model.items if later is None else model.items.then(later))
        own, model.later_groups = model.weights.group.tensor_split([len(model.items)])
        model.weights.keep(group=own)
        return model

    def forward(self, state: State) -> Tensor:
        """(chain, item): the log likelihood, with the allocations summed out."""
        return Allocation(self.weights, self.likelihood).log_likelihood(state)

    def log_prior(self, state: State) -> Tensor:
        """(chain,): the log density of all parameters but the allocations."""
        return sum((part.log_prior(state) for part in self.parts), self.weights.anchor)

    def draw_prior(self, chains: int, generator: Generator) -> State:
        """Parameters, allocations and responses from their joint law, one set a chain."""
        state = self.likelihood.data()
        for part in self.parts:
            state |= part.draw_prior(chains, generator)
        return state | self.replicate(state, generator)

    def replicate(self, state: State, generator: Generator) -> State:
        """New allocations and responses, given the state's parameters."""
        log_weights = self.weights(state).index_select(2, self.weights.group)
        allocations = {ALLOCATIONS: random.categorical(log_weights, 1, generator)[0]}
        return allocations | self.likelihood.simulate(state | allocations, generator)

    def project(self, state: State, generator: Generator) -> State:
        """A state of parameters, extended to the attached rows' new times and units."""
        for part in self.parts:
            state = state | part.project(state, generator)
        return state

    def allocate(self, state: State, generator: Generator) -> tuple[State, Tensor]:
        """Complete a state of parameters with allocations and imputations for the attached rows.

        Returns:
            That state, and the (chain, component, item) log joint of component and responses.
        """
        state = self.project(state, generator) | self.likelihood.data()
        log_weights = columns(self.weights(state), self.weights.group)
        return self.likelihood.complete(state, log_weights, generator)

    def simulate(
        self,
        table: TableLike,
        *,
        unit: str | None = None,
        time: str | None = None,
        time_step: float | str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """`table` with responses drawn from the prior, and their "component".

        The table gives the units, times and covariates. Default priors are scaled to its responses
        if it has any, and to 1 if not. The drawn hyperparameters are in the result's `attrs`.
        """
        frame = read_table(table, self.columns(unit, time)).table
        absent = {x: self.kernel.placeholder for x in self.kernel.responses if x not in frame}
        panel = self.read(frame.assign(**absent), unit, time, time_step)
        model = self.bind(panel)
        model = model.on(model.kernel.arrange(panel), blind=True)
        state = model.draw_prior(1, random.seeded(seed))
        values = model.likelihood.values(state)[0].numpy()
        drawn = dict(zip(model.kernel.responses, values.T, strict=True))
        item = model.likelihood.item
        component = state[ALLOCATIONS][0, item].where(item >= 0, -1).numpy()
        simulated = model.rows.table.assign(**drawn, component=component)
        names = [variable.name for part in model.parts for variable in part.variables()]
        simulated.attrs = {name: state[name][0].tolist() for name in names}
        return simulated

    def to_pyro(
        self,
        data: TableLike,
        *,
        unit: str | None = None,
        time: str | None = None,
        time_step: float | str | None = None,
        seed: int | None = None,
    ) -> Callable[[], State]:
        """The same joint density as a Pyro model, for NUTS, for SVI or within a larger model.

        An automatic truncation stays at its first value. `seed` picks the starting point.
        """
        from bnpts.models.pyro_view import PyroModel  # slow to import

        model = self.bind(self.read(data, unit, time, time_step))
        start = model.start(1, random.seeded(seed))
        return PyroModel(model.parts, model.likelihood, model, start)

    def start(self, chains: int, generator: Generator, clusters: Tensor | None = None) -> State:
        """Dispersed starts: each chain spreads the items over its own number of `clusters`."""
        state, anchor = self.likelihood.start(chains, generator), self.weights.anchor
        depth = torch.arange(self.components, device=anchor.device) // self.weights.processes
        if clusters is None:
            low, high = self.likelihood.starting_clusters
            share = low + (high - low) * random.uniform(anchor, generator, [chains])
            clusters = share * self.truncation
        unused = (depth >= clusters.view(-1, 1))[..., None] | ~self.weights.within_reach()
        table = self.likelihood(state).masked_fill(unused, -torch.inf)
        state[ALLOCATIONS] = random.categorical(table, 1, generator)[0]
        return state | self.weights.start(state, generator)

    def truncate(self, truncation: int) -> None:
        """Change the number of components. Any `schedule` made before is then out of date."""
        self.weights.truncation = truncation
        self.kernel.components = self.components

    def resize(self, state: State, truncation: int, generator: Generator) -> State:
        """Change the truncation. Return `state` cut short, or extended from the prior."""
        self.truncate(truncation)
        chains = len(state[ALLOCATIONS])
        fresh = self.kernel.draw_prior(chains, generator)
        fresh[self.weights.sticks] = self.weights.draw_sticks(state, chains, generator)
        for name in [*self.kernel.atoms, self.weights.sticks]:
            old, new = state[name], fresh[name]
            state = state | {name: torch.cat([old[:, : new.shape[1]], new[:, old.shape[1] :]], 1)}
        return state

    def schedule(self) -> Schedule:
        """The default sweep of this bound model."""
        allocation = Allocation(self.weights, self.likelihood)
        moves = self.likelihood.moves() + (self.weights.moves() if self.components > 1 else [])
        steps = [move for move in moves if isinstance(move, Step)]
        if self.truncation > 1 and self.likelihood.imputes_censored:
            steps.append(Step("censored rows", allocation.draw_censored, every=2))
        if self.truncation > 1 and self.weights.processes == 1:
            steps.append(Step("split-merge", SplitMerge(self.weights, self.likelihood), every=16))
        if self.truncation > 1:
            swaps = LabelSwaps(self.weights, self.likelihood)
            steps.append(Step("swap labels", swaps, self.weights.swap_every))
        # A sweep ends by drawing the allocations, which also yields the log likelihood.
        summed_out = [allocation.step(move) for move in moves if not isinstance(move, Step)]
        if not any(step.every == 1 for step in summed_out):
            summed_out.append(Step(ALLOCATIONS, allocation.draw))
        return Schedule(steps + sorted(summed_out, key=lambda step: -step.every))

    def variables(self) -> list[Variable]:
        """What the posterior holds."""
        own = [Variable(CLUSTERS), Variable(LOG_LIKELIHOOD)]
        return [variable for part in self.parts for variable in part.variables()] + own

    def record(self, state: State, byproducts: State) -> State:
        """The parameters, with the cluster count, the log likelihood and the unused headroom."""
        allocations = state[ALLOCATIONS]
        used = allocations.new_zeros(len(allocations), self.components).scatter_(1, allocations, 1)
        total = byproducts[LOG_LIKELIHOOD] if LOG_LIKELIHOOD in byproducts else self(state).sum(1)
        derived = {
            CLUSTERS: used.sum(1),
            LOG_LIKELIHOOD: total,
            HEADROOM: self.truncation - 1 - allocations.amax(1) // self.weights.processes,
        }
        return self.parameters_of(state) | self.likelihood.identified(state) | derived

    def parameters_of(self, state: State) -> State:
        """The state without the data and the allocations, which grow with the rows."""
        large = {ALLOCATIONS, *self.likelihood.entries}
        return {name: value for name, value in state.items() if name not in large}

    def item_keys(self) -> pd.DataFrame:
        """What names each item: a subject's unit, or a row's unit and time."""
        keys = self.items.keys()
        return keys.iloc[:, :1] if self.kernel.allocates_subjects else keys

    def priors(self) -> dict[str, str]:
        """The resolved priors, in words."""
        return {name: prior for part in self.parts for name, prior in part.priors().items()}

    def notes(self) -> list[str]:
        """What was read."""
        graphs = [note for each in self.maps for note in each.notes()]
        first, *rest = self.likelihood.notes(self.panel)
        return [first, *self.panel.remarks, *rest, *graphs]

    def _copy(self) -> "Mixture":
        """Without its likelihood, and sharing its table and constants, which nothing writes to."""
        memo: dict[int, object] = {}
        if hasattr(self, "likelihood"):
            memo = {id(x): x for x in [self.panel, *self.buffers()]} | {id(self.likelihood): None}
        return copy.deepcopy(self, memo)

    def _attach(self, rows: Panel, blind: bool) -> None:
        for effect in self.effects:
            effect.attach(rows)
        self.likelihood = self.kernel.on(rows, self.effects, blind)
