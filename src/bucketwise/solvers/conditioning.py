"""Solvers that bound a sum, or a maximum of sums that are too wide for branch and bound.

Upper bounds come from mini-buckets of growing size, and then from cutset conditioning on the part that weighs most.
Lower bounds come from the largest term, and from solving exactly with a cutset fixed at that term's states.
A maximum of sums gets its upper bounds along a relaxed order, and its incumbents from `Climbing`.
"""

from __future__ import annotations

import heapq
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import inf, log

import numpy as np

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import MiniBucketBound
from bucketwise.engine.planning.planner import unordered
from bucketwise.engine.problems.problem import MiniBuckets, Problem
from bucketwise.engine.problems.reduced import ReducedProblem, select
from bucketwise.solvers.branch_and_bound import BranchAndBound
from bucketwise.solvers.climbing import Climbing
from bucketwise.solvers.companions import companions
from bucketwise.solvers.mini_buckets import GrowingMiniBuckets
from bucketwise.solvers.parts import Parts
from bucketwise.solvers.scheduler import Role, Scheduler, Solver, Steps
from bucketwise.solvers.shared import SharedProblem

MOST_OPEN_PARTS = 1 << 18
SPARE_PLANS = 40  # solvers that are not needed for the proof begin only if there is room for so many plans
PARTS_FOR_TOTAL = 100  # the bound of all open parts is added up again after one expansion for so many of them


def sum_bounds(shared: SharedProblem, is_maximum: bool) -> list[Solver[SharedProblem]]:
    """For a maximum of sums they are an exact search too, in which each assignment's sum is a query."""
    parts = Parts(shared)
    largest, conditioning = LargestTerm(parts), Conditioning(parts)
    solvers = [largest, conditioning, CutsetBounds(parts, conditioning.runs)]
    if is_maximum:
        climbing = Climbing(parts)
        # The query goes on at least until there is an assignment with its whole sum.
        conditioning.role = largest.role = climbing.role = Role.PROVES
        solvers.append(climbing)
    return solvers


def spare_bounds(shared: SharedProblem) -> list[Solver[SharedProblem]]:
    """The same beside branch and bound, whose own bound and local search are weak where the sums are wide."""
    if SPARE_PLANS * shared.held > shared.settings.budget.memory:
        return []
    parts = Parts(shared)
    parts.is_whole = True
    solvers: list[Solver[SharedProblem]] = [LargestTerm(parts), Conditioning(parts), Climbing(parts)]
    for solver in solvers:
        solver.gives_first_bounds, solver.weight = False, shared.settings.parameters.spare_bounds_share
    return solvers


class LargestTerm(Solver[SharedProblem]):
    """A sum is at least its largest term, and at most that times the number of terms."""

    role, gives_first_bounds = Role.BOUNDS, True

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts.shared)
        self.parts, self.memory = parts, self.parameters.helper_memory
        self._scheduler: Scheduler | None = None

    def forecast(self) -> float:
        return 0.0 if self._scheduler else COSTS.planned_table * len(self.parts.shared.reduced.scopes)

    def step(self, work: float) -> None:
        parts, problem, end = self.parts, self.parts.problem, self.budget.spent + work
        if self._scheduler is None:
            terms = problem._replace(question=problem.question._replace(outer=range(len(problem.model.sizes)), best=1))
            search = BranchAndBound(SharedProblem(terms, unordered(select(terms)), replace(self.settings, client=None)))
            self._scheduler = Scheduler(search.shared, [search, *companions(search)])
            self._scheduler.give_turn(search, work)
        while self.budget.spent < end and self._scheduler.take_turn(end - self.budget.spent):
            pass
        largest, terms_count = self._scheduler.shared.bracket, sum(log(parts.reduced.sizes[v]) for v in parts.summed)
        if largest.incumbent is not None:
            self.share, parts.largest = self.parameters.largest_term_share, largest.incumbent
            parts.offer(largest.lower, largest.incumbent)
            self.role = Role.ASSISTS if self.role is Role.PROVES else self.role
        parts.shared.bound(largest.upper + terms_count * (1 + 1e-12) + parts.allowance)
        if largest.exact:
            self.close()

    def close(self) -> None:
        self.is_done, self._scheduler = True, None


