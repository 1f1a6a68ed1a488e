"""Sampling as a solver, and the solvers of an estimate: the exact ones first, each within its share of the time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from math import inf

import numpy as np

from bucketwise.engine.execution import progress
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import eliminated
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.errors import TooLarge
from bucketwise.solvers.elimination import Elimination
from bucketwise.solvers.formulas.counting import Compiling, Counting, ForwardChecking
from bucketwise.solvers.reordering import Reordering
from bucketwise.solvers.sampling.enumeration import Enumerating
from bucketwise.solvers.sampling.estimator import Estimator, nominal_seconds
from bucketwise.solvers.sampling.replicates import IMPLAUSIBLE_ERRORS, Summary
from bucketwise.solvers.sampling.target import Target
from bucketwise.solvers.scheduler import Scheduler, Solver, Steps, StepwiseSolver
from bucketwise.solvers.shared import SharedProblem
from bucketwise.solvers.solve import formula_of, quick_plan


class Sampling(StepwiseSolver[SharedProblem]):
    """It begins once the exact solvers have had their shares. It proves the answer only if a proposal is exact."""

    rank = 2

    def __init__(self, shared: SharedProblem, seed: int | None, samples: int | None, gives_way: bool) -> None:
        """With `gives_way`, it ends once solutions have proved so rare that a search has the better chance."""
        super().__init__(shared, seconds=inf)
        self.seed, self.samples, self.gives_way = seed, samples, gives_way
        self.estimator: Estimator | None = None
        self.summary: Summary | None = None

    def step(self, work: float) -> None:
        super().step(0)  # its steps time themselves

    def steps(self) -> Steps:
        shared = self.shared
        target = Target.of(shared.problem, () if shared.draft.is_rough else shared.draft.order.order)
        self.estimator = estimator = Estimator(target, self.settings, self.seed, self.samples)
        for _ in estimator.turns():
            self.summary = estimator.summary
            if self.gives_way and self.summary is None and estimator.has_tried:
                return
            yield 0.0
        if estimator.exact_log is not None and estimator.is_settled:
            shared.prove(shared.outcome_of(estimator.exact_log))


def estimated(
    problem: Problem, settings: Settings, seed: int | None, samples: int | None, counts: bool = False
) -> Iterator[Outcome | tuple[Summary, Target | None]]:
    """Estimates as they improve, or the exact outcome. There is at least one. Marginals come with their target.

    With `counts`, the problem is a constraint network's.
    """
    parameters, budget = settings.parameters, settings.budget
    seconds = min(budget.limit, inf if samples is None else nominal_seconds(problem, samples))
    if isinstance(found := quick_plan(problem, settings), Plan):
        yield eliminated(problem, found, settings)
        return

    shared = SharedProblem(problem, found, settings)
    exact = max(parameters.exact_estimate_share * seconds, min(parameters.least_exact_estimate, budget.limit))
    deadline = parameters.exact_estimate_share * budget.seconds_left
    solvers: list[Solver[SharedProblem]] = [
        Elimination(shared, parameters.estimate_order_gain, limit=exact, seconds=deadline)
    ]
    clausal, enumerating = formula_of(shared), None
    # The counter's threads would keep a seeded estimate from repeating.
    if clausal and samples is None:
        searching, last_search = parameters.estimate_search_share * seconds, Counting(clausal)
        last_search.rank += 3
        early = [kind(clausal, seconds=searching) for kind in (Counting, Compiling, ForwardChecking)]
        solvers += [
            *(solver for solver in early if solver.accepts()),
            Reordering(shared, seconds=searching),
            last_search,
        ]
    sampling = Sampling(shared, seed, samples, gives_way=clausal is not None and samples is None)
    if not (clausal and clausal.hidden):
        solvers.append(sampling)
    if clausal and not problem.question.marginals:
        # Weights on many tables are best met by mini-buckets, and tight constraints by the satisfiability solver.
        first = parameters.enumeration_share * seconds if counts else 0
        solvers.append(enumerating := Enumerating(clausal, seed, samples, first if sampling in solvers else inf))
        enumerating.rank += 1 if first else 3
    best = None
    with Scheduler(shared, solvers) as scheduler, ExitStack() as ending:
        show = cache(lambda: ending.enter_context(progress.showing(settings, seconds, "Estimating")))
        for _ in scheduler.turns():
            summaries = [_held_to(each.summary, shared) for each in (sampling, enumerating) if each and each.summary]
            if summaries and shared.answer is None:
                best = min(summaries, key=lambda each: (each.log_error, -each.log))
                yield best, sampling.estimator.target if sampling.estimator else None
                if sampling.is_done and sampling.summary:
                    return
            if (sampling.estimator or summaries) and (report := show()):
                report(min(sampling.budget.elapsed / seconds, 1))
    if shared.answer is not None:
        yield shared.answer
    elif best is None:
        raise _no_estimate(sampling)


def _held_to(summary: Summary, shared: SharedProblem) -> Summary:
    """Within the guaranteed bounds. An estimate that they refute has no error that can be told."""
    log = min(max(summary.log, shared.bracket.lower), shared.bracket.upper)
    if abs(log - summary.log) <= IMPLAUSIBLE_ERRORS * summary.log_error + 1e-9 * abs(log):
        return summary._replace(log=log)
    return summary._replace(log=log, log_error=inf, marginal_errors=np.full(len(summary.marginals), inf))


def _no_estimate(sampling: Sampling) -> TooLarge:
    if sampling.failure:
        return sampling.failure
    if not (sampling.estimator and sampling.estimator.has_tried):
        return TooLarge("the time was up before the samples could say anything. Raise --time-limit.")
    return TooLarge(
        "no sample had any weight, so the evidence is impossible or its solutions are too rare to meet. "
        "Raise --time-limit and --memory, or try --bounds."
    )
