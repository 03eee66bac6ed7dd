"""A row's likelihood without the effects that were fitted to that row, or to it and few others.

Given its own effect a row is as good as seen, and no reweighting of the draws can leave it out.
Integrating that effect out first gives the same leave-one-out density.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from bnpts.gibbs import State
from bnpts.models.mixture import Mixture
from bnpts.modules.effects.base import Conditional, Effect
from bnpts.modules.kernels.location import SHIFT, LocationKernel
from bnpts.numerics.indexing import columns, sum_by

DOMINANT = 0.7
"""A row's share of what all rows say of a value, which is about its Pareto k."""


@dataclass(frozen=True)
class OwnEffects:
    """`masks` mark, for each effect, the rows whose value of it is integrated out.

    Args:
        rows, part: the rows that have any such effect, and the model on them alone.
    """

    model: Mixture
    masks: dict[Effect, Tensor]
    rows: Tensor
    part: Mixture

    @classmethod
    def of(cls, model: Mixture) -> "OwnEffects | None":
        kernel, masks = model.kernel, {}
        if not isinstance(kernel, LocationKernel):
            return None
        precision = kernel.own_locations(kernel.data())[1][0]
        sharing = torch.zeros_like(precision, dtype=torch.bool)
        for effect in kernel.effects:
            if (cells := effect.cells()) is not None:
                alone = cells.bincount()[cells] == 1
                # Two values that a row shares with others are not independent given those others.
                dominant = precision > DOMINANT * cells.bincount(precision)[cells]
                masks[effect] = alone | (dominant & ~sharing)
                sharing |= masks[effect] & ~alone
        masks = {effect: mask for effect, mask in masks.items() if mask.any()}
        if not masks:
            return None
        rows = torch.stack(list(masks.values())).any(0).nonzero()[:, 0]
        return cls(model, masks, rows, model.on(model.rows.rows(rows.numpy())))

    def integrate(self, state: State, values: Tensor) -> Tensor:
        """`values` (chain, row), log likelihoods at a completed `state`, with those replaced."""
        shift, variance = torch.zeros(2, *values.shape, dtype=torch.float64)
        for effect, mask in self.masks.items():
            law = self._given_other_rows(effect, state)
            shift += (law.mean - effect(state)[..., 0]) * mask
            variance += law.variance * mask
        kernel = self.part.kernel
        assert isinstance(kernel, LocationKernel)
        moved = self.model.parameters_of(state) | kernel.data() | {SHIFT: shift[:, self.rows]}
        table = kernel.log_convolved(moved, variance[:, self.rows].clamp(min=1e-200))
        table = table + columns(self.model.weights(state), self.model.weights.group[self.rows])
        return values.index_copy(1, self.rows, table.logsumexp(1).float())

    def _given_other_rows(self, effect: Effect, state: State) -> Conditional:
        """With the other rows that read the value as Gaussian sites: exact for Normal responses."""
        prior, cells, kernel = effect.conditional(state), effect.cells(), self.model.kernel
        assert cells is not None
        assert isinstance(kernel, LocationKernel)
        if cells.bincount()[cells[self.masks[effect]]].max() == 1:
            return prior
        _, score, information = kernel.expand(state)
        precision, shift = (
            sum_by(x, cells, int(cells.max()) + 1)[:, cells] - x
            for x in (information, score + information * effect(state)[..., 0])
        )
        variance = 1 / (1 / prior.variance + precision.clamp(min=0))
        return Conditional(variance * (prior.mean / prior.variance + shift), variance)
