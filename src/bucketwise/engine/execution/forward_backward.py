"""The forward-backward algorithm on a dynamic network, over one stretch of consecutive steps at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.execution.batches import Answers, pass_messages, solve_blocks
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.batches import GAP, Cases, Messages, plan_blocks
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.time_slices import TimeSlices
from bucketwise.models.dynamic import Lagged


class Stretch(NamedTuple):
    """Consecutive steps, of one sequence or of several."""

    variables: tuple[int, ...]  # of the columns
    states: Table  # by column: some steps before the stretch, as far as any arc looks back, and then its own
    phases: Table  # of its own steps; 0 starts a sequence
    weights: Table | None = None  # of its own steps in the expected counts, if not 1

    @property
    def rows(self) -> int:
        return len(self.phases)

    @property
    def history(self) -> int:
        return int(self.states.shape[1]) - self.rows

    def of(self, start: int, stop: int) -> Stretch:
        weights = None if self.weights is None else self.weights[start:stop]
        return Stretch(self.variables, self.states[:, start : stop + self.history], self.phases[start:stop], weights)

    def known(self, static: Collection[int]) -> set[int]:
        """The variables that have no gap and, if they are static, do not change within a sequence."""
        found = set()
        for variable, cells in zip(self.variables, self.states, strict=True):
            own = cells[self.history :]
            changes = variable in static and ((own != cells[self.history - 1 : -1]) & (self.phases > 0)).any()
            if own.min(initial=0) > GAP and not changes:
                found.add(variable)
        return found


class Passed(NamedTuple):
    """A stretch with its messages."""

    stretch: Stretch
    forward: Table
    backward: Table | None  # for smoothing
    log10: Table  # of each step's observations, given the earlier ones


class ForwardBackward(NamedTuple):
    """In an array of messages, number i + 1 lies between step i of a stretch and the next step."""

    slices: TimeSlices
    settings: Settings

    def forward(self, stretch: Stretch, before: Table) -> tuple[Table, Table]:
        """The distribution of the interface given the steps so far, and log10 P(step | earlier steps).

        `before` is the last message of the stretch before. One more at the end is the message that starts a sequence.
        """
        messages, log10 = np.empty((stretch.rows + 2, self.slices.entries)), np.empty(stretch.rows)
        messages[0], messages[-1] = before, self.slices.start
        for phase, rows in _by_phase(stretch):
            received = Messages(messages, _pasts(stretch, phase, rows))
            log10[rows] = self._pass(self.slices.forward(phase), stretch, rows, received, rows + 1)
        return messages, log10

    def backward(self, stretch: Stretch, after: Table | None) -> Table:
        """The likelihood of the later steps, up to a factor. `after` is the first message of the next stretch."""
        messages = np.empty((stretch.rows + 1, self.slices.entries))
        messages[-1] = 1 if after is None else after
        messages[:-1][stretch.phases == 0] = 1
        for phase, rows in reversed(list(_by_phase(stretch))):
            if phase > 0:
                rows = rows[::-1].copy()
                self._pass(self.slices.backward(phase), stretch, rows, Messages(messages, rows + 1), rows)
        return messages

    def posteriors(self, passed: Passed, targets: Sequence[int], out: Table) -> Table:
        """Write the marginals of the targets end to end. Returns which steps are impossible."""
        stretch, forward, backward, log10 = passed
        impossible: Table = log10 == -np.inf
        if (problem := self.slices.interface_posteriors(targets)) is None:
            for phase, rows in _by_phase(stretch):
                problem = self.slices.posteriors(phase, targets, backward is not None)
                found = self._solve(problem, self._between(passed, phase, rows))
                out[:, rows], impossible[rows] = found.marginals, found.log10 == -np.inf
        elif backward is None:
            _marginalise(forward[1:-1].reshape(stretch.rows, *self.slices.shape), problem.question.marginals, out)
            out[:, np.flatnonzero(impossible)] = np.nan
        else:
            which = np.arange(1, stretch.rows + 1)
            received = Messages(forward, which), Messages(backward, which)
            cases = Cases((), np.empty((0, stretch.rows), np.intc), received=received)
            impossible = self._solve(problem, cases, out).log10 == -np.inf
        return impossible

    def add_counts(self, passed: Passed, counts: dict[int, Table]) -> Table:
        """Add to the flat expected counts of some templates. Returns which steps are of an impossible sequence."""
        impossible = np.empty(passed.stretch.rows, bool)
        for phase, rows in _by_phase(passed.stretch):
            problem, templates = self.slices.counts(phase, counts)
            weights = None if passed.stretch.weights is None else passed.stretch.weights[rows]
            found = self._solve(problem, self._between(passed, phase, rows)._replace(weights=weights))
            impossible[rows], start = found.log10 == -np.inf, 0
            for total in map(counts.__getitem__, templates):
                total += found.counts[start : (start := start + len(total))]
        return impossible

    def _pass(self, problem: Problem, stretch: Stretch, rows: Table, received: Messages, sent: Table) -> Table:
        cases = self._cases(stretch, rows, (received,))
        plan = plan_blocks(problem, cases, self.settings, longest=1)
        return pass_messages(problem, cases, plan, Messages(received.tables, sent), self.settings)

    def _solve(self, problem: Problem, cases: Cases, out: Table | None = None) -> Answers:
        return solve_blocks(problem, cases, plan_blocks(problem, cases, self.settings), self.settings, out)

    def _between(self, passed: Passed, phase: int, rows: Table) -> Cases:
        stretch, forward, backward, _ = passed
        past = Messages(forward, _pasts(stretch, phase, rows))
        return self._cases(stretch, rows, (past,) if backward is None else (past, Messages(backward, rows + 1)))

    def _cases(self, stretch: Stretch, rows: Table, received: tuple[Messages, ...]) -> Cases:
        """A column for each observed variable of a step, and for the earlier states of the known ones."""
        slices, columns = self.slices, dict(zip(stretch.variables, stretch.states, strict=True))
        nodes = [(v, lag) for v, lag in slices.nodes if v in (slices.known if lag else columns)]
        states = np.empty((len(nodes), len(rows)), np.intc)
        for out, (variable, lag) in zip(states, nodes, strict=True):
            out[:] = columns[variable][stretch.history - lag :].take(rows)
        return Cases(tuple(slices.numbers[Lagged(*node)] for node in nodes), states, received=received)


def widened(message: Table, old: TimeSlices, new: TimeSlices, stretch: Stretch) -> Table:
    """The message before a stretch, with axes for the variables that were known until then."""
    columns = dict(zip(stretch.variables, stretch.states, strict=True))
    places = [columns[v][stretch.history - max(lag, 1)] if v in old.known else slice(None) for v, lag in new.axes]
    table = np.zeros(new.shape)
    table[tuple(places)] = message.reshape(old.shape)
    return table.ravel()


def _marginalise(messages: Table, axes: Sequence[int], out: Table) -> None:
    """A forward message is the filtered posterior of the interface."""
    if messages.min() < 0:
        messages = np.exp(messages, out=messages.copy(), where=messages < 0)
    start, every = 0, range(1, messages.ndim)
    for axis in axes:
        others = tuple(other for other in every if other != axis + 1)
        table = messages.sum(axis=others) if others else messages
        out[start : (start := start + table.shape[1])] = table.T


def _by_phase(stretch: Stretch) -> Iterator[tuple[int, Table]]:
    """A step follows one of its own phase or of the one before, so each phase of all sequences can run at once."""
    for phase in np.flatnonzero(np.bincount(stretch.phases)).tolist():
        yield phase, np.flatnonzero(stretch.phases == phase)


def _pasts(stretch: Stretch, phase: int, rows: Table) -> Table:
    return rows if phase else np.full(len(rows), stretch.rows + 1)
