"""The shape of the package: narrow interfaces, and no import circle."""

import grimp
import numpy as np
import pytest
import torch
from scipy.sparse import csgraph

from bnpts import extending


@pytest.mark.parametrize(
    "name", ["Kernel", "RowKernel", "LocationKernel", "CountKernel", "Weights", "Effect"]
)
def test_an_interface_stays_narrow(name):
    kind = getattr(extending, name)
    names = {x for x in dir(kind) if not x.startswith("_")} - set(dir(torch.nn.Module))
    members = [getattr(kind, x) for x in names]
    assert sum(callable(x) or isinstance(x, property) for x in members) <= 24


def test_no_files_import_each_other():
    """Imports for type checking and within functions count. The top package's are lazy."""
    graph = grimp.build_graph("bnpts", cache_dir=None)
    modules = sorted(graph.modules - {"bnpts"})
    imports = [np.isin(modules, [*graph.find_modules_directly_imported_by(x)]) for x in modules]
    groups = csgraph.connected_components(np.array(imports), connection="strong")[1]
    assert [
        x for x, group in zip(modules, groups, strict=True) if (groups == group).sum() > 1
    ] == []
