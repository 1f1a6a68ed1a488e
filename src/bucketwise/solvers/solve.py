"""From a problem to its exact answer: the one road that every query takes."""

from __future__ import annotations

from bucketwise.engine.execution import progress
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.planner import Draft, cached_plan, completed, draft_seconds, drafted
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Arithmetic, Problem

# Elimination that takes less than this is not worth setting up a search for. One for best assignments starts sooner,
# since its first bound often settles the query.
LEAST_SEARCHED_SECONDS, LEAST_MAXIMIZED_SECONDS = 0.02, 0.005


def solve(problem: Problem, settings: Settings, plan: Plan | None = None) -> Outcome:
    """The exact answer, by elimination or by search, or else `TooLarge`. A caller may bring the problem's plan."""
    plan = plan or cached_plan(problem, settings)
    least = LEAST_MAXIMIZED_SECONDS if problem.question.best else LEAST_SEARCHED_SECONDS
    if plan is None or plan.forecast.estimated_seconds > least or settings.tuning.search:
        draft = Draft(plan.reduced, plan.order, plan=plan) if plan else drafted(problem, settings)
        if draft_seconds(problem.question, draft) > least or settings.tuning.search:
            from bucketwise.solvers.elimination import plan_or_search

            if isinstance(found := plan_or_search(problem, draft, settings), Outcome):
                return found
            plan = found
        else:
            plan = completed(problem, draft, settings)
    return eliminated(problem, plan, settings)


def eliminated(problem: Problem, plan: Plan, settings: Settings) -> Outcome:
    """The exact answer by a plan, within the time limit and with a progress bar."""
    if problem.question.arithmetic is Arithmetic.INTEGERS:
        from bucketwise.engine.execution.integers import exact_outcome

        return exact_outcome(problem, plan, settings)
    seconds = plan.forecast.estimated_seconds
    if not progress.wanted(settings, seconds):
        return execute(problem, plan, settings, None)
    require_time_left(plan.forecast, settings, problem.question.advice)
    with progress.reporting(settings, seconds) as report:
        return execute(problem, plan, settings, report)
