"""Where the sequences start in a table that has a row for each time step."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.tabular import Coded
from bucketwise.errors import QueryError
from bucketwise.formats.cases.columns import named_column


def sequence_column(header: Sequence[object], name: object) -> int:
    return named_column(header, name, "to tell sequences apart")


class SequenceStarts:
    """Reads the column that names each row's sequence, a part at a time."""

    def __init__(self) -> None:
        self._seen: set[object] = set()
        self._latest: object = None

    def read(self, column: Coded, place: Callable[[int], str]) -> Table:
        """Whether each row starts a sequence."""
        names = [name.strip() if isinstance(name, str) else name for name in (*column.values, None)]
        starts = np.ones(len(column.codes), bool)
        starts[1:] = column.codes[1:] != column.codes[:-1]
        for row in np.flatnonzero(starts).tolist():
            name = names[column.codes[row]]
            if name is None or name == "" or name != name:
                raise QueryError(f"{place(row)}: the cell that names this row's sequence is empty")
            if name == self._latest:
                starts[row] = False
            elif name in self._seen:
                raise QueryError(
                    f"{place(row)}: the sequence {str(name)!r} goes on after another. "
                    "Sort the rows by their sequence, and then by time."
                )
            self._seen.add(name)
            self._latest = name
        return starts
