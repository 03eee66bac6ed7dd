"""The graph that a spatial part is built on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bnpts.data.graph import Areas, Graph, GraphLike
from bnpts.data.ids import as_text
from bnpts.data.panel import Panel
from bnpts.errors import listing


class Neighbourhood:
    """A graph as the user gave it and, once bound, as it was read."""

    graph: Graph
    bound = False

    def __init__(
        self, source: GraphLike, areas: Areas | None, islands: Sequence[str | int]
    ) -> None:
        self.source, self.areas, self.islands = source, areas, islands

    def bind(self, panel: Panel, fitted: Panel) -> None:
        """`fitted` are the rows that have a response."""
        self.graph = Graph.read(self.source, panel.units("A graph"), self.areas, self.islands)
        self.unseen = as_text(self.graph.areas).difference(as_text(fitted.units("")))
        self.bound = True

    def place(self, rows: Panel) -> np.ndarray:
        """Each row's area."""
        area = as_text(self.graph.areas).get_indexer(as_text(rows.units("A graph")))
        rows.refuse(str(rows.unit), area < 0, "is not in the fitted graph", "Add it, and refit.")
        return area

    def arguments(self) -> dict[str, object]:
        """The graph as it was read, since its file may move or change."""
        if not self.bound:
            return {}
        names = as_text(self.graph.areas).to_numpy()
        pairs = np.concatenate([names[self.graph.edges.T], np.stack([names, names], 1)])
        graph = pd.DataFrame(pairs, columns=["<area>", "<neighbour>"])
        return {"graph": graph, "areas": None, "islands": ()}

    def sources(self) -> list[object]:
        """The tables or files that it reads."""
        return [self.source, self.areas]

    def notes(self) -> list[str]:
        unseen = f"{len(self.unseen):,} areas without data are predicted: {listing(self.unseen)}"
        return [self.graph.describe(), *[unseen] * bool(len(self.unseen))]
