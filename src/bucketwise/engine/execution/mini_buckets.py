"""Upper bounds by weighted mini-buckets, run by the kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from time import monotonic

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import Candidate
from bucketwise.engine.planning.planner import compile_plan
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Arithmetic, MiniBuckets, Problem, Question
from bucketwise.engine.problems.reduced import ReducedProblem

# Added to a bound for each step and for each unit of the tables' size, so that rounding cannot put it below the truth.
ROUNDING, TABLE_ROUNDING = 1e-13, 1e-11
FIRST_ENTRIES, GROWTH = 64, 8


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
            unlimited = replace(self.settings, order=None, memory=inf, time_limit=inf, client=None)
            self.plans[assigned] = compile_plan(self.question, self.reduced, order, unlimited)
        return self.plans[assigned]

    @property
    def is_exact(self) -> bool:
        """Whether no bucket is split."""
        tree = self.plan().buckets
        return tree is not None and all(len(bucket.sent) <= 1 for bucket in tree.buckets)

    def fits(self, assigned: tuple[int, ...] = ()) -> bool:
        return self.plan(assigned).program.peak_bytes <= self.settings.memory

    def upper(self, states: Mapping[int, int]) -> float:
        """A natural logarithm, or a score, that the value with these states is not above."""
        if not self.fits(tuple(states)):
            return inf
        reduced, problem, settings, program = (
            self.reduced,
            self.problem,
            self.settings,
            self.plan(tuple(states)).program,
        )
        executor = NativeExecutor(program, settings.threads, first_domain(self.question, settings))
        graph, all_states = reduced.base or problem.model, {**reduced.states(problem), **states}
        executor.run(graph, reduced.more_tables(problem), all_states, lambda _: settings.check_deadline())
        value = sum(executor.results.number(0))
        return value + (abs(value) + len(program)) * ROUNDING + self.allowance if isfinite(value) else value


class Ladder:
    """Bounds from ever larger mini-buckets."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        self.rungs: list[tuple[float, float]] = []  # the entries of a mini-bucket, and the seconds of one run
        self.seconds = 0.0  # spent in all
        self.has_ended = False

    @property
    def entries(self) -> float:
        """Of the next rung's mini-buckets."""
        return float(FIRST_ENTRIES * GROWTH ** len(self.rungs))

    def next_seconds(self, reduced: ReducedProblem) -> float:
        if self.has_ended:
            return inf
        return COSTS.mini_bucket * len(reduced.scopes) + (GROWTH * self.rungs[-1][1] if self.rungs else 0)

    def climb(self, reduced: ReducedProblem, order: Sequence[int]) -> float:
        """The next bound, or infinity if it does not fit the memory."""
        began = monotonic()
        bound = MiniBucketBound(self.problem, reduced, order, MiniBuckets(entries=self.entries), self.settings)
        self.has_ended = bound.is_exact or not bound.fits()
        planned, upper = monotonic(), bound.upper({})
        if upper < inf:
            self.rungs.append((self.entries, monotonic() - planned))
        self.seconds += monotonic() - began
        return upper
