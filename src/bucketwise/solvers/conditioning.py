"""Bounds on a sum, or on a maximum of sums that are too wide for the search for best assignments.

Upper bounds come from mini-buckets of growing size, and then from cutset conditioning on the part that weighs most.
Lower bounds come from solving exactly with a cutset fixed at the incumbent, the assignment of the largest known term.
"""

from __future__ import annotations

import heapq
import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from math import inf, log
from time import monotonic

import numpy as np

from bucketwise._native.planning import Tree
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import FIRST_ENTRIES, Ladder, MiniBucketBound, rounding_allowance
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.orders import first_order, improved
from bucketwise.engine.planning.planner import completed, drafted
from bucketwise.engine.problems.problem import MAX, MiniBuckets, Problem
from bucketwise.engine.problems.reduced import OUTER, ReducedProblem, select
from bucketwise.errors import TooLarge
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.solvers.branch_and_bound import Maximizer
from bucketwise.solvers.scheduler import Bracket

# The exact answer is planned once it looks no more than this many times as costly as all that has been done.
EXACT_WITHIN = 3
BYTES_FOR_ENTRY = 32  # of the largest message, with the others that are alive beside it
# It is run if it is forecast to take this share of the time that is left, or less. A lower bound may take less.
EXACT_SHARE, LOWER_BOUND_SHARE = 0.7, 0.2
# Conditioning uses mini-buckets small enough for this many bounds in the time that is left.
LEAST_EXPANSIONS = 24
# The share of conditioning's time that goes to lower bounds, and of each of those that goes to the incumbent.
LOWER_SHARE, INCUMBENT_SHARE = 0.3, 0.3
INCUMBENT_TURN_SECONDS = 0.05
MOST_OPEN = 1 << 18


