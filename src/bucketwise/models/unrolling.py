"""Influence diagrams that stand for many steps of a process, and are unrolled only when a query needs their nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from bucketwise.caching import cached_property
from bucketwise.models.annotations import Notes
from bucketwise.models.base import Lazy

if TYPE_CHECKING:
    from bucketwise.models.diagrams import InfluenceDiagram
    from bucketwise.models.dynamic_diagrams import DynamicDiagram


class Process(NamedTuple):
    """How a diagram is unrolled from one step. Apart from the first and the last `margin` steps, all look alike."""

    unrolled: Callable[[int], InfluenceDiagram]  # for any number of steps
    steps: int
    discount: float
    margin: int
    decisions: int  # in each step, with more than one option
    opening: int  # how many variables come before those of the second step
    dynamic: DynamicDiagram | None = None  # set if results are to name its nodes, and not each step's copy of them


class LazilyUnrolled(Lazy):
    """A diagram that may hold only its `Process`, since the maximum expected utility needs just a few steps."""

    _process: Process | None = None

    @classmethod
    def _of_process(cls, process: Process, name: str) -> Self:
        return cls._lazily(_process=process, name=name)

    @property
    def _dynamic(self) -> DynamicDiagram | None:
        """The dynamic diagram whose query this diagram answers, if any."""
        return self._process and self._process.dynamic

    @cached_property
    def _unrolled(self) -> InfluenceDiagram:
        assert self._process
        return self._process.unrolled(self._process.steps)

    @cached_property
    def notes(self) -> Notes:  # type: ignore[override]
        return self._unrolled.notes if self._process else Notes()

    def _make(self, field: str) -> Any:
        # All fields come at once, since an edited copy drops the process and keeps only the fields that are there.
        for key in (*self.__dataclass_fields__, "notes"):
            self.__dict__.setdefault(key, getattr(self._unrolled, key))
        return self.__dict__[field]

    def __getstate__(self) -> dict[str, Any]:
        if not self._process:
            return super().__getstate__()
        return {key: self.__dict__[key] for key in ("_is_lazy", "_process", "name", "notes") if key in self.__dict__}
