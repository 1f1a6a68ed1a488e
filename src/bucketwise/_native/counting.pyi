"""Weighted formulas: three ways to count them, and listing and sampling their solutions."""

from collections.abc import Sequence

from bucketwise.algebra.factors import Table
from bucketwise.engine.parameters import Parameters

class Wish:
    """What is wanted of a sum. With `is_whole`, the tables hold whole numbers below 2^53 and the sum is exact."""

    def __init__(self, is_whole: bool, draws: int, seed: int) -> None: ...
    @property
    def is_whole(self) -> bool: ...

class Answer:
    @property
    def weight(self) -> tuple[float, int]:
        """A mantissa, and its power of two."""
    @property
    def integer(self) -> int: ...
    @property
    def chances(self) -> tuple[Table, Table]:
        """The probability of each entry of the asked tables, end to end: mantissas, and their powers of two."""
    def take_states(self) -> Table:
        """A row for each draw or solution. Call it once."""
    @property
    def is_exact(self) -> bool:
        """False for an estimate, and for a list that may go on."""
    @property
    def eliminations(self) -> int:
        """How many components the kernels counted."""

class Counter:
    """The sum of the product of some tables, where some clauses hold. It copies both.

    `literals` and `starts` are the arrays of normalised clauses, as in `models/clauses.py`.

    Assignments that differ only in the `hidden` variables count as one; a table over any of those holds only 0 and 1.
    `asked` lists tables in rising order, and `memory` is in bytes.

    Call a method that gives an `Answer` on a thread of its own, between `begin` and `end`. It works only during
    `run_until`, and gives None if it is cancelled or runs out of memory.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        hidden: Sequence[int],
        scopes: Sequence[Sequence[int]],
        tables: Sequence[Table],
        literals: Table,
        starts: Table,
        asked: Sequence[int],
        memory: float,
        threads: int,
        parameters: Parameters,
    ) -> None: ...
    def search(self, wish: Wish, /) -> Answer | None:
        """Call it once, and no other method."""
    def compile(self, wish: Wish, /) -> Answer | None:
        """The same by a decision diagram. It also gives None where the formula does not suit one."""
    def enumerate(self, wish: Wish, /) -> Answer | None:
        """The same by forward checking. None unless the formula stands for constraints between pairs."""
    def list(self, most: int, work: float, /) -> Answer | None:
        """The next solutions: at most so many, and no more once it has one and has spent so much work."""
    def sample(self, population: int, is_shuffled: bool, seed: int) -> Answer | None:
        """One unbiased estimate of the sum, by stochastic enumeration along a decomposition or in a shuffled order."""
    def run_until(self, work: float, seconds: float, /) -> bool:
        """Let it go on until `spent` reaches `work`, or until `end` is called. False if `seconds` pass first."""
    def begin(self) -> None: ...
    def end(self) -> None: ...
    def cancel(self) -> None: ...
    @property
    def spent(self) -> float:
        """Counted work, in the seconds of `cost_model.py`."""
    @property
    def log_bounds(self) -> tuple[float, float]:
        """Natural logarithms of bounds on the sum, from what has been counted so far."""
    @property
    def is_fault_tree(self) -> bool:
        """Whether `compile` has found gates over weighted events, and little else."""
    @property
    def progress(self) -> float:
        """How much of its tree `enumerate` has been through. For `compile`, 1 once the diagram is built."""
    @property
    def pivots(self) -> Sequence[int]:
        """The variables on which the search branches first. Empty until it has begun."""
