"""Everything that bucketwise raises on purpose."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bucketwise.engine.planning.forecast import Forecast


class BucketwiseError(Exception):
    """The base of every error that bucketwise raises on purpose.

    It is raised itself where the fault is in neither the model nor the query, as when a file cannot be written.
    """


class ModelError(BucketwiseError):
    """A model, or the file that should hold one, is not valid. For a file, the message gives the line.

    Attributes:
        variable: The name of the variable at fault, or None.
        row: The position of each parent's state in the row at fault, or None.
    """

    def __init__(self, message: str, *, variable: str | None = None, row: tuple[int, ...] | None = None) -> None:
        super().__init__(message)
        self.variable = variable
        self.row = row


class QueryError(BucketwiseError):
    """A question, its evidence or its options do not fit the model.

    It is also raised for a file of evidence or policies that is not valid, and for a feature whose extra is missing.
    """


class ImpossibleEvidence(BucketwiseError):
    """The evidence has probability zero, or the problem has no solution.

    Attributes:
        conflict: The labels of findings that cannot hold together, if such a set was cheap to find. `conflicts` looks
            for longer.
    """

    def __init__(self, message: str = "the evidence has probability zero", conflict: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.conflict = tuple(conflict)


class TooLarge(BucketwiseError):
    """A query does not fit the memory limit or the time limit.

    Attributes:
        forecast: What elimination would cost, if that is known.
        interval: Where a search was stopped, its best assignment so far and its bound. Otherwise None.
    """

    def __init__(self, message: str, forecast: Forecast | None = None, interval: Any = None) -> None:
        super().__init__(message)
        self.forecast = forecast
        self.interval = interval


class OutOfTime(TooLarge):
    """The whole query has passed its deadline, so no other way of answering it is to be tried."""

    def __init__(self, message: str = "", forecast: Forecast | None = None, interval: Any = None) -> None:
        message = message or "this query was stopped at its time limit. Observe more variables, or raise --time-limit."
        super().__init__(message, forecast, interval)


class Unprovable(TooLarge):
    """A search can prove no more, however long it goes on. The message ends a sentence that says how far it got."""


class FormatWarning(UserWarning):
    """A saved file cannot hold all of a model's names or annotations, or a loaded one had to be filled in or scaled."""


def missing_extra(need: str, extra: str) -> QueryError:
    """The error for a feature whose optional libraries are not installed."""
    return QueryError(f"{need}: run pip install '.[{extra}]' in the source folder of bucketwise")


def import_extra(module: str, need: str, extra: str) -> Any:
    """A module that an extra installs."""
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra(need, extra) from None
