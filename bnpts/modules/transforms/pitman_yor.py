"""The sticks of the Pitman-Yor process."""

import torch
from torch import Tensor
from torch.distributions import Beta, Gamma

from bnpts.gibbs import State
from bnpts.modules.scalar import Prior, Scalar
from bnpts.modules.transforms.base import Transform


class PitmanYorPIT(Transform):
    """Stick k is Beta(1 - discount, alpha + k discount) at each time.

    Args:
        alpha: by default Gamma(2, 2).
        discount: by default Beta(1, 9). A larger one gives more small clusters, and on thousands
            of rows a truncation in the hundreds.
    """

    def __init__(
        self, alpha: Prior | None = None, discount: Prior | None = None, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.alpha = Scalar(self.key("alpha"), Gamma(2.0, 2.0) if alpha is None else alpha)
        discount = Beta(1.0, 9.0) if discount is None else discount
        self.discount = Scalar(self.key("discount"), discount, 0, 1, closed=True)

    def shapes(self, state: State, sticks: int) -> tuple[Tensor, Tensor]:
        alpha, discount = (scalar(state)[:, None, None] for scalar in self.scalars())
        k = torch.arange(1, sticks + 1, device=alpha.device)[:, None]
        return 1 - discount, alpha + k * discount
