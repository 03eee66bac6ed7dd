"""Figures of the draws themselves."""

import numpy as np
import pandas as pd

from bnpts.results.plots.canvas import INK, Picture, panels, rounded, spaced, text

MOST = 12


def traces(named: dict[str, np.ndarray], diagnosis: pd.DataFrame) -> Picture:
    names = diagnosis.r_hat.sort_values(ascending=False).index[:MOST]
    figure, axes = panels(len(names), size=(3.3, 2.1))
    for ax, name in zip(axes, [name for name in named if name in names], strict=True):
        shown = spaced(named[name].shape[1], 400)
        ax.plot(shown, named[name][:8, shown].T, linewidth=0.5, alpha=0.7)
        ax.set_title(f"{_wrap(name)}\nR-hat {diagnosis.r_hat[name]:.3f}", fontsize=9)
    figure.supxlabel("draw (one colour a chain)", fontsize=9)
    return figure


def marginals(named: dict[str, np.ndarray]) -> Picture:
    figure, axes = panels(len(named), columns=4, size=(2.6, 2.1))
    for ax, (name, draws) in zip(axes, named.items(), strict=True):
        values, counts = np.unique(draws.round(10), return_counts=True)
        if len(values) <= 40 or (values % 1 == 0).all():
            ax.bar(values, counts / draws.size, 0.8 * np.diff(values).min(initial=1), color=INK)
        else:
            ax.hist(
                draws.ravel(),
                40,
                range=tuple(np.quantile(draws, [0.001, 0.999])),
                density=True,
                color=INK,
            )
        low, middle, high = map(rounded, np.quantile(draws, [0.025, 0.5, 0.975]))
        ax.set_title(f"{_wrap(name)}\nmedian {middle} ({low} to {high})", fontsize=9)
        ax.set_yticks([])
        ax.locator_params("x", nbins=4)
        ax.spines["left"].set_visible(False)
    return figure


def _wrap(name: str) -> str:
    return text(name.replace("[", "\n[", 1) if len(name) > 36 else name)
