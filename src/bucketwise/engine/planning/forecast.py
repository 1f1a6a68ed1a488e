"""What a query will cost, and its refusal if that is too much."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from bucketwise._native.planning import Program
from bucketwise._native.runtime import instructions
from bucketwise.algebra.results import Result
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.errors import TooLarge

if TYPE_CHECKING:
    from bucketwise.algebra.semirings import Semiring

Granted = TypeVar("Granted")

OBJECT_BYTES = 64  # of an entry that is a Python object
# A step on arrays holds its result, the next term and their sum, where a kernel holds the result alone.
ARRAY_COPIES = 3


@dataclass(frozen=True, slots=True)
class Forecast(Result):
    """The cost of a query by elimination, known before anything is allocated.

    Attributes:
        induced_width: The most variables in a message.
        peak_bytes: Of working tables, with the partial results of slices.
        operations: How many products are formed.
        estimated_seconds: Of the run, without planning.
        slices: How many times a program runs, each time with other states of the variables that are conditioned on.
        fits: Whether all that is within the memory limit and the time limit.
        needs_search: Elimination alone will not do, but a search may prove the answer. A search has no forecast.
        device: The name of the GPU that runs the large steps, or None if all run on the CPU.
    """

    induced_width: int
    peak_bytes: int
    operations: int
    estimated_seconds: float
    slices: int = 1
    fits: bool = True
    needs_search: bool = False
    device: str | None = None

    def __str__(self) -> str:
        sliced = f" in {count_text(self.slices)} slices" if self.slices > 1 else ""
        where = f" on the {self.device}" if self.device else ""
        return (
            f"induced width {self.induced_width}, {bytes_text(self.peak_bytes)}, "
            f"{count_text(self.operations)} operations{sliced}, about {seconds_text(self.estimated_seconds)}{where}"
        ) + ("; it needs search" if self.needs_search else "")


def forecast(
    program: Program, induced_width: int, settings: Settings, slices: int = 1, runs: int = 1, held: float = 0
) -> Forecast:
    """The cost of running all slices of a program, `runs` times over, with `held` bytes beside its arena."""
    size = program.peak_bytes + held
    operations, seconds = 0.0, (size - program.device_bytes) * COSTS.fresh_byte + len(program) * COSTS.prepared_step
    remote = settings.client is not None and slices > 1
    threads = 1 if remote else settings.threads
    for shared, times, at_once in ((True, runs, 1), (False, runs * slices, min(slices, settings.workers))):
        count, serial, parallel = program.cost(shared)
        operations += times * count
        seconds += times * (COSTS.steps(serial, parallel, threads, instructions()) + COSTS.slice) / at_once
    device = settings.device.name if settings.device and program.device_bytes else None
    return judged(induced_width, size, operations, seconds, slices, settings, device)


def array_forecast(program: Program, induced_width: int, semiring: Semiring, settings: Settings) -> Forecast:
    """The cost of a program on the array executor."""
    operations, each = program.cost(False)[0], array_operation_seconds(semiring)
    entry = np.dtype(semiring.dtype).itemsize if each == COSTS.array_number else OBJECT_BYTES
    seconds = operations * each + len(program) * COSTS.array_step
    return judged(induced_width, program.peak_bytes / 8 * entry * ARRAY_COPIES, operations, seconds, 1, settings)


def array_operation_seconds(semiring: Semiring) -> float:
    on_tables = all(isinstance(each, np.ufunc) for each in (semiring.add, semiring.multiply))
    return COSTS.array_number if on_tables and semiring.dtype is not object else COSTS.array_object


def in_turn(costs: Sequence[Forecast], settings: Settings) -> Forecast:
    """The cost of running several programs, one after another."""
    return judged(
        max(cost.induced_width for cost in costs),
        max(cost.peak_bytes for cost in costs),
        sum(cost.operations for cost in costs),
        sum(cost.estimated_seconds for cost in costs),
        sum(cost.slices for cost in costs),
        settings,
        next((cost.device for cost in costs if cost.device), None),
    )


def judged(
    width: int,
    size: float,
    operations: float,
    seconds: float,
    slices: int,
    settings: Settings,
    device: str | None = None,
) -> Forecast:
    fits = size <= settings.memory_for(device) and seconds <= settings.budget.limit
    return Forecast(width, whole(size), whole(operations), seconds, slices, fits, device=device)


def overflow(cost: Forecast, settings: Settings) -> float:
    """How many times its memory limit a run needs."""
    return cost.peak_bytes / settings.memory_for(cost.device)


class Refusal(NamedTuple):
    """That a run does not fit the limits. Inside the engine it is a value; a user gets its `error`."""

    cost: Forecast
    sliced: Forecast | None = None  # the cost within the memory limit, if that is in reach
    advice: str = ""

    def error(self, settings: Settings) -> TooLarge:
        cost, sliced = replace(self.cost, fits=False), self.sliced
        budget, memory = settings.budget, settings.memory_for(cost.device)
        time_limit = f"the time limit is {seconds_text(budget.limit)}"
        if (sliced or cost).estimated_seconds <= budget.limit:
            time_limit += f", of which {seconds_text(budget.left)} are left"
        if cost.peak_bytes > memory:
            text = (
                f"this query needs about {bytes_text(cost.peak_bytes)} (induced width {cost.induced_width}, "
                f"{count_text(cost.operations)} operations, {seconds_text(cost.estimated_seconds)}); "
                f"the limit is {bytes_text(memory)}."
            )
            if sliced and sliced.estimated_seconds > budget.limit:
                text += f" In slices it takes at least {seconds_text(sliced.estimated_seconds)}; {time_limit}."
            options = "--memory or --time-limit" if sliced else "--memory"
        else:
            text = (
                f"this query takes about {seconds_text(cost.estimated_seconds)} (induced width {cost.induced_width}, "
                f"{count_text(cost.operations)} operations, {bytes_text(cost.peak_bytes)}); {time_limit}."
            )
            options = "--time-limit"
        return TooLarge(f"{text} {self.advice or 'Observe more variables'}, or raise {options}.", cost)


def granted(found: Granted | Refusal, settings: Settings) -> Granted:
    """What was asked for, or else `TooLarge`."""
    if isinstance(found, Refusal):
        raise found.error(settings)
    return found


def require_time_left(cost: Forecast, settings: Settings, advice: str = "") -> None:
    """Refuse a run that no longer fits, now that planning has had its share of the time limit."""
    if overflow(cost, settings) > 1 or cost.estimated_seconds > settings.budget.left:
        raise Refusal(cost, advice=advice).error(settings)


def whole(number: float) -> int:
    return int(min(number, 1e300))


def bytes_text(size: float) -> str:
    """
    >>> bytes_text(640), bytes_text(12 * 2**30), bytes_text(2**49)
    ('640 bytes', '12 GiB', '512 TiB')
    """
    return _in_units(size, {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50})


def seconds_text(seconds: float) -> str:
    """
    >>> seconds_text(0.0042), seconds_text(3600), seconds_text(1e20)
    ('4.2 ms', '1 h', '3.17e+12 years')
    """
    return _in_units(seconds, {"µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "days": 86400, "years": 31557600})


def count_text(count: float) -> str:
    return f"{count:,.0f}" if count < 1e7 else f"{count:.2g}"


def _in_units(amount: float, units: dict[str, float]) -> str:
    unit = next((unit for unit in reversed(units) if units[unit] <= amount), next(iter(units)))
    amount /= units[unit]
    return f"{amount:,.0f} {unit}" if 100 <= amount < 1e4 else f"{amount:.3g} {unit}"
