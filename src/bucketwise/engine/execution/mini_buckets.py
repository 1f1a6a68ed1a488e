"""Upper bounds by weighted mini-buckets, run by the kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, isfinite

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.planning.forecast import granted
from bucketwise.engine.planning.planner import compile_plan
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import SUM, Arithmetic, MiniBuckets, Problem, Question
from bucketwise.engine.problems.reduced import ReducedProblem

# Added to a bound for each step and for each unit of the tables' size, so that rounding cannot put it below the truth.
ROUNDING, TABLE_ROUNDING = 1e-13, 1e-11


def end_to_end(tables: Sequence[Table]) -> tuple[Table, Table]:
    """The entries of one table or more in one array, and where each table starts."""
    return np.concatenate(tables, axis=None), np.cumsum([0, *(table.size for table in tables[:-1])])


def rounding_allowance(problem: Problem, reduced: ReducedProblem) -> float:
    """More than the rounding error of moving weight among the tables and adding up one entry of each."""
    tables = reduced.tables(problem)
    if not tables:
        return 0.0
    entries, starts = end_to_end(tables)
    with np.errstate(divide="ignore"):
        sizes = np.abs(entries if problem.question.arithmetic is Arithmetic.SCORES else np.log(entries))
    return TABLE_ROUNDING * (1 + float(np.maximum.reduceat(np.where(sizes < inf, sizes, 0), starts).sum()))


@dataclass
class MiniBucketBound:
    """Mini-bucket plans of one size: one for each set of assigned variables, made when it is first needed."""

    problem: Problem
    reduced: ReducedProblem
    order: Sequence[int]
    limits: MiniBuckets
    settings: Settings
    plans: dict[tuple[int, ...], Plan] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.question = Question(arithmetic=self.problem.question.arithmetic, mini_buckets=self.limits)
        self.allowance = rounding_allowance(self.problem, self.reduced)

    def plan(self, assigned: tuple[int, ...] = ()) -> Plan:
        """It is made whatever it would cost to run."""
        if assigned not in self.plans:
            order = Candidate([variable for variable in self.order if variable not in assigned], 0, 0, 0)
            unlimited = replace(self.settings.within(memory=inf, limit=inf), order=None, client=None)
            self.plans[assigned] = granted(compile_plan(self.question, self.reduced, order, unlimited), unlimited)
        return self.plans[assigned]

    @property
    def is_exact(self) -> bool:
        """Whether no bucket is split."""
        tree = self.plan().buckets
        return tree is not None and all(len(bucket.sent) <= 1 for bucket in tree.buckets)

    def fits(self, assigned: tuple[int, ...] = ()) -> bool:
        return self.plan(assigned).program.peak_bytes <= self.settings.budget.memory

    def seconds(self, assigned: tuple[int, ...] = ()) -> float:
        """About how long one bound takes. In logarithms, a sum is far slower than the plan's forecast."""
        cost, reduced = self.plan(assigned).forecast, self.reduced
        sums = any(reduced.operators[level] is SUM for level in set(reduced.levels) if level >= 0)
        slowed = cost.operations * COSTS.logarithmic_sum / self.settings.threads**COSTS.thread_scaling
        return cost.estimated_seconds + (slowed if sums else 0)

    def upper(self, states: Mapping[int, int]) -> float:
        """A natural logarithm, or a score, that the value with these states is not above."""
        if not self.fits(assigned := tuple(states)):
            return inf
        reduced, problem, settings, program = self.reduced, self.problem, self.settings, self.plan(assigned).program
        settings.budget.spend(self.seconds(assigned))
        executor = NativeExecutor(program, settings.threads, first_domain(self.question, settings))
        graph, all_states = reduced.base or problem.model, {**reduced.states(problem), **states}
        executor.run(graph, reduced.more_tables(problem), all_states, lambda _: settings.budget.check())
        value = sum(executor.results.number(0))
        return value + (abs(value) + len(program)) * ROUNDING + self.allowance if isfinite(value) else value
