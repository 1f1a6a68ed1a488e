"""Intervals around an answer: what `bounds` yields, and what a stopped search leaves."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from bucketwise.algebra.results import Result
from bucketwise.engine.problems.problem import Problem
from bucketwise.models.base import Model, labelled
from bucketwise.solvers.scheduler import Bracket
from bucketwise.solvers.shared import States

LN_10 = math.log(10)


@dataclass(frozen=True)
class Interval(Result):
    """Guaranteed bounds on a probability, a partition function or a count.

    Attributes:
        log10_lower: The answer's log10 is at least this. It is minus infinity until an assignment is known.
        log10_upper: And at most this.
        exact: Whether the two have met.
        assignment: When maximising, the best that is known, which reaches the lower bound. Otherwise None.
        seconds: Since the query began.
    """

    log10_lower: float
    log10_upper: float
    exact: bool
    assignment: dict[str, str] | None
    seconds: float


@dataclass(frozen=True)
class CostInterval(Result):
    """Guaranteed bounds on the least total of a cost network.

    Attributes:
        cost_lower: No assignment costs less.
        cost_upper: The cost of `assignment`, or infinity if there is none yet.
        exact: Whether the two have met.
        assignment: The best that is known, or None.
        seconds: Since the query began.
    """

    cost_lower: int | float
    cost_upper: int | float
    exact: bool
    assignment: dict[str, str] | None
    seconds: float


def log_interval(model: Model, problem: Problem, found: Bracket[States], seconds: float) -> Interval:
    return Interval(found.lower / LN_10, found.upper / LN_10, found.exact, _assignment(model, problem, found), seconds)


def cost_interval(model: Any, problem: Problem, found: Bracket[States], seconds: float) -> CostInterval:
    """The assignment's cost is added up afresh, so it is exact at any size."""
    cost = math.inf if found.incumbent is None else model.total(found.incumbent[: len(model.variables)])
    lower = cost if found.exact else 0.0 - found.upper
    if model.is_whole and math.isfinite(lower):
        lower = math.ceil(lower)
    if cost >= model.upper_bound:
        return CostInterval(lower, math.inf, False, None, seconds)
    return CostInterval(min(lower, cost), cost, lower >= cost, _assignment(model, problem, found), seconds)


def _assignment(model: Model, problem: Problem, found: Bracket[States]) -> dict[str, str] | None:
    if found.incumbent is None or not problem.question.best:
        return None
    return labelled(model, problem.question.outer, found.incumbent, problem.findings.states)
