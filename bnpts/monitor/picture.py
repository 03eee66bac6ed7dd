"""A picture of the current fit: the data beside data simulated from it."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bnpts.gibbs import State
from bnpts.models.mixture import Mixture
from bnpts.numerics import random

BINS = 36
MOST_COLUMNS = 60


def picture(model: Mixture, state: State) -> np.ndarray:
    """An RGB image of the response's distribution by time, observed and simulated."""
    generator = random.seeded(0, model.weights.anchor.device)
    replica = state | model.replicate(state, generator)
    timeline, times, label, observed = model.likelihood.display(state)
    simulated = model.likelihood.display(replica).values
    panels = {"Data": observed[:1], "Simulated from the current draws": simulated}
    bins = [
        np.linspace(-0.5, len(timeline) - 0.5, min(len(timeline), MOST_COLUMNS) + 1),
        np.histogram_bin_edges(np.nanquantile(observed.cpu(), [0.002, 0.998]), BINS),
    ]
    shares = {}
    for title, values in panels.items():
        counts = np.histogram2d(np.tile(times, len(values)), values.cpu().ravel(), bins)[0].T
        shares[title] = counts / counts.sum(0).clip(min=1)

    figure = Figure(figsize=(8, 3.2), dpi=90)
    margins = {"left": 0.09, "right": 0.98, "bottom": 0.16, "top": 0.9, "wspace": 0.06}
    axes = figure.subplots(1, 2, sharey=True, gridspec_kw=margins)
    ticks = np.unique(np.linspace(0, len(timeline) - 1, 4).round().astype(int))
    darkest = max(np.quantile(share, 0.99) for share in shares.values())
    for ax, (title, share) in zip(axes, shares.items(), strict=True):
        ax.pcolormesh(*bins, share, cmap="Blues", vmin=0, vmax=darkest)
        ax.set_title(title, fontsize=10)
        ax.set_xticks(ticks, timeline[ticks].astype(str))
        ax.set_xlabel(timeline.name or "", parse_math=False)
    axes[0].set_ylabel(label, parse_math=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
