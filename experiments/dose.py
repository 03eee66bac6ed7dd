"""The simulated dose-escalation study: psi, and by day the clusters, densities and effects."""

import numpy as np

import bnpts
from bnpts import AR1, BetaPIT, LatentSticks, Mixture, NormalKernel, Regression
from bnpts.results.plots.canvas import ACCENT, band, panels
from bnpts.results.summary import describe
from experiments.output import Study

TRUTH = {"ctx": (-0.25, 9), "gm_csf": (0.08, 15)}
"""Each dose's greatest effect, and its day."""


def main(study: Study) -> None:
    doses = Regression("ctx + gm_csf", by_time=True)
    model = Mixture(LatentSticks(AR1(), BetaPIT()), NormalKernel("log_count"), [doses])
    table = bnpts.examples.dose_escalation()
    result = bnpts.fit(model, table, unit="patient", time="day", **study.settings(None))
    study.table("summary", result.summary("psi", "alpha", "n_clusters"))
    by_day = result.cluster_counts()[["day", "mean"]].rename(columns={"mean": "clusters"})
    figure, axes = panels(2, size=(4.2, 3))
    for ax, (dose, (size, peak)) in zip(axes, TRUTH.items(), strict=True):
        draws = result.posterior.coefficient.sel(term=dose).to_numpy().reshape(-1, len(by_day))
        found = by_day.assign(**describe(draws, 0.95))
        truth = size * np.exp(-(((by_day.day - peak) / 5) ** 2))
        band(ax, by_day.day, found, "mean")
        ax.plot(by_day.day, truth, "o", color=ACCENT)
        ax.set(title=f"Effect of {dose}: 95% band, and the truth", xlabel="day")
        by_day[dose], by_day[f"{dose} covered"] = (
            found["mean"],
            truth.between(found.lower, found.upper),
        )
    study.table("by_day", by_day)
    study.figure("doses", figure)
    study.figure("densities", result.plot.densities())
    study.figure("flows", result.plot.flows())


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
