"""A problem as the native counter takes it, and that counter at work on a thread of its own."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from threading import Thread, current_thread
from typing import NamedTuple

from bucketwise._native.counting import Answer, Counter
from bucketwise._native.runtime import allocate_exception_state, require_room_for_thread
from bucketwise.algebra.factors import Table
from bucketwise.engine.budget import Budget
from bucketwise.engine.parameters import Parameters
from bucketwise.models.ragged import Ragged


class Job(NamedTuple):
    """The arguments of a native `Counter`. It pickles, so that a worker of a cluster can take it."""

    sizes: Sequence[int]
    hidden: Sequence[int]
    scopes: Sequence[Sequence[int]]
    tables: Sequence[Table]
    clauses: Ragged
    asked: Sequence[int]  # the tables of whose entries the probabilities are wanted, in order
    parameters: Parameters

    def counter(self, memory: float, threads: int) -> Counter:
        arrays = self.clauses.items, self.clauses.starts
        return Counter(*self[:4], *arrays, self.asked, memory, threads, self.parameters)

    def times(self, scopes: Sequence[Sequence[int]], tables: Sequence[Table]) -> Job:
        return self._replace(scopes=[*self.scopes, *scopes], tables=[*self.tables, *tables])


class Call:
    """One call of a counter's method. Its thread works only during `advance`, and ends when this object is dropped."""

    def __init__(self, counter: Counter, method: Callable[[Counter], Answer | None]) -> None:
        self.counter, self._results = counter, list[Answer | Exception | None]()
        require_room_for_thread()
        counter.begin()
        self._thread = thread = Thread(
            target=_run, args=(counter, method, self._results), name="bucketwise-count", daemon=True
        )
        thread.start()
        weakref.finalize(self, _stop, counter, thread, self._results)

    def advance(self, work: float, budget: Budget, longest_wait: float) -> bool:
        """Let it do so much work, unless the deadline comes first. Returns whether it has ended."""
        before = self.counter.spent
        while not self.counter.run_until(before + work, min(longest_wait, budget.seconds_left)):
            if not budget.seconds_left:
                break
        budget.spend(self.counter.spent - before)
        return bool(self._results)

    def answer(self) -> Answer | None:
        """Once it has ended. None if the method has declined, or has run out of memory."""
        self._thread.join()
        if isinstance(result := self._results[0], Exception):
            raise result
        return result


def _run(
    counter: Counter, method: Callable[[Counter], Answer | None], results: list[Answer | Exception | None]
) -> None:
    allocate_exception_state()
    try:
        results.append(method(counter))
    except Exception as error:
        results.append(error)
    counter.end()


def _stop(counter: Counter, thread: Thread, results: list[Answer | Exception | None]) -> None:
    if not results:
        counter.cancel()
    if thread is not current_thread():  # a collection can begin on any thread
        thread.join()
