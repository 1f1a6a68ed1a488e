"""Sums over tables with many zeros, by the native model counter; and satisfiability, by its clause learning."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from threading import Thread, current_thread

import numpy as np

from bucketwise._native.counting import Answer, Counter, Goal
from bucketwise._native.ordering import ABSENT, Graph
from bucketwise._native.runtime import allocate_exception_state, require_room_for_thread
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.caching import cached_property
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.ordering.heuristics import greedy
from bucketwise.engine.problems.problem import MAX, SUM, Arithmetic, Problem
from bucketwise.engine.problems.reduced import INNER, ReducedProblem, select
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.ragged import Ragged
from bucketwise.solvers.scheduler import Solver
from bucketwise.solvers.shared import SharedProblem

MOST_JOINT_STATES = 1 << 14  # of the kept variables, which the counter takes as one more variable
MOST_UNPRUNED_WORK = 2.0**50  # among the variables that no zero constrains; a search would have to do all of it
ORDER_STEPS = 4e6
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
    return greedy(Graph(reduced.sizes, reduced.scopes, levels), "min-fill", ORDER_STEPS).work <= MOST_UNPRUNED_WORK


def _fits(tables: Sequence[Table], memory: float) -> bool:
    """Whether the weights have room as clauses, each of which takes far more than an entry of a table."""
    most = memory / WEIGHT_BYTES
    large = [table for table in tables if table.size > SMALL_TABLE]
    return sum(table.size for table in large) <= most or sum(map(_weights, large)) <= most


def _is_relation(table: Table) -> bool:
    return bool(((table == 0) | (table == 1)).all())


def _weights(table: Table) -> int:
    return int(np.count_nonzero((table != 0) & (table != 1)))


class Counting(Solver[SharedProblem]):
    """The native counter runs on a thread of its own, which waits between two turns."""

    def __init__(self, shared: SharedProblem, **limits: float) -> None:
        super().__init__(shared, **limits)
        self.memory, (self._problem, self._clauses) = self.parameters.search_memory, _clauses_apart(shared.problem)
        self._results: list[Answer | Exception | None] = []  # the thread leaves one when it ends
        self._native: Counter | None = None
        self._stop: Callable[[], object] = lambda: None

    @cached_property
    def _reduced(self) -> ReducedProblem:
        """Not the shared one: simplifying merges clauses into tables, and the counter has preprocessing of its own."""
        reduced = select(self._problem, ())
        if not reduced.added:
            return reduced
        count = len(reduced.scopes) - len(reduced.added)  # it needs no table for a variable that is in none
        return replace(reduced, scopes=reduced.scopes[:count], sources=reduced.sources[:count], added=())

    @cached_property
    def _maximised(self) -> list[int]:
        reduced = self._reduced
        return [v for v, level in enumerate(reduced.levels) if level >= 0 and reduced.operators[level] is MAX]

    @cached_property
    def _asked(self) -> list[int]:
        return [
            variable for variable in self._problem.question.marginals if variable not in self._problem.findings.states
        ]

    def accepts(self) -> bool:
        """A sum, a projected count or a solution of constraints, if there are zeros enough to beat elimination."""
        problem, question = self._problem, self._problem.question
        if question.derivatives or question.draws or question.listed or question.best > 1 or not question.is_plain:
            return False
        joint_states = math.prod(problem.model.sizes[variable] for variable in question.keep)
        if question.arithmetic is Arithmetic.SCORES or joint_states > MOST_JOINT_STATES:
            return False
        # A maximum is a question of existence only where the tables hold nothing but 0 and 1.
        if question.best and not all(map(_is_relation, chain(problem.model.tables, problem.findings.tables))):
            return False
        reduced, maximised = self._reduced, set(self._maximised)
        if question.best:
            if len(maximised) < sum(level >= 0 for level in reduced.levels):
                return False
        elif maximised and (question.inner is SUM or question.keep or question.marginals):
            return False
        tables = reduced.tables(problem)
        hiding = (not (question.best or maximised.isdisjoint(scope)) for scope in reduced.scopes)
        if not all(map(_is_relation, compress(tables, hiding))):
            return False
        if self.parameters.eager_counter:
            return True
        can_pay = bool(maximised) or _zeros_can_pay(problem, reduced, tables, self._clauses)
        return can_pay and _fits(tables, self.budget.memory)

    def step(self, work: float) -> None:
        """The lower bound that it gives is the weight counted so far."""
        native, budget, question = self._native or self._started(), self.budget, self._problem.question
        before = native.spent
        while not native.run_until(before + work, min(self.parameters.longest_turn, budget.seconds_left)):
            if not budget.seconds_left:
                break
        budget.spend(native.spent - before)
        if isinstance(result := next(iter(self._results), None), Exception):
            raise result
        if result:
            self.shared.prove(self._outcome(result))
        elif question.weighs:
            lower, upper = native.log_bounds
            self.shared.offer(question.log_factor + lower)
            self.shared.bound(question.log_factor + upper)

    def close(self) -> None:
        self._stop()
        self.is_done, self._native = True, None

    def _started(self) -> Counter:
        self._native = native = self._counter()
        self.budget.spend(COSTS.search_table * len(self._reduced.scopes) + COSTS.clause * len(self._clauses))
        require_room_for_thread()
        thread = Thread(target=_run, args=(native, self._results), name="bucketwise-count", daemon=True)
        thread.start()
        self._stop = weakref.finalize(self, _stop, native, thread)
        return native

    def _counter(self) -> Counter:
        """An absent variable is left with one state, the observed one if it has any."""
        reduced, question, settings = self._reduced.conditioned(self._problem), self._problem.question, self.settings
        sizes = [1 if level == ABSENT else size for size, level in zip(reduced.sizes, reduced.levels, strict=True)]
        scopes, tables = list(reduced.scopes), reduced.tables(self._problem)

        asked = list(self._asked)
        if question.keep:
            shape = [sizes[variable] for variable in reduced.keep]
            for variable, column in zip(reduced.keep, np.indices(shape), strict=True):
                scopes.append((len(sizes), variable))
                tables.append((column.reshape(-1, 1) == np.arange(sizes[variable])).astype(float))
            asked.append(len(sizes))
            sizes.append(math.prod(shape))

        goal = Goal.INTEGER if question.arithmetic is Arithmetic.INTEGERS else Goal.WEIGHT
        goal = Goal.SOLUTION if question.best else goal
        limits = self.budget.memory, settings.threads, self.parameters
        clauses = _given(self._clauses, self._problem.findings.states, len(sizes))
        return Counter(sizes, self._maximised, scopes, tables, clauses.items, clauses.starts, asked, goal, *limits)

    def _outcome(self, answer: Answer) -> Outcome:
        question, sizes = self._problem.question, self._reduced.sizes
        integer = int.from_bytes(answer.integer, "little")
        if question.best:
            outcome = Outcome(Scaled.of(integer))
            if integer:
                outcome.assignments, outcome.gaps = np.array([answer.states]), [0.0]
            return outcome
        outcome = Outcome(integer if question.arithmetic is Arithmetic.INTEGERS else Scaled.of(*answer.weight))
        if outcome.possible:
            outcome.marginals, joint = np.split(np.array(answer.marginals), [sum(sizes[v] for v in self._asked)])
            if question.keep:
                outcome.table = joint.reshape([sizes[variable] for variable in question.keep])
        return outcome


def _run(native: Counter, results: list[Answer | Exception | None]) -> None:
    allocate_exception_state()
    try:
        results.append(native.run())
    except Exception as error:
        results.append(error)
    native.end()


def _stop(native: Counter, thread: Thread) -> None:
    native.cancel()
    if thread is not current_thread():  # a collection can begin on any thread
        thread.join()
