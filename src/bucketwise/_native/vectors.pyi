"""Pruning the alpha vectors of a process with hidden states."""

from bucketwise.algebra.factors import Table

class Pruner:
    """Finds the rows of `vectors` that are the best at some belief. native/vectors/pruner.hpp has the method."""

    def __init__(self, vectors: Table, tolerance: float, stake: float, /) -> None: ...
    def advance(self, operations: float, /) -> float:
        """Go on for about this many operations, and return how many it took."""
    @property
    def is_done(self) -> bool: ...
    @property
    def kept(self) -> list[int]:
        """The numbers of the rows that stay, once it is done."""
