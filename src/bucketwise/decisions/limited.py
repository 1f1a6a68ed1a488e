"""Limited memory: the best strategy when each decision sees only its arcs.

Where Lauritzen and Nilsson call the diagram soluble, perfect recall would add nothing, and one backward pass updates
each policy for good. Otherwise the decisions fall into groups that rely on each other. A group of one takes one policy
update. A larger one is searched by branch and bound over whole policies, first decision first: the later decisions are
granted perfect recall, and more where that is cheaper, which bounds what they can earn.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.decisions.exact import attempted, cost_of, expectations, margin
from bucketwise.decisions.expectations import Expectations
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.strategies import Choice, Choices, following, informed, recalled
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, Refusal, granted, in_turn
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.factor_graph import Scope
from bucketwise.models.relevance import Arcs
from bucketwise.solvers.solve import solve

DELAYS = (1, 2, 3, 5)  # of the information relaxations that are tried, before perfect recall itself


class Found(NamedTuple):
    """A strategy with its exact value."""

    value: float
    choices: Choices


def arcs_of(problem: DecisionProblem) -> Arcs:
    """The graph given the evidence, with a known child for each table of the findings."""
    assert problem.arcs is not None
    parents: list[Scope] = [()] * len(problem.sizes)
    for table in problem.tables_in_order:
        parents[problem.model.children[table]] = problem.scopes[table][:-1]
    for decision in problem.decisions:
        parents[decision] = problem.arcs[decision]
    findings = [problem.scopes[table] for table in problem.evidence_tables]
    known = frozenset(range(len(parents), len(parents) + len(findings)))
    return Arcs([*parents, *findings], problem.scopes[problem.first_utility :], known, problem.multiplied)


def arranged(problem: DecisionProblem, settings: Settings) -> tuple[DecisionProblem, list[Scope]]:
    """The problem without the arcs that cannot matter, with its decisions in an order to solve them in, last first.

    With it come the groups of decisions that rely on each other, or none if one backward pass solves it.
    """
    if problem.forgotten() is None:
        return problem, []
    graph = arcs_of(problem).reduced(problem.decisions, settings.budget.check)
    groups = list(map(tuple, graph.groups(problem.decisions, settings.budget.check)))
    order = tuple(decision for group in groups for decision in group)
    arcs = {decision: graph.parents[decision] for decision in problem.decisions}
    problem = replace(problem, decisions=order, arcs=arcs, seen=recalled(len(problem.seen), order, arcs))
    return problem, groups if problem.forgotten() else []


def best_choices(problem: DecisionProblem, groups: list[Scope], settings: Settings) -> Iterator[Choices]:
    """The best policies so far, after each step: a new dictionary for each gain. The last is a best strategy."""
    solved: Choices = {}
    for group in reversed(groups):
        for best in _GroupSearch(_part(problem, solved, group), settings).steps():
            solved = solved | best if best else solved
            yield solved


def _part(problem: DecisionProblem, others: Choices, group: Scope) -> DecisionProblem:
    """The problem of one group alone, with the utilities that it can change. Earlier groups choose at random."""
    return following(problem, others, group).with_utilities(arcs_of(problem).at_stake(group))


def updated(problem: DecisionProblem, start: Choices, settings: Settings) -> Iterator[Found | Refusal]:
    """Single policy updating: each decision in turn does its best given the others. It ends at a local optimum.

    Decisions without a policy in `start` begin by choosing at random. Each sweep that gains gives a strategy. A refusal
    ends it.
    """
    assert problem.arcs is not None
    choices, value = dict(start), -math.inf
    held = {}  # the plans of a structure last as long as some problem has it
    while True:
        for decision in reversed(problem.decisions):
            settings.budget.check()
            held[decision] = alone = following(problem, choices, (decision,))
            if isinstance(found := attempted(alone, settings), Refusal):
                yield found
                return
            choices[decision] = first_choice(found).over(problem.arcs[decision], problem.sizes)
            reached = found.value
        if reached <= value + margin(problem, reached):
            return
        value = reached
        yield Found(value, dict(choices))


def updating_cost(problem: DecisionProblem, settings: Settings) -> Forecast:
    """The cost of updating each policy once."""
    assert problem.arcs is not None
    sizes = problem.sizes
    any_choices = {d: Choice((), np.zeros((), int)).over(arcs, sizes) for d, arcs in problem.arcs.items()}
    costs = [
        granted(cost_of(following(problem, any_choices, (decision,)), settings), settings)
        for decision in problem.decisions
    ]
    return replace(in_turn(costs, settings), slices=max(cost.slices for cost in costs))


def first_choice(found: Expectations, time: int = 0) -> Choice:
    """The policy that takes the first of the best options."""
    options = found.options[time]
    return Choice(options.scope[1:], np.asarray(np.argmax(options.best(), axis=0)))


class _Level(NamedTuple):
    """The nodes at which the first few decisions have their policies. They differ only in those tables."""

    problem: DecisionProblem  # with those decisions at random
    exact: bool  # whether the information relaxation tells no decision more than it needs, and so is tight


class _GroupSearch:
    """Depth-first branch and bound for one group."""

    def __init__(self, problem: DecisionProblem, settings: Settings) -> None:
        self.problem, self.settings = replace(problem, whole_totals=problem.multiplied), settings
        self.levels: dict[int, _Level] = {}
        self.delay: int | None = None
        self.incumbent = -math.inf

    def steps(self) -> Iterator[Choices]:
        """After each node: a strategy that is better than all before it, or else nothing."""
        if len(self.problem.decisions) > 1:
            for sweep in updated(self.problem, {}, self.settings):
                self.incumbent, choices = granted(sweep, self.settings)
                yield choices
            self.delay = cheap_delay(self.problem, self.settings)
        stack: list[Iterator[Choices]] = [iter([{}])]
        while stack:
            self.settings.budget.check()
            if (fixed := next(stack[-1], None)) is None:
                stack.pop()
                continue
            node, exact = self._node(fixed)
            found = expectations(node, self.settings)
            if exact and self._promising(found.value):
                self.incumbent = found.value
                yield fixed | {decision: first_choice(found, time) for time, decision in enumerate(node.decisions)}
                continue
            if self._promising(found.value):
                stack.append(self._children(fixed, node, found))
            yield {}

    def _promising(self, bound: float) -> bool:
        return bound > self.incumbent + margin(self.problem, bound)

    def _node(self, fixed: Choices) -> tuple[DecisionProblem, bool]:
        """The relaxation of the decisions that are left, and whether it is exact."""
        depth, problem = len(fixed), self.problem
        if depth not in self.levels:
            rest = following(problem, fixed, problem.decisions[depth:])
            exact = rest.forgotten() is None
            self.levels[depth] = _Level(rest if exact or self.delay is None else informed(rest, self.delay), exact)
        level, exact = self.levels[depth]
        tables = {
            number: choice.table(problem.sizes[decision])
            for number, (decision, choice) in enumerate(fixed.items(), len(problem.model.scopes))
        }
        return level.with_model(level.model.with_tables(tables)), exact

    def _children(self, fixed: Choices, node: DecisionProblem, found: Expectations) -> Iterator[Choices]:
        """Each policy of the first open decision whose bound beats the incumbent, the highest bound first."""
        assert self.problem.arcs is not None
        (decision, *observed), table = found.options[0].scope, found.options[0].utilities()
        arcs = self.problem.arcs[decision]
        # An observation that the relaxed decision can do without may still be worth passing on to a later one.
        spread = Choice((decision, *observed), table).over((decision, *arcs), node.sizes).options
        asked = Problem(node.model, node.findings, Question(keep=arcs, has_bounds=False), node.names)
        chances = solve(asked, self.settings).table if arcs else np.ones(())
        losses = _losses(spread.reshape(len(spread), -1), chances.ravel(), found.value, node.risk_tolerance)
        for loss, options in _least_first(losses, chances.ravel() > 0):
            drop = node.risk_tolerance * math.log1p(loss) if node.multiplied else loss
            if not self._promising(found.value - drop):
                return
            yield fixed | {decision: Choice(arcs, options.reshape(chances.shape))}


def _losses(utilities: Table, chances: Table, value: float, tolerance: float) -> Table:
    """How much each option in each row lowers the bound, or under a risk tolerance raises E[exp(-utility / it)]."""
    regrets = utilities.max(axis=0) - utilities
    if tolerance == math.inf:
        return np.asarray(chances * regrets)
    with np.errstate(all="ignore"):
        shares = np.log(chances) + (value - utilities.max(axis=0)) / tolerance
        rises = regrets / tolerance + np.log(-np.expm1(-regrets / tolerance))
        return np.asarray(np.nan_to_num(np.exp(shares + rises), nan=0, posinf=math.inf))


def _least_first(losses: Table, rows: Table) -> Iterator[tuple[float, Table]]:
    """Every way of taking an option in each of the marked rows, by rising total of `losses[option, row]`."""
    ranks = np.argsort(losses, axis=0, kind="stable")
    order = sorted(np.flatnonzero(rows).tolist(), key=lambda row: losses[ranks[1, row], row])
    costs = np.take_along_axis(losses, ranks, 0).T[order].tolist()
    yield 0.0, ranks[0].copy()
    # An entry changes the row at `place` to the option of that `rank`, on top of a chain of changes to earlier rows.
    ticket = count()
    heap: list[tuple[float, int, float, int, int, Any]] = [(costs[0][1], next(ticket), 0.0, 0, 1, None)]
    while heap:
        total, _, before, place, rank, earlier = heapq.heappop(heap)
        options, changes = ranks[0].copy(), (chain := (place, rank, earlier))
        while changes:
            row = order[changes[0]]
            options[row], changes = ranks[changes[1], row], changes[2]
        yield total, options
        if rank + 1 < len(ranks):
            heapq.heappush(heap, (before + costs[place][rank + 1], next(ticket), before, place, rank + 1, earlier))
        if place + 1 < len(order):
            heapq.heappush(heap, (total + costs[place + 1][1], next(ticket), total, place + 1, 1, chain))
            if rank == 1:
                heapq.heappush(heap, (before + costs[place + 1][1], next(ticket), before, place + 1, 1, earlier))


def cheap_delay(problem: DecisionProblem, settings: Settings) -> int | None:
    """The delay of the tightest relaxation that costs little more than the cheapest. None is perfect recall."""
    delays = *(each for each in DELAYS if each < len(problem.decisions) - 1), None
    costs = {delay: cost_of(problem if delay is None else informed(problem, delay), settings) for delay in delays}
    seconds = {delay: cost.estimated_seconds for delay, cost in costs.items() if isinstance(cost, Forecast)}
    least = min(seconds.values()) if seconds else granted(costs[None], settings).estimated_seconds
    most = max(settings.parameters.free_relaxation, settings.parameters.relaxation_slowdown * least)
    return [delay for delay in seconds if seconds[delay] <= most][-1]
