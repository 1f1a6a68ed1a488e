"""The loops over the words of a file. Apart from CSV a text is ASCII, and a place in it is an offset."""

from collections.abc import Sequence

from bucketwise.algebra.factors import Table

def numbers(text: str, start: int, whole: bool, /) -> tuple[Table, Table]:
    """The numbers from `start` on, and a row for each other word: its position among them, its place and its end.

    With `whole`, only whole numbers of up to 15 digits count, and each other word is NaN. Otherwise the numbers are
    those of Python's `float`, but for any that it would round to 0, and they stop at the first other word.
    """

def counted_lists(values: Table, start: int, count: int, /) -> Table:
    """Where each of `count` lists starts with its length, and where the last ends. It stops at a wrong length."""

def clauses(text: str, weighted: bool, most: int, /) -> tuple[Table, Table, Table, Table, Table, int, int, bool]:
    """The clauses of a DIMACS file, as the fields of `formats.cnf.Scanned`. A literal is at most `most` in size."""

def csv_rows(
    text: str, separator: str, is_padded: bool, width: int, is_last: bool, /
) -> tuple[list[tuple[list[str], Table]], Table, Table, str, str]:
    """The `columns`, `counts`, `lines`, `rest` and `fault` of native/reading/csv.hpp. A column is (values, codes)."""

def joined_rows(cells: Sequence[Sequence[str]], codes: Table, separator: str, line_end: str, /) -> str:
    """A line for each row, with `cells[column][codes[column, row]]` in each column. A code of -1 is an empty cell."""
