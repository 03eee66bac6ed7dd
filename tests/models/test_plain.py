import importlib
import json
import pickle
import sys
import types

import cloudpickle
import pytest

import bnpts
from bnpts import InputError
from bnpts.models.plain import from_plain, to_plain
from bnpts.modules.part import Part

SOURCE = """
import bnpts
class AR1(bnpts.AR1): ...
class First:
    class Inner(bnpts.AR1): ...
class Second:
    class Inner(bnpts.AR1): ...
    class Only(bnpts.AR1): ...
"""


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Imports SOURCE under a name or, given a script's file, runs it as `__main__`."""
    monkeypatch.setattr(Part, "kinds", [])
    monkeypatch.syspath_prepend(tmp_path)

    def define(name, file=None):
        module = types.ModuleType(name)
        if file is not None:
            module.__file__ = file
        monkeypatch.setitem(sys.modules, name, module)
        exec(SOURCE, vars(module))
        return module

    return define


def saved(part):
    return json.loads(json.dumps(to_plain(part)))


def test_a_class_is_found_by_its_module_and_its_whole_name(define):
    ours, theirs = define("ours"), define("theirs")
    for kind in (bnpts.AR1, ours.AR1, theirs.AR1, ours.First.Inner, ours.Second.Inner):
        assert type(from_plain(saved(kind(0.5)))) is kind
    with pytest.raises(InputError, match="`--import absent`"):
        from_plain(saved(ours.AR1(0.5)) | {"module": "absent"})


def test_loading_imports_nothing(define, tmp_path):
    (tmp_path / "unasked.py").write_text(SOURCE)
    importlib.invalidate_caches()
    with pytest.raises(InputError, match="Import 'unasked' first"):
        from_plain({"class": "AR1", "module": "unasked", "arguments": {}})
    assert "unasked" not in sys.modules


def test_a_class_defined_again_replaces_the_first(define):
    plain, again = saved(define("ours").AR1(0.5)), define("ours")
    assert type(from_plain(plain)) is again.AR1


def test_a_nested_class_of_format_1_must_be_the_only_one(define):
    ours, plain = define("ours"), {"module": "ours", "arguments": {}}
    assert type(from_plain(plain | {"class": "Only"})) is ours.Second.Only
    with pytest.raises(InputError, match="'Inner' of 'ours'"):
        from_plain(plain | {"class": "Inner"})


def test_a_script_may_be_run_or_imported(define):
    plain = saved(define("__main__", "/any/study.py").AR1(0.5))
    Part.kinds.clear()
    define("other")
    with pytest.raises(InputError, match="`--import study`"):
        from_plain(plain)
    imported = define("study")
    assert type(from_plain(plain)) is imported.AR1
    plain, run = saved(imported.AR1(0.5)), define("__main__", "/any/study.py")
    assert type(from_plain(plain)) is run.AR1


def test_a_notebooks_class_must_be_defined_again(define):
    plain = saved(define("__main__").AR1(0.5))
    Part.kinds.clear()
    with pytest.raises(InputError, match="define it in this one"):
        from_plain(plain)


def test_a_workers_copy_is_saved_as_the_original(define):
    part = define("__main__", "/any/study.py").Second.Inner(0.5)
    job, plain = cloudpickle.dumps(part), saved(part)
    cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()  # as in another process
    Part.kinds.clear()
    sys.modules["__main__"].__file__ = "/any/worker.py"
    copy = pickle.loads(job)
    assert type(copy) is not type(part)
    assert saved(copy) == plain
    assert type(from_plain(plain)) is type(copy)


def call(name, **arguments):
    return {"class": name, "arguments": arguments}


def prior(name, **arguments):
    return call("AR1", psi={"prior": name, "arguments": arguments})


@pytest.mark.parametrize(
    ("plain", "message"),
    [
        (call("LerouxCAR", graph="neighbours.csv"), "names the file 'neighbours.csv'"),
        (call("LerouxCAR", graph=[[1, 2]], areas="names.csv"), "names the file 'names.csv'"),
        (call("TableFile", path="a.csv"), "uses 'TableFile'"),
        (call("fit"), "uses 'fit'"),
        (call("AR1", colour=1), "cannot be built.*'colour'"),
        (call(["AR1"]), "cannot be built"),
        ({"class": "AR1", "arguments": [1]}, "cannot be built"),
        (prior("Wishart", df=1), "unknown prior 'Wishart'"),
        (prior("Uniform", low=0, top=1), "cannot be built.*'top'"),
        (prior("Uniform", low="a", high=1), "cannot be built"),
        (prior("Beta", concentration1=-1, concentration0=1), "cannot be built"),
    ],
)
def test_an_edited_record_is_refused(plain, message):
    with pytest.raises(InputError, match=message):
        from_plain(plain)
