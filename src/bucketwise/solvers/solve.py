"""From a problem to its exact answer: the one road that every query takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any

from bucketwise._native.ordering import is_narrow
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.any_findings import without_planning
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import eliminated, most_runs
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal, bytes_text, seconds_text
from bucketwise.engine.planning.planner import (
    ENTRIES_FOR_TABLE,
    Draft,
    cached_plan,
    completed,
    draft_seconds,
    drafted,
    order_forecast,
    unordered,
)
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.noisy_max import wide_noisy_max
from bucketwise.engine.problems.problem import SUM, Problem, Question
from bucketwise.engine.problems.reduced import INNER, ReducedProblem, select
from bucketwise.errors import OutOfTime, TooLarge, Unprovable

if TYPE_CHECKING:
    from bucketwise.solvers.formulas.clausal import Clausal
    from bucketwise.solvers.scheduler import Bracket, Solver
    from bucketwise.solvers.shared import SharedProblem, States


def solve(
    problem: Problem,
    settings: Settings,
    plan: Plan | Draft | None = None,
    interval: Callable[[Bracket[States]], Any] | None = None,
) -> Outcome:
    """The exact answer, or else `TooLarge`.

    Args:
        plan: The problem's plan or draft, if the caller has it.
        interval: Puts a bracket into the user's terms. A search that is stopped leaves that on its error.
    """
    if plan is None and (outcome := without_planning(problem, settings)):
        return outcome
    found = plan if isinstance(plan, Draft) else quick_plan(problem, settings, plan)
    if isinstance(found, Plan):
        return eliminated(problem, found, settings)
    from bucketwise.solvers.shared import SharedProblem

    shared = SharedProblem(problem, found, settings)
    _schedule(shared, interval, True)
    assert shared.answer
    return shared.answer


def answer_or_plan(problem: Problem, settings: Settings, seed: int = 0) -> Outcome | Plan:
    """The same for a caller that runs a plan in its own way: a search's answer, or the plan if elimination wins."""
    if isinstance(found := quick_plan(problem, settings), Plan):
        return found
    from bucketwise.solvers.shared import SharedProblem

    shared = SharedProblem(problem, found, settings, seed)
    _schedule(shared, None, False)
    result = shared.answer or shared.draft.plan
    assert result
    return result


def _schedule(shared: SharedProblem, interval: Callable[[Bracket[States]], Any] | None, eliminates: bool) -> None:
    """Gives turns until there is an answer or, unless it `eliminates`, until elimination is about to run."""
    from bucketwise.solvers.scheduler import Scheduler

    solvers = solvers_for(shared)
    interval = interval if len(solvers) > 1 else None  # elimination alone leaves none
    with Scheduler(shared, solvers) as scheduler:
        try:
            scheduler.run(shared.describe)
            if scheduler.is_at_final and not eliminates:
                return
            scheduler.finish()
        except KeyboardInterrupt as interrupt:
            if interval:
                vars(interrupt)["interval"] = interval(shared.bracket)
            raise
    if shared.answer is not None:
        return
    if last := scheduler.final or (solvers[0] if len(solvers) == 1 else None):
        error = shared.refusal.error(shared.settings) if shared.refusal else last.failure or OutOfTime()
    else:
        error = _stopped(shared, solvers[0].failure)
    error.interval = interval and interval(shared.bracket)
    raise error


def quick_plan(problem: Problem, settings: Settings, plan: Plan | None = None) -> Plan | Draft:
    """The plan, if it is too short to be worth setting up any other solver. Otherwise the draft to start from."""
    question, parameters = problem.question, settings.parameters
    most = -1 if parameters.deferred else parameters.direct_maximum if question.best else parameters.direct_sum
    runs = most_runs(problem)
    if plan := plan or cached_plan(problem, settings):
        return plan if runs * plan.forecast.estimated_seconds <= most else Draft(plan.reduced, plan.order, plan)
    reduced = select(problem, settings.order)
    if _is_for_search(problem, reduced, settings):
        return unordered(reduced)
    draft = drafted(problem, settings, reduced)
    if draft_seconds(question, draft, settings) > most:
        return draft
    if isinstance(found := completed(problem, draft, settings), Refusal):
        return draft
    return found if runs == 1 or runs * found.forecast.estimated_seconds <= most else draft._replace(plan=found)


def _may_search(problem: Problem, settings: Settings) -> bool:
    """An `order` asks for elimination. But no heuristic helps a maximum over the parents of a wide noisy-MAX."""
    order, parameters = settings.order, settings.parameters
    is_free = order is None or (isinstance(order, str) and wide_noisy_max(problem, parameters.narrow_noisy_max))
    return bool(parameters.search and is_free)


