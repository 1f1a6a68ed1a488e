"""Dual decomposition as a bound that rules out slices before they run."""

from __future__ import annotations

from bucketwise._native.search import DualDecomposition
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.problems.problem import SUM, Arithmetic, Problem
from bucketwise.engine.problems.reduced import ReducedProblem


def decomposed(problem: Problem, reduced: ReducedProblem) -> DualDecomposition:
    scores = problem.question.arithmetic is Arithmetic.SCORES
    dual = DualDecomposition(reduced.sizes, reduced.scopes, reduced.tables(problem), scores)
    for variable, state in reduced.states(problem).items():
        dual.assign(variable, state)
    return dual


def sweep_seconds(problem: Problem, reduced: ReducedProblem) -> float:
    tables = reduced.tables(problem)
    return sum(table.ndim * (table.size * COSTS.swept_entry + COSTS.swept_axis) for table in tables) + 5e-6


def only_maximises(problem: Problem, reduced: ReducedProblem) -> bool:
    """Whether all that matters is the one best assignment of all variables."""
    return problem.question.best == 1 and not reduced.keep and not reduced.eliminated_by(SUM)
