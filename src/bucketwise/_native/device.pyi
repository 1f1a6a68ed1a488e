"""What a GPU is to do for the stretches of a program."""

from bucketwise._native.planning import Program
from bucketwise._native.runtime import Domain

SOURCE: str
"""The kernel, in CUDA C++. It is compiled with LOGS defined as true or false."""
BLOCK: int
"""The most threads in a block."""
RESIDENT_BLOCKS: int
"""How many blocks a multiprocessor runs at once."""
COUNTERS_BYTES: int
"""So many bytes at the start of the GPU's arena must be zero before the first call."""

class KernelCall:
    listed: int  # the byte of the descriptions at which its steps are listed
    steps: int
    tickets: int  # the pieces of its work, each for one block

class MatrixProduct:
    tables: list[int]  # where a[batch, m, k], b[batch, k, n] and c[batch, m, n] begin in the arena, in entries
    sizes: list[int]  # batch, m, n and k

def plan_calls(
    program: Program, domain: Domain, blocks: int, threads: int, /
) -> tuple[bytes, list[list[KernelCall | MatrixProduct]]]:
    """The descriptions of the steps, and the calls of each stretch, for a card that runs so many blocks at once."""