def _is_for_search(problem: Problem, reduced: ReducedProblem, settings: Settings) -> bool:
    """Whether a search should begin before any order is sought.

    It takes the problem's rules as they are, and often finds a best assignment sooner than a wide model is planned.
    """
    parameters, question = settings.parameters, problem.question
    if not _may_search(problem, settings):
        return False
    if problem.model.clauses:
        # A projection, or a long formula that is not sparse, seldom has a narrow order.
        tables = len(problem.model.scopes)
        is_long = COSTS.planned_table * tables > parameters.direct_sum
        if is_long and tables > parameters.sparse_formula * len(problem.model.sizes):
            return True
        most = max(parameters.narrow_formula / COSTS.entry, ENTRIES_FOR_TABLE * tables)
        return (is_long or question.is_projected) and not is_narrow(reduced.graph(), most)
    if wide_noisy_max(problem, parameters.widest_plain_noisy_max):
        return True
    if not question.best or _has_sums(question, reduced) or question.repeated or parameters.simplify is not None:
        return False
    return not is_narrow(reduced.graph(), parameters.narrow_maximum / COSTS.entry)


def _has_sums(question: Question, reduced: ReducedProblem) -> bool:
    return question.inner is SUM and INNER in reduced.levels


def _is_maximum_of_sums(shared: SharedProblem) -> bool:
    """Whether it is a marginal MAP that conditioning can search, with each assignment's sum as a query."""
    question = shared.problem.question
    is_maximum = bool(question.best) and question.is_bounded and _has_sums(question, shared.reduced)
    return is_maximum and _may_search(shared.problem, shared.settings)


def is_searched(shared: SharedProblem) -> bool:
    """Whether any method but elimination could give the answer."""
    return _is_maximum_of_sums(shared) or bool(searches_for(shared))


def formula_of(shared: SharedProblem) -> Clausal | None:
    """The problem as a formula, if it suits one."""
    if not _may_search(shared.problem, shared.settings):
        return None
    from bucketwise.solvers.formulas.clausal import Clausal

    return clausal if (clausal := Clausal(shared)).is_suited() else None


def searches_for(shared: SharedProblem) -> list[Solver[SharedProblem]]:
    """The exact searches that accept the problem. Those for formulas come first, since they learn clauses."""
    if not _may_search(shared.problem, shared.settings):
        return []
    if clausal := formula_of(shared):
        from bucketwise.solvers.formulas.counting import Compiling, Counting, ForwardChecking
        from bucketwise.solvers.formulas.satisfying import Satisfying

        kinds = Counting, Compiling, ForwardChecking, Satisfying
        return [solver for kind in kinds if (solver := kind(clausal)).accepts()]
    from bucketwise.solvers.branch_and_bound import BranchAndBound

    return [search] if (search := BranchAndBound(shared)).accepts() else []


def solvers_for(shared: SharedProblem, anytime: bool = False) -> list[Solver[SharedProblem]]:
    """Every solver that accepts the problem. Where elimination is the only way to an exact answer, it is alone."""
    from bucketwise.solvers.elimination import Elimination

    parameters, searches = shared.settings.parameters, searches_for(shared)
    solvers, search = list(searches), next(iter(searches), None)
    if _may_search(shared.problem, shared.settings) and wide_noisy_max(shared.problem, parameters.narrow_noisy_max):
        from bucketwise.solvers.rounded_sums import RoundedSums

        solvers.append(RoundedSums(shared))
    is_maximum = _is_maximum_of_sums(shared)
    if not (solvers or anytime or is_maximum):
        return [Elimination(shared)]

    from bucketwise.solvers.branch_and_bound import BranchAndBound
    from bucketwise.solvers.companions import WideAndOrSearch, companions
    from bucketwise.solvers.conditioning import spare_bounds, sum_bounds
    from bucketwise.solvers.mini_buckets import GrowingMiniBuckets
    from bucketwise.solvers.reordering import Narrowing, Reordering

    solvers += [Elimination(shared, parameters.most_order_gain), Reordering(shared)]
    if isinstance(search, BranchAndBound):
        solvers += [Narrowing(shared), *companions(search)]
        solvers += spare_bounds(shared) if is_maximum else []
    elif shared.problem.question.is_bounded:
        solvers += sum_bounds(shared, is_maximum)
        solvers += [WideAndOrSearch(shared)] if is_maximum else []
    elif anytime:  # a projected sum, which has no largest term to start from
        solvers.append(GrowingMiniBuckets(shared))
    return [solver for solver in solvers if solver in searches or solver.accepts()]


def _stopped(shared: SharedProblem, failure: TooLarge | None) -> TooLarge:
    """The error for searches that have ended without a proof."""
    budget, draft, clock = shared.settings.budget, shared.draft, shared.clock
    cost = shared.refusal.cost if shared.refusal else draft.plan.forecast if draft.plan else order_forecast(draft.order)
    if isinstance(failure, Unprovable):
        cause = str(failure)
    elif clock.seconds_left:
        cause = "no way to a proof within the limits. Raise --memory or --time-limit"
    else:
        limit = seconds_text(budget.limit if budget.has_deadline else clock.seconds)
        cause = f"no proof within {limit}. Raise --time-limit to search for longer"
    text = f"a search reached {shared.describe(shared.bracket)}, with {cause}."
    if draft.order.work == inf:
        return TooLarge(text)
    memory = shared.settings.memory_for(cost.device)
    text += (
        f" Elimination would need about {bytes_text(cost.peak_bytes)} and {seconds_text(cost.estimated_seconds)} "
        f"(induced width {cost.induced_width}); the memory limit is {bytes_text(memory)}."
    )
    return TooLarge(text, replace(cost, fits=False))
