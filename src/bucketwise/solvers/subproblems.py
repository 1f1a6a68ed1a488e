"""The search for best assignments on a cluster: subproblems that are divided until a worker solves each in a moment."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from functools import partial
from math import inf
from typing import NamedTuple
from weakref import ref

from bucketwise.engine.execution.cluster import map_tasks
from bucketwise.engine.options import Settings
from bucketwise.solvers.branch_and_bound import Job, Ranking


class Subproblem(NamedTuple):
    upper: float
    allowed: dict[int, list[int]]
    attempts: int = 1  # one that could not be divided gets more time


Searched = tuple[Ranking, list[Subproblem], float]  # what was found, what is left, and the work that it took


class Subproblems:
    """It has the part of the native search's interface that `BranchAndBound` uses."""

    def __init__(self, job: Job, ranking: Ranking, upper: float, settings: Settings) -> None:
        self.job, self.ranking, self.settings = job, ranking, settings
        self.waiting = [Subproblem(upper, {})]
        self.running: deque[Subproblem] = deque()
        self.results: Generator[Searched, None, None] | None = None
        self.maximised = sorted({*range(len(job.sizes))}.difference(job.summed))

    @property
    def is_solved(self) -> bool:
        return not (self.waiting or self.running)

    @property
    def upper(self) -> float:
        best = self.ranking[0][0] if self.ranking else -inf
        return max(
            [best + 1e-11 * abs(best) if self.ranking else best, *(p.upper for p in (*self.waiting, *self.running))]
        )

    def best(self) -> Ranking:
        return self.ranking

    def improve(self, work: float, seconds: float) -> float:
        """Take in results until each worker has done about `work`, which is returned."""
        spent = 0.0
        while not self.is_solved:
            if self.results is None:
                task = partial(_searched, self.job, self.settings.budget.memory)
                self.results = map_tasks(task, _Arguments(self), self.settings)
            if (result := next(self.results, None)) is None:
                self.results = None
                continue
            self.running.popleft()
            self._merge(result[0])
            self.waiting += result[1]
            if (spent := spent + result[2] / self.settings.workers) >= work:
                break
        return spent

    def next_task(self) -> tuple[Subproblem, float, float]:
        """The subproblem with the highest bound, the value that it must beat, and its work."""
        self.waiting.sort(key=lambda each: each.upper)
        self.running.append(chosen := self.waiting.pop())
        is_busy = len(self.waiting) + len(self.running) >= 2 * self.settings.workers
        work = (self.job.parameters.solving_task if is_busy else self.job.parameters.dividing_task) * chosen.attempts
        to_beat = self.ranking[-1][0] if len(self.ranking) == self.job.wanted else -inf
        return chosen, to_beat, min(work, self.settings.budget.left)

    def _merge(self, found: Ranking) -> None:
        distinct = {tuple(entry[1][v] for v in self.maximised): entry for entry in (*self.ranking, *found)}
        self.ranking = sorted(distinct.values(), key=lambda entry: -entry[0])[: self.job.wanted]


class _Arguments(Iterator[tuple[Subproblem, float, float]]):
    """Unlike a generator, it goes on after running dry, since results bring new subproblems.

    It does not keep its owner alive, so that dropping the search closes the map and cancels its tasks.
    """

    def __init__(self, owner: Subproblems) -> None:
        self.owner = ref(owner)

    def __next__(self) -> tuple[Subproblem, float, float]:
        owner = self.owner()
        if owner is None or not owner.waiting:
            raise StopIteration
        return owner.next_task()


def _searched(job: Job, memory: float, part: Subproblem, to_beat: float, work: float) -> Searched:
    """A worker's task."""
    search = job.within(part.allowed).started(1, memory, inf, to_beat)
    spent = search.improve(work, inf)
    if search.is_solved:
        return search.best(), [], spent
    upper, pivot = min(part.upper, search.upper), search.pivot
    states = search.domains()[pivot] if pivot >= 0 else []
    if len(states) < 2:
        return search.best(), [Subproblem(upper, part.allowed, 2 * part.attempts)], spent
    halves = states[: len(states) // 2], states[len(states) // 2 :]
    return search.best(), [Subproblem(upper, {**part.allowed, pivot: half}) for half in halves], spent
