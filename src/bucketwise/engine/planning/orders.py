"""The order that a reduced problem is eliminated in: the user's, a heuristic's, or the best that is worth finding."""

from __future__ import annotations

from collections.abc import Sequence
from time import monotonic

from bucketwise._native.ordering import Graph
from bucketwise.engine.budget import Effort
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate, follow, greedy
from bucketwise.engine.ordering.search import quick, search

# The search may take this share of the run that it is to shorten.
SEARCH_SHARE = 0.35
LEAST_SEARCHED_SECONDS = 0.008  # a shorter run is not worth a search
# Orders seldom improve after a few seconds. So a longer search needs a run of which it is a far smaller share.
USUAL_SEARCH_SECONDS, LONG_SEARCH_SHARE, MOST_SEARCH_SECONDS = 4.0, 0.01, 30.0
# What is spent on a query that seems to be beyond the time limit, before giving up on it.
DOUBT_SECONDS = 2.5


def first_order(graph: Graph, names: Sequence[str], settings: Settings) -> Candidate:
    """The order that the options ask for, or else a good one that does not depend on the clock."""
    if isinstance(settings.order, tuple):
        return follow(graph, settings.order, names)
    seconds = settings.deadline - monotonic()
    found = quick(graph, seconds=seconds) if settings.order is None else greedy(graph, settings.order, seconds=seconds)
    settings.check_deadline()  # an order that ran out of time is a poor one
    return found


def improved(
    graph: Graph, start: Candidate, settings: Settings, passes: float = 1, effort: Effort | None = None
) -> Candidate:
    """Search for as long as the run, at `passes` times the work of the first pass, is long against the search."""
    if not is_worth_improving(start, settings, passes):
        return start
    most = effort.left if effort else settings.time_limit / 4

    def work_for(best: Candidate) -> float:
        seconds = best.work * COSTS.entry * passes
        patient = min(max(USUAL_SEARCH_SECONDS, LONG_SEARCH_SHARE * seconds), MOST_SEARCH_SECONDS)
        return min(SEARCH_SHARE * seconds, DOUBT_SECONDS if seconds > settings.time_limit else patient, most)

    found = search(graph, start, work_for, settings.threads, seconds=(settings.deadline - monotonic()) / 4)
    if effort:
        effort.spend(work_for(found))
    return found


def is_worth_improving(order: Candidate, settings: Settings, passes: float) -> bool:
    return settings.order is None and order.work * COSTS.entry * passes >= LEAST_SEARCHED_SECONDS
