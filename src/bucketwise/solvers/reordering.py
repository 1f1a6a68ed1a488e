"""Two solvers that make elimination cheaper while a search runs: by dropping dead states, and by better orders."""

from __future__ import annotations

from math import inf

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.ordering.search import search
from bucketwise.engine.planning.planner import draft_seconds, ordered, simplified
from bucketwise.solvers.scheduler import Role, Solver
from bucketwise.solvers.shared import SharedProblem


class Narrowing(Solver[SharedProblem]):
    """Simplifies the problem to the states that a search has left, which becomes the draft if it is no worse."""

    role = Role.ASSISTS

    def __init__(self, shared: SharedProblem) -> None:
        super().__init__(shared)
        self.share, reduced = self.parameters.narrowing_share, shared.reduced
        # States are counted beyond one for each variable.
        self._all = sum(size - 1 for size, level in zip(reduced.sizes, reduced.levels, strict=True) if level >= 0)
        self._in_draft = self._left = self._all
        self._counted = shared.live

    def forecast(self) -> float:
        shared = self.shared
        if shared.live is not self._counted:
            self._counted = shared.live
            self._left = self._all - sum(shared.reduced.sizes[v] - len(states) for v, states in shared.live.items())
        if self._left >= (1 - self.parameters.worth_narrowing) * self._in_draft:
            return inf
        return COSTS.planned_table * len(shared.reduced.scopes) + self.parameters.direct_maximum

    def step(self, work: float) -> None:
        shared, before = self.shared, self.shared.draft
        self._in_draft = self._left
        reduced = simplified(shared.problem, shared.reduced, self.settings, shared.live)
        draft = ordered(shared.problem, reduced, self.settings)
        # The new order is only a greedy one, so it may be 4 times worse; but it must beat a finished plan clearly.
        if draft.order.work < (0.5 if before.plan else 4) * before.order.work:
            shared.draft, shared.refusal = draft, None


class Reordering(Solver[SharedProblem]):
    """Searches for a better order, in rounds that double while they gain much."""

    role = Role.ASSISTS

    def __init__(self, shared: SharedProblem, **limits: float) -> None:
        super().__init__(shared, **limits)
        self.share, self._reduced, self._round = self.parameters.reordering_share, shared.reduced, 0.0

    def accepts(self) -> bool:
        return self.settings.order is None

    def forecast(self) -> float:
        """Infinite if even a far better order would be out of reach, or if this search has cost as much as the run."""
        shared, parameters = self.shared, self.parameters
        seconds = draft_seconds(shared.problem.question, shared.draft, self.settings)
        reach = parameters.most_order_gain * min(self.budget.limit, 100 * shared.settings.budget.spent)
        if shared.draft.plan or shared.draft.is_rough or shared.refusal or not self.budget.spent <= seconds <= reach:
            return inf
        first = min(parameters.first_reordering * seconds, parameters.longest_turn)
        return min(max(self._round, first), self.budget.limit / 4)

    def step(self, work: float) -> None:
        shared, effort = self.shared, self.forecast()
        reduced, before = shared.draft[:2]
        budget = self.budget.part(seconds=self.budget.seconds_left / 4)
        order = search(reduced.graph(), before, lambda _: effort, self.settings.threads, budget)
        shared.draft = shared.draft._replace(order=order)
        if reduced is not self._reduced:
            self._reduced, self.share = reduced, self.parameters.reordering_share
        if order.work <= before.work / 2:
            self._round = 2 * effort
        else:
            self._round, self.share = effort, self.share / 2
