"""With one cluster and no walk, do slopes and their intervals match nlme's? It needs R."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bnpts
from experiments.benchmark.jobs import JOBS
from experiments.output import Study


def nlme(table: pd.DataFrame, response: str) -> list[pd.DataFrame]:
    """Its slopes by unit, and its parameters."""
    elapsed = table.time - table.groupby("unit").time.transform("min")
    with tempfile.TemporaryDirectory() as folder:
        table.assign(t=elapsed, y=table[response]).to_csv(f"{folder}/data.csv", index=False)
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        return [pd.read_csv(f"{folder}/{x}.csv", index_col=0) for x in ("slopes", "parameters")]


def main(study: Study) -> None:
    for name in study.inputs or ["countries"]:
        job = JOBS[name]()
        slopes, parameters = nlme(job.table, response := job.responses[0])
        kernel = bnpts.TrajectoryKernel(response, walk=0)
        model = bnpts.Mixture(bnpts.DirichletSticks(truncation=1), kernel)
        result = bnpts.fit(model, job.table, unit="unit", time="time", **study.settings(None))
        ours = result.slopes().set_index("unit").loc[slopes.index]
        curve = result.cluster_parameters().set_index("parameter").loc[f"{response} elapsed"]
        found = pd.concat([result.summary(), curve.to_frame("mean slope").T])[[*parameters]]
        study.table(
            f"{name} parameters", parameters.join(found.add_suffix(" (bnpts)")).reset_index()
        )
        gaps = (ours["mean"] - slopes["mean"]) / slopes.sd
        widths = (ours.upper - ours.lower) / (2 * 1.96 * slopes.sd)
        figures = {"gap in sd": gaps, "absolute gap": gaps.abs(), "ratio of 95% widths": widths}
        study.table(f"{name} slopes", pd.DataFrame(figures).describe().reset_index())
        print(f"Correlation {np.corrcoef(ours['mean'], slopes['mean'])[0, 1]:.4f}. {result!r}")


if __name__ == "__main__":
    main(Study.from_command_line(__file__, __doc__))
