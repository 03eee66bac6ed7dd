"""The progress bar."""

from tqdm.auto import tqdm

from bnpts.gibbs import Callback, Progress
from bnpts.monitor.convergence import Convergence


class ProgressBar(Callback):
    """Shows the phase, the sweeps done, the worst R-hat and the smallest ESS."""

    def __init__(self, convergence: Convergence) -> None:
        self.convergence = convergence
        self.phase = "warm-up"
        self.bar = tqdm(desc=self.phase, unit=" sweeps", mininterval=0.5)

    def on_chunk(self, progress: Progress) -> None:
        self.bar.total = progress.planned
        if progress.phase != self.phase:
            self.phase = progress.phase
            self.bar.set_description_str(self.phase, refresh=False)
            self.bar.reset()
        if (table := self.convergence.table) is not None:
            figures = f"worst R-hat {table.r_hat.max():.3f}, smallest ESS {table.ess.min():,.0f}"
            self.bar.set_postfix_str(figures, refresh=False)
        self.bar.update(progress.done - self.bar.n)

    def close(self) -> None:
        self.bar.close()
