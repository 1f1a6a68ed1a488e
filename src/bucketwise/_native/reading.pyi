"""The loops over the words of a file. A text is ASCII, and a place in it is an offset."""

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
