"""Exact integers of any size from the native kernels: one run for each of several primes, joined by remainders."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bucketwise.engine.execution import progress
from bucketwise.engine.execution.progress import Report
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Forecast, require_time_left
from bucketwise.errors import TooLarge

# The kernels add up 256 products of two residues before they reduce the sum, which must stay below 2^53.
PRIME_BITS = 22


def each_prime(primes: Sequence[int], cost: Forecast, settings: Settings) -> Iterator[tuple[int, Report | None]]:
    """Each prime with the report for its run, unless `cost`, which is that of all the runs, is over the limits."""
    require_time_left(cost, settings)
    with progress.reporting(settings, cost.estimated_seconds) as report:
        for done, prime in enumerate(primes):
            settings.budget.check()
            yield prime, progress.part(report, done / len(primes), 1 / len(primes))


def from_residues(primes: Iterable[int], residues: Iterable[Any]) -> Any:
    """The least number with these residues, or an array of such numbers from an array of objects for each prime.

    >>> from_residues([3, 5, 7], [2, 3, 2])
    23
    """
    value, modulus = 0, 1
    for prime, residue in zip(primes, residues, strict=True):
        value += (residue - value) % prime * pow(modulus, -1, prime) % prime * modulus
        modulus *= prime
    return value


def prime_count(bits: int) -> int:
    return math.ceil(bits / (PRIME_BITS - 1))


def primes_for(bits: int) -> list[int]:
    """The largest primes below 2^PRIME_BITS, enough for their product to have this many bits."""
    count = prime_count(bits)
    top = 1 << PRIME_BITS
    low = max(top - 24 * count - 100, top // 2)
    candidates = np.ones(top - low, dtype=bool)
    for divisor in range(2, math.isqrt(top) + 1):
        candidates[-low % divisor :: divisor] = False
    primes: list[int] = (low + np.flatnonzero(candidates))[::-1][:count].tolist()
    if len(primes) < count:
        raise TooLarge(f"the count has {bits:,} bits; the limit is {len(primes) * (PRIME_BITS - 1):,}")
    return primes
