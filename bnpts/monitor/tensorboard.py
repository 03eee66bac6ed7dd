"""Live curves in TensorBoard."""

import itertools
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from bnpts.gibbs import Callback, Progress
from bnpts.models.mixture import CLUSTERS, HEADROOM, Mixture
from bnpts.monitor.convergence import Convergence
from bnpts.monitor.picture import picture
from bnpts.results.diagnostics import quantities

OVERVIEW = "0 overview"
"""TensorBoard sorts its groups, and opens the first."""
MOST_TRACES = 24
PICTURE_SHARE = 0.01
"""The most of the run's time that goes on drawing pictures, after the first."""


class TensorBoard(Callback):
    """Writes one run to `folder`, with the sweep as the step. It leaves the draws alone.

    Args:
        sweeps: those done already. Later events, of a run that was cut off, are hidden.
    """

    def __init__(self, folder: Path, model: Mixture, convergence: Convergence, sweeps: int) -> None:
        self.model, self.convergence = model, convergence
        # Scalars first, so that a long list of coefficients cannot crowd them out.
        self.variables = sorted(convergence.variables, key=lambda variable: bool(variable.axes))
        self.writer = SummaryWriter(str(folder), purge_step=sweeps + 1, max_queue=1000)
        lines = [*model.notes(), "", *(f"{k} = {v}" for k, v in model.priors().items())]
        self.writer.add_text("model", "".join(f"    {line}\n" for line in lines), sweeps + 1)
        self.last: Progress | None = None
        self._next_picture, self._first = 0.0, sweeps

    def on_chunk(self, progress: Progress) -> None:
        draws = {name: value.cpu() for name, value in progress.chunk.draws.items()}
        scalars = self._steps(progress) | self._diagnostics(progress) | self._throughput(progress)
        scalars[f"{OVERVIEW}/clusters in use"] = draws[CLUSTERS].double().mean().item()
        scalars["clusters/headroom"] = draws[HEADROOM].double().mean().item()
        scalars["clusters/truncation"] = self.model.truncation
        for name, values in itertools.islice(
            quantities(draws, self.variables).items(), MOST_TRACES
        ):
            latest = values[:, -1]
            scalars[f"trace/{name}"] = latest.mean()
            self._histogram(f"spread over chains/{name}", latest, progress.sweeps)
        for tag, value in scalars.items():
            self.writer.add_scalar(tag, value, progress.sweeps)
        self.last = progress
        if progress.seconds >= self._next_picture:
            began = time.perf_counter()
            self._picture(progress)
            self._next_picture = progress.seconds + (time.perf_counter() - began) / PICTURE_SHARE
        self.writer.flush()

    def close(self) -> None:
        with suppress(OSError):  # a full disk must not cost a finished run its draws
            if self.last is not None:
                self._picture(self.last)
            self.writer.close()

    def _steps(self, progress: Progress) -> dict[str, float]:
        statistics = progress.chunk.statistics.items()
        return {f"{kind}/{step}": value.mean().item() for (step, kind), value in statistics}

    def _diagnostics(self, progress: Progress) -> dict[str, float]:
        table = self.convergence.table
        if table is None or self.convergence.checked_at != progress.sweeps:
            return {}
        shown = table.loc[sorted(table.index, key=lambda name: "[" in name)[:MOST_TRACES]]
        return {
            f"{OVERVIEW}/worst R-hat": table.r_hat.max(),
            f"{OVERVIEW}/smallest ESS": table.ess.min(),
            **{f"R-hat/{name}": value for name, value in shown.r_hat.items()},
            **{f"ESS/{name}": value for name, value in shown.ess.items()},
        }

    def _throughput(self, progress: Progress) -> dict[str, float]:
        sweeps, seconds = (self.last.sweeps, self.last.seconds) if self.last else (self._first, 0.0)
        rate = (progress.sweeps - sweeps) / (progress.seconds - seconds)
        chains = len(progress.chunk.draws[CLUSTERS])
        return {
            "throughput/sweeps per second": rate,
            "throughput/chain-sweeps per second": rate * chains,
        }

    def _histogram(self, tag: str, values: np.ndarray, sweep: int) -> None:
        counts, edges = np.histogram(values, bins=12)
        self.writer.add_histogram_raw(
            tag, values.min(), values.max(), len(values), values.sum(), values @ values,
            edges[1:].tolist(), counts.tolist(), sweep,
        )  # fmt: skip

    def _picture(self, progress: Progress) -> None:
        image = picture(self.model, progress.state)
        self.writer.add_image(f"{OVERVIEW}/current fit", image, progress.sweeps, dataformats="HWC")
