"""Looking for a cheap order, with an effort in proportion to what is at stake."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from operator import attrgetter

from bucketwise._native import ordering as native
from bucketwise.engine.budget import Budget
from bucketwise.engine.ordering.heuristics import Candidate, greedy, reverse_cuthill_mckee
from bucketwise.engine.ordering.reduction import Reduction

work = attrgetter("work")
width_then_work = attrgetter("induced_width", "work")

# `quick` makes a further attempt only if the best order so far has this many entries for each variable and edge.
ENTRIES_PER_PASS = 1000
ENTRIES_PER_SWEEP = 300
FEWEST_QUICK_SWEEPS, MOST_QUICK_SWEEPS = 12, 200
MOST_QUICK_ROTATIONS = 1e6
QUICK_STEPS = 4e6  # edge operations, after which a quick greedy order stops filling in edges
QUICK_TEMPERATURE = 0.5
HOPELESS_WIDTH = 200


def quick(graph: native.Graph, *, seconds: float = inf, hopeless: float = inf) -> Candidate:
    """The cheapest of a few greedy orders, briefly annealed where that pays.

    The same graph always gives the same order, unless `seconds` run out. If the first two orders both have more work
    than `hopeless`, no others are tried.
    """
    budget = Budget(seconds=seconds)
    if graph.edge_count <= graph.eliminated and (leaves_first := reverse_cuthill_mckee(graph)).induced_width <= 1:
        return leaves_first
    best = greedy(graph, "min-fill", QUICK_STEPS, seconds=seconds)
    if best.induced_width <= 1 or best.work < ENTRIES_PER_PASS * _size(graph):
        return best
    if best.work > hopeless or not budget.left:
        rough = min(best, reverse_cuthill_mckee(graph), key=work)
        if rough.work > hopeless or not budget.left:
            return rough

    reduction = Reduction.for_work(graph, best.work)
    reduced, size = reduction.graph, _size(reduction.graph)
    found = min(reduction.restrict(best.order), reverse_cuthill_mckee(reduced), key=work)
    for passes, name in enumerate(("weighted-min-fill", "weighted-min-induced-width", "max-cardinality")):
        pays = found.work >= ENTRIES_PER_PASS * size * 4**passes and found.induced_width < HOPELESS_WIDTH
        if pays and (left := budget.left) > 0:
            found = min(found, greedy(reduced, name, QUICK_STEPS, seconds=left), key=work)

    sweeps = int(min(found.work / (ENTRIES_PER_SWEEP * size), MOST_QUICK_SWEEPS, MOST_QUICK_ROTATIONS / size))
    if sweeps >= FEWEST_QUICK_SWEEPS and (left := budget.left) > 0:
        # Annealing cools faster as its deadline nears. A distant one is not passed on, so that the order repeats.
        allowed = left if left < 1 else inf
        found = Candidate(*native.anneal(reduced, found.order, False, QUICK_TEMPERATURE, sweeps, 0, allowed))
    return min(best, reduction.extend(found.order), key=work)


def search(
    graph: native.Graph, start: Candidate, effort: Callable[[Candidate], float], threads: int, budget: Budget
) -> Candidate:
    """The order of least work that `effort(best)` finds, which is asked again after each improvement.

    The effort is counted work on each thread, in the seconds of `cost_model.py`. So the same call gives the same order,
    unless the budget's deadline passes. It ends sooner where more search looks useless.
    """
    return _improve(graph, start, effort, budget, threads, least_width=None)


def narrowest(graph: native.Graph, start: Candidate, least_width: int, budget: Budget, threads: int) -> Candidate:
    """The order of least induced width found by the deadline. It ends on reaching `least_width`, a lower bound."""

    def effort(best: Candidate) -> float:
        return inf if best.induced_width > least_width else 0

    return _improve(graph, start, effort, budget, threads, least_width)


def _improve(
    graph: native.Graph,
    best: Candidate,
    effort: Callable[[Candidate], float],
    budget: Budget,
    threads: int,
    least_width: int | None,
) -> Candidate:
    """Searches the reduced graph, for width where `least_width` is given, and judges each order on the whole graph."""
    allowed, reducing = effort(best), native.pass_seconds(graph)
    if min(allowed, budget.seconds_left) <= reducing:
        return best
    budget.spend(reducing)
    if least_width is None:
        reduction, cost = Reduction.for_work(graph, best.work), work
    else:
        reduction, cost = Reduction.for_width(graph, least_width), width_then_work
    start = reduction.restrict(best.order).order
    if len(start) <= 1:
        return min(best, reduction.extend(start), key=cost)

    def report(order: list[int]) -> float:
        nonlocal best, allowed
        if cost(whole := reduction.extend(order)) < cost(best):
            best, allowed = whole, effort(whole)
        return allowed

    by_width = least_width is not None
    budget.spend(native.search(reduction.graph, start, by_width, allowed, budget.seconds_left, threads, report))
    return best


def _size(graph: native.Graph) -> int:
    return 1 + graph.eliminated + graph.edge_count
