"""Stochastic enumeration as a solver. All its particles extend to solutions, however rare those are."""

from __future__ import annotations

from functools import partial
from math import inf
from statistics import median

import numpy as np

from bucketwise._native.counting import Counter
from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.solvers.formulas.clausal import Clausal, FormulaSolver
from bucketwise.solvers.sampling.estimator import RUNS, TRIAL_RUNS
from bucketwise.solvers.sampling.replicates import FIRST_MARGINAL, Replicates, Role, Summary, best_summary
from bucketwise.solvers.scheduler import Steps

FIRST_POPULATION, GROWTH = 4, 2
ENOUGH_RUNS = 40  # for a standard error
# All runs in one order can agree and yet miss a rare start that leaves the later variables free. So after this many
# runs comes one in a shuffled order, which can refute them.
CHECKED_RUNS = 6
WIDEST_SPREAD = 0.9  # of the logarithms of the runs. Beyond it, the rare run that carries the mean is often missed
LINK_BYTES = 32  # for each particle and each state of a variable


class Enumerating(FormulaSolver):
    """Its population grows for as long as there is time for enough runs with the next."""

    def __init__(self, clausal: Clausal, seed: int | None, samples: int | None, seconds: float) -> None:
        """It lets the solvers of the next rank go first once it has run for `seconds`."""
        super().__init__(clausal, seconds=inf)
        self.random, self.samples, self.seconds = np.random.default_rng(seed), samples, seconds
        self.summary: Summary | None = None

    def steps(self) -> Steps:
        counter, budget = self.counter(self.clausal.job), self.budget
        most = max(int(budget.memory / 2 / LINK_BYTES / (1 + sum(self.clausal.job.sizes))), 1)
        population = min(FIRST_POPULATION if self.samples is None else -(-self.samples // RUNS), most)
        end, rivals = budget.elapsed + self.seconds, list[Replicates]()
        while True:
            runs, checks, seconds = Replicates(0, population), Replicates(0, population, Role.CHECK), list[float]()
            rivals += [runs, checks]
            while population == runs.particles:
                began, seed = budget.elapsed, int(self.random.integers(1 << 63))
                is_check = CHECKED_RUNS * len(checks.logs) < len(runs.logs)
                method = partial(Counter.sample, population=population, is_shuffled=is_check, seed=seed)
                answer = yield from self.called(counter, method)
                assert answer
                if answer.is_exact:
                    return self.shared.prove(Outcome(Scaled.of(*answer.weight)))
                runs.bound = checks.bound = counter.log_bounds[1]
                row = np.zeros((1, FIRST_MARGINAL))
                row[0, 0] = Scaled.of(*answer.weight).log - runs.bound
                (checks if is_check else runs).add(row)
                self.summary = best_summary(rivals)
                if self.summary and runs.spread > WIDEST_SPREAD:
                    self.summary = self.summary._replace(log_error=inf)
                seconds.append(budget.elapsed - began)
                if self.samples is None:
                    left = min(end - budget.elapsed if budget.elapsed < end else inf, budget.seconds_left)
                    if len(seconds) >= TRIAL_RUNS and left > ENOUGH_RUNS * GROWTH * median(seconds):
                        population = min(GROWTH * population, most)
                    if began <= end < budget.elapsed:
                        self.rank += 2
                elif len(runs.logs) == RUNS:
                    return
                yield 0.0
