"""A pool of Python's threads, for which a cap on the address space may leave no room."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from bucketwise._native.runtime import allocate_exception_state, require_room_for_thread

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Pool(ThreadPoolExecutor):
    """A thread pool that fails with `MemoryError`, like all else that runs out of room."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads, initializer=allocate_exception_state)

    def submit(
        self, work: Callable[Arguments, Result], /, *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Future[Result]:
        require_room_for_thread()
        return super().submit(work, *arguments, **named)
