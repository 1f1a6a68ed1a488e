"""What the solvers of a sum or a maximum know together: the bracket, the reduced problem, its order and dead states."""

from __future__ import annotations

from math import inf, log
from typing import TypeAlias

from bucketwise.algebra.scaled import ZERO, Scaled
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.planner import Draft
from bucketwise.engine.problems.problem import Arithmetic, Problem
from bucketwise.solvers.scheduler import Bracket, Shared

# A state for each variable, of which those of the maximised and the observed ones are valid.
States: TypeAlias = list[int]

# A logarithm is reported this much lower, for each unit of its size, so that rounding cannot put it above the truth.
MARGIN = 1e-11
PLANNED_TABLE_BYTES = 4000  # for each table beside its entries, while a problem is simplified, ordered and lowered


class SharedProblem(Shared[States, Outcome]):
    """
    Attributes:
        reduced: The problem as the searches take it. It never changes.
        live: For the variables of `reduced` that have dead states, those that may still hold a best assignment.
        draft: What is left to eliminate, with the best order so far and, once there is one, its plan.
        refusal: Of the draft as it is, if it has no plan within the limits.
    """

    def __init__(self, problem: Problem, draft: Draft, settings: Settings, seed: int = 0) -> None:
        super().__init__(settings, problem.log_ceiling())
        self.seed = seed  # of its draws
        self.problem, self.reduced, self.draft = problem, draft.reduced, draft
        self.held = PLANNED_TABLE_BYTES * len(draft.reduced.scopes)
        self.live: dict[int, list[int]] = {}
        self.refusal: Refusal | None = None

    def offer(self, lower: float, incumbent: States | None = None) -> None:
        if lower > self.bracket.lower:
            super().offer(lower, self._with_observed(incumbent))

    def bound(self, upper: float) -> None:
        if upper > -inf:
            return super().bound(upper)
        zeros = {Arithmetic.SCORES: -inf, Arithmetic.INTEGERS: 0, Arithmetic.WEIGHTS: ZERO}
        self.prove(Outcome(zeros[self.problem.question.arithmetic]))

    def prove(self, outcome: Outcome) -> None:
        value = (log(outcome.value) if outcome.value else -inf) if isinstance(outcome.value, int) else outcome.log
        value += self.problem.question.log_factor
        states = outcome.assignments[0].tolist() if outcome.possible and outcome.assignments.size else None
        self.answer, self.bracket = outcome, Bracket(value, value, self._with_observed(states), exact=True)

    def outcome_of(self, value: float) -> Outcome:
        """The outcome that has this natural logarithm, or this score."""
        return Outcome(value if self.problem.question.arithmetic is Arithmetic.SCORES else Scaled.exp(value))

    def describe(self, bracket: Bracket[States]) -> str:
        if self.problem.question.arithmetic is Arithmetic.SCORES:
            return f"{0.0 - bracket.upper:.12g} <= cost <= {0.0 - bracket.lower:.12g}"
        return f"{bracket.lower / log(10):.10g} <= log10 <= {bracket.upper / log(10):.10g}"

    def _with_observed(self, states: States | None) -> States | None:
        observed = self.problem.findings.states
        return states and [observed.get(variable, max(state, 0)) for variable, state in enumerate(states)]


def rounded_down(logarithm: float) -> float:
    return logarithm - MARGIN * (1 + abs(logarithm))


def rounded_up(logarithm: float) -> float:
    return -rounded_down(-logarithm)
