"""Filtering and smoothing in a dynamic network: the posteriors at each step of a sequence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import Unpack, cast

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.forward_backward import ForwardBackward, Passed, Stretch
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.problems.time_slices import TimeSlices, ancestors
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.evidence import Evidence
from bucketwise.queries.common import require
from bucketwise.queries.learning.steps import (
    Carried,
    Filter,
    StepReader,
    check_followed,
    passes_over,
    recorded,
    step_settings,
)
from bucketwise.queries.scoring import Frame, ScoreColumns, Scores


class StepScorer:
    """A question about every step in the consecutive parts of one table."""

    def __init__(
        self,
        dynamic: DynamicNetwork,
        header: Sequence[object],
        steps: StepReader,
        targets: Names | None,
        most_probable: bool,
        options: Options,
    ) -> None:
        self.dynamic, self.variables = dynamic, steps.variables
        self.targets = dynamic.indices(() if targets is None else targets)
        check_followed(dynamic, self.targets)
        self.shown = resolve_options(dynamic, options)
        self.settings = step_settings(dynamic, self.shown)
        self.relevant = ancestors(dynamic, [*self.targets, *self.variables])
        asked = [dynamic.variables[number] for number in self.targets]
        self.columns = ScoreColumns(header, steps.positions, asked, most_probable)
        self._log10 = 0.0  # of the latest sequence so far

    def scores(self, parts: Iterable[tuple[Carried, Stretch]], smooth: bool) -> Iterator[tuple[Carried, Scores]]:
        """The columns to add to each part. What comes with a part is handed back with them."""
        if not smooth:
            so_far = Filter(self.dynamic, self.relevant)
            for carried, stretch in parts:
                passes = so_far.passes_for(stretch, self.settings)
                yield carried, self._joined(passes, stretch.rows, so_far.filtered(passes, stretch))
            return
        with recorded(self.dynamic, self.variables, parts, self.settings) as (recording, waiting):
            slices = TimeSlices(self.dynamic, self.relevant, recording.observed, recording.known)
            passed = recording.smoothed(passes := passes_over(slices, self.settings))
            for carried, rows in waiting:
                yield carried, self._joined(passes, rows, passed)

    def _cumulative(self, stretch: Stretch, log10: Table) -> Table:
        """After an impossible step, the rest of its sequence is impossible too, so the sums need not carry that."""
        impossible = log10 == -inf
        sums = np.concatenate([[self._log10], np.minimum(log10, 0)])
        sums[1:][impossible] = 0
        sums = sums.cumsum()
        starts = np.flatnonzero(stretch.phases == 0)
        if len(starts):
            sums[1 + starts[0] :] -= np.repeat(sums[starts], np.diff(starts, append=stretch.rows))
        self._log10 = float(sums[-1])
        sums[1:][impossible] = -inf
        return sums[1:]

    def _joined(self, passes: ForwardBackward, rows: int, stretches: Iterator[Passed]) -> Scores:
        """The scores of the next stretches, which have this many steps together."""
        states = sum(self.dynamic.variables[number].size for number in self.targets)
        log10, marginals, impossible = np.empty(rows), np.empty((states, rows)), np.empty(rows, bool)
        done = 0
        with progress.showing(self.shown, rows * len(self.relevant) * COSTS.prepared_step, "Tracking") as show:
            while done < rows:
                passed = next(stretches)
                own = slice(done, done := done + passed.stretch.rows)
                log10[own] = self._cumulative(passed.stretch, passed.log10)
                impossible[own] = passes.posteriors(passed, self.targets, marginals[:, own])
                if show:
                    show(done / rows)
        return self.columns.scores(log10, marginals, impossible)


def require_dynamic(model: object) -> None:
    require(model, DynamicNetwork, "a dynamic network")


def track(
    dynamic: DynamicNetwork,
    cases: Frame,
    targets: Names | None = None,
    evidence: Evidence = None,
    *,
    smooth: bool = False,
    sequence: str | None = None,
    most_probable: bool = False,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Frame:
    """The posteriors at each time step, exactly, by the forward-backward algorithm.

    Args:
        cases: A pandas, Polars or Arrow table with one row for each step, in order of time. A column that names a
            variable is evidence, as in `score`. Rows of gaps at the end give predictions.
        targets: The variables to give posteriors of.
        evidence: States that hold at every step, such as that of a static variable.
        smooth: Whether a posterior is given all steps of its sequence. By default it is given the steps up to its own.
        sequence: A column that tells several sequences apart. The rows of each must follow one another.
        most_probable: Whether to add each target's most probable state.
        ignore: Columns that are not evidence, although they name variables.

    Returns:
        A table of the same kind, with the columns that `score` adds. `log10_evidence` is that of the sequence up to and
        including the row. A row whose posterior is given impossible evidence says so under `problem`.

    Raises:
        QueryError: No column names a variable, or a cell names no state.
        TooLarge: The variables that link one step to the next have too many states together.

    >>> import pandas as pd
    >>> from bucketwise import Factor, Variable, lagged
    >>> rain, umbrella = Variable("Rain", ["no", "yes"]), Variable("Umbrella", ["no", "yes"])
    >>> weather = DynamicNetwork(
    ...     [Factor([rain], [0.5, 0.5]), Factor([rain, umbrella], [[0.8, 0.2], [0.1, 0.9]])],
    ...     [Factor([lagged(rain), rain], [[0.7, 0.3], [0.3, 0.7]])],
    ... )
    >>> track(weather, pd.DataFrame({"Umbrella": ["yes", "yes"]}), "Rain")["P(Rain=yes)"].round(3).tolist()
    [0.818, 0.883]
    """
    require_dynamic(dynamic)
    table = FrameCases(cases)
    reader = CaseReader(dynamic, table.header, names_of(ignore))
    steps = StepReader(dynamic, table.header, reader, evidence, sequence)
    scorer = StepScorer(dynamic, table.header, steps, targets, most_probable, options)
    stretch = steps.read(table.coded(reader, scorer.settings.threads, steps.positions), table.place)
    ((_, scores),) = scorer.scores([(None, stretch)], smooth)
    return cast(Frame, table.with_added(scorer.columns.replaced, scores.columns))
