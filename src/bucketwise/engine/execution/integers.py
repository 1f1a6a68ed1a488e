"""Exact counts: one rounded run gives the leading bits, and runs modulo some primes give the rest.

A count of very many digits takes one run in long integers instead.
"""

from __future__ import annotations

import math
from dataclasses import replace

from bucketwise._native.runtime import whole_value
from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.residues import each_prime, from_residues, prime_count, primes_for
from bucketwise.engine.execution.running import execute, whole_seconds
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, forecast, in_turn, require_time_left
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import SUM, Problem

# This many leading bits of the rounded run are relied on; about 40 are right.
TRUSTED_BITS = 16
NUMBER_BYTES = 56  # of a long integer, beside its digits


def rounded_value(problem: Problem, plan: Plan, settings: Settings) -> Scaled:
    require_time_left(plan.forecast, settings)
    with progress.reporting(settings, plan.forecast.estimated_seconds) as report:
        rounded: Scaled = execute(problem, plan, settings, report).value
    return rounded


def residues_forecast(plan: Plan, rounded: Scaled, settings: Settings) -> Forecast:
    """The cost of the runs that must follow the rounded one."""
    bits = rounded.exponent if rounded else 0
    return _whole_forecast(plan, bits, settings) or _repeated(plan, _prime_count(bits), settings)


def exact_outcome(problem: Problem, plan: Plan, settings: Settings, rounded: Scaled | None = None) -> Outcome:
    """The outcome of a problem whose tables hold whole numbers. A caller may bring its `rounded_value`."""
    rounded = rounded_value(problem, plan, settings) if rounded is None else rounded
    if not rounded or rounded.exponent <= TRUSTED_BITS:
        return Outcome(round(float(rounded)))
    if (whole := _whole_forecast(plan, rounded.exponent, settings)) is not None:
        reduced = plan.reduced
        require_time_left(whole, settings)
        settings.budget.spend(whole.estimated_seconds)
        with progress.reporting(settings, whole.estimated_seconds) as report:
            sources, more_tables = (reduced.base or problem.model).sources, reduced.more_tables(problem)
            return Outcome(whole_value(plan.program, sources, more_tables, reduced.states(problem), report))
    primes = primes_for(int(rounded.exponent) - TRUSTED_BITS + 2)
    runs = each_prime(primes, _repeated(plan, len(primes), settings), settings)
    value = from_residues(primes, [execute(problem, plan, settings, part, prime).value for prime, part in runs])
    modulus = math.prod(primes)
    estimate = int(math.ldexp(rounded.mantissa, 53)) << int(rounded.exponent) >> 53
    return Outcome(value + (estimate - value + modulus // 2) // modulus * modulus)


def exact_forecast(problem: Problem, plan: Plan, settings: Settings) -> Forecast:
    """The cost of `exact_outcome`. It `fits` if the rounded run does, since only that tells how many must follow."""
    reduced = plan.reduced
    if plan.forecast.estimated_seconds < COSTS.lowered_step * len(plan.program):  # planning has cost more than the run
        bits = execute(problem, plan, settings, None).value.exponent
    else:
        bits = sum(math.log2(reduced.sizes[variable]) for variable in reduced.eliminated_by(SUM))
        bits += sum(math.log2(table.max() or 1) for table in reduced.tables(problem)) + 1
    whole = _whole_forecast(plan, bits, settings)
    if whole is None:
        return replace(_repeated(plan, 1 + _prime_count(bits), settings), fits=True)
    seconds = plan.forecast.estimated_seconds + whole.estimated_seconds
    return replace(whole, operations=2 * whole.operations, estimated_seconds=seconds, fits=True)


def _whole_forecast(plan: Plan, bits: float, settings: Settings) -> Forecast | None:
    """The cost of one run in long integers, if it fits and beats the runs modulo primes, as with small steps."""
    cost, seconds = plan.forecast, whole_seconds(plan, bits)
    if bits <= TRUSTED_BITS or seconds >= _prime_count(bits) * cost.estimated_seconds:
        return None
    peak = cost.peak_bytes + int(plan.program.peak_bytes / 8 * (NUMBER_BYTES + bits / 4))
    if peak > settings.budget.memory:
        return None
    return replace(cost, peak_bytes=peak, estimated_seconds=seconds, fits=seconds <= settings.budget.limit)


def _prime_count(bits: float) -> int:
    return prime_count(int(bits) + 2 - TRUSTED_BITS) if bits > TRUSTED_BITS else 0


def _repeated(plan: Plan, runs: int, settings: Settings) -> Forecast:
    parts = [(each.program, each.forecast) for each in plan.parts or [plan]]
    costs = [forecast(program, cost.induced_width, settings, cost.slices, runs) for program, cost in parts]
    return in_turn(costs, settings)
