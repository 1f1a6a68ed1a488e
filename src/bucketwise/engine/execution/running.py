"""Running a plan, whether it is one program, slices of one, or a program for each separate part."""

from __future__ import annotations

from functools import reduce
from math import inf

from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.execution.outcome import Outcome, multiplied
from bucketwise.engine.execution.progress import Report
from bucketwise.engine.execution.reading import run_plan
from bucketwise.engine.execution.residues import PRIME_BITS
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Arithmetic, Problem


def most_runs(problem: Problem, plan: Plan | None = None) -> float:
    """How many times as long as one run of the problem's plan `eliminated` may take, if its variables are binary."""
    if problem.question.arithmetic is not Arithmetic.INTEGERS:
        return 1
    bits = len(problem.model.sizes)
    runs = bits / PRIME_BITS
    return 1 + (min(runs, whole_seconds(plan, bits) / plan.forecast.estimated_seconds) if plan else runs)


def whole_seconds(plan: Plan, bits: float) -> float:
    """Of one run in long integers, for a value of so many bits."""
    if plan.parts or plan.cutset or plan.forecast.device:
        return inf
    return COSTS.whole_step * len(plan.program) + plan.forecast.operations * (
        COSTS.whole_product + COSTS.whole_bit * bits
    )


def eliminated(problem: Problem, plan: Plan, settings: Settings, rounded: Scaled | None = None) -> Outcome:
    """The exact answer by a plan, within the time limit and with a progress bar. A count may have been `rounded`."""
    if problem.question.arithmetic is Arithmetic.INTEGERS:
        from bucketwise.engine.execution.integers import exact_outcome

        return exact_outcome(problem, plan, settings, rounded)
    seconds = plan.forecast.estimated_seconds
    if not progress.wanted(settings, seconds):
        return execute(problem, plan, settings, None)
    require_time_left(plan.forecast, settings, problem.question.advice)
    with progress.reporting(settings, seconds) as report:
        return execute(problem, plan, settings, report)


def execute(
    problem: Problem, plan: Plan, settings: Settings, report: Report | None, modulus: int = 0, seed: int = 0
) -> Outcome:
    """Run a plan. An integer value comes out rounded, or with a `modulus` congruent to the exact one."""
    if plan.parts:
        return _in_parts(problem, plan, settings, report, modulus, seed)
    settings.budget.spend(plan.forecast.estimated_seconds)
    if plan.cutset:
        from bucketwise.engine.execution.slices import run_slices

        return run_slices(problem, plan, settings, report, modulus, seed)
    executor = NativeExecutor(plan.program, settings.threads, first_domain(problem.question, settings), modulus)
    return run_plan(problem, plan, executor, {}, report, seed)


def _in_parts(
    problem: Problem, plan: Plan, settings: Settings, report: Report | None, modulus: int, seed: int
) -> Outcome:
    """The first part has the kept variables."""
    others = problem._replace(question=problem.question._replace(keep=()))
    outcomes, done = [], 0.0
    for number, part in enumerate(plan.parts):
        share = part.forecast.estimated_seconds / plan.forecast.estimated_seconds
        own_report, own_seed = progress.part(report, done, share), hash((seed, number)) % (1 << 63)
        outcomes.append(execute(others if number else problem, part, settings, own_report, modulus, own_seed))
        done += share
    return reduce(lambda one, other: multiplied(one, other, problem.question.best), outcomes)
