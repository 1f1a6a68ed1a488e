"""The per-bucket loops of planning. A scope lists variables by number, slowest axis first."""

from collections.abc import Sequence
from enum import Enum

from bucketwise.algebra.factors import Table

ONE: int
"""The slot of the constant 1 in every builder."""

class Sources:
    """C-ordered float64 tables, held without a copy."""

    def __init__(self, tables: Sequence[Table], /) -> None: ...
    def with_tables(self, changed: dict[int, Table], /) -> Sources:
        """A copy in which some tables are replaced by others of their size."""
    def with_zeros(self) -> bytes:
        """For each table, 1 if it holds a zero and otherwise 0."""
    def with_empty_rows(self) -> list[int]:
        """The tables that are zero all along their last axis somewhere."""

class Op(Enum):
    """A binary step merges away the variables that its operands have and its result lacks."""

    LOAD = 0
    ONE = 1
    SUM_PRODUCT = 2
    MAX_PRODUCT = 3
    MAX_SUM = 4  # the maximum of a + b, and so plain addition where nothing is eliminated
    DIVIDE = 5  # 0 where b is 0
    POWER = 6
    CHOOSE = 7

class Placement:
    """The rules by which steps go to a GPU, and their cost there. engine/devices.py fills it in."""

    def __init__(self, **figures: float) -> None: ...

class Program:
    """Flat steps on numbered tables, called slots, that share one arena."""

    @property
    def sizes(self) -> list[int]: ...
    @property
    def outputs(self) -> list[int]: ...
    @property
    def peak_bytes(self) -> float: ...
    @property
    def device_bytes(self) -> float:
        """The part of `peak_bytes` that is on a GPU. It is 0 if no step runs there."""
    def __len__(self) -> int: ...
    def scope(self, slot: int, /) -> list[int]: ...
    def cost(self, shared: bool) -> tuple[float, float, float]:
        """Operations, and seconds in serial and in parallel steps: of what all slices share, or of the rest.

        A GPU's time counts as serial.
        """
    def steps(self) -> list[tuple[Op, int, int, int]]:
        """The operation, operands and result of each step. A load's first operand is the number of its source."""

class Builder:
    """Collects steps in running order. Each method returns the slot of its result."""

    def __init__(self, sizes: Sequence[int], /) -> None: ...
    def copy(self) -> Builder: ...
    def load(self, source: int, source_scope: Sequence[int], scope: Sequence[int], /) -> int:
        """A source table laid out as `scope`. Its other variables are assigned when the program runs."""
    def step(self, op: Op, a: int, b: int, scope: Sequence[int], /) -> int:
        """Any layouts work. It is fastest where they agree, and the eliminated variables are the slowest axes."""
    def power(self, a: int, exponent: float, /) -> int:
        """Only for the logarithmic domains, and an exponent above 0."""
    def contract(self, op: Op, slots: Sequence[int], scope: Sequence[int], first: Sequence[int] = ...) -> int:
        """Steps that combine the slots, small ones first, and eliminate every variable outside `scope`.

        They are regrouped from an elimination order that starts with the variables `first`.
        """
    def scope(self, slot: int, /) -> list[int]: ...
    def finish(
        self,
        outputs: Sequence[int],
        traced: Sequence[Op] = ...,
        sliced: Sequence[int] = ...,
        hold_loads: bool = False,
        placement: Placement | None = None,
    ) -> Program:
        """The steps that `outputs` need. `traced` steps keep their operands, so that assignments can be read back.

        What does not depend on the `sliced` variables comes first, and runs once for all slices.
        With `hold_loads`, that includes tables that are only loaded. With a `placement`, the large steps go to a GPU,
        and none may be traced. This uses up the builder.
        """

def choose_cutset(
    sizes: Sequence[int], scopes: Sequence[Sequence[int]], most_entries: float, favour: Sequence[float], count: int, /
) -> list[int]:
    """Up to `count` variables whose assignment leaves no table over `most_entries`, the most useful first.

    A variable's use is multiplied by its `favour`, and one of favour 0 is never taken.
    """

class Partitioner:
    """Splits buckets into mini-buckets of at most so many entries and so many variables."""

    def __init__(self, sizes: Sequence[int], most_entries: float, i_bound: float, /) -> None: ...
    def split(self, scopes: Sequence[Sequence[int]], /) -> list[list[int]]:
        """For each mini-bucket, the places of its functions among `scopes`."""

class Tree:
    """The buckets of an order as binary steps. A variable that is in neither `order` nor `keep` is assigned."""

    def __init__(
        self,
        sizes: Sequence[int],
        scopes: Sequence[Sequence[int]],
        order: Sequence[int],
        levels: Sequence[int],
        operators: Sequence[Op],
        keep: Sequence[int],
        /,
    ) -> None: ...
    def copy(self) -> Tree: ...
    def rotate(
        self, sweeps: int, heat: float = 0, focus: float = 0, most_entries: float = 1e300, seed: int = 0
    ) -> float:
        """Regroup the steps, cooling from `heat`. Tables over `most_entries` entries cost extra.

        Steps below `focus` times the whole cost are left alone. Returns its work, in visits to a variable.
        """
    def assign(self, variable: int, /) -> None: ...
    def cutset(self, most_entries: float, favour: Sequence[float], count: int, /) -> list[int]:
        """`choose_cutset` for the tables of the steps."""
    def __len__(self) -> int: ...
    def time_shares(self) -> list[float]:
        """For each variable, the fraction of the time that goes to the steps that hold it."""
    @property
    def seconds(self) -> float: ...
    @property
    def largest(self) -> float: ...
    def lower(
        self,
        builder: Builder,
        sources: Sequence[int],
        marginals: Sequence[int],
        derivatives: Sequence[int],
        choices: bool,
        checkpointing: float,
        waves: bool,
        /,
    ) -> list[int]:
        """Write the steps. Returns the slots of the value, each marginal and the derivative by each of some leaves.

        A derivative lacks the axes that it does not depend on. `choices` adds steps that decode the best assignment.
        With `checkpointing` above 0, a table is kept for the second pass only where those below it have that many times
        its entries, and the others are computed again. `waves` lets small subtrees run side by side.
        """

class Numbers(Enum):
    WEIGHTS = 0
    INTEGERS = 1
    LOGS = 2

class Simplifier:
    """Rewrites tables without changing their product, except that `spare` variables may be eliminated."""

    def __init__(
        self, sizes: Sequence[int], ranks: Sequence[int], spare: Sequence[int], numbers: Numbers, maximise: bool, /
    ) -> None: ...
    def add(self, scopes: Sequence[Sequence[int]], tables: Sequence[Table], /) -> None: ...
    def restrict(self, variable: int, positions: Sequence[int], /) -> None: ...
    def run(self) -> bool:
        """False if the product is zero everywhere."""
    @property
    def live(self) -> list[list[int]]:
        """The states that remain of each variable: none if it was eliminated."""
    def functions(self) -> tuple[list[list[int]], list[Table]]: ...
