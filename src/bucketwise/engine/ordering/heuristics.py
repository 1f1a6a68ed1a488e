"""Elimination orders from one pass of a heuristic, and what an order costs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf

from bucketwise._native import ordering as native
from bucketwise.algebra.names import listing
from bucketwise.errors import QueryError

# Each heuristic's score, and whether domain sizes weight it.
HEURISTICS = {
    "min-width": (native.Score.WIDTH, False),
    "min-induced-width": (native.Score.INDUCED_WIDTH, False),
    "min-fill": (native.Score.FILL, False),
    "max-cardinality": (native.Score.CARDINALITY, False),
    "weighted-min-width": (native.Score.WIDTH, True),
    "weighted-min-induced-width": (native.Score.INDUCED_WIDTH, True),
    "weighted-min-fill": (native.Score.FILL, True),
}

# A second or two of edge operations. Only graphs far too wide for exact inference need more.
MOST_STEPS = 3e8


@dataclass(frozen=True, slots=True)
class Candidate:
    """An elimination order, first eliminated first, with its cost. Each bucket counts as 2^980 entries at most."""

    order: list[int]
    induced_width: int
    work: float  # the entries of all buckets
    largest: float  # the entries of the largest message


def measure(graph: native.Graph, order: Sequence[int]) -> Candidate:
    """The cost of an order that lists each variable to be eliminated once.

    >>> star = native.Graph([2, 3, 3], [(0, 1), (0, 2)], [0, 0, 0])
    >>> measure(star, [0, 1, 2])
    Candidate(order=[0, 1, 2], induced_width=2, work=30.0, largest=9.0)
    """
    return Candidate(*native.measure(graph, order))


def greedy(graph: native.Graph, name: str, most_steps: float = MOST_STEPS, *, seconds: float = inf) -> Candidate:
    """The order of one of the HEURISTICS, block by block. It answers Ctrl-C.

    The same graph always gives the same order, unless `seconds` run out. The remaining variables then follow in the
    order of their last scores.
    """
    return Candidate(*native.greedy(graph, *HEURISTICS[name], 0, most_steps, seconds))


def follow(graph: native.Graph, listed: Sequence[int], names: Sequence[str]) -> Candidate:
    """A user's own order, checked, without the variables that are absent or kept.

    Variables beyond `names` are auxiliary, so no user lists them. Each goes straight after its last listed neighbour,
    which suits a chain that the order follows, unless it is cheaper for them all to go first.
    """
    levels = graph.levels
    order = [variable for variable in listed if levels[variable] >= 0]
    places: dict[int, float] = {variable: place for place, variable in enumerate(order)}
    if missing := [name for variable, name in enumerate(names) if levels[variable] >= 0 and variable not in places]:
        raise QueryError(f"the order leaves out {listing(missing)}; it must list every variable to be eliminated")
    for earlier, later in pairwise(order):
        if levels[earlier] > levels[later]:
            raise QueryError(
                f"the order eliminates {names[earlier]} before {names[later]}, "
                f"but this query must eliminate {names[later]} first"
            )
    if len(order) == graph.eliminated:
        return measure(graph, order)
    first = {variable: -1.0 for variable in range(len(names), len(levels)) if levels[variable] >= 0}
    after = dict(first)
    for variable, auxiliary in graph.edges():
        if variable in places and auxiliary in after:
            after[auxiliary] = max(after[auxiliary], places[variable] + 0.5)
    options = (sorted((levels[v], place, v) for v, place in (places | extra).items()) for extra in (after, first))
    return min((measure(graph, [variable for *_, variable in each]) for each in options), key=lambda found: found.work)


def reverse_cuthill_mckee(graph: native.Graph, seed: int = 0) -> Candidate:
    """Breadth first across the graph from one end, which suits grids and unrolled time series. It takes linear time."""
    return Candidate(*native.greedy(graph, native.Score.DISTANCE, False, seed, inf, inf))
