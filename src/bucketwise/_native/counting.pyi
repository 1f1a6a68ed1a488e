"""A weighted model counter: search with propagation, clause learning and a cache of components."""

from collections.abc import Sequence
from enum import Enum

from bucketwise.algebra.factors import Table
from bucketwise.engine.parameters import Parameters

class Goal(Enum):
    WEIGHT = ...  # the sum, to rounding, and marginals
    INTEGER = ...  # the sum of tables of whole numbers below 2^53, exactly
    SOLUTION = ...  # an assignment that no table forbids

class Answer:
    @property
    def weight(self) -> tuple[float, int]:
        """A mantissa, and its power of two."""
    @property
    def integer(self) -> bytes:
        """Least significant first. For `Goal.SOLUTION`, it is 1 if there is one."""
    @property
    def marginals(self) -> list[float]:
        """Of the asked variables, end to end. Empty where the sum is zero."""
    @property
    def states(self) -> list[int]:
        """The solution, by variable."""
    @property
    def decisions(self) -> int:
        """How many components were branched on."""
    @property
    def eliminations(self) -> int:
        """How many components the kernels counted."""

class Counter:
    """The sum of the product of some tables, where some clauses hold. It copies both.

    `literals` and `starts` are the arrays of normalised clauses, as in `models/clauses.py`.

    Assignments that differ only in the `hidden` variables count as one; a table over any of those holds only 0 and 1.
    `memory` is in bytes.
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
        goal: Goal,
        memory: float,
        threads: int,
        parameters: Parameters,
    ) -> None: ...
    def run(self) -> Answer | None:
        """Call it once, on a thread of its own. It works only during `run_until`, and gives None if it is cancelled."""
    def run_until(self, work: float, seconds: float, /) -> bool:
        """Let `run` go on until `spent` reaches `work`, or until `end` is called. False if `seconds` pass first."""
    def end(self) -> None: ...
    def cancel(self) -> None: ...
    @property
    def spent(self) -> float:
        """Counted work, in the seconds of `cost_model.py`."""
    @property
    def log_bounds(self) -> tuple[float, float]:
        """Natural logarithms of what has been counted so far, and of the sum if each entry were its table's largest."""
