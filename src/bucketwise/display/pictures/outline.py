"""The nodes and edges that stand for a model, and the part of them that fits into a picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bucketwise.caching import cached_property
from bucketwise.display.pictures.dot import statement
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.graphs import primal_graph
from bucketwise.models.networks import BayesianNetwork

CHANCE, DECISION, UTILITY = "chance", "decision", "utility"
MOST_NODES, MOST_EDGES = 120, 400  # beyond these a picture is neither quick nor legible
MOST_ROUTED = 80  # edges that are led around nodes with fixed places; more would merge into bundles
LEAVES_IN_A_ROW = 3


@dataclass(frozen=True)
class Outline:
    """The nodes are the model's variables, by number, and then its utilities."""

    names: Sequence[str]
    kinds: Sequence[str]
    edges: Sequence[tuple[int, int]]
    directed: bool

    @staticmethod
    def of(model: Model) -> Outline:
        names, kinds = list(model.names), [CHANCE] * len(model.names)
        if not isinstance(model, BayesianNetwork | InfluenceDiagram):
            return Outline(names, kinds, primal_graph(model).pairs, False)
        parents = [model.parents(name) for name in names]
        if isinstance(model, InfluenceDiagram):
            kinds = [DECISION if model.is_decision(name) else CHANCE for name in names]
            kinds += [UTILITY] * len(model.utilities)
            names += [term.name for term in model.utilities]
            parents += [term.factor.names for term in model.utilities]
        edges = [(model.positions[parent], child) for child, each in enumerate(parents) for parent in each]
        return Outline(names, kinds, edges, True)

    @cached_property
    def neighbours(self) -> list[list[int]]:
        around: list[list[int]] = [[] for _ in self.names]
        for one, other in self.edges:
            around[one].append(other)
            around[other].append(one)
        return around

    def fits(self, most: int = MOST_NODES) -> bool:
        return len(self.names) <= most and len(self.edges) <= MOST_EDGES

    def near(self, centres: Iterable[int], radius: int, most: int) -> list[int]:
        """The nodes within `radius` edges of the centres: the nearest, as many as fit."""
        distances, shown, edges = dict.fromkeys(centres, 0), set[int](), 0
        waiting = list(distances)
        for node in waiting:
            edges += sum(other in shown for other in self.neighbours[node])
            if len(shown) == most or edges > MOST_EDGES:
                break
            shown.add(node)
            for other in self.neighbours[node] if distances[node] < radius else ():
                if other not in distances:
                    distances[other] = distances[node] + 1
                    waiting.append(other)
        return sorted(shown)

    def arcs(self, shown: Iterable[int]) -> list[str]:
        """As DOT, between nodes named n0, n1 and so on. Many leaves of one parent take several rows."""
        inside, leaves, lines = set(shown), Counter[int](), []
        edges = [edge for edge in self.edges if inside.issuperset(edge)]
        parents = {parent for parent, _ in edges}
        for parent, child in edges:
            style: dict[str, object] = {} if self.directed else {"dir": "none"}
            if self.kinds[child] == DECISION:
                style["style"] = "dashed"
            if self.directed and child not in parents and len(inside) > 20:
                if row := leaves[parent] // LEAVES_IN_A_ROW % 4:
                    style["minlen"] = 1 + row
                leaves[parent] += 1
            lines.append(statement(f"n{parent} -> n{child}", **style))
        return lines

    @property
    def layout(self) -> dict[str, str]:
        """The Graphviz engine and settings that suit it."""
        if self.directed:
            return {"layout": "dot", "nodesep": "0.25", "ranksep": "0.4", "nslimit": "8"}
        curved = len(self.names) <= 40 and len(self.edges) <= 100
        return {"layout": "neato", "overlap": "scale", "sep": "+12", "splines": "true" if curved else "line"}


@dataclass(frozen=True)
class Focus:
    """Which part of a model to draw."""

    around: Sequence[int]  # as the user chose
    radius: int
    observed: Sequence[int]

    def nodes(self, outline: Outline, most: int = MOST_NODES) -> tuple[list[int], list[str]]:
        """The nodes to show, and a caption if those are not all."""
        count = len(outline.names)
        if not self.around and outline.fits(most):
            return list(range(count)), []
        centres = self.around or self.observed or [max(range(count), key=lambda node: len(outline.neighbours[node]))]
        shown = outline.near(centres, self.radius, most if self.around else min(most, MOST_NODES // 3))
        if len(shown) == count:
            return shown, []
        named = ", ".join(outline.names[node] for node in centres[:3]) + ", …" * (len(centres) > 3)
        return shown, [f"{len(shown):,} of {count:,} nodes, around {named}"]
