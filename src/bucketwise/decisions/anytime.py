"""Bounds on the maximum expected utility that tighten with time.

Each round has four times the seconds of the one before, and takes every step that is forecast to fit into them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf, prod
from time import monotonic
from typing import NamedTuple

from bucketwise.caching import cached_property
from bucketwise.decisions.exact import expectations
from bucketwise.decisions.limited import arranged, best_choices, updated
from bucketwise.decisions.minibuckets import MOST_ROWS, lower_bound, upper_bound
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution, value_of
from bucketwise.decisions.strategies import Choices, following, informed
from bucketwise.engine.options import Settings
from bucketwise.errors import OutOfTime, TooLarge
from bucketwise.models.factor_graph import Scope

FIRST_SECONDS, GROWTH = 0.05, 4
DOUBT = 30  # a better order may make a step this many times quicker than its forecast
QUICK_ENTRIES = 1 << 12  # up to this size, the time of a pass of mini-buckets is that of its calls to NumPy
FIRST_ENTRIES, MOST_ENTRIES = 64, 1 << 22  # of a mini-bucket


class Bracket(NamedTuple):
    lower: float
    upper: float
    choices: Choices  # they earn at least `lower`
    evaluated: bool = False  # whether they earn exactly that
    solution: Solution | None = None  # once the answer is proved


def brackets(problem: DecisionProblem, settings: Settings, start: Choices | None = None) -> Iterator[Bracket]:
    """Each lies within the one before. The first comes whatever the time limit is. `start` has policies to try."""
    deadline = min(settings.deadline, monotonic() + settings.time_limit)
    settings = replace(settings, progress=False, deadline=deadline)
    rounds = _Rounds(problem, settings, start)
    yield (last := rounds.best)
    seconds = FIRST_SECONDS
    try:
        while True:
            for _ in rounds.steps(replace(settings, time_limit=seconds)):
                if rounds.best is not last:
                    yield (last := rounds.best)
                if last.solution:
                    return
            if seconds >= settings.seconds_left and not rounds.search:
                return
            seconds = min(GROWTH * seconds, settings.time_limit)
    except OutOfTime:
        if rounds.best is not last:
            yield rounds.best


class _Rounds:
    def __init__(self, problem: DecisionProblem, settings: Settings, start: Choices | None) -> None:
        self.problem, self.groups = arranged(problem, replace(settings, deadline=inf))
        self.settings, self.start = settings, start
        self.best = Bracket(-inf, inf, {})
        self.entries, self.pass_seconds = float(FIRST_ENTRIES), 0.0  # of the last pass of mini-buckets
        self.needed: dict[str, float] = {}  # the seconds that were forecast for a method when it was last refused
        self.delay: int | None = 0  # of the next information relaxation, if there is one
        self.suggested: Choices = {}  # by the latest mini-buckets
        self.improved: Choices | None = None  # the last suggestion that policy updating has started from
        self.search: Iterator[Choices] | None = None
        self.searched: Choices = {}  # its best policies so far
        self._mini_buckets(replace(settings, time_limit=FIRST_SECONDS, deadline=inf))
        if start:
            with suppress(TooLarge):  # the search that found them has run the same kind of program many times
                whole = self.suggested | start
                self._raise(value_of(self.problem, whole, replace(settings, deadline=inf)), whole, True)

    def steps(self, limits: Settings) -> Iterator[None]:
        """One round. It pauses whenever the bounds may have moved."""
        methods: list[Callable[[Settings], Iterator[None]]] = [self._exact, self._widen, self._inform, self._improve]
        for method in [*methods, self._branch] if self.groups else methods:
            if self.needed.get(method.__name__, 0) > DOUBT * limits.time_limit:
                continue
            try:
                yield from method(limits)
            except OutOfTime:
                raise
            except TooLarge as refusal:
                self.needed[method.__name__] = refusal.forecast.estimated_seconds if refusal.forecast else 0

    def _raise(self, lower: float, choices: Choices, evaluated: bool) -> None:
        if lower > self.best.lower:
            self.best = Bracket(min(lower, self.best.upper), self.best.upper, dict(choices), evaluated)

    def _lower(self, upper: float) -> None:
        if upper < self.best.upper:
            self.best = self.best._replace(upper=max(upper, self.best.lower))

    def _exact(self, limits: Settings) -> Iterator[None]:
        if not self.groups:
            found = expectations(self.problem, limits)
            self.best = Bracket(found.value, found.value, {}, True, Solution(self.problem, found.value, found))
            yield

    def _widen(self, limits: Settings) -> Iterator[None]:
        most = min(MOST_ENTRIES, limits.memory / 8 / (len(self.problem.utility_tables) + 16))
        while 2 * self.entries <= most:
            entries = min(most, max(QUICK_ENTRIES, GROWTH * self.entries))
            if self.pass_seconds * max(1, entries / max(self.entries, QUICK_ENTRIES) / 2) > limits.seconds_left:
                return
            self.entries = entries
            self._mini_buckets(limits)
            yield

    def _mini_buckets(self, limits: Settings) -> None:
        began = monotonic()
        upper, self.suggested = upper_bound(self.problem, self.entries, limits)
        self._lower(upper)
        self._raise(lower_bound(self.problem, self.suggested, self.entries, limits), self.suggested, False)
        self.pass_seconds = monotonic() - began

    def _inform(self, limits: Settings) -> Iterator[None]:
        """Information relaxations, ever tighter, up to perfect recall."""
        while self.delay is not None:
            relaxed = replace(informed(self.problem, self.delay), policies=False)
            grants_more = relaxed.seen != self.problem.seen
            if grants_more or self.groups:
                self._lower(expectations(relaxed, replace(limits, order=None)).value)
            self.delay = self.delay + 1 + self.delay // 4 if grants_more else None
            yield

    def _improve(self, limits: Settings) -> Iterator[None]:
        """The exact value of the suggested strategy, and then policy updating with a few observations each."""
        if self.improved is self.suggested:
            return
        problem, limits, choices = self.problem, replace(limits, order=None), self.suggested | (self.start or {})
        self._raise(_value_in_parts(problem, choices, limits), choices, True)
        yield
        arcs = {decision: self._observations(decision, choices) for decision in problem.decisions}
        share = replace(limits, time_limit=limits.time_limit / max(len(arcs), 1))
        for found in updated(replace(problem, arcs=arcs), choices, share) if arcs else ():
            self._raise(found.value, found.choices, True)
            yield
        self.improved, self.start = self.suggested, None

    @cached_property
    def _requisite(self) -> dict[int, Scope]:
        return {stage.kept[0]: stage.kept[1:] for stage in self.problem.stages() if stage.kept}

    def _observations(self, decision: int, choices: Choices) -> Scope:
        """With limited memory, all of its arcs. Otherwise what its policy uses, and then the latest news."""
        problem = self.problem
        if self.groups and problem.arcs is not None:
            return problem.arcs[decision]
        observed = list(choices[decision].observed)
        for variable in sorted(self._requisite[decision], key=lambda v: (-problem.seen[v], v in self._requisite)):
            if variable not in observed and prod(problem.sizes[v] for v in (*observed, variable)) <= MOST_ROWS:
                observed.append(variable)
        return tuple(observed)

    def _branch(self, limits: Settings) -> Iterator[None]:
        """Branch and bound, for a diagram with limited memory. It goes on where the last round left it."""
        inner = replace(self.settings, order=None)
        search, self.search = self.search or best_choices(self.problem, self.groups, inner), None
        end = monotonic() + min(limits.time_limit, limits.seconds_left / 2)
        for self.searched in search:
            if monotonic() > end:
                self.search = search
                break
        whole = self.best.choices | self.searched
        value = value_of(self.problem, whole, inner)
        if self.search is None:
            self.best = Bracket(value, value, whole, True, Solution(self.problem, value, None, whole))
        self._raise(value, whole, True)
        yield


def _value_in_parts(problem: DecisionProblem, choices: Choices, limits: Settings) -> float:
    """The exact value of a strategy. Where no one order suits all utilities, each may have a good one of its own."""
    try:
        return value_of(problem, choices, limits)
    except TooLarge as refusal:
        if isinstance(refusal, OutOfTime) or problem.multiplied or (count := len(problem.utility_tables)) < 2:
            raise
    followed, share = following(problem, choices), replace(limits, time_limit=limits.time_limit / count)
    return sum(expectations(followed.with_utilities([number]), share).value for number in reversed(range(count)))
