"""Spending a time limit on sampling: in stages that grow, each with a larger proposal and the best of the samplers."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.problems.problem import Problem
from bucketwise.solvers.sampling.populations import NO_ANCHOR, Population, Runner
from bucketwise.solvers.sampling.proposals import Proposals, forward_proposal
from bucketwise.solvers.sampling.replicates import Replicates, Summary, best_summary
from bucketwise.solvers.sampling.target import Target

LONGEST = 1e9  # seconds, where there is no deadline
RUNS = 64  # in a stage: enough for a standard error, and no more, since one large population beats several small ones
TRIAL_RUNS = 4
CHECK_SIZE = 0.5  # the cost of a run that starts from a good assignment, against any other run's
READS_PER_STATE = 16  # a first guess at how many entries a particle reads


def nominal_seconds(problem: Problem, samples: int) -> float:
    """About how long this many particles take, by the size of the model alone."""
    return samples * sum(problem.model.sizes) * READS_PER_STATE * COSTS.particle_read


class Estimator:
    """Samples until the deadline, or does the work of `samples` particles with no look at the clock, which repeats.

    `most_entries` fixes the size of a mini-bucket, and `annealed` the sampler. Tests set them to sample small models.
    """

    def __init__(
        self,
        target: Target,
        settings: Settings,
        seed: int | None,
        samples: int | None = None,
        most_entries: float | None = None,
        annealed: bool | None = None,
    ) -> None:
        self.target, self.samples = target, samples
        self.kinds = (False, True) if annealed is None else (annealed,)
        self.random = np.random.default_rng(seed)
        self.settings = settings = settings.within(seconds=min(settings.budget.limit, LONGEST))
        self.budget, self.parameters = settings.budget, settings.parameters
        self.proposals = Proposals(target, settings, most_entries)
        self.rivals: list[Replicates] = []
        self.exact_log: float | None = None  # the logarithm of the sum, where a proposal has proved it
        self.lower, self.upper = -math.inf, target.problem.log_ceiling()  # guaranteed, of that logarithm
        self.forward: Runner | None = None
        if annealed is None and math.isfinite(self.upper):
            plain = Target.of(target.problem, simplified=False)
            share = settings.within(memory=self.budget.memory * (1 - self.parameters.proposal_memory))
            forward = Runner(plain, forward_proposal(plain), share, self.random)
            self.forward = forward if forward.least_bytes + plain.table_bytes <= share.budget.memory else None

    @property
    def summary(self) -> Summary | None:
        """The best estimate so far, if any particle has had weight."""
        found = best_summary(self.rivals, self.lower, self.upper)
        return found._replace(log=self.exact_log, log_error=0.0) if found and self.exact_log is not None else found

    @property
    def has_tried(self) -> bool:
        """Whether enough runs are complete to say something of the sampler."""
        return sum(len(each.logs) for each in self.rivals) >= RUNS / 4

    @property
    def is_settled(self) -> bool:
        """Whether `exact_log` is all that there is to know."""
        return self.exact_log == -math.inf or (self.exact_log is not None and not self.target.asks_marginals)

    def turns(self) -> Iterator[None]:
        """Work, and pause after each turn of sampling."""
        if self.samples is not None:
            yield from self._stage(nominal_seconds(self.target.problem, self.samples), math.inf)
            return
        began = self.budget.elapsed
        shortest = max(self.parameters.shortest_stage, COSTS.stage_table * len(self.target.reduced.scopes))
        lengths = [self.budget.seconds - began]
        while lengths[-1] > shortest * self.parameters.stage_growth:
            lengths.append(lengths[-1] / self.parameters.stage_growth)
        for length in reversed(lengths):
            if (seconds := began + length - self.budget.elapsed) > 0 and not self.is_settled:
                yield from self._stage(seconds, began + length)

    def _stage(self, seconds: float, end: float) -> Iterator[None]:
        if (proposal := self.proposals.within(seconds, end)) is None:
            return
        if proposal.is_exact:
            self.exact_log = proposal.messages.bound
        if self.is_settled:
            return
        runner = Runner(self.target, proposal, self.settings, self.random)
        self.target.require_memory(runner.least_bytes, self.settings)
        anchors = (
            []
            if proposal.is_exact
            else runner.find_anchors(self.parameters.anchor_share * seconds / COSTS.particle_read)
        )
        self.lower, self.upper = max([self.lower, *anchors]), min(self.upper, runner.bound)
        reads, candidates = self._reads_per_run(runner, end), []
        methods = [(runner, annealed) for annealed in self.kinds]
        if self.forward:
            methods.insert(1, (self.forward, False))
        for method, annealed in methods:
            candidates.append(trial := self._tried(method, reads, annealed, TRIAL_RUNS))
            yield
            if proposal.is_exact or trial.runs.is_safe(RUNS):
                break
        else:
            for anchor in range(len(anchors)):
                self._tried(runner, CHECK_SIZE * reads, True, TRIAL_RUNS, anchor)
                yield
        best = _most_promising(candidates)
        if best.runs.spread > 1 and self.samples is None:  # fewer runs of more particles are then worth more
            larger = reads * (2 if best.runs.spread < 4 else 8)
            candidates[candidates.index(best)] = self._tried(best.runner, larger, best.sweeps > 0, 2)
            yield
        while self.budget.elapsed < min(end, self.budget.seconds) and (
            count := self._next_runs(best := _most_promising(candidates))
        ):
            best.run(count)
            yield

    def _tried(self, runner: Runner, reads: float, annealed: bool, count: int, anchor: int = NO_ANCHOR) -> Population:
        population = runner.population(reads, annealed, anchor)
        self.rivals.append(population.runs)
        population.run(count if self.samples else max(count, population.threads))
        return population

    def _reads_per_run(self, runner: Runner, end: float) -> float:
        """What one run may cost, so that RUNS of them end with the stage."""
        if self.samples is not None:
            return runner.sampler.particle_reads(0) * math.ceil(self.samples / RUNS)
        began = self.budget.elapsed
        probe = self._tried(runner, (end - began) / (8 * RUNS * COSTS.particle_read), False, 1)
        speed = probe.threads * probe.reads / max(self.budget.elapsed - began, 1e-6)
        return speed * (end - self.budget.elapsed) / max(RUNS + 2 * TRIAL_RUNS, 4 * probe.threads)

    def _next_runs(self, population: Population) -> int:
        per_thread = min(
            max(int(self.parameters.longest_turn / (population.reads * COSTS.particle_read)), 1), RUNS // 8
        )
        if self.samples is None:
            return population.threads * per_thread
        wanted = RUNS if population.sweeps else max(RUNS, math.ceil(self.samples / population.runs.particles))
        return min(wanted - len(population.runs.logs), RUNS // 4)


def _most_promising(candidates: list[Population]) -> Population:
    """The sampler to run next: of those that no other refutes, the one with least variance for its cost."""

    def doubts(candidate: Population) -> tuple[bool, bool, float, float]:
        runs = candidate.runs
        refuted = any(runs.is_refuted_by(other.runs) for other in candidates)
        return refuted or not runs.may_answer(RUNS), runs.is_lumpy(RUNS), runs.spread**2 * candidate.reads, -runs.log

    return min(candidates, key=doubts)
