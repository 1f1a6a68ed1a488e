"""Which problems suit a formula, and how their tables and clauses are handed over."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from bucketwise._native.counting import Answer, Counter
from bucketwise._native.ordering import ABSENT, Graph
from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.ordering.heuristics import greedy
from bucketwise.engine.ordering.search import QUICK_STEPS
from bucketwise.engine.problems.problem import MAX, SUM, Arithmetic, Problem
from bucketwise.engine.problems.reduced import INNER, ReducedProblem, select
from bucketwise.models.chains import distinct
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.ragged import Ragged
from bucketwise.solvers.formulas.jobs import Call, Job
from bucketwise.solvers.scheduler import StepwiseSolver
from bucketwise.solvers.shared import SharedProblem

MOST_JOINT_STATES = 1 << 14  # of the kept variables, each of which becomes a clause
MOST_UNPRUNED_WORK = 2.0**50  # among the variables that no zero constrains; a search would have to do all of it
WEIGHT_BYTES, SMALL_TABLE = 400, 16


def _clauses_apart(problem: Problem) -> tuple[Problem, Ragged]:
    """The problem without the tables that stand for a formula's clauses, and those clauses."""
    if (clauses := problem.model.clauses) is None:
        return problem, Ragged.of([])
    sizes = problem.model.sizes
    sizes = [*sizes[: clauses.variables], *[1] * (len(sizes) - clauses.variables)]
    return problem._replace(model=FactorGraph(sizes, [], [])), clauses.literals


def _given(clauses: Ragged, states: Mapping[int, int], count: int) -> Ragged:
    """What is left of some clauses at the observed states."""
    if not states or not len(clauses):
        return clauses
    signs = np.zeros(count + 1, np.int8)
    signs[np.add([*states], 1)] = np.where([*states.values()], 1, -1)
    truth = signs[np.abs(clauses.items)] * np.sign(clauses.items)
    left = Ragged.cut(clauses.items[truth == 0], clauses.with_items(truth == 0).sums())
    return left.taken(clauses.with_items(truth > 0).sums() == 0)


def _zeros_can_pay(problem: Problem, reduced: ReducedProblem, tables: Sequence[Table], clauses: Ragged) -> bool:
    """Whether some zeros tie variables together, and the variables that none ties are not too wide by themselves."""
    own, absent = problem.model.sources.with_zeros(), {v for v, level in enumerate(reduced.levels) if level == ABSENT}
    with_zeros = [
        own[at] if at < len(own) else not table.all() for at, table in zip(reduced.sources, tables, strict=True)
    ]
    present = (
        scope if absent.isdisjoint(scope) else set(scope) - absent for scope in compress(reduced.scopes, with_zeros)
    )
    in_clauses = np.flatnonzero(np.bincount(np.abs(clauses.items[np.repeat(clauses.lengths > 1, clauses.lengths)]))) - 1
    if not (tied := set(in_clauses.tolist()).union(*(scope for scope in present if len(scope) > 1))):
        return False
    levels = [ABSENT if level == ABSENT or variable in tied else INNER for variable, level in enumerate(reduced.levels)]
    if INNER not in levels:
        return True
    return greedy(Graph(reduced.sizes, reduced.scopes, levels), "min-fill", QUICK_STEPS).work <= MOST_UNPRUNED_WORK


def _fits(tables: Sequence[Table], memory: float) -> bool:
    """Whether the weights have room as clauses, each of which takes far more than an entry of a table."""
    most = memory / WEIGHT_BYTES
    large = [table for table in tables if table.size > SMALL_TABLE]
    return sum(table.size for table in large) <= most or sum(map(_weights, large)) <= most


def is_relation(table: Table) -> bool:
    return not _weights(table)


def _weights(table: Table) -> int:
    return int(np.count_nonzero((table != 0) & (table != 1)))


