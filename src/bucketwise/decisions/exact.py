"""One backward pass over the decisions, each of which knows what the problem says it does."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from bucketwise.decisions.expectations import (
    EXPONENTIAL_ROUNDING,
    TIE,
    Expectations,
    OptionValues,
    StagedOutcome,
    averaged,
    best_option,
    expectations_of,
    run_stages,
)
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.stages import StagedPlan, staged_plan
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.native import NativeExecutor
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.progress import Report
from bucketwise.engine.execution.running import eliminated
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, Refusal, granted, in_turn
from bucketwise.engine.planning.planner import planned
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question


class ExpectedUtility(NamedTuple):
    """Elim-meu-id, as a `BucketRule`."""

    problem: DecisionProblem

    def shape(self) -> Hashable:
        return self.problem.shape()

    def plan(self, settings: Settings) -> Plan | Refusal:
        return staged_plan(self.problem, settings)

    def run(
        self, plan: StagedPlan, executor: NativeExecutor, conditioned: Mapping[int, int], report: Report | None
    ) -> Outcome:
        return run_stages(self.problem, plan, executor, conditioned, report)

    def merged(self, one: StagedOutcome, other: StagedOutcome, maximises: bool) -> Outcome:
        return best_option(one, other) if maximises else averaged(one, other)


def engine_problem(problem: DecisionProblem) -> Problem:
    question = Question(arithmetic=problem.arithmetic, rule=ExpectedUtility(problem))
    return Problem(problem.model, problem.findings, question, problem.names)


def expectations(problem: DecisionProblem, settings: Settings) -> Expectations:
    """The best expected utility and that of each option, or `ImpossibleEvidence`, or `TooLarge`."""
    return granted(attempted(problem, settings), settings)


def attempted(problem: DecisionProblem, settings: Settings) -> Expectations | Refusal:
    """`expectations`, unless no plan is within the limits."""
    settings.budget.spend(COSTS.staged_query)
    chosen = planned(asked := engine_problem(problem), settings)
    if not isinstance(chosen, Refusal):
        assert isinstance(chosen, StagedPlan)
        return expectations_of(problem, chosen, eliminated(asked, chosen, settings))
    if _cost_by_option(problem, settings) is None:
        return chosen
    rest, *options = (expectations(part, settings).value for part in _by_option(problem))
    own = OptionValues(problem.decisions, np.array(options), margin(problem, 0))
    return Expectations(rest + max(options), {stage.time: stage for stage in problem.stages()}, {0: own})


def cost_of(problem: DecisionProblem, settings: Settings) -> Forecast | Refusal:
    chosen = planned(engine_problem(problem), settings)
    return (_cost_by_option(problem, settings) or chosen) if isinstance(chosen, Refusal) else chosen.forecast


def _by_option(problem: DecisionProblem) -> Iterator[DecisionProblem]:
    """Solve a diagram whose one decision observes nothing: the part that it cannot change, and then each option.

    Conditioning on the decision makes all chance variables outermost, so that any of them can be sliced.
    """
    (decision,), findings, (stage, start) = problem.decisions, problem.findings, problem.stages()
    for option, utilities in ((0, start.utilities), *((at, stage.utilities) for at in range(problem.sizes[decision]))):
        taken = replace(findings, states=findings.states | {decision: option})
        part = replace(problem, findings=taken, decisions=(), seen=(0,) * len(problem.seen), arcs=None)
        yield part.with_utilities(table - problem.first_utility for table in utilities)


def _cost_by_option(problem: DecisionProblem, settings: Settings) -> Forecast | None:
    """The cost of `_by_option`, if that applies and fits."""
    if len(problem.decisions) != 1 or len(next(problem.stages()).kept) != 1:
        return None
    rest, each = (cost_of(part, settings) for part in islice(_by_option(problem), 2))
    if isinstance(rest, Refusal) or isinstance(each, Refusal):
        return None
    cost = in_turn([rest, *[each] * problem.sizes[problem.decisions[0]]], settings)
    return cost if cost.fits else None


def margin(problem: DecisionProblem, value: float) -> float:
    """How much higher another value must be to count as better, and not as a rounding error."""
    exponential = EXPONENTIAL_ROUNDING * problem.risk_tolerance if problem.multiplied else 0.0
    return TIE * (abs(value) + problem.stake) + exponential
