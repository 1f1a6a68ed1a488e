"""How far a numeric variable spreads under a distribution. An interval's probability lies evenly across it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real

from bucketwise.algebra.variables import Variable
from bucketwise.errors import QueryError

ROUNDING = 1e-12  # of a cumulative probability, relative to it


def standard_deviation(variable: Variable, weights: Sequence[float]) -> float:
    spans = variable.spans("standard deviation")
    mean, terms = variable.mean(weights), []
    for (low, high), weight in zip(spans, weights, strict=True):
        if weight:
            terms += [math.sqrt(weight) * (low / 2 + high / 2 - mean), math.sqrt(weight / 3) * (high / 2 - low / 2)]
    return math.hypot(*terms)


def quantile(variable: Variable, weights: Sequence[float], share: float) -> float:
    if not (isinstance(share, Real) and 0 <= share <= 1):
        raise QueryError(f"a quantile is asked for by a probability from 0 to 1, not {share!r}")
    states = sorted((*span, weight) for span, weight in zip(variable.spans("quantile"), weights, strict=True) if weight)
    if share == 1:
        return float(states[-1][1])
    left = float(share)
    for number, (low, high, weight) in enumerate(states, 1):
        if left > weight + ROUNDING * share and number < len(states):
            left -= weight
        elif low == high or left == 0:
            return float(low)
        elif left >= weight - ROUNDING * share:
            return float(high)
        elif math.isfinite(high - low):
            return low + (high - low) * left / weight
        else:
            break
    raise QueryError(f"the {share:g} quantile of {variable.name} lies in an interval that reaches infinity")
