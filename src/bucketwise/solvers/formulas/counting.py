"""Sums over tables with many zeros, and their marginals, derivatives and draws: by search or by a decision diagram."""

from __future__ import annotations

from collections.abc import Generator
from math import inf

import numpy as np

from bucketwise._native.counting import Counter, Outlook, Wish
from bucketwise.algebra.wide import Wide
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.planning.planner import draft_seconds
from bucketwise.engine.problems.problem import Arithmetic
from bucketwise.models.chains import distinct
from bucketwise.solvers.formulas.clausal import Clausal, FormulaSolver, is_relation
from bucketwise.solvers.formulas.jobs import Job
from bucketwise.solvers.formulas.sums import Sum, remote_sum
from bucketwise.solvers.scheduler import Steps
from bucketwise.solvers.shared import rounded_down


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
                outcome.table = self._joint(chances.pop())
            outcome.marginals = np.concatenate([np.zeros(0), *chances])
        outcome.draws = found.draws

        if question.derivatives:
            # The search never visits an entry of zero. So each table that has one takes a sum of its own, without it.
            slopes = {at: entries[at].divided(job.tables[at].ravel()) for at in weighted}
            lifted = [at for at in wanted if not job.tables[at].all() or at not in slopes]
            allowed = min(self.parameters.zero_derivatives, self.budget.seconds_left / (4 * question.runs))
            if not question.needs_zeros and len(lifted) * (self.budget.spent - before) > allowed:
                # Elimination gives them all, so it goes first unless it is far longer.
                if draft_seconds(question, self.shared.draft) < self.parameters.most_order_gain * allowed:
                    yield allowed
                lifted, outcome.lacks_zeros = [], True
            for at in lifted:
                tables = [*job.tables[:at], np.ones(job.tables[at].shape), *job.tables[at + 1 :]]
                without = job._replace(tables=tables, asked=[at])
                if (other := (yield from self.summed(without, False))) is None:
                    return
                slopes[at] = other.entries
            outcome.derivatives = self._laid_out(slopes)
        self.shared.prove(outcome)

    def _pass_on_bounds(self, counter: Counter, is_whole_problem: bool) -> None:
        if is_whole_problem and self.question.weighs:
            lower, upper = (self.question.log_factor + end for end in counter.log_bounds)
            self.shared.offer(rounded_down(lower))
            if upper > -inf:  # or else it is about to answer
                self.shared.bound(-rounded_down(-upper))

    def _differentiated(self) -> list[int]:
        """The job's tables by which derivatives are wanted. Unless zeros are, the links of gates are not."""
        wanted = set(self.question.derivatives)
        if not self.question.needs_zeros:
            rules = self.clausal.problem.model.rules.values()
            wanted.difference_update(*(rule.tables for rule in rules if not rule.is_noisy_max))
        return [at for at, source in enumerate(self.clausal.reduced.sources) if source in wanted] if wanted else []

    def _joint(self, chances: np.ndarray) -> np.ndarray:
        return chances.reshape([self.clausal.job.sizes[variable] for variable in self.question.keep])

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
        return (yield from remote_sum(job, wish, counter.pivots, settings)) if leaves_home() else None


class Compiling(Summing):
    """One decision diagram of the whole formula, for circuits such as fault trees, and for projections."""

    def __init__(self, clausal: Clausal, **limits: float) -> None:
        super().__init__(clausal, **limits)
        self.share *= self.parameters.diagram_share
        self._forecast = self.parameters.diagrams_from + clausal.setup_work

    def accepts(self) -> bool:
        """Only single variables may have weights."""
        job = self.clausal.job
        joint = (table for scope, table in zip(job.scopes, job.tables, strict=True) if len(scope) > 1)
        return super().accepts() and all(map(is_relation, distinct(joint)))

    def summed(self, job: Job, is_whole_problem: bool) -> Generator[float, None, Sum | None]:
        counter, wish, parameters = self.counter(job), self.wish, self.parameters

        def reweigh() -> bool:
            self._pass_on_bounds(counter, is_whole_problem)
            fading = parameters.diagram_patience / max(counter.spent, parameters.diagram_patience)
            hopeful = {Outlook.GOOD: parameters.fault_tree_weight, Outlook.CERTAIN: parameters.built_diagram_weight}
            self.weight = hopeful.get(counter.outlook, max(fading, parameters.least_diagram_weight))
            return False

        answer = yield from self.called(counter, lambda native: native.compile(wish), reweigh)
        return Sum.of(answer, wish) if answer else None
