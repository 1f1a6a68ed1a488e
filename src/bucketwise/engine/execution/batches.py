"""One question about many cases: in blocks of rows that share a program, or else case by case."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import accumulate
from math import ceil, inf
from threading import local
from typing import NamedTuple

import numpy as np

from bucketwise._native.batches import Rows
from bucketwise.algebra.factors import Table
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution import progress
from bucketwise.engine.execution.cluster import map_tasks, on_worker, tasks_wanted
from bucketwise.engine.execution.native import NativeExecutor, first_domain
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.planning import planner
from bucketwise.engine.planning.batches import (
    GAP,
    Cases,
    Messages,
    block_length,
    block_seconds,
    blocks_forecast,
    keys,
    plan_batch,
    require_room,
    row_seconds,
    row_variable,
    workers_for,
)
from bucketwise.engine.planning.forecast import Forecast
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.threads import Pool

Solve = Callable[[Problem, Settings], Outcome]

FILLED_CELLS = 1 << 21  # of the rows that stand for the fillings of others, at a time


class Answers(NamedTuple):
    """What a question asks for, by case. The last axis is the case, except in `counts`."""

    log10: Table  # of the value
    marginals: Table  # of the question's variables, end to end; NaN where the value is zero
    best: Table  # the best states of the question's outer variables; arbitrary where the value is zero
    # For the tables whose derivatives are asked, end to end: each entry's posterior, summed over the weighted cases.
    counts: Table

    def of(self, rows: slice | Table) -> Answers:
        return Answers(self.log10[rows], self.marginals[:, rows], self.best[:, rows], self.counts)

    def put(self, rows: slice | Table, part: Answers) -> None:
        """Take over the answers for some rows, apart from their counts."""
        self.log10[rows], self.marginals[:, rows], self.best[:, rows] = part[:3]


def solve_cases(problem: Problem, cases: Cases, settings: Settings, solve: Solve) -> Answers:
    """The answers to a problem, with each case added to its findings. `solve` takes the cases that go one by one."""
    if not set(cases.variables).isdisjoint(problem.findings.states):
        return _with_shared_states(problem, cases, settings, solve)
    if cases.rows <= 1 or cases.states.max(initial=GAP) == GAP:
        return solve_singly(problem, cases, settings, solve)
    rows = None
    if cases.weights is None and row_seconds(problem, cases, settings) > settings.parameters.least_merged_row:
        cases, rows = cases.merged()
    plan = plan_batch(problem, cases, settings)
    apart = _by_fillings if problem.question.best else solve_singly
    answers = solve_blocks(problem, cases, plan, settings) if plan else apart(problem, cases, settings, solve)
    return answers if rows is None else answers.of(rows)


def forecast_cases(problem: Problem, cases: Cases, settings: Settings) -> Forecast:
    """The cost of `solve_cases`. Where each case is a query of its own, the first stands for all."""
    cases = _without(cases, problem.findings.states)
    if cases.rows > 1 and cases.states.max(initial=GAP) > GAP:
        if row_seconds(problem, cases, settings) > settings.parameters.least_merged_row:
            cases = cases.merged()[0]
        if plan := plan_batch(problem, cases, settings):
            return blocks_forecast(plan, cases.rows, settings)
    one = planner.plan(cases.problem(problem, 0) if cases.rows else problem, settings).forecast
    count = cases.merged()[0].rows
    seconds = (one.estimated_seconds + COSTS.planned_table * len(problem.model.scopes)) * count
    return replace(one, operations=one.operations * count, estimated_seconds=seconds)


def _without(cases: Cases, variables: Container[int]) -> Cases:
    others = [at for at, variable in enumerate(cases.variables) if variable not in variables]
    return cases._replace(variables=tuple(cases.variables[at] for at in others), states=cases.states[others])


def _with_shared_states(problem: Problem, cases: Cases, settings: Settings, solve: Solve) -> Answers:
    """The column of a variable that the findings assign can only agree with them or make its row impossible."""
    assigned, agree = problem.findings.states, np.ones(cases.rows, bool)
    for variable, cells in zip(cases.variables, cases.states, strict=True):
        if variable in assigned:
            agree &= (cells == GAP) | (cells == assigned[variable])
    rest = _without(cases, assigned)
    found, answers = solve_cases(problem, rest.of(agree), settings, solve), blank_answers(problem, cases.rows)
    answers.put(agree, found)
    answers.counts[:] = found.counts
    answers.log10[~agree], answers.marginals[:, ~agree] = -inf, np.nan
    return answers


def _by_fillings(problem: Problem, cases: Cases, settings: Settings, solve: Solve) -> Answers:
    """A hidden variable is summed first, which ties all the columns next to it, although one row has few gaps there.

    So each way to fill those gaps becomes a row. The columns are then complete and leave the graph.
    """
    model, columns = problem.model, set(cases.variables)
    scopes = [set(model.scopes[table]) for table in without_barren(problem)[0] if table < len(model.scopes)]
    near = set[int]().union(*(scope for scope in scopes if scope - columns - problem.findings.states.keys()))
    tied = [at for at, variable in enumerate(cases.variables) if variable in near]
    sizes = np.array([model.sizes[cases.variables[at]] for at in tied], int)[:, None]
    radices = np.where(cases.states[tied] == GAP, sizes, 1)
    counts = radices.prod(axis=0, dtype=float)
    is_few = counts <= COSTS.planned_table / COSTS.row_table
    answers, rows = blank_answers(problem, cases.rows), np.flatnonzero(is_few)
    for part in np.array_split(rows, 1 + int(counts[rows].sum() * len(columns)) // FILLED_CELLS) if tied else ():
        lengths = counts[part].astype(int)
        starts, owners = lengths.cumsum() - lengths, np.repeat(part, lengths)
        states, numbers = cases.states[:, owners].astype(np.intc), np.arange(len(owners)) - starts.repeat(lengths)
        for at, radix in zip(tied, radices, strict=True):
            numbers, digits = np.divmod(numbers, radix[owners])
            states[at] = np.where(states[at] == GAP, digits, states[at])
        if not (len(part) and (plan := plan_batch(problem, filled := Cases(cases.variables, states), settings))):
            is_few[part] = False
            continue
        found = solve_blocks(problem, filled, plan, settings)
        answers.put(part, found.of(np.lexsort((-found.log10, owners))[starts]))
    rest = np.flatnonzero(~is_few) if tied else slice(None)
    answers.put(rest, solve_singly(problem, cases.of(rest), settings, solve))
    return answers


def solve_singly(problem: Problem, cases: Cases, settings: Settings, solve: Solve) -> Answers:
    """A query for each distinct case. Cases with the same gaps follow each other, since they share a plan."""
    cases, rows = cases.merged() if cases.weights is None else (cases, np.arange(cases.rows))
    by_gaps = np.argsort(keys(cases.states == GAP), kind="stable")
    cases, rows = cases.of(by_gaps), np.argsort(by_gaps)[rows]
    seconds = cases.rows * COSTS.query * len(problem.model.scopes)
    if settings.client is not None and cases.rows >= settings.workers:
        work = _Singly(problem, on_worker(settings), solve)
        length = ceil(cases.rows / tasks_wanted(seconds, settings))
    else:  # A cluster gets the slices of each case in turn.
        work, length = _Singly(problem, replace(settings, progress=False), solve), 1
        settings = replace(settings, client=None)
    return _in_parts(work, cases, blank_answers(problem, cases.rows), length, 1, seconds, settings).of(rows)


def solve_blocks(problem: Problem, cases: Cases, plan: Plan, settings: Settings, out: Table | None = None) -> Answers:
    """The answers by a plan for blocks of these cases, on all threads or on the cluster. `out` takes the marginals."""
    require_room(plan, cases.rows, settings)
    each, blocks, workers = block_seconds(plan), ceil(cases.rows / block_length(plan)), workers_for(plan, settings)
    seconds = each * blocks / workers
    if settings.client is None:
        together = max(1, int(settings.parameters.thread_task / each))
        workers = min(workers, ceil(blocks / together))
        work = _Blocks(problem, plan, replace(settings, threads=max(1, settings.threads // workers)))
    else:
        together = ceil(blocks / tasks_wanted(seconds, settings))
        work = _Blocks(problem, plan, on_worker(settings))
    answers = blank_answers(problem, cases.rows, out)
    return _in_parts(work, cases, answers, together * block_length(plan), workers, seconds, settings)


def pass_messages(problem: Problem, cases: Cases, plan: Plan, sent: Messages, settings: Settings) -> Answers:
    """Run the rows in turn. Each sends its table over the kept variables, scaled to sum to 1, to later rows.

    The value of a row is that table's sum.
    """
    require_room(plan, cases.rows, replace(settings, threads=1))
    answers = blank_answers(problem, cases.rows)
    _Blocks(problem, plan, settings).answer(cases, answers, sent)
    return _finished(problem, cases, answers) if problem.question.best else answers


class _Singly(NamedTuple):
    """Answers some rows by a query for each."""

    problem: Problem
    settings: Settings
    solve: Solve

    def answer(self, cases: Cases, answers: Answers) -> None:
        problem, question = self.problem, self.problem.question
        entries = differentiated_entries(problem)
        assert cases.weights is not None
        for row in range(cases.rows):
            case = cases.problem(problem, row)
            outcome = self.solve(case, self.settings)
            answers.log10[row] = outcome.value.log10
            if not outcome.possible:
                continue
            if question.marginals:
                unobserved = [variable for variable in question.marginals if variable not in case.findings.states]
                answers.marginals[_states_of(problem, unobserved), row] = outcome.marginals
            if question.best:
                answers.best[:, row] = outcome.assignments[0][list(question.outer)]
            if question.derivatives:
                answers.counts[:] += entries * outcome.derivatives.over(outcome.value) * cases.weights[row]


class _Blocks:
    """Answers some rows by a plan for blocks. Each thread keeps its executor from one call to the next."""

    def __init__(self, problem: Problem, plan: Plan, settings: Settings) -> None:
        self.problem, self.plan, self.settings, self.own = problem, plan, settings, local()
        sizes = [problem.model.tables[table].size for table in problem.question.derivatives]
        starts = dict(zip(problem.question.derivatives, accumulate(sizes, initial=0), strict=False))
        outputs = enumerate(plan.derivatives, 1 + len(plan.marginals))
        self.counted = [(table, output, starts[table]) for output, table in outputs]
        self.states = _states_of(problem, plan.marginals)

    def __reduce__(self) -> tuple[object, ...]:
        return _Blocks, (self.problem, self.plan, self.settings)

    def answer(self, cases: Cases, answers: Answers, sent: Messages | None = None) -> None:
        problem, plan, settings, question = self.problem, self.plan, self.settings, self.problem.question
        rows = Rows(row_variable(plan), cases.variables, np.ascontiguousarray(cases.states, np.intc))
        for source, messages in enumerate(cases.received, len(problem.model.scopes)):
            rows.receive(source, messages.tables, messages.which)
        rows.read_log10(answers.log10)
        rows.read_marginals(answers.marginals, self.states)
        rows.read_best(best := np.empty(answers.best.shape, np.intc), question.outer if question.best else ())
        if question.derivatives:
            rows.read_counts(
                answers.counts, self.counted, np.ones(cases.rows) if cases.weights is None else cases.weights
            )
        if sent:
            rows.send(*sent)
        if not hasattr(self.own, "executor"):
            self.own.executor = NativeExecutor(plan.program, settings.threads, first_domain(question, settings))
        watch = (lambda _: settings.budget.check()) if settings.budget.has_deadline else None
        self.own.executor.run(
            problem.model, plan.reduced.more_tables(problem), problem.findings.states, watch, feed=rows
        )
        answers.best[:] = best


def _in_parts(
    work: _Singly | _Blocks,
    cases: Cases,
    answers: Answers,
    length: int,
    threads: int,
    seconds: float,
    settings: Settings,
) -> Answers:
    """Fill in the answers, `length` rows at a time. Their counts add up in a fixed order, so that they repeat."""
    parts = [slice(start, start + length) for start in range(0, cases.rows, length)]

    def here(rows: slice) -> Answers:
        own = answers.of(rows)._replace(counts=np.zeros(len(answers.counts)))
        work.answer(cases.of(rows), own)
        return own

    with ExitStack() as ending:
        if settings.client is not None:
            tasks = map_tasks(partial(_answered, work), ((cases.of(rows),) for rows in parts), settings)
            found: Iterator[Answers] = ending.enter_context(closing(tasks))
        elif threads > 1:
            ending.callback((pool := Pool(threads)).shutdown, cancel_futures=True)
            found = pool.map(here, parts)
        else:
            found = map(here, parts)
        show = ending.enter_context(progress.showing(settings, seconds, "Answering cases"))
        for done, (rows, part) in enumerate(zip(parts, found, strict=True), 1):
            if settings.client is not None:
                answers.put(rows, part)
            answers.counts[:] += part.counts
            if done < len(parts):
                settings.budget.check()
            if show and done % (1 + len(parts) // 200) == 0:
                show(done / len(parts))
    return _finished(work.problem, cases, answers)


def _answered(work: _Singly | _Blocks, cases: Cases) -> Answers:
    work.answer(cases, answers := blank_answers(work.problem, cases.rows))
    return answers


def blank_answers(problem: Problem, rows: int, marginals: Table | None = None) -> Answers:
    model, question = problem.model, problem.question
    return Answers(
        np.empty(rows),
        np.empty((sum(model.sizes[v] for v in question.marginals), rows)) if marginals is None else marginals,
        np.zeros((len(question.outer) if question.best else 0, rows), np.intc),
        np.zeros(sum(model.tables[table].size for table in question.derivatives)),
    )


def differentiated_entries(problem: Problem) -> Table:
    """The tables whose derivatives are asked, end to end. An entry times its derivative is its expected count."""
    return np.concatenate([[], *(problem.model.tables[table].ravel() for table in problem.question.derivatives)])


def _places(problem: Problem) -> dict[int, slice]:
    """Where each variable's marginal lies in the answers."""
    asked = problem.question.marginals
    sizes = [problem.model.sizes[variable] for variable in asked]
    return {v: slice(end - size, end) for v, size, end in zip(asked, sizes, accumulate(sizes), strict=True)}


def _states_of(problem: Problem, variables: Iterable[int]) -> list[int]:
    places = _places(problem)
    return [state for variable in variables for state in range(places[variable].start, places[variable].stop)]


def _finished(problem: Problem, cases: Cases, answers: Answers) -> Answers:
    """Add what no program computes: an observed variable is at its state, and so is one with a single state."""
    observed: dict[int, Table | int] = {**dict(zip(cases.variables, cases.states, strict=True))}
    observed |= problem.findings.states
    for variable, place in _places(problem).items():
        table = answers.marginals[place]
        if (states := observed.get(variable) if len(table) > 1 else 0) is not None:
            np.copyto(table, np.arange(len(table))[:, None] == states, where=states != GAP)
    for variable, best in zip(problem.question.outer, answers.best, strict=False):
        states = observed.get(variable, GAP)
        best[:] = np.where(states == GAP, np.maximum(best, 0), states)
    answers.marginals[:, np.flatnonzero(answers.log10 == -inf)] = np.nan
    return answers
