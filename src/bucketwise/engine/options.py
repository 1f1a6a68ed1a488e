"""The options that every query takes, and their defaults."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral, Real
from typing import Any, TypedDict

from bucketwise.algebra.names import listing, suggestion
from bucketwise.algebra.variables import Name
from bucketwise.engine.budget import WALL_CLOCK, Budget
from bucketwise.engine.devices import Device, cuda_device
from bucketwise.engine.machine import usable_cores, usable_memory
from bucketwise.engine.ordering.heuristics import HEURISTICS
from bucketwise.engine.parameters import DEFAULTS, Parameters
from bucketwise.engine.problems.problem import Question
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.factor_graph import Scope

MOST_THREADS = 256
UNITS = "bkmgtp"


class Options(TypedDict, total=False):
    """The keyword arguments that every query takes. None stands for the default.

    Attributes:
        order: A heuristic's name, or the variables, first eliminated first. It turns off simplification and search.
        textbook_order: The variables, last eliminated first.
        memory: For working tables: bytes, or text such as "128M". By default, half of what the process may use,
            and on a GPU most of what is free there.
        time_limit: Seconds for the whole query. By default a forecast over an hour is refused, and a search has 60 s.
        threads: By default, one for each core.
        progress: Whether to show a bar, or a function of the fraction done.
        client: A `distributed.Client` to run slices and subproblems on.
        device: "cpu", or "cuda" to run the large steps on an NVIDIA GPU.
    """

    order: str | Iterable[Name] | None
    textbook_order: Iterable[Name] | None
    memory: int | float | str | None
    time_limit: float | None
    threads: int | None
    progress: bool | Callable[[float], None] | None
    client: Any
    device: str | None


@dataclass(frozen=True, slots=True)
class Settings:
    """Options after checking, with defaults filled in and variables as numbers."""

    order: str | Scope | None
    budget: Budget
    threads: int
    progress: bool | Callable[[float], None] | None = None
    client: Any = None
    workers: int = 1  # how many slices can run at once on the client's cluster
    parameters: Parameters = DEFAULTS
    device: Device | None = None

    @property
    def speedup(self) -> float:
        """Of a wide elimination against one core's. Planning is worth that much less."""
        return self.device.speedup if self.device else 1.0

    def memory_for(self, on_device: object) -> float:
        """The limit on a program. One that uses the GPU has the GPU's."""
        return self.device.memory if self.device and on_device else self.budget.memory

    def for_question(self, question: Question) -> Settings:
        """Without the GPU, if that cannot run the question's program."""
        return self if self.device is None or question.suits_device else replace(self, device=None)

    def within(self, **limits: float) -> Settings:
        """With a `Budget.part` of the budget."""
        return replace(self, budget=self.budget.part(**limits))

    @property
    def search_seconds(self) -> float:
        """How long a search that begins now may go on."""
        budget = self.budget
        return budget.seconds_left if budget.has_deadline else min(budget.limit, self.parameters.search_seconds)

    def restarted(self) -> Settings:
        """For the next of several queries, each of which has the whole time limit."""
        return replace(self, budget=self.budget.restarted()) if self.budget.has_deadline else self

    def remaining(self, options: Options) -> Options:
        """The options for a query within this one, which must end when this one does."""
        if not self.budget.has_deadline:
            return options
        self.budget.check()
        return {**options, "time_limit": max(self.budget.left, 1e-6)}


