"""The loops of estimation: weighted mini-buckets, and sequential Monte Carlo with those as its proposal."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Scopes: TypeAlias = Sequence[Sequence[int]]
_Tables: TypeAlias = Sequence[NDArray[Any]]

MOST_PARTICLES: int
MOST_ANCHORS: int
DISTANCES: int
COOLING_SWEEPS: int

class Tables:
    """A product of tables, with no variable of one state in their scopes. The arrays are not copied."""

    def __init__(self, sizes: Sequence[int], scopes: _Scopes, tables: _Tables, /) -> None: ...

class Layout:
    """The mini-buckets along an order of all the variables: each has at most `most_entries`, or one function."""

    def __init__(self, tables: Tables, order: Sequence[int], most_entries: float, /) -> None: ...
    @property
    def order(self) -> list[int]: ...
    @property
    def most_entries(self) -> float: ...
    @property
    def work(self) -> float:
        """The entries of all mini-buckets."""
    @property
    def entries(self) -> float:
        """Of all messages."""
    @property
    def is_split(self) -> bool: ...

class MiniBuckets:
    """The messages of a layout. There are none before the first `tighten`."""

    def __init__(self, tables: Tables, layout: Layout, /) -> None: ...
    def tighten(self, seconds: float, /) -> bool:
        """Send every message again, for a lower bound. False if the time ran out, which spoils the messages."""
    @property
    def bound(self) -> float:
        """The natural logarithm of an upper bound on the sum."""

class Sampler:
    """Populations of particles, guided by messages that must not be tightened again.

    `scopes` and `tables` are the conditionals of barren variables, parents first. They are drawn last. A proposal that
    was never tightened gives forward sampling, against its order, and its bound then counts as 1.
    """

    def __init__(self, proposal: MiniBuckets, scopes: _Scopes, tables: _Tables, marginals: bool, /) -> None: ...
    def find_anchors(self, particles: int, seed: int, seconds: float, /) -> list[float]:
        """Choose up to MOST_ANCHORS good assignments that lie far apart, by COOLING_SWEEPS of simulated annealing.

        Returns the natural logarithm of each one's weight over the bound, heaviest first.
        """
    def run(
        self, particles: int, sweeps: int, anchor: int, seeds: Sequence[int], threads: int, seconds: float, /
    ) -> NDArray[Any]:
        """A row for each seed, from an independent population: guided if `sweeps` is 0, and otherwise annealed, from
        around that anchor, or from uniform states if it is -1.

        A row holds the natural logarithm of an unbiased estimate of the sum over its bound, or NaN if the time ran
        out; the most that this logarithm fell at one split bucket; for each of MOST_ANCHORS, the share of the weight
        in each of DISTANCES ranges of distance from it; and then the marginals of all variables end to end, if they
        are wanted.
        """
    @property
    def particle_bytes(self) -> int: ...
    @property
    def result_size(self) -> int: ...
    def particle_reads(self, sweeps: int, /) -> float:
        """About how many table entries one particle reads."""
