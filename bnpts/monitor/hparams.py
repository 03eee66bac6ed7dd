"""A sweep's trial as a row of TensorBoard's HParams table."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

SUFFIX = ".hparams"


def write_hparams(
    folder: Path, point: Mapping[str, object], score: str, figures: Mapping[str, Any]
) -> None:
    from torch.utils.tensorboard import SummaryWriter  # slow to import

    for earlier in folder.glob(f"*{SUFFIX}"):
        earlier.unlink()
    status = "converged" if figures.get("converged") else "not converged"
    columns = {key.removeprefix("model."): value for key, value in point.items()}
    columns["status"] = "failed" if "error" in figures else status
    tags = {score: "score", "worst R-hat": "r_hat", "smallest ESS": "ess", "seconds": "seconds"}
    metrics = {f"sweep/{tag}": figures.get(name, math.nan) for tag, name in tags.items()}
    with SummaryWriter(str(folder), filename_suffix=SUFFIX) as writer:
        writer.add_hparams(columns, metrics, run_name=".")
