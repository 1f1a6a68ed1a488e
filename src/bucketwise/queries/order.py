"""Elimination orders and their widths. No table is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Unpack

from bucketwise._native import ordering as native
from bucketwise.algebra.results import Result
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Names, names_of
from bucketwise.caching import cached_property
from bucketwise.engine.budget import Budget
from bucketwise.engine.options import Options, refuse_client, resolve_options
from bucketwise.engine.ordering.heuristics import HEURISTICS, Candidate, greedy
from bucketwise.engine.ordering.reduction import lower_bound
from bucketwise.engine.ordering.search import QUICK_STEPS, narrowest, quick, search, width_then_work, work
from bucketwise.engine.planning.orders import first_order
from bucketwise.engine.problems.rules import shaped
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.factor_graph import Scope
from bucketwise.models.graphs import Edge, Graph, joining, structure
from bucketwise.queries.common import unrolled


@dataclass(frozen=True, repr=False)
class Ordering(Result):
    """An order of the unobserved variables, and what it costs.

    The figures count a long function, such as a noisy-OR of many causes, in the small parts that inference splits it
    into. The graphs show it whole, as one clique.

    Attributes:
        elimination_order: The names, first eliminated first. `textbook_order` is the reverse.
        width: The most neighbours that a variable has later in the order.
        induced_width: The same in the induced graph: the most variables in a message.
        lower_bound: No order has a lower induced width.
        work: The entries of all buckets.
        largest_message: In entries.
        graph: The primal graph without the observed variables.
        induced_graph: That graph with the `fill_edges` that eliminating in this order adds.
    """

    elimination_order: tuple[str, ...]
    width: int
    induced_width: int
    lower_bound: int
    work: float
    largest_message: float
    _model: Model = field(compare=False)
    _scopes: Sequence[Scope] = field(compare=False)

    @property
    def textbook_order(self) -> tuple[str, ...]:
        """The order as the textbook writes it: last eliminated first."""
        return self.elimination_order[::-1]

    @cached_property
    def graph(self) -> Graph:
        """The primal graph without the observed variables."""
        observed = self._model.positions.keys() - self.elimination_order
        return joining(self._model.variables, self._scopes).without(observed)

    @cached_property
    def induced_graph(self) -> Graph:
        return self.graph.induced(self.elimination_order)

    @cached_property
    def fill_edges(self) -> tuple[Edge, ...]:
        """The edges of the induced graph that the primal graph lacks."""
        original = set(self.graph.edges)
        return tuple(edge for edge in self.induced_graph.edges if edge not in original)

    def __repr__(self) -> str:
        return (
            f"<Ordering of {len(self.elimination_order):,} variables: width {self.width}, "
            f"induced width {self.induced_width} (no order is below {self.lower_bound}), work {self.work:,.6g}>"
        )


class Comparison(Tabular, dict[str, Ordering]):
    """The order of each heuristic, by its name. It prints as a table."""

    def sheet(self) -> Sheet:
        rows = [(name, each.width, each.induced_width, each.work, each.largest_message) for name, each in self.items()]
        return Sheet(("heuristic", "width", "induced width", "work", "largest message"), rows, len(rows))


def order(
    model: Model, evidence: Evidence = None, *, blocks: Iterable[Names] = (), **options: Unpack[Options]
) -> Ordering:
    """An elimination order and its widths. Observed variables are assigned, so they leave the graph.

    The option `order` names a heuristic or lists the variables. Without it, the cheapest of several orders is kept, and
    a `time_limit` is spent on improving that. Cheapest means least work, or least induced width for a `Graph`.

    `blocks` are groups of variables to eliminate one after another, after those in no group. An influence diagram
    brings its own, unless others are given.

    Returns:
        An `Ordering`: the `elimination_order`, its `induced_width`, and a `lower_bound` on that of any order.

    Raises:
        TooLarge: A named heuristic did not finish within `time_limit`.

    >>> ring = Graph([("A", "B"), ("B", "C"), ("C", "D"), ("D", "A")])
    >>> order(ring).induced_width, order(ring, {"A": 0}).induced_width
    (2, 1)
    >>> order(ring, order=["B", "A", "C", "D"]).fill_edges
    (('A', 'C'),)
    """
    model = unrolled(model)
    began, task = Budget(), _Task.of(model, evidence, blocks)
    settings = resolve_options(model, options)
    budget = settings.budget.part(seconds=settings.budget.seconds - began.elapsed)
    refuse_client(settings, "an order is searched for here")
    if settings.order is not None:
        return task.result(first_order(task.graph, model.names, settings))
    if options.get("time_limit") is None:
        return task.result(task.cheapest(budget))
    best = task.cheapest(budget.part(seconds=budget.seconds_left / 2))
    if isinstance(model, Graph):
        return task.result(narrowest(task.graph, best, task.least_width, budget, settings.threads))
    return task.result(search(task.graph, best, lambda _: inf, settings.threads, budget))


def compare_orders(model: Model, evidence: Evidence = None, *, blocks: Iterable[Names] = ()) -> Comparison:
    """The `Ordering` of each heuristic, by its name. The arguments are those of `order`.

    >>> compare_orders(Graph([("A", "B"), ("B", "C")]))["min-fill"]
    <Ordering of 3 variables: width 1, induced width 1 (no order is below 1), work 10>
    """
    task = _Task.of(model, evidence, blocks)
    return Comparison({name: task.result(greedy(task.graph, name)) for name in HEURISTICS})


@dataclass(frozen=True)
class _Task:
    """A model's graph after evidence, with its blocks."""

    model: Model
    scopes: list[Scope]
    graph: native.Graph
    least_width: int

    @staticmethod
    def of(model: Model, evidence: Evidence, blocks: Iterable[Names]) -> _Task:
        sizes, scopes = structure(model)
        findings = resolve(model, evidence, len(sizes))
        sizes += findings.auxiliary_sizes
        scopes += findings.scopes

        groups = [names_of(block) for block in ([blocks] if isinstance(blocks, str | Mapping) else blocks)]
        levels = [0] * len(sizes)
        if not groups and isinstance(model, InfluenceDiagram):
            groups = [list(block) for block in reversed(model.blocks)]
            levels[len(model.names) :] = [1] * (len(sizes) - len(model.names))  # no decision sees an auxiliary variable
        for level, group in enumerate(groups, 1):
            for variable in model.indices(group):
                if levels[variable]:
                    raise QueryError(f"{model.names[variable]} is in two blocks")
                levels[variable] = level
        for variable in findings.states:
            levels[variable] = native.ABSENT
        if not isinstance(model, Graph) and (own := model.factor_graph).rules:  # type: ignore[attr-defined]
            scopes = list(shaped(own, sizes, scopes, range(len(scopes)), levels))
        graph = native.Graph(sizes, scopes, levels)
        return _Task(model, scopes, graph, lower_bound(graph))

    def cheapest(self, budget: Budget) -> Candidate:
        """The best of the quick search and of as many heuristics as start before the deadline."""
        best = quick(self.graph, seconds=budget.seconds_left)
        cost = width_then_work if isinstance(self.model, Graph) else work
        for name in HEURISTICS:
            if best.induced_width > 1 and budget.seconds_left:
                best = min(best, greedy(self.graph, name, QUICK_STEPS, seconds=budget.seconds_left), key=cost)
        return best

    def result(self, found: Candidate) -> Ordering:
        names = self.model.names
        return Ordering(
            tuple(names[variable] for variable in found.order if variable < len(names)),
            native.width(self.graph, found.order),
            found.induced_width,
            self.least_width,
            found.work,
            found.largest,
            self.model,
            self.scopes,
        )
