"""Starting Python's threads where a cap on the address space may leave no room for them."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from bucketwise._native.runtime import allocate_exception_state, may_start_thread

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def require_room_for_thread() -> None:
    """Python would raise a RuntimeError, or start a thread that the C library then aborts the process for."""
    if not may_start_thread():
        raise MemoryError("the address space has no room for another thread")


class Pool(ThreadPoolExecutor):
    """A thread pool that fails with `MemoryError`, like all else that runs out of room."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads, initializer=allocate_exception_state)

    def submit(
        self, work: Callable[Arguments, Result], /, *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Future[Result]:
        require_room_for_thread()
        return super().submit(work, *arguments, **named)
