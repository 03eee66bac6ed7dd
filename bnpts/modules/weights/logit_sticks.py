"""Sticks that depend on covariates."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from bnpts.data.formula import Design, required_columns
from bnpts.data.panel import Panel
from bnpts.errors import InputError, listing
from bnpts.gibbs import Move, State, Step
from bnpts.modules import coefficients
from bnpts.modules.moves.collapsed import CollapsedWeights, Items, Moves, Table
from bnpts.modules.moves.newton import Expansion, newton_update
from bnpts.modules.scalar import number
from bnpts.modules.weights.base import Truncation, Weights, stick_counts
from bnpts.numerics import random
from bnpts.numerics.gaussian import Gaussian, cholesky
from bnpts.numerics.indexing import choose
from bnpts.numerics.logspace import exponentiate
from bnpts.numerics.polya_gamma import polya_gamma

DEFAULT_SCALE = 1.0
PRIOR_SHARE = 0.03
NEWTON_STEPS = 3


class LogitSticks(Weights):
    """`logit xi[k](z) = z' a[k]`, with `a[k] ~ N(mean, scale^2 I)` (Rigon and Durante, 2020).

    Given the allocations, each stick is a logistic regression on the items that reach it.

    Args:
        formula: the terms z, such as "age + C(sex)" or "bs(dose, df=5)".
        mean: a number for all coefficients, or one for each term.
        scale: by default 1, on centred and scaled terms.
    """

    one_a_group = True
    swap_every = 16  # a swap refits every stick
    z: Tensor
    products: Tensor
    mean: Tensor
    factor: Tensor

    def __init__(
        self,
        formula: str,
        mean: ArrayLike = 0.0,
        scale: float | None = None,
        truncation: Truncation = "auto",
        name: str | None = None,
    ) -> None:
        super().__init__(truncation, name)
        self.formula, self.covariates = formula, required_columns(formula)
        self.scale = None if scale is None else number("LogitSticks' `scale`", scale)
        self.keep(mean=np.asarray(mean, dtype=float))

    def bind(self, panel: Panel, items: Panel) -> None:
        self.design = Design.learn(self.formula, items)
        terms = self.design.terms
        if self.mean.shape not in [(), (len(terms),)] or not self.mean.isfinite().all():
            raise InputError(
                f"LogitSticks' `mean` needs one number, or one each for {listing(terms, 20)}."
            )
        factor = coefficients.prior_factor(
            self.design.matrix(items), terms, self.scale, DEFAULT_SCALE, DEFAULT_SCALE
        )
        self.keep(mean=self.mean.expand(len(terms)).clone(), factor=factor)

    def attach(self, items: Panel) -> None:
        z = self.design.matrix(items)
        self.groups = len(z)
        self.keep(
            z=z, products=(z[:, :, None] * z[:, None]).reshape(len(z), -1), group=np.arange(len(z))
        )

    def draw_sticks(self, state: State, chains: int, generator: Generator) -> Tensor:
        noise = random.normal(self.anchor, generator, (chains, self.components - 1, len(self.mean)))
        return Gaussian(self.mean, self.factor).from_standard(noise)

    def log_prior(self, state: State) -> Tensor:
        return Gaussian(self.mean, self.factor).log_density(state[self.sticks]).sum(1)

    def log_sticks(self, state: State) -> tuple[Tensor, Tensor]:
        logits = state[self.sticks] @ self.z.T
        log_take = logsigmoid(logits)
        return log_take, log_take - logits

    def start(self, state: State, generator: Generator) -> State:
        return {self.sticks: self._laplace(*self._trials(self.counts(state))).draw(generator)}

    def moves(self) -> Moves:
        """Pólya-Gamma steps work from any start, but mix slowly where successes are rare."""
        return [
            Step(self.key("sticks by Polya-Gamma"), self._augment, every=64),
            Step(self.key("sticks by Newton"), self._newton, every=2),
            CollapsedWeights(self.key("sticks summed out"), self._walk, 1.0, 0.5, every=16),
        ]

    def transport(
        self, state: State, counts: Tensor, after: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        """Redraw the sticks whose counts change, from a Laplace approximation or from the prior.

        Under separation a stick's posterior is about the prior on a half-space, with far heavier
        tails than the approximation. Mixing in the prior lets a chain leave such a state.
        """
        trials, prior = (
            [self._trials(counts), self._trials(after)],
            Gaussian(self.mean, self.factor),
        )
        laws = [self._laplace(*each) for each in trials]
        noise = random.normal(state[self.sticks], generator)
        wild = random.uniform(noise[..., 0], generator) < PRIOR_SHARE
        sticks = [
            state[self.sticks],
            choose(wild, prior.from_standard(noise), laws[1].from_standard(noise)),
        ]
        odds = math.log(PRIOR_SHARE / (1 - PRIOR_SHARE))
        here, there = (
            self._log_density(value, value @ self.z.T, *each)
            - torch.logaddexp(law.log_density(value), prior.log_density(value) + odds)
            for value, each, law in zip(sticks, trials, laws, strict=True)
        )
        changed = (torch.add(*trials[0]) != torch.add(*trials[1])).any(2)
        return {self.sticks: choose(changed, sticks[1], sticks[0])}, (there - here).where(
            changed, 0
        )

    def footprint(self) -> int:
        return 40 * self.components * self.groups

    def priors(self) -> dict[str, str]:
        words = coefficients.describe(
            self.sticks, self.design.terms, self.factor.cpu().numpy()[None]
        )
        return {
            name: text.replace("(0,", f"({mean:.6g},")
            for (name, text), mean in zip(words.items(), self.mean.tolist(), strict=True)
        }

    def extra_repr(self) -> str:
        return repr(self.formula)

    def _trials(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """(chain, stick, item): whether it takes the stick, and whether it reaches it."""
        taken, passed = stick_counts(counts)
        return taken, taken + passed

    def _law(self, weights: Tensor, targets: Tensor) -> Gaussian:
        """The prior times `exp(targets logit - weights logit^2 / 2)` over the items."""
        precision = self.factor @ self.factor.T
        return Gaussian.from_information(
            self._precision(weights), targets @ self.z + precision @ self.mean
        )

    def _precision(self, weights: Tensor) -> Tensor:
        return (weights @ self.products).unflatten(
            -1, self.factor.shape
        ) + self.factor @ self.factor.T

    def _log_density(
        self, sticks: Tensor, logits: Tensor, taken: Tensor, reached: Tensor
    ) -> Tensor:
        by_item = logsigmoid(logits).sub_(logits).mul_(reached).addcmul_(taken, logits)
        log_likelihood = by_item.sum(2)
        return log_likelihood - 0.5 * ((sticks - self.mean) @ self.factor).square().sum(2)

    def _laplace(self, taken: Tensor, reached: Tensor) -> Gaussian:
        """A Laplace approximation by IRLS from the pooled rates, so it depends on counts alone."""
        logits = ((taken.sum(2, keepdim=True) + 0.5) / (reached.sum(2, keepdim=True) + 1)).logit()
        for remaining in reversed(range(NEWTON_STEPS)):
            residual, weights = _working(logits, taken, reached)
            law = self._law(weights, residual.addcmul_(weights, logits))
            logits = law.mean @ self.z.T if remaining else logits
        return law

    def _walk(
        self, items: Items, table: Table, state: State, generator: Generator, scale: Tensor
    ) -> Move:
        """Collapsed random-walk Metropolis on each stick in turn, with log-Normal step sizes.

        Given the allocations, a boundary that separates two clusters could not cross any item.
        """
        sticks, density = (
            state[self.sticks],
            exponentiate(table(slice(None)).double(), 1, 300)[0],
        )
        typical = self._precision(torch.full_like(self.z[:, 0], 1 / len(self.z)))
        noise = Gaussian(self.anchor, cholesky(typical)).from_standard(
            random.normal(sticks, generator)
        )
        sizes = scale[:, None, None] * (1.5 * random.normal(sticks[..., :1], generator)).exp()
        both = torch.stack([sticks, sticks + sizes * noise])
        log_priors = Gaussian(self.mean, self.factor).log_density(both)
        logits = both @ self.z.T
        taken, left = logits.sigmoid() * density[:, :-1], (-logits).sigmoid()
        # An item's mixture density is the terms before k, plus P(reaching k) times its density
        # given that it reaches k. The last factor comes from a backward recursion.
        onward = [density[:, -1]]
        for k in range(sticks.shape[1] - 1, 0, -1):
            onward.append(torch.addcmul(taken[0, :, k], left[0, :, k], onward[-1]))
        before, reach, decisions = torch.zeros_like(onward[0]), torch.ones_like(onward[0]), []
        for k in range(sticks.shape[1]):
            mixed = torch.addcmul(
                before, reach, torch.addcmul(taken[:, :, k], left[:, :, k], onward.pop())
            )
            here, there = mixed.log().sum(2) + log_priors[:, :, k]
            decisions.append(random.accept(there - here, generator))
            before = torch.addcmul(
                before, reach, choose(decisions[-1], taken[1, :, k], taken[0, :, k])
            )
            reach = reach * choose(decisions[-1], left[1, :, k], left[0, :, k])
        accepted = torch.stack(decisions, 1)
        return Move({self.sticks: choose(accepted, both[1], sticks)}, {"acceptance": accepted})

    def _augment(self, state: State, generator: Generator) -> Move:
        taken, reached = self._trials(self.counts(state))
        omega = polya_gamma(state[self.sticks] @ self.z.T, generator)
        return Move({self.sticks: self._law(omega * reached, taken - reached / 2).draw(generator)})

    def _newton(self, state: State, generator: Generator) -> Move:
        taken, reached = self._trials(self.counts(state))

        def expand(sticks: Tensor) -> Expansion:
            logits = sticks @ self.z.T
            residual, weights = _working(logits, taken, reached)
            score = residual @ self.z - (sticks - self.mean) @ self.factor @ self.factor.T
            return Expansion(
                self._log_density(sticks, logits, taken, reached), score, self._precision(weights)
            )

        sticks, statistics = newton_update(state[self.sticks], expand, generator)
        return Move({self.sticks: sticks}, statistics)


def _working(logits: Tensor, taken: Tensor, reached: Tensor) -> tuple[Tensor, Tensor]:
    """The logistic log likelihood's score and information in each logit."""
    chance = logits.sigmoid()
    expected = reached * chance
    curvature = expected * chance.neg_().add_(1)
    return expected.neg_().add_(taken), curvature
