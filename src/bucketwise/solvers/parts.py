"""A problem with some of its variables fixed, as a query of its own. The solvers that bound a sum share these."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from math import inf, prod

import numpy as np

from bucketwise._native.ordering import Graph
from bucketwise.caching import cached_property
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import rounding_allowance
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.buckets import BucketTree, bucket_tree
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.orders import first_order
from bucketwise.engine.planning.planner import planned
from bucketwise.engine.problems.problem import SUM, Problem
from bucketwise.engine.problems.reduced import OUTER, ReducedProblem, select
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.solvers.shared import SharedProblem, States


class Parts:
    """The shared reduced problem, restated as a model of its own, so that fixing some variables gives a query."""

    def __init__(self, shared: SharedProblem) -> None:
        self.shared = shared
        self.largest: States | None = None  # of the largest known term
        self.is_climbing = False  # whether a solver is to take each assignment's whole sum
        self.is_whole = False  # whether the lower bound is some assignment's whole sum
        self.best: tuple[float, States] = -inf, []  # the best lower bound, without the allowance for rounding

    @cached_property
    def problem(self) -> Problem:
        problem, reduced = self.shared.problem, self.shared.reduced.conditioned(self.shared.problem)
        sizes = [size if level >= 0 else 1 for size, level in zip(reduced.sizes, reduced.levels, strict=True)]
        maximised = tuple(variable for variable, level in enumerate(reduced.levels) if level == OUTER)
        model = FactorGraph(sizes, list(map(tuple, reduced.scopes)), reduced.tables(problem))
        return Problem(model, Findings(len(sizes)), problem.question._replace(outer=maximised), problem.names)

    @cached_property
    def reduced(self) -> ReducedProblem:
        return select(self.problem)

    @cached_property
    def summed(self) -> list[int]:
        return self.reduced.eliminated_by(SUM)

    @cached_property
    def maximised(self) -> list[int]:
        return list(self.problem.question.outer)

    @property
    def is_mixed(self) -> bool:
        """Whether it is a maximum of sums."""
        return bool(self.maximised and self.summed)

    @cached_property
    def neighbours(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.reduced.sizes]
        for one, other in self.reduced.graph().edges():
            found[one].append(other)
            found[other].append(one)
        return found

    @cached_property
    def allowance(self) -> float:
        return rounding_allowance(self.problem, self.reduced)

    def order(self) -> list[int]:
        """That of the shared draft, after any variables that have since been simplified away."""
        levels, order = self.reduced.levels, self.shared.draft.order.order
        gone = {variable for variable, level in enumerate(levels) if level >= 0}.difference(order)
        return sorted([*sorted(gone), *order], key=levels.__getitem__)

    @cached_property
    def _free_tree(self) -> BucketTree:
        """The buckets of an order that takes no account of which variables are maximised."""
        reduced = self.reduced
        graph = Graph(reduced.sizes, reduced.scopes, [min(level, 0) for level in reduced.levels])
        return bucket_tree(reduced.scopes, first_order(graph, (), self.shared.settings).order)

    def relaxed_order(self, entries: float) -> tuple[list[int], list[int]]:
        """An order in which some maxima come before sums, which gives an upper bound (Park and Darwiche 2003).

        Each maximum is put off until a bucket would have more than so many entries. It also returns the variables that
        come too soon, last eliminated first.
        """
        tree, sizes, maximised = self._free_tree, self.reduced.sizes, set(self.maximised)
        order, carried = list[int](), dict[int, list[int]]()
        for variable, functions, (message,) in tree.buckets:
            waiting = [other for function in functions for other in carried.pop(function, ())]
            room, kept = entries / sizes[variable] / prod(sizes[v] for v in tree.scopes[message.number]), 0
            while kept < len(waiting) and (room := room / sizes[waiting[~kept]]) >= 1:
                kept += 1
            order += waiting[: len(waiting) - kept]
            carried[message.number] = waiting[len(waiting) - kept :]
            (carried[message.number] if variable in maximised else order).append(variable)
        early = [variable for variable in reversed(order) if variable in maximised]
        return [*order, *chain(*carried.values())], early

    def late_sums(self, entries: float) -> list[int]:
        """The summed variables that the relaxed order takes after a maximum. Maximising them gives a lower bound."""
        order, maximised = self.relaxed_order(entries)[0], set(self.maximised)
        late, after_maximum = list[int](), set[int]()
        for variable, functions, sent in bucket_tree(self.reduced.scopes, order).buckets:
            if variable in maximised or not after_maximum.isdisjoint(functions):
                after_maximum.update(message.number for message in sent)
                late += [] if variable in maximised else [variable]
        return late

    def cutset(self, entries: float, favour: list[float]) -> Scope:
        """Variables that leave no table of more than so many entries."""
        return tuple(self.reduced.tree(self.order()).cutset(entries, favour, len(favour)))

    def run(self, problem: Problem, settings: Settings, longest: float) -> Outcome | None:
        """None if the query does not fit the memory, or would take longer than `longest` or than the time left."""
        settings.budget.check()
        limit = min(longest, settings.budget.left / settings.parameters.forecast_margin)
        settings = settings.within(limit=max(limit, 1e-3))
        settings.budget.spend(COSTS.search_table * len(self.reduced.scopes))
        if isinstance(plan := planned(problem, settings), Refusal):
            return None
        return execute(problem, plan, settings, lambda _: settings.budget.check())

    def solved(
        self, fixed: Mapping[int, int], settings: Settings, longest: float | None = None
    ) -> tuple[float, States] | None:
        """The exact value with some variables fixed, and its states."""
        part = self.problem._replace(findings=Findings(len(self.reduced.sizes), dict(fixed)))
        found = self.run(part, settings, longest or settings.parameters.longest_bound * settings.budget.left)
        if found is None:
            return None
        row = found.assignments[0].tolist() if found.assignments.size else [0] * len(self.reduced.sizes)
        return found.log, [fixed.get(variable, max(state, 0)) for variable, state in enumerate(row)]

    def offer(self, value: float, states: States, is_whole: bool = False) -> None:
        """Once an assignment has its whole sum, one with only a part of its own does not replace it."""
        if value > self.best[0] - self.allowance * (is_whole > self.is_whole) and is_whole >= self.is_whole:
            self.best, self.is_whole = (value, self.shared.reduced.restored(states)), is_whole
            self.shared.offer(value - self.allowance, self.best[1])

    def exact(self, value: float) -> Outcome:
        outcome = self.shared.outcome_of(value)
        if self.problem.question.best and outcome.possible:
            outcome.assignments, outcome.gaps = np.array([self.best[1]], np.int32), [0.0]
        return outcome
