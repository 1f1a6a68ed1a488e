"""The native executor."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Protocol

from bucketwise._native.batches import Feed
from bucketwise._native.planning import Program, Sources
from bucketwise.algebra.factors import Table

class Domain(Enum):
    """How a run stores its numbers."""

    LINEAR = 0  # scaled by powers of two; signed numbers work too
    LOGARITHMIC = 1  # as the natural logarithms of the sources
    ADDITIVE = 2  # the sources are logarithms already; integers stay exact below 2^53
    MODULAR = 3  # the sources are integers, taken modulo a prime from 2^10 to 2^22

OVERREAD_BYTES: int
"""How far past the end of an arena the kernels may read."""

def require_room_for_thread() -> None:
    """Raises `MemoryError` if a cap on the address space leaves no room. Starting a thread could then abort."""

def allocate_exception_state() -> None:
    """For a new thread to call first. The C library would otherwise abort if it lacked the memory for that later."""

def instructions() -> str:
    """The vector instructions in use: "avx512", "avx2" or "portable"."""

class Launcher(Protocol):
    def launch(self, domain: Domain, modulus: float, stretch: int, /) -> None:
        """Start a stretch of the program on the GPU, with its copies to and fro."""
    def wait(self) -> None:
        """Return when all that was started has ended."""

class Run:
    """The arena of a program, and after `execute` its results. One thread at a time may use it."""

    def __init__(self, program: Program, arena: Table = ...) -> None:
        """A program that uses a GPU needs an `arena` that the GPU can copy from and to."""
    def execute(
        self,
        tables: Sources,
        more_tables: Sequence[Table],
        states: dict[int, int],
        domain: Domain,
        threads: int = 1,
        progress: Callable[[float], None] | None = None,
        modulus: float = 0,
        feed: Feed | None = None,
        again: bool = False,
        device: Launcher | None = None,
        masks: bool = False,
        wanted: int = -1,
    ) -> bool:
        """Run without the GIL. False if a number left the range of the linear domain, which voids the results.

        The two lists of tables are numbered as one. `states` adds to those of earlier calls. A `feed` has the program
        run once for each of its blocks of rows. `again` skips the steps that all slices share. A program with steps on
        a GPU needs a `device`. With `masks`, the program assigns no variable, and `states` alone are observed. If an
        output is `wanted`, only it and the first are computed.
        """
    @property
    def domain(self) -> Domain: ...
    @property
    def timings(self) -> list[tuple[int, float]]:
        """The number and the seconds of each large step of the last call."""
    def table(self, slot: int, /) -> tuple[Table, float]:
        """A view of an output, and its shift: a power of two to multiply by, or a number to add to logarithms."""
    def number(self, output: int, /) -> tuple[float, float]:
        """The same for an output without axes, by its position among the outputs."""
    def distributions(self, first: int, last: int, out: Table, places: Table) -> None:
        """Write a range of the outputs, each scaled to sum to 1, to these places of `out`."""
    def derivatives(
        self,
        first: int,
        tables: Sources,
        more_tables: Sequence[Table],
        wanted: Sequence[int],
        computed: Sequence[int],
        /,
    ) -> tuple[Table, int | Table]:
        """The derivatives by the `wanted` tables end to end, and a power of two for all or for each.

        The outputs from `first` on are those of `computed`, a subsequence of `wanted`. The others are zero.
        """
    def best(self, count: int, progress: Callable[[float], None] | None = None) -> tuple[Table, list[float]]:
        """The best assignments, a row each, and the natural logarithm of each one's value over that of the first."""
    def draw(self, count: int, seed: int, progress: Callable[[float], None] | None = None) -> Table:
        """Assignments drawn in proportion to their value, a column each."""

class Enumeration:
    """Every assignment of a finished run's traced variables whose value is not zero. The run's own must not be."""

    def __init__(self, run: Run, /) -> None: ...
    def take(self, count: int, /) -> Table:
        """The next `count`, a row each, or as many as are left."""

def whole_value(
    program: Program,
    tables: Sources,
    more_tables: Sequence[Table],
    states: dict[int, int],
    progress: Callable[[float], None] | None,
) -> int:
    """The exact value of a program whose tables hold whole numbers below 2^53. Its maxima are of zeros and ones."""
