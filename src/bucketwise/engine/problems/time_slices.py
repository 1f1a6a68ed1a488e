"""One step of a dynamic network as a problem, between the messages that it receives and sends.

The messages are over the interface: the variables of the present and the past that a later step depends on (Murphy
2002). A step's phase is its number in its sequence, up to the network's order. All steps of one phase share a graph.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from math import prod

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.chains import factor_graph_of
from bucketwise.models.dynamic import DynamicNetwork, Lagged
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope


def ancestors(dynamic: DynamicNetwork, variables: Iterable[int]) -> set[int]:
    """These variables and all that influence them, at any step. The others are barren."""
    parents: dict[int, set[int]] = {}
    for template in dynamic.templates:
        parents.setdefault(template.child, set()).update(variable for variable, _ in template.scope)
    stack, found = list(variables), set()
    while stack:
        found.add(variable := stack.pop())
        stack += parents.pop(variable, ())
    return found


class TimeSlices:
    """The problems of the steps, over the `relevant` variables.

    A variable that is `known` at every step stays out of the messages: its earlier states are observed too.
    """

    def __init__(self, dynamic: DynamicNetwork, relevant: Collection[int], known: Collection[int]) -> None:
        self.dynamic, self.known = dynamic, frozenset(known)
        self.static = sorted(v for v in relevant if dynamic.names[v] in dynamic.static)
        self.repeating = sorted(set(relevant).difference(self.static))
        reach = dict.fromkeys(self.repeating, 0)
        for template in dynamic.templates:
            for variable, lag in template.scope if template.child in relevant else ():
                reach[variable] = max(reach.get(variable, 0), lag)
        self.past = [Lagged(v, lag) for v in self.repeating for lag in range(1, reach[v] + 1)]
        # The variables of a step's graph, which numbers them in this order.
        self.nodes = [*self.past, *(Lagged(v, 0) for v in (*self.static, *self.repeating))]
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        # The axes of a message, as the step that receives it calls them.
        self.axes = [
            node for node in self.nodes[: len(self.past) + len(self.static)] if node.variable not in self.known
        ]
        self.incoming: Scope = tuple(self.numbers[node] for node in self.axes)
        self.outgoing: Scope = tuple(self.numbers[Lagged(v, max(lag - 1, 0))] for v, lag in self.axes)
        self.shape = tuple(dynamic.variables[v].size for v, _ in self.axes)
        self.entries = prod(self.shape)
        self._graphs: dict[int, tuple[FactorGraph, dict[int, list[int]]]] = {}

    def forward(self, step: int) -> Problem:
        """From the message about the past to the one for the next step."""
        return self._problem(self._graph(step)[0], [self.incoming], Question(keep=self.outgoing))

    def backward(self, step: int) -> Problem:
        """From the likelihood of the later steps to that of this step and those."""
        return self._problem(self._graph(step)[0], [self.outgoing], Question(keep=self.incoming))

    def posteriors(self, step: int, targets: Iterable[int], smooth: bool) -> Problem:
        """Given the message about the past and, to `smooth`, the likelihood of the later steps."""
        question = Question(marginals=tuple(self.numbers[Lagged(v, 0)] for v in targets))
        return self._problem(self._graph(step)[0], [self.incoming, self.outgoing][: 1 + smooth], question)

    def interface_posteriors(self, targets: Iterable[int]) -> Problem | None:
        """The same from the step's own two messages, with no table. None unless all the targets are in those."""
        numbers = [self.numbers[Lagged(v, 0)] for v in targets]
        if not set(numbers) <= set(self.outgoing):
            return None
        question = Question(marginals=tuple(map(self.outgoing.index, numbers)))
        return self._problem(self._interface, [tuple(range(len(self.shape)))] * 2, question)

    def counts(self, step: int, templates: Collection[int]) -> tuple[Problem, list[int]]:
        """The expected counts, given both messages, of those of the templates that serve at a step; and which do."""
        graph, tables = self._graph(step)
        serving = [number for number in tables if number in templates]
        question = Question(derivatives=tuple(table for number in serving for table in tables[number]))
        # Where it has no observed descendant a table is barren, but it still has expected counts.
        graph = FactorGraph(graph.sizes, graph.scopes, graph.tables, {}, graph.determined, graph.rules)
        return self._problem(graph, [self.incoming, self.outgoing], question), serving

    @cached_property
    def start(self) -> Table:
        """What the first step of a sequence receives. The past, which no table reads there, is put at state 0."""
        table = np.zeros(self.shape)
        table[tuple(0 if lag else slice(None) for _, lag in self.axes)] = 1
        return table.ravel()

    def _problem(self, graph: FactorGraph, messages: list[Scope], question: Question) -> Problem:
        placeholders = [np.empty(self.shape)] * len(messages)
        return Problem(graph, Findings(len(graph.sizes), {}, messages, placeholders), question)

    @cached_property
    def _interface(self) -> FactorGraph:
        return FactorGraph(self.shape, [], [])

    def _graph(self, step: int) -> tuple[FactorGraph, dict[int, list[int]]]:
        """The tables of a step, and which of them belong to each template."""
        if step not in self._graphs:
            dynamic, serving = self.dynamic, self.dynamic.serving(step)
            sizes = [dynamic.variables[v].size for v, _ in self.nodes]
            given = len(self.past) + (len(self.static) if step else 0)
            templates = [serving[v] for v, _ in self.nodes[given:]]
            chosen = [dynamic.templates[number] for number in templates]
            scopes = [tuple([self.numbers[node] for node in template.scope]) for template in chosen]
            graph = factor_graph_of(sizes, scopes, [template.table for template in chosen], directed=True)
            owned = [list(graph.tables_of(at)) for at in range(len(templates))]
            self._graphs[step] = graph, dict(zip(templates, owned, strict=True))
        return self._graphs[step]
