"""Sums over tables with many zeros, by the native model counter; and satisfiability, by its clause learning."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from concurrent.futures import Future, wait
from itertools import compress
from threading import Thread, current_thread

import numpy as np

from bucketwise._native.counting import Answer, Counter, Goal
from bucketwise._native.ordering import ABSENT, Graph
from bucketwise._native.runtime import allocate_exception_state
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import greedy
from bucketwise.engine.problems.problem import MAX, SUM, Arithmetic, Problem
from bucketwise.engine.problems.reduced import INNER, ReducedProblem, select
from bucketwise.solvers.scheduler import Bracket
from bucketwise.threads import require_room_for_thread

MOST_JOINT_STATES = 1 << 14  # of the kept variables, which the counter takes as one more variable
MOST_UNPRUNED_WORK = 2.0**50  # among the variables that no zero constrains; a search would have to do all of it
ORDER_STEPS = 4e6
WEIGHT_BYTES, SMALL_TABLE = 400, 16


def counter(problem: Problem, settings: Settings) -> ModelCounter | None:
    """A search for a sum, a projected count or a solution of constraints. None for other problems, and where the
    tables have too few zeros for it to beat elimination.
    """
    question = problem.question
    if question.derivatives or question.draws or question.listed or question.messages or question.between:
        return None
    if question.best > 1 or question.on_arrays or question.mini_buckets or question.arithmetic is Arithmetic.SCORES:
        return None
    if math.prod(problem.model.sizes[variable] for variable in question.keep) > MOST_JOINT_STATES:
        return None

    reduced = select(problem)
    operators = {variable: reduced.operators[level] for variable, level in enumerate(reduced.levels) if level >= 0}
    maximised = {variable for variable, operator in operators.items() if operator is MAX}
    if question.best:
        if len(maximised) < len(operators):
            return None
    elif maximised and (question.inner is SUM or question.keep or question.marginals):
        return None
    tables = reduced.tables(problem)
    # A maximum is a question of existence only where the tables hold nothing but 0 and 1.
    for scope, table in zip(reduced.scopes, tables, strict=True):
        if (question.best or not maximised.isdisjoint(scope)) and not ((table == 0) | (table == 1)).all():
            return None
    can_pay = bool(maximised) or _zeros_can_pay(problem, reduced, tables)
    if not (settings.tuning.search or (can_pay and _fits(tables, settings.memory))):
        return None
    return ModelCounter(problem, reduced, sorted(maximised), settings)


def _zeros_can_pay(problem: Problem, reduced: ReducedProblem, tables: Sequence[Table]) -> bool:
    """Whether some zeros tie variables together, and the variables that none ties are not too wide by themselves."""
    own, absent = problem.model.sources.with_zeros(), {v for v, level in enumerate(reduced.levels) if level == ABSENT}
    with_zeros = [
        own[at] if at < len(own) else not table.all() for at, table in zip(reduced.sources, tables, strict=True)
    ]
    present = (
        scope if absent.isdisjoint(scope) else set(scope) - absent for scope in compress(reduced.scopes, with_zeros)
    )
    if not (tied := set().union(*(scope for scope in present if len(scope) > 1))):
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


def _weights(table: Table) -> int:
    return int(np.count_nonzero((table != 0) & (table != 1)))


class ModelCounter:
    """The `Solver` for sums. The native counter runs on a thread of its own, which is paused between two turns."""

    def __init__(self, problem: Problem, reduced: ReducedProblem, hidden: list[int], settings: Settings) -> None:
        self.outcome: Outcome | None = None
        self._problem, self._reduced, self._hidden, self._settings = problem, reduced, hidden, settings
        self._native: Counter | None = None
        self._answer: Future[Answer | None] = Future()
        self._asked = [variable for variable in problem.question.marginals if variable not in problem.findings.states]

    @property
    def bracket(self) -> Bracket:
        """Its lower end is the weight counted so far."""
        factor = self._problem.question.log_factor
        if self.outcome:
            value = self.outcome.value
            log = (math.log(value) if value else -math.inf) if isinstance(value, int) else value.log
            return Bracket(factor + log, factor + log, exact=True)
        if self._native is None or not self._problem.question.weighs:
            return Bracket(-math.inf, math.inf)
        lower, upper = self._native.log_bounds
        return Bracket(factor + lower, factor + upper)

    def improve(self, seconds: float) -> None:
        """Search for this long, or until the answer is known."""
        if self.outcome:
            return
        if self._native is None:
            native = self._counter()
            require_room_for_thread()
            self._native = native
            thread = Thread(target=_run, args=(self._native, self._answer), name="bucketwise-count", daemon=True)
            thread.start()
            weakref.finalize(self, _stop, self._native, thread)
        try:
            self._native.resume()
            wait([self._answer], seconds if seconds < math.inf else None)
        finally:
            self._native.pause()
        if self._answer.done() and (answer := self._answer.result()):
            self.outcome = self._outcome(answer)

    def _counter(self) -> Counter:
        """An absent variable is left with one state, the observed one if it has any."""
        reduced, question, settings = self._reduced.conditioned(self._problem), self._problem.question, self._settings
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
        eager = bool(settings.tuning.search)
        return Counter(sizes, self._hidden, scopes, tables, asked, goal, settings.memory, settings.threads, eager)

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


def _run(native: Counter, answer: Future[Answer | None]) -> None:
    allocate_exception_state()
    try:
        answer.set_result(native.run())
    except Exception as error:
        answer.set_exception(error)


def _stop(native: Counter, thread: Thread) -> None:
    native.cancel()
    if thread is not current_thread():  # a collection can begin on any thread
        thread.join()
