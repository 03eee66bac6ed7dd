"""The binomial kernel."""

import numpy as np
import torch
from scipy import stats
from torch import Generator, Tensor
from torch.distributions import Normal
from torch.nn.functional import logsigmoid

from bnpts.data.panel import Panel
from bnpts.modules.kernels.counts import CountKernel
from bnpts.modules.kernels.rows import Given


class BinomialKernel(CountKernel):
    """`y ~ Binomial(trials, p)`, with `logit p = m[k] + effects` and atoms `m[k] ~ base`.

    Args:
        trials: their column. Without one, each row is one trial.
        base: a Normal on the log odds. By default it is centred on the pooled odds, with a
            standard deviation of 1 or twice that of the rows' log odds, whichever is more.
    """

    location_name = "log odds"
    _link, _rate = staticmethod(torch.logit), staticmethod(torch.sigmoid)

    def __init__(
        self,
        response: str,
        trials: str | None = None,
        base: Normal | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(response, trials, base, name)

    def log_density(self, y: Tensor, given: Given) -> Tensor:
        trials, logits = given.exposure, given.location
        ways = torch.lgamma(trials + 1) - torch.lgamma(y + 1) - torch.lgamma(trials - y + 1)
        return torch.addcmul(ways, trials, logsigmoid(logits)).addcmul_(y - trials, logits)

    def draw(self, given: Given, generator: Generator) -> Tensor:
        trials, chances = torch.broadcast_tensors(given.exposure, given.location.sigmoid())
        y = torch.binomial(trials.nan_to_num(), chances, generator=generator)
        return y.where(~trials.isnan(), torch.nan)

    def cdf(self, y: Tensor, given: Given) -> Tensor:
        return torch.from_numpy(
            stats.binom.cdf(y.floor(), given.exposure, given.location.sigmoid())
        )

    def exposure(self, rows: Panel) -> np.ndarray:
        return super().exposure(rows).round()  # a forecast's trials are extrapolated

    def observed(self, panel: Panel) -> np.ndarray:
        observed = super().observed(panel)
        rows, remedy = self.counts.read(panel), "Name them with `trials=`."
        panel.refuse(self.responses[0], rows.values > rows.exposure, "exceeds its trials", remedy)
        if self.exposure_column is not None:
            broken, remedy = rows.informative & (rows.exposure % 1 > 0), "Give numbers of trials."
            panel.refuse(self.exposure_column, broken, "is not a whole number", remedy)
        return observed

    def _pool(self, events: float, exposure: float) -> float:
        return (events + 0.5) / (exposure + 1)
