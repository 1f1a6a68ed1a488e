"""The cost functions that toulbar2's formats give by a keyword. They stay rules until a solver needs their tables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.models.automata import SMALL, Compact, any_of
from bucketwise.models.cost_tables import EXACT, narrowed
from bucketwise.models.factor_graph import Scope

Cost: TypeAlias = int | float
Function: TypeAlias = tuple[Scope, int]  # a scope and a form, as `CostTables` has them

MEASURES = ("var", "dec", "decbi")  # of an all-different: `var` charges for each repeat, and the others for each pair
FUNCTION_ENTRIES = 64  # a function takes as much memory as this many entries, however small its table is


class CostRules:
    """Collects the rules of one file. Equal ones get one form, whose table is made once.

    Args:
        sizes: Of the variables.
        bound: A cost from here up forbids.
        check: Is told how many entries the tables imply so far, and raises if that is past the limit.
    """

    def __init__(self, sizes: Sequence[int], bound: Cost, check: Callable[[int], None]) -> None:
        self.sizes, self.bound, self.check = sizes, bound, check
        self.rules: list[Callable[[], Compact] | Table] = []
        self._forms: dict[Hashable, int] = {}
        self._implied = 0

    def comparison(self, scope: Scope, relation: str, offset: int, tolerance: int) -> list[Function]:
        """x stands in the relation to y + offset. Missing it costs the distance, and is forbidden past a tolerance."""
        return [self._function(scope, _comparison, relation, offset, min(tolerance, self.bound - 1, 2 * EXACT))]

    def disjunction(self, scope: Scope, lengths: Sequence[int], penalty: Cost) -> list[Function]:
        """Two tasks that overlap pay a penalty."""
        return [self._function(scope, _overlap, self._capped(0, penalty), *lengths)]

    def optional_tasks(self, scope: Scope, lengths_and_ends: Sequence[int], drops: Sequence[Cost]) -> list[Function]:
        """Two tasks do not overlap, unless one is dropped, which its last start time stands for."""
        return [self._function(scope, _optional, self._capped(0, *drops, sum(drops), math.inf), *lengths_and_ends)]

    def all_different(self, scope: Scope, measure: str, cost: Cost) -> list[Function]:
        """A function for each pair, if pairs are counted or one repeat forbids.

        Otherwise the repeats are the variables less the values in use. So a large scope becomes a constant and a clause
        for each value, which costs one repeat if no variable takes that value.
        """
        if measure != "var" or cost >= self.bound or len(scope) < 2:
            self._imply(FUNCTION_ENTRIES * math.comb(len(scope), 2))
            costs = self._capped(0, cost)
            return [self._function(pair, _repeats, costs) for pair in itertools.combinations(scope, 2)]
        shape = [self.sizes[variable] for variable in scope]
        if len(scope) <= math.log2(SMALL) and math.prod(shape) <= SMALL:
            return [self._function(scope, _repeats, self._capped(*(cost * count for count in range(len(scope)))))]
        entries = 4 * sum(shape) + FUNCTION_ENTRIES * len(shape)
        self._imply(entries * max(shape))
        clauses = [self._function(scope, _unused, cost, value, entries=0) for value in range(max(shape))]
        return [self._function((), _repeats, (cost * (len(scope) - max(shape)),)), *clauses]

    def _function(
        self, scope: Scope, make: Callable[..., Compact], *given: Hashable, entries: int | None = None
    ) -> Function:
        shape = tuple([self.sizes[variable] for variable in scope])
        if (key := (make, shape, given)) not in self._forms:
            self._imply(math.prod(shape) if entries is None else entries)
            self._forms[key] = ~len(self.rules)
            self.rules.append(partial(make, shape, *given))
        return scope, self._forms[key]

    def _imply(self, entries: int) -> None:
        self._implied += entries
        self.check(self._implied)

    def _capped(self, *costs: Cost) -> tuple[Cost, ...]:
        return tuple([math.inf if cost >= self.bound else cost for cost in costs])


def _chosen(costs: Sequence[Cost], choice: Table) -> Table:
    return narrowed(np.array(costs, dtype=object))[choice.astype(np.uint8), ...]


def _comparison(shape: Scope, relation: str, offset: int, tolerance: int) -> Table:
    x, y = np.indices(shape, sparse=True)
    above = x - (y + offset)
    missed = abs(above) if relation == "=" else (above if "<" in relation else -above) + ("=" not in relation)
    return np.where(np.maximum(missed, 0) > tolerance, math.inf, np.maximum(missed, 0))


def _overlap(shape: Scope, costs: Sequence[Cost], length_x: int, length_y: int) -> Table:
    x, y = np.indices(shape, sparse=True)
    return _chosen(costs, (x < y + length_y) & (y < x + length_x))


def _optional(shape: Scope, costs: Sequence[Cost], length_x: int, length_y: int, last_x: int, last_y: int) -> Table:
    x, y = np.indices(shape, sparse=True)
    overlap = (x < last_x) & (y < last_y) & (x < y + length_y) & (y < x + length_x)
    return _chosen(costs, np.where(overlap | (x > last_x) | (y > last_y), 4, (x == last_x) + 2 * (y == last_y)))


def _repeats(shape: Scope, costs: Sequence[Cost]) -> Table:
    """`costs[n]` where n variables repeat an earlier one's value."""
    values, repeats = np.indices(shape, sparse=True), np.zeros(shape, dtype=np.uint8)
    for at, value in enumerate(values[1:], 1):
        repeats += ~np.all(np.broadcast_arrays(*(value != earlier for earlier in values[:at])), axis=0)
    return _chosen(costs, repeats)


def _unused(shape: Scope, cost: Cost, value: int) -> list[Table]:
    return any_of([np.arange(size) == value for size in shape], 0, narrowed(np.array([cost], dtype=object)))
