"""Upper bounds from weighted mini-buckets, with a growing i-bound."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import MiniBucketBound
from bucketwise.engine.problems.problem import MiniBuckets, Problem
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.solvers.scheduler import Role, Steps, StepwiseSolver
from bucketwise.solvers.shared import SharedProblem


class GrowingMiniBuckets(StepwiseSolver[SharedProblem]):
    """Each bound is for the draft as it then is, so it gains from dead states and from better orders.

    Attributes:
        runs: For each bound so far, the most entries of a mini-bucket, and the work of one run.
    """

    role, memory = Role.BOUNDS, 1.0

    def __init__(self, shared: SharedProblem) -> None:
        super().__init__(shared)
        self.runs: list[tuple[float, float]] = []

    def forecast(self) -> float:
        if self.shared.draft.is_rough:
            return inf
        return super().forecast() if self.budget.spent else self._planning()

    def steps(self) -> Steps:
        shared, parameters, entries = self.shared, self.parameters, self.parameters.first_mini_bucket
        while self._fits(self._planning()):
            bound = MiniBucketBound(*self.order_for(entries), MiniBuckets(entries=entries), self.settings)
            if not bound.fits():
                return
            yield (seconds := bound.seconds())
            if not self._fits(seconds):
                return
            shared.bound(bound.upper({}))
            self.runs.append((entries, seconds))
            if self.is_exact(bound):
                return
            entries *= parameters.mini_bucket_growth
            yield self._planning()

    def order_for(self, entries: float) -> tuple[Problem, ReducedProblem, Sequence[int]]:
        return self.shared.problem, self.shared.draft.reduced, self.shared.draft.order.order

    def is_exact(self, bound: MiniBucketBound) -> bool:
        return bound.is_exact

    def _planning(self) -> float:
        return COSTS.mini_bucket * len(self.shared.draft.reduced.scopes)

    def _fits(self, seconds: float) -> bool:
        return seconds < self.parameters.longest_bound * self.budget.left
