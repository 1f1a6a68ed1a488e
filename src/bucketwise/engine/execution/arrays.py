"""The array executor: a program's steps on NumPy arrays, in any semiring."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Literal

import numpy as np

from bucketwise._native.planning import Op, Program
from bucketwise.algebra.factors import Table, align
from bucketwise.algebra.semirings import Operation, Semiring
from bucketwise.engine.execution.progress import Report
from bucketwise.errors import QueryError
from bucketwise.models.factor_graph import FactorGraph

Vectorised = Callable[[Table, Table], Table]


def vectorised(operation: Operation, dtype: type) -> Vectorised:
    if isinstance(operation, np.ufunc):
        return operation
    each = np.frompyfunc(operation, 2, 1)
    return lambda a, b: np.asarray(each(a, b), dtype=dtype)


def loaded(source: Table, source_scope: Sequence[int], scope: Sequence[int], states: Mapping[int, int]) -> Table:
    """A view of a table over `scope`. Its other variables are at their `states`, or have only one."""
    part = source[(*(slice(None) if v in scope else states.get(v, 0) for v in source_scope), ...)]
    return align(part, [variable for variable in source_scope if variable in scope], scope)


class ArrayExecutor:
    """An `Executor`. A sum-product step is the semiring's own, and a max-product step takes the largest element."""

    def __init__(self, program: Program, source_scopes: Sequence[Sequence[int]], semiring: Semiring) -> None:
        self.program, self.source_scopes, self.semiring = program, source_scopes, semiring
        # Each table has a last axis of length 1, or NumPy would hand back a bare element for a table without variables.
        self.tables: dict[int, Table] = {}

    def run(
        self, graph: FactorGraph, more_tables: Sequence[Table], states: dict[int, int], report: Report | None = None
    ) -> None:
        program, semiring, tables = self.program, self.semiring, self.tables
        multiply = vectorised(semiring.multiply, semiring.dtype)
        add = vectorised(semiring.add, semiring.dtype)
        merges: dict[Op, Vectorised] = {Op.SUM_PRODUCT: add, Op.MAX_PRODUCT: np.maximum}
        steps, sizes, sources = program.steps(), program.sizes, [*graph.tables, *more_tables]
        last_read = {slot: at for at, (op, a, b, _) in enumerate(steps) if op in merges for slot in (a, b)}
        last_read.update(dict.fromkeys(program.outputs, len(steps)))

        def terms(at: int, first: Table, second: Table, gone: list[int]) -> Iterator[Table]:
            for key in itertools.product(*(range(sizes[variable]) for variable in gone)):
                if report:
                    report(at / len(steps))
                yield multiply(first[key], second[key])

        for at, (op, a, b, out) in enumerate(steps):
            scope = program.scope(out)
            if op is Op.ONE:
                tables[out] = semiring.array([semiring.one])
            elif op is Op.LOAD:
                tables[out] = loaded(sources[a], self.source_scopes[a], scope, states)[..., None]
            else:
                left, right = program.scope(a), program.scope(b)
                gone = [variable for variable in dict.fromkeys(left + right) if variable not in scope]
                both = [align(tables[s], [*own, None], [*gone, *scope, None]) for s, own in ((a, left), (b, right))]
                first, second = np.broadcast_arrays(*both)
                tables[out] = _merged(merges[op], terms(at, first, second, gone), semiring)
                for slot in {slot for slot in (a, b) if last_read[slot] == at}:
                    del tables[slot]

    def table(self, slot: int) -> tuple[Table, float]:
        return self.tables[slot][..., 0], 0


def _merged(merge: Vectorised, terms: Iterable[Table], semiring: Semiring) -> Table:
    # A product that underflows to the semiring's zero would pass for an impossible state.
    under: Literal["raise", "ignore"] = "raise" if semiring.multiply is np.multiply else "ignore"
    try:
        with np.errstate(over="raise", under=under):
            return reduce(merge, terms)
    except FloatingPointError as error:
        raise QueryError(f"the semiring {semiring.name} left the range of its numbers ({error})") from None
