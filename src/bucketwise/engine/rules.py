"""What the engine needs of a bucket rule that is defined outside it. Slices, clusters and the cache then serve it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

from bucketwise.engine.execution.native import NativeExecutor
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.progress import Report
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.plans import Plan


class BucketRule(Hashable, Protocol):
    """It writes its own program, and reads that program's outputs."""

    def shape(self) -> Hashable:
        """All that the program depends on, beside the model's structure."""

    def plan(self, settings: Settings) -> Plan | Refusal: ...

    def run(
        self, plan: Any, executor: NativeExecutor, conditioned: Mapping[int, int], report: Report | None
    ) -> Outcome:
        """The outcome of its own plan, with the cutset at the states `conditioned`."""

    def merged(self, one: Any, other: Any, maximises: bool) -> Outcome:
        """The outcome of two of its slices, which differ in a maximised variable or in a summed one."""
