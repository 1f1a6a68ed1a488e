"""The searches for best assignments: native/search/."""

from collections.abc import Sequence
from enum import Enum

from bucketwise.algebra.factors import Table
from bucketwise.engine.parameters import Parameters

class DualDecomposition:
    """An upper bound on the logarithm of the largest product of some tables, and the states that it rules out."""

    def __init__(
        self, sizes: Sequence[int], scopes: Sequence[Sequence[int]], tables: Sequence[Table], scores: bool, /
    ) -> None: ...
    def copy(self) -> DualDecomposition: ...
    def assign(self, variable: int, state: int, /) -> None: ...
    def sweep(self, incumbent: float, /) -> int:
        """Tighten the bound. States that cannot reach `incumbent`, or that zeros rule out, die: it returns how many."""

    def live(self, variable: int, /) -> list[int]: ...
    @property
    def bound(self) -> float:
        """Minus infinity if nothing reaches the incumbent."""

class Method(Enum):
    BRANCH_AND_BOUND = ...
    AND_OR = ...
    CORES = ...
    PACKING = ...
    QUADRATIC = ...

class Maximizer:
    """An exact search that can be stopped and resumed. Values are natural logarithms, or scores."""

    def __init__(
        self,
        sizes: Sequence[int],
        scopes: Sequence[Sequence[int]],
        tables: Sequence[Table],
        summed: Sequence[int],
        assigned: Sequence[tuple[int, int]],
        scores: bool,
        noisy: Sequence[tuple[Sequence[int], Table, float, int, Sequence[int]]],
        summed_first: Sequence[int],
        wanted: int,
        to_beat: float,
        threads: int,
        memory: float,
        seconds: float,
        parameters: Parameters,
    ) -> None:
        """Reads the tables, and finds a first bound. That is cut short after `seconds`, as far as it can be.

        Args:
            summed: The variables that are summed out before the others are maximised.
            assigned: Variables, each with its state.
            scores: Whether the tables add. Otherwise they multiply.
            noisy: More functions, each a `NoisyOr` of `engine/problems/noisy_max.py`.
            summed_first: Summed variables, in no noisy-OR, to eliminate in this order before the search begins.
            wanted: How many of the best assignments to find.
            to_beat: Only assignments above this value count.
        """

    def improve(self, work: float, seconds: float, method: Method = ...) -> float:
        """Searches without the GIL, until a thread has done this counted work. It returns the most that any did.

        The first thread uses `method`, and the others branch and bound.
        """

    def offer(self, states: Sequence[int], seconds: float, /) -> None:
        """Takes what is better in an assignment from elsewhere. An assigned variable has the state 0."""

    def setup_work(self, method: Method, /) -> float:
        """A forecast of the method's first step, or infinity while the method does not suit the problem."""

    def promise(self, method: Method, /) -> float:
        """The share of the work that the method deserves so far, which is 0 once it can do no more."""

    def best(self) -> list[tuple[float, list[int]]]:
        """The incumbents' values and states, best first. A summed variable's state means nothing."""

    def domains(self) -> list[list[int]]:
        """For each maximised variable, the states that the incumbents have or that something better may have.

        An assigned variable has the one state 0. The list is empty if there is no assignment.
        """

    @property
    def is_solved(self) -> bool: ...
    @property
    def upper(self) -> float:
        """No assignment is above this, rounding included."""

    @property
    def rounding(self) -> float:
        """Values this close to the best count as tied with it."""

    @property
    def pivot(self) -> int:
        """A good variable to divide the search on, or -1."""

    @property
    def work(self) -> float:
        """That of the first thread so far, with reading the tables."""
