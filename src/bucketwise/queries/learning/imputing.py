"""Filling the gaps in each row of a table of cases with their jointly most probable states."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple, Unpack, cast

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.variables import Names, names_of
from bucketwise.engine.options import Options
from bucketwise.engine.planning.batches import GAP
from bucketwise.engine.problems.problem import Problem
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.columns import Coded
from bucketwise.formats.cases.filling import filled
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.explanation import maximum_problem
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

    def fills(self, columns: Sequence[Coded], place: Callable[[int], str]) -> Fills:
        states = self.reader.read_strictly(columns, place)
        gaps = states == GAP
        rows = np.flatnonzero(gaps.any(axis=0))
        answers = self.query.answers(states.take(rows, axis=1))
        possible = answers.log10 > -inf
        fills = np.full_like(states, GAP)
        fills[:, rows] = np.where(gaps[:, rows] & possible, answers.best, GAP)
        return Fills(fills, int(np.count_nonzero(~possible)))


def impute(
    model: Network | InfluenceDiagram,
    cases: Frame,
    evidence: Evidence = None,
    *,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Frame:
    """The table with the gaps of each row filled by their jointly most probable states: a marginal MAP for each row.

    Variables without a column are summed out. A row whose cells are impossible keeps its gaps, with a warning.

    Args:
        cases: A pandas, Polars or Arrow table, whose columns are read as in `score`.
        evidence: Holds in every row.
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
    require_rows_model(model)
    table = FrameCases(cases)
    reader = CaseReader(model, table.header, names_of(ignore))
    imputer = Imputer(model, reader, evidence, options)
    states, impossible = imputer.fills(table.coded(reader, imputer.query.settings.threads), table.place)
    if impossible:
        warnings.warn(
            f"rows that are impossible, and so keep their gaps: {impossible:,}. score shows which.", stacklevel=2
        )
    columns = {
        at: filled(table.series(at), model.variables[number], fills)
        for (at, number), fills in zip(reader.used.items(), states, strict=True)
        if fills.max(initial=GAP) > GAP
    }
    return cast(Frame, table.with_replaced(columns))
