"""Where the nodes of a graph go when its author has placed them.

Positions are centres, as rows (x, y) with y growing downward. Sizes are rows (width, height) that include the gaps.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table

LEAST_PLACED = 0.75  # the share of the nodes that an author must have placed for the layout to count
SEPARATED = 0.7  # the share of the nodes that stretching alone keeps clear of all others; the rest are nudged
STRETCHES = (0.7, 0.85, 1.0, 1.2, 1.4)  # of x against y
NUDGE_STEP, NUDGE_STEPS = 10, 40


class Placement(NamedTuple):
    centres: Table
    scale: tuple[float, float] = (1.0, 1.0)  # from the file's coordinates


def as_authored(positions: Sequence[tuple[float, float] | None], sizes: Table) -> Placement | None:
    """The author's arrangement, stretched and nudged until nodes of these sizes do not overlap.

    Nodes without a position go in rows beneath. It is None where too few have one, or too many share one.

    >>> as_authored([(0, 0), (10, 0), (20, 0)], np.full((3, 2), 50.0)).centres[:, 0].round().tolist()
    [0.0, 50.0, 100.0]
    """
    placed = np.array([position is not None for position in positions])
    if len(positions) < 2 or placed.mean() < LEAST_PLACED:
        return None
    given = np.array([position for position in positions if position is not None], dtype=float)
    if (scale := _least_scale(given, sizes[placed])) is None:
        return None
    centres = np.zeros_like(sizes)
    centres[placed] = given * scale
    (left, _), (right, bottom), (width, height) = centres[placed].min(0), centres[placed].max(0), sizes.max(0)
    rows, columns = np.divmod(np.arange(np.count_nonzero(~placed)), 1 + (right - left) // width)
    centres[~placed] = np.column_stack([left + columns * width, bottom + (1 + rows) * height])
    return Placement(centres, scale) if _nudge(centres, sizes) else None


def _least_scale(centres: Table, sizes: Table) -> tuple[float, float] | None:
    with np.errstate(divide="ignore", over="ignore"):
        across, down = ((s[:, None] + s) / 2 / np.abs(c[:, None] - c) for c, s in zip(centres.T, sizes.T, strict=True))
    np.fill_diagonal(across, 0)
    scales = []
    for stretch in STRETCHES:
        needed = np.sort(np.minimum(across / stretch, down).max(axis=1))
        scale = float(needed[int(SEPARATED * len(needed))])
        scales.append((scale * stretch, scale))
    # The smallest picture wins, but it takes a clear gain to distort the author's.
    best = min(scales, key=lambda scale: max(scale) * math.sqrt(scale[0] * scale[1]))
    return best if 0 < best[0] < math.inf else None


def _nudge(centres: Table, sizes: Table) -> bool:
    """Move each node that overlaps an earlier one to the nearest free place. False if there is none within reach."""
    steps = np.arange(-NUDGE_STEPS, NUDGE_STEPS + 1) * NUDGE_STEP
    moves = np.array(np.meshgrid(steps, steps)).reshape(2, -1).T
    moves = moves[np.hypot(*moves.T).argsort(kind="stable")]
    # The large ones stay, since they would have to move furthest.
    order = (-sizes[:, 1]).argsort(kind="stable")
    for count, node in enumerate(order):
        apart, needed = centres[order[:count]] - centres[node], (sizes[order[:count]] + sizes[node]) / 2 - 1e-6
        if (np.abs(apart) < needed).all(axis=1).any():
            near = (np.abs(apart) < needed + steps[-1]).all(axis=1)
            blocked = (np.abs(apart[near] - moves[:, None]) < needed[near]).all(axis=2).any(axis=1)
            if blocked.all():
                return False
            centres[node] += moves[blocked.argmin()]
    return True
