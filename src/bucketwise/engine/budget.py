"""Counted work for planning, so that the same query gets the same plan on any load."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Effort:
    """The work that is left to spend, in the seconds of `cost_model.py`. What a part spends, the whole does too.

    >>> whole = Effort(8.0)
    >>> half = whole.part(0.5)
    >>> half.spend(1)
    >>> half.left, whole.left
    (3.0, 7.0)
    """

    left: float
    whole: Effort | None = None

    def part(self, share: float) -> Effort:
        return Effort(max(self.left, 0) * share, self)

    def spend(self, work: float) -> None:
        self.left -= work
        if self.whole:
            self.whole.spend(work)
