"""Running one program over the rows of a table of cases."""

from collections.abc import Sequence

from bucketwise.algebra.factors import Table

class Feed:
    """What `Run.execute` takes to run its program many times in one call."""

class Rows(Feed):
    """`cells[i, row]` is the state of `variables[i]`, or -1 for a gap. A block has as many rows as `row` has states.

    native/batches/rows.hpp says how each table is loaded. The `read_` methods name arrays for the run to fill. In
    those, the row is the last axis.
    """

    def __init__(self, row: int, variables: Sequence[int], cells: Table, /) -> None: ...
    def receive(self, source: int, tables: Table, which: Table, /) -> None:
        """Give each row `tables[which[row]]` in place of a source. A negative entry is a logarithm."""
    def send(self, tables: Table, which: Table, best: Sequence[int] | None) -> None:
        """Write each row's value, scaled to sum to 1, to `tables[which[row]]`, where later rows can receive it.

        With `best`, write a table over those variables that is 1 at their best states. That needs `read_best`.
        """
    def read_log10(self, out: Table) -> None: ...
    def read_marginals(self, out: Table, places: Sequence[int]) -> None:
        """The outputs after the value, each scaled to sum to 1. Their states in turn go to `out[place]`."""
    def read_counts(self, out: Table, tables: Sequence[tuple[int, int, int]], weights: Table) -> None:
        """Expected counts, summed over the rows. Each table is (source, its derivative's output, start in `out`)."""
    def read_best(self, out: Table, variables: Sequence[int]) -> None:
        """The best state of each variable, or -1 if no traced step eliminates it."""
