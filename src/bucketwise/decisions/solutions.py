"""A best strategy under either kind of recall."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf
from time import monotonic

from bucketwise.caching import cached_property
from bucketwise.decisions.exact import cost_of, expectations
from bucketwise.decisions.expectations import Expectations
from bucketwise.decisions.limited import arranged, best_choices, first_choice, updating_cost
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.strategies import Choices, following
from bucketwise.engine.execution import progress
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, seconds_text
from bucketwise.errors import OutOfTime, QueryError, TooLarge

SEARCH_SHARE = 0.85  # of its time; the rest is for the bounds of a search that is stopped
REFRESH_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class Solution:
    """The maximum expected utility, or under a risk tolerance the best certain equivalent, and how it is reached."""

    problem: DecisionProblem  # with limited memory, after `arranged`
    value: float
    found: Expectations | None  # where one backward pass solves the problem
    searched: Choices | None = None  # where it does not

    @cached_property
    def choices(self) -> Choices:
        if self.found is None:
            return self.searched or {}
        return {decision: first_choice(self.found, time) for time, decision in enumerate(self.problem.decisions)}


class Unproved(OutOfTime):
    """A search was stopped by a limit, or by the Ctrl-C that is its cause. It has policies for some decisions."""

    def __init__(self, choices: Choices, seconds: float, rest: Settings) -> None:
        super().__init__(
            f"a search did not prove the best policies within the memory limit and {seconds_text(seconds)}"
        )
        self.choices, self.seconds, self.rest = choices, seconds, rest  # `rest` has the time that is left


def solved(problem: DecisionProblem, settings: Settings) -> Solution:
    """The exact answer, or `TooLarge`."""
    problem, groups = arranged(problem, settings)
    if not groups:
        found = expectations(problem, settings)
        return Solution(problem, found.value, found)
    if isinstance(settings.order, tuple):
        raise QueryError(
            "these decisions forget what matters to them, so no one order of elimination solves the diagram, and none "
            "can be given or traced. meu solves it without one; --recall perfect gives the diagram that remembers."
        )

    began, seconds = monotonic(), settings.search_seconds
    searches = max(map(len, groups)) > 1
    deadline = began + SEARCH_SHARE * seconds if searches else settings.deadline
    inner = replace(settings, progress=False, deadline=deadline)
    choices, shown = Choices(), began
    with progress.showing(settings, seconds if searches else 0, "Searching") as show:
        try:
            for choices in best_choices(problem, groups, inner):  # noqa: B007
                if show and monotonic() > shown + REFRESH_SECONDS:
                    show(min(1, ((shown := monotonic()) - began) / seconds))
        except KeyboardInterrupt as stop:
            if not (searches and choices):
                raise
            now = monotonic()
            raise Unproved(choices, now - began, replace(inner, deadline=now + REFRESH_SECONDS)) from stop
        except TooLarge:
            if not (searches and (choices or monotonic() > inner.deadline)):
                raise
            limit = settings.time_limit if settings.deadline < inf else seconds
            rest = min(began + seconds, monotonic() + (1 - SEARCH_SHARE) * seconds)
            raise Unproved(choices, limit, replace(inner, deadline=rest)) from None
    return Solution(problem, value_of(problem, choices, replace(settings, progress=False)), None, choices)


def value_of(problem: DecisionProblem, choices: Choices, settings: Settings) -> float:
    """The exact value of a strategy."""
    return expectations(following(problem, choices), settings).value


def forecast_of(problem: DecisionProblem, settings: Settings) -> Forecast:
    """The cost of `solved`. That of a search is unknown: the figures are then for updating each policy once."""
    problem, groups = arranged(problem, settings)
    if not groups:
        return cost_of(problem, settings)
    cost = updating_cost(problem, settings)
    return replace(cost, fits=False, needs_search=True) if max(map(len, groups)) > 1 else cost
