"""Running a plan for every message, and reading those as a semiring's elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import partial
from typing import Any

import numpy as np

from bucketwise._native.planning import Op
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import LN_2
from bucketwise.algebra.semirings import COUNTING, MAX_PRODUCT, MAX_SUM, MIN_SUM, OR_AND, SUM_PRODUCT, Semiring
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.arrays import ArrayExecutor
from bucketwise.engine.execution.executor import Executor
from bucketwise.engine.execution.native import ADDITIVE, LINEAR, LOGARITHMIC, MODULAR, NativeExecutor
from bucketwise.engine.execution.residues import each_prime, from_residues, primes_for
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import require_time_left
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.models.factor_graph import FactorGraph

# The operation of each built-in semiring's steps. Sums are products in the additive domain.
KERNELS = {
    SUM_PRODUCT: Op.SUM_PRODUCT,
    COUNTING: Op.SUM_PRODUCT,
    MAX_PRODUCT: Op.MAX_PRODUCT,
    OR_AND: Op.MAX_PRODUCT,
    MIN_SUM: Op.MAX_PRODUCT,
    MAX_SUM: Op.MAX_PRODUCT,
}
EXACT_BITS = 51  # of a whole number that the kernels keep exact, with room for their shifts
WIDE = Context(prec=17, Emax=MAX_EMAX, Emin=MIN_EMIN)


@dataclass(frozen=True, eq=False)
class Stored:
    """A table as the kernels left it. Only the part that is indexed is turned into elements."""

    numbers: Table
    read: Callable[[Table], Table]

    def __getitem__(self, key: Any) -> Table:
        return np.asarray(self.read(self.numbers[key]))


def run(
    problem: Problem, plan: Plan, elements: Sequence[Table], semiring: Semiring, settings: Settings
) -> Sequence[Table | Stored]:
    """Each output of a plan that keeps its messages. `elements` are the tables of its sources, in the semiring."""
    reduced, program, cost, states = plan.reduced, plan.program, plan.forecast, problem.findings.states
    require_time_left(cost, settings)
    sign = -1.0 if semiring is MIN_SUM else 1.0
    executor: Executor
    if problem.question.on_arrays:
        executor = ArrayExecutor(program, reduced.scopes, semiring)
    else:
        elements = [np.asarray(sign * table.astype(float), order="C") for table in elements]
        executor = NativeExecutor(program, settings.threads, ADDITIVE if semiring in (MIN_SUM, MAX_SUM) else LINEAR)
    graph = FactorGraph(reduced.sizes, [*map(tuple, reduced.scopes)], elements)
    with progress.reporting(settings, cost.estimated_seconds) as report:
        executor.run(graph, [], states, report)
    outputs = [executor.table(slot) for slot in program.outputs]
    if not isinstance(executor, NativeExecutor):
        return [table for table, _ in outputs]

    domain = executor.results.domain
    logs = domain is LOGARITHMIC
    if domain is ADDITIVE:
        return [Stored(numbers, partial(_sums, sign, shift)) for numbers, shift in outputs]
    if semiring is OR_AND:
        return [Stored(numbers, partial(np.less, -math.inf if logs else 0)) for numbers, _ in outputs]
    if semiring is not COUNTING:
        return [Stored(numbers, partial(_weights, logs, shift)) for numbers, shift in outputs]

    bits = max(float(_log2(logs, shift, numbers.max())) for numbers, shift in outputs)
    if bits < EXACT_BITS and not logs:
        return [Stored(numbers, partial(_integers, int(shift))) for numbers, shift in outputs]
    primes = primes_for(int(max(bits, 0)) + 2)
    held = cost.peak_bytes + 4 * len(primes) * sum(numbers.size for numbers, _ in outputs)
    cost = replace(cost, peak_bytes=held, estimated_seconds=cost.estimated_seconds * len(primes))
    require_time_left(cost, settings)
    residues = [np.empty((*numbers.shape, len(primes)), np.int32) for numbers, _ in outputs]
    for at, (prime, report) in enumerate(each_prime(primes, cost, settings)):
        executor.domain, executor.modulus = MODULAR, prime
        executor.run(graph, [], states, report)
        for kept, (numbers, _) in zip(residues, outputs, strict=True):
            kept[..., at] = numbers
    return [Stored(kept, partial(_joined, primes)) for kept in residues]


def _sums(sign: float, shift: float, numbers: Table) -> Table:
    return sign * (numbers + shift) + 0.0


def _log2(logs: bool, shift: float, numbers: Table) -> Table:
    with np.errstate(divide="ignore"):
        return np.asarray((numbers + shift) / LN_2 if logs else np.log2(numbers) + shift)


def _weights(logs: bool, shift: float, numbers: Table) -> Table:
    """Floats, or Decimals where a float cannot hold one of them."""
    sizes = np.abs(_log2(logs, shift, numbers))
    if not ((sizes > 1020) & (sizes < math.inf)).any():
        return np.asarray(np.exp(numbers + shift) if logs else np.ldexp(numbers, int(np.clip(shift, -5000, 5000))))
    scale = WIDE.exp(Decimal(shift)) if logs else WIDE.power(2, int(shift))
    each = (WIDE.exp(Decimal(number)) if logs else Decimal(number) for number in numbers.ravel().tolist())
    return np.fromiter((WIDE.multiply(number, scale) or Decimal(0) for number in each), object).reshape(numbers.shape)


def _integers(shift: int, numbers: Table) -> Table:
    return np.asarray(np.ldexp(numbers, min(max(shift, -5000), 5000))).astype(np.int64).astype(object)


def _joined(primes: Sequence[int], residues: Table) -> Table:
    """The numbers that have these residues, which run along the last axis."""
    columns = residues.reshape(-1, len(primes)).T
    values: Table = from_residues(primes, (column.astype(object) for column in columns))
    return values.reshape(residues.shape[:-1])
