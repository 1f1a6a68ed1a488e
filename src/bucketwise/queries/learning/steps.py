"""A table of cases as the steps of a dynamic network, and the passes over them, in memory that does not grow."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.tabular import Coded
from bucketwise.engine.execution.forward_backward import ForwardBackward, Passed, Stretch, widened
from bucketwise.engine.options import Settings, refuse_client
from bucketwise.engine.planning.forecast import bytes_text, count_text
from bucketwise.engine.problems.time_slices import TimeSlices
from bucketwise.errors import ModelError, QueryError, TooLarge
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.sequences import SequenceStarts, sequence_column
from bucketwise.formats.cases.spool import Spool, spool
from bucketwise.models.chains import Chain
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.validation import first, row_text

Carried = TypeVar("Carried")

LEAST_STRETCH_ROWS = 32
SPARE_MESSAGES = 8  # beside those of a stretch's steps
NO_SEQUENCES = "only a dynamic network has sequences; the cases of this one are independent"


class StepReader:
    """Reads consecutive parts of a table that has a row for each step."""

    def __init__(
        self,
        dynamic: DynamicNetwork,
        header: Sequence[object],
        reader: CaseReader,
        evidence: Evidence,
        sequence: object,
    ) -> None:
        shared = shared_states(dynamic, evidence)
        check_columns(dynamic, reader.variables, shared)
        self.reader, self.shared = reader, np.array([*shared.values()], int)
        self.variables = (*reader.variables, *shared)
        check_followed(dynamic, self.variables)
        # The positions of the columns to read: the variables', and then that of the sequences.
        self.positions = [*reader.used, *([] if sequence is None else [sequence_column(header, sequence)])]
        self.starts = None if sequence is None else SequenceStarts()
        self.order = max(dynamic.order, 1)
        self.history: Table = np.zeros((len(self.variables), 1), np.int8)
        self.phase = 0  # of the next row, unless it starts a sequence
        self.kind = np.min_scalar_type(-2 - max(dynamic.variables[number].size for number in self.variables))

    def read(self, columns: Sequence[Coded], place: Callable[[int], str]) -> Stretch:
        own = self.reader.read_strictly(columns[: len(self.reader.used)], place)
        rows = own.shape[1]
        states = np.empty((len(self.variables), self.order + rows), self.kind)
        states[: len(own), : self.order], states[: len(own), self.order :] = self.history[: len(own)], own
        states[len(own) :] = self.shared[:, None]
        phases = np.arange(self.phase, self.phase + rows)
        if self.starts:
            phases -= np.maximum.accumulate(np.where(self.starts.read(columns[-1], place), phases, 0))
        phases = np.minimum(phases, self.order).astype(np.min_scalar_type(self.order))
        if rows:
            self.history, self.phase = states[:, rows:].copy(), int(phases[-1]) + 1
        return Stretch(self.variables, states, phases)


def shared_states(dynamic: DynamicNetwork, evidence: Evidence) -> dict[int, int]:
    """The state that the evidence gives each of its variables at every step, by number."""
    findings = resolve(dynamic, evidence)
    if findings.scopes:
        raise QueryError("the evidence on a dynamic network gives one state for a variable, which holds at each step")
    return findings.states


def check_columns(dynamic: DynamicNetwork, columns: Iterable[int], shared: Collection[int]) -> None:
    """Refuse a column for a variable that the evidence already fixes."""
    for variable in set(shared).intersection(columns):
        raise QueryError(f"{dynamic.names[variable]} has a column and is in the evidence; leave out one of them")


def check_followed(dynamic: DynamicNetwork, variables: Iterable[int]) -> None:
    if late := [dynamic.names[number] for number in variables if dynamic.names[number] in dynamic.terminal]:
        raise QueryError(
            f"{listing(late)} comes after the last step, so it belongs to no row. Ignore its column, "
            "or ask the unrolled network."
        )


def step_settings(dynamic: DynamicNetwork, settings: Settings) -> Settings:
    """Refuse what does not apply to steps. The caller shows the progress."""
    refuse_client(settings, "each step of a dynamic network waits for the one before")
    if isinstance(settings.order, tuple):
        raise QueryError("the order for a dynamic network is the name of a heuristic, such as min-fill")
    for table, _, _ in dynamic.templates:
        if not isinstance(table, Chain) and (empty := np.asarray(~table.values.any(axis=-1))).any():
            row = row_text(table.variables, first(empty))
            raise ModelError(f"{row} is all zeros; give the row its probabilities", variable=table.names[-1])
    return replace(settings, progress=False)


def passes_over(slices: TimeSlices, settings: Settings) -> ForwardBackward:
    if (size := 8 * SPARE_MESSAGES * slices.entries) > min(settings.budget.memory, 2.0**60):
        part = max(slices.parts, key=lambda part: part.entries)
        names = list(dict.fromkeys(part.dynamic.names[variable] for variable, _ in part.axes))
        raise TooLarge(
            f"what one step passes to the next has {count_text(min(part.entries, 1e300))} entries, over "
            f"{listing(names)}, and needs about {bytes_text(min(size, 1e300))}; the limit is "
            f"{bytes_text(settings.budget.memory)}. Observe more of them at every step, or raise --memory."
        )
    # The messages and the program's tables share the memory.
    return ForwardBackward(slices, settings.within(memory=settings.budget.memory / 2))


def stretch_rows(passes: ForwardBackward, entries: int) -> int:
    """How many steps to take at a time. Two stretches may be alive at once, each with two messages for a step."""
    size = passes.slices.entries
    room = min(passes.settings.budget.memory / (8 * 4 * size), passes.settings.parameters.stretch_rows)
    return max(1, int(min(max(entries // size, LEAST_STRETCH_ROWS), room)))


class Filter:
    """The forward messages after some steps. A variable joins them with the first stretch in which it has a gap."""

    def __init__(self, dynamic: DynamicNetwork, relevant: Collection[int]) -> None:
        self.dynamic, self.relevant = dynamic, relevant
        self.slices: TimeSlices | None = None
        self.messages: Sequence[Table] = ()

    def passes_for(self, whole: Stretch, settings: Settings) -> ForwardBackward:
        """Get ready for the next steps."""
        observed, known, old = whole.observed(), whole.known(self.dynamic.indices(self.dynamic.static)), self.slices
        if old is None:
            passes = passes_over(TimeSlices(self.dynamic, self.relevant, observed, known), settings)
            self.messages = passes.start
        elif old.known <= known and observed <= old.observed:
            passes = passes_over(old, settings)
        else:
            slices = TimeSlices(self.dynamic, self.relevant, old.observed | observed, old.known & known, old.parts)
            passes = passes_over(slices, settings)
            self.messages = widened(self.messages, old, slices, whole)
        self.slices = passes.slices
        return passes

    def filtered(self, passes: ForwardBackward, whole: Stretch) -> Iterator[Passed]:
        rows = stretch_rows(passes, passes.settings.parameters.filtered_entries)
        for start in range(0, whole.rows, rows):
            passes.settings.budget.check()
            passed = passes.forward(whole.of(start, start + rows), self.messages)
            self.messages = passed.last()
            yield passed


class Recording:
    """All steps of a table, for as many passes as are needed."""

    def __init__(self, dynamic: DynamicNetwork, variables: Iterable[int], stretches: Spool[Stretch], rows: int) -> None:
        self.static, self.stretches, self.most_rows = set(dynamic.indices(dynamic.static)), stretches, rows
        self.lengths: list[int] = []
        self.known, self.observed = set(variables), set[int]()

    def add(self, stretch: Stretch) -> None:
        self.known &= stretch.known(self.static)
        self.observed |= stretch.observed()
        for start in range(0, stretch.rows, self.most_rows):
            self.stretches.append(part := stretch.of(start, start + self.most_rows))
            self.lengths.append(part.rows)

    def filtered(self, passes: ForwardBackward) -> Iterator[Passed]:
        before = passes.start
        for place in self._places(passes):
            before = (passed := passes.forward(self._at(place), before)).last()
            passes.settings.budget.check()
            yield passed

    def smoothed(self, passes: ForwardBackward) -> Iterator[Passed]:
        before = passes.start
        for stretch, after in self._with_futures(passes):
            before = (passed := passes.both(stretch, before, after)).last()
            yield passed

    def best_paths(self, passes: ForwardBackward) -> Iterator[tuple[Passed, Table]]:
        before = passes.start
        for stretch, after in self._with_futures(passes):
            passed, states = passes.best_path(stretch, before, passes.backward(stretch, after))
            before = passed.last()
            yield passed, states

    def _with_futures(self, passes: ForwardBackward) -> Iterator[tuple[Stretch, list[Table] | None]]:
        """Each stretch with the backward messages at its end, which a first pass from the last one leaves."""
        places = self._places(passes)
        with spool(passes.settings.parameters.spooled_bytes) as checkpoints:
            checkpoints.append(after := None)
            for place in places[:0:-1]:
                checkpoints.append(after := [each[0].copy() for each in passes.backward(self._at(place), after)])
                passes.settings.budget.check()
            for done, place in enumerate(places):
                yield self._at(place), checkpoints[-1 - done]
                passes.settings.budget.check()

    def _places(self, passes: ForwardBackward) -> list[tuple[int, int, int]]:
        rows = stretch_rows(passes, passes.settings.parameters.smoothed_entries)
        return [(n, start, start + rows) for n, length in enumerate(self.lengths) for start in range(0, length, rows)]

    def _at(self, place: tuple[int, int, int]) -> Stretch:
        return self.stretches[place[0]].of(*place[1:])


@contextmanager
def recorded(
    dynamic: DynamicNetwork, variables: Iterable[int], parts: Iterable[tuple[Carried, Stretch]], settings: Settings
) -> Iterator[tuple[Recording, Iterable[tuple[Carried, int]]]]:
    """Record the steps of all parts. Also yields what came with each part, paired with its number of rows."""
    with spool(held := settings.parameters.spooled_bytes) as waiting, spool(held) as stretches:
        recording = Recording(dynamic, variables, stretches, settings.parameters.stretch_rows)
        for carried, stretch in parts:
            waiting.append((carried, stretch.rows))
            recording.add(stretch)
            settings.budget.check()
        yield recording, waiting
