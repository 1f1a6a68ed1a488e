"""The GPU as the planner sees it: its memory, its speeds, and which steps are worth sending to it."""

from __future__ import annotations

from functools import cache
from math import inf
from typing import Any, NamedTuple

from bucketwise._native.device import BLOCK, RESIDENT_BLOCKS
from bucketwise._native.planning import Placement
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.parameters import Parameters
from bucketwise.errors import QueryError, import_extra

# Of the card's free memory, the part for working tables. The rest is for its kernels and its matrix library.
USABLE_MEMORY = 0.9
SINGLE_PRECISION_LANES = 128  # of one multiprocessor


class Device(NamedTuple):
    """The first GPU that CUDA shows."""

    name: str
    memory: float  # the limit on the working tables of a program that uses it
    bandwidth: float  # bytes in a second, at best
    products: float  # of doubles in a second, at best
    blocks: int  # of threads, that it runs at once
    threads: int  # in each

    @property
    def speedup(self) -> float:
        """About how many times as fast as one core it runs a wide elimination."""
        return max(1.0, min(self.bandwidth / COSTS.core_bandwidth, self.products / COSTS.core_products))


def import_cupy() -> Any:
    return import_extra("cupy", "the device 'cuda' needs CuPy", "cuda")


@cache
def cuda_device() -> Device:
    """Its memory is what was free at the first call, so that plans repeat."""
    cupy = import_cupy()
    try:
        with cupy.cuda.Device(0) as card:
            free, facts = card.mem_info[0], card.attributes
            name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    except RuntimeError as error:
        raise QueryError(
            f"the device 'cuda' needs an NVIDIA GPU and its driver, and CUDA reports: {error}. "
            "Leave out device= or --device to run on the CPU."
        ) from None
    # Clock rates are in kHz, and memory moves the width of its bus twice in a cycle.
    bandwidth = 2e3 * facts["MemoryClockRate"] * facts["GlobalMemoryBusWidth"] / 8
    lanes = facts["MultiProcessorCount"] * SINGLE_PRECISION_LANES / facts["SingleToDoublePrecisionPerfRatio"]
    blocks, threads = RESIDENT_BLOCKS * facts["MultiProcessorCount"], min(BLOCK, facts["MaxThreadsPerBlock"])
    return Device(name, USABLE_MEMORY * free, bandwidth, 1e3 * facts["ClockRate"] * lanes, blocks, threads)


def placement(device: Device, parameters: Parameters, rows: int, is_roomy: bool) -> Placement:
    """For a program that decodes `rows` cases at once. With `is_roomy`, it may trade memory for speed."""
    return Placement(
        rows=rows,
        least_step_seconds=parameters.least_device_step,
        least_near_seconds=parameters.least_near_step,
        least_total_seconds=parameters.least_device_total,
        longest_bridge=parameters.longest_bridge,
        overlap_seconds=parameters.device_overlap,
        wanted_results=parameters.wanted_results,
        most_terms=parameters.most_thread_terms,
        most_early_results=parameters.most_early_results if is_roomy else 0,
        matrix_gain=parameters.matrix_gain if is_roomy else inf,
        wave_seconds=COSTS.wave,
        matrix_call_seconds=COSTS.matrix_call,
        round_trip_seconds=COSTS.round_trip,
        copied_entry_seconds=COSTS.copied_entry,
        entry_seconds=8 / (COSTS.device_bandwidth_used * device.bandwidth),
        term_seconds=1 / (COSTS.device_products_used * device.products),
        matrix_term_seconds=1 / device.products,
        serial_term_seconds=COSTS.serial_term,
    )
