"""A relaxation for many observed noisy-MAX tables that share rare parents, as with dozens of positive findings.

Each table gets one more variable, which names its strongest cause. The logarithm of 1 - exp(-s) is concave, so each
further cause adds no more than it would add to the strongest alone. That gives tables of two variables, which are exact
for up to two causes and which suit the search for best assignments.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.problems.problem import Problem
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.solvers.noisy_max.piecewise import LEAST_LOG, PiecewiseBound
from bucketwise.solvers.noisy_max.relaxation import Relaxation

MOST_ENTRIES = 1 << 22


def suits(relaxation: Relaxation) -> bool:
    """Whether there are several noisy-MAX tables, each with its child observed, and the tables stay small."""
    bounds, observed = relaxation.piecewise_bounds, relaxation.base.findings.states
    entries = sum(bound.terms.size**2 for bound in bounds)
    return len(bounds) > 1 and entries <= MOST_ENTRIES and all(role.draw in observed for role in relaxation.roles)


def by_strongest_causes(relaxation: Relaxation) -> Problem:
    """The relaxed problem. Its last variables are the new ones, in the order of the noisy-MAX tables."""
    graph, findings, question, names = relaxation.base
    sizes, scopes, tables = list(graph.sizes), list(graph.scopes), list(graph.tables)
    for bound in relaxation.piecewise_bounds:
        for scope, table in _tables(bound, len(sizes)):
            scopes.append(scope)
            tables.append(table)
        sizes.append(len(tables[-1]))
    question = question._replace(outer=(*question.outer, *range(len(graph.sizes), len(sizes))))
    graph = FactorGraph(sizes, scopes, tables, determined=graph.determined)
    return Problem(graph, replace(findings, first_auxiliary=len(sizes)), question, names)


def excess(relaxation: Relaxation, assignments: Table) -> Table:
    """For each assignment, the logarithm of its relaxed value over its true one."""
    total = np.zeros(len(assignments))
    for bound in relaxation.piecewise_bounds:
        least, rises = _rises(bound)
        taken = rises[np.arange(len(rises)), assignments[:, bound.parents]]
        strongest = taken.max(axis=1, keepdims=True)
        gains = _gains(bound, least + strongest, taken).sum(axis=1) - _gains(bound, least + strongest, strongest)[:, 0]
        total += _logarithm(bound, least + strongest[:, 0]) + gains - bound.logarithm(least + taken.sum(axis=1))
    return total


def _rises(bound: PiecewiseBound) -> tuple[float, Table]:
    """The least sum, and what each state of each parent adds to it."""
    least = bound.terms.min(axis=1, keepdims=True)
    return bound.start + float(least.sum()), bound.terms - least


def _logarithm(bound: PiecewiseBound, sums: Table) -> Table:
    """It is kept from underflowing, which only raises the bound."""
    return np.maximum(bound.logarithm(sums), LEAST_LOG)


def _gains(bound: PiecewiseBound, sums: Table, rises: Table) -> Table:
    """The logarithm of what each rise multiplies the probability by. A sum of zero has no rise."""
    with np.errstate(invalid="ignore"):
        return np.where((rises > 0) & (sums > 0), bound.logarithm(sums + rises) - bound.logarithm(sums), 0.0)


def _tables(bound: PiecewiseBound, variable: int) -> list[tuple[Scope, Table]]:
    """The new variable's states are the causes from the strongest down, and last that there is none."""
    least, rises = _rises(bound)
    causes = [(at, state) for at, size in enumerate(bound.sizes) for state in range(size) if rises[at, state] > 0]
    causes.sort(key=lambda cause: -rises[cause])
    rank = {cause: number for number, cause in enumerate(causes)}
    sums, strongest = least + np.array([*(rises[cause] for cause in causes), 0.0]), np.arange(len(causes) + 1)[:, None]
    tables: list[tuple[Scope, Table]] = []
    for at, (parent, size) in enumerate(zip(bound.parents, bound.sizes, strict=True)):
        ranks = np.array([rank.get((at, state), len(causes) + 1) for state in range(size)])
        table = np.exp(_gains(bound, sums[:, None], rises[at, :size])) * (ranks > strongest)
        for state in np.flatnonzero(ranks < len(causes)):
            table[ranks[state]] = np.arange(size) == state
        tables.append(((variable, parent), table))
    return [*tables, ((variable,), np.exp(_logarithm(bound, sums)) * (sums > 0))]
