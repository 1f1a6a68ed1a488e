"""The exact best assignments of a problem with wide gates, from ever tighter relaxations of it.

Each round lists the relaxation's best assignments in order, and finds their true values. The list holds the answer
once its last bound is no higher than the true values wanted. Until then, the piecewise bounds are made exact for the
assignment that they overrate, or the list grows. Effort is counted from forecasts, so results repeat.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import ZERO, Scaled
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.outcome import NOTHING, Outcome, log_ratio
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import TooLarge
from bucketwise.solvers.branch_and_bound import maximizer
from bucketwise.solvers.noisy_max import strongest
from bucketwise.solvers.noisy_max.piecewise import LEAST_LOG, SATURATED
from bucketwise.solvers.noisy_max.relaxation import ROUNDING, Relaxation

SPARE = 16  # the shortest list has this many assignments more than are wanted
MOST_LISTED_BYTES, SMALL_BYTES = 1 << 28, 1 << 20
HEAD_START = 4  # rounds of the search without slopes, which settle most problems
LENGTHENING, TURN_SECONDS = 64, 0.05  # of the list by branch and bound
LEAD_SECONDS = 0.005  # its head start, for each pair of gates: the more there are, the wider the other relaxations
SLOPE_ROUNDS, SLOPE_GAP, LEAST_SUM = 60, 1e-6, 1e-200
STEPS = 0.7 ** np.arange(60)[:, None]


def search(problem: Problem, relaxation: Relaxation, settings: Settings) -> Outcome:
    """Several searches take turns.

    Slopes suit many weak causes, and only loosen a few strong ones. Naming the strongest causes suits many findings.
    """
    deadline = perf_counter() + settings.time_limit
    flat = Search(problem, settings, deadline)
    rivals = {flat: flat.rounds(relaxation, sloped=False)}
    if not all(role.summed for role in relaxation.roles):
        sloped = Search(problem, settings, deadline, HEAD_START * _round_seconds(relaxation))
        rivals[sloped] = sloped.rounds(relaxation, sloped=True)
    if strongest.suits(relaxation):
        branching = Search(problem, settings, deadline, -LEAD_SECONDS * len(relaxation.roles) ** 2)
        rivals[branching] = branching.by_strongest_causes(relaxation)
    while rivals:
        search, began = min(rivals, key=lambda search: search.spent), perf_counter()
        spent = search.spent
        try:
            if outcome := next(rivals[search]):
                return outcome
        except (StopIteration, TooLarge):
            del rivals[search]
        if (seconds := perf_counter() - began) > TURN_SECONDS:  # the forecasts leave out the planning of wide problems
            search.spent = max(search.spent, spent + seconds)
        if perf_counter() > deadline:
            break
    raise TooLarge("no relaxation has proved the answer")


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


@dataclass(eq=False)
class Search:
    problem: Problem
    settings: Settings
    deadline: float
    spent: float = 0.0

    def rounds(self, relaxation: Relaxation, sloped: bool) -> Iterator[Outcome | None]:
        """None after each round that settles nothing, and at last the answer."""
        count = self.problem.question.best
        length = count + SPARE
        loosest = self._list(self._planned(relaxation, 1))
        if not loosest.maximum:
            yield Outcome(ZERO)
        origin = loosest.assignments[0]
        if sloped:
            relaxation = replace(relaxation, slopes=(yield from self._slopes(relaxation)))
        current = self._planned(relaxation, length)
        while (listing := self._list(current)).maximum:
            values = self._values(current.relaxation, listing)
            best = np.argsort(-values, kind="stable")[:count]
            if listing.complete or (
                len(best) == count and values[best[-1]] >= listing.bounds[len(values) - 1] - ROUNDING
            ):
                yield _outcome(listing, values, best[values[best] > -np.inf])
            overrated = int(np.argmax(values < listing.bounds[: len(values)] - ROUNDING))
            longest = longest_list(listing.assignments.shape[1] + 2 * len(listing.excess), self.settings)
            # After refining, the list is to take about as long as the rest of a round.
            each = COSTS.listed_state + COSTS.assigned_variable * relaxation.summed
            seconds = COSTS.relaxed_table + current.plan.forecast.estimated_seconds / listing.assignments.shape[1]
            balanced = max(count + SPARE, min(2 * count + int(seconds / each / 2), longest))
            while not (finer := self._finer(current, listing, overrated, origin, balanced)) and length >= longest:
                self._spend(
                    self.spent + COSTS.relaxed_table
                )  # a longer list is no way out, so the piecewise bounds may cost more
                yield None
            length = balanced if finer else min(4 * length, longest)
            current = finer or self._planned(current.relaxation, length)
            yield None
        yield Outcome(ZERO)

    def by_strongest_causes(self, relaxation: Relaxation) -> Iterator[Outcome | None]:
        """Ever longer lists from one relaxation, by branch and bound. It ends if they no longer fit the memory."""
        problem, count = strongest.by_strongest_causes(relaxation), self.problem.question.best
        length, floor, settings = count, -math.inf, replace(self.settings, client=None)
        while solver := maximizer(problem._replace(question=problem.question._replace(best=length)), settings):
            solver.floor = floor
            while not (outcome := solver.outcome):
                began = perf_counter()
                solver.improve(TURN_SECONDS)
                self._spend(perf_counter() - began)
                yield None
            if not outcome.value:
                yield outcome
            rows, bounds = outcome.assignments, np.array(outcome.gaps)
            values = bounds - strongest.excess(relaxation, rows)
            best = np.argsort(-values, kind="stable")[:count]
            if len(rows) < length or values[best[-1]] >= bounds[-1] - ROUNDING:
                yield _outcome(Listing(outcome.value, rows, bounds, NOTHING), values, best)
            reached = outcome.log + float(values[best[-1]])
            length, floor = LENGTHENING * length, reached - 10 * ROUNDING * (1 + abs(reached))

    def _spend(self, seconds: float) -> None:
        self.spent += seconds
        if self.spent > self.settings.time_limit or perf_counter() > self.deadline:
            raise TooLarge("the search has used up its time")

    def _planned(self, relaxation: Relaxation, length: int, seconds: float | None = None) -> Planned:
        problem, ends = relaxation.problem()
        problem = problem._replace(question=problem.question._replace(best=length))
        settings = replace(self.settings, time_limit=seconds) if seconds else self.settings
        return Planned(relaxation, problem, ends, plan(problem, settings))

    def _list(self, planned: Planned) -> Listing:
        relaxation, problem, ends, chosen = planned
        length = problem.question.best
        self._spend(chosen.forecast.estimated_seconds + length * len(chosen.reduced.sizes) * COSTS.listed_state)
        outcome = execute(problem, chosen, self.settings, None)
        if not outcome.value:
            return Listing(ZERO, NOTHING, NOTHING, NOTHING)
        for variable, state in problem.findings.states.items():
            outcome.assignments[:, variable] = state
        rows, bounds = outcome.assignments, np.array(outcome.gaps)
        if relaxation.summed:  # an assignment comes once for each state of the selectors, and first at its bound
            firsts = np.sort(np.unique(rows[:, list(self.problem.question.outer)], axis=0, return_index=True)[1])
            rows, bounds = rows[firsts], bounds[firsts]
        return Listing(outcome.value, rows, bounds, relaxation.excess(rows, ends), len(outcome.assignments) < length)

    def _values(self, relaxation: Relaxation, listing: Listing) -> Table:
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
            self._spend(chosen.forecast.estimated_seconds + len(model.sizes) * COSTS.assigned_variable)
            weight = execute(assigned, chosen, self.settings, None).value
            value = log_ratio(weight, listing.maximum) if weight else -math.inf
            found.append(value)
            (heapq.heappush if len(best) < question.best else heapq.heappushpop)(best, value)
            if len(best) == question.best and best[0] >= bound - ROUNDING:
                break
        return np.array(found)

    def _slopes(self, relaxation: Relaxation) -> Generator[None, None, tuple[float, ...]]:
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
        listing = self._list(self._planned(relaxation, 1))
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
            listing = self._list(self._planned(current, 1))
            self._spend(_round_seconds(relaxation) / 10)  # the plan is the same each time
            yield None
        return best.slopes

    def _finer(self, current: Planned, listing: Listing, column: int, origin: Table, length: int) -> Planned | None:
        """Exact for one of the listed assignments, in as many of the loosest bounds as the effort so far warrants."""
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
            self._spend(_round_seconds(relaxation))
            entries = sum(piecewise.entries for piecewise in piecewise_bounds)
            if entries * COSTS.relaxed_entry <= self.spent and 8 * entries <= max(self.settings.memory, SMALL_BYTES):
                self._spend(entries * COSTS.relaxed_entry)
                with suppress(TooLarge):
                    return self._planned(replace(relaxation, piecewise_bounds=piecewise_bounds), length, self.spent)
            loose = loose[: len(loose) // 2]
        return None


def longest_list(variables: int, settings: Settings) -> int:
    return int(min(max(settings.memory, SMALL_BYTES), MOST_LISTED_BYTES) // (8 * variables + 100))


def _outcome(listing: Listing, values: Table, best: Table) -> Outcome:
    if not len(best):
        return Outcome(ZERO)
    outcome = Outcome(listing.maximum.times(Scaled.exp(float(values[best[0]]))))
    outcome.assignments, outcome.gaps = listing.assignments[best], (values[best] - values[best[0]]).tolist()
    return outcome
