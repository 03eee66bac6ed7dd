"""A sweep's trial as a row of TensorBoard's HParams table."""

import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FAILED = "failed"
"""The folder of a failure's row. A running TensorBoard keeps a folder's first row until it goes."""
SUFFIX = ".hparams"
"""That of the writer's own, empty file. `add_hparams` puts the row in another, without it."""
ROW_TAG = b"_hparams_/session_start_info"


def write_hparams(
    folder: Path, point: Mapping[str, object], score: str, figures: Mapping[str, Any]
) -> None:
    from torch.utils.tensorboard import SummaryWriter  # slow to import

    remove_hparams(folder)
    status = "converged" if figures.get("converged") else "not converged"
    columns = {key.removeprefix("model."): value for key, value in point.items()}
    columns["status"] = FAILED if "error" in figures else status
    tags = {score: "score", "worst R-hat": "r_hat", "smallest ESS": "ess", "seconds": "seconds"}
    metrics = {f"sweep/{tag}": figures.get(name, math.nan) for tag, name in tags.items()}
    place = folder / FAILED if "error" in figures else folder
    with SummaryWriter(str(place), filename_suffix=SUFFIX) as writer:
        writer.add_hparams(columns, metrics, run_name=".")


def remove_hparams(folder: Path) -> None:
    """Take a trial's row out of the table, and leave its curves."""
    shutil.rmtree(folder / FAILED, ignore_errors=True)
    for events in folder.glob("events.out.tfevents.*"):
        if events.suffix == SUFFIX or ROW_TAG in events.read_bytes():
            events.unlink()
