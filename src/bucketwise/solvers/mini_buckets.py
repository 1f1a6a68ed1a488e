"""Upper bounds from weighted mini-buckets, with a growing i-bound."""

from __future__ import annotations

from math import inf

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import MiniBucketBound
from bucketwise.engine.problems.problem import MiniBuckets
from bucketwise.solvers.scheduler import Role, Steps, StepwiseSolver
from bucketwise.solvers.shared import SharedProblem

PLAN_TABLE_BYTES = 2000  # of the buckets and the steps of a mini-bucket plan, for each table


class GrowingMiniBuckets(StepwiseSolver[SharedProblem]):
    """Each bound is for the draft as it then is, so it gains from dead states and from better orders.

    Attributes:
        runs: For each bound so far, the most entries of a mini-bucket, and the work of one run.
    """

    role, memory = Role.BOUNDS, 1.0

    def __init__(self, shared: SharedProblem, is_spare: bool = False) -> None:
        """With `is_spare`, another solver bounds the value too, so this one begins only if its plan fits the memory."""
        super().__init__(shared)
        self.share, self.is_spare = self.parameters.mini_bucket_share, is_spare
        self.runs: list[tuple[float, float]] = []

    def forecast(self) -> float:
        if self.shared.draft.is_rough:
            return inf
        return super().forecast() if self.budget.spent else self._planning()

    def steps(self) -> Steps:
        shared, parameters, entries = self.shared, self.parameters, self.parameters.first_mini_bucket
        if self.is_spare and PLAN_TABLE_BYTES * len(shared.draft.reduced.scopes) > self.budget.memory:
            return
        while self._fits(self._planning()):
            reduced, order = shared.draft[:2]
            bound = MiniBucketBound(shared.problem, reduced, order.order, MiniBuckets(entries=entries), self.settings)
            if not bound.fits():
                return
            yield (seconds := bound.seconds())
            if not self._fits(seconds):
                return
            upper = bound.upper({})
            self.adjust_share(helped=upper < shared.bracket.upper)
            shared.bound(upper)
            self.runs.append((entries, seconds))
            if bound.is_exact:
                return
            entries *= parameters.mini_bucket_growth
            yield self._planning()

    def adjust_share(self, helped: bool) -> None:
        self.share = self.parameters.mini_bucket_share if helped else self.parameters.unhelpful_mini_bucket_share

    def _planning(self) -> float:
        return COSTS.mini_bucket * len(self.shared.draft.reduced.scopes)

    def _fits(self, seconds: float) -> bool:
        return seconds < self.parameters.longest_bound * self.budget.left
