"""Sums over tables with many zeros, and their marginals, derivatives and draws, by three methods."""

from __future__ import annotations

from collections.abc import Generator
from math import inf

import numpy as np

from bucketwise._native.counting import Answer, Counter, Wish
from bucketwise.algebra.wide import Wide
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.planning.planner import draft_seconds
from bucketwise.engine.problems.problem import Arithmetic
from bucketwise.solvers.formulas.clausal import Clausal, FormulaSolver, is_relation
from bucketwise.solvers.formulas.jobs import Job
from bucketwise.solvers.formulas.sums import Sum, cut, remote_sum, within
from bucketwise.solvers.scheduler import Steps
from bucketwise.solvers.shared import rounded_down, rounded_up


class Summing(FormulaSolver):
    """Reads all that a question asks off the probabilities of some tables' entries. A subclass finds those."""

    def __init__(self, clausal: Clausal, **limits: float) -> None:
        super().__init__(clausal, **limits)
        self.question = question = clausal.question
        self.share = 1 / question.runs  # elimination is forecast for all the runs
        self.wish = Wish(question.arithmetic is Arithmetic.INTEGERS, question.draws, self.shared.seed)

    def accepts(self) -> bool:
        return not (self.question.best or self.question.listed)

    def summed(self, job: Job, is_whole_problem: bool) -> Generator[float, None, Sum | None]:
        raise NotImplementedError

    def steps(self) -> Steps:
        question, job, observed = self.question, self.clausal.job, self.clausal.problem.findings.states
        wanted = self._differentiated()
        weighted = [at for at in wanted if not is_relation(job.tables[at])]
        scopes = [(v,) for v in question.marginals if v not in observed] + [question.keep] * bool(question.keep)
        asking = job.times(scopes, [np.ones([job.sizes[v] for v in scope]) for scope in scopes])
        asking = asking._replace(asked=[*weighted, *range(len(job.tables), len(asking.tables))])
        before = self.budget.spent
        if (found := (yield from self.summed(asking, True))) is None:
            return
        outcome, entries = Outcome(found.value), found.of_tables(asking)
        if outcome.possible and scopes:
            chances = [entries[at].over(found.value) for at in asking.asked[len(weighted) :]]
            if question.keep:
                outcome.table = chances.pop().reshape(asking.tables[-1].shape)
            outcome.marginals = np.concatenate([np.zeros(0), *chances])
        outcome.draws = found.draws
        slopes = {at: entries[at].divided(job.tables[at].ravel()) for at in weighted}

        # No method visits an entry of zero. So each table that has one takes a sum of its own, without it.
        lifted = [at for at in wanted if not job.tables[at].all() or at not in slopes]
        allowed = min(self.parameters.zero_derivatives, self.budget.seconds / (4 * question.runs))
        if not question.needs_zeros and len(lifted) * (self.budget.spent - before) > allowed:
            # Elimination gives them all, so it goes first unless it is far longer.
            if draft_seconds(question, self.shared.draft, self.settings) < self.parameters.most_order_gain * allowed:
                yield allowed
            lifted, outcome.lacks_zeros = [], True
        for at in lifted:
            tables = [*job.tables[:at], np.ones(job.tables[at].shape), *job.tables[at + 1 :]]
            if (without := (yield from self.summed(job._replace(tables=tables, asked=[at]), False))) is None:
                return
            slopes[at] = without.entries
        if question.derivatives:
            outcome.derivatives = self._laid_out(slopes)
        self.shared.prove(outcome)

    def _pass_on_bounds(self, counter: Counter, is_whole_problem: bool) -> None:
        if is_whole_problem and self.question.weighs:
            lower, upper = (self.question.log_factor + end for end in counter.log_bounds)
            self.shared.offer(rounded_down(lower))
            if upper > -inf:  # a bound of zero would be a proof, and the counter is about to give that itself
                self.shared.bound(rounded_up(upper))

    def _differentiated(self) -> list[int]:
        """The job's tables by which derivatives are wanted. Unless zeros are, the links of gates are not."""
        wanted = set(self.question.derivatives)
        if not self.question.needs_zeros:
            rules = self.clausal.problem.model.rules.values()
            wanted.difference_update(*(rule.tables for rule in rules if not rule.is_noisy_max))
        return [at for at, source in enumerate(self.clausal.reduced.sources) if source in wanted] if wanted else []

    def _laid_out(self, slopes: dict[int, Wide]) -> Wide:
        """The job's tables lack the axes of observed variables, and the derivative at any other state is zero."""
        problem, reduced = self.clausal.problem, self.clausal.reduced
        tables, observed = [*problem.model.tables, *problem.findings.tables], problem.findings.states
        values = {source: np.zeros(tables[source].shape) for source in self.question.derivatives}
        exponents = {source: np.zeros(tables[source].shape, np.int64) for source in values}
        for at, slope in slopes.items():
            place = (*(observed.get(variable, slice(None)) for variable in reduced.scopes[at]), ...)
            for whole, part in zip((values, exponents), slope, strict=True):
                np.put(whole[reduced.sources[at]][place], np.arange(slope.values.size), part)
        return Wide(*(np.concatenate([each.ravel() for each in whole.values()]) for whole in (values, exponents)))


