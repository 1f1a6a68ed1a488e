"""Every assignment whose value is not zero, read off the messages without backtracking."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from bucketwise._native.runtime import Enumeration
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.execution.reading import restore_states, run_plan
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import SUM, Problem

STATES_IN_BATCH = 1 << 14


def assignments(problem: Problem, plan: Plan, settings: Settings) -> Iterator[list[int]]:
    """A state for each variable, of which only the summed ones' are valid. The time limit applies to each in turn."""
    reduced = plan.reduced
    executor = NativeExecutor(plan.program, settings.threads, first_domain(problem.question, settings))
    listed = [variable for variable in plan.cutset if reduced.operators[reduced.levels[variable]] is SUM]
    count = max(1, STATES_IN_BATCH // max(1, len(reduced.sizes)))
    done = None
    for states in product(*(range(reduced.sizes[variable]) for variable in plan.cutset)):
        # The cutset goes past the summed variables only when it has them all, and then one extension is enough.
        if states[: len(listed)] == done:
            continue
        conditioned = dict(zip(plan.cutset, states, strict=True))
        settings.budget.check()
        with progress.reporting(settings, plan.forecast.estimated_seconds / plan.forecast.slices) as report:
            if not run_plan(problem, plan, executor, conditioned, report).possible:
                continue
        done, enumeration = states[: len(listed)], Enumeration(executor.results)
        if not reduced.sizes:
            yield []
        while len(rows := enumeration.take(count)):
            restore_states(plan, rows.T, conditioned)
            yield from rows.tolist()
        settings = settings.restarted()
