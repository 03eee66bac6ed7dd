"""Constants that follow a module to its device."""

import numpy as np
import torch
from torch import Tensor


class Buffered(torch.nn.Module):
    """`anchor` is a float64 zero, from which new tensors take their device and dtype."""

    anchor: Tensor

    def __init__(self) -> None:
        """See the class for its arguments."""
        super().__init__()
        self.register_buffer("anchor", torch.zeros((), dtype=torch.float64), persistent=False)

    def keep(self, **constants: np.ndarray | Tensor | float) -> None:
        """Register buffers: whole numbers and masks as they are, other numbers in float64."""
        for name, value in constants.items():
            tensor = (
                value if isinstance(value, Tensor) else torch.from_numpy(np.array(value, order="C"))
            )
            dtype = self.anchor.dtype if tensor.is_floating_point() else None
            self.register_buffer(name, tensor.to(self.anchor.device, dtype))
