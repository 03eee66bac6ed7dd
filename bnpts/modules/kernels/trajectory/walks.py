"""Random walks on how subjects vary about their curves, with the courses integrated out."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from bnpts.gibbs import Move, State, Step, Tuned, metropolis
from bnpts.gibbs.walks import walk
from bnpts.modules.kernels.trajectory.courses import Courses
from bnpts.modules.kernels.trajectory.proposals import rounds
from bnpts.modules.scalar import Scalar
from bnpts.numerics import random
from bnpts.numerics.indexing import choose, sum_by
from bnpts.numerics.student import log_scale, log_student


@dataclass(frozen=True)
class VariationWalks:
    """They make one step, since the subjects' products must be renewed after any of them."""

    data: Courses

    def steps(self) -> list[Step]:
        variation = self.data.kernel.variation
        free = sum(map(len, rounds(variation))) + sum(x.free for x in variation.between)
        tuned = Tuned(self, 0.3, proposals=free + len(variation.scalable()))
        return [Step(self.data.kernel.key("variation"), tuned, every=4)] * bool(free)

    def __call__(self, state: State, generator: Generator, scales: Tensor) -> Move:
        data, between = self.data, [x for x in self.data.kernel.variation.between if x.free]
        columns = list(scales.unbind(1))
        move, errors = self._processes(state, generator, columns)
        moves = [move]
        if between:
            own = torch.stack([columns.pop(0) for _ in between], 1)
            moves.append(self._correlations(state, generator, own, errors))
        updates = {name: x for move in moves for name, x in move.updates.items()}
        for response, scalars in data.kernel.variation.scalable().items():
            moves.append(self._ridge(state | updates, generator, columns.pop(0), response, scalars))
            updates |= moves[-1].updates
        accepted = torch.column_stack([x for move in moves for x in move.statistics.values()])
        updates[data.products] = data.summarise(state | updates)
        return Move(updates, {"acceptance": accepted})

    def _processes(
        self, state: State, generator: Generator, scales: list[Tensor]
    ) -> tuple[Move, Tensor]:
        """One pass of the filter tries a new value for every response, and each is judged apart.

        Returns:
            The move, and the standardised errors (chain, response, packed) after it.
        """
        data, decisions, updates = self.data, [], State()
        mean, scale = data.own_atoms(state | data.impute(state, generator))
        residuals = (data.sequences.pack(state[data.response]) - mean) / scale
        precision = data.by_visit(data.pattern_precision(state)[0])

        def whiten(trial: State) -> tuple[list[Tensor], list[Tensor]]:
            kalman = data.filter(trial)
            return [*kalman.whiten(residuals).unbind(1)], [*kalman.log_deviations().sum(2).T]

        errors, logs = whiten(state)
        for walks in rounds(data.kernel.variation):
            offers = {j: propose(state, generator, scales.pop(0)) for j, propose in walks.items()}
            trial = {name: x for proposal, _ in offers.values() for name, x in proposal.items()}
            new_errors, new_logs = whiten(state | trial)
            for j, (proposal, log_ratio) in offers.items():
                change = new_errors[j] - errors[j]
                score = precision[:, j, j] * change / 2
                for k, error in enumerate(errors):
                    score.addcmul_(precision[:, j, k], error)
                gain = logs[j] - new_logs[j] - (score * change).sum(1)
                move = metropolis(state, proposal, log_ratio + gain, generator)
                decisions.append(accepted := move.statistics["acceptance"])
                errors[j] = choose(accepted, new_errors[j], errors[j])
                logs[j] = choose(accepted, new_logs[j], logs[j])
                state, updates = state | move.updates, updates | move.updates
        return Move(updates, {str(i): x for i, x in enumerate(decisions)}), torch.stack(errors, 1)

    def _correlations(
        self, state: State, generator: Generator, scales: Tensor, errors: Tensor
    ) -> Move:
        data, patterns = self.data, len(self.data.patterns)
        pairs = (errors[:, :, None] * errors[:, None]).movedim(3, 1)
        squares = sum_by(pairs, data.pattern, patterns)
        visits = sum_by(errors.new_ones(1, 1), data.pattern, patterns)

        def evaluate(trial: State) -> tuple[State, Tensor]:
            precision, log_normaliser = data.pattern_precision(trial)
            return {}, -((precision * squares).sum((2, 3)) / 2 + visits * log_normaliser).sum(1)

        walks = [scalar.propose for scalar in data.kernel.variation.between if scalar.free]
        return walk(walks, evaluate, state, generator, scales)

    def _ridge(
        self, state: State, generator: Generator, size: Tensor, response: int, scalars: list[Scalar]
    ) -> Move:
        """Scale the standard deviations up and the occupied clusters' scales down, or the reverse.

        The likelihood sees only their products, so the priors judge it.
        """
        kernel, log_factor = self.data.kernel, size * random.normal(size, generator)
        own = torch.arange(len(kernel.responses), device=size.device) == response
        shifts = self.data.members(state).amax(2, keepdim=True) * own * log_factor[:, None, None]
        proposal = {scalar.entry: scalar(state) * log_factor.exp() for scalar in scalars}
        proposal[kernel.factor] = state[kernel.factor] * (-shifts).exp()
        here, there = (
            log_scale(each[kernel.factor], kernel.scale_dof, kernel.anchor + 1).sum((1, 2))
            + sum(scalar.log_prior(each) for scalar in scalars)
            for each in (state, proposal)
        )
        log_jacobian = len(scalars) * log_factor - shifts.sum((1, 2))
        return metropolis(state, proposal, there - here + log_jacobian, generator)


def dof_steps(data: Courses) -> list[Step]:
    """A walk on the degrees of freedom, with the subjects' own scales integrated out."""
    dof = data.kernel.dof

    def update(state: State, generator: Generator, scales: Tensor) -> Move:
        distances = data.own_distances(state)

        def evaluate(trial: State) -> tuple[State, Tensor]:
            return {}, log_student(distances, data.cells, dof(trial)[:, None]).sum(1)

        return walk([dof.propose], evaluate, state, generator, scales)

    return [Step(dof.entry, Tuned(update, 0.3, proposals=1), every=4)] * dof.free
