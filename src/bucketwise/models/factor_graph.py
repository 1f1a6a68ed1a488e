"""A model by number: the form that ordering, planning and the executors read."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property

if TYPE_CHECKING:
    from bucketwise._native.planning import Sources
    from bucketwise.models.ragged import Ragged

Scope: TypeAlias = tuple[int, ...]


class Rule(NamedTuple):
    """Tables of a factor graph that together stand for one function of many inputs, as a chain of auxiliary results.

    The first table is over the first result. Each link is over (result, input, next result). The last table is over the
    last result and the child.
    """

    tables: tuple[int, ...]  # the links are in the order in which the function's author listed their inputs
    commutes: bool  # whether the links may be chained in any order
    settled: tuple[tuple[int, int], ...] = ()  # states of the child, each with the value that all results then have
    is_noisy_max: bool = False

    @property
    def links(self) -> tuple[int, ...]:
        return self.tables[1:-1]


class Clauses(NamedTuple):
    """The clauses that all tables of a factor graph stand for, as `models/clauses.py` writes them."""

    literals: Ragged
    variables: int  # those of the graph that are not auxiliary


class Structure:
    """Stands for all of a factor graph but its numbers. Graphs that differ only in those have the same one."""

    __slots__ = ("__weakref__",)


_structures: WeakValueDictionary[Hashable, Structure] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """Variables are numbers, and `tables[i]` is a C-ordered float64 array over `scopes[i]`.

    The model's own variables come first, in its order. Any after them are auxiliary: they split a function that is too
    long to tabulate, they are summed out, and no result shows them.
    """

    sizes: Sequence[int]
    scopes: Sequence[Scope]
    tables: Sequence[Table]
    # For a table that sums to 1 over a variable whatever its other variables are, that variable: {table: child}.
    children: dict[int, int] = field(default_factory=dict)
    # Auxiliary variables that are functions of the others. One state counts, so any operator may eliminate them.
    determined: frozenset[int] = frozenset()
    rules: dict[int, Rule] = field(default_factory=dict)  # by their last tables
    clauses: Clauses | None = None
    # What later stages have derived from these tables. Nothing in it may refer to the graph, and it is not pickled.
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def structure(self) -> Structure:
        children = tuple(self.children), tuple(self.children.values())
        key = tuple(self.sizes), tuple(self.scopes), children, self.determined, tuple(self.rules.values())
        return _structures.setdefault(key, Structure())

    @cached_property
    def sources(self) -> Sources:
        """The tables as the native code reads them."""
        from bucketwise._native.planning import Sources

        return Sources(self.tables)

    def tables_of(self, number: int) -> Sequence[int]:
        """The tables that make up the model's function of this number."""
        return self.rules[number].tables if number in self.rules else (number,)

    def inputs(self, rule: Rule) -> list[int]:
        return [self.scopes[link][1] for link in rule.links]

    def results(self, rule: Rule) -> list[int]:
        """Its auxiliary variables."""
        return [self.scopes[table][-1] for table in rule.tables[:-1]]

    def with_tables(self, changed: Mapping[int, Table]) -> FactorGraph:
        """The same structure, and so the same plans, with other numbers in some tables."""
        tables = list(self.tables)
        for number, table in changed.items():
            tables[number] = table
        graph = FactorGraph(self.sizes, self.scopes, tables, self.children, self.determined, self.rules)
        graph.__dict__.update(structure=self.structure, sources=self.sources.with_tables(dict(changed)))
        return graph

    def __reduce__(self) -> tuple[Any, ...]:
        return FactorGraph, (self.sizes, self.scopes, self.tables, self.children, self.determined, self.rules)
