"""Several problems that differ only in their findings or their seeds, answered with one plan or by one search each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import repeat

from bucketwise.engine.execution import progress
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.solvers.solve import answer_or_plan


def solve_each(
    problems: Iterable[Problem], settings: Settings, seeds: Iterator[int] | None = None
) -> Iterator[Outcome]:
    """The outcomes of `question.runs` problems, which differ only in their findings' data and their number of draws.

    Once elimination has won against a search, it answers all that are left.
    """
    remaining = zip(problems, seeds or repeat(0), strict=False)
    first, seed = next(remaining)
    runs = first.question.runs
    while isinstance(chosen := answer_or_plan(first, settings, seed), Outcome):
        yield chosen
        if not (runs := runs - 1):
            return
        first, seed = next(remaining)
    require_time_left(chosen.forecast, settings)
    with progress.reporting(settings, chosen.forecast.estimated_seconds) as report:
        for done in range(runs):
            settings.budget.check()
            problem, seed = next(remaining) if done else (first, seed)
            if chosen.reduced.simplified and problem.findings is not first.findings:
                chosen = plan(problem, settings)
            yield execute(problem, chosen, settings, progress.part(report, done / runs, 1 / runs), seed=seed)
