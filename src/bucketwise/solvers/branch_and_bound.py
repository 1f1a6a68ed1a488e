"""Best assignments by branch and bound and local search: the native search as a `Solver`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bucketwise._native import search as native
from bucketwise._native.ordering import ABSENT, Graph
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.caching import cached_property
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import greedy
from bucketwise.engine.problems.problem import MAX, Arithmetic, Problem
from bucketwise.engine.problems.reduced import ReducedProblem, select
from bucketwise.solvers.scheduler import Bracket

if TYPE_CHECKING:
    from bucketwise.solvers.subproblems import Subproblems

# One working copy of a network takes about this much for each entry and each table. The search has one, and so has
# each of its threads. A listed assignment takes this much for each variable.
ENTRY_BYTES, TABLE_BYTES, STATE_BYTES = 24, 400, 64
OPEN_SHARE = 0.5  # of the rest of the memory, for open branches; the allocator needs the remainder
# Each assignment's sum is taken without the kernels, so it must be no more work than this beyond reading the tables.
MOST_SUM_WORK, ORDERING_STEPS = 1 << 21, 4e6
# A logarithm is reported this much lower, for each unit of its size, so that rounding cannot put it above the truth.
MARGIN = 1e-11
# The search's ties may be this large against the scores that matter.
TOLERATED_ROUNDING = 1e-10
# With a cluster, the search stays at home for this long first.
HOME_SECONDS = 1.0

Ranking = list[tuple[float, list[int]]]  # values and states, best first


class Job(NamedTuple):
    """All that the native search reads. It can be pickled."""

    sizes: Sequence[int]
    scopes: Sequence[Sequence[int]]
    tables: Sequence[Table]
    summed: Sequence[int]
    assigned: Sequence[tuple[int, int]]
    scores: bool
    wanted: int
    bare: bool

    def within(self, allowed: Mapping[int, Sequence[int]]) -> Job:
        """The job with some variables held to some states."""
        masks = [np.isin(np.arange(self.sizes[variable]), states) for variable, states in allowed.items()]
        tables = [np.where(mask, 0.0, -inf) if self.scores else mask.astype(float) for mask in masks]
        return self._replace(scopes=[*self.scopes, *zip(allowed)], tables=[*self.tables, *tables])

    def started(self, threads: int, memory: float, seconds: float, floor: float = -inf) -> native.Maximizer:
        """On as many of the threads as have room."""
        copy = self.copy_bytes()
        threads = max(1, int(min(threads, memory / copy / 2 - 1)))
        room = copy + OPEN_SHARE * max(memory - copy * (1 + threads), 0)
        return native.Maximizer(*self[:-1], floor, threads, room, seconds, self.bare)

    def copy_bytes(self) -> int:
        return sum(ENTRY_BYTES * table.size + TABLE_BYTES for table in self.tables) + TABLE_BYTES


def maximizer(problem: Problem, settings: Settings, reduced: ReducedProblem | None = None) -> Maximizer | None:
    """The search for a problem that asks only for best assignments, or for their value.

    There is none if the tables leave it no room, or if the sum for one assignment is itself a job for the kernels.
    """
    question = problem.question
    asks_more = question.keep or question.marginals or question.derivatives or question.draws or question.listed
    is_plain = not (question.between or question.messages or question.mini_buckets or question.on_arrays)
    if asks_more or not is_plain or question.arithmetic is Arithmetic.INTEGERS:
        return None
    if bool(question.outer) if question.inner is MAX else not question.best:
        return None
    found = Maximizer(problem, reduced or select(problem), settings)
    return found if found.fits() else None


class Maximizer:
    """The `Solver` for best assignments. It works on a reduced problem, and answers in the problem's own states."""

    def __init__(self, problem: Problem, reduced: ReducedProblem, settings: Settings) -> None:
        self.reduced, self.settings = reduced, settings
        states = {v: 0 for v, level in enumerate(reduced.levels) if level == ABSENT} | reduced.states(problem)
        summed = [v for v, level in enumerate(reduced.levels) if level >= 0 and reduced.operators[level] is not MAX]
        scores, wanted = problem.question.arithmetic is Arithmetic.SCORES, max(problem.question.best, 1)
        tables, bare = reduced.tables(problem), bool(settings.tuning.search)
        self.job = Job(reduced.sizes, reduced.scopes, tables, summed, [*states.items()], scores, wanted, bare)
        self.bracket = Bracket(-inf, inf)
        self.outcome: Outcome | None = None
        self.is_exhausted = False  # whether it can prove nothing more
        self.floor = -inf  # before it starts, this may be raised to just below a value that is known to be reached
        self._search: native.Maximizer | None = None
        self._remote: Subproblems | None = None
        self._seconds = 0.0

    def fits(self) -> bool:
        job = self.job
        entries = sum(table.size for table in job.tables)
        if 2 * job.copy_bytes() + STATE_BYTES * job.wanted * len(job.sizes) > self.settings.memory:
            return False
        if not job.summed:
            return True
        levels = [ABSENT] * len(job.sizes)
        for variable in job.summed:
            levels[variable] = 0
        order = greedy(Graph(job.sizes, job.scopes, levels), "min-fill", ORDERING_STEPS)
        return not job.scores and order.work <= min(MOST_SUM_WORK + 4 * entries, self.settings.memory / 64)

    def improve(self, seconds: float) -> None:
        began, settings = monotonic(), self.settings
        if self._search is None:
            setup = max(seconds, settings.seconds_left / 2)
            self._search = self.job.started(settings.threads, settings.memory, setup, self.floor)
        if settings.client is not None and self._seconds >= (0 if settings.tuning.search else HOME_SECONDS):
            from bucketwise.solvers.subproblems import Subproblems

            self._remote = self._remote or Subproblems(self.job, self._search.best(), self._search.upper, settings)
        search = self._remote or self._search
        try:
            search.improve(seconds - (monotonic() - began))
        finally:
            self._seconds += monotonic() - began
            ranking = search.best()
            self._note(ranking, search.upper)
        if search.is_solved:
            self._conclude(ranking)

    def narrowed(self) -> dict[int, list[int]]:
        """For the variables of `reduced` that have lost some: the states that still hold best assignments."""
        if self._search is None or self.is_exhausted:
            return {}
        reduced, summed = self.reduced, set(self.job.summed)
        return {
            variable: states
            for variable, states in enumerate(self._search.domains())
            if reduced.levels[variable] >= 0 and variable not in summed and len(states) < reduced.sizes[variable]
        }

    def _note(self, ranking: Ranking, upper: float) -> None:
        lower, states = self.bracket.lower, self.bracket.states
        if ranking and (value := self._lowered(ranking[0][0])) > lower:
            lower, states = value, self._restored(ranking[0][1])
        self.bracket = Bracket(lower, min(upper, self.bracket.upper), states)

    def _lowered(self, value: float) -> float:
        return value if self.job.scores else value - MARGIN * (1 + abs(value))

    def _conclude(self, ranking: Ranking) -> None:
        if ranking and self.job.scores and self._rounds_too_much(ranking[0][1]):
            return self._forbid_unreachable_rewards()
        value = ranking[0][0] if ranking else -inf
        self.outcome = Outcome(value if self.job.scores else Scaled.exp(value))
        rows = [self._restored(states) for _, states in ranking]
        if rows:
            self.outcome.assignments = np.array(rows, dtype=np.int32)
            self.outcome.gaps = [each - value for each, _ in ranking]
        self.bracket = Bracket(value, value, rows[0] if rows else None, exact=True)

    def _rounds_too_much(self, states: list[int]) -> bool:
        """The search counts from each table's best score. A huge one that no solution takes would swamp the rest."""
        assert self._search
        job, rounding = self.job, self._search.rounding
        if rounding == 0:
            return False
        taken = (table[tuple(states[v] for v in scope)] for scope, table in zip(job.scopes, job.tables, strict=True))
        return bool(rounding > TOLERATED_ROUNDING * (sum(map(abs, taken)) + self._usual_score))

    @cached_property
    def _usual_score(self) -> float:
        magnitudes = np.abs(np.concatenate([table.ravel() for table in self.job.tables]))
        finite = magnitudes[(magnitudes > 0) & (magnitudes < inf)]
        return float(np.quantile(finite, 0.25, method="lower")) * len(self.job.tables) if finite.size else 0.0

    def _forbid_unreachable_rewards(self) -> None:
        """No solution has an entry that would lift it above the upper bound, even with the worst of all other tables.

        Without those the search starts again. If there are none, it can prove nothing more.
        """
        tables = self.job.tables
        worst = [float(np.min(table, where=table > -inf, initial=0)) for table in tables]
        most = 2 * (abs(self.bracket.upper) - sum(worst))
        self.is_exhausted = all(table.max() <= most for table in tables)
        if not self.is_exhausted:
            self.job = self.job._replace(tables=[np.where(table > most, -inf, table) for table in tables])
            self._search = self._remote = None

    def _restored(self, states: list[int]) -> list[int]:
        restored = list(states)
        for variable, live in self.reduced.live.items():
            restored[variable] = live[states[variable]]
        return restored
