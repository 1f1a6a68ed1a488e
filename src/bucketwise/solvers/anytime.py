"""Bounds that tighten until the deadline, or until they meet. They are natural logarithms, or scores."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np

from bucketwise.engine.execution.mini_buckets import TABLE_ROUNDING, Ladder, MiniBucketBound, end_to_end
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.orders import first_order
from bucketwise.engine.planning.planner import Draft, simplifying_seconds
from bucketwise.engine.problems.problem import MAX, Arithmetic, MiniBuckets, Problem
from bucketwise.engine.problems.reduced import ReducedProblem, select
from bucketwise.engine.problems.simplify import simplify
from bucketwise.errors import TooLarge
from bucketwise.solvers.branch_and_bound import Maximizer
from bucketwise.solvers.conditioning import Conditioning
from bucketwise.solvers.elimination import TURN_SECONDS, Portfolio, solver_for
from bucketwise.solvers.scheduler import Bracket, Solver
from bucketwise.solvers.solve import solve

# Beside a search for best assignments, mini-buckets get this share of the time. One rung gets this much of the rest.
LADDER_SHARE, RUNG_SHARE = 0.25, 0.3
LEAST_LOWER_SECONDS = 0.25
# Simplifying, starting the searches and ordering cannot be stopped. They take this many times as long as the first.
SETUP_PASSES = 4


def brackets(problem: Problem, settings: Settings, i_bound: int | None = None) -> Iterator[Bracket]:
    """Each bracket lies within the one before. The last is exact, unless the time limit comes first.

    With an `i_bound`, the upper bound is that of weighted mini-buckets of so many variables, and goes no further.
    """
    settings = replace(settings, deadline=min(settings.deadline, monotonic() + settings.time_limit), progress=False)
    best: Bracket | None = None
    for found in _proposals(problem, settings) if i_bound is None else _with_i_bound(problem, settings, i_bound):
        if (tighter := _intersection(best, found) if best else found) != best:
            yield (best := tighter)
        if tighter.exact:
            return
    if best is None:
        yield Bracket(-inf, inf)


def _intersection(old: Bracket, new: Bracket) -> Bracket:
    if new.exact or new.upper == -inf:
        return new._replace(exact=True)
    lower = new if new.lower > old.lower else old
    return Bracket(lower.lower, min(old.upper, new.upper), lower.states)


def _proposals(problem: Problem, settings: Settings) -> Iterator[Bracket]:
    """Brackets that each hold the value, until one is exact or nothing more can be done in time."""
    reduced = select(problem)
    setup = SETUP_PASSES * simplifying_seconds(problem, reduced)
    if not reduced.scopes or setup < settings.seconds_left + LEAST_LOWER_SECONDS:
        reduced = simplify(problem, reduced)
    else:
        yield _crude(problem, reduced)
        if not problem.question.best or setup / SETUP_PASSES > settings.seconds_left:
            return
    solver = solver_for(problem, settings, reduced)
    with suppress(TooLarge):
        if isinstance(solver, Maximizer):
            search = _searched(problem, solver, settings)
            del solver
            yield from search
        elif reduced.simplified:
            yield from _beside(Conditioning(problem, reduced, settings).brackets(), solver, settings)


def _crude(problem: Problem, reduced: ReducedProblem) -> Bracket:
    """For a model too large to prepare in time: one term, and all terms as large as the tables' largest entries."""
    tables, states = reduced.tables(problem), [0] * len(reduced.sizes)
    for variable, state in reduced.states(problem).items():
        states[variable] = state
    term = np.array(
        [table[tuple([states[v] for v in scope])] for scope, table in zip(reduced.scopes, tables, strict=True)]
    )
    entries, starts = end_to_end(tables)
    largest = np.maximum.reduceat(entries, starts)
    if problem.question.arithmetic is not Arithmetic.SCORES:
        with np.errstate(divide="ignore"):
            term, largest = np.log(term), np.log(largest)
    summed = [
        size
        for size, at in zip(reduced.sizes, reduced.levels, strict=True)
        if at >= 0 and reduced.operators[at] is not MAX
    ]
    lower, upper = float(term.sum()), float(largest.sum() + np.log(summed).sum())
    allowance = TABLE_ROUNDING * float(
        np.abs(largest[largest > -inf]).sum() + np.abs(term[term > -inf]).sum() + len(summed)
    )
    return Bracket(lower - allowance, upper + allowance, states if lower > -inf else None, exact=upper == -inf)


def _searched(problem: Problem, solver: Maximizer, settings: Settings) -> Iterator[Bracket]:
    """The exact query's own course, with mini-buckets on what its search has left of the problem."""
    solver.improve(0)
    yield solver.bracket
    settings.check_deadline()
    order = first_order(solver.reduced.graph(), problem.names, settings)
    portfolio = Portfolio(problem, Draft(solver.reduced, order), solver, settings)
    ladder = Ladder(problem, settings)
    del solver
    for _ in portfolio.turns():
        yield portfolio.bracket
        reduced, order = portfolio.draft[:2]
        seconds = ladder.next_seconds(reduced)
        is_due = ladder.seconds + seconds / 2 < LADDER_SHARE * portfolio.spent()
        if is_due and seconds < RUNG_SHARE * settings.seconds_left:
            yield Bracket(-inf, ladder.climb(reduced, order.order))
    yield _exact(portfolio.outcome())


def _beside(others: Iterator[Bracket], solver: Solver | None, settings: Settings) -> Iterator[Bracket]:
    """An exact search gets as much time as the other bounds, and all that they leave."""
    owed, mark = 0.0, monotonic()
    for found in others:
        owed += monotonic() - mark
        yield found
        settings.check_deadline()
        if solver and owed > TURN_SECONDS / 4:
            solver.improve(min(owed, settings.seconds_left))
            owed = 0.0
            yield solver.bracket
        mark = monotonic()
    while solver and settings.seconds_left > 0:
        solver.improve(min(TURN_SECONDS, settings.seconds_left))
        yield solver.bracket


def _with_i_bound(problem: Problem, settings: Settings, i_bound: int) -> Iterator[Bracket]:
    """The model is taken as it is, without simplification. A short run of the other methods gives the lower bound."""
    began, reduced = monotonic(), select(problem)
    order = first_order(reduced.graph(), problem.names, settings)
    bound = MiniBucketBound(problem, reduced, order.order, MiniBuckets(i_bound), settings)
    require_time_left(bound.plan().forecast, settings, "Lower the i-bound")
    if bound.is_exact:
        yield _exact(solve(problem, settings))
        return
    yield Bracket(-inf, upper := bound.upper({}), exact=upper == -inf)
    end = monotonic() + max(monotonic() - began, LEAST_LOWER_SECONDS)
    for found in _proposals(problem, replace(settings, deadline=min(settings.deadline, end))):
        yield found if found.upper == -inf else Bracket(found.lower, upper, found.states)
        if found.exact:
            return


def _exact(outcome: Outcome) -> Bracket:
    has_states = outcome.possible and outcome.assignments.size > 0
    states = [max(state, 0) for state in outcome.assignments[0].tolist()] if has_states else None
    return Bracket(outcome.log, outcome.log, states, exact=True)
