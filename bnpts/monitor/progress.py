"""The progress bar."""

import time

from tqdm.auto import tqdm

from bnpts.gibbs import Callback, Progress
from bnpts.monitor.convergence import Convergence


class ProgressBar(Callback):
    """Shows the phase, the sweeps done, the worst R-hat and the smallest ESS."""

    def __init__(self, convergence: Convergence) -> None:
        self.convergence = convergence
        self.phase, self.first = "warm-up", True
        self.bar = tqdm(desc=self.phase, unit=" sweeps", mininterval=0.5)

    def on_chunk(self, progress: Progress) -> None:
        self.bar.total = progress.planned
        if progress.phase != self.phase:
            self.phase = progress.phase
            self.bar.set_description_str(self.phase, refresh=False)
            self.bar.initial = 0
            self.bar.reset()
        if (table := self.convergence.table) is not None:
            figures = f"worst R-hat {table.r_hat.max():.3f}, smallest ESS {table.ess.min():,.0f}"
            # In front, since a narrow terminal cuts off the line's end.
            self.bar.set_description_str(f"{self.phase}, {figures}", refresh=False)
        if self.first:  # a resumed run starts part of the way, which is no sign of its speed
            self.bar.n = self.bar.last_print_n = self.bar.initial = progress.done
            self.bar.start_t = self.bar.last_print_t = time.time()
        self.first = False
        self.bar.update(progress.done - self.bar.n)

    def close(self) -> None:
        self.bar.close()
