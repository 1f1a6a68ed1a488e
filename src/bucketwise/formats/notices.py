"""Warnings about a file that is loaded or saved, which a caller may collect instead. Every command imports this."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from bucketwise.errors import FormatWarning

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str) -> None:
    if (messages := _collected.get()) is not None:
        messages.append(message)
    else:
        warnings.warn(message, FormatWarning, stacklevel=2)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """A list that takes this thread's messages, which are then not issued as warnings."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
