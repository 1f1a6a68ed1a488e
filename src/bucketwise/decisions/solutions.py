"""A best strategy under either kind of recall."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from bucketwise.caching import cached_property
from bucketwise.decisions.exact import cost_of, expectations
from bucketwise.decisions.expectations import Expectations, OptionValues
from bucketwise.decisions.limited import arranged, first_choice, updating_cost
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.strategies import Choices, following
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, granted
from bucketwise.errors import QueryError

if TYPE_CHECKING:
    from bucketwise.decisions.markov import MarkovProcess
    from bucketwise.decisions.solvers import StrategyBracket


@dataclass(frozen=True, eq=False)
class Solution:
    """The maximum expected utility, or under a risk tolerance the best certain equivalent, and how it is reached."""

    problem: DecisionProblem  # with limited memory, after `arranged`
    value: float
    found: Expectations | None  # where one backward pass solves the problem
    searched: Choices | None = None  # where it does not
    is_graph: ClassVar = False  # whether its choices are those of a policy graph

    @cached_property
    def choices(self) -> Choices:
        if self.found is None:
            return self.searched or {}
        return {decision: first_choice(self.found, time) for time, decision in enumerate(self.problem.decisions)}

    def first_options(self) -> OptionValues:
        """What each option of the first decision is worth. It needs perfect recall."""
        assert self.found
        return self.found.options[0]


def solved(
    problem: DecisionProblem, settings: Settings, interval: Callable[[StrategyBracket], Any] | None = None
) -> Solution:
    """The exact answer, or `TooLarge`. A search that is stopped leaves the `interval` of its bracket on its error."""
    problem, groups = arranged(problem, settings)
    if not groups and (process := hidden_process(problem, settings)):
        from bucketwise.decisions.processes import solved_process

        return solved_process(process, problem.itself, settings, interval, problem.histories)
    if not groups:
        found = expectations(problem, settings)
        return Solution(problem, found.value, found)
    if isinstance(settings.order, tuple):
        raise QueryError(
            "these decisions forget what matters to them, so no one order of elimination solves the diagram, and none "
            "can be given or traced. meu solves it without one; --recall perfect gives the diagram that remembers."
        )
    from bucketwise.decisions.solvers import searched

    return searched(problem, groups, settings, interval)


def may_be_process(problem: DecisionProblem, settings: Settings) -> bool:
    """Whether the solvers for processes may be used. An `order`, a risk tolerance or a LIMID needs elimination."""
    is_free = settings.order is None and settings.parameters.search
    return is_free and len(problem.decisions) > 1 and problem.arcs is None and not problem.multiplied


def hidden_process(problem: DecisionProblem, settings: Settings) -> MarkovProcess | None:
    """The problem as a process with hidden states, if its policies would have too many histories to list."""
    if not may_be_process(problem, settings) or problem.histories <= settings.parameters.most_histories:
        return None
    from bucketwise.decisions.markov import markov_process

    return markov_process(problem, settings, for_beliefs=True)


def value_of(problem: DecisionProblem, choices: Choices, settings: Settings) -> float:
    """The exact value of a strategy."""
    return expectations(following(problem, choices), settings).value


def forecast_of(problem: DecisionProblem, settings: Settings) -> Forecast:
    """The cost of `solved`. That of a search is unknown: the figures are then for updating each policy once."""
    problem, groups = arranged(problem, settings)
    if not groups and (process := hidden_process(problem, settings)):
        from bucketwise.decisions.processes import process_forecast

        return process_forecast(process, settings)
    if not groups:
        return granted(cost_of(problem, settings), settings)
    cost = updating_cost(problem, settings)
    return replace(cost, fits=False, needs_search=True) if max(map(len, groups)) > 1 else cost
