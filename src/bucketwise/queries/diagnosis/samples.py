"""Exact, independent samples from the posterior."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import count
from typing import Any, Unpack

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.tabular import Coded, Sheet, Tabular
from bucketwise.algebra.variables import Name, Names, Variable, find
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Options, resolve_options
from bucketwise.engine.planning.forecast import granted
from bucketwise.engine.planning.planner import Draft, completed
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.formats.atomic import write_files
from bucketwise.formats.source import FilePath
from bucketwise.formats.spreadsheets import csv_cell, csv_lines, csv_text
from bucketwise.models.constraints import ConstraintNetwork
from bucketwise.models.evidence import Evidence
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.networks import Network
from bucketwise.queries.common import as_network, asked_numbers, build_problem, require_whole
from bucketwise.queries.counting import weighted_problem
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.impossibility import impossible
from bucketwise.queries.limits import SMALL_RESULT_BYTES, require_room, require_time
from bucketwise.solvers.series import solve_each
from bucketwise.solvers.shared import SharedProblem
from bucketwise.solvers.solve import is_searched, quick_plan

STATE_BYTES, CASE_BYTES = 6, 64
WRITTEN_CELLS = 1 << 21
LABELLED_CELLS = 1 << 16


@dataclass(eq=False, repr=False)
class Samples(Tabular):
    """Cases, one to a row. Iterating gives each as {variable: state}, and `samples[variable]` is a column of states.

    Attributes:
        variables: The `Variable` of each column.
        names: Their names.
    """

    variables: tuple[Variable, ...]
    _states: Table  # a row for each variable

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def to_numpy(self) -> Table:
        """The position of each state, with a row for each case."""
        return self._states.T.astype(np.int32)

    def to_dict(self) -> dict[Any, Any]:
        """{variable: its column of states}."""
        return {name: self[name] for name in self.names}

    def to_csv(self, path: FilePath) -> None:
        """Write the cases under a header. A label that a spreadsheet would run as a formula gains an apostrophe."""
        write_files({os.fspath(path): csv_pieces([self])})

    def rows(self) -> Iterator[tuple[str, ...]]:
        """Each case as a tuple of labels, in the order of `names`."""
        labels = [np.array(variable.states, dtype=object) for variable in self.variables]
        step = max(LABELLED_CELLS // len(labels), 64)
        for start in range(0, len(self), step):
            columns = zip(labels, self._states[:, start : start + step], strict=True)
            yield from zip(*(states[column].tolist() for states, column in columns), strict=True)

    def sheet(self) -> Sheet:
        return Sheet(self.names, self.rows(), len(self))

    def _columns(self) -> list[Table | Coded]:
        return [Coded(variable.states, own) for variable, own in zip(self.variables, self._states, strict=True)]

    def __getitem__(self, variable: Name) -> list[str]:
        column = find(variable, self.names, "this sample")
        return [*map(self.variables[column].states.__getitem__, self._states[column].tolist())]

    def __iter__(self) -> Iterator[dict[str, str]]:
        names = self.names
        return (dict(zip(names, row, strict=True)) for row in self.rows())

    def __len__(self) -> int:
        return int(self._states.shape[1])


def sample(
    model: Network | ConstraintNetwork,
    n: int,
    evidence: Evidence = None,
    *,
    seed: int | None = None,
    variables: Names | None = None,
    **options: Unpack[Options],
) -> Samples:
    """`n` independent cases from P(variables | evidence), however rare the evidence.

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
            Or a constraint network, whose solutions are drawn uniformly, or by its weights.
        n: How many cases.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        seed: The same seed gives the same cases.
        variables: Those to show. By default all, or those that a projection shows.
        options: See `Options`.

    Returns:
        `Samples`: iterate for `{variable: state}` rows, or use `to_frame`, `to_numpy` or `to_csv`.

    Raises:
        ImpossibleEvidence: The evidence has probability zero, or the constraints have no solution.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> cases = sample(example("smoking"), 10_000, {"XRay": "yes"}, seed=1)
    >>> set(cases["XRay"]), round(cases["Cancer"].count("yes") / len(cases), 1)
    ({'yes'}, 0.4)
    """
    model, evidence, options = as_network(model, evidence, options)
    shown = tuple(model.variables[number] for number in shown_numbers(model, variables))
    batches = sample_batches(model, n, evidence, seed, shown, options)
    kind = _smallest_type(shown)
    require_room(f"{n:,} samples", int(n) * len(shown) * kind.itemsize, resolve_options(model, options))
    states, start = np.empty((len(shown), n), kind), 0
    for batch in batches:
        states[:, start : start + len(batch)] = batch._states
        start += len(batch)
    return Samples(shown, states)


def sample_batches(
    model: Any, n: int, evidence: Evidence, seed: int | None, variables: Names | None, options: Options
) -> Iterator[Samples]:
    """The same cases, a batch at a time, in memory that does not grow with `n`. There is at least one batch."""
    require_whole("the number of samples", n, 0)
    require_whole("the seed", 0 if seed is None else seed, 0)
    model, evidence, options = as_network(model, evidence, options)
    shown, settings = shown_numbers(model, variables), resolve_options(model, options)
    problem = sample_problem(model, evidence)
    factor_graph, findings, _, _ = problem
    width = len(factor_graph.sizes) + len(findings.auxiliary_sizes)
    require_time(f"{n:,} samples", min(int(n), 10**100) * width * COSTS.listed_state, settings)
    if not (is_formula := isinstance(model, ConstraintNetwork)):
        check_empty_rows(model, problem._replace(question=Question(marginals=range(len(model.variables)))), settings)
    room = min(settings.parameters.sample_bytes, max(settings.budget.memory, SMALL_RESULT_BYTES))
    size = max(int(room // (STATE_BYTES * width + CASE_BYTES)), 1)
    problem = problem._replace(question=problem.question._replace(runs=max(math.ceil(n / size), 1)))
    found = quick_plan(problem, settings)
    if isinstance(found, Draft) and not is_searched(SharedProblem(problem, found, settings)):
        found = granted(completed(problem, found, settings), settings)
    if isinstance(found, Plan):
        slices = found.forecast.slices  # each of which draws a whole batch
        require_time(f"{n:,} samples", int(n) * slices * width * COSTS.listed_state, settings)
    barren = _parents_first(factor_graph, without_barren(problem)[1])

    def batches() -> Iterator[Samples]:
        random, columns = np.random.default_rng(seed), tuple(model.variables[number] for number in shown)
        lengths = (min(size, int(n) - start) for start in range(0, n or 1, size))
        problems = (problem._replace(question=problem.question._replace(draws=length or 1)) for length in lengths)
        for outcome in solve_each(problems, settings, (int(random.integers(1 << 63)) for _ in count())):
            if not outcome.value:
                raise ImpossibleEvidence("there is no solution") if is_formula else impossible(model, problem, options)
            states = outcome.draws
            for variable, state in findings.states.items():
                states[variable] = state
            for variable in barren:
                states[variable] = _drawn(
                    factor_graph.tables[variable], states[list(factor_graph.scopes[variable][:-1])], random
                )
            yield Samples(columns, states.astype(_smallest_type(model.variables))[list(shown), :n])

    return batches()


def csv_pieces(batches: Iterable[Samples]) -> Iterator[str]:
    """Even the header waits for the first batch, so a query that fails writes nothing."""
    for number, batch in enumerate(batches):
        yield from csv_text([] if number else [batch.names])
        labels = [[csv_cell(state) for state in variable.states] for variable in batch.variables]
        for start in range(0, len(batch), step := max(WRITTEN_CELLS // len(labels), 64)):
            yield csv_lines([*map(Coded, labels, batch._states[:, start : start + step])])


def sample_problem(model: Network | ConstraintNetwork, evidence: Evidence, variables: Names | None = None) -> Problem:
    """Every variable is drawn, whichever `variables` show, unless a projection hides it."""
    shown_numbers(model, variables)
    if isinstance(model, ConstraintNetwork):
        problem = weighted_problem(model, evidence)
        return problem._replace(question=problem.question._replace(draws=1))
    return with_settled_rules(build_problem(model, evidence, Question(draws=1)))


def shown_numbers(model: Network | ConstraintNetwork, variables: Names | None) -> Sequence[int]:
    """The variables that the samples have columns for."""
    if isinstance(model, ConstraintNetwork):
        shown: Sequence[int] = sorted(model.counted) if variables is None else model.indices(variables)
        for hidden in (number for number in shown if number not in model.counted):
            raise QueryError(f"{model.names[hidden]} is not among the variables shown, so it cannot be sampled")
    else:
        shown = asked_numbers(model, variables)
    if not shown:
        raise QueryError("name at least one variable to sample")
    return shown


def _smallest_type(variables: Sequence[Variable]) -> np.dtype[np.integer]:
    return np.min_scalar_type(max(variable.size for variable in variables) - 1)


def _parents_first(model: FactorGraph, barren: list[int]) -> list[int]:
    """No evidence lies below a barren variable, so it is drawn from its own table once its parents are."""
    parents = {variable: model.scopes[variable][:-1] for variable in barren}
    return [variable for variable in TopologicalSorter(parents).static_order() if variable in parents]


def _drawn(table: Table, parents: Table, random: np.random.Generator) -> Table:
    """A state for each column of parents' states, by bisecting the cumulative sums of its row."""
    size, cumulative = table.shape[-1], table.cumsum(axis=-1).ravel()
    starts = np.zeros(parents.shape[1], np.intp)
    for states, length in zip(parents, table.shape, strict=False):
        starts *= length
        starts += states
    starts *= size
    targets, at = random.random(len(starts)) * cumulative.take(starts + (size - 1)), starts.copy()
    while size > 1:
        half = size // 2
        at += half * (cumulative.take(at + (half - 1)) <= targets)
        size -= half
    return at - starts
