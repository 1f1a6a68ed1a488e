"""The plan of one program over a block of cases, in which the row is one more variable.

A column with gaps becomes an indicator: a table of zeros and ones over (variable, row). A complete column leaves the
graph instead: each table that holds its variable becomes one over (other variables, row). The executor looks these up
as it goes, so no plan depends on the observed states or on the model's numbers.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from bucketwise._native.ordering import KEPT
from bucketwise.algebra.factors import Table
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.cache import Cache
from bucketwise.engine.planning.forecast import Forecast, Refusal, granted
from bucketwise.engine.planning.orders import HOPELESS_WORK, first_order, improved
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import ReducedProblem, select
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import Scope

GAP = -1

# Odd numbers of cache lines, so that the rows of a table fall into different sets of the cache.
BLOCK_LENGTHS = (1, 8, 24, 56, 120, 248, 504, 1016)
CACHE_BYTES, OUTER_CACHE_BYTES = 5 << 19, 24 << 20
# On a GPU, a block of this size is long against its launches. While it runs, other threads load the next blocks.
DEVICE_BLOCK_BYTES, DEVICE_WORKERS = 256 << 20, 4
# With less work in a row, the time goes to the number of steps, which no order changes.
LEAST_SEARCHED_WORK = 2e4
SAMPLED_CASES = 3


class Messages(NamedTuple):
    """Row r has `tables[which[r]]`, flat. An entry too small for a double is stored as its logarithm."""

    tables: Table
    which: Table
    best: Scope | None = None  # a row that sends one marks the best states of these variables, in place of its value


class Cases(NamedTuple):
    """`states[i, row]` is the state of `variables[i]` in a case, or GAP."""

    variables: Scope
    states: Table
    weights: Table | None = None  # how many times each case occurs, for cases that are known to be distinct
    received: tuple[Messages, ...] = ()  # in each row, these take the place of the findings' first tables

    @property
    def rows(self) -> int:
        return int(self.states.shape[1])

    def of(self, rows: slice | Table) -> Cases:
        weights = None if self.weights is None else self.weights[rows]
        received = tuple(Messages(each.tables, each.which[rows]) for each in self.received)
        return Cases(self.variables, self.states[:, rows], weights, received)

    def merged(self) -> tuple[Cases, Table]:
        """Each case once, and which of those each row is."""
        _, firsts, rows, counts = np.unique(keys(self.states), True, True, True)
        return Cases(self.variables, self.states.take(firsts, axis=1), counts.astype(float)), rows

    def pooled(self, shared: Problem, weights: Table) -> Problem:
        """One problem whose value is the weighted sum of those of the cases. They must receive all of its findings."""
        sizes, findings = shared.model.sizes, Findings(len(shared.model.sizes), {}, [], [])
        findings.multiply((row := findings.auxiliary(self.rows),), weights)
        for scope, (tables, which, _) in zip(shared.findings.scopes, self.received, strict=True):
            findings.multiply((row, *scope), tables[which].reshape(-1, *(sizes[variable] for variable in scope)))
        for variable, cells in zip(self.variables, self.states[:, :, None], strict=True):
            findings.multiply((row, variable), (cells == np.arange(sizes[variable])) | (cells == GAP))
        return shared._replace(findings=findings)

    def problem(self, shared: Problem, row: int) -> Problem:
        """One case as a problem of its own."""
        findings = shared.findings.copy()
        for variable, state in zip(self.variables, self.states[:, row].tolist(), strict=True):
            if state != GAP:
                findings.observe(variable, state)
        return shared._replace(findings=findings)


def keys(columns: Table) -> Table:
    """The bytes of each case as one value."""
    if not len(columns):
        return np.zeros(columns.shape[1])
    return np.ascontiguousarray(columns.T).view(f"V{len(columns) * columns.itemsize}").ravel()


def row_variable(plan: Plan) -> int:
    return len(plan.reduced.sizes) - 1


def block_length(plan: Plan) -> int:
    return plan.reduced.sizes[-1]


@dataclass(eq=False)
class _Ordered:
    """What serves all cases with the same complete columns and the same columns with gaps."""

    reduced: ReducedProblem  # for one row
    order: Candidate
    plans: dict[Hashable, Plan] = field(default_factory=dict)  # by the length of a block, and where it runs
    searched_for: int = 0  # how many rows the order was searched for

    def plan(self, problem: Problem, length: int, settings: Settings) -> Plan:
        device = settings.device and settings.device._replace(memory=inf)
        plans, key = self.plans, (length, device and settings.parameters)
        if key not in plans:
            reduced, row = self.reduced, len(self.reduced.sizes) - 1
            if length > 1:
                reduced = replace(
                    reduced, sizes=[*reduced.sizes[:row], length], levels=[*reduced.levels[:row], KEPT], keep=(row,)
                )
            # A block is never sliced, and blocks run side by side, each on one thread.
            unsliced = replace(settings.within(memory=inf, limit=inf), threads=1, client=None, workers=1, device=device)
            # A message passes through the rows one by one, so what no row changes is computed once for them all.
            question = problem.question._replace(repeated=bool(problem.question.keep))
            plans[key] = granted(planner.compile_plan(question, reduced, self.order, unsliced), settings)
        return plans[key]


_ordered: Cache[_Ordered] = Cache()


def plan_batch(problem: Problem, cases: Cases, settings: Settings) -> Plan | None:
    """The plan for blocks of these cases. None if a query for each case is cheaper, or if a row does not fit."""
    ordered = _ordered_for(problem, cases, settings)
    if ordered.order.work > HOPELESS_WORK or _singly_is_cheaper(problem, cases, ordered, settings):
        return None
    plan = plan_blocks(problem, cases, settings)
    return plan if block_length(plan) > 1 or blocks_forecast(plan, 1, settings).fits else None


def plan_blocks(problem: Problem, cases: Cases, settings: Settings, longest: int = BLOCK_LENGTHS[-1]) -> Plan:
    """The plan for blocks of these cases. They go to a GPU only where that is faster than all the threads."""
    settings = settings.for_question(problem.question)
    ordered = _ordered_for(problem, cases, settings)
    if ordered.order.work > LEAST_SEARCHED_WORK and cases.rows > 8 * ordered.searched_for:
        passes = cases.rows / max(settings.threads, settings.speedup) / 2
        better = improved(ordered.reduced.graph(), ordered.order, settings, passes)
        ordered.order, ordered.plans, ordered.searched_for = better, {}, cases.rows
    longest = min(longest, 2 * cases.rows - 1)
    plan = _longest_blocks(problem, ordered, replace(settings, device=None) if settings.device else settings, longest)
    if not (settings.device and (rival := _longest_blocks(problem, ordered, settings, longest)).forecast.device):
        return plan

    def slowness(plan: Plan) -> tuple[bool, float]:
        one, whole = (blocks_forecast(plan, rows, settings) for rows in (1, cases.rows))
        return not one.fits, whole.estimated_seconds

    return min(plan, rival, key=slowness) if settings.parameters.least_device_total else rival


def _longest_blocks(problem: Problem, ordered: _Ordered, settings: Settings, longest: int) -> Plan:
    """The longest that suit the cache and the memory limit, or else single rows."""
    single = ordered.plan(problem, 1, settings)
    row_bytes, room = (
        single.program.peak_bytes,
        settings.memory_for(settings.device) / _most_workers(settings, settings.device),
    )
    for length in reversed(BLOCK_LENGTHS[1:]):
        # A short block gains more from its full vectors and its fewer steps than it loses in the outer cache.
        cache_bytes = DEVICE_BLOCK_BYTES if settings.device else CACHE_BYTES if length > 24 else OUTER_CACHE_BYTES
        if length <= longest and length * row_bytes <= min(cache_bytes, room):
            plan = ordered.plan(problem, length, settings)
            if plan.program.peak_bytes <= room:
                return plan
    return single


def block_seconds(plan: Plan) -> float:
    _, serial, parallel = plan.program.cost(False)
    return serial + parallel + block_length(plan) * COSTS.row_table


def workers_for(plan: Plan, settings: Settings) -> int:
    """How many blocks run at once."""
    if settings.client is not None:
        return settings.workers
    device, size = plan.forecast.device, max(plan.program.peak_bytes, 1)
    return int(max(1, min(_most_workers(settings, device), settings.memory_for(device) / size)))


def _most_workers(settings: Settings, on_device: object) -> int:
    return min(settings.threads, DEVICE_WORKERS) if on_device else settings.threads


def blocks_forecast(plan: Plan, rows: int, settings: Settings) -> Forecast:
    blocks = ceil(rows / block_length(plan))
    workers = max(1, min(blocks, workers_for(plan, settings)))
    size = plan.forecast.peak_bytes * (workers if settings.client is None else 1)
    cost = plan.forecast
    rounds = blocks if cost.device else blocks / workers  # the workers take turns on a GPU
    seconds = cost.estimated_seconds + block_seconds(plan) * max(rounds - 1, 0)
    fits = size <= settings.memory_for(cost.device) and seconds <= settings.budget.limit
    return replace(cost, peak_bytes=size, operations=cost.operations * blocks, estimated_seconds=seconds, fits=fits)


def require_room(plan: Plan, rows: int, settings: Settings) -> None:
    """Refuse blocks that do not fit. The default time limit is for one block, since a table may have any length."""
    cost = blocks_forecast(plan, rows if settings.budget.has_deadline else 1, settings)
    if not cost.fits:
        raise Refusal(cost).error(settings)


def row_seconds(problem: Problem, cases: Cases, settings: Settings) -> float:
    """About how long one row of a block takes, before there is a program."""
    ordered = _ordered_for(problem, cases, settings)
    return _seconds(problem, ordered.reduced, ordered.order, COSTS.row_table)


def _seconds(problem: Problem, reduced: ReducedProblem, order: Candidate, table_seconds: float) -> float:
    return order.work * COSTS.entry * problem.question.passes + len(reduced.scopes) * table_seconds


def _singly_is_cheaper(problem: Problem, cases: Cases, ordered: _Ordered, settings: Settings) -> bool:
    """A query of its own is narrower, since it knows its case's gaps, but each pattern of gaps needs a plan."""
    together = _seconds(problem, ordered.reduced, ordered.order, COSTS.row_table)
    if together < COSTS.query:
        return False
    patterns = len({pattern.tobytes() for pattern in np.packbits(cases.states.T == GAP, axis=1)})
    table_seconds = COSTS.prepared_step + COSTS.planned_table * patterns / cases.rows
    singly = []
    for row in np.linspace(0, cases.rows - 1, min(cases.rows, SAMPLED_CASES), dtype=int).tolist():
        reduced = select(cases.problem(problem, row), settings.order)
        singly.append(_seconds(problem, reduced, first_order(reduced.graph(), problem.names, settings), table_seconds))
    # Where both ways are slow, prefer one query for each case: only that can simplify with the case's states.
    return COSTS.query + 0.9 * sum(singly) / len(singly) < together


