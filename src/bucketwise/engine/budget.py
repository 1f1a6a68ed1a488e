"""What a query, or a part of one, may spend. No other module of the package reads the clock.

Work is counted in the seconds of `cost_model.py`, and is the same on any load. Choices rest on it. The clock only
stops things, or tells that they could no longer end in time.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from time import perf_counter

from bucketwise.errors import OutOfTime

Clock = Callable[[], float]
WALL_CLOCK: Clock = perf_counter  # on Windows, `monotonic` ticks only 64 times a second before Python 3.13


class Budget:
    """Memory, counted work and a deadline. What a `part` spends, the whole spends too.

    Attributes:
        memory: Bytes, for all that is held at once.
        limit: The longest run that a plan may be forecast to take.
        seconds: On the clock, from the budget's creation to its deadline.
        work: How much counted work may be spent.
        spent: How much has been.

    >>> whole = Budget(work=8.0)
    >>> half = whole.share(0.5)
    >>> half.spend(1)
    >>> half.work_left, whole.work_left
    (3.0, 7.0)
    """

    __slots__ = ("_began", "_clock", "_whole", "limit", "memory", "seconds", "spent", "work")

    def __init__(
        self,
        memory: float = inf,
        limit: float = inf,
        seconds: float = inf,
        work: float = inf,
        clock: Clock = WALL_CLOCK,
    ) -> None:
        self.memory, self.limit, self.seconds, self.work, self.spent = memory, limit, seconds, work, 0.0
        self._clock, self._began = clock, clock()
        self._whole: Budget | None = None

    def part(
        self, *, memory: float | None = None, limit: float | None = None, seconds: float = inf, work: float = inf
    ) -> Budget:
        """It has no more time or work than this one has left. `memory` and `limit` replace this one's."""
        memory, limit = self.memory if memory is None else memory, self.limit if limit is None else limit
        part = Budget(memory, limit, seconds, min(work, self.work_left), self._clock)
        part.seconds, part._whole = min(seconds, self._began + self.seconds - part._began), self
        return part

    def share(self, fraction: float) -> Budget:
        """A part with this fraction of the work that is left."""
        return self.part(work=fraction * self.work_left)

    def restarted(self, seconds: float | None = None) -> Budget:
        """A new budget of the same size, or with so many `seconds`, whatever is left of this one."""
        return Budget(self.memory, self.limit, self.seconds if seconds is None else seconds, self.work, self._clock)

    def spend(self, work: float) -> None:
        self.spent += work
        if self._whole:
            self._whole.spend(work)

    @property
    def has_deadline(self) -> bool:
        return self.seconds < inf

    @property
    def elapsed(self) -> float:
        """Seconds on the clock since it was made."""
        return self._clock() - self._began

    @property
    def seconds_left(self) -> float:
        return max(self.seconds - self.elapsed, 0.0) if self.seconds < inf else inf

    @property
    def work_left(self) -> float:
        return max(self.work - self.spent, 0.0)

    @property
    def left(self) -> float:
        """The longest run that may still begin."""
        return min(self.limit, self.work_left, self.seconds_left)

    def check(self) -> None:
        """Raise `OutOfTime` if the deadline has passed."""
        if self.seconds < inf and self.elapsed > self.seconds:
            raise OutOfTime

    def __reduce__(self) -> tuple[object, ...]:
        """Another process has another clock, so a copy starts afresh."""
        return Budget, (self.memory, self.limit, self.seconds, self.work)
