"""The order that a reduced problem is eliminated in: the user's, a heuristic's, or the best that is worth finding."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from bucketwise._native.ordering import Graph, pass_seconds
from bucketwise.engine.budget import Budget
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate, follow, greedy
from bucketwise.engine.ordering.search import quick, search

# An order with more work than this gets no program: no slicing brings it within reach.
HOPELESS_WORK = 1e21


def first_order(graph: Graph, names: Sequence[str], settings: Settings, rough: bool = False) -> Candidate:
    """The order that the options ask for, or else a quick one. If it may be `rough`, a hopeless one is not improved."""
    budget, asked = settings.budget, settings.order
    budget.spend(pass_seconds(graph))
    if isinstance(asked, tuple):
        return follow(graph, asked, names)
    if asked is None:
        found = quick(graph, seconds=budget.seconds_left, hopeless=HOPELESS_WORK if rough else inf)
    else:
        found = greedy(graph, asked, seconds=budget.seconds_left)
    budget.check()  # an order that ran out of time is a poor one
    return found


def improved(
    graph: Graph, start: Candidate, settings: Settings, passes: float = 1, effort: Budget | None = None
) -> Candidate:
    """Search for a better order, for a fraction of the run's time. The run is `passes` times the first pass."""
    if not is_worth_improving(start, settings, passes):
        return start
    budget, parameters = effort or settings.budget, settings.parameters
    most = min(budget.work_left, budget.limit / 4)

    def work_for(best: Candidate) -> float:
        seconds = best.work * COSTS.entry * passes
        if seconds > budget.limit:
            longest = parameters.doubtful_order_search
        else:
            longest = max(parameters.usual_order_search, parameters.long_order_share * seconds)
        return min(parameters.order_share * seconds, longest, parameters.longest_order_search, most)

    return search(graph, start, work_for, settings.threads, budget.part(seconds=budget.seconds_left / 4))


def is_worth_improving(order: Candidate, settings: Settings, passes: float) -> bool:
    return settings.order is None and order.work * COSTS.entry * passes >= settings.parameters.least_reordered
