"""What independent runs of a sampler say together: means, standard errors, and whether those can be trusted."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from bucketwise._native.sampling import DISTANCES, MOST_ANCHORS
from bucketwise.algebra.factors import Table

# A standard error is given only if the effective number of runs is at least the first figure, and is also a quarter of
# all runs or at least the second.
FEWEST_EFFECTIVE, AMPLE_EFFECTIVE = 12, 100
# By Markov's inequality, an unbiased estimate is this many times too high at most once in as many tries.
IMPLAUSIBLE_RATIO = 50
IMPLAUSIBLE_ERRORS = 4.5
BLIND_RATIO = 5  # a sampler is blind to a region if most runs of another find this many times as much weight there
BLIND_SHARE = 0.03  # of the sum: a sampler that is blind to more is not trusted
BLIND_ERRORS = 3  # where it is blind to less, its standard errors grow by this multiple of that share
SAFE_SHARE = 0.01  # of the sum: a sampler that is proved to miss less needs no check
FIRST_MARGINAL = 2 + MOST_ANCHORS * DISTANCES  # in a run's row


class Role(Enum):
    ESTIMATE = auto()
    FORWARD = auto()  # forward sampling, which is trusted only where the evidence is too likely for it to miss much
    CHECK = auto()  # started around one good assignment: it can refute other samplers, but may itself miss the rest


class Summary(NamedTuple):
    """The errors are infinite where the runs are too uneven to tell them."""

    log: float  # natural, of the sum
    log_error: float
    marginals: Table
    marginal_errors: Table
    samples: int


class Replicates:
    """Runs of one sampler. Each is an unbiased estimate of the sum, and its marginals count in proportion to that."""

    def __init__(self, bound: float, particles: int, role: Role = Role.ESTIMATE, anchors: object = None) -> None:
        self.bound, self.particles, self.role, self.anchors = bound, particles, role, anchors
        self.logs = np.zeros(0)  # of each run's estimate over the bound
        self.losses = np.zeros(0)  # the most that each of those fell at one split bucket
        self.shares = np.zeros((0, MOST_ANCHORS * DISTANCES))  # of each run's weight, by distance from each anchor
        # With w a run's weight and d its marginals less the first run's: the sums of w d, w² d and w² d².
        self._sums: Table = np.zeros((3, 1))
        self._origin: Table | None = None

    def add(self, rows: Table) -> None:
        """Rows as `Sampler.run` gives them, but with only the marginals that are wanted."""
        rows = rows[~np.isnan(rows[:, 0])]
        before = self._peak
        self.logs = np.append(self.logs, rows[:, 0])
        self.losses = np.append(self.losses, rows[:, 1])
        self.shares = np.append(self.shares, rows[:, 2:FIRST_MARGINAL], axis=0)
        rows = rows[rows[:, 0] > -math.inf]
        if not len(rows):
            return
        if self._origin is None:
            self._origin = rows[0, FIRST_MARGINAL:].copy()
        weights, offsets = np.exp(rows[:, :1] - self._peak), rows[:, FIRST_MARGINAL:]
        offsets -= self._origin
        offsets *= weights
        shrink = math.exp(before - self._peak) ** np.array([[1], [2], [2]])
        added = [offsets.sum(axis=0), (offsets * weights).sum(axis=0), np.square(offsets, out=offsets).sum(axis=0)]
        self._sums = self._sums * shrink + np.array(added)

    @property
    def _peak(self) -> float:
        return float(self.logs.max(initial=-math.inf))

    @property
    def _weights(self) -> Table:
        return np.exp(self.logs - self._peak)

    @property
    def samples(self) -> int:
        return len(self.logs) * self.particles

    @property
    def has_weight(self) -> bool:
        return self._peak > -math.inf

    @property
    def log(self) -> float:
        """The natural logarithm of the mean estimate, or of the bound if that is less."""
        if not self.has_weight:
            return -math.inf
        return self.bound + min(self._peak + math.log(self._weights.mean()), 0)

    @property
    def effective(self) -> float:
        """Kish's effective number of runs."""
        return float(self._weights.sum() ** 2 / np.square(self._weights).sum()) if self.has_weight else 0.0

    @property
    def is_even(self) -> bool:
        enough = max(FEWEST_EFFECTIVE, min(len(self.logs) / 4, AMPLE_EFFECTIVE))
        return self.effective >= enough and not self.is_lumpy(len(self.logs))

    def is_safe(self, runs: int) -> bool:
        """Whether this many runs cannot miss much: no weight exceeds the bound, and the sum is near enough to it."""
        return self.bound - self.log < math.log(runs * self.particles * SAFE_SHARE)

    def may_answer(self, runs: int) -> bool:
        return self.role is Role.ESTIMATE or (self.role is Role.FORWARD and self.is_safe(runs))

    def is_lumpy(self, runs: int) -> bool:
        """Whether this many runs could agree and yet all miss a heavy state.

        Where the particles keep only a fraction f of their weight at one bucket, a state that keeps all of it
        outweighs 1/f of them. Such states are met often enough only among some 1/f² particles.
        """
        if not self.has_weight:
            return False
        return 2 * float(np.average(self.losses, weights=self._weights)) > math.log(runs * self.particles)

    @property
    def spread(self) -> float:
        """The standard deviation of one run's logarithm, which tells a few runs' worth better than their variance."""
        alive = self.logs[self.logs > -math.inf]
        if len(alive) < 2:
            return math.inf
        return math.sqrt(float(alive.var(ddof=1)) + math.log(len(self.logs) / len(alive)))

    @property
    def log_error(self) -> float:
        if not self.is_even:
            return math.inf
        return float(self._widened(np.array(max(1 / self.effective - 1 / len(self.logs), 0))))

    def _widened(self, variance: Table) -> Table:
        """A standard error that allows for few runs, as Student's t does, and for what no particle has met."""
        effective = self.effective
        return np.asarray(np.sqrt(variance * effective / (effective - 4) + (effective * self.particles) ** -2))

    def is_refuted_by(self, other: Replicates) -> bool:
        """A sampler that misses most of the weight can look steady. Another one then finds far more."""
        lead = other.log - self.log
        return lead > min(math.log(IMPLAUSIBLE_RATIO), IMPLAUSIBLE_ERRORS * math.hypot(self.log_error, other.log_error))

    def blind_share(self, rivals: Sequence[Replicates]) -> float:
        """The weight that rivals find where this sampler finds next to none, as a multiple of its own estimate.

        Two samplers can agree on the sum and yet each see a different mode. The distance from an anchor tells them
        apart. A rival's median is taken, so that one lucky run raises no alarm.
        """
        own, found = np.average(self.shares, axis=0, weights=self._weights), 0.0
        for other in rivals:
            if other is not self and other.anchors is self.anchors and len(other.logs) > 2:
                weights = np.exp(np.minimum(other.bound + other.logs - self.log, 100))
                theirs = np.quantile(other.shares * weights[:, None], 0.5, axis=0, method="lower")
                excess = np.where(theirs > BLIND_RATIO * own, theirs - own, 0)
                found = max(found, float(excess.reshape(MOST_ANCHORS, -1).sum(axis=1).max()))
        return found

    def summary(self, blind: float = math.inf) -> Summary:
        """With errors that allow for being blind to this share of the sum."""
        assert self._origin is not None
        total, squares = self._weights.sum(), np.square(self._weights).sum()
        first, cross, second = self._sums
        mean = first / total
        marginals = np.clip(self._origin + mean, 0, 1)
        if blind == math.inf:
            return Summary(self.log, math.inf, marginals, np.full(len(marginals), math.inf), self.samples)
        variance = np.maximum(second - 2 * mean * cross + mean**2 * squares, 0) / total**2
        errors = np.hypot(self._widened(variance), BLIND_ERRORS * blind)
        return Summary(self.log, math.hypot(self.log_error, BLIND_ERRORS * blind), marginals, errors, self.samples)


