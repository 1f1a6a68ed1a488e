"""The solutions of a Markov process, and the policies by number that they stand for."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.decisions import beliefs
from bucketwise.decisions.beliefs import Beliefs, Layer
from bucketwise.decisions.expectations import TIE, Expectations, OptionValues, require_finite
from bucketwise.decisions.markov import Cut, MarkovProcess, cuts_of
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution
from bucketwise.decisions.strategies import Choice, Choices
from bucketwise.models.factor_graph import Scope


class _OfProcess(Solution):
    """A process's solution. Only the value is known at once, since the policies need the whole unrolled problem."""

    process: MarkovProcess
    _problem: Callable[[], DecisionProblem]

    def __init__(self, problem: Callable[[], DecisionProblem], process: MarkovProcess, value: float) -> None:
        vars(self).update(_problem=problem, process=process, value=require_finite(math.ldexp(value, process.unit)))

    @cached_property
    def problem(self) -> DecisionProblem:
        return self._problem()

    @cached_property
    def _weights(self) -> list[tuple[float, int]]:
        """What the numbers of each step are to be multiplied by, as a factor and a power of two."""
        weights = [(1.0, self.process.unit)]
        for step in self.process.steps:
            factor, more = math.frexp(weights[-1][0] * step.discount)
            weights.append(weights[-1] if step.discount == 1 else (factor, weights[-1][1] + more))
        return weights

    def _options(self, number: int, scope: Scope, table: Table) -> OptionValues:
        (factor, unit), shape = self._weights[number], [self.problem.sizes[variable] for variable in scope]
        return OptionValues(scope, (table * factor).reshape(shape), TIE * self.process.stake * factor, unit)


class ValueTables(_OfProcess):
    """The solution of a process whose state is known. `tables` has the value of each option and state, by step."""

    tables: Sequence[Table]

    def __init__(
        self, problem: Callable[[], DecisionProblem], process: MarkovProcess, value: float, tables: Sequence[Table]
    ) -> None:
        super().__init__(problem, process, value)
        vars(self).update(tables=tables)

    @cached_property
    def found(self) -> Expectations:
        stages = {stage.time: stage for stage in self.problem.stages()}
        options = {t: self._options(t + 1, stages[t].kept, self.tables[t + 1]) for t in range(len(stages) - 1)}
        return Expectations(self.value, stages, options)


class Planned(_OfProcess):
    """The solution of a process with hidden states. `layers` has the plans of each step, and then `beliefs.END`."""

    layers: Sequence[Layer]
    found, is_graph = None, True

    def __init__(
        self, problem: Callable[[], DecisionProblem], process: MarkovProcess, value: float, layers: Sequence[Layer]
    ) -> None:
        super().__init__(problem, process, value)
        vars(self).update(layers=layers)

    @cached_property
    def cuts(self) -> list[Cut]:
        return cuts_of(self.problem) or []

    def outcome_scope(self, number: int) -> Scope:
        """What the decision after a step learns in it, or finds in its known state."""
        return *self.cuts[number].signals, *self.cuts[number + 1].known

    def options_after(self, time: int, states: Mapping[int, int]) -> OptionValues | None:
        """What each option of a decision is worth after some history. None if no course of action leads there."""
        logs, known = np.zeros(1), 0
        for number, step in enumerate(self.process.steps[: time + 1]):
            option, outcome = (self._place(s, states) for s in (self.cuts[number].decision, self.outcome_scope(number)))
            with np.errstate(divide="ignore"):
                logs = np.logaddexp.reduce(logs[:, None] + np.log(step.moves[option, known, :, outcome]))
            if (top := logs.max()) == -np.inf:
                return None
            logs, known = logs - top, outcome % step.ahead
        values = self._values(time + 1, Beliefs(np.array([known]), np.exp(logs)[None]))
        return self._options(time + 1, self.cuts[time + 1].decision, values)

    def first_options(self) -> OptionValues:
        step = self.process.steps[0]
        hidden = step.moves[0, 0, 0]
        values = self._values(1, Beliefs(np.arange(len(hidden)) % step.ahead, hidden))
        return self._options(1, (*self.cuts[1].decision, *self.outcome_scope(0)), values)

    def _values(self, number: int, own: Beliefs) -> Table:
        """The value of each option at each belief, given the plans of the next step."""
        step, later = self.process.steps[number], self.layers[number + 1]
        successors = beliefs.best_successors(step, beliefs.expanded(step, own), later)
        totals = np.einsum("obh,bh->ob", beliefs.option_vectors(step, own.known, successors, later), own.hidden)
        return np.asarray(totals / np.maximum(own.hidden.sum(axis=1), 1e-320))

    def _place(self, scope: Scope, states: Mapping[int, int]) -> int:
        place = 0
        for variable in scope:
            place = place * self.problem.sizes[variable] + states[variable]
        return place

    @cached_property
    def choices(self) -> Choices:
        """A policy graph (Kaelbling, Littman and Cassandra 1998): the plans that are reached, equal ones merged."""
        steps, layers = self.process.steps, self.layers
        plans, support, graph = np.array([len(layers[0].known) - 1]), np.ones((1, 1)), []
        for step, layer in zip(steps, layers, strict=False):
            options, own = layer.options[plans], Beliefs(layer.known[plans], support)
            joint = beliefs.expanded(step, own)[options, np.arange(len(plans))] > 0
            possible = joint.any(axis=2)
            plans, places = np.unique(layer.successors[plans][possible], return_inverse=True)
            edges, support = np.full(possible.shape, -1), np.zeros((len(plans), joint.shape[2]))
            edges[possible] = places
            np.maximum.at(support, places, joint[possible])
            graph.append((options, edges))

        choices, nodes, taken = Choices(), np.zeros(1, int), np.zeros(1, int)
        for number in reversed(range(len(steps))):
            options, edges = graph[number]
            rows = np.column_stack([options, np.where(edges < 0, -1, nodes[edges])])
            rows, nodes = np.unique(rows, axis=0, return_inverse=True)
            if number + 1 < len(steps):
                scope = self.outcome_scope(number)
                reached = rows[:, 1:].reshape([len(rows)] * bool(number) + [self.problem.sizes[v] for v in scope])
                before = self.cuts[number].decision
                choices[self.cuts[number + 1].decision[0]] = Choice(scope, np.asarray(taken[reached]), reached, before)
            taken = rows[:, 0]
        return dict(reversed(choices.items()))
