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
from bnpts.modules.kernels.location import LocationLikelihood
from bnpts.numerics.indexing import columns, sum_by

DOMINANT = 0.7
"""A row's share of the information about a value, which is about its Pareto k."""


@dataclass(frozen=True)
class OwnEffects:
    """`masks` mark, for each effect, the rows whose value of it is integrated out.

    Args:
        rows, part: the rows that have any such effect, and the likelihood of them alone.
    """

    model: Mixture
    likelihood: LocationLikelihood
    masks: dict[Effect, Tensor]
    rows: Tensor
    part: LocationLikelihood

    @classmethod
    def of(cls, model: Mixture, typical: State) -> "OwnEffects | None":
        """`typical` are a few draws, at which the rows' information is compared."""
        likelihood, masks = LocationLikelihood.within(model.likelihood), {}
        if likelihood is None or not len(model.effects):
            return None
        table = likelihood.pseudo_observations(typical | likelihood.data(), own=False)[1]
        precision = table.median(1).values.mean(0).expand(len(model.rows)).contiguous()
        sharing = torch.zeros_like(precision, dtype=torch.bool)
        for effect in (each for each in model.effects if each.design.groups > 1):
            cells = effect.design.group
            alone = cells.bincount()[cells] == 1
            # Two values that a row shares with others are not independent given those others.
            dominant = precision > DOMINANT * cells.bincount(precision)[cells]
            masks[effect] = alone | (dominant & ~sharing)
            sharing |= masks[effect] & ~alone
        masks = {effect: mask for effect, mask in masks.items() if mask.any()}
        if not masks:
            return None
        rows = torch.stack(list(masks.values())).any(0).nonzero()[:, 0]
        part = LocationLikelihood.within(model.on(model.rows.rows(rows.numpy())).likelihood)
        assert part is not None
        return cls(model, likelihood, masks, rows, part)

    def integrate(self, state: State, values: Tensor) -> Tensor:
        """`values` (chain, row), log likelihoods at a completed `state`, with those replaced."""
        shift, variance = torch.zeros(2, *values.shape, dtype=torch.float64)
        for effect, mask in self.masks.items():
            law = self._given_other_rows(effect, state)
            shift += (law.mean - effect(state)) * mask
            variance += law.variance * mask
        alone = self.model.parameters_of(state) | self.part.data()
        table = self.part.log_convolved(
            alone, shift[:, self.rows], variance[:, self.rows].clamp(min=1e-200)
        )
        table = table + columns(self.model.weights(state), self.model.weights.group[self.rows])
        return values.index_copy(1, self.rows, table.logsumexp(1).float())

    def _given_other_rows(self, effect: Effect, state: State) -> Conditional:
        """With the other rows that read the value as Gaussian sites: exact for Normal responses."""
        prior, cells, rows = effect.conditional(state), effect.design.group, self.likelihood
        if cells.bincount()[cells[self.masks[effect]]].max() == 1:
            return prior
        values, weights = (x[:, 0] for x in rows.pseudo_observations(state))
        values = values - rows.location(state) + effect(state)
        precision, shift = (
            sum_by(x, cells, effect.design.groups)[:, cells] - x
            for x in (weights.expand_as(values), weights * values)
        )
        variance = 1 / (1 / prior.variance + precision.clamp(min=0))
        return Conditional(variance * (prior.mean / prior.variance + shift), variance)
