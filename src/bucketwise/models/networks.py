"""Bayesian and Markov networks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from bucketwise.algebra.factors import Factor, Table, union
from bucketwise.algebra.variables import Name, Names, Variable
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError
from bucketwise.models.arcs import in_order, separate_sets
from bucketwise.models.base import ArrayBacked, scopes_of
from bucketwise.models.chains import Chain, beside_rules, factor_graph_of, is_split
from bucketwise.models.editing import Directed, over
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.validation import conditional, conditionals, topological, weights


@dataclass(frozen=True, init=False, repr=False)
class MarkovNetwork(ArrayBacked):
    """The product of tables that are not negative.

    Args:
        factors: The tables. They need not sum to anything. A rule, such as `at_least` gives, stays a rule.
        variables: Fixes the order of the variables, and may hold some that are in no factor.
        name: The network's name in files.

    Raises:
        ModelError: An entry is negative or not finite, or two different variables have one name.

    >>> a, b = Variable("A", 2), Variable("B", 2)
    >>> MarkovNetwork([Factor([a, b], [[2, 1], [1, 2]])])
    <MarkovNetwork of 2 variables and 1 factors>
    """

    factors: tuple[Factor, ...]
    name: str = field(compare=False)

    def __init__(self, factors: Iterable[Factor], variables: Iterable[Variable] = (), name: str = "") -> None:
        tables = beside_rules(weights, factors)
        self._set(variables=union([variables, *(factor.variables for factor in tables)]), factors=tables, name=name)

    @classmethod
    def wrap(cls, factor_graph: FactorGraph) -> MarkovNetwork:
        """A network that takes over valid, read-only tables, with variables and states named by their numbers."""
        return cls._of_arrays(factor_graph.sizes, 0, name="", factor_graph=factor_graph)

    def _make_factors(self) -> tuple[Factor, ...]:
        return factors_of(self.variables, self.factor_graph)

    @cached_property
    def factor_graph(self) -> FactorGraph:
        return factor_graph_of(list(self.sizes), scopes_of(self, self.factors), self.factors, directed=False)

    def with_table(self, *tables: Factor) -> MarkovNetwork:
        """The network with each table in place of those over the same variables, or added if there are none.

        The annotations stay. Where each table replaces one other, the new network shares the plans of this one.

        Raises:
            ModelError: An entry is negative or not finite, or a variable has other states than in the network.

        >>> a = Variable("A", 2)
        >>> MarkovNetwork([Factor(a, [1, 2])]).with_table(Factor(a, [3, 4])).factors[0]["0"]
        3.0
        """
        factors: list[Factor | None] = list(self.factors)
        changed: dict[int, Table] = {}
        seen: set[frozenset[str]] = set()
        for table in beside_rules(weights, tables):
            if (scope := frozenset(table.names)) in seen:
                raise ModelError(f"two tables are given over ({', '.join(table.names)})")
            seen.add(scope)
            table = over(table, [self.variable(v) if v.name in self.positions else v for v in table.variables])
            if scope not in self._table_numbers:
                factors.append(table)
                continue
            number, *others = self._table_numbers[scope]
            if is_split(table) or is_split(self.factors[number]):
                factors[number] = table
            else:
                factors[number] = table = table.transpose(self.factors[number].names)
                changed[number] = table.values
            for other in others:
                factors[other] = None
        kept = tuple([table for table in factors if table is not None])
        if len(changed) == len(seen) and len(kept) == len(self.factors):
            return self._with_numbers(kept, self.factor_graph.with_tables(changed))
        return MarkovNetwork(kept, self.variables, self.name).with_annotations_of(self)

    def markov_blanket(self, variable: Name) -> tuple[str, ...]:
        """The variables that share a table with this one, in the model's order. They separate it from all others."""
        name = self.variable(variable).name
        return in_order(self, self._neighbours[name] - {name})

    def independent(self, one: Names, other: Names, given: Names = ()) -> bool:
        """Whether every path between two variables, or sets of them, passes through one that is `given`."""
        reached, targets, blocked = separate_sets(self, one, other, given)
        stack = list(reached)
        while stack:
            new = self._neighbours[stack.pop()] - reached - blocked
            reached |= new
            stack += new
        return reached.isdisjoint(targets)

    @cached_property
    def _neighbours(self) -> dict[str, set[str]]:
        neighbours: dict[str, set[str]] = {name: set() for name in self.names}
        for table in self.factors:
            for name in table.names:
                neighbours[name].update(table.names)
        return neighbours

    @cached_property
    def _table_numbers(self) -> dict[frozenset[str], list[int]]:
        numbers: dict[frozenset[str], list[int]] = {}
        for number, table in enumerate(self.factors):
            numbers.setdefault(frozenset(table.names), []).append(number)
        return numbers

    def __repr__(self) -> str:
        count = len(self.factors if self.factor_graph.rules else self.factor_graph.tables)
        return f"<MarkovNetwork of {len(self.sizes):,} variables and {count:,} factors>"


