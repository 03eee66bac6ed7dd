"""The tables and the report of a run's folder. They hold no estimate of a suppressed count."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from bnpts.errors import InputError
from bnpts.results.files import export
from bnpts.results.privacy import of_shown, suppressed
from bnpts.results.result import Result

LEFT_OUT = "left_out.csv"


def write_outputs(result: Result, folder: Path) -> Result:
    """A table that the fit refuses is listed with the reason, and any earlier one is removed."""
    reasons = {}
    for name, answer in tables(result).items():
        path = folder / "tables" / f"{name}.csv"
        try:
            table = answer()
        except InputError as refusal:
            reasons[name] = str(refusal)
            path.unlink(missing_ok=True)
        else:
            export(table, path, keep_censored=not result.model.kernel.counts_events)
    if reasons:
        table = pd.DataFrame(reasons.items(), columns=["table", "reason"])
        export(table, folder / "tables" / LEFT_OUT)
    else:
        (folder / "tables" / LEFT_OUT).unlink(missing_ok=True)
    result.report(folder / "report.html")
    return result


def tables(result: Result) -> dict[str, Callable[[], pd.DataFrame]]:
    """The answers that need no further choice."""
    kernel = result.model.kernel
    found: dict[str, Callable[[], pd.DataFrame]] = {
        "summary": result.summary,
        "clusters": partial(_clusters, result),
        "cluster_counts": result.cluster_counts,
        "cluster_parameters": partial(_cluster_parameters, result),
        "scores": result.scores,
    }
    if not kernel.follows_subjects:
        found |= {"risk": result.risk} if kernel.counts_events else {"fitted": result.fitted}
    elif kernel.clock == "real":
        found |= {"slopes": result.slopes, "cluster_curves": result.cluster_curves}
    return found


def _clusters(result: Result) -> pd.DataFrame:
    """A suppressed count has no cluster here, since a cluster's rate would stand for its own."""
    table, hidden = result.clusters(), suppressed(result.model)
    return table.assign(
        cluster=table.cluster.astype("Int64").mask(hidden),
        probability=table.probability.mask(hidden),
    )


def _cluster_parameters(result: Result) -> pd.DataFrame:
    return of_shown(result.cluster_parameters(), _clusters(result).cluster)
