"""The one map over the workers of a Dask cluster."""

from __future__ import annotations

import operator
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from bucketwise.engine.options import Settings
from bucketwise.errors import BucketwiseError, QueryError

Result = TypeVar("Result")

TASKS_FOR_WORKER = 8
WAITING_FOR_WORKER = 4


def tasks_wanted(seconds: float, settings: Settings) -> float:
    """Into how many tasks to divide a job that takes this long on the whole cluster."""
    return settings.workers * max(TASKS_FOR_WORKER, seconds / settings.parameters.cluster_task)


def on_worker(settings: Settings) -> Settings:
    """The settings of one task."""
    return replace(settings, threads=1, progress=False, client=None, workers=1)


def map_tasks(
    work: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], settings: Settings
) -> Generator[Result, None, None]:
    """`work(*each)` for each of the arguments, in their order, whichever task ends first.

    `work` is pickled and goes to each worker once, so a `partial` can hold a model. The arguments are drawn only a few
    ahead of the results, and so can pass on what earlier results have shown. Closing the generator cancels the rest.
    """
    from distributed import KilledWorker

    client, remaining = settings.client, iter(arguments)
    _check_workers(client)
    # As a task, and not as scattered data, it survives the loss of every worker.
    shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
    waiting: deque[Any] = deque()
    try:
        while True:
            for each in islice(remaining, WAITING_FOR_WORKER * settings.workers - len(waiting)):
                waiting.append(client.submit(operator.call, shared, *each, pure=False))
            if not waiting:
                return
            yield _result(waiting[0], settings)
            waiting.popleft()
    except KilledWorker:
        raise BucketwiseError("a task ended every worker that ran it; try a --memory below a worker's") from None
    finally:
        client.cancel([*waiting, shared])


def _result(future: Any, settings: Settings) -> Any:
    while True:
        try:
            return future.result(min(settings.budget.left, 1) + 0.01 if settings.budget.has_deadline else None)
        except TimeoutError:
            if future.status == "error":
                raise
            settings.budget.check()


def _check_workers(client: Any) -> None:
    def installed() -> str | None:  # nested, so that it is pickled by value and runs without bucketwise
        from importlib.metadata import distributions
        from importlib.util import find_spec

        versions = (each.version for each in distributions(name="bucketwise"))
        return next(versions, "from source") if find_spec("bucketwise") else None

    own = installed()
    for worker, theirs in client.run(installed).items():
        if theirs != own:
            has = f"bucketwise {theirs}" if theirs else "no bucketwise"
            raise QueryError(f"the Dask worker at {worker} has {has}; install bucketwise {own} on every worker")