class CutsetBounds(Solver[SharedProblem]):
    """Answers the question with a random cutset fixed at the largest term. Its tables grow as mini-buckets do."""

    role = Role.BOUNDS

    def __init__(self, parts: Parts, runs: list[tuple[float, float]]) -> None:
        super().__init__(parts.shared)
        self.parts, self.runs, self._random = parts, runs, random.Random(0)
        self.share, self.memory = self.parameters.cutset_bound_share, 4 * self.parameters.helper_memory

    def forecast(self) -> float:
        parts = self.parts
        return 0.0 if self.runs and parts.largest is not None and not (parts.is_whole or parts.is_climbing) else inf

    def step(self, work: float) -> None:
        parts, largest = self.parts, self.parts.largest or []
        entries = min(self.runs[-1][0], self.budget.memory / 64)
        cutset = parts.cutset(entries, [self._random.lognormvariate(0, 0.5) for _ in parts.reduced.sizes])
        if found := parts.solved({variable: largest[variable] for variable in cutset}, self.settings):
            parts.offer(*found)
        if not cutset:
            self.close()


class Conditioning(GrowingMiniBuckets):
    """Once mini-buckets can grow no more, it splits the part with the highest bound on its next cutset variable."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts.shared)
        self.parts = parts
        self._early: list[int] = []  # the maximised variables that the last order took before some sums

    def forecast(self) -> float:
        if not self.parts.is_climbing:
            self.role = Role.BOUNDS  # where one assignment's sum is out of reach, so is a proof
        return super().forecast()

    def order_for(self, entries: float) -> tuple[Problem, ReducedProblem, Sequence[int]]:
        if not self.parts.is_mixed:
            return super().order_for(entries)
        order, self._early = self.parts.relaxed_order(entries)
        return self.parts.problem, self.parts.reduced, order

    def is_exact(self, bound: MiniBucketBound) -> bool:
        return bound.is_exact and not self._early

    def steps(self) -> Steps:
        yield from super().steps()
        parts, parameters = self.parts, self.parameters
        quick = (entries for entries, seconds in self.runs if seconds * parameters.least_expansions < self.budget.left)
        limits = MiniBuckets(entries=max(quick, default=parameters.first_mini_bucket))
        if self._fits(self._planning()):
            order = self.order_for(limits.entries)[2] if parts.is_mixed else parts.order()
            yield from self._split(MiniBucketBound(parts.problem, parts.reduced, order, limits, self.settings))

    def _split(self, bound: MiniBucketBound) -> Steps:
        """A part that is small enough is solved exactly."""
        parts, shared, maximised = self.parts, self.shared, self.parts.problem.question.outer
        cutset = parts.cutset(bound.limits.entries, [1.0] * len(parts.reduced.sizes))
        if parts.is_mixed:
            others = sorted(maximised, key=set(cutset).__contains__, reverse=True)
            cutset = tuple(dict.fromkeys([*self._early, *others]))
        merge, tickets = np.maximum if maximised else np.logaddexp, count()
        heap: list[tuple[float, int, tuple[int, ...]]] = [(-shared.bracket.upper, next(tickets), ())]
        solved = stuck = -inf  # the value of the parts that are solved, and the bound of those that cannot be
        for expansions in count():
            if not 0 < len(heap) < MOST_OPEN_PARTS or (maximised and -heap[0][0] < parts.best[0] - parts.allowance):
                break
            negated, _, start = heapq.heappop(heap)
            fixed = dict(zip(cutset, start, strict=False))
            if len(start) < len(cutset):
                for state in range(parts.reduced.sizes[variable := cutset[len(start)]]):
                    if (below := min(-negated, bound.upper({**fixed, variable: state}))) > -inf:
                        heapq.heappush(heap, (-below, -next(tickets), (*start, state)))
            elif found := parts.solved(fixed, self.settings):
                solved = float(merge(solved, found[0]))
                parts.offer(found[0] if maximised else solved, found[1], is_whole=parts.is_mixed)
            else:
                stuck = float(merge(stuck, -negated))
            if expansions % (1 + len(heap) // PARTS_FOR_TOTAL) == 0:
                known = parts.best[0] if maximised else solved
                shared.bound(float(merge.reduce([known + parts.allowance, stuck, *(-each for each, _, _ in heap)])))
            yield 0.0
        if stuck == -inf and len(heap) < MOST_OPEN_PARTS:
            shared.prove(parts.exact(parts.best[0] if maximised else solved))
