"""Cost networks: tables that add up, and whose least total is wanted."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, cast

import numpy as np

from bucketwise.algebra.factors import Factor, Table, unflattened, union
from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.automata import Automaton, Compact, as_factor, form_of, tables_of
from bucketwise.models.base import ArrayBacked, scopes_of
from bucketwise.models.chains import distinct
from bucketwise.models.clauses import clause_tables, normalised
from bucketwise.models.constraints import bound, clause_objects, declared, imposed
from bucketwise.models.cost_tables import CostTables
from bucketwise.models.evidence import Constraint, Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.ragged import Ragged

MAX_COST = 1e280  # so that no sum of costs overflows
LARGE_TABLE = 1 << 12


@dataclass(frozen=True, init=False, repr=False)
class CostNetwork(ArrayBacked):
    """The sum of cost tables, subject to hard constraints.

    An infinite cost forbids its states, and so does a total at or above `upper_bound`. Whole costs are added exactly;
    a table with one above 2^53 needs `dtype=object`. `maximizes` says that the costs are the negated terms of a total
    to be maximised, so that an optimum is shown as that maximum.

    >>> day, room = Variable("Day", ["Mon", "Tue"]), Variable("Room", ["hall", "lab"])
    >>> booking = CostNetwork([Factor([day], [2, 0]), Factor([day, room], [[1, 4], [math.inf, 5]])])
    >>> booking.cost({"Day": "Mon", "Room": "hall"}), booking.cost({"Day": "Tue", "Room": "hall"})
    (3, inf)
    """

    factors: tuple[Factor, ...]
    constraints: tuple[Constraint, ...]
    upper_bound: int | float
    name: str = field(compare=False)
    maximizes: bool = field(default=False, compare=False)

    def __init__(
        self,
        factors: Iterable[Factor],
        variables: Iterable[Variable] = (),
        constraints: Iterable[Constraint] = (),
        upper_bound: int | float = math.inf,
        name: str = "",
        maximizes: bool = False,
    ) -> None:
        tables, rules = tuple(factors), tuple(constraints)
        if not all(isinstance(factor, Factor) for factor in tables):
            raise ModelError("the costs must be Factor objects; give hard constraints as constraints=[...]")
        if not isinstance(upper_bound, Real) or upper_bound != upper_bound:
            raise ModelError(f"the upper bound must be a number, not {upper_bound!r}")
        _check(tables)
        scope = union([variables, *(factor.variables for factor in tables), *map(declared, rules)])
        self._set(variables=scope, factors=tables, upper_bound=upper_bound, name=name, maximizes=maximizes)
        self._set(constraints=bound(self, rules))
        self.terms  # noqa: B018 - building them checks every name and label

    @classmethod
    def wrap(
        cls,
        variables: Sequence[Variable] | Sequence[int],
        tables: CostTables,
        clauses: Ragged | None = None,
        upper_bound: int | float = math.inf,
        name: str = "",
        maximizes: bool = False,
    ) -> CostNetwork:
        """A network that takes over valid arrays.

        Args:
            variables: Or only their sizes. They are then named from 0, or from 1 if there are hard `clauses`.
        """
        known: dict[str, Any] = {"upper_bound": upper_bound, "name": name, "maximizes": maximizes}
        if variables and isinstance(variables[0], Variable):
            known["variables"] = named = tuple(cast(Sequence[Variable], variables))
            variables = [variable.size for variable in named]
        sizes = cast(Sequence[int], variables)
        return cls._of_arrays(
            sizes, int(clauses is not None), _arrays=(tables, Ragged.of([]) if clauses is None else clauses), **known
        )

    def _make_factors(self) -> tuple[Factor, ...]:
        variables = self.variables
        return tuple([as_factor([variables[v] for v in scope], form) for scope, form in zip(*self._forms, strict=True)])

    def _make_constraints(self) -> tuple[Constraint, ...]:
        assert self._arrays
        return clause_objects(self._arrays[1])

    @cached_property
    def _arrays(self) -> tuple[CostTables, Ragged] | None:
        return None

    @cached_property
    def _forms(self) -> tuple[list[Scope], list[Compact]]:
        """The scope of each cost function, and its table or its automaton."""
        if self._arrays:
            return self._arrays[0].scopes.tuples(), self._arrays[0].expanded(self.sizes)
        return scopes_of(self, self.factors), list(map(form_of, self.factors))

    @cached_property
    def terms(self) -> FactorGraph:
        """The costs as they were given, by number. A Boolean table is a constraint: it costs nothing where it holds."""
        count = len(self.sizes)
        if self._arrays:
            hard, (clauses, always) = Findings(count), normalised(self._arrays[1], count)
            hard.scopes, hard.tables = clause_tables(clauses.taken(~always), count, hard.auxiliary)
        else:
            hard = imposed(self, self.constraints)
        scopes: list[Scope] = []
        tables: list[Table] = []
        for whole, form in zip(*self._forms, strict=True):
            for scope, table in tables_of(form, whole, hard.auxiliary):
                scopes.append(scope)
                tables.append(table)
        allowed = {id(table): np.asarray(table > 0) for table in distinct(hard.tables)}
        tables += [allowed[id(table)] for table in hard.tables]
        sizes = [*self.sizes, *hard.auxiliary_sizes]
        return FactorGraph(sizes, scopes + hard.scopes, tables, {}, frozenset(range(count, len(sizes))))

    @cached_property
    def factor_graph(self) -> FactorGraph:
        """The tables as scores: negated costs, with minus infinity for what is forbidden."""
        terms, scores = self.terms, _scores(distinct(self.terms.tables))
        return FactorGraph(terms.sizes, terms.scopes, [scores[id(t)] for t in terms.tables], {}, terms.determined)

    @cached_property
    def _costs(self) -> list[Table]:
        return _batches(form[-1] if isinstance(form, list) else form for form in self._forms[1])

    @cached_property
    def is_whole(self) -> bool:
        """Whether every finite cost is a whole number."""
        return all(map(_is_whole, self._costs))

    @cached_property
    def has_gains(self) -> bool:
        """Whether some cost is negative."""
        return any((entries < 0).any() for entries in self._costs)

    def cost(self, assignment: Mapping[Any, object]) -> int | float:
        """The total for a state of every variable: infinite if that is forbidden."""
        given = {self.index(name): state for name, state in assignment.items()}
        if missing := [name for number, name in enumerate(self.names) if number not in given]:
            raise QueryError(f"the assignment leaves out {listing(missing)}")
        total = self.total([variable.index(given[number]) for number, variable in enumerate(self.variables)])
        return total if total < self.upper_bound else math.inf

    def total(self, states: Sequence[int]) -> int | float:
        """The sum for the position of each variable's state, whatever the upper bound is."""
        terms, known, costs = self.terms, dict(enumerate(states)), []
        for scope, table in zip(terms.scopes, terms.tables, strict=True):
            if scope and scope[-1] not in known:
                known[scope[-1]] = int(table[tuple(known[variable] for variable in scope[:-1])].argmax())
            entry = table.item(tuple([known[variable] for variable in scope]))
            costs.append((0 if entry else math.inf) if table.dtype == bool else entry)
        return sum(map(int, costs)) if self.is_whole and math.inf not in costs else math.fsum(costs)

    def __repr__(self) -> str:
        costs, hard = (self._arrays[0].scopes, self._arrays[1]) if self._arrays else (self.factors, self.constraints)
        functions = len(costs) + len(hard)
        return f"<CostNetwork of {len(self.sizes):,} variables and {functions:,} functions>"


