"""Running the stretches of a program that the planner has placed on a GPU, through CuPy.

The native executor stays in charge. It runs the small steps in an arena that the GPU can copy from, and calls `launch`
for each stretch of large ones. native/planning/placement.hpp describes the two arenas.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bucketwise._native.device import COUNTERS_BYTES, SOURCE, KernelCall, MatrixProduct, plan_calls
from bucketwise._native.planning import Program
from bucketwise._native.runtime import OVERREAD_BYTES, Domain
from bucketwise.engine.devices import cuda_device, import_cupy
from bucketwise.engine.planning.forecast import bytes_text
from bucketwise.errors import TooLarge, missing_extra

# Up to this size an arena comes from CuPy's pool, which keeps it for the next query. A larger one is given back.
MOST_POOLED_BYTES = 1 << 30


class Compiled(NamedTuple):
    """What all runs of one program in one domain share."""

    kernel: Any
    words: Any  # the descriptions of its steps, on the GPU
    stretches: list[list[KernelCall | MatrixProduct]]


_compiled: WeakKeyDictionary[Program, dict[Domain, Compiled]] = WeakKeyDictionary()


@cache
def kernel(in_logs: bool) -> Any:
    """CuPy keeps the compiled code on disk."""
    module = import_cupy().RawModule(code=SOURCE, options=("-std=c++17", f"-DLOGS={str(in_logs).lower()}"))
    try:
        return module.get_function("run_steps")
    except RuntimeError as error:
        raise missing_extra(f"CuPy cannot compile for this GPU ({error}). It needs CUDA's libraries", "cuda") from None


class CudaArenas:
    """The memory of one run: `host` for the native executor, and `memory` on the GPU."""

    def __init__(self, program: Program) -> None:
        self.program, self.cupy, self.device = program, import_cupy(), cuda_device()
        cuda, size = self.cupy.cuda, int(program.device_bytes)
        host_entries = int(program.peak_bytes - size + OVERREAD_BYTES) // 8
        with cuda.Device(0):
            pool, pinned = self.cupy.get_default_memory_pool(), self.cupy.get_default_pinned_memory_pool()
            if size > MOST_POOLED_BYTES:  # these pools go at once, and their memory then goes with the pointers
                pool.free_all_blocks()
                pool, pinned = cuda.MemoryPool(), cuda.PinnedMemoryPool()
            try:
                self.memory = pool.malloc(size)
            except MemoryError:
                raise TooLarge(
                    f"the GPU no longer has the {bytes_text(size)} free that this query needs. "
                    "End what else uses it, or lower --memory."
                ) from None
            self.host = np.frombuffer(pinned.malloc(8 * host_entries), np.float64, host_entries)
            self.stream = cuda.Stream(non_blocking=True)
            self.memory.memset_async(0, COUNTERS_BYTES, self.stream)
            self.wait()
        self._addresses = np.uintp(self.memory.ptr), np.uintp(self.host.ctypes.data)

    def wait(self) -> None:
        """Even a run that fails ends with this, so that no memory is freed while the GPU still writes to it."""
        self.stream.synchronize()

    def launch(self, domain: Domain, modulus: float, stretch: int) -> None:
        """Start one stretch."""
        with self.cupy.cuda.Device(0):
            compiled = self._compiled(domain)
            for call in compiled.stretches[stretch]:
                if isinstance(call, KernelCall):
                    self._run_steps(compiled, call, modulus)
                else:
                    self._multiply(call)

    def _run_steps(self, compiled: Compiled, call: KernelCall, modulus: float) -> None:
        words, blocks = compiled.words.ptr, min(call.tickets, self.device.blocks)
        steps = np.uintp(words), np.uintp(words + call.listed), np.intc(call.steps)
        arguments = *steps, *self._addresses, np.float64(modulus)
        compiled.kernel((blocks,), (self.device.threads,), arguments, stream=self.stream)

    def _multiply(self, call: MatrixProduct) -> None:
        batch, m, n, k = call.sizes
        a, b, c = (
            self.cupy.ndarray((batch, *shape), np.float64, self.memory + 8 * start)
            for start, shape in zip(call.tables, ((m, k), (k, n), (m, n)), strict=True)
        )
        with self.stream:
            self.cupy.matmul(a, b, out=c)

    def _compiled(self, domain: Domain) -> Compiled:
        known = _compiled.setdefault(self.program, {})
        if domain not in known:
            words, stretches = plan_calls(self.program, domain, self.device.blocks, self.device.threads)
            copy = self.cupy.get_default_memory_pool().malloc(len(words))
            copy.copy_from_host_async(np.frombuffer(words, np.uint8).ctypes.data, len(words), self.stream)
            self.wait()
            known.setdefault(domain, Compiled(kernel(domain in (Domain.LOGARITHMIC, Domain.ADDITIVE)), copy, stretches))
        return known[domain]