def _ordered_for(problem: Problem, cases: Cases, settings: Settings) -> _Ordered:
    complete: list[int] = []
    gappy: list[int] = []
    least, most = cases.states.min(axis=1).tolist(), cases.states.max(axis=1).tolist()
    for variable, low, high in zip(cases.variables, least, most, strict=True):
        if high != GAP:
            (gappy if low == GAP or variable in problem.question.keep else complete).append(variable)
    key = (problem.shape(), tuple(complete), tuple(gappy), len(cases.received), settings.order)
    ordered = _ordered.find(problem.model.structure, key)
    if ordered is None:
        reduced = _with_rows(problem, set(complete), gappy, len(cases.received), settings)
        ordered = _Ordered(reduced, first_order(reduced.graph(), problem.names, settings))
        _ordered.keep(problem.model.structure, key, ordered, 8 * len(reduced.scopes))
    return ordered


def _with_rows(
    shared: Problem, complete: set[int], gappy: list[int], received: int, settings: Settings
) -> ReducedProblem:
    """The reduced problem of one row. The row variable leads the scope of each table that differs between rows."""
    findings = shared.findings.copy()
    findings.states.update(dict.fromkeys(complete, 0))
    row = findings.auxiliary(1)
    for variable in gappy:
        findings.multiply((variable,), np.ones(shared.model.sizes[variable]))
    reduced = select(shared._replace(findings=findings), settings.order)

    own, given = len(shared.model.scopes), len(shared.findings.scopes)
    fed = {*range(own, own + received), *range(own + given, own + given + len(gappy))}
    scopes = [
        (row, *scope) if source in fed or not complete.isdisjoint(scope) else scope
        for scope, source in zip(reduced.scopes, reduced.sources, strict=True)
    ]
    return replace(reduced, scopes=scopes, added=[*findings.tables[given:], *reduced.added])
