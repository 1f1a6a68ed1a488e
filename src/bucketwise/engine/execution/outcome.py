"""What a run gives, and how the outcomes of slices and of separate parts merge."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import LN_2, Scaled
from bucketwise.algebra.wide import Wide

NOTHING = np.zeros(0)


class Outcome:
    """The answer to a question, by number and in the model's own states. Only `value` is set where it is zero.

    `value` is a `Scaled` for weights, an `int` for integers and a `float` for scores.
    """

    table: Table = NOTHING  # over the kept variables; it sums to 1
    marginals: Table = NOTHING  # of the question's unobserved variables, end to end
    with_observed = False  # whether `marginals` has the observed variables too, which saves a small query time
    derivatives = Wide(NOTHING, 0)  # by the question's tables, end to end; set also where the value is zero
    lacks_zeros = False  # whether the derivatives by entries of 0, and by tables of only 0 and 1, are left at zero
    solutions: Iterable[list[int]] = ()  # where a search lists them: a state for each variable
    assignments: Table = NOTHING  # a row of states for each of the best; only the outer variables' are valid
    gaps: list[float] | None = None  # the natural logarithm of each one's value over the first's, or the score less it
    draws: Table = NOTHING  # a column of states for each; observed and barren variables' are not valid
    gumbels: Table = NOTHING  # for each draw from a slice: the logarithm of the slice's value, plus Gumbel noise

    def __init__(self, value: Any) -> None:
        self.value = value

    @property
    def possible(self) -> bool:
        return self.value > -math.inf if isinstance(self.value, float) else bool(self.value)

    @property
    def log(self) -> float:
        """The natural logarithm of a weight, or a score as it is."""
        return self.value.log if isinstance(self.value, Scaled) else float(self.value)


def added(one: Outcome, other: Outcome) -> Outcome:
    """The outcome of the sum of two slices, which it uses up."""
    if one.derivatives.values.size:
        one.derivatives = other.derivatives = one.derivatives.plus(other.derivatives)
        one.lacks_zeros = other.lacks_zeros = one.lacks_zeros or other.lacks_zeros
    if not (one.possible and other.possible):
        return one if one.possible else other
    if isinstance(one.value, int):
        return Outcome(one.value + other.value)
    total = one.value.plus(other.value)
    share, other_share = one.value.over(total), other.value.over(total)
    one.value = total
    for mine, theirs in ((one.table, other.table), (one.marginals, other.marginals)):
        if mine.size:
            mine *= share
            mine += np.multiply(theirs, other_share, out=theirs)
    if one.gumbels.size:
        # The largest of them falls to each slice in proportion to its value, in whatever order slices merge.
        np.copyto(one.draws, other.draws, where=other.gumbels > one.gumbels)
        np.maximum(one.gumbels, other.gumbels, out=one.gumbels)
    return one


def multiplied(one: Outcome, other: Outcome, count: int) -> Outcome:
    """The outcome of two parts that share no variable, with the `count` best assignments. Only `one` has a table."""
    if isinstance(one.value, Scaled):
        product = Outcome(one.value.times(other.value))
    else:
        product = Outcome(one.value * other.value if isinstance(one.value, int) else one.value + other.value)
    if one.derivatives.values.size:
        product.derivatives = _times(one.derivatives, other.value).plus(_times(other.derivatives, one.value))
    if not product.possible:
        return product
    # Each part leaves the other's marginals at 0, and its states at -1.
    product.table, product.marginals = one.table, np.maximum(one.marginals, other.marginals)
    product.draws = np.maximum(one.draws, other.draws)
    if one.gaps and other.gaps:
        # A pair of ranks (i, j) has (i + 1)(j + 1) - 1 pairs that are no worse.
        mine, theirs = one.gaps, other.gaps
        pairs = [(mine[i] + theirs[j], i, j) for i in range(len(mine)) for j in range(len(theirs))[: count // (i + 1)]]
        gaps, first, second = map(list, zip(*sorted(pairs, key=lambda pair: -pair[0])[:count], strict=True))
        product.assignments, product.gaps = np.maximum(one.assignments[first], other.assignments[second]), gaps
    return product


def _times(numbers: Wide, factor: Scaled) -> Wide:
    return Wide(numbers.values * factor.mantissa, numbers.exponents + (int(factor.exponent) if factor else 0))


def better(one: Outcome, other: Outcome, count: int) -> Outcome:
    """The outcome of the maximum of two slices, with the `count` best of their assignments. Ties go to the first."""
    first, second = (other, one) if other.value > one.value else (one, other)
    if count <= 1 or not second.possible:
        return first
    behind = log_ratio(second.value, first.value)
    gaps = [*(first.gaps or ()), *(behind + gap for gap in second.gaps or ())]
    chosen = sorted(range(len(gaps)), key=lambda at: -gaps[at])[:count]
    first.assignments = np.concatenate([first.assignments, second.assignments])[chosen]
    first.gaps = [gaps[at] for at in chosen]
    return first


def log_ratio(value: Scaled | float, to: Scaled | float) -> float:
    if isinstance(value, Scaled) and isinstance(to, Scaled):
        return math.log(value.mantissa / to.mantissa) + (value.exponent - to.exponent) * LN_2
    return float(value) - float(to)
