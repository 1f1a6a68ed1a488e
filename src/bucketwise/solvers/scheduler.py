"""What a search offers to the driver in `portfolio`."""

from __future__ import annotations

from math import log
from typing import NamedTuple, Protocol

from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.problems.problem import Arithmetic


class Bracket(NamedTuple):
    """Bounds on a problem's value, as natural logarithms or as scores."""

    lower: float
    upper: float
    states: list[int] | None = None  # the incumbent, by variable; those that are maximised reach `lower`
    exact: bool = False

    def below(self, ceiling: float) -> Bracket:
        """With another upper bound taken into account."""
        return self._replace(upper=max(min(self.upper, ceiling), self.lower))


class Solver(Protocol):
    """A search that can be stopped and resumed. Making one is cheap: its work begins in `improve`."""

    @property
    def bracket(self) -> Bracket: ...

    @property
    def outcome(self) -> Outcome | None:
        """The exact answer, once it is proved."""

    def improve(self, seconds: float) -> None:
        """Search for about this long, or until the answer is proved."""


def gap_text(bracket: Bracket, arithmetic: Arithmetic) -> str:
    """
    >>> gap_text(Bracket(-12.0, -9.5), Arithmetic.SCORES)
    '9.5 <= cost <= 12'
    """
    if arithmetic is Arithmetic.SCORES:
        return f"{0.0 - bracket.upper:.12g} <= cost <= {0.0 - bracket.lower:.12g}"
    return f"{bracket.lower / log(10):.10g} <= log10 <= {bracket.upper / log(10):.10g}"
