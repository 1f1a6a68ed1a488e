"""A decision problem as a Markov process: what carries over from one decision to the next, and how it moves.

Step 0 leads up to the first decision, and step s + 1 follows decision s. A chance variable belongs to the last step
that can hold it. The state between two steps is all that an earlier step has made and a later one needs. Part of it is
known when the decision is taken, and part is hidden, as in a mixed-observability MDP (Ong and others 2010).
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table, align
from bucketwise.decisions.exact import expectations
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.solvers.solve import solve


class Cut(NamedTuple):
    """The variables and the tables of one step."""

    decision: Scope  # none in step 0
    known: Scope  # the state that it starts from
    hidden: Scope
    signals: Scope  # what the next decision is the first to see, and is not part of the next state
    tables: list[int]
    utilities: list[int]  # by their numbers among the utilities


class Step(NamedTuple):
    """The numbers of one step. An outcome is a state of the signals and then of the next known state."""

    moves: Table  # P(outcome, next hidden state), with the axes (option, known, hidden, outcome, next hidden)
    rewards: Table  # (option, known, hidden)
    ahead: int  # how many known states the next step has
    discount: float = 1.0  # of the next step's values, in the unit of this one's


class MarkovProcess(NamedTuple):
    steps: Sequence[Step]
    stake: float  # as in `DecisionProblem`
    unit: int = 0  # the power of two in which step 0 counts

    @property
    def is_observed(self) -> bool:
        """Whether no state has a hidden part."""
        return all(step.rewards.shape[2] == 1 for step in {id(step): step for step in self.steps}.values())

    def repeated(self, length: int, times: int, discount: float) -> MarkovProcess:
        """With its middle `length` steps `times` more times, each time with one more `discount` on what follows."""
        start = (len(self.steps) - length + 1) // 2
        *block, last = self.steps[start : start + length]
        block.append(last._replace(discount=last.discount * discount))
        return self._replace(steps=[*self.steps[:start], *block * times, *self.steps[start:]])


def cuts_of(problem: DecisionProblem, most_entries: float = math.inf) -> list[Cut] | None:
    """None if a state would have more than `most_entries` entries."""
    count, scopes, seen = len(problem.decisions), problem.scopes, problem.times_seen
    never, time_of = count + 1, {decision: time for time, decision in enumerate(problem.decisions)}
    made = [time if time < count and v not in problem.assigned else never for v, time in enumerate(seen)]
    needed = [time if time < never else 0 for time in made]  # the last step that reads or shows each variable
    cuts = [Cut(problem.decisions[step - 1 : step] if step else (), (), (), (), [], []) for step in range(count + 1)]

    def read(table: int, step: int) -> None:
        for variable in scopes[table]:
            made[variable], needed[variable] = min(made[variable], step), max(needed[variable], step)

    for number, table in enumerate(range(problem.first_utility, len(scopes))):
        after = problem.utilities_after[number] if problem.utilities_after else -1
        step = max(problem.last_cause(scopes[table]) + 1, seen[after] if after >= 0 else 0)
        cuts[step].utilities.append(number)
        read(table, step)
    for table in problem.evidence_tables:
        cuts[0].tables.append(table)
        read(table, 0)
    for table in reversed(problem.tables_in_order):
        if (step := made[problem.model.children[table]]) < never:
            cuts[step].tables.append(table)
            read(table, step)

    by_step: list[list[int]] = [[] for _ in range(never + 1)]
    for variable, step in enumerate(made):
        by_step[time_of[variable] + 1 if variable in time_of else step].append(variable)
    state: list[int] = []
    for step in range(count):
        state += by_step[step]
        signals = tuple(sorted(v for v in state if seen[v] == needed[v] == step and v not in time_of))
        state = sorted(variable for variable in state if needed[variable] > step)
        if problem.entries(state) > most_entries:
            return None
        known, hidden = tuple(v for v in state if seen[v] <= step), tuple(v for v in state if seen[v] > step)
        cuts[step], cuts[step + 1] = (
            cuts[step]._replace(signals=signals),
            cuts[step + 1]._replace(known=known, hidden=hidden),
        )
    return cuts


def markov_process(problem: DecisionProblem, settings: Settings, for_beliefs: bool) -> MarkovProcess | None:
    """The problem as a process, if its steps are small enough to write out and this suits it.

    With `for_beliefs` some state must be hidden. Otherwise none may be, and each policy must look at the whole state.
    """
    most = min(settings.parameters.step_entries, settings.budget.memory / 8 / 4)
    cuts = cuts_of(problem, most)
    if cuts is None or for_beliefs != any(cut.hidden for cut in cuts) or not (for_beliefs or _is_plain(problem, cuts)):
        return None
    writer = _Writer(problem, settings)
    following = [*cuts[1:], Cut((), (), (), (), [], [])]
    for cut, after in zip(cuts, following, strict=True):
        size = problem.entries([*cut.decision, *cut.known, *cut.hidden, *cut.signals, *after.known, *after.hidden])
        own = sum(problem.table(table).size for table in cut.tables)
        # Elimination keeps the tables of a step apart, and that is cheaper once it outweighs planning each step.
        is_sparse = size > 2 * own + COSTS.staged_table * (1 + len(cut.tables)) / COSTS.process_entry
        if (is_sparse and not for_beliefs) or not writer.reserve(cut, after, size, most):
            return None

    # Each step counts in the unit of the largest utility that is still to come.
    units, unit = [], -math.inf
    for cut in reversed(cuts):
        units.append(unit := max([unit, *(writer.utilities[number][1] for number in cut.utilities)]))
    units = [int(max(each, min(filter(math.isfinite, units), default=0))) for each in reversed(units)]
    steps = []
    for cut, after, unit, later in zip(cuts, following, units, [*units[1:], units[-1]], strict=True):
        settings.budget.check()
        discount = math.ldexp(1, max(int(later - unit), -1000))
        ahead = int(problem.entries(after.known))
        steps.append(Step(writer.moves(cut, after), writer.rewards(cut, int(unit)), ahead, discount))
    return MarkovProcess(steps, problem.stake, int(units[0]))


def _is_plain(problem: DecisionProblem, cuts: Sequence[Cut]) -> bool:
    """Whether value iteration gives the very tables that elimination would."""
    for stage in problem.stages():
        cut, utilities = cuts[stage.time + 1], [table - problem.first_utility for table in stage.utilities]
        followers = [stage.time + 1] if stage.time + 2 < len(cuts) else []
        if (stage.kept[1:], sorted(utilities), stage.followers) != (cut.known, cut.utilities, followers):
            return False
    return True


class _Writer:
    """Writes out the arrays of steps. Steps that have the same tables share them."""

    def __init__(self, problem: DecisionProblem, settings: Settings) -> None:
        self.problem, self.settings = problem, replace(settings, progress=False, client=None, workers=1)
        self.utilities = problem.in_full()
        self._reserved: dict[Hashable, float] = {}
        self._known: dict[Hashable, Table] = {}

    def reserve(self, cut: Cut, after: Cut, size: float, most: float) -> bool:
        """Whether the arrays so far, and those of this step, have at most `most` entries."""
        start = {*cut.decision, *cut.known, *cut.hidden}
        scopes = (self.problem.scopes[self.problem.first_utility + number] for number in cut.utilities if cut.decision)
        size = max([size, *(self.problem.entries(start.union(scope)) for scope in scopes)])
        if (key := self._key(cut, self._axes(cut, after))) in self._reserved:
            return size <= most
        self._reserved[key] = size
        return sum(self._reserved.values()) <= most

    def moves(self, cut: Cut, after: Cut) -> Table:
        groups = cut.decision, cut.known, cut.hidden, (*cut.signals, *after.known), after.hidden
        return self._joint(cut, self._axes(cut, after)).reshape([int(self.problem.entries(each)) for each in groups])

    def rewards(self, cut: Cut, unit: int) -> Table:
        problem, start = self.problem, (*cut.decision, *cut.known, *cut.hidden)
        total = np.zeros([problem.sizes[variable] for variable in start])
        if cut.utilities and not cut.decision:
            alone = replace(problem.with_utilities(cut.utilities), policies=False)
            total += math.ldexp(expectations(alone, self.settings).value, -unit)
        for number in cut.utilities if cut.decision else ():
            (table, exponent), scope = self.utilities[number], problem.scopes[problem.first_utility + number]
            wide = tuple(dict.fromkeys([*start, *scope]))
            term = align(problem.at_findings(table, problem.first_utility + number), scope, wide)
            if len(wide) > len(start):
                term = (term * self._joint(cut, wide)).sum(axis=tuple(range(len(start), len(wide))))
            total += term * math.ldexp(1, max(exponent - unit, -1000))
        return total.reshape([int(problem.entries(each)) for each in (cut.decision, cut.known, cut.hidden)])

    @staticmethod
    def _axes(cut: Cut, after: Cut) -> Scope:
        return *cut.decision, *cut.known, *cut.hidden, *cut.signals, *after.known, *after.hidden

    def _key(self, cut: Cut, axes: Scope) -> Hashable:
        """The same for two steps that have the same arrays in the same places."""
        problem, local = self.problem, dict[int, int]()
        scopes = [axes, *(problem.source_scopes[table] for table in cut.tables)]
        states = problem.findings.states
        named = [tuple([(local.setdefault(v, len(local)), problem.sizes[v], states.get(v)) for v in s]) for s in scopes]
        return len(cut.decision), *named, *(id(problem.sources[table]) for table in cut.tables)

    def _joint(self, cut: Cut, axes: Scope) -> Table:
        """P(what the step makes of `axes` | the others). A variable that stays in the state has two axes."""
        if (key := self._key(cut, axes)) not in self._known:
            once, shape = tuple(dict.fromkeys(axes)), [self.problem.sizes[variable] for variable in axes]
            table = self._product(cut, once)
            if len(once) < len(axes):
                whole: Any = np.zeros(shape)
                np.einsum(whole, list(map(once.index, axes)), list(range(len(once))))[...] = table
                table = whole
            self._known[key] = np.ascontiguousarray(np.broadcast_to(table, shape)).reshape(shape)
        return self._known[key]

    def _product(self, cut: Cut, keep: Scope) -> Table:
        problem = self.problem
        scopes, tables = [problem.scopes[table] for table in cut.tables], list(map(problem.table, cut.tables))
        used = list(dict.fromkeys(variable for scope in scopes for variable in scope))
        if set(used) <= set(keep) and (cut.decision or not problem.evidence_tables):
            aligned = [align(table, scope, keep) for table, scope in zip(tables, scopes, strict=True)]
            return np.asarray(reduce(np.multiply, aligned)) if aligned else np.ones(())
        local, kept = {v: at for at, v in enumerate(used)}, [variable for variable in keep if variable in used]
        model = FactorGraph(
            [problem.sizes[variable] for variable in used],
            [tuple(map(local.__getitem__, scope)) for scope in scopes],
            [np.array(table, order="C") for table in tables],
        )
        question = Question(keep=tuple(map(local.__getitem__, kept)), has_bounds=False)
        found = solve(Problem(model, Findings(len(used)), question), self.settings)
        if not found.possible:
            raise ImpossibleEvidence
        table = found.table if kept else np.ones(())
        return align(table * float(found.value) if cut.decision else table, kept, keep)
