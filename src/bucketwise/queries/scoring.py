"""Posteriors and the probability of the evidence for each row of a table of cases."""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from math import inf
from typing import Any, NamedTuple, TypeVar, Unpack, overload

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import unused
from bucketwise.algebra.tabular import Coded
from bucketwise.algebra.variables import Names, Variable, names_of
from bucketwise.engine.options import Options
from bucketwise.engine.parameters import DEFAULTS
from bucketwise.engine.problems.problem import Problem
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.files import open_cases, whole_frame
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import Network
from bucketwise.queries.common import unrolled
from bucketwise.queries.marginals import marginals_problem
from bucketwise.queries.rows import RowQuery, require_rows_model

Frame = TypeVar("Frame")

LOG10, PROBLEM = "log10_evidence", "problem"
IMPOSSIBLE = "impossible evidence"
# Probabilities this close are a tie, which goes to the first state however a block has rounded them.
TIE = 1e-12


class Scores(NamedTuple):
    columns: dict[str, Table | Coded]  # numbers, with NaN for none, or text
    impossible: int  # how many rows
    unreadable: int


class ScoreColumns:
    """The columns that answers add to the tables that have one header."""

    def __init__(
        self, header: Sequence[object], used: Container[int], targets: Sequence[Variable], most_probable: bool
    ) -> None:
        self.targets, self.most_probable = targets, most_probable
        wanted = [f"P({target.name}={state})" for target in targets for state in target.states]
        wanted += [f"most_probable({target.name})" for target in targets if most_probable]
        self.replaced = [at for at in _earlier_scores(header, wanted) if at not in used]
        taken = {name for at, name in enumerate(header) if at not in self.replaced}
        self.names: list[str] = []
        for name in (*wanted, LOG10, PROBLEM):
            self.names.append(unused(name, taken))
            taken.add(self.names[-1])

    def scores(self, log10: Table, marginals: Table, impossible: Table, problems: Coded | None = None) -> Scores:
        """`problems` says what is wrong with the rows that could not be read."""
        messages, faults = problems or ([], np.full(len(log10), -1))
        unreadable = int(np.count_nonzero(faults >= 0))
        faults[impossible] = len(messages)
        added: list[Table | Coded] = list(marginals)
        start = 0
        for target in self.targets if self.most_probable else ():
            table, start = marginals[start : start + target.size], start + target.size
            best = np.argmax(table >= table.max(axis=0) - TIE, axis=0)
            added.append(Coded(target.states, np.where(faults < 0, best, -1)))
        added += [log10, Coded([*messages, IMPOSSIBLE], faults)]
        return Scores(dict(zip(self.names, added, strict=True)), int(np.count_nonzero(impossible)), unreadable)


class Scorer:
    """A question about every row of the tables that have one header."""

    def __init__(
        self,
        model: Network | InfluenceDiagram,
        header: Sequence[object],
        reader: CaseReader,
        targets: Names | None,
        evidence: Evidence,
        most_probable: bool,
        options: Options,
    ) -> None:
        numbers = model.indices(() if targets is None else targets)
        asked = [model.variables[number] for number in numbers]

        def problem(network: Network, evidence: Evidence) -> Problem:
            return marginals_problem(network, evidence, asked)

        self.reader, self.query = reader, RowQuery(model, reader.variables, problem, numbers, evidence, options)
        self.columns = ScoreColumns(header, reader.used, asked, most_probable)

    def scores(self, columns: Sequence[Coded]) -> Scores:
        """The columns to add, given those that the reader uses."""
        states, problems = self.reader.read(columns)
        readable = problems.codes < 0
        log10, marginals, _, _ = self.query.answers(states if readable.all() else states.compress(readable, axis=1))
        if not readable.all():
            log10, marginals = _spread(log10, readable), _spread(marginals, readable)
        return self.columns.scores(log10, marginals, log10 == -inf, problems)


def _earlier_scores(header: Sequence[object], wanted: Sequence[str]) -> list[int]:
    """The columns of a table that has been scored before, which new scores replace."""
    names = [str(name) for name in header]
    for at, name in enumerate(names[1:]):
        if names[at] == LOG10 and name.rstrip("_") == PROBLEM:
            return [*(other for other in range(at) if names[other] in wanted), at, at + 1]
    return []


def _spread(table: Table, rows: Table) -> Table:
    full = np.full((*table.shape[:-1], len(rows)), np.nan)
    full[..., rows] = table
    return full


@overload
def score(
    model: Network | Diagram,
    cases: str | os.PathLike[str],
    targets: Names | None = None,
    evidence: Evidence = None,
    *,
    most_probable: bool = False,
    ignore: Names = (),
    library: str = "pandas",
    **options: Unpack[Options],
) -> Any: ...
@overload
def score(
    model: Network | Diagram,
    cases: Frame,
    targets: Names | None = None,
    evidence: Evidence = None,
    *,
    most_probable: bool = False,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Frame: ...
def score(
    model: Network | Diagram,
    cases: Any,
    targets: Names | None = None,
    evidence: Evidence = None,
    *,
    most_probable: bool = False,
    ignore: Names = (),
    library: str = "pandas",
    **options: Unpack[Options],
) -> Any:
    """A pandas, Polars or Arrow table with `P(VAR=STATE)`, `log10_evidence` and `problem` added to each row.

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow their best policies.
        cases: A column that names a variable is evidence, and so is a pandas index that does. A cell holds a label, a
            number that falls in an interval or is a state's value, or a gap: None, NaN, "" or a mark such as "?".
            The path of a CSV or Parquet file will do too.
        targets: The variables to give posteriors of. Their own columns are no evidence, so they can be predicted.
        evidence: Holds in every row.
        most_probable: Whether to add each target's own most probable state. `impute` chooses several jointly.
        ignore: Columns that are not evidence, although they name variables.
        library: For a path, the kind of table to return: "pandas", "polars" or "pyarrow". CSV cells stay text.

    Returns:
        A table of the same kind. A row that is impossible, or has a cell that names no state, has empty posteriors and
        says why under `problem`.

    Raises:
        QueryError: No column names a variable, or two name the same one, or one nearly names a variable.
        TooLarge: A row does not fit the memory limit, or the rows do not fit the time limit.

    >>> import pandas as pd
    >>> from bucketwise import example
    >>> scored = score(example("smoking"), pd.DataFrame({"XRay": ["yes", None]}), "Cancer")
    >>> scored["P(Cancer=yes)"].round(3).tolist()
    [0.361, 0.037]
    """
    model = unrolled(model)
    require_rows_model(model)
    if isinstance(cases, str | os.PathLike):
        with open_cases(os.fspath(cases), model) as file:
            table = FrameCases(whole_frame(file, DEFAULTS.part_cells, library))
        header, commas = file.header, file.decimal_commas
    else:
        header, commas = (table := FrameCases(cases)).header, False
    reader = CaseReader(model, header, names_of(ignore), commas, model.indices(() if targets is None else targets))
    scorer = Scorer(model, table.header, reader, targets, evidence, most_probable, options)
    scores = scorer.scores(table.coded(reader, scorer.query.settings.threads))
    return table.with_added(scorer.columns.replaced, scores.columns)
