"""Print pip constraints that pin each dependency to its lower bound in pyproject.toml."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, bounds = requirement.split(">=")
    if name != "torch":  # constraints.txt pins it, since older releases bring gigabytes of CUDA
        print(f"{name}=={bounds.split(',')[0]}")
