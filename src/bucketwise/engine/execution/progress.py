"""Watching a long run: its progress bar, and its deadline."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from bucketwise.engine.options import Settings

if TYPE_CHECKING:
    from rich.live import Live

Report = Callable[[float], None]

LEAST_SHOWN_SECONDS = 0.7


def wanted(settings: Settings, seconds: float) -> bool:
    """Whether a run that is forecast to take this long needs `reporting` at all."""
    return settings.budget.has_deadline or _is_shown(settings, seconds)


@contextmanager
def reporting(settings: Settings, seconds: float, label: str = "Eliminating") -> Iterator[Report | None]:
    """A function to call with the fraction done, if anyone is watching. Past the deadline, it raises `OutOfTime`."""
    with showing(settings, seconds, label) as show:

        def report(done: float) -> None:
            settings.budget.check()
            if show:
                show(done)

        yield report if settings.budget.has_deadline else show


@contextmanager
def showing(settings: Settings, seconds: float, label: str) -> Iterator[Report | None]:
    """The progress bar alone, for a caller that keeps its own time."""
    if not _is_shown(settings, seconds):
        yield None
    elif callable(settings.progress):
        yield settings.progress
        settings.progress(1.0)
    else:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
            task = bar.add_task(label, total=1)
            yield lambda done: bar.update(task, completed=done, refresh=True)


def is_terminal() -> bool:
    return bool(sys.stderr and not sys.stderr.closed and sys.stderr.isatty())


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """A function that rewrites one line of standard error. The line is wiped at the end."""
    with ExitStack() as ending:

        @cache
        def live() -> Live:  # most searches end before they show anything, and so never import Rich
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, force_terminal=True, markup=False, emoji=False, highlight=False)
            return ending.enter_context(
                Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
            )

        yield lambda text: live().update(text, refresh=True)


def part(report: Report | None, start: float, length: float) -> Report | None:
    """The report for one part of a longer run."""
    return report and (lambda done: report(start + length * done))


def _is_shown(settings: Settings, seconds: float) -> bool:
    """By default, a run that is forecast to be long shows a bar in a terminal."""
    if settings.progress is None:
        return seconds > LEAST_SHOWN_SECONDS and is_terminal()
    return bool(settings.progress)