class Clausal:
    """A problem with its clauses apart from its other tables. All of a query's formula solvers read one."""

    def __init__(self, shared: SharedProblem) -> None:
        self.shared, self.question = shared, shared.problem.question
        self.problem, self.clauses = _clauses_apart(shared.problem)

    @cached_property
    def reduced(self) -> ReducedProblem:
        """The pruned problem, unsimplified: that would merge clauses into tables, and the counter preprocesses them."""
        reduced = select(self.problem, ())
        if not reduced.added:
            return reduced
        count = len(reduced.scopes) - len(reduced.added)  # it needs no table for a variable that is in none
        return replace(reduced, scopes=reduced.scopes[:count], sources=reduced.sources[:count], added=())

    @cached_property
    def hidden(self) -> list[int]:
        """The variables of which it matters only that they can take some state."""
        return self.reduced.eliminated_by(MAX)

    def is_suited(self) -> bool:
        """Whether it is a sum, a projected sum or a question of existence, with zeros enough to beat elimination."""
        problem, question, settings = self.problem, self.question, self.shared.settings
        joint_states = math.prod(problem.model.sizes[variable] for variable in question.keep)
        if question.best > 1 or not question.is_plain:
            return False
        if question.arithmetic is Arithmetic.SCORES or joint_states > MOST_JOINT_STATES:
            return False
        # A maximum is a question of existence only where the tables hold nothing but 0 and 1.
        if question.best and not all(map(is_relation, chain(problem.model.tables, problem.findings.tables))):
            return False
        reduced, hidden = self.reduced, set(self.hidden)
        if question.best:
            if len(hidden) < sum(level >= 0 for level in reduced.levels):
                return False
        elif hidden and (question.inner is SUM or question.keep or question.marginals or question.derivatives):
            return False
        tables = reduced.tables(problem)
        hiding = (not (question.best or hidden.isdisjoint(scope)) for scope in reduced.scopes)
        if not all(map(is_relation, compress(tables, hiding))):
            return False
        if settings.parameters.eager_counter:
            return True
        can_pay = bool(hidden) or _zeros_can_pay(problem, reduced, tables, self.clauses)
        return can_pay and _fits(tables, settings.budget.memory)

    @cached_property
    def job(self) -> Job:
        """An absent variable is left with one state, the observed one if it has any."""
        reduced = self.reduced.conditioned(self.problem)
        sizes = [1 if level == ABSENT else size for size, level in zip(reduced.sizes, reduced.levels, strict=True)]
        clauses = _given(self.clauses, self.problem.findings.states, len(sizes))
        tables = reduced.tables(self.problem)
        return Job(sizes, self.hidden, reduced.scopes, tables, clauses, (), self.shared.settings.parameters)

    @cached_property
    def weighs_single_variables(self) -> bool:
        """Whether all tables over several variables hold only 0 and 1."""
        joint = (table for scope, table in zip(self.job.scopes, self.job.tables, strict=True) if len(scope) > 1)
        return all(map(is_relation, distinct(joint)))

    @property
    def setup_work(self) -> float:
        return COSTS.search_table * len(self.reduced.scopes) + COSTS.clause * len(self.clauses)


class FormulaSolver(StepwiseSolver[SharedProblem]):
    def __init__(self, clausal: Clausal, **limits: float) -> None:
        super().__init__(clausal.shared, **limits)
        self.clausal, self.memory = clausal, self.parameters.search_memory

    def counter(self, job: Job, threads: int = 1) -> Counter:
        self.budget.spend(self.clausal.setup_work)
        return job.counter(self.budget.memory, threads)

    def called(
        self, counter: Counter, method: Callable[[Counter], Answer | None], stops: Callable[[], bool] = bool
    ) -> Generator[float, None, Answer | None]:
        """The steps of one call, and then its answer. `stops` is asked after each, and can end the call without one."""
        call = Call(counter, method)
        while not call.advance(max(self.turn, 0), self.budget, self.parameters.longest_turn):
            if stops():
                return None
            yield 0.0
        return call.answer()
