"""Choosing how to maximise over the parents of wide gates."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from time import monotonic, perf_counter

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.execution.outcome import Outcome, better
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import bytes_text, seconds_text
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.noisy_max import wide_gates
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.errors import TooLarge
from bucketwise.models.networks import BayesianNetwork, Network
from bucketwise.models.structured import Chain
from bucketwise.solvers.noisy_max.relaxation import ROUNDING, loosest_relaxation
from bucketwise.solvers.noisy_max.tightening import longest_list, search
from bucketwise.solvers.solve import solve

# Plain elimination is considered up to this many combinations of a gate's maximised parents, and taken if it is quick.
PLAIN_COMBINATIONS, QUICK_SECONDS = 1 << 36, 0.1
# Each maximised leaf at least doubles the tables of the search, so more than these are first left out of it.
FEW_LEAVES = 5
LENGTHENING = 8
# The relaxations leave the rest of the time to the general search, which finds an assignment and a bound at least.
RELAXED_SHARE = 0.8


def solve_with_gates(
    model: Network,
    problem: Problem,
    settings: Settings,
    search_seconds: float,
    plainly: Callable[[Problem, Settings], Outcome] = solve,
) -> Outcome:
    """By relaxations, unless plain elimination is quick or they fail. The problem is then solved `plainly`."""
    wide, plain_seconds = _route(model, problem, settings)
    if not wide:
        return plainly(problem, settings)
    end, seconds = monotonic() + search_seconds, min(RELAXED_SHARE * search_seconds, plain_seconds)
    if leaves := _many_leaves(model, problem):
        seconds /= 2
        with suppress(TooLarge):
            return _leaves_last(model, problem, leaves, settings, seconds)
    with suppress(TooLarge):
        own = replace(settings, time_limit=seconds, deadline=min(settings.deadline, monotonic() + seconds))
        return search(problem, loosest_relaxation(model, problem, wide), own)
    if plain_seconds <= settings.time_limit:
        return plainly(problem, settings)
    try:
        return plainly(problem, replace(settings, time_limit=max(end - monotonic(), QUICK_SECONDS)))
    except TooLarge as stopped:
        raise TooLarge(
            "the search among the parents of the noisy tables cannot prove its answer within "
            f"{seconds_text(search_seconds)} and {bytes_text(settings.memory)}. "
            "Observe more variables, maximise over fewer, or raise --time-limit.",
            stopped.forecast,
            stopped.interval,
        ) from None


def first_problem(model: Network, problem: Problem, settings: Settings) -> Problem:
    """What `solve_with_gates` runs first."""
    wide, _ = _route(model, problem, settings)
    if wide and (leaves := _many_leaves(model, problem)):
        return first_problem(model, _without(problem, leaves, 1), settings)
    return loosest_relaxation(model, problem, wide).problem()[0] if wide else problem


def _route(model: Network, problem: Problem, settings: Settings) -> tuple[list[int], float]:
    """The gates to relax, and about how long plain elimination would take. A user's own order is always followed."""
    wide = {} if isinstance(settings.order, tuple) else wide_gates(model, problem)
    if wide and max(wide.values()) <= PLAIN_COMBINATIONS:
        try:
            plan(problem, replace(settings, time_limit=min(QUICK_SECONDS, settings.time_limit)))
        except TooLarge as refusal:
            return list(wide), max(refusal.forecast.estimated_seconds if refusal.forecast else math.inf, QUICK_SECONDS)
        return [], 0.0
    return list(wide), math.inf


def _many_leaves(model: Network, problem: Problem) -> dict[int, Chain]:
    """The maximised children of structured tables that nothing depends on, and whose parents are not summed."""
    assert isinstance(model, BayesianNetwork)
    factor_graph, findings, question, _ = problem
    scopes = [*factor_graph.scopes, *findings.scopes]
    holders = Counter(chain.from_iterable(scopes[table] for table in without_barren(problem)[0]))
    known = {*question.outer, *findings.states}
    leaves = {
        child: table
        for child in question.outer
        if isinstance(table := model.factors[child], Chain)
        and holders[child] == 1
        and child not in findings.states
        and known.issuperset(model.indices(table.variables))
    }
    return leaves if len(leaves) > FEW_LEAVES else {}


def _without(problem: Problem, leaves: dict[int, Chain], best: int) -> Problem:
    outer = tuple(variable for variable in problem.question.outer if variable not in leaves)
    return problem._replace(question=problem.question._replace(outer=outer, best=best))


def _leaves_last(
    model: Network, problem: Problem, leaves: dict[int, Chain], settings: Settings, seconds: float
) -> Outcome:
    """With the leaves summed out, an assignment's value bounds that of its best completion."""
    _, findings, question, _ = problem
    deadline, count = perf_counter() + seconds, question.best
    length, longest = count + LENGTHENING**2, longest_list(len(problem.model.sizes), settings) // 4
    while True:
        listed = solve_with_gates(model, _without(problem, leaves, length), settings, deadline - perf_counter())
        if not listed.value:
            return listed
        rows, bounds = listed.assignments, np.array(listed.gaps)
        for variable, state in findings.states.items():
            rows[:, variable] = state
        values = bounds + sum(
            _likeliest(table, rows[:, model.indices(table.variables[:-1])]) for table in leaves.values()
        )
        best = np.argsort(-values, kind="stable")[:count]
        if len(rows) < length or values[best[-1]] >= bounds[-1] - ROUNDING:
            break
        if length >= longest or perf_counter() > deadline:
            raise TooLarge("the leaves take too much from the best assignments of the rest")
        length = min(LENGTHENING * length, longest)

    found: Outcome | None = None
    for at in best.tolist():
        if found and found.gaps and len(found.gaps) == count and values[at] - values[best[0]] <= found.gaps[-1]:
            break
        states = {variable: int(rows[at, variable]) for variable in question.outer if variable not in leaves}
        completed = solve(problem._replace(findings=replace(findings, states=findings.states | states)), settings)
        completed.assignments[:, list(states)] = list(states.values())
        found = better(found, completed, count) if found else completed
    assert found
    return found


def _likeliest(table: Chain, parents: Table) -> Table:
    """For each row of parents' states, the logarithm of the probability of the child's likeliest state."""
    beliefs = np.ones((len(parents), 1))
    for link, states in zip(table.links, parents.T, strict=True):
        following = np.empty((len(parents), link.shape[2]))
        for state in range(link.shape[1]):
            following[states == state] = beliefs[states == state] @ link[:, state]
        beliefs = following
    logarithms: Table = np.log(beliefs.max(axis=1))
    return logarithms
