"""The options that every query takes, and their defaults."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral, Real
from time import monotonic
from typing import Any, NamedTuple, TypedDict

from bucketwise.algebra.names import listing, suggestion
from bucketwise.algebra.variables import Name
from bucketwise.engine.machine import usable_cores, usable_memory
from bucketwise.engine.ordering.heuristics import HEURISTICS
from bucketwise.errors import OutOfTime, QueryError
from bucketwise.models.base import Model
from bucketwise.models.factor_graph import Scope

DEFAULT_SECONDS, SEARCH_SECONDS = 3600.0, 60.0
MOST_THREADS = 256
UNITS = "bkmgtp"


class Options(TypedDict, total=False):
    """The keyword arguments that every query takes. None stands for the default.

    Attributes:
        order: A heuristic's name, or the variables, first eliminated first. It turns off simplification and search.
        textbook_order: The variables, last eliminated first.
        memory: For working tables: bytes, or text such as "128M". By default, half of what the process may use.
        time_limit: Seconds for the whole query. By default a forecast over an hour is refused, and a search has 60 s.
        threads: By default, one for each core.
        progress: Whether to show a bar, or a function of the fraction done.
        client: A `distributed.Client` to run slices and subproblems on.
        device: Only "cpu".
    """

    order: str | Iterable[Name] | None
    textbook_order: Iterable[Name] | None
    memory: int | float | str | None
    time_limit: float | None
    threads: int | None
    progress: bool | Callable[[float], None] | None
    client: Any
    device: str | None


class Tuning(NamedTuple):
    """Overrides of the engine's own choices. Tests pass one as `tuning=`, to send small models by every route."""

    simplify: bool | None = None  # None: where it pays
    search: bool | None = None  # True: by search alone, wherever one applies; False: never
    skip_slices: bool = False  # test every slice for being ruled out, however cheap it is to run
    reslice: bool = False  # take slices that were chosen again with another order
    logarithms: bool = False  # do not try the linear domain first


@dataclass(frozen=True, slots=True)
class Settings:
    """Options after checking, with defaults filled in and variables as numbers."""

    order: str | Scope | None
    memory: float
    time_limit: float  # a longer forecast is refused
    threads: int
    progress: bool | Callable[[float], None] | None = None
    client: Any = None
    workers: int = 1  # how many slices can run at once on the client's cluster
    deadline: float = math.inf  # on the clock `monotonic`: when the query is stopped, if the user gave a time limit
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def seconds_left(self) -> float:
        return max(min(self.time_limit, self.deadline - monotonic()), 0.0)

    @property
    def search_seconds(self) -> float:
        """What is left for a search. It has no forecast, so by default it gives up long before the time limit."""
        return self.seconds_left if self.deadline < math.inf else min(self.time_limit, SEARCH_SECONDS)

    def check_deadline(self) -> None:
        if monotonic() > self.deadline:
            raise OutOfTime("this query was stopped at its time limit. Observe more variables, or raise --time-limit.")

    def restarted(self) -> Settings:
        """For the next of several queries, each of which has the whole time limit."""
        return self if self.deadline == math.inf else replace(self, deadline=monotonic() + self.time_limit)

    def remaining(self, options: Options) -> Options:
        """The options for a query within this one, which must end when this one does."""
        if self.deadline == math.inf:
            return options
        self.check_deadline()
        return {**options, "time_limit": max(self.seconds_left, 1e-6)}


def resolve_options(model: Model, options: Options) -> Settings:
    """Check the options, and start the clock of the time limit."""
    defaults = default_settings()
    if not options:
        return defaults
    given: dict[str, Any] = dict(options)
    tuning = given.pop("tuning", defaults.tuning)
    for name in given.keys() - Options.__annotations__:
        known = list(Options.__annotations__)
        raise QueryError(f"there is no option {name!r}.{suggestion(name, known)} The options are {listing(known)}.")
    if options.get("device") not in (None, "cpu"):
        raise QueryError(f"the device {options['device']!r} is not supported: this version runs on 'cpu' only")
    memory, seconds, threads = options.get("memory"), options.get("time_limit"), options.get("threads")
    if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
        raise QueryError(f"the time limit must be a number of seconds above 0, not {seconds!r}")
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise QueryError(f"the number of threads must be a whole number from 1 up, not {threads!r}")
    progress, client = options.get("progress"), options.get("client")
    if not (progress in (None, True, False) or callable(progress)):
        raise QueryError(f"progress is True, False or a function of the fraction done, not {progress!r}")
    return Settings(
        _order(model, options),
        defaults.memory if memory is None else parse_bytes(memory),
        defaults.time_limit if seconds is None else float(seconds),
        defaults.threads if threads is None else min(int(threads), MOST_THREADS),
        progress,
        client,
        1 if client is None else _workers(client),
        math.inf if seconds is None else monotonic() + min(float(seconds), 1e300),
        tuning,
    )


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


@cache
def default_settings() -> Settings:
    return Settings(None, usable_memory() / 2, DEFAULT_SECONDS, min(usable_cores(), MOST_THREADS))