def all_whole(tables: Iterable[Table]) -> bool:
    """Whether every finite entry is a whole number."""
    return all(map(_is_whole, _batches(tables)))


def _is_whole(entries: Table) -> bool:
    if entries.dtype == object:
        return all(abs(entry) == math.inf or entry == int(entry) for entry in entries)
    return bool((entries == np.floor(entries)).all())


def reach(tables: Iterable[Table]) -> float:
    """A bound on the magnitude of any finite sum of one entry from each table."""
    every = list(tables)
    magnitudes = {id(table): np.abs(table.astype(float)) for table in distinct(every)}
    largest = {key: float(np.max(each, where=each < np.inf, initial=0)) for key, each in magnitudes.items()}
    return sum(largest[id(table)] for table in every)


def _batches(tables: Iterable[Table]) -> list[Table]:
    """The entries in a few flat arrays: the small tables end to end, and each large one as it is."""
    every = distinct(tables)
    small = np.concatenate([np.zeros(0), *(table for table in every if table.size < LARGE_TABLE)], axis=None)
    return [small, *(table.ravel() for table in every if table.size >= LARGE_TABLE)]


def entries_of(factor: Factor) -> Table:
    """The costs that a table holds, without writing out a listed one."""
    return factor.moves[-1] if isinstance(factor, Automaton) else factor.values


def _scores(tables: Sequence[Table]) -> dict[int, Table]:
    """The scores of each table, by its `id`. One call negates them all, since most tables are small."""
    found = {id(table): np.asarray(np.where(table, 0.0, -np.inf), order="C") for table in tables if table.dtype == bool}
    costs = [table for table in tables if id(table) not in found]
    scores = np.concatenate([np.zeros(0), *costs], axis=None, dtype=float, casting="unsafe")
    np.subtract(0.0, scores, out=scores)
    return found | dict(zip(map(id, costs), unflattened(scores, [table.shape for table in costs]), strict=True))


def _check(factors: Sequence[Factor]) -> None:
    if not _valid(list(map(entries_of, factors))):
        names = next(factor for factor in factors if not _valid([entries_of(factor)])).names
        raise ModelError(
            f"the costs over ({', '.join(names)}) must be numbers from {-MAX_COST:g} to {MAX_COST:g}, or math.inf",
            variable=names[-1] if names else None,
        )


def _valid(tables: Sequence[Table]) -> bool:
    return all(table.dtype.kind in "fiuO" for table in tables) and all(map(_in_range, _batches(tables)))


def _in_range(entries: Table) -> bool:
    if entries.dtype == object:
        costs = [abs(cost) if isinstance(cost, Real) and cost != -math.inf else math.nan for cost in entries]
        return all(cost <= MAX_COST or cost == math.inf for cost in cast(list[float], costs))
    entries = entries.astype(float, copy=False)
    return bool(((np.abs(entries) <= MAX_COST) | (entries == np.inf)).all())
