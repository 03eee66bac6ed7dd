"""Every Python sample in the README and the manual runs, with its fits cut short."""

import re
from pathlib import Path

import pytest

import bnpts
from bnpts.fitting.run import Run

ROOT = Path(__file__).parents[1]
SAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]


@pytest.mark.parametrize("code", SAMPLES)
def test_a_sample_runs(code, tmp_path, monkeypatch):
    begin = Run.__init__
    monkeypatch.setattr(Run, "__init__", lambda run, batches, *_: begin(run, batches, 40, 20, 1))
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert names["bnpts"] is bnpts
