"""Guaranteed bounds on the maximum expected utility, for a diagram that is too wide."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bucketwise.algebra.results import Result
from bucketwise.decisions.solutions import Solution
from bucketwise.decisions.solvers import Incumbent, StrategyBracket, brackets
from bucketwise.decisions.strategies import Choice
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.errors import TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.queries.common import unrolled
from bucketwise.queries.decisions.asking import Stated, build_problem, check_rows
from bucketwise.queries.decisions.meu import later, solution_of
from bucketwise.queries.decisions.policies import policies_of
from bucketwise.solvers.scheduler import Bracket


@dataclass(frozen=True)
class StrategyInterval(Result):
    """The maximum expected utility lies within these bounds. Under a risk tolerance, the best certain equivalent does.

    Attributes:
        exact: Whether the answer is proved, so that the bounds are equal.
        policies: By decision, in a form that `expected_utility` takes. They earn at least `meu_lower`. Until the answer
            is exact, each is a short list of rules; then it is a `Policy`. So it always is in a long POMDP.
        evaluated: Whether the policies earn exactly `meu_lower`. It is false while that value is out of reach too.
        seconds: Since the search began.
    """

    meu_lower: float
    meu_upper: float
    exact: bool
    policies: dict[str, Any] = field(repr=False)
    evaluated: bool
    seconds: float


def meu_bounds(
    diagram: Any, evidence: Evidence, options: Options, risk_tolerance: float | None = None
) -> Iterator[StrategyInterval]:
    """What `bounds` gives for the task "meu"."""
    diagram = unrolled(diagram)
    return _intervals(build_problem(diagram, evidence, True, risk_tolerance), resolve_options(diagram, options))


def _intervals(stated: Stated, settings: Settings) -> Iterator[StrategyInterval]:
    diagram, problem = stated
    with suppress(TooLarge):
        check_rows(stated, settings.within(limit=min(1, settings.budget.limit / 4)))
    if diagram.recall == "unstated" and problem.forgotten():
        # Only the exact policies can show that the two readings agree.
        solution = solution_of(stated, settings)
        yield strategy_interval(
            diagram, settings, Bracket(solution.value, solution.value, Incumbent({}, True)), solution
        )
        return
    for bracket, proved in brackets(problem, settings):
        yield strategy_interval(diagram, settings, bracket, proved)


def strategy_interval(
    diagram: InfluenceDiagram, settings: Settings, bracket: StrategyBracket, solution: Solution | None = None
) -> StrategyInterval:
    policies: dict[str, Any]
    if strategy := solution or (bracket.incumbent if isinstance(bracket.incumbent, Solution) else None):
        policies, evaluated = policies_of(diagram, strategy, later(settings).restarted()), True
    else:
        choices, evaluated = bracket.incumbent or Incumbent({}, False)
        numbers = filter(choices.__contains__, diagram.indices(diagram.decision_order))
        policies = {diagram.names[number]: _rules(diagram, number, choices[number].trimmed()) for number in numbers}
    exact = solution is not None
    return StrategyInterval(bracket.lower, bracket.upper, exact, policies, evaluated, settings.budget.elapsed)


def _rules(diagram: InfluenceDiagram, decision: int, choice: Choice) -> list[dict[str, Any]]:
    names, options = [diagram.names[number] for number in choice.observed], diagram.variables[decision].states
    rows = itertools.product(*(diagram.variables[number].states for number in choice.observed))
    return [
        {"when": dict(zip(names, states, strict=True)), "choose": options[taken]}
        for states, taken in zip(rows, choice.options.ravel().tolist(), strict=True)
    ]
