"""Running a plan once, and reading the outcome off its outputs: the value, marginals, derivatives and assignments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bucketwise._native.runtime import Run
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import LN_2, Scaled
from bucketwise.algebra.wide import Wide
from bucketwise.engine.execution.native import LINEAR, LOGARITHMIC, MODULAR, NativeExecutor
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.progress import Report
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem


def run_plan(
    problem: Problem,
    plan: Plan,
    executor: NativeExecutor,
    conditioned: Mapping[int, int],
    report: Report | None = None,
    seed: int = 0,
    borrow: bool = False,
) -> Outcome:
    """The outcome with the cutset at the states `conditioned`.

    With `borrow`, its table stays in the arena, and is valid only until the next run.
    """
    if problem.question.rule:
        return problem.question.rule.run(plan, executor, conditioned, report)
    reduced, question, results = plan.reduced, problem.question, executor.results
    graph, more_tables, states = reduced.base or problem.model, reduced.more_tables(problem), reduced.states(problem)
    states = {**states, **conditioned} if conditioned else states
    executor.run(graph, more_tables, states, report, question.repeated or bool(conditioned))

    outcome = _joint(problem, plan, results, borrow) if question.keep else Outcome(value_of(results))
    if question.derivatives:
        first = 1 + len(plan.marginals)
        found = results.derivatives(first, graph.sources, more_tables, question.derivatives, plan.derivatives)
        outcome.derivatives = Wide(*found)
    if not outcome.possible:
        return outcome
    if question.marginals:
        outcome.with_observed = question.repeated and not (plan.cutset or reduced.is_part)
        outcome.marginals = _marginals(problem, plan, results, states, outcome.with_observed)
    if question.best:
        outcome.assignments, outcome.gaps = results.best(question.best, report)
        restore_states(plan, outcome.assignments.T, conditioned)
    if question.draws:
        outcome.draws = results.draw(question.draws, seed, report)
        restore_states(plan, outcome.draws, conditioned)
    return outcome


def restore_states(plan: Plan, states: Table, conditioned: Mapping[int, int]) -> None:
    """Turn a row of the program's states for each variable into the model's. Those of other parts stay at -1."""
    for variable, state in conditioned.items():
        states[variable] = state
    for variable, live in plan.reduced.live.items():
        if len(live) == 1:
            states[variable] = live[0]
        elif plan.reduced.levels[variable] >= 0:
            states[variable] = np.take(live, states[variable])


def value_of(results: Run) -> Any:
    (stored, shift), domain = results.number(0), results.domain
    if domain is LINEAR:
        return Scaled.of(stored, shift)
    if domain is LOGARITHMIC:
        return Scaled.exp(stored + shift)
    return int(stored) if domain is MODULAR else stored + shift


def _scaled_table(results: Run, slot: int, in_place: bool) -> tuple[Table, float]:
    """An output scaled so that its largest entry is about 1, and the power of two to multiply it by."""
    (table, shift), linear = results.table(slot), results.domain is LINEAR
    table = table if in_place else table.copy()
    top = float(table.max())
    if top == (0 if linear else -math.inf):
        table[...] = 0
        return table, -math.inf
    with np.errstate(under="ignore"):
        if linear:
            exponent = math.frexp(top)[1]
            return np.ldexp(table, -exponent, out=table), shift + exponent
        exponent = math.floor((top + shift) / LN_2)
        table += shift - exponent * LN_2
        return np.exp(table, out=table), exponent


def _joint(problem: Problem, plan: Plan, results: Run, in_place: bool) -> Outcome:
    table, exponent = _scaled_table(results, plan.program.outputs[0], in_place)
    total = float(table.sum())
    table /= total or 1
    keep, sizes, live = problem.question.keep, problem.model.sizes, plan.reduced.live
    shape = [sizes[variable] for variable in keep]
    if table.size < math.prod(shape):
        places = [live.get(variable, range(sizes[variable])) for variable in keep]
        part, table = table, np.zeros(shape)
        table[np.ix_(*places)] = part.reshape([len(states) for states in places])
    outcome = Outcome(Scaled.of(total, exponent))
    outcome.table = table.reshape(shape)
    return outcome


def _marginals(problem: Problem, plan: Plan, results: Run, states: Mapping[int, int], with_observed: bool) -> Table:
    """Those of other parts of the problem are left at zero."""
    if not plan.marginal_layout:
        plan.marginal_layout[:] = _layout(problem, plan, with_observed)
    blank, places, assigned = plan.marginal_layout
    marginals: Table = blank.copy()
    results.distributions(1, 1 + len(plan.marginals), marginals, places)
    if assigned:
        marginals.put([own[states[variable]] for variable, own in assigned], 1)
    return marginals


def _layout(problem: Problem, plan: Plan, with_observed: bool) -> tuple[Table, Table, list[tuple[int, list[int]]]]:
    """The marginals that are known beforehand, and the places of the computed entries and the assigned ones."""
    reduced, sizes, observed = plan.reduced, problem.model.sizes, problem.findings.states
    if not (reduced.live or plan.cutset or reduced.is_part or with_observed):
        count = sum(map(sizes.__getitem__, plan.marginals))
        return np.zeros(count), np.arange(count, dtype=np.int64), []
    places: list[int] = []
    certain, assigned, start = [], [], 0
    for variable in problem.question.marginals:
        if with_observed or variable not in observed:
            own = [start + state for state in reduced.live.get(variable) or range(sizes[variable])]
            if len(own) == 1:
                certain += own
            elif variable in plan.cutset or variable in observed:
                assigned.append((variable, own))
            elif reduced.levels[variable] >= 0:
                places += own
            start += sizes[variable]
    blank = np.zeros(start)
    blank[certain] = 1
    return blank, np.array(places, np.int64), assigned
