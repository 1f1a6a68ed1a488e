"""Places for the nodes of a graph that nobody has drawn: layers packed into a given shape.

Positions are centres, as rows (x, y) with y growing downward. Sizes are rows (width, height) that include the gaps.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from bucketwise.algebra.factors import Table

Edges = Sequence[tuple[int, int]]

SWEEPS = 4
MOST_SORTED, MOST_CLEARED = 2000, 24  # nodes; a larger drawing gains too little for the time that these passes take
ASPECTS = (0.8, 2.5, 6.0, 1.4)  # of the drawings to start from, until one hides no arc
HIDDEN, LEVEL = 20, 2  # the length, in cells, that is as bad as an arc behind a node, and as one that is horizontal
REACH = np.array([0.4, 0.34])  # from the centre of a node to its sides, in cells


def packed(edges: Edges, directed: bool, sizes: Table, aspect: float) -> Table:
    """Layers of equally wide nodes, with parents above children, dropped into columns that make about this shape."""
    neighbours = [list[int]() for _ in sizes]
    for one, other in edges:
        neighbours[one].append(other)
        neighbours[other].append(one)
    width = float(sizes[:, 0].max())
    count = max(1, round(math.sqrt(1.15 * aspect * sizes[:, 1].sum() / width)))
    depths, parents = _layers(edges, neighbours) if directed else (_distances(neighbours), [[] for _ in sizes])
    wanted = _across(neighbours, depths) * count - 0.5
    centres, floors, columns = np.zeros_like(sizes), np.zeros(count), np.arange(count)
    for node in np.lexsort((-sizes[:, 1], depths)).tolist():
        under = max((centres[parent, 1] + sizes[parent, 1] / 2 for parent in parents[node]), default=0)
        tops = np.maximum(floors, under)
        column = int((tops + 0.2 * width * np.abs(columns - wanted[node])).argmin())
        centres[node] = column * width, tops[column] + sizes[node, 1] / 2
        floors[column] = tops[column] + sizes[node, 1]
    return centres


def on_grid(count: int, arcs: Edges) -> Table:
    """A cell of a grid for each node, from (0, 0). In a small graph, straight arcs keep clear of the other nodes.

    >>> on_grid(3, [(0, 1), (1, 2), (0, 2)]).tolist()
    [[0.0, 0.0], [0.5, 1.0], [0.0, 2.0]]
    """
    starts = (packed(arcs, True, np.ones((count, 2)), aspect) for aspect in ASPECTS)
    cells = next(starts)
    if arcs and count <= MOST_CLEARED:
        ends = np.array(arcs)
        cells = _improved(cells, ends)
        while (hidden := _hidden(cells, ends)) and (start := next(starts, None)) is not None:
            cells = other if _hidden(other := _improved(start, ends), ends) < hidden else cells
    return np.asarray(cells - cells.min(axis=0))


def _hidden(cells: Table, arcs: Table) -> int:
    """How often an arc runs behind a node other than its two ends."""
    return int(_passes(cells[arcs[:, :1]], cells[arcs[:, 1:]], cells).sum()) - arcs.size


def _improved(cells: Table, arcs: Table) -> Table:
    """After moving one node at a time to its best place."""
    for _ in range(SWEEPS):
        before = cells.copy()
        for node in range(len(cells)):
            cells[node] = _best_cell(node, cells, arcs)
        if (before == cells).all():
            break
    return cells


def _best_cell(node: int, cells: Table, arcs: Table) -> Table:
    """The free place between its parents and its children that hides fewest arcs, and then has the shortest."""
    parents, children = arcs[arcs[:, 1] == node, 0], arcs[arcs[:, 0] == node, 1]
    (x, y), rest, adjacent = cells[node], np.flatnonzero(np.arange(len(cells)) != node), np.r_[parents, children]
    rows = np.arange(cells[parents, 1].max(initial=y - 2), cells[children, 1].min(initial=y + 2) + 1)
    places = np.array(np.meshgrid(x + np.arange(-3, 3.5, 0.5), rows)).reshape(2, -1).T
    places = places[(np.abs(places[:, None] - cells[rest]).max(axis=2) >= 1).all(axis=1)]
    others = cells[arcs[(arcs != node).all(axis=1)]]
    hidden = _passes(others[:, 0], others[:, 1], places[:, None]).sum(axis=1)
    behind = _passes(places[:, None, None], cells[adjacent, None], cells[rest]) & (adjacent[:, None] != rest)
    spans = places[:, None] - cells[adjacent]
    lengths = (np.linalg.norm(spans, axis=2) + LEVEL * (spans[..., 1] == 0)).sum(axis=1)
    moves = np.abs(places - cells[node]).sum(axis=1)
    return np.asarray(places[(HIDDEN * (hidden + behind.sum(axis=(1, 2))) + lengths + 0.01 * moves).argmin()])


def _passes(start: Table, end: Table, centre: Table) -> Table:
    """Whether a straight arc runs behind a node. It does unless the x axis, the y axis or its normal parts them."""
    half, apart = (end - start) / 2, centre - (start + end) / 2
    along = (np.abs(apart) < REACH + np.abs(half)).all(axis=-1)
    aside = np.abs(half[..., 0] * apart[..., 1] - half[..., 1] * apart[..., 0])
    return np.asarray(along & (aside < np.abs(half) @ REACH[::-1]))


def _layers(arcs: Edges, neighbours: Sequence[list[int]]) -> tuple[Table, list[list[int]]]:
    """Each node's layer, and its parents. A root lies just above its highest child."""
    depths, parents = [0] * len(neighbours), [list[int]() for _ in neighbours]
    for parent, child in arcs:
        parents[child].append(parent)
    for node in TopologicalSorter(dict(enumerate(parents))).static_order():
        depths[node] = 1 + max((depths[parent] for parent in parents[node]), default=-1)
    for node, children in enumerate(neighbours):
        if not parents[node]:
            depths[node] = min((depths[child] for child in children), default=1) - 1
    return np.array(depths), parents


def _distances(neighbours: Sequence[list[int]]) -> Table:
    """The layers of an undirected graph: in each connected part, the distance from a node of least degree."""
    depths = [-1] * len(neighbours)
    for start in sorted(range(len(depths)), key=lambda node: len(neighbours[node])):
        waiting = [start] if depths[start] < 0 else []
        depths[start] = max(depths[start], 0)
        for node in waiting:
            for other in neighbours[node]:
                if depths[other] < 0:
                    depths[other] = depths[node] + 1
                    waiting.append(other)
    return np.array(depths)


def _across(neighbours: Sequence[list[int]], depths: Table) -> Table:
    """From 0 to 1, each node's place in its layer, by the barycentre heuristic (Sugiyama, Tagawa and Toda 1981)."""
    places = np.linspace(0, 1, len(depths))
    layers = [np.flatnonzero(depths == depth) for depth in np.unique(depths)] if len(depths) <= MOST_SORTED else []
    for sweep in range(2 * SWEEPS + 1):
        for layer in layers[:: -1 if sweep % 2 else 1]:
            means = [places[neighbours[node] or node].mean() for node in layer.tolist()]
            places[layer[np.argsort(means, kind="stable")]] = (np.arange(len(layer)) + 0.5) / len(layer)
    return places
