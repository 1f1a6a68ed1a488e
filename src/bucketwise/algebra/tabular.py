"""Values that read as a table: in a terminal, in a notebook and as a data frame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from bucketwise.algebra.results import Result

MOST_PRINTED_ROWS = 60


class Sheet(NamedTuple):
    """A cell is text, a number or None. `rows` may be lazy, and `length` says how many there are."""

    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]
    length: int
    title: str = ""


class Coded(NamedTuple):
    """A column as its distinct values, and the position of each cell's value among them: -1 for a missing one."""

    values: Sequence[Any] | NDArray[Any]
    codes: NDArray[Any]

    def of(self, rows: slice | NDArray[Any]) -> Coded:
        return Coded(self.values, self.codes[rows])


class Tabular(Result):
    """Gives a class that has a `sheet` its printed forms."""

    __slots__ = ()

    def sheet(self) -> Sheet:
        """The columns and rows that `to_frame` and the printed forms are made from."""
        raise NotImplementedError

    def printed_sheet(self) -> Sheet:
        """The layout for reading, where that differs from the one for a data frame."""
        return self.sheet()

    def __repr__(self) -> str:
        from bucketwise.display.tables import as_text

        return as_text(self.printed_sheet(), MOST_PRINTED_ROWS)

    def _repr_html_(self) -> str:
        from bucketwise.display.tables import as_html

        return as_html(self.printed_sheet(), MOST_PRINTED_ROWS)

    def to_frame(self, library: str = "pandas") -> Any:
        """All rows as a data frame of "pandas", "polars" or "pyarrow"."""
        from bucketwise.display.tables import as_frame

        return as_frame(self.sheet(), self._columns(), library)

    def _columns(self) -> list[NDArray[Any] | Coded] | None:
        """The cells of `sheet` by column, in a class that can have very many rows."""
        return None


def assignment_sheet(assignment: Mapping[str, str], title: str = "") -> Sheet:
    return Sheet(["variable", "state"], assignment.items(), len(assignment), title)
