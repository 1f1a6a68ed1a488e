"""Bounds that tighten until the deadline, or until they meet: the exact query's solvers, watched after every turn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from bucketwise.engine.execution.mini_buckets import TABLE_ROUNDING, MiniBucketBound, end_to_end
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.orders import first_order
from bucketwise.engine.planning.planner import simplified, simplifying_seconds, unordered
from bucketwise.engine.problems.problem import SUM, Arithmetic, MiniBuckets, Problem
from bucketwise.engine.problems.reduced import select
from bucketwise.solvers.scheduler import Bracket, Scheduler
from bucketwise.solvers.shared import SharedProblem, States
from bucketwise.solvers.solve import solvers_for


def brackets(problem: Problem, settings: Settings, i_bound: int | None = None) -> Iterator[Bracket[States]]:
    """Each bracket lies within the one before. The last is exact, unless the time limit comes first.

    With an `i_bound`, the upper bound is that of weighted mini-buckets of so many variables, and goes no further.
    """
    settings, last = replace(settings.within(seconds=settings.budget.limit), progress=False), None
    for found in _each_turn(problem, settings) if i_bound is None else _with_i_bound(problem, settings, i_bound):
        if found != last:
            yield (last := found)


def _each_turn(problem: Problem, settings: Settings) -> Iterator[Bracket[States]]:
    reduced, parameters, left = select(problem, settings.order), settings.parameters, settings.budget.left
    simplifying = simplifying_seconds(problem, reduced)
    is_prepared = not reduced.scopes or parameters.setup_passes * simplifying < left + parameters.first_interval
    if is_prepared and settings.order is None and parameters.simplify is not False:
        reduced = simplified(problem, reduced, settings)
    shared = SharedProblem(problem, unordered(reduced), settings)
    if not is_prepared:
        _bound_crudely(shared)
        yield shared.bracket
        is_hopeless = not problem.model.clauses and (not problem.question.best or simplifying > left)
        if is_hopeless or shared.answer:
            return
    with Scheduler(shared, solvers_for(shared, anytime=True), anytime=True) as scheduler:
        # The first interval comes however short the time limit is.
        first = next((solver for solver in scheduler.solvers if solver.gives_first_bounds), None)
        if first and (is_prepared or not problem.model.clauses):
            scheduler.give_turn(first, 0)
            yield shared.bracket
        for _ in scheduler.turns():
            if shared.bracket.upper < inf:
                yield shared.bracket
    if shared.bracket.upper == inf:
        _bound_crudely(shared)
    yield shared.bracket


def _bound_crudely(shared: SharedProblem) -> None:
    """For a model too large to prepare in time: one term, and all terms as large as the tables' largest entries."""
    problem, reduced = shared.problem, shared.reduced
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
    summed = [reduced.sizes[variable] for variable in reduced.eliminated_by(SUM)]
    lower, upper = float(term.sum()), float(largest.sum() + np.log(summed).sum())
    allowance = TABLE_ROUNDING * float(
        np.abs(largest[largest > -inf]).sum() + np.abs(term[term > -inf]).sum() + len(summed)
    )
    shared.offer(lower - allowance, reduced.restored(states))
    shared.bound(upper + allowance)


def _with_i_bound(problem: Problem, settings: Settings, i_bound: int) -> Iterator[Bracket[States]]:
    """The model is taken as it is, without simplification. A short run of the other methods gives the lower bound."""
    reduced = select(problem)
    order = first_order(reduced.graph(), problem.names, settings)
    bound = MiniBucketBound(problem, reduced, order.order, MiniBuckets(i_bound), settings)
    require_time_left(bound.plan().forecast, settings, "Lower the i-bound")
    if bound.is_exact:
        *_, last = _each_turn(problem, settings)
        yield last
        return
    yield Bracket(-inf, upper := min(bound.upper({}), problem.log_ceiling()), exact=upper == -inf)
    short = settings.within(seconds=max(bound.seconds(), settings.parameters.first_interval))
    for found in _each_turn(problem, short) if upper > -inf else ():
        yield found if found.upper == -inf else Bracket(found.lower, max(upper, found.lower), found.incumbent)
