"""Exact counts: one rounded run gives the leading bits, and runs modulo some primes give the rest."""

from __future__ import annotations

import math
from dataclasses import replace

from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.residues import each_prime, from_residues, prime_count, primes_for
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, forecast, in_turn, require_time_left
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import SUM, Problem

# This many leading bits of the rounded run are relied on; about 40 are right.
TRUSTED_BITS = 16


def rounded_value(problem: Problem, plan: Plan, settings: Settings) -> Scaled:
    require_time_left(plan.forecast, settings)
    with progress.reporting(settings, plan.forecast.estimated_seconds) as report:
        rounded: Scaled = execute(problem, plan, settings, report).value
    return rounded


def residues_forecast(plan: Plan, rounded: Scaled, settings: Settings) -> Forecast:
    """The cost of the runs that must follow the rounded one."""
    return _repeated(plan, _prime_count(rounded.exponent if rounded else 0), settings)


def exact_outcome(problem: Problem, plan: Plan, settings: Settings, rounded: Scaled | None = None) -> Outcome:
    """The outcome of a problem whose tables hold whole numbers. A caller may bring its `rounded_value`."""
    rounded = rounded_value(problem, plan, settings) if rounded is None else rounded
    if not rounded or rounded.exponent <= TRUSTED_BITS:
        return Outcome(round(float(rounded)))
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
        summed = (v for v, level in enumerate(reduced.levels) if level >= 0 and reduced.operators[level] is SUM)
        bits = sum(math.log2(reduced.sizes[variable]) for variable in summed)
        bits += sum(math.log2(table.max() or 1) for table in reduced.tables(problem)) + 1
    return replace(_repeated(plan, 1 + _prime_count(bits), settings), fits=True)


def _prime_count(bits: float) -> int:
    return prime_count(int(bits) + 2 - TRUSTED_BITS) if bits > TRUSTED_BITS else 0


def _repeated(plan: Plan, runs: int, settings: Settings) -> Forecast:
    parts = [(each.program, each.forecast) for each in plan.parts or [plan]]
    costs = [forecast(program, cost.induced_width, settings, cost.slices, runs) for program, cost in parts]
    return in_turn(costs, settings)
