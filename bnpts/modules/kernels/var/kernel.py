"""The VAR kernel."""

from collections.abc import Sequence

from torch import Generator, Tensor

from bnpts.data.panel import Panel
from bnpts.gibbs import State
from bnpts.modules.effects.base import Effect
from bnpts.modules.kernels.base import AtomLaw
from bnpts.modules.kernels.var.dynamics import Dynamics
from bnpts.modules.kernels.var.moves import VARMoves
from bnpts.modules.kernels.var.regimes import complete_switching
from bnpts.modules.kernels.var.transitions import Transitions
from bnpts.modules.moves.collapsed import Moves


class VARKernel(Dynamics):
    """`Y[i, t] = Phi[k] Y[i, t-1] + effects + N(0, Sigma)`, with one allocation k a subject.

    `Phi[j, l]` is the effect of response l's last value on response j. Stationarity is not
    imposed, responses are never centred, and the likelihood is conditional on the first visit.
    Missing responses are imputed, and a missed visit takes the covariates of the visit before.
    Under weights that move in time, each visit has its own allocation: subjects change regime.

    Args:
        base: the hierarchy on the atoms Phi. Giving one fits the published model. By default the
            atoms have Normal tails, and each cluster divides Sigma by a factor of its own, so that
            one bad value is taken for noise and not for explosive dynamics.
        noise: the prior of Sigma.
        lags: how many earlier visits Phi multiplies. The first stands for those before it.
        intercept: whether each cluster has its own.
        uneven: for times off an exact grid. By default visits near a schedule are put on it, and
            others are refused. "consecutive" counts every gap as one step, whatever its length.

    Example:
        Mixture(LogitSticks("age + sex"), VARKernel(["md", "rnfl"]), [Regression("iop + age")])
    """

    def on(self, rows: Panel, effects: Sequence[Effect], blind: bool) -> "VARLikelihood":
        return VARLikelihood(self, rows, effects)


class VARLikelihood(Transitions):
    def complete(
        self, state: State, log_weights: Tensor, generator: Generator
    ) -> tuple[State, Tensor]:
        if self.kernel.allocates_subjects:
            return super().complete(state, log_weights, generator)
        return complete_switching(self, dict(state), log_weights, generator)

    def atom_posterior(self, state: State, responsibilities: Tensor) -> AtomLaw:
        return VARMoves(self).atom_posterior(state, responsibilities)

    def start(self, chains: int, generator: Generator) -> State:
        return VARMoves(self).start(chains, generator)

    def moves(self) -> Moves:
        return VARMoves(self).all()
