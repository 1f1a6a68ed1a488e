"""An upper bound on a concave function of a long sum, as a chain of small deterministic tables.

The chain reads one variable after another, and knows only between which breakpoints the sum so far lies. More of them
give more states and a tighter bound; an assignment whose own partial sums are breakpoints is bounded exactly.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.models.chains import one_hot

SATURATED = 40.0  # from here on, 1 - exp(-sum) rounds to 1
LEAST_LOG = -600.0  # a smaller logarithm is raised to this, since a bound must not underflow
IMPOSSIBLE = -1e9  # stands for the logarithm of zero
SLACK = 1e-13  # sums that differ only in the order of their terms share a cell
GATHERED = 1 << 16  # terms at a time
FIRST_OFFSETS = 4
# A bound that has been refined this often also gets evenly spaced breakpoints, twice as many after every two more.
EVEN_FROM, MOST_EVEN = 3, 64


class Cells(NamedTuple):
    """The links of a piecewise bound, and the least and the greatest sum that ends in each of its last states."""

    links: list[Table]
    low: Table
    high: Table


@dataclass(frozen=True, eq=False)
class PiecewiseBound:
    """With s = `start` plus a term for each parent, it bounds 1 - exp(-s) if `saturating`, and otherwise exp(s)."""

    parents: list[int]
    sizes: list[int]
    terms: Table  # a row for each parent, padded with its first term; none negative if saturating, else none positive
    start: float
    saturating: bool
    origin: Table | None = None  # the terms of the assignment that `offsets` are measured from
    offsets: tuple[float, ...] = ()  # breakpoints that hold at every parent
    paths: tuple[Table, ...] = ()  # partial sums, each of which is a breakpoint at its own parent
    isolating: bool = False  # whether a breakpoint has a cell to itself, and not only the top of one

    def sums(self, assignments: Table, terms: Table | None = None) -> Table:
        """The sum of each assignment, or that of other `terms` alone."""
        terms, start = (self.terms, self.start) if terms is None else (terms, 0.0)
        rows, step = np.arange(len(self.parents)), max(GATHERED // len(self.parents), 1)
        parts = (assignments[at : at + step, self.parents] for at in range(0, len(assignments), step))
        return np.concatenate([terms[rows, states].sum(axis=1) + start for states in parts])

    def logarithm(self, sums: Table) -> Table:
        with np.errstate(divide="ignore"):
            return np.log(-np.expm1(-sums)) if self.saturating else sums

    def uppers(self, slope: float) -> Table:
        """For each last state, the most that `logarithm(s) - slope * (s - start)` can be."""
        _, low, high = self.cells
        peak = np.clip(math.log1p(1 / slope), low, high) if slope else high
        logarithms = self.logarithm(peak)
        return np.where(
            logarithms > IMPOSSIBLE, np.maximum(logarithms - slope * (peak - self.start), LEAST_LOG), -np.inf
        )

    @cached_property
    def cells(self) -> Cells:
        if self.origin is None:
            ends = (self._partial(terms)[-1:] for terms in (self.terms.min(axis=1), self.terms.max(axis=1)))
            return Cells([], *ends)
        centres = np.column_stack([self._partial(self.origin)[:, None] + self._common, *self.paths])
        margin = SLACK * np.abs(centres)
        breakpoints = np.sort(np.hstack([centres + margin, centres - margin][: 1 + self.isolating])).tolist()
        links, spans = [], [(self.start, self.start)]
        for size, terms, cuts in zip(self.sizes, self.terms.tolist(), breakpoints, strict=True):
            reached: dict[int, tuple[float, float]] = {}
            cells = []
            for least, most in spans:
                for term in terms[:size]:
                    low, high = min(least + term, SATURATED), min(most + term, SATURATED)
                    cells.append(cell := bisect_left(cuts, high))
                    known = reached.get(cell)
                    reached[cell] = (min(low, known[0]), max(high, known[1])) if known else (low, high)
            number = {cell: state for state, cell in enumerate(reached)}
            links.append(one_hot([number[cell] for cell in cells], len(number)).reshape(len(spans), size, -1))
            spans = list(reached.values())
        return Cells(links, *np.array(spans).T)

    @property
    def entries(self) -> int:
        """About how many are in the links, at most."""
        return (len(self._common) + self.isolating * len(self.offsets) + len(self.paths) + 1) ** 2 * sum(self.sizes)

    def refined(self, assignment: Table, origin: Table, isolating: bool) -> PiecewiseBound:
        """The bound that is exact for one more assignment, and for others that differ from `origin` by as much."""
        rows = np.arange(len(self.parents))
        terms, base = self.terms[rows, assignment[self.parents]], self.terms[rows, origin[self.parents]]
        passed = sorted({0.0, *np.cumsum(terms - base).tolist()}, key=abs)
        fresh = [offset for offset in passed if not any(math.isclose(offset, old) for old in self.offsets)]
        offsets = (*self.offsets, *fresh[: max(FIRST_OFFSETS, len(self.offsets))])
        return replace(
            self, origin=base, offsets=offsets, paths=(*self.paths, self._partial(terms)), isolating=isolating
        )

    @cached_property
    def _common(self) -> Table:
        """The breakpoints that hold at every parent.

        A bound that has needed several refinements is converging slowly, so it gets evenly spaced breakpoints too.
        """
        if len(self.paths) < EVEN_FROM:
            return np.array(self.offsets)
        count = int(min(2 ** min(len(self.paths) / 2 + 1, 20), MOST_EVEN))
        return np.append(self.offsets, 1.5 * np.linspace(min(self.offsets), max(self.offsets), count))

    def _partial(self, terms: Table) -> Table:
        return np.cumsum([self.start, *terms])[1:].clip(max=SATURATED)
