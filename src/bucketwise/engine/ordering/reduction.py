"""Reducing a graph to the part that is worth searching, and a lower bound on its induced width."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from bucketwise._native import ordering as native
from bucketwise.engine.ordering.heuristics import Candidate, measure

# A bucket of this many entries costs too little to be worth a choice.
NEGLIGIBLE = 2**14
# About a tenth of a second of edge operations.
BOUND_STEPS = 1e7


@dataclass(frozen=True)
class Reduction:
    """`graph` is what is left of `whole` without the variables that any good order can take `first`."""

    whole: native.Graph
    first: list[int]
    graph: native.Graph
    variables: list[int]  # the number in `whole` of each variable of `graph`

    @staticmethod
    def for_work(whole: native.Graph, work: float) -> Reduction:
        """The reduction where some order is known to cost `work`."""
        found = native.reduce(whole, whole.eliminated, min(NEGLIGIBLE, work / (4 * whole.eliminated + 1)))
        return Reduction(whole, found.first, found.graph, found.vertices)

    @staticmethod
    def for_width(whole: native.Graph, least_width: int) -> Reduction:
        """The reduction where no order is narrower than `least_width`. Its best order extends to a best one."""
        found = native.reduce(whole, least_width, inf)
        return Reduction(whole, found.first, found.graph, found.vertices)

    def restrict(self, order: list[int]) -> Candidate:
        """An order of the whole, without the variables that are gone."""
        numbers = {variable: number for number, variable in enumerate(self.variables)}
        return measure(self.graph, [numbers[variable] for variable in order if variable in numbers])

    def extend(self, order: list[int]) -> Candidate:
        """The order of the whole that ends with this order of the reduced graph."""
        return measure(self.whole, self.first + [self.variables[number] for number in order])


def lower_bound(graph: native.Graph) -> int:
    """An induced width that no order can beat. No variable of the graph may be kept.

    >>> ring = native.Graph([2] * 4, [(0, 1), (1, 2), (2, 3), (3, 0)], [0] * 4)
    >>> lower_bound(ring)
    2
    """
    bound = native.lower_bound(graph, BOUND_STEPS)
    # The reduced graph is a minor of the whole, so it is no wider.
    return max(bound, native.lower_bound(Reduction.for_width(graph, bound).graph, BOUND_STEPS))
