"""Running one program several times, on different findings or with different seeds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bucketwise.engine.execution import progress
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.problem import Problem


def solve_each(
    problems: Iterable[Problem], settings: Settings, seeds: Iterator[int] | None = None
) -> Iterator[Outcome]:
    """The outcomes of `question.runs` problems, which differ only in their findings' data and their number of draws."""
    remaining = iter(problems)
    first = next(remaining)
    chosen, runs = plan(first, settings), first.question.runs
    require_time_left(chosen.forecast, settings)
    with progress.reporting(settings, chosen.forecast.estimated_seconds) as report:
        for done in range(runs):
            settings.budget.check()
            problem = next(remaining) if done else first
            if chosen.reduced.simplified and problem.findings is not first.findings:
                chosen = plan(problem, settings)
            share = progress.part(report, done / runs, 1 / runs)
            yield execute(problem, chosen, settings, share, seed=next(seeds) if seeds else 0)
