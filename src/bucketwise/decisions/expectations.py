"""The utilities as a program's inputs, and the expected utilities as its outputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bucketwise._native.planning import Program
from bucketwise._native.runtime import Run
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import LN_2, Scaled
from bucketwise.decisions.problem import START, DecisionProblem, Stage, conversions
from bucketwise.decisions.stages import StagedPlan
from bucketwise.engine.execution.native import ADDITIVE, LINEAR, LOGARITHMIC, NativeExecutor
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.progress import Report
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.models.factor_graph import Scope

TIE = 1e-12  # two expected utilities tie if they differ by no more than this share
# In logarithms, a sum of shifted utilities is known to about this share of the shift.
SHIFT_ROUNDING = 1e-11
MOST_ERROR = 1e-6  # that the shift may cause, as a fraction of the smallest utility
EXPONENTIAL_ROUNDING = 1e-14  # of a certain equivalent, as a share of the risk tolerance
ZERO_UTILITY = np.zeros(())


class OptionValues(NamedTuple):
    """What each option of a decision is worth, for each state of its observations: table * 2**unit + offset."""

    scope: Scope  # the decision first
    table: Table
    slack: float = 0.0  # the rounding of `table`, beyond its last digits
    unit: int = 0
    offset: float = 0.0

    def utilities(self) -> Table:
        if not (self.unit or self.offset):
            return self.table
        with np.errstate(under="ignore"):
            return np.asarray(np.ldexp(self.table, max(self.unit, -4000)) + self.offset)

    def best(self) -> Table:
        """Which entries are the largest along the first axis, to within rounding."""
        top = np.max(self.table, axis=0, keepdims=True)
        return np.asarray(self.table >= top - (TIE * np.abs(top) + self.slack))


@dataclass(frozen=True, eq=False)
class Expectations:
    """The answer to a decision problem. Under a risk tolerance, its numbers are certain equivalents."""

    value: float
    stages: Mapping[int, Stage]  # by time
    options: Mapping[int, OptionValues]  # by time, if policies are wanted


class StagedOutcome(Outcome):
    """`value` is the probability of the evidence, with the states of the slices that this outcome covers."""

    def __init__(self, value: Scaled, worth: OptionValues, tolerance: float) -> None:
        super().__init__(value)
        self.worth, self.tolerance = worth, tolerance  # of the whole diagram, given those states
        # The options of each stage, by its time and the states of those of its variables that are conditioned on.
        self.parts: dict[tuple[int, tuple[tuple[int, int], ...]], OptionValues] = {}


def averaged(one: StagedOutcome, other: StagedOutcome) -> Outcome:
    """Merge the slices for two states of a chance variable. Both arguments are overwritten."""
    if not (one.possible and other.possible):
        return one if one.possible else other
    total, tolerance = one.value.plus(other.value), one.tolerance
    if tolerance == math.inf:
        mean = one.value.over(total) * one.worth.table + other.value.over(total) * other.worth.table
    else:
        logs = (each.value.log - total.log - each.worth.table / tolerance for each in (one, other))
        mean = -tolerance * np.logaddexp(*logs)
    one.value, one.worth = total, one.worth._replace(table=mean, slack=max(one.worth.slack, other.worth.slack))
    one.parts |= other.parts
    return one


def best_option(one: StagedOutcome, other: StagedOutcome) -> Outcome:
    """Merge the slices for two options of a decision, which have one probability. Both are overwritten."""
    one.worth = other.worth if other.worth.table > one.worth.table else one.worth
    one.parts |= other.parts
    return one


def require_finite(value: float) -> float:
    if not math.isfinite(value):
        raise QueryError("the utilities add up to more than a double can hold; scale them down")
    return value


def expectations_of(problem: DecisionProblem, plan: StagedPlan, outcome: Outcome) -> Expectations:
    """The outcome with its slices put together, or `ImpossibleEvidence`."""
    if not (isinstance(outcome, StagedOutcome) and outcome.possible):
        raise ImpossibleEvidence
    worth, options = outcome.worth, dict[int, OptionValues]()
    value = require_finite(float(worth.utilities()))
    if not problem.multiplied and worth.slack and worth.slack > MOST_ERROR * (abs(worth.table) + problem.stake):
        raise QueryError(
            f"with probabilities as extreme as these, utilities as low as {-worth.slack / SHIFT_ROUNDING:.3g} leave "
            "too few digits of the answer; use smaller penalties"
        )
    stages = {stage.time: stage for stage in plan.stages}
    while outcome.parts:
        (time, states), part = outcome.parts.popitem()
        if not states:
            options[time] = part
            continue
        conditioned = dict(states)
        if time not in options:
            scope = tuple(dict.fromkeys([stages[time].kept[0], *conditioned, *part.scope]))
            options[time] = part._replace(scope=scope, table=np.zeros([problem.sizes[variable] for variable in scope]))
        whole = options[time] = options[time]._replace(slack=max(options[time].slack, part.slack))
        whole.table[(*(conditioned.get(variable, slice(None)) for variable in whole.scope), ...)] = part.table
    return Expectations(value, stages, options)


def run_stages(
    problem: DecisionProblem,
    plan: StagedPlan,
    executor: NativeExecutor,
    conditioned: Mapping[int, int],
    report: Report | None,
) -> Outcome:
    """The outcome with the cutset at the states `conditioned`."""
    graph, findings, results, program = problem.model, problem.findings.tables, executor.results, plan.program
    constants = [ZERO_UTILITY, *map(np.array, conversions(plan.stages).values())] if problem.units else [ZERO_UTILITY]
    states, slicing = {**problem.findings.states, **conditioned}, bool(conditioned)
    with np.errstate(all="ignore"):
        if problem.multiplied:
            tables, shifts = _exponents(problem, plan.stages)
            if executor.domain is ADDITIVE:
                graph = graph.with_tables({number: np.asarray(np.log(t)) for number, t in enumerate(graph.tables)})
                findings = [np.asarray(np.log(table)) for table in findings]
            else:
                tables = [np.asarray(np.exp(table)) for table in tables]
            executor.run(graph, [*findings, *tables, *constants], states, report, slicing)
        else:
            tables, shifts = _in_units(problem, plan.stages), {}

            def shifted() -> list[Table]:
                return [*findings, *_above_zero(problem, plan.stages, tables, shifts), *constants]

            executor.run(graph, [*findings, *tables, *constants], states, report, slicing, shifted=shifted)

        *stages, start = plan.stages
        stored, scale = results.number(0)
        probability = Scaled.of(stored, scale) if results.domain is LINEAR else Scaled.exp(stored + scale)
        _, first, *slots = program.outputs
        worth = _values(problem, start, results, first, (), shifts.get(START, 0.0), 0.0)
        outcome = StagedOutcome(probability, worth, problem.risk_tolerance)
        for stage, slot in zip(stages, slots, strict=False):
            scope = tuple(program.scope(slot))
            fixed = tuple([pair for pair in conditioned.items() if pair[0] in stage.kept]) if slicing else ()
            if stage.kept[0] not in scope and stage.kept[0] not in conditioned:
                scope = (stage.kept[0], *scope)
            shift, least = shifts.get(stage.time, 0.0), TIE * problem.stake
            outcome.parts[stage.time, fixed] = _values(problem, stage, results, slot, scope, shift, least)
    return outcome


def _values(
    problem: DecisionProblem, stage: Stage, results: Run, slot: int, scope: Scope, shift: float, least: float
) -> OptionValues:
    """An output, copied out of the arena."""
    (stored, scale), table = results.table(slot), np.empty([problem.sizes[variable] for variable in scope])
    unit, linear = stage.unit or 0, results.domain is LINEAR
    if problem.multiplied:
        if linear:
            mantissas, exponents = np.frexp(stored)
            np.add(np.log(mantissas), (exponents + scale) * LN_2, out=table)
        else:
            np.add(stored, scale, out=table)
        table[~np.isfinite(table)] = 0  # in the rows that cannot occur
        table *= problem.risk_tolerance
        return OptionValues(scope, table, EXPONENTIAL_ROUNDING * problem.risk_tolerance, unit, shift)
    if linear:
        return OptionValues(scope, _scaled(stored, scale, table), least, unit)
    np.subtract(np.exp(np.add(stored, scale, out=table), out=table), shift, out=table)
    return OptionValues(scope, table, least + SHIFT_ROUNDING * shift, unit)


def _scaled(stored: Table, scale: float, into: Table) -> Table:
    if abs(scale) < 1000:
        return np.multiply(stored, math.exp2(scale), out=into)
    return np.ldexp(stored, int(max(-4000, min(scale, 4000))), out=into)


def _in_units(problem: DecisionProblem, stages: Sequence[Stage]) -> list[Table]:
    """Each utility in the unit of its stage."""
    tables = list(problem.utility_tables)
    for stage in stages if problem.scaled else ():
        for number in (table - problem.first_utility for table in stage.utilities):
            table, exponent = problem.scaled[number]
            tables[number] = np.asarray(np.ldexp(table, max(exponent - (stage.unit or 0), -4000)))
    return tables


def _above_zero(
    problem: DecisionProblem, stages: Sequence[Stage], tables: Sequence[Table], shifts: dict[int, float]
) -> list[Table]:
    """The utilities, shifted to be at least 0 so that they have logarithms. `shifts` gets each stage's total shift."""
    lifts, ratios = [max(0.0, -float(table.min())) for table in tables], conversions(stages)
    for stage in stages:
        own = sum(lifts[table - problem.first_utility] for table in stage.utilities)
        shifts[stage.time] = own + sum(shifts[time] * ratios.get(time, 1) for time in stage.followers)
    return [np.asarray(table + lift) for table, lift in zip(tables, lifts, strict=True)]


