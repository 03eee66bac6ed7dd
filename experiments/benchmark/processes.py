"""Running one measurement in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def measure(module: str, *arguments: object, cores: int = 1) -> dict[str, object]:
    """The JSON that a module of this package prints, with the peak memory of all its processes."""
    allowed, peak = sorted(os.sched_getaffinity(0))[:cores], 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(
            [sys.executable, "-m", f"experiments.benchmark.{module}", *map(str, arguments)],
            stdout=printed,
            env=os.environ | {"OMP_NUM_THREADS": str(len(allowed))},
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                peak = max(peak, sum(map(_peak, [process, *process.children(recursive=True)])))
            time.sleep(0.2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, [module, *arguments])
        printed.seek(0)
        return json.load(printed) | {"cores": len(allowed), "peak_mb": round(peak / 1000)}


def _peak(process: psutil.Process) -> int:
    """Its highest resident size so far, in kB."""
    with Path(f"/proc/{process.pid}/status").open() as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
