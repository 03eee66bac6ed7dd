"""The first-order autoregression."""

from torch.distributions import Uniform

from bnpts.gibbs import State
from bnpts.modules.latent.process import Process
from bnpts.modules.scalar import Prior, Scalar
from bnpts.numerics.markov import GaussianChain


class AR1(Process):
    """`eps[1] ~ N(0, 1)`, and `eps[t] = psi eps[t-1] + N(0, 1 - psi^2)`.

    Args:
        psi: the correlation of neighbouring times. By default Uniform(-1, 1).
    """

    def __init__(self, psi: Prior | None = None, name: str | None = None) -> None:
        super().__init__(name)
        self.psi = Scalar(self.key("psi"), Uniform(-1.0, 1.0) if psi is None else psi, -1, 1)

    def forward(self, state: State) -> GaussianChain:
        return GaussianChain.stationary(
            self.psi(state)[..., None, None].expand(-1, 1, self.times - 1)
        )