class Conditioning:
    """It works on the simplified problem, restated as a model of its own, so that any part of it is a query."""

    def __init__(self, problem: Problem, simplified: ReducedProblem, settings: Settings) -> None:
        assert simplified.base
        self.settings, self.began, self.live = settings, monotonic(), simplified.live
        levels, operators = simplified.levels, simplified.operators
        sizes = [size if level >= 0 else 1 for size, level in zip(simplified.sizes, levels, strict=True)]
        self.maximised = tuple(variable for variable, level in enumerate(levels) if level == OUTER)
        self.summed = [variable for variable, level in enumerate(levels) if level >= 0 and operators[level] is not MAX]
        model = FactorGraph(sizes, simplified.base.scopes, simplified.base.tables)
        question = problem.question._replace(outer=self.maximised)
        self.problem = Problem(model, Findings(len(sizes)), question, problem.names)
        self.reduced = select(self.problem)
        self.allowance = rounding_allowance(self.problem, self.reduced)
        self.random = random.Random(0)

        self.best = Bracket(-inf, inf)
        self.reached = -inf  # the best lower bound, without the allowance for rounding
        terms = self.problem._replace(question=question._replace(outer=range(len(sizes)), best=1))
        self.terms = Maximizer(terms, select(terms), replace(settings, client=None))

    def brackets(self) -> Iterator[Bracket]:
        for _ in self._steps():
            yield self.best

    def _steps(self) -> Iterator[None]:
        """Yields whenever `best` may have changed."""
        self._improve_incumbent(0)
        yield
        # Half of the time may go to a first assignment, since without one there is no lower bound.
        while self.terms.bracket.states is None and not self.terms.outcome and self._spent() < self._left():
            self._improve_incumbent(INCUMBENT_TURN_SECONDS)
            yield

        graph, ladder = self.reduced.graph(), Ladder(self.problem, self.settings)
        self.order = first_order(graph, self.problem.names, self.settings)
        while not self._exact_is_near() and ladder.next_seconds(self.reduced) < self._left() / 3:
            entries = ladder.entries
            self._upper(ladder.climb(self.reduced, self.order.order))
            yield
            self._improve_lower(entries)
            yield

        with suppress(TooLarge):
            found = self._solve({}, EXACT_SHARE)
            states = self._restored(self._states(found, {})) if found.possible else None
            self.best = Bracket(found.log, found.log, states, exact=True)
        yield
        self.order = improved(graph, self.order, replace(self.settings, time_limit=self._left() / 3))
        for entries, seconds in reversed(ladder.rungs):
            bound = self._mini_buckets(entries)
            self._upper(bound.upper({}) if seconds < self._left() / 3 else inf)
            yield
            if seconds * LEAST_EXPANSIONS < self._left():
                yield from self._condition(bound)
                return
        if COSTS.mini_bucket * len(self.reduced.scopes) < self._left() / 3:
            yield from self._condition(self._mini_buckets(FIRST_ENTRIES))

    def _exact_is_near(self) -> bool:
        """Slices could take far longer than the order's work suggests, so the order must fit the memory as it is."""
        fits = self.order.largest * BYTES_FOR_ENTRY <= self.settings.memory
        return fits and self.order.work * COSTS.entry <= EXACT_WITHIN * self._spent()

    def _improve_incumbent(self, seconds: float) -> None:
        """A sum is at least its largest term, and at most that times the number of terms."""
        if not (self.terms.outcome or self.terms.is_exhausted):
            self.terms.improve(min(seconds, self._left()))
        largest, terms = self.terms.bracket, sum(log(self.reduced.sizes[variable]) for variable in self.summed)
        self._upper(largest.upper + terms * (1 + 1e-12) + self.allowance)
        if largest.states is not None:
            self._lower(largest.lower, largest.states)

    def _improve_lower(self, entries: float) -> None:
        """Answer the question with a cutset fixed at the incumbent."""
        began = monotonic()
        if (incumbent := self.terms.bracket.states) is not None:
            cutset = self._tree().cutset(entries, [self.random.lognormvariate(0, 0.5) for _ in self.reduced.sizes])
            fixed = {variable: incumbent[variable] for variable in cutset}
            with suppress(TooLarge):
                found = self._solve(fixed, LOWER_BOUND_SHARE)
                self._lower(found.log, self._states(found, fixed))
        self._improve_incumbent(INCUMBENT_SHARE * (monotonic() - began))

    def _condition(self, bound: MiniBucketBound) -> Iterator[None]:
        """Split the part with the highest bound on its next variable. A part that is small enough is solved exactly."""
        cutset = self._tree().cutset(bound.limits.entries, [1.0] * len(self.reduced.sizes))
        maximises = bool(self.maximised)
        if maximises and self.summed:
            chosen = set(cutset)
            cutset = sorted(self.maximised, key=lambda variable: variable not in chosen)
        merge = np.maximum if maximises else np.logaddexp
        tickets = count()
        parts: list[tuple[float, int, tuple[int, ...]]] = [(-self.best.upper, next(tickets), ())]
        solved = stuck = -inf  # the value of the parts that are solved, and the bound of those that cannot be
        started, lowering, totalled = monotonic(), 0.0, 0.0
        while parts and len(parts) < MOST_OPEN and not (maximises and -parts[0][0] < self.best.lower):
            negated, _, start = heapq.heappop(parts)
            fixed = dict(zip(cutset, start, strict=False))
            if len(start) == len(cutset):
                try:
                    found = self._solve(fixed, EXACT_SHARE)
                    solved = float(merge(solved, found.log))
                    self._lower(found.log if maximises else solved, self._states(found, fixed))
                except TooLarge:
                    stuck = float(merge(stuck, -negated))
            else:
                for state in range(self.reduced.sizes[variable := cutset[len(start)]]):
                    below = min(-negated, bound.upper({**fixed, variable: state}))
                    if below > -inf:
                        heapq.heappush(parts, (-below, -next(tickets), (*start, state)))
            if monotonic() - totalled > len(parts) * 2e-6:
                self._upper(float(merge.reduce([solved + self.allowance, stuck, *(-each for each, _, _ in parts)])))
                totalled = monotonic()
            if lowering < LOWER_SHARE * ((now := monotonic()) - started):
                self._improve_lower(bound.limits.entries)
                lowering += monotonic() - now
            yield
        if stuck == -inf and len(parts) < MOST_OPEN:
            value = self.reached if maximises else solved
            self.best = self.best._replace(lower=value, upper=value, exact=True)
            yield

    def _solve(self, fixed: Mapping[int, int], share: float) -> Outcome:
        """The exact outcome with some variables fixed, or `TooLarge` if it needs more than a share of the time left."""
        self.settings.check_deadline()
        part = self.problem._replace(findings=Findings(len(self.reduced.sizes), dict(fixed)))
        settings = replace(self.settings, time_limit=share * max(self._left(), 1e-3))
        plan = completed(part, drafted(part, settings), settings)
        return execute(part, plan, settings, lambda _: settings.check_deadline())

    def _states(self, outcome: Outcome, fixed: Mapping[int, int]) -> list[int]:
        row = outcome.assignments[0].tolist() if outcome.assignments.size else [0] * len(self.reduced.sizes)
        return [fixed.get(variable, max(state, 0)) for variable, state in enumerate(row)]

    def _mini_buckets(self, entries: float) -> MiniBucketBound:
        return MiniBucketBound(
            self.problem, self.reduced, self.order.order, MiniBuckets(entries=entries), self.settings
        )

    def _tree(self) -> Tree:
        reduced = self.reduced
        return Tree(reduced.sizes, reduced.scopes, self.order.order, reduced.levels, reduced.operators, ())

    def _lower(self, value: float, states: list[int]) -> None:
        if value > self.reached:
            self.reached = value
            self.best = self.best._replace(lower=value - self.allowance, states=self._restored(states))

    def _upper(self, value: float) -> None:
        if value < self.best.upper:
            self.best = self.best._replace(upper=value, exact=value == -inf)

    def _restored(self, states: list[int]) -> list[int]:
        live = self.live
        return [live[variable][state] if variable in live else state for variable, state in enumerate(states)]

    def _spent(self) -> float:
        return monotonic() - self.began

    def _left(self) -> float:
        return max(self.settings.seconds_left, 1e-6)
