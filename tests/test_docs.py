"""Every sample in the README and the manual runs, with its fits cut short."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import bnpts
from bnpts.app.cli import _parser
from bnpts.fitting.run import Run

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


def samples(language):
    return [
        pytest.param(code, id=f"{page}-{number}")
        for page in PAGES
        for number, code in enumerate(blocks(page, language))
    ]


def square(name):
    x, y = int(name[3]), int(name[1])
    ring = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1], [x, y]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "properties": {"NAME": name}, "geometry": geometry}


@pytest.fixture(autouse=True)
def _the_files_that_samples_name(tmp_path, monkeypatch):
    begin = Run.__init__
    monkeypatch.setattr(Run, "__init__", lambda run, batches, *_: begin(run, batches, 40, 20, 1))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    table = bnpts.examples.disease_map(3, 4)
    table.to_csv("cases.csv", index=False)
    bnpts.examples.disease_neighbours(3).to_csv("neighbours.csv", index=False)
    export = table.set_axis(["States", "Year", "Count", "Population"], axis=1)
    export.insert(0, "Notes", "")
    Path("export.txt").write_text(
        export.to_csv(sep="\t", index=False) + '"---"\n"Dataset: Invented"\n'
    )
    outlines = {"type": "FeatureCollection", "features": list(map(square, table.area.unique()))}
    Path("states.geojson").write_text(json.dumps(outlines))
    for module, code in zip(["waiting", "season"], blocks("extending.md", "python"), strict=False):
        Path(f"{module}.py").write_text(code)
    yield
    for module in ("waiting", "season"):
        sys.modules.pop(module, None)


@pytest.mark.parametrize("code", samples("python"))
def test_a_python_sample_runs(code):
    exec(code, names := {"__name__": "sample"})
    assert any(isinstance(x, bnpts.Result | bnpts.Mixture | type) for x in names.values())


@pytest.mark.parametrize("text", samples("yaml"))
def test_a_config_runs(text):
    Path("sample.yaml").write_text(text)
    result = bnpts.Config.read("sample.yaml", {"chains": 2}).fit("run")
    assert bnpts.load("run").forecast().equals(result.forecast())


def test_the_commands_shown_are_understood():
    lines = [line for page in PAGES for code in blocks(page, "sh") for line in code.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bnpts ")]
    assert commands
    for words in commands:
        assert _parser().parse_args(words).command == words[0]


def test_the_api_page_names_all_that_is_public():
    assert set(bnpts.__all__) <= set(re.findall(r"`(\w+)", PAGES["api.md"]))


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles
                ]
