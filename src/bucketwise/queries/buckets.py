"""Compiled buckets, and reading assignments off them without backtracking."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import reduce
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.scaled import digits
from bucketwise.algebra.semirings import Semiring
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, Variable, find
from bucketwise.caching import cached_property
from bucketwise.engine.execution.arrays import vectorised
from bucketwise.engine.execution.messages import WIDE, Stored
from bucketwise.engine.planning.buckets import BucketTree
from bucketwise.engine.planning.forecast import Forecast
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.models.factor_graph import Scope

PLAIN: dict[Any, Any] = {np.maximum: max, np.minimum: min}


@dataclass(frozen=True, repr=False)
class Bucket:
    """The functions whose first variable in the order is `variable`, and the message that eliminates it from them.

    Attributes:
        variable: The one that it eliminates.
        functions: With the observed variables assigned. The model's own come first.
        senders: For each function, the bucket that sent it, or None if it is no message.
        message: The functions combined, with the variable eliminated.
        receiver: The bucket that the message goes to, or None if it goes into the result.
    """

    variable: Variable
    functions: tuple[Factor, ...]
    senders: tuple[str | None, ...]
    message: Factor
    receiver: str | None

    def __repr__(self) -> str:
        return f"<Bucket {self.variable.name} of {len(self.functions)} functions, sending {_call(self.message.names)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Buckets(Tabular):
    """What `eliminate` compiles. It iterates over the buckets, first eliminated first, and finds one by its variable.

    A variable whose name starts with `~` and that the model lacks links the pieces of a function that was split.

    Attributes:
        result: The `Factor` that is left over the kept variables.
        value: The result with those eliminated too.
        order: The variables, first eliminated first.
        induced_width: The most variables in a message.
        semiring: The one that it was compiled in.
        forecast: What compiling was forecast to cost.
    """

    _KEYS = ("order", "induced_width", "result")

    semiring: Semiring
    forecast: Forecast
    tree: BucketTree  # numbers the functions: the model's, then the evidence's, then the messages
    variables: tuple[Variable, ...]  # by the tree's numbers: the model's own, and then the auxiliary ones
    _tables: Sequence[Table | Stored]  # over the tree's scopes, and then the result and the value
    _kept: Scope
    _shown: Scope  # the variables that an assignment lists
    _maximized: frozenset[int] | None
    _summed_auxiliaries: bool
    _upper_bound: float  # a cost network's: a total from here up is forbidden

    @property
    def order(self) -> tuple[str, ...]:
        return self._names(tuple(bucket.variable for bucket in self.tree.buckets))

    @property
    def induced_width(self) -> int:
        return self.tree.induced_width

    @cached_property
    def result(self) -> Factor:
        """The function of the kept variables that is left."""
        scope = tuple(self.variables[variable] for variable in self._kept)
        return Factor.wrap(scope, self._allowed(self._tables[-2][...]).reshape([variable.size for variable in scope]))

    @property
    def value(self) -> Any:
        """What is left with the kept variables eliminated too. A weight beyond the range of a float is a `Decimal`."""
        return self._allowed(self._tables[-1][...]).item()

    def _allowed(self, totals: Table) -> Table:
        return totals if self._upper_bound == math.inf else np.where(totals < self._upper_bound, totals, math.inf)

    def function(self, number: int) -> Factor:
        """An original function or a message, by its number in `tree`."""
        return Factor.wrap(tuple(self.variables[v] for v in self.tree.scopes[number]), self._tables[number][...])

    def assignment(self, given: Mapping[Any, object] | None = None) -> dict[str, str]:
        """States that attain the value. `given` fixes some of the kept variables first.

        The semiring's `add` must choose one of its operands, as max, min and or do.
        """
        ring = self.semiring
        if self._maximized is None and ring.add(ring.one, ring.one) != ring.one:
            raise QueryError(f"no one assignment attains a value of {ring.name}; try max-product, min-sum or or-and")
        cells, values = self._starts(given)
        if not cells:
            raise ImpossibleEvidence("there is no solution")
        states = dict(zip(self._kept, cells[self._chosen(values)], strict=True))
        multiply = vectorised(ring.multiply, ring.dtype)
        for variable, functions in self._steps():
            rows = [self._row(function, states) for function in functions]
            if ring.multiply is np.multiply and ring.dtype is float:
                rows = [np.array(list(map(Decimal, row.tolist()))) for row in rows]  # the product may underflow
            with localcontext(WIDE):
                states[variable] = self._chosen(reduce(multiply, rows).tolist())
        return self._labelled(states)

    def solutions(self, given: Mapping[Any, object] | None = None) -> Iterator[dict[str, str]]:
        """Every assignment whose value is not zero, one by one. Only an upper bound on costs can make dead ends."""
        if self._summed_auxiliaries:
            raise QueryError("this model's noisy nodes were split to be summed; use or-and to list assignments")
        steps = self._steps()
        return (found for cell in self._starts(given)[0] for found in self._extensions(cell, steps))

    def _extensions(self, cell: Scope, steps: Sequence[tuple[int, list[int]]]) -> Iterator[dict[str, str]]:
        states = dict(zip(self._kept, cell, strict=True))
        zero = self.semiring.array([self.semiring.zero])
        untried: list[list[int]] = []
        while True:
            if len(untried) == len(steps):
                if self._upper_bound == math.inf or self._total(states) < self._upper_bound:
                    yield self._labelled(states)
            else:
                rows = (self._row(function, states) != zero for function in steps[len(untried)][1])
                untried.append(reduce(np.logical_and, rows).nonzero()[0].tolist()[::-1])
            while untried and not untried[-1]:
                untried.pop()
            if not untried:
                return
            states[steps[len(untried) - 1][0]] = untried[-1].pop()

    def _total(self, states: Mapping[int, int]) -> Any:
        originals = zip(self._tables, self.tree.scopes[: self.tree.originals], strict=False)
        return sum(table[tuple(states[variable] for variable in scope)] for table, scope in originals)

    def _steps(self) -> list[tuple[int, list[int]]]:
        """The buckets that an assignment passes through, last eliminated first."""
        chosen = self._maximized
        return [(v, functions) for v, functions, _ in reversed(self.tree.buckets) if chosen is None or v in chosen]

    def _row(self, function: int, states: Mapping[int, int]) -> Table:
        """A function along its bucket's variable, which is the first of its scope."""
        key: Any = (slice(None), *[states[variable] for variable in self.tree.scopes[function][1:]])
        return self._tables[function][key]

    def _starts(self, given: Mapping[Any, object] | None) -> tuple[list[Scope], list[Any]]:
        """The states of the kept variables that agree with `given` and are not forbidden, and their values."""
        result = self.result
        ranges: list[Sequence[int]] = [range(variable.size) for variable in result.variables]
        for name, state in (given or {}).items():
            if not result.names:
                raise QueryError("only kept variables can be given; pass other states to eliminate as evidence")
            axis = find(name, result.names, f"the result over {listing(result.names)}")
            ranges[axis] = [result.variables[axis].index(state)]
        cells = [cell for cell in itertools.product(*ranges) if result.values.item(cell) != self.semiring.zero]
        return cells, [result.values.item(cell) for cell in cells]

    def _chosen(self, values: list[Any]) -> int:
        if self._maximized is not None:
            return values.index(max(values))
        add = self.semiring.add
        # Python's own max and min leave an int of any size, or a Decimal, as it is.
        best = reduce(PLAIN.get(add, add), values)
        if best not in values:
            raise QueryError(f"no one assignment attains a value of {self.semiring.name}: its add does not choose")
        return values.index(best)

    def _labelled(self, states: Mapping[int, int]) -> dict[str, str]:
        variables = self.variables
        return {variables[v].name: variables[v].states[states.get(v, 0)] for v in self._shown}

    def _names(self, scope: Scope) -> tuple[str, ...]:
        return tuple(self.variables[variable].name for variable in scope)

    @cached_property
    def _senders(self) -> dict[int, str]:
        return {sent[0].number: self.variables[variable].name for variable, _, sent in self.tree.buckets}

    def _receiver(self, message: int) -> str | None:
        scope = self.tree.scopes[message]
        return self.variables[scope[0]].name if scope and scope[0] not in self._kept else None

    def _bucket(self, place: int) -> Bucket:
        variable, functions, [(message, _)] = self.tree.buckets[place]
        tables, senders = tuple(map(self.function, functions)), tuple(map(self._senders.get, functions))
        return Bucket(self.variables[variable], tables, senders, self.function(message), self._receiver(message))

    def __getitem__(self, variable: Name) -> Bucket:
        return self._bucket(find(variable, self.order, "the elimination order"))

    def __iter__(self) -> Iterator[Bucket]:
        return map(self._bucket, range(len(self)))

    def __len__(self) -> int:
        return len(self.tree.buckets)

    def sheet(self) -> Sheet:
        def call(function: int) -> str:
            return _call(self._names(self.tree.scopes[function]), "h" if function in self._senders else "f")

        rows = (
            (self.variables[variable].name, " ".join(map(call, functions)), call(message), self._receiver(message))
            for variable, functions, [(message, _)] in self.tree.buckets
        )
        value = self.value
        text = digits(value) if type(value) is int else f"{value:.6g}" if isinstance(value, float) else str(value)
        title = f"{self.semiring.name}: {text}"
        return Sheet(["bucket", "functions", "message", "to"], rows, len(self), title)


def _call(names: Sequence[str], letter: str = "h") -> str:
    return f"{letter}({', '.join(names)})"
