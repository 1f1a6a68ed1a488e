"""The derivatives of the expected utility of fixed policies, from the engine's reverse pass.

A sum of utilities becomes a product with a chain of binary variables, which say whether the one utility that counts has
been passed. The chain follows the bucket tree, so it adds at most two of them to a message.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table, unflattened
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.search import quick
from bucketwise.engine.planning.buckets import bucket_tree
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.factor_graph import Scope
from bucketwise.solvers.solve import solve


class Gradient(NamedTuple):
    """Partial derivatives by the entries of each probability table, with no regard for the sums of their rows."""

    utility: list[Table]  # of the expected utility given the evidence
    magnitude: list[Table]  # of the terms that were added to give those, and so a measure of their rounding
    evidence: list[Table]  # of the logarithm of the probability of the evidence
    chances: list[Table]  # for each utility: the probability of each entry, which is the derivative by it


def gradient(problem: DecisionProblem, settings: Settings) -> Gradient:
    """For a problem without open decisions. Gains and losses take a run each, so that neither is shifted."""
    tables, order = problem.model.tables, _chain_order(problem)
    utilities = [problem.utility_tables[number] for number in order]
    whole, gains = (_run(problem, order, [u.clip(0) for u in utilities], counted, settings) for counted in (0, 1))
    evidence, gained = whole.derivatives.over(whole.value), gains.derivatives.over(whole.value)
    value, lost = gains.value.over(whole.value), np.zeros_like(gained)
    if any(table.min() < 0 for table in utilities):
        losses = _run(problem, order, [(-u).clip(0) for u in utilities], 1, settings)
        value, lost = value - losses.value.over(whole.value), losses.derivatives.over(whole.value)

    shapes = [*(table.shape for table in tables), *((2, *table.shape, 2) for table in utilities)]
    split = partial(unflattened, shapes=shapes)
    counted = {number: link[0, ..., 1] for number, link in zip(order, split(gained)[len(tables) :], strict=True)}
    return Gradient(
        split(gained - lost - value * evidence)[: len(tables)],
        split(gained + lost + abs(value) * evidence)[: len(tables)],
        split(evidence)[: len(tables)],
        [counted[number] for number in range(len(order))],
    )


def chances(problem: DecisionProblem, settings: Settings) -> list[Table]:
    """For a problem without open decisions: the probability of each entry of each utility, given the evidence."""
    findings, tables = problem.findings.copy(), problem.utility_tables
    for scope, table in zip(problem.utility_scopes, tables, strict=True):
        findings.multiply(scope, np.ones(table.shape))
    question = Question(derivatives=tuple(range(problem.first_utility, problem.first_utility + len(tables))))
    found = solve(Problem(problem.model, findings, question, problem.names), settings) if tables else None
    return unflattened(found.derivatives.over(found.value), [table.shape for table in tables]) if found else []


def _run(
    problem: DecisionProblem, order: Sequence[int], utilities: Sequence[Table], counted: int, settings: Settings
) -> Outcome:
    """The probability of the evidence, or if `counted` is 1 that times the expected sum of the utilities."""
    findings, model = problem.findings.copy(), problem.model
    first = passed = findings.auxiliary(2)
    for number, table in zip(order, utilities, strict=True):
        link = np.zeros((2, *table.shape, 2))
        link[0, ..., 0], link[0, ..., 1], link[1, ..., 1] = 1, table, 1
        findings.multiply((passed, *problem.utility_scopes[number], passed := findings.auxiliary(2)), link)
    findings.multiply((first,), np.array([1, 0]))
    findings.multiply((passed,), np.arange(2) == counted)
    start = problem.first_utility
    question = Question(derivatives=(*range(len(model.tables)), *range(start, start + len(order))))
    return solve(Problem(model, findings, question, problem.names), settings)


def _chain_order(problem: DecisionProblem) -> Scope:
    """The utilities in the order in which a depth-first walk of the bucket tree meets them."""
    tree = bucket_tree(problem.scopes, quick(problem.graph()).order)
    inputs = {message.number: message.inputs for bucket in tree.buckets for message in bucket.sent}
    found, stack = [], list(tree.rest)
    while stack:
        if (function := stack.pop()) in inputs:
            stack += inputs[function]
        elif function >= problem.first_utility:
            found.append(function - problem.first_utility)
    return tuple(found)
