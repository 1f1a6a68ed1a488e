"""A stand-in for CuPy, so that a machine without a GPU tests everything but the card itself.

It compiles the real kernel for the CPU and runs it as one small block, whose threads take turns at each barrier.
Its device memory is separate from the host's and starts as NaN, and its streams run nothing until they are waited for,
so a missing copy or wait shows.
"""

import ctypes
import functools
import os
import re
import subprocess
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np

FREE_BYTES = 1 << 30
FACTS = {
    "MemoryClockRate": 2_000_000,
    "GlobalMemoryBusWidth": 4096,
    "MultiProcessorCount": 100,
    "SingleToDoublePrecisionPerfRatio": 2,
    "MaxThreadsPerBlock": int(os.environ.get("SIMULATED_THREADS", 8)),
    "ClockRate": 1_500_000,
}
CUDA_ON_THE_CPU = """
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <utility>
#define __noinline__
#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(...)
using std::max, std::min;
static struct { unsigned x; } threadIdx, blockDim, gridDim{1};
static ucontext_t threads[256], caller;
static char stacks[256][1 << 16];
static std::function<void()> work;
static void __syncthreads() {
    const unsigned own = std::exchange(threadIdx.x, (threadIdx.x + 1) % blockDim.x);
    swapcontext(&threads[own], &threads[threadIdx.x]);
}
static int __syncthreads_count(bool vote) {
    static int votes;
    votes = threadIdx.x ? votes + vote : vote;
    __syncthreads();
    const int count = votes;
    __syncthreads();
    return count;
}
static void __threadfence() {}
static unsigned atomicInc(unsigned* to, unsigned last) { return std::exchange(*to, *to >= last ? 0 : *to + 1); }
static void atomicMax(int* to, int value) { *to = std::max(*to, value); }
static void atomicMin(int* to, int value) { *to = std::min(*to, value); }
static double __longlong_as_double(long long bits) { double value; std::memcpy(&value, &bits, 8); return value; }
static long long __double_as_longlong(double value) { long long bits; std::memcpy(&bits, &value, 8); return bits; }
static unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t(a) * b) >> 64; }
using Kernel = void(void*, void*, int, void*, void*, double);
extern "C" void run(Kernel kernel, unsigned count, void* words, void* listed, int steps, void* a, void* b, double m) {
    work = [=] { kernel(words, listed, steps, a, b, m), ++threadIdx.x; };
    for (unsigned at = 0; at < count; ++at) {
        getcontext(&threads[at]);
        threads[at].uc_stack.ss_sp = stacks[at], threads[at].uc_stack.ss_size = sizeof stacks[at];
        threads[at].uc_link = at + 1 < count ? &threads[at + 1] : &caller;
        makecontext(&threads[at], [] { work(); }, 0);
    }
    threadIdx.x = 0, blockDim.x = count;
    swapcontext(&caller, &threads[0]);
}
"""
folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
current = threading.local()


class RawModule:
    def __init__(self, code, options):
        source = Path(tempfile.mkdtemp(dir=folder.name), "kernels.cpp")
        source.write_text(CUDA_ON_THE_CPU + re.sub("#pragma.*", "", code))
        subprocess.run(
            ["c++", *options, "-O1", "-shared", "-fPIC", source, "-o", source.with_suffix(".so")], check=True
        )
        self.library = ctypes.PyDLL(source.with_suffix(".so"))  # it keeps the GIL, so one kernel runs at a time

    def get_function(self, name):
        def launch(grid, block, arguments, stream):
            values = (np.ctypeslib.as_ctypes_type(each.dtype)(each.item()) for each in arguments)
            stream.add(self.library.run, self.library[name], block[0], *values)

        return launch


class Stream:
    def __init__(self, non_blocking):
        self.waiting = []

    def add(self, work, *arguments, **named):
        self.waiting.append(functools.partial(work, *arguments, **named))

    def synchronize(self):
        while self.waiting:
            self.waiting.pop(0)()

    def __enter__(self):
        current.stream = self

    def __exit__(self, *_):
        del current.stream


class Pointer:
    def __init__(self, memory):
        self.memory, self.ptr = memory, memory.ctypes.data

    def __add__(self, offset):
        return Pointer(self.memory[offset:])

    def copy_from_host_async(self, address, size, stream):
        assert size <= self.memory.size
        stream.add(ctypes.memmove, self.ptr, address, size)

    def memset_async(self, value, size, stream):
        stream.add(ctypes.memset, self.ptr, value, size)


def alloc_pinned_memory(size):
    return np.full(size, 0xFF, np.uint8)


def alloc(size):
    if size > FREE_BYTES:
        raise MemoryError
    return Pointer(alloc_pinned_memory(size))


def ndarray(shape, dtype, pointer):
    return np.ndarray(shape, dtype, pointer.memory)


def matmul(a, b, out):
    current.stream.add(np.errstate(all="ignore")(np.matmul), a, b, out=out)


def get_default_memory_pool():
    return SimpleNamespace(malloc=alloc, free_all_blocks=lambda: None)


def get_default_pinned_memory_pool():
    return SimpleNamespace(malloc=alloc_pinned_memory)


cuda = SimpleNamespace(
    Device=lambda _: nullcontext(SimpleNamespace(mem_info=(FREE_BYTES, FREE_BYTES), attributes=FACTS)),
    MemoryPool=get_default_memory_pool,
    Stream=Stream,
    PinnedMemoryPool=get_default_pinned_memory_pool,
    runtime=SimpleNamespace(getDeviceProperties=lambda _: {"name": b"simulated GPU"}),
)
