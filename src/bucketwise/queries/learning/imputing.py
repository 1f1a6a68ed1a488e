"""Filling the gaps in a table of cases with their jointly most probable states, in each row or in each sequence."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple, Unpack, cast

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.planning.batches import GAP
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.time_slices import TimeSlices, ancestors
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.filling import filled
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.evidence import Evidence
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import Network
from bucketwise.queries.common import unrolled
from bucketwise.queries.explanation import maximum_problem
from bucketwise.queries.learning.steps import NO_SEQUENCES, Carried, StepReader, passes_over, recorded, step_settings
from bucketwise.queries.learning.tables import Part
from bucketwise.queries.rows import RowQuery, require_rows_model
from bucketwise.queries.scoring import Frame


class Fills(NamedTuple):
    states: Table  # by column: the state for each gap, and GAP for a cell that stays as it is
    impossible: int  # how many rows with gaps have no filling


class Imputer:
    """Fills the rows of the tables that have one header."""

    def __init__(
        self, model: Network | InfluenceDiagram, reader: CaseReader, evidence: Evidence, options: Options
    ) -> None:
        names = [model.names[number] for number in reader.variables]

        def problem(network: Network, evidence: Evidence) -> Problem:
            return maximum_problem(network, names, evidence)

        self.reader, self.query = reader, RowQuery(model, reader.variables, problem, (), evidence, options)
        self.settings, self.positions = self.query.settings, list(reader.used)  # of the columns to read

    def fills(self, parts: Iterable[tuple[Carried, Part]]) -> Iterator[tuple[Carried, Fills]]:
        """The fills of each part, paired with the item that the caller passed along with it."""
        for carried, part in parts:
            states = self.reader.read_strictly(*part)
            gaps = states == GAP
            rows = np.flatnonzero(gaps.any(axis=0))
            answers = self.query.answers(states.take(rows, axis=1))
            possible = answers.log10 > -inf
            fills = np.full_like(states, GAP)
            fills[:, rows] = np.where(gaps[:, rows] & possible, answers.best, GAP)
            yield carried, Fills(fills, int(np.count_nonzero(~possible)))


class PathImputer:
    """Fills the steps of a dynamic network with the most probable path of their sequence."""

    def __init__(self, dynamic: DynamicNetwork, steps: StepReader, options: Options) -> None:
        self.dynamic, self.steps, self.positions = dynamic, steps, steps.positions
        self.settings = step_settings(dynamic, resolve_options(dynamic, options))

    def fills(self, parts: Iterable[tuple[Carried, Part]]) -> Iterator[tuple[Carried, Fills]]:
        dynamic, variables, own = self.dynamic, self.steps.variables, len(self.steps.reader.used)
        read = ((carried, self.steps.read(*part)) for carried, part in parts)
        with recorded(dynamic, variables, read, self.settings) as (recording, waiting):
            slices = TimeSlices(dynamic, ancestors(dynamic, variables), variables, recording.known)
            paths = recording.best_paths(passes_over(slices, self.settings)._replace(maximised=variables))
            for carried, rows in waiting:
                fills, done, impossible = np.empty((own, rows), np.intc), 0, 0
                while done < rows:
                    (stretch, _, _, log10), best = next(paths)
                    gaps, possible = stretch.states[:own, stretch.history :] == GAP, log10 > -inf
                    fills[:, done : (done := done + stretch.rows)] = np.where(gaps & possible, best[:own], GAP)
                    impossible += int(np.count_nonzero(gaps.any(axis=0) & ~possible))
                yield carried, Fills(fills, impossible)


def require_imputable(model: object) -> None:
    if not isinstance(model, DynamicNetwork):
        require_rows_model(model)


def imputer_for(
    model: Network | InfluenceDiagram | DynamicNetwork,
    header: Sequence[object],
    reader: CaseReader,
    evidence: Evidence,
    sequence: str | None,
    options: Options,
) -> Imputer | PathImputer:
    if isinstance(model, DynamicNetwork):
        return PathImputer(model, StepReader(model, header, reader, evidence, sequence), options)
    if sequence is not None:
        raise QueryError(NO_SEQUENCES)
    return Imputer(model, reader, evidence, options)


def impute(
    model: Network | Diagram | DynamicNetwork,
    cases: Frame,
    evidence: Evidence = None,
    *,
    sequence: str | None = None,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Frame:
    """The table with the gaps of each row filled by their jointly most probable states: a marginal MAP for each row.

    Variables without a column are summed out. A row whose cells are impossible keeps its gaps, with a warning.

    For a `DynamicNetwork` the rows are time steps, as in `track`, and a sequence gets its most probable path (Viterbi).
    That path includes the variables that link one step to the next, whether or not they have a column.

    Args:
        cases: A pandas, Polars or Arrow table, whose columns are read as in `score`.
        evidence: Holds in every row.
        sequence: A column that tells the sequences of a dynamic network apart.
        ignore: Columns to leave alone, although they name variables.

    Returns:
        A table of the same kind, with the same columns. One whose type cannot hold the states, such as one of
        measurements that fall in intervals, gets their labels.

    Raises:
        QueryError: No column names a variable, or a cell names no state.
        TooLarge: A row does not fit the memory limit, or the rows do not fit the time limit.

    >>> import pandas as pd
    >>> from bucketwise import example
    >>> cases = pd.DataFrame({"Cancer": ["yes", None], "XRay": [None, "no"]})
    >>> impute(example("smoking"), cases).to_numpy().tolist()
    [['yes', 'yes'], ['no', 'no']]
    """
    require_imputable(asked := unrolled(model))
    table = FrameCases(cases)
    reader = CaseReader(asked, table.header, names_of(ignore))
    imputer = imputer_for(asked, table.header, reader, evidence, sequence, options)
    part = table.coded(reader, imputer.settings.threads, imputer.positions), table.place
    ((_, (states, impossible)),) = imputer.fills([(None, part)])
    if impossible:
        warnings.warn(
            f"rows that are impossible, and so keep their gaps: {impossible:,}. score shows which.", stacklevel=2
        )
    columns = {
        at: filled(table.series(at), cells, asked.variables[number], fills)
        for (at, number), fills, cells in zip(reader.used.items(), states, part[0], strict=False)
        if fills.max(initial=GAP) > GAP
    }
    return cast(Frame, table.with_replaced(columns))