def _exponents(problem: DecisionProblem, stages: Sequence[Stage]) -> tuple[list[Table], dict[int, float]]:
    """The tables -utility / tolerance, after each utility is shifted towards 0 as far as its signs allow.

    Also returns the sum of those shifts for each stage, which must be added back to that stage's values.
    """
    terms, tables, offsets = problem.in_full(), list(problem.utility_tables), dict[int, float]()
    for stage in stages:
        offsets[stage.time] = sum(offsets[time] for time in stage.followers)
        for number in (table - problem.first_utility for table in stage.utilities):
            table, exponent = terms[number]
            sure = min(max(0.0, float(table.min())), float(table.max()))
            offsets[stage.time] += math.ldexp(sure, exponent)
            power = max(-4000, min(exponent - (stage.unit or 0), 4000))
            tables[number] = np.asarray(np.ldexp(sure - table, power) / problem.risk_tolerance).clip(-1e300, 1e300)
    return [np.asarray(table) for table in tables], offsets


def plain_outputs(problem: DecisionProblem, program: Program, threads: int) -> list[Table] | None:
    """Each output of a program over the problem's tables, or None if a float cannot hold one of its numbers."""
    executor, utilities = NativeExecutor(program, threads), problem.utility_tables
    more = [*problem.findings.tables, *utilities]
    executor.run(problem.model, more, problem.findings.states, shifted=lambda: [np.asarray(abs(t)) for t in more])
    if executor.results.domain is LOGARITHMIC:
        return None
    outputs = [executor.table(slot) for slot in program.outputs]
    with np.errstate(all="ignore"):
        tables = [_scaled(stored, scale, np.empty(stored.shape)) for stored, scale in outputs]
    kept = (np.count_nonzero(stored) for stored, _ in outputs)
    return tables if all(np.isfinite(t).all() and np.count_nonzero(t) == next(kept) for t in tables) else None
