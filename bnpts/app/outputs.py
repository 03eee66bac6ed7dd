"""The tables and the report of a run's folder."""

from pathlib import Path

import pandas as pd

from bnpts.results.files import export
from bnpts.results.result import Result
from bnpts.results.scores import FEWEST_DRAWS


def write_outputs(result: Result, folder: Path) -> Result:
    for name, table in tables(result).items():
        export(table, folder / "tables" / f"{name}.csv")
    result.report(folder / "report.html")
    return result


def tables(result: Result) -> dict[str, pd.DataFrame]:
    """The answers that need no further choice."""
    kernel = result.model.kernel
    found = {
        "summary": result.summary(),
        "clusters": result.clusters(),
        "cluster_counts": result.cluster_counts(),
        "cluster_parameters": result.cluster_parameters(),
    }
    if len(result.draws) >= FEWEST_DRAWS:
        found["scores"] = result.scores()
    if not kernel.follows_subjects:
        found |= {"risk": result.risk()} if kernel.counts_events else {"fitted": result.fitted()}
    return found
