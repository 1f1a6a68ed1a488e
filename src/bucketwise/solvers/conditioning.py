"""Solvers that bound a sum, or a maximum of sums that are too wide for branch and bound.

Upper bounds come from mini-buckets of growing size, and then from cutset conditioning on the part that weighs most.
Lower bounds come from the largest term, and from solving exactly with a cutset fixed at that term's states.
"""

from __future__ import annotations

import heapq
import random
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from math import inf, log

import numpy as np

from bucketwise._native.planning import Tree
from bucketwise.caching import cached_property
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import MiniBucketBound, rounding_allowance
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.planner import planned, unordered
from bucketwise.engine.problems.problem import MAX, MiniBuckets, Problem
from bucketwise.engine.problems.reduced import OUTER, ReducedProblem, select
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.solvers.branch_and_bound import BranchAndBound
from bucketwise.solvers.mini_buckets import GrowingMiniBuckets
from bucketwise.solvers.scheduler import Role, Solver, Steps
from bucketwise.solvers.shared import SharedProblem, States

MOST_OPEN_PARTS = 1 << 18
PARTS_FOR_TOTAL = 100  # the bound of all open parts is added up again after one expansion for so many of them


def sum_bounds(shared: SharedProblem) -> list[Solver[SharedProblem]]:
    parts = Parts(shared)
    conditioning = Conditioning(parts)
    return [LargestTerm(parts), conditioning, CutsetBounds(parts, conditioning.runs)]


class Parts:
    """The shared reduced problem, restated as a model of its own, so that fixing some variables gives a query."""

    def __init__(self, shared: SharedProblem) -> None:
        self.shared = shared
        self.largest: States | None = None  # of the largest known term
        self.best: tuple[float, States] = -inf, []  # the best lower bound, without the allowance for rounding

    @cached_property
    def problem(self) -> Problem:
        problem, reduced = self.shared.problem, self.shared.reduced.conditioned(self.shared.problem)
        sizes = [size if level >= 0 else 1 for size, level in zip(reduced.sizes, reduced.levels, strict=True)]
        maximised = tuple(variable for variable, level in enumerate(reduced.levels) if level == OUTER)
        model = FactorGraph(sizes, list(map(tuple, reduced.scopes)), reduced.tables(problem))
        return Problem(model, Findings(len(sizes)), problem.question._replace(outer=maximised), problem.names)

    @cached_property
    def reduced(self) -> ReducedProblem:
        return select(self.problem)

    @cached_property
    def summed(self) -> list[int]:
        reduced = self.reduced
        return [v for v, level in enumerate(reduced.levels) if level >= 0 and reduced.operators[level] is not MAX]

    @cached_property
    def allowance(self) -> float:
        return rounding_allowance(self.problem, self.reduced)

    def order(self) -> list[int]:
        """That of the shared draft, after any variables that have since been simplified away."""
        levels, order = self.reduced.levels, self.shared.draft.order.order
        gone = {variable for variable, level in enumerate(levels) if level >= 0}.difference(order)
        return sorted([*sorted(gone), *order], key=levels.__getitem__)

    def cutset(self, entries: float, favour: list[float]) -> Scope:
        """Variables that leave no table of more than so many entries."""
        reduced = self.reduced
        tree = Tree(reduced.sizes, reduced.scopes, self.order(), reduced.levels, reduced.operators, ())
        return tuple(tree.cutset(entries, favour, len(favour)))

    def solved(self, fixed: Mapping[int, int], settings: Settings) -> tuple[float, States] | None:
        """The exact value with some variables fixed, and its states. None if that would take too long."""
        settings.budget.check()
        part = self.problem._replace(findings=Findings(len(self.reduced.sizes), dict(fixed)))
        settings = settings.within(limit=max(settings.parameters.longest_bound * settings.budget.left, 1e-3))
        settings.budget.spend(COSTS.search_table * len(self.reduced.scopes))
        if isinstance(plan := planned(part, settings), Refusal):
            return None
        found = execute(part, plan, settings, lambda _: settings.budget.check())
        row = found.assignments[0].tolist() if found.assignments.size else [0] * len(self.reduced.sizes)
        return found.log, [fixed.get(variable, max(state, 0)) for variable, state in enumerate(row)]

    def offer(self, value: float, states: States) -> None:
        if value > self.best[0]:
            live = self.shared.reduced.live
            self.best = value, [live[v][state] if v in live else state for v, state in enumerate(states)]
            self.shared.offer(value - self.allowance, self.best[1])

    def exact(self, value: float) -> Outcome:
        outcome = self.shared.outcome_of(value)
        if self.problem.question.best and outcome.possible:
            outcome.assignments, outcome.gaps = np.array([self.best[1]], np.int32), [0.0]
        return outcome


