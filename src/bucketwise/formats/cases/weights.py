"""The column that says how many cases each row stands for."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import folded
from bucketwise.algebra.quantities import as_number
from bucketwise.algebra.tabular import Coded
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import cell_number
from bucketwise.formats.cases.columns import named_column, run_together
from bucketwise.formats.source import shown

NETICA, HUGIN = "numcases", "#"
AMBIGUOUS = ("count", "freq")  # pandas and R give these names to counts of cases, but they may be ordinary data


class Weights:
    """Finds and reads the column of weights. If the user names none, Netica's and Hugin's own columns count.

    `position` and `name` are None where each row is one case.
    """

    def __init__(
        self, header: Sequence[object], name: object, taken: Collection[int], decimal_commas: bool, is_hugin: bool
    ) -> None:
        names = [str(each) for each in header]
        free = {run_together(each): at for at, each in enumerate(names) if at not in taken}
        self.position = free.get(NETICA, 0 if free.get(HUGIN) == 0 else None)
        self.decimal_commas, self.may_number_rows = decimal_commas, False
        if name is not None:
            self.position = named_column(header, name, "of weights")
            if self.position in taken:
                raise QueryError(f"the column {names[self.position]!r} has another use, so it cannot hold the weights")
        elif self.position is not None:
            self.may_number_rows = folded(names[self.position]) == HUGIN and not is_hugin
        elif suspects := [names[free[word]] for word in AMBIGUOUS if word in free]:
            raise _ambiguous(suspects[0])
        self.name = None if self.position is None else names[self.position]

    def read(self, column: Coded, place: Callable[[int], str]) -> Table:
        weights: Table = np.array([*map(self._number, column.values), math.nan])[column.codes]
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
            cell = "" if column.codes[row] < 0 else str(column.values[column.codes[row]]).strip()
            raise QueryError(
                f"{place(row)}: the weight is {shown(cell) if cell else 'empty'}; it must be a finite number that is "
                "not negative, written without a mark for thousands"
            )
        if self.may_number_rows and len(weights) > 2 and weights[0] in (0, 1) and (np.diff(weights) == 1).all():
            raise _ambiguous(HUGIN)
        self.may_number_rows = False
        return weights

    def _number(self, value: object) -> float:
        if isinstance(value, str):
            number: float | Decimal | None = cell_number(value, self.decimal_commas)
        else:
            number = as_number(int(value) if isinstance(value, bool) else value)
        return math.nan if number is None else float(number)


def _ambiguous(name: str) -> QueryError:
    return QueryError(
        f"the column {name!r} may say how many cases each row stands for. If it does, give weights={name!r} "
        f"(--weights {name!r}); if not, give ignore={name!r} (--ignore {name!r})"
    )
