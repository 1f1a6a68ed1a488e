"""Refusing a result that is too large or too slow to build, even though its program fits."""

from __future__ import annotations

from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import bytes_text, seconds_text, whole
from bucketwise.errors import TooLarge

# A result of this size is no burden beside the interpreter, whatever the memory limit.
SMALL_RESULT_BYTES = 1 << 20
PRINTED_CELL_BYTES = 100  # of a result on its way to text or JSON


def require_room(what: str, size: float, settings: Settings) -> None:
    """Refuse a result that grows with a number that the user chose, if it would pass the memory limit."""
    if size > max(settings.budget.memory, SMALL_RESULT_BYTES):
        raise TooLarge(
            f"{what} would take about {bytes_text(whole(size))}; the limit is {bytes_text(settings.budget.memory)}. "
            "Ask for fewer, or raise --memory."
        )


def require_time(what: str, seconds: float, settings: Settings) -> None:
    if seconds > settings.budget.limit:
        raise TooLarge(
            f"{what} would take about {seconds_text(seconds)}; "
            f"the time limit is {seconds_text(settings.budget.limit)}. Ask for fewer, or raise --time-limit."
        )
