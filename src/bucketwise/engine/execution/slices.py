"""Cutset conditioning: running the slices of a plan depth first, and skipping those that zeros or bounds rule out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import product
from math import inf, prod
from typing import NamedTuple

import numpy as np

from bucketwise._native.search import DualDecomposition
from bucketwise.algebra.scaled import ZERO
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.mini_buckets import MiniBucketBound
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.execution.outcome import Outcome, added, better
from bucketwise.engine.execution.progress import Report, part
from bucketwise.engine.execution.reading import run_plan
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.dual_decomposition import decomposed, only_maximises, sweep_seconds
from bucketwise.engine.problems.problem import MAX, Arithmetic, MiniBuckets, Problem

# A test for skipping slices is made only where they would take this many times as long as the test.
WORTH_TESTING = 10
MOST_SWEEPS = 6
# Each level of the search holds a copy of the model to propagate in. They may take this much, or a tenth of the limit.
COPIES_BYTES = 16 << 20


class Job(NamedTuple):
    """All that a process needs to run any of the slices."""

    problem: Problem
    plan: Plan
    settings: Settings
    modulus: int
    seed: int

    def maximises(self, depth: int) -> bool:
        reduced = self.plan.reduced
        return reduced.operators[reduced.levels[self.plan.cutset[depth]]] is MAX

    def merged(self, depth: int, outcomes: Iterable[Outcome | None]) -> Outcome | None:
        """One running total, by the operator of the cutset's variable at `depth`. None stands for skipped slices."""
        merge: Callable[..., Outcome] = (
            partial(better, count=self.problem.question.best) if self.maximises(depth) else added
        )
        if rule := self.problem.question.rule:
            merge = partial(rule.merged, maximises=self.maximises(depth))
        total = None
        for outcome in outcomes:
            if outcome:
                total = merge(total, outcome) if total else outcome
            del outcome  # or it would stay in memory while the next slice runs
        return total

    def block_end(self, depth: int) -> int:
        """The depth at which the operator changes."""
        later = range(depth + 1, len(self.plan.cutset))
        return next((at for at in later if self.maximises(at) != self.maximises(depth)), len(self.plan.cutset))


def run_slices(
    problem: Problem, plan: Plan, settings: Settings, report: Report | None, modulus: int, seed: int
) -> Outcome:
    """The outcome of a plan that has a cutset, here or on the cluster."""
    job = Job(problem, plan, settings, modulus, seed)
    outcome = SliceTree(job).under({}, report) if settings.client is None else _on_cluster(job, report)
    return outcome or Outcome(0 if modulus else -inf if problem.question.arithmetic is Arithmetic.SCORES else ZERO)


def _on_cluster(job: Job, report: Report | None) -> Outcome | None:
    """A task runs all the slices that begin with some states, and is told of the best value known when it is sent."""
    from bucketwise.engine.execution.cluster import map_tasks, on_worker, tasks_wanted

    plan, settings, incumbent = job.plan, job.settings, -inf
    wanted = tasks_wanted(plan.forecast.estimated_seconds, settings)
    sizes = [plan.reduced.sizes[variable] for variable in plan.cutset]
    del sizes[next((depth for depth in range(1, len(sizes)) if prod(sizes[:depth]) >= wanted), len(sizes)) :]
    remote = job._replace(settings=on_worker(settings))
    results = map_tasks(partial(_task, remote), ((start, incumbent) for start in product(*map(range, sizes))), settings)

    def watched() -> Iterator[Outcome | None]:
        nonlocal incumbent
        for done, outcome in enumerate(results, 1):
            if outcome and job.problem.question.best == 1 and job.block_end(0) >= len(sizes):
                incumbent = max(incumbent, outcome.log)
            if report:
                report(done / prod(sizes))
            yield outcome

    def below(depth: int) -> Outcome | None:
        if depth == len(sizes):
            return next(outcomes)
        end = min(job.block_end(depth), len(sizes))
        return job.merged(depth, (below(end) for _ in range(prod(sizes[depth:end]))))

    with closing(results):
        outcomes = watched()
        return below(0)


def _task(job: Job, start: tuple[int, ...], incumbent: float) -> Outcome | None:
    return SliceTree(job, incumbent).under(dict(zip(job.plan.cutset, start, strict=False)), None)


