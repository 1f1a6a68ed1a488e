"""One step of a dynamic network as a problem, between the messages that it receives and sends.

The messages are over the interface: the variables of the present and the past that a later step depends on (Murphy
2002). A step's phase is its number in its sequence, up to the network's order. All steps of one phase share a graph.
Where the unknown variables fall into separate chains, the interface is a product, and each factor is a message.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from math import prod

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.problems.components import connected
from bucketwise.engine.problems.folds import with_summed_parents_last
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.chains import factor_graph_of
from bucketwise.models.dynamic import DynamicNetwork, Lagged
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope

PACKED_ENTRIES = 16  # small chains share a message up to this size, which costs less than a pass for each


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


class Slice:
    """The tables that some variables have in a step.

    A variable that is `known` at every step stays out of the messages: its earlier states are observed too. `reach`
    says how many steps ahead each variable has a child.
    """

    def __init__(
        self, dynamic: DynamicNetwork, owned: Collection[int], known: frozenset[int], reach: dict[int, int]
    ) -> None:
        self.dynamic, self.owned, self.known = dynamic, frozenset(owned), known
        read = {node for each in dynamic.templates if each.child in self.owned for node in each.scope}
        past = [Lagged(v, lag) for v in sorted(owned) for lag in range(1, reach.get(v, 0) + 1)]
        static = [Lagged(v, 0) for v in sorted(owned) if dynamic.names[v] in dynamic.static]
        repeating = [Lagged(v, 0) for v in sorted(owned) if dynamic.names[v] not in dynamic.static]
        # The variables of a step's graph, which numbers them in this order.
        self.nodes = [*sorted(node for node in read if node.variable not in self.owned), *past, *static, *repeating]
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        self._with_tables = len(static) + len(repeating), len(repeating)  # in the first step, and later
        # The axes of a message, as the step that receives it calls them.
        self.axes = [node for node in (*past, *static) if node.variable not in known]
        self.sent = [Lagged(v, max(lag - 1, 0)) for v, lag in self.axes]
        self.incoming, self.outgoing = self.scope(self.axes), self.scope(self.sent)
        self.shape = tuple(dynamic.variables[v].size for v, _ in self.axes)
        self.entries = prod(self.shape)
        self._graphs: dict[int, tuple[FactorGraph, dict[int, list[int]]]] = {}

    def scope(self, nodes: Iterable[Lagged]) -> Scope:
        return tuple(self.numbers[node] for node in nodes)

    def forward(self, step: int) -> Problem:
        """From the message about the past to the one for the next step."""
        return _problem(self.graph(step)[0], [self.incoming], Question(keep=self.outgoing))

    def backward(self, step: int, maximised: Collection[int] | None = None) -> Problem:
        """From the likelihood of the later steps to that of this step and those; or to that of their best path."""
        outer = () if maximised is None else tuple(v for v in self._on_path(maximised) if v not in self.incoming)
        problem = _problem(self.graph(step)[0], [self.outgoing], Question(outer=outer, keep=self.incoming))
        return with_summed_parents_last(problem) if outer else problem

    def decoding(self, step: int, maximised: Collection[int]) -> Problem:
        """The next states of the best path, from a message that marks its last ones and one about its later steps."""
        question = Question(outer=self._on_path(maximised), best=1)
        return with_summed_parents_last(_problem(self.graph(step)[0], [self.incoming, self.outgoing], question))

    def _on_path(self, maximised: Collection[int]) -> Scope:
        present = (Lagged(v, 0) for v in self.owned.intersection(maximised))
        return tuple(sorted({*self.incoming, *self.outgoing, *self.scope(present)}))

    @cached_property
    def start(self) -> Table:
        """What the first step of a sequence receives. The past, which no table reads there, is put at state 0."""
        table = np.zeros(self.shape)
        table[tuple(0 if lag else slice(None) for _, lag in self.axes)] = 1
        return table.ravel()

    def graph(self, step: int) -> tuple[FactorGraph, dict[int, list[int]]]:
        """The tables of a step, and which of them belong to each template."""
        if step not in self._graphs:
            dynamic, serving = self.dynamic, self.dynamic.serving(step)
            sizes = [dynamic.variables[v].size for v, _ in self.nodes]
            templates = [serving[v] for v, _ in self.nodes[len(sizes) - self._with_tables[step > 0] :]]
            chosen = [dynamic.templates[number] for number in templates]
            scopes = [self.scope(template.scope) for template in chosen]
            graph = factor_graph_of(sizes, scopes, [template.table for template in chosen], directed=True)
            owned = [list(graph.tables_of(at)) for at in range(len(templates))]
            self._graphs[step] = graph, dict(zip(templates, owned, strict=True))
        return self._graphs[step]


class TimeSlices:
    """The problems of the steps, over the `relevant` variables, of which some are `observed` in some step.

    Each of its `parts` passes messages of its own. Those of an `earlier` division are not split again.
    """

    def __init__(
        self,
        dynamic: DynamicNetwork,
        relevant: Collection[int],
        observed: Collection[int],
        known: Collection[int],
        earlier: Sequence[Slice] = (),
    ) -> None:
        self.observed, self.known = frozenset(observed), frozenset(known)
        reach = {v: 0 for v in relevant if dynamic.names[v] in dynamic.static}
        for template in dynamic.templates:
            for variable, lag in template.scope if template.child in relevant else ():
                if lag:
                    reach[variable] = max(reach.get(variable, 0), lag)
        self.whole = Slice(dynamic, relevant, self.known, reach)
        groups = _separate(self.whole, ancestors(dynamic, [*observed, *reach]), earlier)
        self.parts = [
            self.whole if own == self.whole.owned else Slice(dynamic, own, self.known, reach) for own in groups
        ]
        self.entries = sum(part.entries for part in self.parts)

    def posteriors(self, step: int, targets: Iterable[int], smooth: bool) -> Problem:
        """Given the messages about the past and, to `smooth`, the likelihoods of the later steps."""
        question = Question(marginals=self.whole.scope(Lagged(v, 0) for v in targets))
        return _problem(self.whole.graph(step)[0], self._messages[: len(self.parts) * (1 + smooth)], question)

    def interface_posteriors(self, targets: Iterable[int]) -> Problem | None:
        """The same from the messages after the step, with no table. None unless all the targets are in those."""
        axes = {node: number for number, node in enumerate(self.whole.sent)}
        if not all(Lagged(v, 0) in axes for v in targets):
            return None
        scopes = [tuple(axes[node] for node in part.sent) for part in self.parts]
        return _problem(self._interface, scopes * 2, Question(marginals=tuple(axes[Lagged(v, 0)] for v in targets)))

    def counts(self, step: int, templates: Collection[int]) -> tuple[Problem, list[int]]:
        """The expected counts, given all messages, of those of the templates that serve at a step; and which do."""
        graph, tables = self.whole.graph(step)
        serving = [number for number in tables if number in templates]
        question = Question(derivatives=tuple(table for number in serving for table in tables[number]))
        # Where it has no observed descendant a table is barren, but it still has expected counts.
        graph = FactorGraph(graph.sizes, graph.scopes, graph.tables, {}, graph.determined, graph.rules)
        return _problem(graph, self._messages, question), serving

    @cached_property
    def _messages(self) -> list[Scope]:
        """Their scopes in the whole step: those from the past, and then those from the future."""
        return [*(self.whole.scope(p.axes) for p in self.parts), *(self.whole.scope(p.sent) for p in self.parts)]

    @cached_property
    def _interface(self) -> FactorGraph:
        return FactorGraph(self.whole.shape, [], [])


def _separate(whole: Slice, linked: set[int], earlier: Sequence[Slice]) -> list[set[int]]:
    """The `linked` variables in groups, such that each table has all its unknown variables in its child's group."""
    dynamic, known = whole.dynamic, whole.known
    families = [[t.child, *(v for v, _ in t.scope if v not in known)] for t in dynamic.templates if t.child in linked]
    leaders = connected(len(dynamic.variables), [*families, *(part.owned for part in earlier)])
    chains: dict[int, set[int]] = {}
    for variable in sorted(linked):
        chains.setdefault(leaders[variable], set()).add(variable)
    entries = dict.fromkeys(chains, 1)
    for variable, _ in whole.axes:
        entries[leaders[variable]] *= dynamic.variables[variable].size
    groups, size = [set[int]()], 1
    for leader in sorted(chains, key=entries.__getitem__):
        if size > 1 and size * entries[leader] > PACKED_ENTRIES:
            groups, size = [*groups, set()], 1
        groups[-1] |= chains[leader]
        size *= entries[leader]
    return groups


def _problem(graph: FactorGraph, messages: list[Scope], question: Question) -> Problem:
    placeholders = [np.empty([graph.sizes[variable] for variable in scope]) for scope in messages]
    return Problem(graph, Findings(len(graph.sizes), {}, messages, placeholders), question)