def resolve_options(model: Model, options: Options) -> Settings:
    """Check the options, and start the clock of the time limit. Tests may add their own `parameters` and `clock`."""
    if not options:
        return default_settings()
    for name in options.keys() - Options.__annotations__ - {"parameters", "clock"}:
        known = list(Options.__annotations__)
        raise QueryError(f"there is no option {name!r}.{suggestion(name, known)} The options are {listing(known)}.")
    memory, seconds, threads = options.get("memory"), options.get("time_limit"), options.get("threads")
    if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
        raise QueryError(f"the time limit must be a number of seconds above 0, not {seconds!r}")
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise QueryError(f"the number of threads must be a whole number from 1 up, not {threads!r}")
    progress, client = options.get("progress"), options.get("client")
    if not (progress in (None, True, False) or callable(progress)):
        raise QueryError(f"progress is True, False or a function of the fraction done, not {progress!r}")
    device = _device(options)  # before the clock starts, since CUDA is slow to do so
    private: Mapping[str, Any] = options
    parameters, (usual_memory, usual_threads) = private.get("parameters", DEFAULTS), _machine()
    budget = Budget(
        usual_memory if memory is None else parse_bytes(memory),
        parameters.time_limit if seconds is None else float(seconds),
        math.inf if seconds is None else min(float(seconds), 1e300),
        clock=private.get("clock", WALL_CLOCK),
    )
    threads = usual_threads if threads is None else min(int(threads), MOST_THREADS)
    workers = 1 if client is None else _workers(client)
    return Settings(_order(model, options), budget, threads, progress, client, workers, parameters, device)


def _device(options: Options) -> Device | None:
    name, memory = options.get("device"), options.get("memory")
    if name in (None, "cpu"):
        return None
    if name != "cuda":
        raise QueryError(f"the device is 'cpu' or 'cuda', not {name!r}")
    if options.get("client") is not None:
        raise QueryError("a query runs on a GPU or on a cluster; leave out --device or --scheduler")
    device = cuda_device()
    return device if memory is None else device._replace(memory=min(device.memory, parse_bytes(memory)))


def refuse_client(settings: Settings, what: str) -> None:
    if settings.client is not None:
        raise QueryError(f"{what}, so it cannot run on a cluster; leave out client= or --scheduler")


def _workers(client: Any) -> int:
    if not hasattr(client, "nthreads"):
        raise QueryError(f"the client must be a dask.distributed.Client, not {client!r}")
    if not (count := sum(client.nthreads().values())):
        raise QueryError("the Dask cluster has no worker; start one with `dask worker ADDRESS`")
    return int(count)


def _order(model: Model, options: Options) -> str | Scope | None:
    # One query may resolve its options several times, and `reversed(names)` can be read only once.
    for key in ("order", "textbook_order"):
        if isinstance(once := options.get(key), Iterator):
            options[key] = list(once)
    order, textbook = options.get("order"), options.get("textbook_order")
    if textbook is not None:
        if order is not None:
            raise QueryError("give either an order or a textbook order, not both")
        return model.indices(textbook)[::-1]
    if order is None or (isinstance(order, str) and order in HEURISTICS):
        return order
    if isinstance(order, str) and order not in model.positions:
        names = list(HEURISTICS)
        raise QueryError(
            f"there is no heuristic {order!r}.{suggestion(order, names)} Give the variables or {listing(names, 'or')}."
        )
    return model.indices(order)


def parse_bytes(size: int | float | str) -> float:
    """
    >>> parse_bytes("128M"), parse_bytes("1.5 GiB"), parse_bytes(4096)
    (134217728.0, 1610612736.0, 4096.0)
    """
    found = re.fullmatch(r"\s*(\d*\.?\d+(?:e[+-]?\d+)?|inf)\s*(?:([kmgtp])i?)?b?\s*", str(size).lower())
    if not found or float(found[1]) == 0:
        raise QueryError(f"the memory limit must be a size such as 512M or 4G, not {size!r}")
    return float(found[1]) * float(1024 ** UNITS.index(found[2] or "b"))


def default_settings() -> Settings:
    memory, threads = _machine()
    return Settings(None, Budget(memory, DEFAULTS.time_limit), threads)


@cache
def _machine() -> tuple[float, int]:
    """The default memory limit and number of threads."""
    return usable_memory() / 2, min(usable_cores(), MOST_THREADS)
