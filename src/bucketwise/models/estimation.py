"""Conditional tables from counts: the M step of EM.

The counts of a table are flat. They follow its entries, or those of its pieces if inference takes it link by link.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.models.chains import Chain, NoisyMax, is_split


def can_be_fitted(table: Factor) -> bool:
    """A rule that is not noisy has no numbers to move."""
    return isinstance(table, NoisyMax) or not isinstance(table, Chain)


def no_counts(table: Factor) -> Table:
    return np.zeros(sum(piece.size for piece in table.pieces) if is_split(table) else table.values.size)


def parameters(table: Factor) -> list[Table]:
    """The arrays whose rows are distributions: the table, or the leak and the effects of a noisy one."""
    return [table.leak, *table.effects] if isinstance(table, NoisyMax) else [table.values]


def with_parameters(table: Factor, weights: Sequence[Table]) -> Factor:
    """The table with each row in proportion to these weights. A row that has none stays as it is."""
    rows = []
    for old, new in zip(parameters(table), weights, strict=True):
        sums = new.sum(axis=-1, keepdims=True)
        rows.append(np.divide(new, sums, out=old.copy(), where=sums > 0))
    if isinstance(table, NoisyMax):
        return NoisyMax(table.variables, rows[1:], rows[0], table.descending)
    return Factor.wrap(table.variables, rows[0])


def parameter_counts(table: Factor, counts: Table) -> list[Table]:
    """How often each parameter is expected to be drawn: its value times the log likelihood's derivative by it."""
    if not isinstance(table, NoisyMax):
        return [counts.reshape(table.values.shape)]
    if not table.is_small:
        parts = np.split(counts, list(accumulate(piece.size for piece in table.pieces[:-1])))
        by_pieces = [_ratio(part, piece.ravel()) for part, piece in zip(parts, table.pieces, strict=True)]
    else:
        by_pieces = _by_pieces(table, _ratio(counts, table.values.ravel()))
    return [own * derivative for own, derivative in zip(parameters(table), table.by_parameters(by_pieces), strict=True)]


def _ratio(counts: Table, entries: Table) -> Table:
    """A derivative from a count. That by an entry of zero is lost, but only parameters of zero depend on it."""
    ratio: Table = np.divide(counts, entries, out=np.zeros(len(counts)), where=entries > 1e-290)
    return ratio


def _by_pieces(chain: NoisyMax, by_entries: Table) -> list[Table]:
    """The chain rule through `Chain.values`, which multiplies the leak by the links from the first to the last."""
    products = [chain.start[None]]
    for link in chain.links[:-1]:
        products.append((products[-1] @ link.reshape(len(link), -1)).reshape(-1, link.shape[2]))
    found, above = [], by_entries
    for link, product in zip(reversed(chain.links), reversed(products), strict=True):
        above = above.reshape(len(product), -1)
        found.append((product.T @ above).ravel())
        above = above @ link.reshape(len(link), -1).T
    return [above.ravel(), *found[::-1]]
