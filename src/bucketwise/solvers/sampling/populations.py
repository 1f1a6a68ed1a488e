"""Running populations of particles on all threads, within the memory that their proposal leaves."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bucketwise._native.sampling import COOLING_SWEEPS, MOST_PARTICLES, Sampler
from bucketwise.engine.options import Settings
from bucketwise.solvers.sampling.proposals import Proposal
from bucketwise.solvers.sampling.replicates import FIRST_MARGINAL, Replicates, Role
from bucketwise.solvers.sampling.target import Target

if TYPE_CHECKING:
    from numpy.random import Generator

FEWEST_PARTICLES = 8
AMPLE_PARTICLES = 256  # threads share the memory, but not so many that a population has fewer than these
RESULT_COPIES = 5  # a run's result is copied while it is added up
NO_ANCHOR = -1


class Population(NamedTuple):
    """A kind of run, and those of its runs that are complete."""

    runner: Runner
    sweeps: int  # of annealing, or 0 for a guided run
    anchor: int  # the good assignment that an annealed run starts around
    reads: float  # of table entries, in one run
    threads: int
    runs: Replicates

    def run(self, count: int) -> None:
        """Add this many runs, or as many as end before the deadline."""
        runner, runs = self.runner, self.runs
        places, known = runner.target.marginal_entries
        columns, undrawn = np.append(range(FIRST_MARGINAL), FIRST_MARGINAL + places), np.flatnonzero(places < 0)
        for first in range(0, count, runner.most_runs):
            seeds = runner.random.integers(1 << 63, size=min(runner.most_runs, count - first)).tolist()
            seconds = runner.budget.seconds_left
            rows = runner.sampler.run(runs.particles, self.sweeps, self.anchor, seeds, self.threads, seconds)
            rows = rows[:, columns]
            rows[:, FIRST_MARGINAL + undrawn] = known[undrawn]
            rows[:, 0] -= runner.bound if runner.is_forward else 0  # without messages, the estimates are not scaled
            runs.add(rows)


class Runner:
    """The samplers that one proposal serves. A proposal that has sent no messages gives forward sampling."""

    def __init__(self, target: Target, proposal: Proposal, settings: Settings, random: Generator) -> None:
        self.sampler = Sampler(proposal.messages, target.barren_scopes, target.barren_tables, target.asks_marginals)
        self.target, self.threads, self.random, self.budget = target, settings.threads, random, settings.budget
        self.is_forward = proposal.messages.bound == math.inf
        self.bound = target.problem.log_ceiling() if self.is_forward else proposal.messages.bound
        messages = 0 if self.is_forward else 8 * proposal.layout.entries
        result = 8 * RESULT_COPIES * self.sampler.result_size
        self.least_bytes = messages + result + self.sampler.particle_bytes  # beside the tables
        free = min(settings.budget.memory - target.table_bytes - messages, 2.0**60)
        self.most_particles = max(int(free * (1 - settings.parameters.result_memory) / self.sampler.particle_bytes), 1)
        self.most_runs = max(int(free * settings.parameters.result_memory / result), 1)
        self.anchors = object()  # runs that share this token measure their distances from the same assignments

    def find_anchors(self, reads: float) -> list[float]:
        """Look for good assignments with about this many reads. Returns the logarithm of each one's weight."""
        particles = max(round(reads / self.sampler.particle_reads(COOLING_SWEEPS)), FEWEST_PARTICLES)
        particles, seed = min(particles, AMPLE_PARTICLES, self.most_particles), int(self.random.integers(1 << 63))
        return [self.bound + log for log in self.sampler.find_anchors(particles, seed, self.budget.seconds_left)]

    def population(self, reads: float, annealed: bool, anchor: int = NO_ANCHOR) -> Population:
        """One whose runs read about this many entries. Annealing does best with more particles than sweeps."""
        particle_reads = self.sampler.particle_reads
        sweeps = max(round(math.sqrt(max(reads, 0) / particle_reads(1))), 1) if annealed else 0
        most = min(max(self.most_particles // self.threads, AMPLE_PARTICLES), self.most_particles, MOST_PARTICLES)
        particles = min(max(round(reads / particle_reads(sweeps)), FEWEST_PARTICLES), most)
        if annealed and particles == most:
            sweeps = max(round(reads / particles / particle_reads(1)), 1)
        threads = min(self.threads, self.most_particles // particles, self.most_runs)
        role = Role.FORWARD if self.is_forward else Role.ESTIMATE if anchor == NO_ANCHOR else Role.CHECK
        runs = Replicates(self.bound, particles, role, self.anchors)
        return Population(self, sweeps, anchor, particles * particle_reads(sweeps), threads, runs)
