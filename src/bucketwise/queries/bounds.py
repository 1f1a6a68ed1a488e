"""Guaranteed bounds that tighten with time, for queries beyond the reach of an exact answer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import Names
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import ImpossibleEvidence, QueryError, TooLarge
from bucketwise.models.base import Model
from bucketwise.models.evidence import Evidence
from bucketwise.queries.common import as_network
from bucketwise.queries.counting import rounded_count_problem
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.intervals import CostInterval, Interval, cost_interval, log_interval
from bucketwise.queries.optimum import may_round
from bucketwise.queries.tasks import task_named
from bucketwise.solvers.anytime import brackets

if TYPE_CHECKING:
    from bucketwise.queries.decisions.bounds import StrategyInterval

__all__ = ["CostInterval", "Interval", "bounds"]

TASKS = ("pr", "mpe", "mmap", "optimize", "count", "meu")


@overload
def bounds(
    model: Model,
    task: Literal["pr", "probability", "mpe", "mmap", "marginal_map", "count"] = ...,
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    i_bound: int | None = ...,
    **options: Unpack[Options],
) -> Iterator[Interval]: ...
@overload
def bounds(
    model: Model,
    task: Literal["optimize"],
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    i_bound: int | None = ...,
    **options: Unpack[Options],
) -> Iterator[CostInterval]: ...
@overload
def bounds(
    model: Model,
    task: Literal["meu"],
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    i_bound: int | None = ...,
    **options: Unpack[Options],
) -> Iterator[StrategyInterval]: ...
@overload
def bounds(
    model: Model,
    task: str,
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    i_bound: int | None = ...,
    **options: Unpack[Options],
) -> Iterator[Interval | CostInterval | StrategyInterval]: ...
def bounds(
    model: Model,
    task: str = "pr",
    evidence: Evidence = None,
    *,
    variables: Names | None = None,
    i_bound: int | None = None,
    **options: Unpack[Options],
) -> Iterator[Any]:
    """Guaranteed intervals around a query's answer, each within the one before.

    The first comes at once. The last is exact, unless `time_limit` ends the search first. Ctrl-C raises
    `KeyboardInterrupt` as usual, with the latest interval as its `interval`.

    Args:
        model: The model that the query takes. For "pr", "mpe" and "mmap", a diagram follows its best policies.
        task: "pr", "mpe", "mmap", "optimize", "count" or "meu", or the name of that query's function.
        evidence: As the query itself takes it.
        variables: For "mmap", those to maximise over.
        i_bound: Take the bound from weighted mini-buckets of at most this many variables, WMB(i), and stop there. The
            other end of the interval comes from a short search. By default mini-buckets grow as time allows.
        options: See `Options`.

    Returns:
        An iterator of `Interval`; for "optimize" of `CostInterval`, and for "meu" of `StrategyInterval`.

    Raises:
        ImpossibleEvidence: There is no assignment to maximise over. For "pr" and "count", the last interval is zero.
        QueryError: The task, a name, a state or an option does not fit the model.
        TooLarge: Mini-buckets of `i_bound` variables do not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> *_, last = bounds(example("smoking"), "pr", {"Smoking": "yes", "Cancer": "yes"})
    >>> last.exact, round(10**last.log10_lower, 6)
    (True, 0.03)
    """
    chosen = task_named(task)
    if chosen.command not in TASKS:
        raise QueryError(f"there are no bounds for {task!r}; there are for {listing(TASKS)}")
    if i_bound is not None and not (isinstance(i_bound, Integral) and i_bound >= 1):
        raise QueryError(f"the i-bound must be a whole number of variables from 1 up, not {i_bound!r}")
    if chosen.command == "meu":
        from bucketwise.queries.decisions.bounds import meu_bounds

        if variables is not None or i_bound is not None:
            raise QueryError("the bounds on an expected utility take neither query variables nor an i-bound")
        return _interruptible(meu_bounds(model, evidence, options))
    if chosen.on_networks:
        model, evidence, options = as_network(model, evidence, options)
    if chosen.command == "count" and variables is None:  # with any, `problem_of` raises the error
        problem, factor = rounded_count_problem(model, evidence)  # type: ignore[arg-type]
        return _interruptible(_count_intervals(model, problem, factor.log, resolve_options(model, options), i_bound))
    problem, settings = chosen.problem_of(model, evidence, variables), resolve_options(model, options)
    intervals = _cost_intervals if chosen.command == "optimize" else _intervals
    return _interruptible(intervals(model, problem, settings, i_bound))


def _interruptible(intervals: Iterator[Any]) -> Iterator[Any]:
    latest = None
    try:
        for latest in intervals:
            yield latest
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["interval"] = latest
        raise


def _intervals(model: Any, problem: Problem, settings: Settings, i_bound: int | None) -> Iterator[Interval]:
    settings = replace(settings, budget=settings.budget.restarted())
    with suppress(TooLarge):
        check_empty_rows(model, problem, settings.within(limit=min(1, settings.budget.limit / 4)))
    for found in brackets(with_settled_rules(problem), settings, i_bound):
        if found.upper == -math.inf and problem.question.best:
            raise ImpossibleEvidence
        yield log_interval(model, problem, found, settings.budget.elapsed)


def _count_intervals(
    model: Any, problem: Problem, log_factor: float, settings: Settings, i_bound: int | None
) -> Iterator[Interval]:
    settings = replace(settings, budget=settings.budget.restarted())
    for found in brackets(problem, settings, i_bound):
        whole = found._replace(lower=found.lower + log_factor, upper=found.upper + log_factor)
        yield log_interval(model, problem, whole, settings.budget.elapsed)


def _cost_intervals(model: Any, problem: Problem, settings: Settings, i_bound: int | None) -> Iterator[CostInterval]:
    settings, upper = replace(settings, budget=settings.budget.restarted()), math.inf
    for found in brackets(problem, settings, i_bound):
        rounds = found.exact and found.incumbent is not None and may_round(model, found.upper)
        interval = cost_interval(
            model, problem, found._replace(upper=upper, exact=False) if rounds else found, settings.budget.elapsed
        )
        upper = found.upper
        if interval.cost_lower >= model.upper_bound:
            raise ImpossibleEvidence("there is no solution")
        yield interval
        if interval.exact:
            return
