"""Arrays of numbers beyond the range of a float."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import LN_2, Scaled

ZERO_EXPONENT = -(1 << 50)
# Two numbers that agree to this many parts differ by rounding alone.
NOISE = 1e-12
LARGEST = 1e300


class Wide(NamedTuple):
    """The numbers `values * 2**exponents`, none negative. One exponent serves them all wherever it can.

    >>> tiny = Wide(np.array([1.0, 3.0]), -5000)
    >>> tiny.plus(tiny).minus(tiny, Scaled.of(1.0, -4999))
    array([0.5, 1.5])
    """

    values: Table
    exponents: int | Table

    def plus(self, other: Wide) -> Wide:
        if isinstance(self.exponents, int) and isinstance(other.exponents, int) and self.exponents == other.exponents:
            return Wide(self.values + other.values, self.exponents)
        one, two, exponents = _aligned(self, other)
        return Wide(one + two, exponents)

    def minus(self, other: Wide, unit: Scaled, times: Scaled | None = None) -> Table:
        """(self - other * times) / unit as floats, cut off at `LARGEST`. Rounding noise becomes an exact zero."""
        power, factor = (0, 1.0) if times is None else (int(max(times.exponent, ZERO_EXPONENT)), times.mantissa)
        mine, theirs, whole = self.exponents, other.exponents + power, int(unit.exponent)
        if isinstance(mine, int) and isinstance(theirs, int) and max(mine, theirs) <= whole + 64:
            one = self.values * math.ldexp(1 / unit.mantissa, mine - whole)
            return _difference(one, other.values * math.ldexp(factor / unit.mantissa, theirs - whole))
        one, two, exponents = _aligned(self, Wide(other.values * factor, theirs))
        with np.errstate(over="ignore", under="ignore"):
            cut: Table = np.ldexp(_difference(one, two) / unit.mantissa, exponents - whole).clip(-LARGEST, LARGEST)
        return cut

    def over(self, unit: Scaled) -> Table:
        """self / unit as floats, cut off at `LARGEST`."""
        if isinstance(self.exponents, int) and self.exponents <= unit.exponent + 64:
            return self.values * math.ldexp(1 / unit.mantissa, self.exponents - int(unit.exponent))
        with np.errstate(over="ignore", under="ignore"):
            ratio: Table = np.ldexp(self.values, self.exponents - int(unit.exponent)) / unit.mantissa
        return np.minimum(ratio, LARGEST, out=ratio)

    def times(self, numbers: Table) -> Wide:
        """Entry by entry."""
        mantissas, exponents = np.frexp(numbers)
        return Wide(self.values * mantissas, self.exponents + exponents.astype(np.int64))

    def divided(self, numbers: Table) -> Wide:
        """Entry by entry. Where the divisor is zero, so is the result."""
        mantissas, exponents = np.frexp(numbers)
        return Wide(self.values / np.where(numbers, mantissas, np.inf), self.exponents - exponents.astype(np.int64))

    def logarithms(self) -> Table:
        with np.errstate(divide="ignore"):
            return np.log(self.values) + self.exponents * LN_2


def _aligned(one: Wide, other: Wide) -> tuple[Table, Table, Table]:
    """The values of both over an exponent for each entry, and those exponents."""
    own = [np.where(values > 0, np.frexp(values)[1] + np.int64(power), ZERO_EXPONENT) for values, power in (one, other)]
    exponents = np.maximum(*own)
    with np.errstate(under="ignore"):
        first, second = (np.ldexp(values, power - exponents) for values, power in (one, other))
    return first, second, exponents


def _difference(one: Table, other: Table) -> Table:
    """Uses both up."""
    one -= other
    other *= NOISE
    one *= np.abs(one) > other
    return one
