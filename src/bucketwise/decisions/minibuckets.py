"""An upper bound on the maximum expected utility by mini-buckets, and a small strategy from the same pass.

Each decision is granted the hidden causes of all that it observes. Children are then eliminated before their parents,
no probability message arises, and the expectation of a sum of utilities is taken term by term. A term that would grow
too large sheds a variable: with g(x) the mean of f(x, y) over y, f is at most g(x) + max_x (f(x, y) - g(x)), with
equality where f is a sum. The variable that loses least goes. That depends on the numbers, so there is no program.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf, prod
from typing import NamedTuple

import numpy as np

from bucketwise._native.planning import Partitioner
from bucketwise.algebra.factors import Table, align
from bucketwise.decisions.exact import attempted
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.strategies import Choice, Choices, first_effects, following
from bucketwise.engine.budget import Budget
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.models.factor_graph import Scope

MOST_ROWS = 32  # of a policy, so that it can be printed
MOST_MINI_BUCKETS = 8  # for one chance variable; further terms are bounded by terms without it
ROUNDING = 1e-13  # of the bound, as a share of the largest utilities


class Term(NamedTuple):
    scope: Scope
    table: Table

    def mean(self, keep: Sequence[int]) -> Table:
        """Averaged over all other variables, and ready to broadcast over `keep`."""
        axes = tuple(axis for axis, variable in enumerate(self.scope) if variable not in keep)
        return align(np.asarray(self.table.mean(axes)), [v for v in self.scope if v in keep], keep)


def upper_bound(problem: DecisionProblem, entries: float, settings: Settings) -> tuple[float, Choices]:
    """The bound with terms of up to `entries`, and policies that are good by the values that it gives the options.

    It holds under any recall and any risk tolerance, since a certain equivalent is never above the mean.
    """
    buckets, tables, choices = _Buckets(problem, entries, settings.budget), problem.model.children, Choices()
    first, times = first_effects(problem), {decision: time for time, decision in enumerate(problem.decisions)}
    weighed = {variable for table in problem.evidence_tables for variable in problem.scopes[table]}
    for table in reversed(problem.tables_in_order):
        if tables[table] in weighed:
            weighed.update(problem.scopes[table])
    # Each step is (place in time, variable, its table). The causes of the evidence are left for the end.
    steps = [(2 * first[tables[t]], tables[t], t) for t in problem.tables_in_order if tables[t] not in weighed]
    steps += [(2 * time + 1, decision, -1) for decision, time in times.items()]
    for _, variable, table in sorted(steps, key=lambda step: step[0])[::-1]:
        settings.budget.check()
        if table >= 0:
            buckets.average(variable, Term(problem.scopes[table], problem.table(table)))
            continue
        terms = buckets.take(variable)
        mentioned = {other for term in terms for other in term.scope}
        if problem.arcs is None:
            known = [other for other in mentioned - {variable} if problem.seen[other] <= times[variable]]
        else:
            known = list(mentioned.intersection(problem.arcs[variable]))
        choices[variable] = _small_policy(variable, terms, known, problem.sizes)
        buckets.maximise(variable, terms)
    slack = ROUNDING * sum(float(np.abs(table).max()) for table in problem.utility_tables)
    bound = _given_evidence(problem, list(map(Term._make, buckets.terms.items())), settings)
    return min(bound, sum(float(table.max()) for table in problem.utility_tables)) + slack, choices


def lower_bound(problem: DecisionProblem, choices: Choices, entries: float, settings: Settings) -> float:
    """A bound on the value of a strategy, where the value itself is out of reach."""
    if problem.multiplied:
        return sum(float(table.min()) for table in problem.utility_tables)
    opposite = [np.asarray(-table) for table in problem.utility_tables]
    return -upper_bound(replace(following(problem, choices), utility_tables=opposite, scaled=()), entries, settings)[0]


def _given_evidence(problem: DecisionProblem, terms: list[Term], settings: Settings) -> float:
    """The expectation of terms that no decision influences, or failing that their largest sum."""
    if problem.evidence_tables:
        scopes, tables = [term.scope for term in terms], [np.asarray(term.table, order="C") for term in terms]
        rest = replace(following(problem, {}), utility_scopes=scopes, utility_tables=tables, scaled=())
        found = attempted(replace(rest, risk_tolerance=inf), replace(settings, order=None))
        if not isinstance(found, Refusal):
            return found.value
    return sum(float(term.table.max()) for term in terms)


def _small_policy(decision: int, terms: Sequence[Term], known: Iterable[int], sizes: Sequence[int]) -> Choice:
    """The best option for each state of the few observations that change it most, with all else averaged."""

    def values(observed: Sequence[int]) -> Table:
        scope = [decision, *observed]
        return sum((term.mean(scope) for term in terms), np.zeros([sizes[variable] for variable in scope]))

    def use(variable: int) -> float:
        """How much its state changes the differences between the options."""
        table = values([variable])
        return float((table - table.mean(axis=0)).std(axis=1).sum())

    observed: list[int] = []
    for variable in sorted(sorted(known), key=use, reverse=True):
        if prod(sizes[each] for each in (*observed, variable)) <= MOST_ROWS:
            observed.append(variable)
    return Choice(tuple(observed), np.asarray(values(observed).argmax(axis=0)))


class _Buckets:
    """Terms whose sum bounds the expected utility, given the variables that are left."""

    def __init__(self, problem: DecisionProblem, entries: float, budget: Budget) -> None:
        self.sizes, self.entries, self.budget = problem.sizes, entries, budget
        self._split = Partitioner(problem.sizes, entries, inf).split
        self.terms: dict[Scope, Table] = {}
        self.holders: dict[int, dict[Scope, None]] = {}
        for table in range(problem.first_utility, len(problem.scopes)):
            self.add(Term(problem.scopes[table], problem.table(table)))

    def add(self, term: Term) -> None:
        self.budget.spend(COSTS.utility_term + COSTS.utility_entry * term.table.size)
        scope = tuple(sorted(term.scope))
        self.terms[scope] = np.asarray(self.terms.get(scope, 0.0) + align(term.table, term.scope, scope))
        for variable in scope:
            self.holders.setdefault(variable, {})[scope] = None

    def take(self, variable: int) -> list[Term]:
        return [Term(scope, self.terms.pop(scope)) for scope in self.holders.pop(variable, ()) if scope in self.terms]

    def average(self, variable: int, conditional: Term) -> None:
        """Replace the terms of a chance variable with their expectations given its parents."""
        family = set(conditional.scope)
        groups = self._partition(self.take(variable), family)
        if len(groups) > MOST_MINI_BUCKETS:
            groups.sort(key=lambda term: -float(np.ptp(term.table, axis=term.scope.index(variable)).max()))
            for term in groups[MOST_MINI_BUCKETS:]:
                rest, own = _shed(term, variable)
                self.add(rest)
                groups[0] = _sum([groups[0], own])
        for term in groups[:MOST_MINI_BUCKETS]:
            if self._size(family.union(term.scope)) > self.entries:
                losses = {
                    other: _shed(term, other)[0].table.sum() * self.sizes[other] for other in set(term.scope) - family
                }
                for other in sorted(losses, key=losses.__getitem__):
                    term, own = _shed(term, other)
                    self.add(own)
                    if self._size(family.union(term.scope)) <= self.entries:
                        break
            scope = tuple(family.union(term.scope))
            product = align(term.table, term.scope, scope) * align(conditional.table, conditional.scope, scope)
            self.add(Term(tuple(v for v in scope if v != variable), product.sum(axis=scope.index(variable))))

    def maximise(self, decision: int, terms: list[Term]) -> None:
        """Each mini-bucket takes its own best option, once all agree on the options' mean values (moment matching)."""
        groups = self._partition(terms, set())
        common = sum(term.mean([decision]) for term in groups) / max(len(groups), 1)
        for term in groups:
            matched = term.table + align(common - term.mean([decision]), [decision], term.scope)
            self.add(Term(tuple(v for v in term.scope if v != decision), matched.max(axis=term.scope.index(decision))))

    def _partition(self, terms: list[Term], beside: set[int]) -> list[Term]:
        """Sums of terms, each within the limit together with the variables `beside`."""
        parts = self._split([tuple(beside.union(term.scope)) for term in terms])
        return [_sum([terms[at] for at in part]) for part in parts]

    def _size(self, scope: Iterable[int]) -> int:
        return prod(map(self.sizes.__getitem__, scope))


def _sum(terms: Sequence[Term]) -> Term:
    scope = tuple(dict.fromkeys(variable for term in terms for variable in term.scope))
    return Term(scope, sum((align(term.table, term.scope, scope) for term in terms), np.zeros(())))


def _shed(term: Term, variable: int) -> tuple[Term, Term]:
    """A term without the variable and one over it alone, whose sum is nowhere below the term."""
    axis = term.scope.index(variable)
    table = np.moveaxis(term.table, axis, 0)
    rows = table.reshape(len(table), -1)
    effect = rows.sum(axis=1) / rows.shape[1]
    effect -= effect.sum() / len(effect)
    rest = (rows - effect[:, None]).max(axis=0).reshape(table.shape[1:])
    return Term(term.scope[:axis] + term.scope[axis + 1 :], rest), Term((variable,), effect)