@dataclass(frozen=True, init=False, repr=False)
class BayesianNetwork(Directed):
    """One conditional table for each variable, with axes `(*parents, child)`. `factors[i]` belongs to `variables[i]`.

    Args:
        factors: The tables, in any order. A row within 0.01 of 1 is scaled to sum to 1. A table may come from
            `noisy_or`, `noisy_max`, `at_least` or `deterministic_fold`, and then have hundreds of parents.
        name: The network's name in files.

    Raises:
        ModelError: A row does not sum to 1, a parent has no table, or the arcs form a cycle.

    >>> rain, grass = Variable("Rain", ["no", "yes"]), Variable("Grass", ["dry", "wet"])
    >>> lawn = BayesianNetwork([Factor([rain], [0.8, 0.2]), Factor([rain, grass], [[0.9, 0.1], [0.2, 0.8]])])
    >>> lawn.parents("Grass"), lawn.table("Grass")["yes", "wet"]
    (('Rain',), 0.8)
    """

    factors: tuple[Factor, ...]
    name: str = field(compare=False)

    def __init__(self, factors: Iterable[Factor], name: str = "") -> None:
        tables = beside_rules(conditionals, factors)
        self._set(variables=tuple(factor.variables[-1] for factor in tables), factors=tables, name=name)
        for extra in union([self.variables, *(factor.variables for factor in tables)])[len(tables) :]:
            raise ModelError(f"{extra.name} is a parent but has no table of its own", variable=extra.name)
        # Most files list parents first, which rules out a cycle. A chain's links are not built before they are needed.
        is_plain = not any(isinstance(factor, Chain) for factor in tables)
        if not (is_plain and all(max(scope) == scope[-1] for scope in self.factor_graph.scopes)):
            topological({factor.variables[-1].name: factor.names[:-1] for factor in tables})

    def table(self, variable: Name) -> Factor:
        """P(variable | its parents)."""
        return self.factors[self.index(variable)]

    def parents(self, variable: Name) -> tuple[str, ...]:
        """The names of a variable's parents, in the order of its table's axes."""
        return self.table(variable).names[:-1]

    def _rebuilt(self, tables: Mapping[str, Factor], removed: Collection[str]) -> BayesianNetwork:
        factors = dict(zip(self.names, self.factors, strict=True)) | dict(tables)
        return BayesianNetwork([table for name, table in factors.items() if name not in removed], self.name)

    def _with_other_parents(self, tables: Mapping[str, Factor]) -> BayesianNetwork | None:
        graph, factors, positions = self.factor_graph, list(self.factors), self.positions
        scopes, values = list(graph.scopes), list(graph.tables)
        for name, table in tables.items():
            if not all(v.name in positions and v == self.variables[positions[v.name]] for v in table.variables):
                return None
            if isinstance(table, Chain) or (number := positions[name]) in graph.rules:
                return None
            if any(
                v.name == name or name in self.ancestors(v)
                for v in table.variables[:-1]
                if v.name not in self.parents(name)
            ):
                return None
            factors[number] = table = conditional(table)
            scopes[number], values[number] = self.indices(table.names), table.values
        if sum(not set(scopes[positions[name]]) <= set(graph.scopes[positions[name]]) for name in tables) > 1:
            return None  # two new arcs may close a cycle that neither does alone
        edited = FactorGraph(graph.sizes, scopes, values, graph.children, graph.determined, graph.rules)
        copy = self._with_numbers(tuple(factors), edited)
        copy.__dict__.pop("_children", None)
        return copy

    @cached_property
    def factor_graph(self) -> FactorGraph:
        """Table i belongs to variable i, auxiliary ones included."""
        sizes = [len(each.states) for each in self.variables]
        return factor_graph_of(sizes, scopes_of(self, self.factors), self.factors, directed=True)

    def __repr__(self) -> str:
        arcs = sum(len(factor.variables) - 1 for factor in self.factors)
        return f"<BayesianNetwork of {len(self.variables):,} variables and {arcs:,} arcs>"


def factors_of(variables: Sequence[Variable], graph: FactorGraph) -> tuple[Factor, ...]:
    """The tables of a factor graph, over the variables that its numbers stand for."""
    scopes = (tuple([variables[number] for number in scope]) for scope in graph.scopes)
    return tuple(map(Factor.wrap, scopes, graph.tables))


Network: TypeAlias = BayesianNetwork | MarkovNetwork
