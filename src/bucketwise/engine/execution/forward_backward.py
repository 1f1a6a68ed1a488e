"""The forward-backward algorithm on a dynamic network, over one stretch of consecutive steps at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table, align
from bucketwise.engine.execution.batches import Answers, differentiated_entries, pass_messages, solve_blocks
from bucketwise.engine.execution.running import execute
from bucketwise.engine.options import Settings
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.batches import GAP, Cases, Messages, blocks_forecast, plan_blocks
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.time_slices import Slice, TimeSlices
from bucketwise.models.dynamic import Lagged
from bucketwise.threads import Pool

LEAST_PLAIN_LOG = -600  # a smaller entry of a message is stored as its logarithm
LEAST_POOLED_VALUE = 1e-250  # of a step, for its reciprocal to be safe as a weight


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

    def observed(self) -> set[int]:
        """The variables that have a state at some step."""
        most = self.states[:, self.history :].max(axis=1, initial=GAP).tolist()
        return {variable for variable, state in zip(self.variables, most, strict=True) if state > GAP}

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
    """A stretch with the messages of each part."""

    stretch: Stretch
    forward: Sequence[Table]
    backward: Sequence[Table]  # none in filtering
    log10: Table  # of each step's observations, given the earlier ones

    def last(self) -> list[Table]:
        """The forward messages that the next stretch starts from."""
        return [messages[self.stretch.rows].copy() for messages in self.forward]


class ForwardBackward(NamedTuple):
    """In an array of messages, number i + 1 lies between step i of a stretch and the next step.

    With `maximised`, the backward messages are about the best path of those variables and of the interface.
    """

    slices: TimeSlices
    settings: Settings
    maximised: Collection[int] | None = None

    @property
    def start(self) -> list[Table]:
        return [part.start for part in self.slices.parts]

    def forward(self, stretch: Stretch, before: Sequence[Table]) -> Passed:
        """The distribution of the interface given the steps so far. `before` is the last of the stretch before.

        One more message at the end is the one that starts a sequence.
        """
        forward, log10 = self._begun(stretch, before), np.zeros(stretch.rows)
        for phase, rows in _by_phase(stretch):
            for part, messages in zip(self.slices.parts, forward, strict=True):
                cases = _cases(part, stretch, rows, Messages(messages, _pasts(stretch, phase, rows)))
                log10[rows] += self._pass(part.forward(phase), cases, Messages(messages, rows + 1)).log10
        return Passed(stretch, forward, (), log10)

    def backward(self, stretch: Stretch, after: Sequence[Table] | None) -> list[Table]:
        """The likelihood of the later steps, up to a factor. `after` is the first of the next stretch."""
        backward = [np.empty((stretch.rows + 1, part.entries)) for part in self.slices.parts]
        for number, messages in enumerate(backward):
            messages[-1] = 1 if after is None else after[number]
            messages[:-1][stretch.phases == 0] = 1
        for phase, rows in reversed(list(_by_phase(stretch))):
            rows = rows[::-1].copy()
            for part, messages in zip(self.slices.parts, backward, strict=True) if phase else ():
                cases = _cases(part, stretch, rows, Messages(messages, rows + 1))
                self._pass(part.backward(phase, self.maximised), cases, Messages(messages, rows))
        return backward

    def both(self, stretch: Stretch, before: Sequence[Table], after: Sequence[Table] | None) -> Passed:
        """Neither pass needs the other, so long ones run side by side."""
        threads, parameters = self.settings.threads, self.settings.parameters
        if threads == 1 or stretch.rows * self.slices.entries < parameters.side_by_side_entries:
            return self.forward(stretch, before)._replace(backward=self.backward(stretch, after))
        halved = self._replace(settings=replace(self.settings, threads=threads // 2))
        with Pool(1) as pool:
            backward = pool.submit(halved.backward, stretch, after)
            return halved.forward(stretch, before)._replace(backward=backward.result())

    def best_path(self, stretch: Stretch, before: Sequence[Table], backward: Sequence[Table]) -> tuple[Passed, Table]:
        """The states of the stretch's columns on the best path (Viterbi). The forward messages mark that path."""
        assert self.maximised is not None
        forward, log10 = self._begun(stretch, before), np.zeros(stretch.rows)
        states = np.zeros((len(stretch.variables), stretch.rows), np.intc)
        for phase, rows in _by_phase(stretch):
            for part, marks, later in zip(self.slices.parts, forward, backward, strict=True):
                problem, past = part.decoding(phase, self.maximised), Messages(marks, _pasts(stretch, phase, rows))
                cases = _cases(part, stretch, rows, past, Messages(later, rows + 1))
                found = self._pass(problem, cases, Messages(marks, rows + 1, part.outgoing))
                best = dict(zip(problem.question.outer, found.best, strict=True))
                log10[rows] += found.log10
                for out, variable in zip(states, stretch.variables, strict=True):
                    if variable in part.owned:
                        out[rows] = best[part.numbers[Lagged(variable, 0)]]
        return Passed(stretch, forward, backward, log10), states

    def posteriors(self, passed: Passed, targets: Sequence[int], out: Table) -> Table:
        """Write the marginals of the targets end to end. Returns which steps are impossible."""
        stretch, forward, backward, log10 = passed
        impossible: Table = log10 == -np.inf
        if (problem := self.slices.interface_posteriors(targets)) is None:
            for phase, rows in _by_phase(stretch):
                problem = self.slices.posteriors(phase, targets, bool(backward))
                found = self._solve(problem, self._between(passed, phase, rows))
                out[:, rows], impossible[rows] = found.marginals, found.log10 == -np.inf
        elif not backward:
            _marginalise(self.slices.parts, [messages[1:-1] for messages in forward], targets, out)
            out[:, np.flatnonzero(impossible)] = np.nan
        else:
            received = tuple(Messages(each, np.arange(1, stretch.rows + 1)) for each in (*forward, *backward))
            cases = Cases((), np.empty((0, stretch.rows), np.intc), received=received)
            impossible = self._solve(problem, cases, out).log10 == -np.inf
        return impossible

    def add_counts(self, passed: Passed, counts: dict[int, Table]) -> Table:
        """Add to the flat expected counts of some templates. Returns which steps are of an impossible sequence."""
        impossible = np.zeros(passed.stretch.rows, bool)
        for phase, rows in _by_phase(passed.stretch):
            problem, templates = self.slices.counts(phase, counts)
            weights = np.ones(len(rows)) if passed.stretch.weights is None else passed.stretch.weights[rows]
            cases = self._between(passed, phase, rows)._replace(weights=weights)
            plan = plan_blocks(problem, cases, self.settings)
            seconds = blocks_forecast(plan, len(rows), self.settings).estimated_seconds
            if (found := self._pooled_counts(problem, cases, passed, rows, seconds)) is None:
                answers = solve_blocks(problem, cases, plan, self.settings)
                impossible[rows], found = answers.log10 == -np.inf, answers.counts
            start = 0
            for total in map(counts.__getitem__, templates):
                total += found[start : (start := start + len(total))]
        return impossible

    def _pooled_counts(self, step: Problem, cases: Cases, passed: Passed, rows: Table, seconds: float) -> Table | None:
        """The counts of all rows from one sum over them, if that is safe and takes less than so many seconds.

        The messages give each row's value, so it can be weighted beforehand. A large table then costs one matrix
        product, and not a table of derivatives for each row.
        """
        if seconds < self.settings.parameters.least_pooled_seconds:
            return None
        values = 10 ** passed.log10[rows]
        for forward, backward in zip(passed.forward, passed.backward, strict=True):
            if min(forward.min(), backward.min()) < 0:
                return None
            values *= np.einsum("re,re->r", forward[1:-1], backward[1:])[rows]
        assert cases.weights is not None
        if values.min() < LEAST_POOLED_VALUE or not (heaviest := cases.weights.max()):
            return None
        problem = cases.pooled(step, cases.weights / heaviest / values)
        plan = planner.planned(problem, self.settings)
        if not isinstance(plan, Plan) or plan.forecast.estimated_seconds > seconds:
            return None
        outcome = execute(problem, plan, self.settings, None)
        return np.asarray(differentiated_entries(step) * outcome.derivatives.over(outcome.value) * cases.weights.sum())

    def _begun(self, stretch: Stretch, before: Sequence[Table]) -> list[Table]:
        forward = [np.empty((stretch.rows + 2, part.entries)) for part in self.slices.parts]
        for messages, first, start in zip(forward, before, self.start, strict=True):
            messages[0], messages[-1] = first, start
        return forward

    def _pass(self, problem: Problem, cases: Cases, sent: Messages) -> Answers:
        return pass_messages(problem, cases, plan_blocks(problem, cases, self.settings, longest=1), sent, self.settings)

    def _solve(self, problem: Problem, cases: Cases, out: Table | None = None) -> Answers:
        return solve_blocks(problem, cases, plan_blocks(problem, cases, self.settings), self.settings, out)

    def _between(self, passed: Passed, phase: int, rows: Table) -> Cases:
        past = [Messages(each, _pasts(passed.stretch, phase, rows)) for each in passed.forward]
        future = [Messages(each, rows + 1) for each in passed.backward]
        return _cases(self.slices.whole, passed.stretch, rows, *past, *future)


