"""The E step of EM: a table of cases, read once and kept, and its expected counts under one model after another."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from math import inf, prod
from typing import Any, TypeVar
from zlib import crc32

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.tabular import Coded
from bucketwise.engine.execution.batches import solve_cases
from bucketwise.engine.execution.forward_backward import ForwardBackward, Stretch
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.batches import GAP, Cases
from bucketwise.engine.problems.problem import Question
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.engine.problems.time_slices import TimeSlices, ancestors
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.spool import Spool
from bucketwise.formats.cases.weights import Weights
from bucketwise.models.chains import Chain
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.estimation import no_counts
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import BayesianNetwork
from bucketwise.queries.common import build_problem
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.learning.steps import Recording, StepReader, passes_over, step_settings
from bucketwise.queries.learning.tables import Part
from bucketwise.solvers.solve import solve

MERGED_CELLS = 1 << 21  # equal rows are found within so many
MOST_LISTED_ROWS = 1000

Fitted = TypeVar("Fitted", BayesianNetwork, DynamicNetwork)


def with_tables(model: Fitted, changed: dict[int, Factor]) -> Fitted:
    """The model with other tables, by their numbers among its factors or its templates."""
    if not changed:
        return model
    return model.with_templates(changed) if isinstance(model, DynamicNetwork) else model.with_table(*changed.values())


@dataclass
class Expected:
    """What one pass over the cases gives. Impossible rows are left out of `log10` and `counts`."""

    counts: dict[int, Table]  # flat, by the number of the table
    log10: float = 0.0
    weight: float = 0.0  # of the possible rows
    impossible: int = 0
    impossible_rows: list[int] = field(default_factory=list)  # the first of them

    def add(self, log10: Table, weights: Table, possible: Table) -> None:
        self.log10 += float((log10[possible] * weights[possible]).sum())
        self.weight += float(weights[possible].sum())

    def leave_out(self, rows: Table) -> None:
        self.impossible += len(rows)
        self.impossible_rows += rows[: MOST_LISTED_ROWS - len(self.impossible_rows)].tolist()


class _Sample:
    """What the cases observe."""

    def __init__(self, variables: Sequence[int], positions: Sequence[int], weights: Weights) -> None:
        self.variables, self.rows, self.weights = tuple(variables), 0, weights
        self.positions = [*positions, *([] if weights.position is None else [weights.position])]  # the columns to read
        self.tallies: dict[int, Table] = {}  # the weight of a variable's gaps and then of each state
        self.observed: set[int] = set()  # in some row
        self.always = set(variables)  # in every row

    @property
    def digest(self) -> int:
        """A number that tells these cases from others, in whatever order their rows and columns come."""
        tallies = [np.trim_zeros(self.tallies[variable], "b") for variable in sorted(self.tallies)]
        return crc32(" ".join(f"{tally:.9g}" for tally in np.concatenate(tallies)).encode())

    def _weighed(self, part: Part) -> tuple[Sequence[Coded], Table]:
        """The other columns, and the weight of each row."""
        columns, place = part
        if self.weights.position is None:
            return columns, np.ones(len(columns[0].codes))
        return columns[:-1], self.weights.read(columns[-1], place)

    def _tally(self, variable: int, more: Table) -> None:
        shorter, longer = sorted((self.tallies.get(variable, np.zeros(0)), more), key=len)
        longer[: len(shorter)] += shorter
        self.tallies[variable] = longer

    def _note(self, states: Table, weights: Any) -> None:
        for variable, cells in zip(self.variables, states, strict=True):
            self._tally(variable, np.bincount(cells.astype(np.intp) - GAP, weights))
        for variable, least, most in zip(self.variables, states.min(axis=1), states.max(axis=1), strict=True):
            if most > GAP:
                self.observed.add(variable)
            if least == GAP:
                self.always.discard(variable)


class Independent(_Sample):
    """Cases of a Bayesian network. Each block of rows is kept as its distinct cases, with their weights."""

    def __init__(
        self,
        model: BayesianNetwork,
        reader: CaseReader,
        weights: Weights,
        evidence: Evidence,
        settings: Settings,
        spools: tuple[Spool[Cases], Spool[Table | None]],
    ) -> None:
        super().__init__(reader.variables, list(reader.used), weights)
        self.model, self.reader, self.settings = model, reader, replace(settings, progress=False)
        self.problem = build_problem(model, evidence, Question())
        self.blocks, self.members = spools  # and which of its block's cases each row is, unless they were counted
        self.block_rows = min(1 + MERGED_CELLS // len(self.variables), settings.parameters.merged_rows)
        self.tables = model.factors
        self.scopes = [model.indices(table.names) for table in model.factors]
        # Where the columns hold each other's parents, a block without gaps is counted once and for all.
        findings, columns = self.problem.findings, set(self.variables)
        self.countable = not (findings.states or findings.scopes) and all(
            columns.issuperset(self.scopes[v]) and not isinstance(self.tables[v], Chain) for v in columns
        )
        self.counted: dict[int, Table] = {}

    def _count(self, states: Table, weights: Table) -> None:
        columns, unequal = dict(zip(self.variables, states, strict=True)), None if (weights == 1).all() else weights
        for variable in self.variables:
            shape, (first, *others) = self.tables[variable].values.shape, self.scopes[variable]
            places = columns[first].astype(np.min_scalar_type(-1 - prod(shape)))
            for other, size in zip(others, shape[1:], strict=True):
                places *= size
                places += columns[other]
            counts = np.bincount(places, unequal, prod(shape))
            self.counted[variable] = self.counted.get(variable, 0.0) + counts
            self._tally(variable, np.append(0.0, counts.reshape(-1, shape[-1]).sum(axis=0)))
        self.observed.update(self.variables)

    def read(self, parts: Iterable[Part]) -> None:
        def cases_of(part: Part) -> tuple[Table, Table]:
            columns, weights = self._weighed(part)
            return self.reader.read_strictly(columns, part[1]), weights

        for block, weights in _regrouped(map(cases_of, parts), self.block_rows):
            cases, members = Cases(self.variables, block, weights), None
            if self.countable and block.min() > GAP:
                self._count(block, weights)
            else:
                cases, members = cases.merged()
                cases, members = cases._replace(weights=np.bincount(members, weights)), members.astype(np.uint16)
                self._note(cases.states, cases.weights)
            self.rows += len(weights)
            self.blocks.append(cases)
            self.members.append(members)
            self.settings.budget.check()
        findings, own = self.problem.findings, len(self.model.variables)
        self.always.update(findings.states)
        self.observed.update(v for scope in (findings.states, *findings.scopes) for v in scope if v < own)
        involved = self.problem._replace(question=Question(keep=tuple(self.observed)))
        check_empty_rows(self.model, involved, self.settings)
        self.relevant = {table for table in without_barren(involved)[0] if table < own}

    def expected(self, changed: dict[int, Factor]) -> Expected:
        """The counts of these tables, under the model that has them."""
        model = with_tables(self.model, changed)
        tables = tuple(table for number in changed for table in model.factor_graph.tables_of(number))
        # A table has expected counts also in a case that makes it barren.
        children = {table: table for table in model.factor_graph.children.keys() - set(tables)}
        graph = replace(model.factor_graph, children=dict(sorted(children.items())), memo={})
        self._structure = graph.structure  # plans stay cached only while their structure is alive
        problem = self.problem._replace(model=graph, question=Question(derivatives=tables))
        sizes = [len(no_counts(table)) for table in changed.values()]
        found, counts = Expected({}), np.zeros(sum(sizes))
        # Rows that need an entry of zero are impossible, and only going through them again shows which they are.
        entries = {v: model.factors[v].values.ravel()[own > 0] for v, own in self.counted.items()}
        uses_counts = bool(entries) and all(each.all() for each in entries.values())
        for number, members in enumerate(self.members):
            if members is None and uses_counts:
                continue
            cases = self.blocks[number]
            assert cases.weights is not None
            log10 = np.empty(cases.rows)
            for rows in _by_completeness(cases, self.settings.parameters.least_counted_rows):
                answers = solve_cases(problem, cases.of(rows), self.settings, solve)
                log10[rows] = answers.log10
                counts += answers.counts
            impossible = log10 == -inf
            found.add(log10, cases.weights, ~impossible)
            if (needed := impossible & (cases.weights > 0)).any():
                found.leave_out(
                    number * self.block_rows + np.flatnonzero(needed if members is None else needed[members])
                )
            self.settings.budget.check()
        found.counts = dict(zip(changed, np.split(counts, list(accumulate(sizes))), strict=False))
        for variable, own in self.counted.items() if uses_counts else ():
            found.log10 += float((own[own > 0] * np.log10(entries[variable])).sum())
            if variable in changed:
                found.counts[variable] += own
        found.weight += float(self.counted[self.variables[0]].sum()) if uses_counts else 0
        return found


def _regrouped(parts: Iterable[tuple[Table, Table]], rows: int) -> Iterator[tuple[Table, Table]]:
    """The same states and weights in blocks of this many rows, so that no result depends on how a file was read."""
    held: list[tuple[Table, Table]] = []
    for part in chain(parts, [None]):
        held += [part] if part else []
        count = sum(len(weights) for _, weights in held)
        if count >= rows or (count and not part):
            states, weights = (np.concatenate(each, axis=-1) for each in zip(*held, strict=True))
            whole = count // rows * rows if part else count
            yield from ((states[:, at : at + rows], weights[at : at + rows]) for at in range(0, whole, rows))
            held = [(states[:, whole:], weights[whole:])]


def _by_completeness(cases: Cases, least: int) -> Sequence[slice | Table]:
    """Complete rows go apart, since their columns leave the graph: what remains of the plan only counts."""
    complete = (cases.states[cases.states.max(axis=1) > GAP] > GAP).all(axis=0)
    return [complete, ~complete] if least <= np.count_nonzero(complete) < cases.rows else [slice(None)]


class Sequential(_Sample):
    """Steps of a dynamic network. Every step that a template serves adds to its counts, which ties the tables."""

    def __init__(
        self, model: DynamicNetwork, steps: StepReader, weights: Weights, settings: Settings, stretches: Spool[Stretch]
    ) -> None:
        super().__init__(steps.variables, steps.positions, weights)
        self.model, self.steps, self.settings = model, steps, step_settings(model, settings)
        self.recording = Recording(model, steps.variables, stretches, settings.parameters.stretch_rows)
        # Plans are cached only while a graph of their structure is alive. So the previous round's slices are kept
        # until this round's have built their own graphs.
        self._recent_slices: deque[TimeSlices] = deque(maxlen=2)
        self.tables = tuple(template.table for template in model.templates)
        self.scopes = [tuple(variable for variable, _ in template.scope) for template in model.templates]

    def read(self, parts: Iterable[Part]) -> None:
        latest = 0.0
        for part in parts:
            columns, weights = self._weighed(part)
            if (stretch := self.steps.read(columns, part[1])).rows:
                for row in np.flatnonzero((np.diff(weights, prepend=latest) != 0) & (stretch.phases > 0))[:1].tolist():
                    raise QueryError(f"{part[1](row)}: all steps of a sequence must have the same weight")
                self.rows, latest = self.rows + stretch.rows, weights[-1]
                self._note(stretch.states[:, stretch.history :], weights)
                self.recording.add(stretch if self.weights.position is None else stretch._replace(weights=weights))
            self.settings.budget.check()
        self.relevant = ancestors(self.model, self.observed)

    def expected(self, changed: dict[int, Factor]) -> Expected:
        """The counts of these templates, under the network that has them. An impossible sequence is left out whole."""
        passes = self._passes_under(changed)
        found, start = Expected({number: no_counts(table) for number, table in changed.items()}), 0
        for passed in self.recording.smoothed(passes):
            impossible = passes.add_counts(passed, found.counts)
            weights = np.ones(len(impossible)) if passed.stretch.weights is None else passed.stretch.weights
            found.add(passed.log10, weights, ~impossible)
            found.leave_out(start + np.flatnonzero(impossible & (weights > 0)))
            start += passed.stretch.rows
        return found

    def log10(self, changed: dict[int, Factor]) -> float:
        """The likelihood alone, where only sequences without weight are impossible."""
        found = Expected({})
        for stretch, _, _, log10 in self.recording.filtered(self._passes_under(changed)):
            found.add(log10, np.ones(stretch.rows) if stretch.weights is None else stretch.weights, log10 > -inf)
        return found.log10

    def _passes_under(self, changed: dict[int, Factor]) -> ForwardBackward:
        slices = TimeSlices(with_tables(self.model, changed), self.relevant, self.observed, self.recording.known)
        self._recent_slices.append(slices)
        return passes_over(slices, self.settings)