class Counting(Summing):
    """Search with component caching. Its bounds come from what it has counted so far."""

    def summed(self, job: Job, is_whole_problem: bool) -> Generator[float, None, Sum | None]:
        question, settings = self.question, self.settings
        # On one thread the trace repeats, and so do the draws for a seed.
        counter = self.counter(job, 1 if question.draws else settings.threads)
        stays_home = settings.client is None or question.draws

        def leaves_home() -> bool:
            self._pass_on_bounds(counter, is_whole_problem)
            return not stays_home and counter.spent >= self.parameters.home_search and bool(counter.pivots)

        wish = self.wish
        if answer := (yield from self.called(counter, lambda native: native.search(wish), leaves_home)):
            return Sum.of(answer, wish)
        if leaves_home():
            return (yield from remote_sum(job, wish, counter.pivots, settings))
        # The trace has outgrown its memory. That of a cube is smaller, and is dropped before the next.
        total = None
        for cube in () if question.draws else cut(job, {}, counter.pivots):
            if (part := (yield from self.summed(within(job, cube), False))) is None:
                return None
            total = total.plus(part) if total else part
        return total


class Specialist(Summing):
    """A method for formulas of one kind, with weights on single variables only. It ends at once on any other.

    Its weight is low unless it shows promise.
    """

    def __init__(self, clausal: Clausal, **limits: float) -> None:
        super().__init__(clausal, **limits)
        self.share, self.memory = self.share * self.parameters.specialist_share, self.parameters.specialist_memory
        self._forecast = self.parameters.specialists_from + clausal.setup_work

    def accepts(self) -> bool:
        return super().accepts() and self.clausal.weighs_single_variables

    @staticmethod
    def method(counter: Counter, wish: Wish) -> Answer | None:
        raise NotImplementedError

    def promise(self, counter: Counter) -> float:
        raise NotImplementedError

    def summed(self, job: Job, is_whole_problem: bool) -> Generator[float, None, Sum | None]:
        counter, wish, method = self.counter(job, self.settings.threads), self.wish, self.method
        patience, least = self.parameters.specialist_patience, self.parameters.least_specialist_weight

        def reweigh() -> bool:
            self._pass_on_bounds(counter, is_whole_problem)
            promise = min(self.promise(counter), self.parameters.most_specialist_weight)
            self.weight = max(promise, patience / max(counter.spent, patience), least)
            return False

        answer = yield from self.called(counter, lambda native: method(native, wish), reweigh)
        return Sum.of(answer, wish) if answer else None


class Compiling(Specialist):
    """One decision diagram of the whole formula, for circuits such as fault trees, and for sparse projections."""

    @staticmethod
    def method(counter: Counter, wish: Wish) -> Answer | None:
        return counter.compile(wish)

    def promise(self, counter: Counter) -> float:
        return inf if counter.progress == 1 else self.parameters.fault_tree_weight * counter.is_fault_tree


class ForwardChecking(Specialist):
    """Visits every solution of constraints between pairs of variables."""

    @staticmethod
    def method(counter: Counter, wish: Wish) -> Answer | None:
        return counter.enumerate(wish)

    def promise(self, counter: Counter) -> float:
        """It grows with the fraction done, unless the whole would take longer than the time limit."""
        ends_in_time = counter.spent < counter.progress * self.budget.seconds
        return self.parameters.progress_weight * counter.progress * ends_in_time
