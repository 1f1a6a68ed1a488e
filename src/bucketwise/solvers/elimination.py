"""Bucket elimination as a solver: it plans the shared draft, and runs that plan, once the searches have had a share."""

from __future__ import annotations

from dataclasses import replace
from math import inf, sqrt

from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.running import eliminated, most_runs
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.planner import Draft, completed, draft_seconds, polished
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Arithmetic
from bucketwise.solvers.scheduler import Solver
from bucketwise.solvers.shared import SharedProblem

# A count's rounded run is made beside the searches if it takes no more than this fraction of the memory.
SPARE_MEMORY = 0.05


class Elimination(Solver[SharedProblem]):
    """Its steps are to polish a rough draft, to plan it, and to run the plan.

    Each but the first is forecast as the whole run, since it is of no use without the run. A count takes one more step:
    only its rounded value tells how many runs must follow.
    """

    def __init__(self, shared: SharedProblem, order_gain: float = inf, **limits: float) -> None:
        """It plans no draft that needs over `order_gain` times the time limit. Infinity means that it has no rival."""
        super().__init__(shared, **({"seconds": inf} | limits))
        self.order_gain = order_gain
        self._plan: Plan | None = None
        self._rounded: Scaled | None = None
        self._residues = 0.0  # the forecast of the runs that follow the rounded one

    def forecast(self) -> float:
        shared, budget = self.shared, self.budget
        if shared.refusal:
            return inf
        if self.order_gain == inf:
            return 0.0
        if shared.draft.is_rough:
            return COSTS.planned_table * len(shared.draft.reduced.scopes)
        seconds = draft_seconds(shared.problem.question, shared.draft, self.settings)
        if not self._is_planned():
            return seconds if seconds <= self.order_gain * budget.limit else inf
        if self._rounded is not None:
            seconds = self._residues
        fits = seconds <= budget.limit and self.parameters.forecast_margin * seconds <= budget.seconds_left
        return seconds if fits else inf

    def due(self) -> float:
        """Work spent on planning does not delay its turn. With a deadline, it is due while the run can still end."""
        seconds, parameters, budget = self.forecast(), self.parameters, self.budget
        problem, is_best = self.shared.problem, self.shared.problem.question.best
        # A formula with weights often spells out a network, which simplifying recovers. The counter suits the others.
        if self.shared.draft.is_rough and problem.model.clauses and problem.question.is_projected:
            return seconds / parameters.projected_polishing_share
        if self.shared.draft.is_rough and (is_best or (problem.model.clauses and not problem.findings.tables)):
            return seconds / parameters.polishing_share
        little = parameters.quick_maximum if is_best else parameters.quick_sum
        whole = seconds * self._runs()
        due = whole / (parameters.elimination_share if whole > little else parameters.quick_elimination_share)
        if seconds == inf or not budget.has_deadline or self.shared.draft.is_rough:
            return due
        if not self._is_planned():
            return min(due, parameters.last_call * budget.limit) if seconds < 2 * budget.seconds_left else due
        is_last_call = parameters.forecast_margin * seconds > budget.seconds_left - 3 * parameters.longest_turn
        return -inf if is_last_call else due

    def is_final(self) -> bool:
        return self._is_planned() and not self._rounds_first()

    def may_take_over(self) -> bool:
        return self.forecast() < inf and not self.shared.draft.is_rough

    def step(self, work: float) -> None:
        shared, problem = self.shared, self.shared.problem
        if shared.draft.is_rough:
            shared.draft = polished(problem, shared.draft, self.settings)
        elif not self._is_planned():
            if isinstance(found := completed(problem, shared.draft, self.settings), Refusal):
                shared.refusal = found
            else:
                shared.draft, self._plan = Draft(found.reduced, found.order, found), found
        elif self._rounds_first():
            from bucketwise.engine.execution.integers import residues_forecast, rounded_value

            assert self._plan
            self._rounded = rounded_value(problem, self._plan, replace(self.settings, progress=False))
            self._residues = residues_forecast(self._plan, self._rounded, self.settings).estimated_seconds
        else:
            assert self._plan
            shared.prove(eliminated(problem, self._plan, self.settings, self._rounded))

    def _runs(self) -> float:
        """Until a count is rounded, a guess at its runs: the geometric mean of the fewest and the most it can need."""
        problem, plan = self.shared.problem, self.shared.draft.plan
        if self._rounded is not None or self.shared.draft.is_rough:
            return 1.0
        return sqrt(most_runs(problem, plan))

    def _is_planned(self) -> bool:
        return self._plan is not None and self._plan is self.shared.draft.plan

    def _rounds_first(self) -> bool:
        is_count = self.shared.problem.question.arithmetic is Arithmetic.INTEGERS
        has_room = self._plan is not None and self._plan.forecast.peak_bytes <= SPARE_MEMORY * self.budget.memory
        return is_count and self._rounded is None and has_room and self.order_gain < inf
