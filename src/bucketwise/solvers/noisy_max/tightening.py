"""The exact best assignments of a problem with wide noisy-MAX tables, from ever tighter relaxations of it.

Each round lists the relaxation's best assignments in order, and finds their true values. The list holds the answer
once its last bound is no higher than the true values wanted. Until then, the piecewise bounds are made exact for the
assignment that they overrate, or the list grows.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import ZERO, Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.outcome import NOTHING, Outcome, log_ratio
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal, granted
from bucketwise.engine.planning.planner import plan, planned, unordered
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import select
from bucketwise.solvers.branch_and_bound import BranchAndBound
from bucketwise.solvers.noisy_max import strongest
from bucketwise.solvers.noisy_max.piecewise import LEAST_LOG, SATURATED
from bucketwise.solvers.noisy_max.relaxation import ROUNDING, Relaxation
from bucketwise.solvers.scheduler import Steps, StepwiseSolver
from bucketwise.solvers.shared import PLANNED_TABLE_BYTES, SharedProblem

MOST_LISTED_BYTES, SMALL_BYTES = 1 << 28, 1 << 20
SLOPE_ROUNDS, SLOPE_GAP, LEAST_SUM = 60, 1e-6, 1e-200
STEPS = 0.7 ** np.arange(60)[:, None]


def _round_seconds(relaxation: Relaxation) -> float:
    return COSTS.relaxed_table * (
        len(relaxation.base.model.tables) + sum(len(piecewise.parents) for piecewise in relaxation.piecewise_bounds)
    )


class Planned(NamedTuple):
    relaxation: Relaxation
    problem: Problem
    ends: list[int | None]
    plan: Plan


class Listing(NamedTuple):
    """Bounds and values are logarithms, relative to the relaxation's maximum."""

    maximum: Scaled
    assignments: Table
    bounds: Table
    excess: Table  # by piecewise bound and assignment
    complete: bool = True  # whether there are no others


class _Relaxing(StepwiseSolver[SharedProblem]):
    def __init__(self, shared: SharedProblem, loosest: Callable[[], Relaxation]) -> None:
        super().__init__(shared, limit=shared.settings.search_seconds)
        self.problem, self.loosest, self.memory = shared.problem, loosest, self.parameters.search_memory

    def _concludes(self, listing: Listing, values: Table) -> bool:
        """Whether the list holds the answer, given its true `values`. Either way, it tells the other solvers."""
        count, top = self.problem.question.best, listing.maximum.log
        best = np.argsort(-values, kind="stable")[:count]
        if listing.complete or (len(best) == count and values[best[-1]] >= listing.bounds[len(values) - 1] - ROUNDING):
            self.shared.prove(_outcome(listing, values, best[values[best] > -np.inf]))
            return True
        allowance = 10 * ROUNDING * (1 + abs(top))
        self.shared.offer(top + float(values[best[0]]) - allowance, listing.assignments[best[0]].tolist())
        self.shared.bound(top + allowance)
        return False


class StrongestCauses(_Relaxing):
    """Ever longer lists from one relaxation, by branch and bound. It ends if they no longer fit the memory."""

    def steps(self) -> Steps:
        if not strongest.suits(relaxation := self.loosest()):
            return
        relaxed, count = strongest.by_strongest_causes(relaxation), self.problem.question.best
        length, to_beat, settings = count, -math.inf, replace(self.settings, client=None)
        while True:
            problem = relaxed._replace(question=relaxed.question._replace(best=length))
            inner = SharedProblem(problem, unordered(select(problem)), settings)
            if not (search := BranchAndBound(inner, to_beat)).accepts():
                return
            while not (outcome := inner.answer):
                search.step(self.turn)
                yield 0.0
            search.close()
            if not outcome.value:
                return self.shared.prove(outcome)
            rows, bounds = outcome.assignments, np.array(outcome.gaps)
            values = bounds - strongest.excess(relaxation, rows)
            if self._concludes(Listing(outcome.value, rows, bounds, NOTHING, len(rows) < length), values):
                return
            reached = outcome.log + float(np.sort(values)[-count])
            length, to_beat = self.parameters.list_growth**2 * length, reached - 10 * ROUNDING * (1 + abs(reached))


