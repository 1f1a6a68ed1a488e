"""Strategies by number, and the problems that arise when some decisions follow one or are told more."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from bucketwise.algebra.factors import Table, align
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.models.chains import one_hot
from bucketwise.models.factor_graph import FactorGraph, Scope


class Choice(NamedTuple):
    """A policy by number.

    In a policy graph, a decision also moves to one of its `nodes`, which is all that the next one needs to remember.
    Both arrays then have a first axis for the node of the decision `after` which it comes, if there is one.
    """

    observed: Scope
    options: Table  # the one that is taken, for each state of `observed`
    nodes: Table | None = None  # -1 where a row cannot occur
    after: Scope = ()

    def over(self, wider: Scope, sizes: Sequence[int]) -> Choice:
        """The same policy, looking at more than it needs."""
        return Choice(wider, np.broadcast_to(align(self.options, self.observed, wider), [sizes[v] for v in wider]))

    def table(self, size: int) -> Table:
        """P(decision | observed), for a decision with `size` options."""
        return one_hot(self.options, size)

    def trimmed(self) -> Choice:
        """The same policy, looking only at what changes its option."""
        observed, options = list(self.observed), self.options
        for axis in reversed(range(len(observed))):
            if (options == (first := options.take([0], axis))).all():
                options = first.squeeze(axis)
                del observed[axis]
        return Choice(tuple(observed), options)


Choices: TypeAlias = dict[int, Choice]  # by decision


def following(problem: DecisionProblem, choices: Choices, free: Scope = (), tremble: float = 0) -> DecisionProblem:
    """The problem in which only the decisions `free` are open.

    Each of the others follows its policy, or chooses at random: always if it has none, else with probability `tremble`.
    """
    model, still_open, scopes, tables = problem.model, set(free), [], []
    findings, memory = problem.findings, dict[int, int]()
    for decision in (each for each in problem.decisions if each not in still_open):
        size, choice = model.sizes[decision], choices.get(decision)
        if choice and choice.nodes is not None:
            # The nodes are no variables of the model, so their tables and the policy join those of the findings.
            findings = findings.copy() if findings is problem.findings else findings
            scope, count = (*map(memory.__getitem__, choice.after), *choice.observed), int(choice.nodes.max()) + 1
            memory[decision] = findings.auxiliary(count)
            findings.multiply((*scope, memory[decision]), one_hot(choice.nodes.clip(0), count))
            findings.multiply((*scope, decision), size * choice.table(size))
            choice = None
        if choice:
            scopes.append((*choice.observed, decision))
            table = choice.table(size)
            tables.append(table * (1 - tremble) + tremble / size if tremble else table)
        else:
            scopes.append((decision,))
            tables.append(np.full(size, 1 / size))
    children = model.children | {number: scope[-1] for number, scope in enumerate(scopes, len(model.scopes))}
    graph = FactorGraph(model.sizes, [*model.scopes, *scopes], [*model.tables, *tables], children)
    if problem.arcs is not None:
        seen = recalled(len(problem.seen), free, problem.arcs)
    else:
        times = [0, *accumulate(decision in still_open for decision in problem.decisions)]
        seen = tuple([int(times[moment]) for moment in problem.seen])
    return replace(problem, model=graph, findings=findings, decisions=free, seen=seen, policies=bool(free))


def recalled(count: int, order: Scope, arcs: Mapping[int, Iterable[int]]) -> Scope:
    """The time from which each of `count` variables is known, if decisions are taken in this order and none forgets."""
    seen = [len(order)] * count
    for time in reversed(range(len(order))):
        seen[order[time]] = time + 1
        for variable in arcs[order[time]]:
            seen[variable] = time
    return tuple(seen)


def informed(problem: DecisionProblem, delay: int) -> DecisionProblem:
    """An information relaxation: `delay` decisions after something is observed, its hidden causes become known.

    More information never lowers the maximum expected utility, and it cuts off the history before it. A delay of 0
    gives the fully observed process, and a delay of 1 Hauskrecht's fast informed bound.
    """
    last = len(problem.decisions)
    seen = [min(own, first + delay, last) for own, first in zip(problem.seen, first_effects(problem), strict=True)]
    return replace(problem, seen=tuple(seen), arcs=None)


def first_effects(problem: DecisionProblem) -> list[int]:
    """For each variable, the time from which it or one of its descendants is observed."""
    first = list(problem.seen)
    for table in reversed(problem.tables_in_order):
        *parents, child = problem.scopes[table]
        for parent in parents:
            first[parent] = min(first[parent], first[child])
    return first