def best_summary(rivals: Sequence[Replicates], lower: float = -math.inf, upper: float = math.inf) -> Summary | None:
    """That of the least error among those that nothing refutes. Failing any error, that with most weight in all.

    `lower` and `upper` are guaranteed bounds on the logarithm of the sum.
    """
    weighted = [each for each in rivals if each.has_weight]
    if not weighted:
        return None
    steady = [each for each in weighted if each.is_even and each.may_answer(len(each.logs))]
    blind = {each: 0.0 if each.is_safe(len(each.logs)) else each.blind_share(weighted) for each in steady}
    # A sampler that agrees with a blind one is blind too, though its own checks may not have found that mode. So an
    # estimate must be nearer to the blind one's corrected sum than to its own.
    least = max(
        (each.log + math.log1p(share) / 2 for each, share in blind.items() if share > BLIND_SHARE + 3 * each.log_error),
        default=-math.inf,
    )
    standing = [
        each
        for each in steady
        if each.log > least
        and max(lower - each.log, each.log - upper) < IMPLAUSIBLE_ERRORS * each.log_error
        and not any(map(each.is_refuted_by, weighted))
    ]
    if standing:
        best = min(standing, key=lambda each: (math.hypot(each.log_error, BLIND_ERRORS * blind[each]), -each.samples))
        found = best.summary(blind[best])
    else:
        found = max(weighted, key=lambda each: each.log + math.log(each.samples)).summary()
    return found._replace(log=min(max(found.log, lower), upper))