class Tightening(_Relaxing):
    """Rounds of listing and refining, without slopes."""

    def steps(self) -> Steps:
        relaxation, count = self.loosest(), self.problem.question.best
        shortest = length = count + self.parameters.spare_assignments
        first = yield from self._list(self._planned(relaxation, 1))
        if not first.maximum:
            return self.shared.prove(Outcome(ZERO))
        origin, allowed = first.assignments[0], 0.0
        current = self._planned((yield from self._sloped(relaxation)), length)
        while (listing := (yield from self._list(current))).maximum:
            values = yield from self._values(current.relaxation, listing)
            if self._concludes(listing, values):
                return
            overrated = int(np.argmax(values < listing.bounds[: len(values)] - ROUNDING))
            longest = longest_list(listing.assignments.shape[1] + 2 * len(listing.excess), self.settings)
            # After refining, the list is to take about as long as the rest of a round.
            each = COSTS.listed_state + COSTS.assigned_variable * relaxation.summed
            seconds = COSTS.relaxed_table + current.plan.forecast.estimated_seconds / listing.assignments.shape[1]
            balanced = max(shortest, min(2 * count + int(seconds / each / 2), longest))
            refined = partial(self._finer, current, listing, overrated, origin, balanced)
            # Where the list can grow no more, the piecewise bounds may cost ever more instead.
            while not (finer := refined(allowed := max(allowed, self.budget.spent))) and length >= longest:
                if (allowed := 2 * allowed) > self.budget.limit:
                    return
                yield allowed
            length = balanced if finer else min(4 * length, longest)
            current = finer or self._planned(current.relaxation, length)
        self.shared.prove(Outcome(ZERO))

    def _sloped(self, relaxation: Relaxation) -> Generator[float, None, Relaxation]:
        yield from ()
        return relaxation

    def _planned(self, relaxation: Relaxation, length: int) -> Planned:
        return granted(_planned(relaxation, length, self.settings), self.settings)

    def _list(self, current: Planned) -> Generator[float, None, Listing]:
        relaxation, problem, ends, chosen = current
        length = problem.question.best
        listing = length * len(chosen.reduced.sizes) * COSTS.listed_state
        yield chosen.forecast.estimated_seconds + listing
        self.budget.spend(listing)
        outcome = execute(problem, chosen, self.settings, lambda _: self.budget.check())
        if not outcome.value:
            return Listing(ZERO, NOTHING, NOTHING, NOTHING)
        for variable, state in problem.findings.states.items():
            outcome.assignments[:, variable] = state
        rows, bounds = outcome.assignments, np.array(outcome.gaps)
        if relaxation.summed:  # an assignment comes once for each state of the selectors, and first at its bound
            firsts = np.sort(np.unique(rows[:, list(self.problem.question.outer)], axis=0, return_index=True)[1])
            rows, bounds = rows[firsts], bounds[firsts]
        return Listing(outcome.value, rows, bounds, relaxation.excess(rows, ends), len(outcome.assignments) < length)

    def _values(self, relaxation: Relaxation, listing: Listing) -> Generator[float, None, Table]:
        """The true values of the list, or of as much of it as proves the answer."""
        if not relaxation.summed:
            values: Table = listing.bounds - listing.excess.sum(axis=0)
            return values
        model, findings, question, names = self.problem
        found: list[float] = []
        best: list[float] = []
        for row, bound in zip(listing.assignments, listing.bounds, strict=True):
            states = findings.states | dict(zip(question.outer, row[list(question.outer)].tolist(), strict=True))
            assigned = Problem(model, replace(findings, states=states), Question(), names)
            chosen = plan(assigned, self.settings)
            yield chosen.forecast.estimated_seconds
            self.budget.spend(len(model.sizes) * COSTS.assigned_variable)
            weight = execute(assigned, chosen, self.settings, None).value
            value = log_ratio(weight, listing.maximum) if weight else -math.inf
            found.append(value)
            (heapq.heappush if len(best) < question.best else heapq.heappushpop)(best, value)
            if len(best) == question.best and best[0] >= bound - ROUNDING:
                break
        return np.array(found)

    def _finer(
        self, current: Planned, listing: Listing, column: int, origin: Table, length: int, seconds: float
    ) -> Planned | None:
        """Exact for one of the listed assignments, in as many of the loosest bounds as so many seconds allow."""
        relaxation, excess = current.relaxation, listing.excess[:, column]
        loose = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > ROUNDING / len(excess) / 2)].tolist()
        row, slopes = listing.assignments[column], relaxation.slopes
        refined = {
            number: relaxation.piecewise_bounds[number].refined(row, origin, slopes[number] > 0) for number in loose
        }
        while loose:
            piecewise_bounds = tuple(
                refined[n] if n in loose else piecewise for n, piecewise in enumerate(relaxation.piecewise_bounds)
            )
            self.budget.spend(_round_seconds(relaxation))
            entries = sum(piecewise.entries for piecewise in piecewise_bounds)
            links = sum(len(piecewise.parents) for piecewise in piecewise_bounds if piecewise.paths)
            held = 8 * entries + PLANNED_TABLE_BYTES * links
            if entries * COSTS.relaxed_entry <= seconds and held <= max(self.budget.memory, SMALL_BYTES):
                self.budget.spend(entries * COSTS.relaxed_entry)
                finer = replace(relaxation, piecewise_bounds=piecewise_bounds)
                if isinstance(found := _planned(finer, length, self.settings.within(limit=seconds)), Planned):
                    return found
            loose = loose[: len(loose) // 2]
        return None


class SlopedTightening(Tightening):
    """The same rounds, with a part of each piecewise bound taken as linear."""

    def steps(self) -> Steps:
        if not all(role.summed for role in self.loosest().roles):
            yield from super().steps()

    def _sloped(self, relaxation: Relaxation) -> Generator[float, None, Relaxation]:
        return replace(relaxation, slopes=(yield from self._slopes(relaxation)))

    def _slopes(self, relaxation: Relaxation) -> Generator[float, None, tuple[float, ...]]:
        """Those that give the lowest bound: the tangents at the best mixture of assignments (Frank-Wolfe).

        Any slopes are valid, so a maximised child is taken to be in its strongest state.
        """
        last = {role.draw: number for number, role in enumerate(relaxation.roles) if not role.summed}
        numbers = list(last.values())
        piecewise_bounds, findings = (
            [relaxation.piecewise_bounds[number] for number in numbers],
            relaxation.base.findings,
        )
        findings = replace(findings, states=findings.states | {v: relaxation.roles[n].state for v, n in last.items()})
        relaxation = replace(relaxation, base=relaxation.base._replace(findings=findings))
        listing = yield from self._list(self._planned(relaxation, 1))
        if not listing.maximum:
            return relaxation.slopes
        steepest = np.array([-LEAST_LOG / max(piecewise.terms.max(), LEAST_SUM) for piecewise in piecewise_bounds])
        current, best, lowest, unit = relaxation, relaxation, 0.0, listing.maximum
        # A mixture is its mean sum in each of these piecewise bounds, and last the mean logarithm of all else.
        mixture = None
        for _ in range(SLOPE_ROUNDS):
            bound = log_ratio(listing.maximum, unit)
            if bound < lowest:
                best, lowest = current, bound
            sums = [piecewise.sums(listing.assignments)[0] for piecewise in piecewise_bounds]
            parts = zip(piecewise_bounds, np.take(current.slopes, numbers), sums, strict=True)
            corner = np.array([*sums, bound - sum(m.uppers(k)[0] + k * (s - m.start) for m, k, s in parts)])
            mixtures = corner[None] if mixture is None else mixture + STEPS * (corner - mixture)
            worth = mixtures[:, -1] + piecewise_bounds[0].logarithm(np.maximum(mixtures[:, :-1], LEAST_SUM)).sum(axis=1)
            if lowest - worth.max() < SLOPE_GAP:
                break
            mixture = mixtures[np.argmax(worth)]
            slopes = np.zeros(len(relaxation.piecewise_bounds))
            slopes[numbers] = np.minimum(1 / np.expm1(np.clip(mixture[:-1], LEAST_SUM, SATURATED)), steepest)
            current = replace(relaxation, slopes=tuple(slopes.tolist()))
            listing = yield from self._list(self._planned(current, 1))
            self.budget.spend(_round_seconds(relaxation) / 10)  # the plan is the same each time
        return best.slopes


def _planned(relaxation: Relaxation, length: int, settings: Settings) -> Planned | Refusal:
    problem, ends = relaxation.problem()
    problem = problem._replace(question=problem.question._replace(best=length))
    found = planned(problem, settings)
    return found if isinstance(found, Refusal) else Planned(relaxation, problem, ends, found)


def longest_list(variables: int, settings: Settings) -> int:
    """The last list is held while the next is made, and merging the lists of slices copies them."""
    return int(min(max(settings.budget.memory / 6, SMALL_BYTES), MOST_LISTED_BYTES) // (8 * variables + 100))


def _outcome(listing: Listing, values: Table, best: Table) -> Outcome:
    if not len(best):
        return Outcome(ZERO)
    outcome = Outcome(listing.maximum.times(Scaled.exp(float(values[best[0]]))))
    outcome.assignments, outcome.gaps = listing.assignments[best], (values[best] - values[best[0]]).tolist()
    return outcome
