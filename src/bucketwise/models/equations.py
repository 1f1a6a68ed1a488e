"""Tables over intervals, from a formula or a distribution of the parents' numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.labels import labels_of
from bucketwise.algebra.quantities import number_text
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.models.chains import one_hot
from bucketwise.models.structured import check_size, conditional_scope, state_position
from bucketwise.models.validation import states_text

# For each combination of intervals. A distribution is smooth in its parameters, and so needs fewer.
POINTS, POINTS_FOR_DISTRIBUTION = 1200, 240
MOST_ROWS = 1 << 18  # where some parent has intervals
# A formula is also tried this near to each end of every interval, where there are at most so many intervals.
CORNERS, MOST_CORNER_AXES = (1e-6, 1 - 1e-6), 8
NEGLIGIBLE = 1e-9  # a distribution may have this much probability outside the child's states
ROUNDING = 1e-13  # a result this close to an edge or a value, for its size, is taken as that


class _Span(NamedTuple):
    low: float
    high: float


def equation(child: Variable, parents: Iterable[Variable], function: Callable[..., Any]) -> Factor:
    """The table of a quantity that is a formula of its parents, or is drawn from a distribution that they give.

    A parent is taken to lie anywhere in its interval with equal probability, and `function` is evaluated at 1,200
    evenly spread points of each combination of intervals (240 for a distribution). No random numbers are used. An entry
    is then right to about 0.003, and a smaller one may come out as 0. An interval with an infinite edge is taken to be
    as wide as the nearest finite interval, or 1 wide if there is none.

    Args:
        child: A variable with `edges`, or one whose states the function gives exactly.
        parents: Variables with `edges`, with `values`, or with labels that spell numbers. Any other state is passed as
            its label.
        function: From a number for each parent, gives a number, a label of the child, or anything with a `cdf`, such
            as a distribution of SciPy. It runs faster if it also takes arrays.

    Returns:
        A table with the axes `(*parents, child)`.

    Raises:
        ModelError: The function fails or gives NaN, or some probability falls outside the child's states. The message
            names the parents' states. Or there are over 262,144 combinations of intervals.

    >>> a, b = Variable("A", edges=[0, 1, 2]), Variable("B", edges=[0, 1])
    >>> equation(Variable("Sum", edges=[0, 1, 2, 3]), [a, b], lambda a, b: a + b).values.round(3).tolist()
    [[[0.5, 0.5, 0.0]], [[0.0, 0.5, 0.5]]]
    """
    *given, _ = scope = conditional_scope(child, parents)
    count = math.prod(parent.size for parent in given)
    check_size(child, count * child.size)
    if count > MOST_ROWS and any(parent.edges for parent in given):
        raise ModelError(
            f"the equation of {child.name} has {count:,} combinations of its parents' states; the limit is "
            f"{MOST_ROWS:,}. Split it by a variable for an intermediate result",
            variable=child.name,
        )
    cells, meanings, rows = _Cells(child), list(map(_meanings, given)), []
    for row in itertools.product(*(range(parent.size) for parent in given)):
        try:
            with np.errstate(all="ignore"):
                rows.append(_row(function, [own[state] for own, state in zip(meanings, row, strict=True)], cells))
        except (ModelError, ArithmeticError, ValueError) as error:
            where = f", where {states_text(given, row)}" if given else ""
            message = f"the equation of {child.name} fails{where}: {error}"
            raise ModelError(message, variable=child.name, row=row) from error
    return Factor(scope, np.ravel(rows))


def _meanings(variable: Variable) -> Sequence[Any]:
    """For each state, its `_Span` or else what the function receives."""
    if not variable.edges:
        meanings = [label if label.meaning is None else label.meaning for label in labels_of(variable)]
        return [float(meaning) if isinstance(meaning, Fraction) else meaning for meaning in meanings]
    spans = [_Span(*sorted(pair)) for pair in itertools.pairwise(variable.edges)]
    widths = [high - low for low, high in sorted(spans) if 0 < high - low < math.inf] or [1.0]

    def closed(low: float, high: float) -> _Span | float:
        if low == high:
            return low
        if low == -math.inf:
            low = (widths[0] / 2 if high == math.inf else high) - widths[0]
        return _Span(low, low + widths[-1] if high == math.inf else high)

    return [closed(*span) for span in spans]


@lru_cache(maxsize=16)
def _points(dimensions: int, count: int) -> Table:
    """Evenly spread points of the unit cube, a row for each axis. Along every axis they are `count` equal steps.

    Half of them are the ranks of a Kronecker sequence, and the other half their mirror images.
    """
    half, root = count // 2, 2.0
    for _ in range(60):  # to the generalised golden ratio, whose powers make a sequence of low discrepancy
        root = (1 + root) ** (1 / max(dimensions, 2))
    steps = np.append(1 / half, root ** -np.arange(1.0, dimensions))
    ranks = (np.outer(steps, np.arange(half) + 0.5) % 1).argsort(axis=1).argsort(axis=1)
    points = (ranks + 0.25) / half
    return np.hstack([points, 1 - points])


def _row(function: Callable[..., Any], meanings: Sequence[Any], cells: _Cells) -> Table:
    """The child's distribution for one combination of the parents' states."""
    spans = [at for at, meaning in enumerate(meanings) if isinstance(meaning, _Span)]
    if not spans:
        return cells.shares([function(*meanings)]).ravel()

    def arguments(fractions: Iterable[Any]) -> list[Any]:
        found = list(meanings)
        for at, fraction in zip(spans, fractions, strict=True):
            found[at] = meanings[at].low + fraction * (meanings[at].high - meanings[at].low)
        return found

    is_drawn = hasattr(function(*arguments(_points(len(spans), POINTS)[:, 0].tolist())), "cdf")
    points = _points(len(spans), POINTS_FOR_DISTRIBUTION if is_drawn else POINTS)
    if not is_drawn and len(spans) <= MOST_CORNER_AXES:
        # A formula leaves the child's range first at a corner, in a part that can be too small to hold a point.
        cells.shares([function(*arguments(corner)) for corner in itertools.product(CORNERS, repeat=len(spans))])
    # One call with arrays serves if it gives a result for each point, and agrees with calls for two of the points.
    ends = cells.shares([function(*arguments(point)) for point in points.T[[0, -1]].tolist()])
    with suppress(Exception):
        shares = cells.of_arrays(function(*arguments(points)))
        if len(shares) == points.shape[1] and np.allclose(shares[[0, -1]], ends, 1e-9, 0):
            return np.asarray(shares.mean(axis=0))
    return np.asarray(cells.shares([function(*arguments(point)) for point in points.T.tolist()]).mean(axis=0))


class _Cells:
    """The child's edges or values cut the numbers into cells: each of those points, and the open intervals between."""

    def __init__(self, child: Variable) -> None:
        self.child, meanings = child, [label.meaning for label in labels_of(child)]
        numbers = child.edges or [float(meaning) for meaning in meanings if meaning is not None]
        self.cuts = np.unique([number for number in numbers if math.isfinite(number)] or [0.0])
        self.states = np.full(2 * len(self.cuts) + 1, -1)  # of each cell, or -1 if it is outside all states
        if child.edges:
            self.states[0::2] = child.intervals_of(
                [np.nextafter(self.cuts[0], -np.inf), *np.nextafter(self.cuts, np.inf)]
            )
        self.states[1::2] = [
            child.intervals_of(cut) if child.edges else [*child.matching(cut), -1][0] for cut in self.cuts
        ]

    def shares(self, results: Sequence[Any]) -> Table:
        """For each of the function's results, a row with the probability of each state of the child."""
        if all(drawn := [hasattr(result, "cdf") for result in results]):
            return self._drawn(*map(np.vstack, zip(*(self._readings(each, False) for each in results), strict=True)))
        if any(drawn):
            return np.vstack([self.shares([result]) for result in results])
        return self._exact(np.array(results, dtype=object if any(isinstance(each, str) for each in results) else None))

    def of_arrays(self, result: Any) -> Table:
        """The same, from one call with arrays."""
        return self._drawn(*self._readings(result, True)) if hasattr(result, "cdf") else self._exact(result)

    def _exact(self, results: Table) -> Table:
        child = self.child
        if results.ndim != 1 or results.dtype.kind == "c":
            raise ValueError(f"it gives {results.tolist()[0]!r}, which is no real number")
        if (results != results).any():
            raise ValueError("it gives NaN")
        if results.dtype.kind == "f":
            nearest = self.cuts[np.searchsorted(self.cuts[:-1] / 2 + self.cuts[1:] / 2, results)]
            results = np.where(np.abs(results - nearest) <= ROUNDING * np.abs(nearest), nearest, results)
        if child.edges and results.dtype.kind in "fiu" and (states := child.intervals_of(results)).min() >= 0:
            return one_hot(states, child.size)
        known = {result: state_position(child, result) for result in dict.fromkeys(results.tolist())}
        return one_hot([known[result] for result in results.tolist()], child.size)

    def _readings(self, distribution: Any, has_arrays: bool) -> tuple[Table, Table, Table]:
        """The probability up to each cut, at it, and above it, with a row for each point."""

        def at(method: Callable[[Any], Any], numbers: Table) -> Table:
            with suppress(TypeError, ValueError):
                return np.asarray(method(numbers[:, None]), dtype=float).reshape(len(numbers), -1).T
            if has_arrays:
                raise ValueError("the distribution takes no arrays")
            return np.array([[float(method(number)) for number in numbers.tolist()]])

        up_to = at(distribution.cdf, self.cuts)
        if hasattr(distribution, "pmf"):
            atoms = at(distribution.pmf, self.cuts)
        elif hasattr(distribution, "pdf"):
            atoms = np.zeros_like(up_to)
        else:
            atoms = up_to - at(distribution.cdf, np.nextafter(self.cuts, -np.inf))
        # The upper tail keeps its digits only if it is measured from above.
        survival = getattr(distribution, "sf", None) or getattr(distribution, "ccdf", None)
        return up_to, atoms, at(survival, self.cuts) if survival else 1 - up_to

    def _drawn(self, up_to: Table, atoms: Table, above: Table) -> Table:
        ones, masses = np.ones((len(up_to), 1)), np.empty((len(up_to), len(self.states)))
        from_below = np.hstack([up_to - atoms, ones]) - np.hstack([0 * ones, up_to])
        from_above = np.hstack([ones, above]) - np.hstack([above + atoms, 0 * ones])
        masses[:, 0::2], masses[:, 1::2] = np.where(np.hstack([0 * ones, up_to]) > 0.5, from_above, from_below), atoms
        if np.isnan(masses).any():
            raise ValueError("its distribution gives NaN; check the parameters")
        if masses.min() < -NEGLIGIBLE:
            raise ValueError("its cdf does not rise from 0 to 1")
        masses = masses.clip(0)
        if (outside := masses[:, self.states < 0].sum(axis=1).max()) > NEGLIGIBLE:
            raise ValueError(self._outside(outside))
        shares = masses @ one_hot(self.states, self.child.size)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def _outside(self, probability: float) -> str:
        name, edges = self.child.name, self.child.edges
        if not edges:
            return f"a probability of {probability:.3g} falls on no state of {name}; give {name} edges= or more values"
        low, high = map(number_text, sorted((edges[0], edges[-1])))
        return (
            f"a probability of {probability:.3g} falls outside the intervals of {name}, which run from {low} to "
            f"{high}; widen them, or make the outer edges infinite"
        )
