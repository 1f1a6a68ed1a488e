"""The graph loops of ordering. An order lists the variables to be eliminated, first eliminated first."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias

# An order, its induced width, the entries of all its buckets, and the entries of its largest message.
_Measured: TypeAlias = tuple[list[int], int, float, float]
_Report: TypeAlias = Callable[[list[int]], float]

ABSENT: int
KEPT: int

class Graph:
    """The primal graph of some scopes.

    `levels` gives each variable's block, and block 0 is eliminated first. A variable at the level ABSENT is left out
    of every scope. One at the level KEPT counts in buckets, but no order lists it.
    """

    def __init__(self, sizes: Sequence[int], scopes: Sequence[Sequence[int]], levels: Sequence[int]) -> None: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def eliminated(self) -> int:
        """How many variables an order lists."""
    @property
    def edge_count(self) -> int: ...
    def edges(self) -> list[tuple[int, int]]:
        """Each edge once, with its lower number first."""

class Reduction:
    @property
    def first(self) -> list[int]:
        """The variables that went, in order."""
    @property
    def graph(self) -> Graph:
        """What is left, renumbered."""
    @property
    def vertices(self) -> list[int]:
        """The original number of each variable of `graph`."""

class Score(Enum):
    WIDTH = 0
    INDUCED_WIDTH = 1
    FILL = 2
    CARDINALITY = 3
    DISTANCE = 4

def measure(graph: Graph, order: Sequence[int], /) -> _Measured: ...
def width(graph: Graph, order: Sequence[int], /) -> int:
    """The most neighbours that any variable has later in the order, before any edge is filled in."""

def postorder(graph: Graph, order: Sequence[int], /) -> list[int]:
    """An order with the same elimination tree, in which each subtree is one run and the larger ones come first."""

def is_narrow(graph: Graph, most_work: float, /) -> bool:
    """Whether the quickest greedy order has no more work than this. It gives up as soon as it has."""

def greedy(graph: Graph, score: Score, weighted: bool, seed: int, most_steps: float, seconds: float, /) -> _Measured:
    """A greedy order. A seed other than 0 perturbs the scores.

    After `most_steps` through long lists of neighbours, it stops filling in edges. After `seconds`, the remaining
    variables follow in the order of their last scores.
    """

def anneal(
    graph: Graph, order: Sequence[int], by_width: bool, temperature: float, sweeps: int, seed: int, seconds: float, /
) -> _Measured:
    """An order no worse than `order`, by simulated annealing from `temperature` (in bits), hurried to end in time."""

def search(
    graph: Graph, start: Sequence[int], by_width: bool, work: float, seconds: float, threads: int, report: _Report, /
) -> float:
    """Improve `start` until each thread has spent `work`, `seconds` have passed, or the order has stopped improving.

    Work is counted, in the seconds of `cost_model.py`, so the result repeats unless `seconds` run out.
    `report` gets each better order, in the calling thread. It returns the new `work`. The result is
    the work that one thread has spent.
    """

def pass_seconds(graph: Graph, /) -> float:
    """About what one greedy pass over the graph takes."""

def reduce(graph: Graph, most_degree: int, most_entries: float, /) -> Reduction:
    """Eliminate the first block's simplicial variables, and its almost simplicial ones within the two limits."""

def lower_bound(graph: Graph, most_steps: float, /) -> int:
    """An induced width that no order can beat, in a graph where no variable is kept."""
