"""What runs a program: the native kernels, or NumPy for a semiring that they lack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from bucketwise.algebra.factors import Table
from bucketwise.engine.execution.progress import Report
from bucketwise.models.factor_graph import FactorGraph


class Executor(Protocol):
    """One program and the memory for it. It can run many times, but on one thread at a time."""

    def run(
        self, graph: FactorGraph, more_tables: Sequence[Table], states: dict[int, int], report: Report | None = None
    ) -> None:
        """Run on the graph's tables and then `more_tables`, numbered as one list, with some variables at `states`."""

    def table(self, slot: int) -> tuple[Table, float]:
        """An output of the last run, and its shift: a power of two to multiply by, or a number to add to logarithms."""