class LargestTerm(Solver[SharedProblem]):
    """A sum is at least its largest term, and at most that times the number of terms."""

    role, gives_first_bounds = Role.BOUNDS, True

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts.shared)
        self.parts, self.memory = parts, self.parameters.helper_memory
        self._search: BranchAndBound | None = None

    def forecast(self) -> float:
        return 0.0 if self._search else COSTS.planned_table * len(self.parts.shared.reduced.scopes)

    def step(self, work: float) -> None:
        parts, problem = self.parts, self.parts.problem
        if self._search is None:
            terms = problem._replace(question=problem.question._replace(outer=range(len(problem.model.sizes)), best=1))
            settings = replace(self.settings, client=None)
            self._search = BranchAndBound(SharedProblem(terms, unordered(select(terms)), settings))
        self._search.step(work)
        largest, terms_count = self._search.shared.bracket, sum(log(parts.reduced.sizes[v]) for v in parts.summed)
        if largest.incumbent is not None:
            self.share, parts.largest = self.parameters.largest_term_share, largest.incumbent
            parts.offer(largest.lower, largest.incumbent)
        parts.shared.bound(largest.upper + terms_count * (1 + 1e-12) + parts.allowance)
        if largest.exact:
            self.close()

    def close(self) -> None:
        self.is_done, self._search = True, None


class CutsetBounds(Solver[SharedProblem]):
    """Answers the question with a random cutset fixed at the largest term. Its tables grow as mini-buckets do."""

    role = Role.BOUNDS

    def __init__(self, parts: Parts, runs: list[tuple[float, float]]) -> None:
        super().__init__(parts.shared)
        self.parts, self.runs, self._random = parts, runs, random.Random(0)
        self.share, self.memory = self.parameters.cutset_bound_share, 4 * self.parameters.helper_memory

    def forecast(self) -> float:
        return 0.0 if self.runs and self.parts.largest is not None else inf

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
        self.parts, self.share = parts, 1.0

    def adjust_share(self, helped: bool) -> None:
        """No other solver gives a useful upper bound."""

    def steps(self) -> Steps:
        yield from super().steps()
        parts, parameters = self.parts, self.parameters
        quick = (entries for entries, seconds in self.runs if seconds * parameters.least_expansions < self.budget.left)
        limits = MiniBuckets(entries=max(quick, default=parameters.first_mini_bucket))
        if self._fits(self._planning()):
            yield from self._split(MiniBucketBound(parts.problem, parts.reduced, parts.order(), limits, self.settings))

    def _split(self, bound: MiniBucketBound) -> Steps:
        """A part that is small enough is solved exactly."""
        parts, shared, maximised = self.parts, self.shared, self.parts.problem.question.outer
        cutset = parts.cutset(bound.limits.entries, [1.0] * len(parts.reduced.sizes))
        if maximised and parts.summed:
            cutset = tuple(sorted(maximised, key=set(cutset).__contains__, reverse=True))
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
                parts.offer(found[0] if maximised else solved, found[1])
            else:
                stuck = float(merge(stuck, -negated))
            if expansions % (1 + len(heap) // PARTS_FOR_TOTAL) == 0:
                known = parts.best[0] if maximised else solved
                shared.bound(float(merge.reduce([known + parts.allowance, stuck, *(-each for each, _, _ in heap)])))
            yield 0.0
        if stuck == -inf and len(heap) < MOST_OPEN_PARTS:
            shared.prove(parts.exact(parts.best[0] if maximised else solved))
