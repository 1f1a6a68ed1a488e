"""Best assignments by branch and bound and local search: the solver that runs native/search/.

The two run side by side on the threads, and local search solves its neighbourhoods by branch and bound. So they are
one solver, within which `Parameters` gives each its share.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import inf
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bucketwise._native import search as native
from bucketwise._native.ordering import ABSENT, KEPT, Graph
from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.budget import Budget
from bucketwise.engine.ordering.heuristics import greedy
from bucketwise.engine.ordering.search import QUICK_STEPS, quick
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.problems.noisy_max import NoisyOr, wide_noisy_max, with_noisy_ors
from bucketwise.engine.problems.problem import MAX, SUM, Arithmetic
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.errors import Unprovable
from bucketwise.solvers.scheduler import Solver
from bucketwise.solvers.shared import SharedProblem, rounded_down

if TYPE_CHECKING:
    from bucketwise.solvers.subproblems import Subproblems

# One working copy of a network takes about this much for each entry and each table. The search has one, and so has
# each of its threads. A listed assignment takes this much for each variable.
ENTRY_BYTES, TABLE_BYTES, STATE_BYTES = 24, 400, 64
CAUSE_BYTES = 200  # for each state of each cause of a noisy-OR
# Each assignment's sum is taken without the kernels, so it must be no more work than this beyond reading the tables.
MOST_SUM_WORK = 1 << 21
MOST_FIRST_WORK = 1 << 23  # of a sum that is taken once, before the search
# The search's ties may be this large against the scores that matter.
TOLERATED_ROUNDING = 1e-10

size_of = attrgetter("size")

Ranking = list[tuple[float, list[int]]]  # values and states, best first


class Job(NamedTuple):
    """All that the native search reads. It can be pickled."""

    sizes: Sequence[int]
    scopes: Sequence[Sequence[int]]
    tables: Sequence[Table]
    summed: Sequence[int]
    assigned: Sequence[tuple[int, int]]
    scores: bool
    noisy: Sequence[NoisyOr]
    summed_first: Sequence[int]
    wanted: int
    parameters: Parameters

    def within(self, allowed: Mapping[int, Sequence[int]]) -> Job:
        """The job with some variables held to some states."""
        masks = [np.isin(np.arange(self.sizes[variable]), states) for variable, states in allowed.items()]
        tables = [np.where(mask, 0.0, -inf) if self.scores else mask.astype(float) for mask in masks]
        return self._replace(scopes=[*self.scopes, *zip(allowed)], tables=[*self.tables, *tables])

    def started(self, threads: int, memory: float, seconds: float, to_beat: float = -inf) -> native.Maximizer:
        """On as many of the threads as have room. It looks only for values above `to_beat`."""
        copy = self.copy_bytes()
        threads = max(1, int(min(threads, memory / copy / 2 - 1)))
        room = copy + self.parameters.open_memory * max(memory - copy * (1 + threads), 0)
        return native.Maximizer(*self[:-1], to_beat, threads, room, seconds, self.parameters)

    def copy_bytes(self) -> int:
        noisy = sum(CAUSE_BYTES * rule.terms.size + TABLE_BYTES for rule in self.noisy)
        return ENTRY_BYTES * sum(map(size_of, self.tables)) + TABLE_BYTES * (len(self.tables) + 1) + noisy


class BranchAndBound(Solver[SharedProblem]):
    """It works on the shared reduced problem, unless it keeps noisy-ORs whole, and answers in the problem's states."""

    gives_first_bounds = True

    def __init__(self, shared: SharedProblem) -> None:
        super().__init__(shared)
        self.memory = self.parameters.search_memory
        self._search: native.Maximizer | None = None
        self._remote: Subproblems | None = None
        self._promises: dict[native.Method, float] = {}  # of the methods that have had a turn
        self._known = -inf  # the best lower bound whose assignment it has had
        self._next_domains = 0.0  # the work at which it next tells which states are dead

    @cached_property
    def _functions(self) -> tuple[ReducedProblem, Sequence[NoisyOr]]:
        wide = wide_noisy_max(self.shared.problem, self.parameters.narrow_noisy_max)
        return with_noisy_ors(self.shared.problem, wide) if wide else (self.shared.reduced, ())

    @property
    def reduced(self) -> ReducedProblem:
        """The tables that it searches, beside any noisy-ORs."""
        return self._functions[0]

    @cached_property
    def job(self) -> Job:
        problem, (reduced, noisy) = self.shared.problem, self._functions
        states = {v: 0 for v, level in enumerate(reduced.levels) if level == ABSENT} | reduced.states(problem)
        summed = reduced.eliminated_by(SUM)
        scores, wanted = problem.question.arithmetic is Arithmetic.SCORES, max(problem.question.best, 1)
        tables, assigned = reduced.tables(problem), [*states.items()]
        first = self._summed_first(summed) if noisy and summed else ()
        return Job(
            reduced.sizes, reduced.scopes, tables, summed, assigned, scores, noisy, first, wanted, self.parameters
        )

    def _summed_first(self, summed: Sequence[int]) -> Sequence[int]:
        """An order for the summed variables beside the noisy-ORs' outputs, if eliminating them leaves small tables.

        Each of them loosens the search's bound, and the chains of summed parents bring hundreds.
        """
        reduced, noisy = self._functions
        levels = [ABSENT if level == ABSENT else KEPT for level in reduced.levels]
        for variable in set(summed).difference(rule.output for rule in noisy):
            levels[variable] = 0
        order = quick(Graph(reduced.sizes, reduced.scopes, levels), hopeless=1e3 * MOST_FIRST_WORK)
        return order.order if order.work <= min(MOST_FIRST_WORK, self.budget.memory / 64) else ()

    def accepts(self) -> bool:
        """A problem that asks only for best assignments, or for their value.

        Its tables must leave room for a search, and the sum for one assignment must not be a job for the kernels.
        """
        question = self.shared.problem.question
        asks_more = question.keep or question.marginals or question.derivatives or question.draws or question.listed
        if asks_more or not question.is_plain or question.arithmetic is Arithmetic.INTEGERS:
            return False
        if bool(question.outer) if question.inner is MAX else not question.best:
            return False
        job, memory = self.job, self.budget.memory
        if 2 * job.copy_bytes() + STATE_BYTES * job.wanted * len(job.sizes) > memory:
            return False
        if not job.summed or job.summed_first:
            return True
        levels, entries = [ABSENT] * len(job.sizes), sum(map(size_of, job.tables))
        for variable in job.summed:
            levels[variable] = 0
        order = greedy(Graph(job.sizes, job.scopes, levels), "min-fill", QUICK_STEPS)
        return not job.scores and order.work <= min(MOST_SUM_WORK + 4 * entries, memory / 64)

    def _native(self) -> native.Maximizer:
        if self._search is None:
            self._search = self.job.started(self.settings.threads, self.budget.memory, self.budget.seconds_left / 2)
            self.budget.spend(self._search.work)
        return self._search

    def step(self, work: float) -> None:
        settings, budget, before = self.settings, self.budget, self.budget.spent
        home = self._native()
        work -= budget.spent - before
        if settings.client is not None and budget.spent >= self.parameters.home_search:
            from bucketwise.solvers.subproblems import Subproblems

            self._remote = self._remote or Subproblems(self.job, home.best(), home.upper, settings)
        search = self._remote or home
        self._run(search, lambda: budget.spend(search.improve(work, budget.seconds_left)))
        if self._search and not search.is_solved and budget.spent >= self._next_domains and not self.job.noisy:
            self._next_domains, self.shared.live = 2 * budget.spent, self.live_states()

    def setup_work(self, method: native.Method) -> float:
        """What another method's first step would take: infinity if it does not suit, and 0 until that can be told."""
        return self._search.setup_work(method) if self._search else 0.0

    def lend(self, method: native.Method, work: float, budget: Budget) -> bool:
        """Give the first thread to another method, which shares the incumbents. False once it can do no more."""
        search = self._native()
        self._run(search, lambda: budget.spend(search.improve(work, budget.seconds_left, method)))
        self._promises[method] = search.promise(method)
        return self._promises[method] > 0

    def share_of(self, method: native.Method) -> float:
        """The searches divide one share among them, by their promise."""
        return promise / sum(self._promises.values()) if (promise := self._promises.get(method)) else 1.0

    def due(self) -> float:
        self.share = self.share_of(native.Method.BRANCH_AND_BOUND)
        return super().due()

    def _run(self, search: native.Maximizer | Subproblems, turn: Callable[[], None]) -> None:
        """Take a turn, and pass on what is known after it. The incumbent outlives Ctrl-C."""
        self._take_incumbent()
        try:
            turn()
        finally:
            if ranking := search.best():
                value, states = ranking[0]
                if (lower := value if self.job.scores else rounded_down(value)) > self.shared.bracket.lower:
                    self.shared.offer(lower, self._restored(states))
                    self._known = self.shared.bracket.lower if search is self._search else self._known
        # The other threads go on during another method's turns, so with more of them it needs fewer of its own.
        own, weight = native.Method.BRANCH_AND_BOUND, self.parameters.own_promise / self.settings.threads**1.5
        self._promises[own] = 1.0 if self._remote else weight * self._native().promise(own)
        if search.upper > -inf:
            self.shared.bound(search.upper)
        if search.is_solved:
            self._conclude(ranking)

    def _take_incumbent(self) -> None:
        """Go on from another solver's, if that is better."""
        (lower, _, states, _), job, live = self.shared.bracket, self.job, self.reduced.live
        if self._search and states and lower > self._known and not job.noisy:
            ignored, self._known, before = {*job.summed, *dict(job.assigned)}, lower, self._search.work
            own = [0 if v in ignored else live[v].index(s) if v in live else s for v, s in enumerate(states)]
            self._search.offer(own, self.budget.seconds_left)
            self.budget.spend(self._search.work - before)

    def close(self) -> None:
        self.is_done, self._search, self._remote = True, None, None

    def live_states(self) -> dict[int, list[int]]:
        """For the variables that have lost some: the states that still hold best assignments."""
        reduced, summed = self.shared.reduced, set(self.job.summed)
        return {
            variable: states
            for variable, states in enumerate(self._search.domains() if self._search else ())
            if len(states) < reduced.sizes[variable] and reduced.levels[variable] >= 0 and variable not in summed
        }

    def _conclude(self, ranking: Ranking) -> None:
        if ranking and self.job.scores and self._rounds_too_much(ranking[0][1]):
            return self._forbid_unreachable_rewards()
        value = ranking[0][0] if ranking else -inf
        outcome = self.shared.outcome_of(value)
        if ranking:
            outcome.assignments = np.array([self._restored(states) for _, states in ranking], dtype=np.int32)
            outcome.gaps = [each - value for each, _ in ranking]
        self.shared.prove(outcome)

    def _rounds_too_much(self, states: list[int]) -> bool:
        """The search counts from each table's best score. A huge one that no solution takes would swamp the rest."""
        assert self._search
        job, rounding = self.job, self._search.rounding
        if rounding == 0:
            return False
        taken = (table[tuple(states[v] for v in scope)] for scope, table in zip(job.scopes, job.tables, strict=True))
        return bool(rounding > TOLERATED_ROUNDING * (sum(map(abs, taken)) + self._usual_score))

    @cached_property
    def _usual_score(self) -> float:
        magnitudes = np.abs(np.concatenate([table.ravel() for table in self.job.tables]))
        finite = magnitudes[(magnitudes > 0) & (magnitudes < inf)]
        return float(np.quantile(finite, 0.25, method="lower")) * len(self.job.tables) if finite.size else 0.0

    def _forbid_unreachable_rewards(self) -> None:
        """No solution has an entry that would lift it above the upper bound, even with the worst of all other tables.

        Without those the search starts again. If there are none, it can prove nothing more.
        """
        tables = self.job.tables
        worst = [float(np.min(table, where=table > -inf, initial=0)) for table in tables]
        most = 2 * (abs(self.shared.bracket.upper) - sum(worst))
        if all(table.max() <= most for table in tables):
            raise Unprovable("too wide a range of costs to prove more. Make the largest rewards smaller")
        self.job = self.job._replace(tables=[np.where(table > most, -inf, table) for table in tables])
        self._search = self._remote = None

    def _restored(self, states: list[int]) -> list[int]:
        return self.reduced.restored(states)[: len(self.shared.reduced.sizes)]