class SliceTree:
    """One arena, and what is known so far: `incumbent` is the logarithm of a value that some assignment reaches."""

    def __init__(self, job: Job, incumbent: float = -inf) -> None:
        problem, plan, settings, modulus, _ = job
        self.job, self.incumbent, self.has_total = job, incumbent, False
        self.executor = NativeExecutor(
            plan.program, settings.threads, first_domain(problem.question, settings), modulus
        )
        self.worth_testing = 1e-6 if settings.parameters.skip_slices else WORTH_TESTING
        self.slice_seconds = sum(plan.program.cost(False)[1:]) + COSTS.slice
        self.sweep_seconds = sweep_seconds(problem, plan.reduced)
        self.dual_bounds = only_maximises(problem, plan.reduced)
        self.mini_buckets = self._mini_buckets()

    def under(self, states: dict[int, int], report: Report | None) -> Outcome | None:
        """The outcome of all slices that begin with these states."""
        if dual := self._dual():
            for variable, state in states.items():
                dual.assign(variable, state)
        depth = min(len(states), len(self.job.plan.cutset) - 1)
        return self.job.merged(depth, self._outcomes(states, dual, self._bound(states), report))

    def _outcomes(
        self, states: dict[int, int], dual: DualDecomposition | None, bound: float, report: Report | None
    ) -> Iterator[Outcome | None]:
        """Those that the next variable's operator merges. A whole block shares one running total, to save memory."""
        job, depth = self.job, len(states)
        if bound < self.incumbent or bound == -inf or (dual and not self._survives(dual)):
            return
        if depth == len(job.plan.cutset):
            yield self._slice(states, report)
            return

        variable = job.plan.cutset[depth]
        live = dual.live(variable) if dual else range(job.plan.reduced.sizes[variable])
        children = [{**states, variable: state} for state in live]
        bounds = [self._bound(child) for child in children]
        ends_block = job.block_end(depth) == depth + 1 < len(job.plan.cutset)

        def visit(turn: int, at: int) -> Iterable[Outcome | None]:
            narrowed = None
            if dual and self._seconds(children[at]) > self.worth_testing * self.sweep_seconds:
                narrowed = dual.copy()
                narrowed.assign(variable, live[at])
            below = self._outcomes(children[at], narrowed, bounds[at], part(report, turn / len(live), 1 / len(live)))
            return [job.merged(depth + 1, below)] if ends_block else below

        if self.mini_buckets is None:
            for at in range(len(live)):
                yield from visit(at, at)
            return
        # The most promising slices run first, but they merge in the order of their states, so that ties fall alike.
        turns = sorted(range(len(live)), key=lambda at: -bounds[at])
        outcomes = {at: job.merged(depth, visit(turn, at)) for turn, at in enumerate(turns)}
        yield from map(outcomes.__getitem__, range(len(live)))

    def _slice(self, states: dict[int, int], report: Report | None) -> Outcome:
        problem, plan, _, _, seed = self.job
        if draws := problem.question.draws:
            # These numbers depend on the seed and the slice alone, wherever it runs.
            random = np.random.default_rng([seed, *states.values()])
            outcome = run_plan(problem, plan, self.executor, states, report, int(random.integers(1 << 63)))
            outcome.gumbels = outcome.log + random.gumbel(size=draws)
        else:
            # The first table that is not zero becomes the running total, and each later one is added to it at once.
            outcome = run_plan(problem, plan, self.executor, states, report, borrow=self.has_total)
            self.has_total |= outcome.possible
        if problem.question.best == 1:
            self.incumbent = max(self.incumbent, outcome.log)
        if report:
            report(1.0)
        return outcome

    def _seconds(self, states: Mapping[int, int]) -> float:
        plan = self.job.plan
        return self.slice_seconds * prod(plan.reduced.sizes[variable] for variable in plan.cutset[len(states) :])

    def _survives(self, dual: DualDecomposition) -> bool:
        incumbent = self.incumbent if self.dual_bounds else -inf
        for sweeps in range(MOST_SWEEPS):
            if not dual.sweep(incumbent) and sweeps > 0 and incumbent == -inf:
                break
        return dual.bound > -inf

    def _bound(self, states: Mapping[int, int]) -> float:
        """No bound applies to a part of a sum, since the other parts add to it."""
        if self.mini_buckets and states and all(map(self.job.maximises, range(len(states)))):
            return self.mini_buckets.upper(states)
        return inf

    def _dual(self) -> DualDecomposition | None:
        """A slice of value zero still has derivatives or policies, so none is skipped where those are wanted."""
        problem, plan, settings = self.job[:3]
        tables = plan.reduced.tables(problem)
        copies = sum(table.nbytes + 100 for table in tables) * (len(plan.cutset) + 2)
        if (
            problem.question.derivatives
            or problem.question.rule
            or copies > max(COPIES_BYTES, settings.budget.memory / 10)
        ):
            return None
        zero = problem.question.arithmetic.zero
        useful = self.dual_bounds or any(table.min() == zero for table in tables)
        pays = self._seconds({}) > self.worth_testing * self.sweep_seconds
        return decomposed(problem, plan.reduced) if useful and pays else None

    def _mini_buckets(self) -> MiniBucketBound | None:
        """Mini-buckets that are cheap against one slice, in the memory that the slices leave."""
        problem, plan, settings = self.job[:3]
        buckets = len(plan.order.order)
        building = buckets * len(plan.cutset) * COSTS.mini_bucket
        if problem.question.best != 1 or self._seconds({}) < self.worth_testing * building:
            return None
        size = plan.program.peak_bytes
        room = min(settings.memory_for(plan.forecast.device) - size, size / 10, settings.budget.memory)
        entries = min(room / 100, self.slice_seconds / (self.worth_testing * buckets * COSTS.mini_bucket_entry))
        limits = MiniBuckets(entries=entries)
        return MiniBucketBound(problem, plan.reduced, plan.order.order, limits, settings.within(memory=room))