def _cases(part: Slice, stretch: Stretch, rows: Table, *received: Messages) -> Cases:
    """A column for each observed variable of a step, and for the earlier states of the known ones."""
    columns = dict(zip(stretch.variables, stretch.states, strict=True))
    nodes = [node for node in part.nodes if node.variable in (part.known if node.lag else columns)]
    states = np.empty((len(nodes), len(rows)), np.intc)
    for out, (variable, lag) in zip(states, nodes, strict=True):
        out[:] = columns[variable][stretch.history - lag :].take(rows)
    return Cases(part.scope(nodes), states, received=received)


def widened(messages: Sequence[Table], old: TimeSlices, new: TimeSlices, stretch: Stretch) -> list[Table]:
    """The messages before a stretch, joined as the new parts are, with axes for the variables that were known."""
    columns, found = dict(zip(stretch.variables, stretch.states, strict=True)), []
    for part in new.parts:
        axes, logs = [node for node in part.axes if node.variable not in old.known], np.zeros(())
        for earlier, message in zip(old.parts, messages, strict=True):
            if earlier.owned <= part.owned:
                own = np.log(message, out=np.where(message < 0, message, -np.inf), where=message > 0)
                logs = logs + align(own.reshape(earlier.shape), part.scope(earlier.axes), part.scope(axes))
        places = [columns[v][stretch.history - max(lag, 1)] if v in old.known else slice(None) for v, lag in part.axes]
        table = np.zeros(part.shape)
        table[tuple(places)] = np.where((logs < LEAST_PLAIN_LOG) & (logs > -np.inf), logs, np.exp(logs))
        found.append(table.ravel())
    return found


def _marginalise(parts: Sequence[Slice], forward: Sequence[Table], targets: Sequence[int], out: Table) -> None:
    """A forward message is the filtered posterior of its part's interface."""
    start, plain = 0, [np.exp(each, out=each.copy(), where=each < 0) if each.min() < 0 else each for each in forward]
    places = {node: (number, axis) for number, part in enumerate(parts) for axis, node in enumerate(part.sent, 1)}
    for number, axis in (places[Lagged(target, 0)] for target in targets):
        table = plain[number].reshape(-1, *parts[number].shape)
        if others := tuple(other for other in range(1, table.ndim) if other != axis):
            table = table.sum(axis=others)
        out[start : (start := start + table.shape[1])] = table.T


def _by_phase(stretch: Stretch) -> Iterator[tuple[int, Table]]:
    """A step follows one of its own phase or of the one before, so each phase of all sequences can run at once."""
    for phase in np.flatnonzero(np.bincount(stretch.phases)).tolist():
        yield phase, np.flatnonzero(stretch.phases == phase)


def _pasts(stretch: Stretch, phase: int, rows: Table) -> Table:
    return rows if phase else np.full(len(rows), stretch.rows + 1)
