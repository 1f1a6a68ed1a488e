"""A table of cases as the steps of a dynamic network, and the passes over them, in memory that does not grow."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing
from bucketwise.engine.execution.forward_backward import ForwardBackward, Passed, Stretch
from bucketwise.engine.options import Settings, refuse_client
from bucketwise.engine.planning.forecast import bytes_text, count_text
from bucketwise.engine.problems.time_slices import TimeSlices
from bucketwise.errors import ModelError, QueryError, TooLarge
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.columns import Coded
from bucketwise.formats.cases.sequences import SequenceStarts, sequence_column
from bucketwise.formats.cases.spool import Spool, spool
from bucketwise.models.chains import Chain
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.validation import first, row_text

LEAST_STRETCH_ROWS = 32
SPARE_MESSAGES = 8  # beside those of a stretch's steps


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
        findings = resolve(dynamic, evidence)
        if findings.scopes:
            raise QueryError(
                "the evidence on a dynamic network gives one state for a variable, which holds at each step"
            )
        for variable in findings.states.keys() & set(reader.variables):
            raise QueryError(f"{dynamic.names[variable]} has a column and is in the evidence; leave out one of them")
        self.reader, self.shared = reader, np.array([*findings.states.values()], int)
        self.variables = (*reader.variables, *findings.states)
        check_followed(dynamic, self.variables)
        # The positions of the columns to read: the variables', and then that of the sequences.
        self.positions = [*reader.used, *([] if sequence is None else [sequence_column(header, sequence)])]
        self.starts = None if sequence is None else SequenceStarts()
        self.order = max(dynamic.order, 1)
        self.history: Table = np.zeros((len(self.variables), 1), np.int8)
        self.phase = 0  # of the next row, unless it starts a sequence
        self.lags = max(1, *(lag for template in dynamic.templates for _, lag in template.scope))
        self.kind = np.min_scalar_type(-2 - max(dynamic.variables[number].size for number in self.variables))

    def read(self, columns: Sequence[Coded], place: Callable[[int], str]) -> Stretch:
        own = self.reader.read_strictly(columns[: len(self.reader.used)], place)
        rows = own.shape[1]
        states = np.empty((len(self.variables), self.lags + rows), self.kind)
        states[: len(own), : self.lags], states[: len(own), self.lags :] = self.history[: len(own)], own
        states[len(own) :] = self.shared[:, None]
        phases = np.arange(self.phase, self.phase + rows)
        if self.starts:
            phases -= np.maximum.accumulate(np.where(self.starts.read(columns[-1], place), phases, 0))
        phases = np.minimum(phases, self.order).astype(np.min_scalar_type(self.order))
        if rows:
            self.history, self.phase = states[:, rows:].copy(), int(phases[-1]) + 1
        return Stretch(self.variables, states, phases)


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


def passes_over(
    dynamic: DynamicNetwork, relevant: Collection[int], known: Collection[int], settings: Settings
) -> ForwardBackward:
    slices = TimeSlices(dynamic, relevant, known)
    if (size := 8 * SPARE_MESSAGES * slices.entries) > min(settings.budget.memory, 2.0**60):
        names = list(dict.fromkeys(dynamic.names[variable] for variable, _ in slices.axes))
        raise TooLarge(
            f"what one step passes to the next has {count_text(min(slices.entries, 1e300))} entries, over "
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


class Recording:
    """All steps of a table, for as many passes as are needed."""

    def __init__(self, dynamic: DynamicNetwork, variables: Iterable[int], stretches: Spool[Stretch], rows: int) -> None:
        self.static, self.stretches, self.most_rows = set(dynamic.indices(dynamic.static)), stretches, rows
        self.lengths: list[int] = []
        self.known = set(variables)

    def add(self, stretch: Stretch) -> None:
        self.known &= stretch.known(self.static)
        for start in range(0, stretch.rows, self.most_rows):
            self.stretches.append(part := stretch.of(start, start + self.most_rows))
            self.lengths.append(part.rows)

    def smoothed(self, passes: ForwardBackward) -> Iterator[Passed]:
        """The messages of each stretch in turn. A first pass from the end leaves a checkpoint between stretches."""
        rows = stretch_rows(passes, passes.settings.parameters.smoothed_entries)
        places = [(number, start) for number, length in enumerate(self.lengths) for start in range(0, length, rows)]
        with spool(passes.settings.parameters.spooled_bytes) as checkpoints:
            after, before = None, passes.slices.start
            for number, start in reversed(places):
                checkpoints.append(after)
                backward = passes.backward(self.stretches[number].of(start, start + rows), after)
                after = backward[0].copy()
                passes.settings.budget.check()
            for done, (number, start) in enumerate(places):
                stretch = self.stretches[number].of(start, start + rows)
                if done:
                    backward = passes.backward(stretch, checkpoints[-1 - done])
                forward, log10 = passes.forward(stretch, before)
                before = forward[stretch.rows].copy()
                passes.settings.budget.check()
                yield Passed(stretch, forward, backward, log10)
