"""Many short lists in two arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table


@dataclass(frozen=True, eq=False)
class Ragged:
    """List i is `items[starts[i] : starts[i + 1]]`.

    >>> Ragged.of([(4, 5), (), (6,)]).taken([2, 0]).tuples()
    [(6,), (4, 5)]
    """

    items: Table
    starts: Table

    @staticmethod
    def of(lists: Sequence[Sequence[int]]) -> Ragged:
        return Ragged.cut(np.fromiter(chain.from_iterable(lists), np.int32), np.fromiter(map(len, lists), np.int64))

    @staticmethod
    def cut(items: Table, lengths: Table) -> Ragged:
        return Ragged(items, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @staticmethod
    def gathered(source: Table, firsts: Table, lengths: Table) -> Ragged:
        """List i has `lengths[i]` entries of `source` from `firsts[i]` on."""
        starts = Ragged.cut(source, lengths).starts
        return Ragged(source[np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])], starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> Table:
        return self.items[self.starts[number] : self.starts[number + 1]]

    @property
    def lengths(self) -> Table:
        return np.diff(self.starts)

    @property
    def owners(self) -> Table:
        """For each item, the number of its list."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def places(self) -> Table:
        """For each item, its position in its list."""
        return np.asarray(np.arange(self.starts[-1]) - np.repeat(self.starts[:-1], self.lengths))

    def with_items(self, items: Table) -> Ragged:
        return Ragged(items, self.starts)

    def taken(self, lists: Any) -> Ragged:
        """Some of the lists, by their numbers or by a mask."""
        return Ragged.gathered(self.items, self.starts[:-1][lists], self.lengths[lists])

    def sums(self) -> Table:
        """Of each list of integers. They wrap around at 64 bits."""
        totals = np.concatenate([[0], np.cumsum(self.items, dtype=np.int64)])
        return np.diff(totals[self.starts])

    def tuples(self) -> list[tuple[Any, ...]]:
        items = tuple(self.items.tolist())
        return [items[start:end] for start, end in pairwise(self.starts.tolist())]
