"""The least total of a cost network."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from bucketwise.algebra.tabular import Sheet, Tabular, assignment_sheet
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.problem import Arithmetic, Problem, Question
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.base import labelled
from bucketwise.models.costs import CostNetwork, reach
from bucketwise.models.evidence import Evidence, pieces
from bucketwise.queries.common import hard_findings, require, solved

EXACT = 2.0**50


@dataclass(frozen=True, repr=False)
class Optimum(Tabular):
    """The best assignment of a cost network.

    Attributes:
        cost: Of the whole assignment, observed variables included. It is an `int` if the costs are whole.
        assignment: `{variable: state}`, without the observed variables.
        maximum: Minus the cost, where the model's file asks for a maximum. Otherwise None.
    """

    cost: int | float
    assignment: dict[str, str]
    maximum: int | float | None = None

    def sheet(self) -> Sheet:
        title = f"cost = {self.cost}" if self.maximum is None else f"maximum = {self.maximum}"
        return assignment_sheet(self.assignment, title)


def optimize(model: CostNetwork, evidence: Evidence = None, **options: Unpack[Options]) -> Optimum:
    """The least total cost, and an assignment that has it, by Elim-opt or by search.

    Args:
        model: A cost network, such as a WCSP, CFN or MaxSAT file gives.
        evidence: States, lists of states and further constraints that must hold. It takes no likelihoods.
        options: See `Options`.

    Returns:
        An `Optimum`: the `cost` and the `assignment`.

    Raises:
        ImpossibleEvidence: Every assignment is forbidden.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit. A search leaves an `interval`.

    >>> from bucketwise import Factor, Variable
    >>> day, room = Variable("Day", ["Mon", "Tue"]), Variable("Room", ["hall", "lab"])
    >>> best = optimize(CostNetwork([Factor([day], [2, 0]), Factor([day, room], [[1, 4], [7, 5]])]))
    >>> best.cost, best.assignment
    (3, {'Day': 'Mon', 'Room': 'hall'})
    """
    given = pieces(evidence)
    problem, settings = optimum_problem(model, given), resolve_options(model, options)
    outcome = solved(model, problem, settings)
    if not outcome.possible:
        raise ImpossibleEvidence("there is no solution: every assignment is forbidden")
    observed, row = problem.findings.states, outcome.assignments[0].tolist()
    states = [observed.get(number, row[number]) for number in range(len(model.sizes))]
    if is_rounded := may_round(model, outcome.value):
        from bucketwise.algebra.semirings import MIN_SUM
        from bucketwise.queries.elimination import compiled

        exact = compiled(model, MIN_SUM, given, settings).assignment()
        states = [
            v.index(exact[v.name]) if v.name in exact else s for v, s in zip(model.variables, states, strict=True)
        ]
    cost = model.total(states) if is_rounded or not model.is_whole else -int(outcome.value)
    if cost >= model.upper_bound:
        raise ImpossibleEvidence(f"there is no solution below the upper bound of {model.upper_bound}")
    return Optimum(
        cost, labelled(model, problem.question.outer, states, observed), 0 - cost if model.maximizes else None
    )


def may_round(model: CostNetwork, score: float) -> bool:
    """Whether doubles may have mistaken the order of two whole totals.

    A partial sum that has rounded is above the optimum for good, unless negative costs can bring it back.
    """
    gains = [np.maximum(table, 0) for table in model.factor_graph.tables] if model.has_gains else []
    return abs(score) + 2 * reach(gains) >= EXACT and model.is_whole


def optimum_problem(model: CostNetwork, evidence: Evidence = None, best: int = 1) -> Problem:
    """Maximise the negated costs. The value takes no account of `model.upper_bound`."""
    require(model, CostNetwork, "a cost network")
    question = Question(outer=range(len(model.sizes)), best=best, arithmetic=Arithmetic.SCORES)
    return Problem(
        model.factor_graph, hard_findings(model, evidence, len(model.factor_graph.sizes)), question, model.names
    )
