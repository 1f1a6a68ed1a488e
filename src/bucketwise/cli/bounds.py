"""--bounds: the last interval that the time limit, or Ctrl-C, allows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import bucketwise as bw
from bucketwise.algebra.tabular import assignment_sheet
from bucketwise.cli.command import Reply, finite
from bucketwise.cli.request import Request
from bucketwise.engine.execution.progress import is_terminal, status_line
from bucketwise.errors import QueryError


def bounded(request: Request, task: str, variables: list[str] | None = None) -> Reply:
    if getattr(request.args, "k", None) is not None or request.args.format == "uai":
        raise QueryError("--bounds gives one interval, as text or JSON; it goes with neither -k nor --format uai")
    i_bound = getattr(request.args, "i_bound", None)
    intervals = bw.bounds(
        request.model, task, request.evidence, variables=variables, i_bound=i_bound, **request.options
    )
    last = last_interval(intervals, lambda interval: _line(interval, request.model))
    return interval_reply(last, has_assignment=task not in ("pr", "count"), model=request.model)


def last_interval(intervals: Iterator[Any], line: Callable[[Any], str]) -> Any:
    """The last before the end or Ctrl-C. A terminal shows each one's line as it comes."""
    last = next(intervals)
    with suppress(KeyboardInterrupt), status_line() as show:
        for last in intervals:
            if is_terminal():
                show(line(last))
    return last


def interval_reply(interval: Any, has_assignment: bool, model: object = None) -> Reply:
    """An `Interval` or a `CostInterval` as the command line prints it."""
    quantity, lower, upper = _ends(interval)
    fields = {f"{quantity}_lower": finite(lower), f"{quantity}_upper": finite(upper), "exact": interval.exact}
    if interval.exact:
        fields[quantity] = finite(lower)
    if has_assignment:
        fields["assignment"] = interval.assignment
    return Reply(lambda: fields, lambda: [assignment_sheet(interval.assignment or {}, _line(interval, model))])


def _ends(interval: Any) -> tuple[str, Any, Any]:
    quantity = "cost" if hasattr(interval, "cost_lower") else "log10"
    return quantity, getattr(interval, f"{quantity}_lower"), getattr(interval, f"{quantity}_upper")


def _line(interval: Any, model: object) -> str:
    quantity, *ends = _ends(interval)
    if getattr(model, "maximizes", False):
        quantity, ends = "maximum", [0 - end for end in reversed(ends)]
    lower, upper = (end if isinstance(end, int) else f"{end:.12g}" for end in ends)
    claim = f"{quantity} = {lower}, exactly" if interval.exact else f"{lower} <= {quantity} <= {upper}"
    return f"{claim}  (after {interval.seconds:.1f} s)"
