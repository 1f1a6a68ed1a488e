"""A decision problem by number, and which of its tables matter to what."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bucketwise._native.ordering import ABSENT, Graph
from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.planning.orders import HOPELESS_WORK
from bucketwise.engine.problems.problem import Arithmetic
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope

START = -1  # the time before any decision, when only the evidence is known
# A risk tolerance of this many times the range of a utility changes less than the rounding of its exponential does.
NEUTRAL_RATIO = 1e8
LARGEST_POWER = 600  # of e, that is safely within the range of a double


class Stage(NamedTuple):
    """The expected utility of one decision's options, or at START that of the whole diagram."""

    time: int
    kept: Scope  # the decision, and then the observations that matter to it; none at START
    hidden: list[int]  # the chance variables that are summed out
    probabilities: list[int]  # tables
    utilities: list[int]  # the tables that this decision is the last to influence
    followers: list[int]  # the times of the later decisions whose best value counts as such a utility
    unit: int | None  # the power of two that it counts in, if any of its terms has one


def conversions(stages: Sequence[Stage]) -> dict[int, float]:
    """For each stage that counts in a smaller unit than the one that takes its value, the ratio of the two units."""
    units = {stage.time: stage.unit for stage in stages}
    return {
        time: math.ldexp(1, max(unit - stage.unit, -1000))
        for stage in stages
        for time in stage.followers
        if stage.unit is not None and (unit := units[time]) is not None and unit < stage.unit
    }


@dataclass(frozen=True, eq=False)
class DecisionProblem:
    """Tables are numbered as one list: the model's conditional tables, those of the findings, and the utilities.

    Time counts the free decisions that have been taken. The decision at time t knows the variables with `seen <= t`.
    """

    model: FactorGraph
    findings: Findings
    utility_scopes: Sequence[Scope]
    utility_tables: Sequence[Table]
    decisions: Scope  # those that are free, first taken first
    seen: Scope  # for each of the model's variables
    causal_order: Scope  # the model's variables, parents first, with the arcs into decisions counted
    names: Sequence[str]
    stake: float  # the smallest utility that is not zero, in magnitude; a difference far below it is rounding
    policies: bool = True  # False if only the value is wanted
    # With limited memory, the arcs into each free decision. `seen` then says what perfect recall would give it.
    arcs: Mapping[int, Scope] | None = None
    risk_tolerance: float = math.inf  # if finite, the utilities multiply as exp(-utility / risk_tolerance)
    # Where some utilities are too small for doubles: every utility once more, as a table and a power of two.
    scaled: Sequence[tuple[Table, int]] = ()
    whole_totals: bool = False  # under a risk tolerance: whether the first decision also counts what it cannot change
    utilities_after: Scope = ()  # for each utility of a process, the last decision before its step, or -1

    def itself(self) -> DecisionProblem:
        """For callers that take a function which makes the problem. Unlike a lambda, this one pickles."""
        return self

    @property
    def multiplied(self) -> bool:
        return self.risk_tolerance < math.inf

    @property
    def arithmetic(self) -> Arithmetic:
        """Multiplied utilities of too wide or too narrow a range are given to the engine as logarithms."""
        logs = self.multiplied and (any(self.units) or self._half_span > LARGEST_POWER / 2 * self.risk_tolerance)
        return Arithmetic.SCORES if logs else Arithmetic.WEIGHTS

    @cached_property
    def _half_span(self) -> float:
        return max((float(table.max() / 2 - table.min() / 2) for table in self.utility_tables), default=0)

    def in_full(self) -> Sequence[tuple[Table, int]]:
        """Each utility as a table and a power of two."""
        return self.scaled or [(table, 0) for table in self.utility_tables]

    def with_model(self, model: FactorGraph) -> DecisionProblem:
        """The problem with other probabilities. It keeps what was worked out from the structure."""
        copy = object.__new__(DecisionProblem)
        copy.__dict__.update(self.__dict__, model=model)
        copy.__dict__.pop("sources", None)
        return copy

    def with_utility_tables(self, tables: Sequence[Table]) -> DecisionProblem:
        """The problem with other utilities over the same scopes."""
        if self.units or self.multiplied:
            return replace(self, utility_tables=tables, scaled=())
        copy = self.with_model(self.model)
        copy.__dict__.update(utility_tables=tables)
        return copy

    def with_utilities(self, numbers: Iterable[int]) -> DecisionProblem:
        """The problem with only some of its utilities."""
        kept = list(numbers)
        scopes, tables = [self.utility_scopes[at] for at in kept], [self.utility_tables[at] for at in kept]
        scaled = [self.scaled[at] for at in kept] if self.scaled else ()
        after = tuple(self.utilities_after[at] for at in kept) if self.utilities_after else ()
        return replace(self, utility_scopes=scopes, utility_tables=tables, scaled=scaled, utilities_after=after)

    def shape(self) -> Hashable:
        """All that a program depends on, beside the model's structure."""
        findings = self.findings
        evidence = frozenset(findings.states), tuple(findings.scopes), tuple(findings.auxiliary_sizes)
        utilities = tuple(self.utility_scopes), self.units, self.multiplied, self.whole_totals
        return "meu", evidence, self.decisions, self.seen, self.policies, utilities

    @cached_property
    def units(self) -> tuple[int | None, ...]:
        """The power of two in which each utility is counted: () if all are 0, and None for one that needs none.

        Under a risk tolerance, a utility far below it would round to exp(0), and all its options would tie. Its stage
        takes a lower tolerance, under which it is still as good as neutral.
        """
        if not self.multiplied:
            return tuple([exponent for _, exponent in self.scaled])
        units = []
        for table, exponent in self.in_full():
            span = float(table.max() / 2 - table.min() / 2)
            power = (
                math.log2(span) + exponent + math.log2(NEUTRAL_RATIO) - math.log2(self.risk_tolerance) if span else 0
            )
            units.append(min(0, math.ceil(power)) if span else None)
        return tuple(units) if any(units) else ()

    @cached_property
    def sizes(self) -> list[int]:
        return [*self.model.sizes, *self.findings.auxiliary_sizes]

    @cached_property
    def source_scopes(self) -> list[Scope]:
        return [*self.model.scopes, *self.findings.scopes, *self.utility_scopes]

    @cached_property
    def assigned(self) -> set[int]:
        return {*self.findings.states, *(variable for variable, size in enumerate(self.sizes) if size == 1)}

    @cached_property
    def scopes(self) -> list[Scope]:
        """Without the assigned variables."""
        assigned = self.assigned
        if not assigned:
            return self.source_scopes
        return [tuple([v for v in scope if v not in assigned]) for scope in self.source_scopes]

    @cached_property
    def sources(self) -> list[Table]:
        return [*self.model.tables, *self.findings.tables, *self.utility_tables]

    def table(self, number: int) -> Table:
        """A view of a table at the states of the assigned variables, and so over `scopes[number]`."""
        return self.at_findings(self.sources[number], number)

    def at_findings(self, table: Table, number: int) -> Table:
        """Index an array that is shaped like table `number` at the states of the assigned variables."""
        states, assigned = self.findings.states, self.assigned
        place = (states.get(v, 0) if v in assigned else slice(None) for v in self.source_scopes[number])
        return table[(*place, ...)]

    def entries(self, scope: Iterable[int]) -> float:
        return min(math.prod([float(self.sizes[variable]) for variable in scope]), 1e290)

    @cached_property
    def histories(self) -> float:
        """The entries of the largest policy. Once that is far out of reach, no larger one is sought."""
        most = 1.0
        for stage in self.stages():
            if (most := max(most, self.entries(stage.kept))) > HOPELESS_WORK:
                break
        return most

    @cached_property
    def first_utility(self) -> int:
        return len(self.model.scopes) + len(self.findings.scopes)

    @cached_property
    def evidence_tables(self) -> list[int]:
        """The tables that weigh the evidence. That of a variable with one state weighs nothing."""
        states, sizes = self.findings.states, self.sizes
        observed = [table for table, child in self.model.children.items() if child in states and sizes[child] > 1]
        return [*observed, *range(len(self.model.scopes), self.first_utility)]

    @cached_property
    def _table_of(self) -> dict[int, int]:
        return {child: table for table, child in self.model.children.items() if child not in self.assigned}

    @cached_property
    def tables_in_order(self) -> list[int]:
        """Those of the unassigned chance variables, parents first."""
        return [self._table_of[variable] for variable in self.causal_order if variable in self._table_of]

    @cached_property
    def _last_causes(self) -> list[int]:
        causes = [START] * len(self.sizes)
        for time, decision in enumerate(self.decisions):
            causes[decision] = time
        for table in self.tables_in_order:
            causes[self.model.children[table]] = max([causes[variable] for variable in self.scopes[table]])
        return causes

    def last_cause(self, variables: Iterable[int]) -> int:
        """The time of the last free decision that is one of these variables or influences one, or else START."""
        return max(map(self._last_causes.__getitem__, variables), default=START)

    @cached_property
    def times_seen(self) -> list[int]:
        return [*self.seen, *[len(self.decisions)] * len(self.findings.auxiliary_sizes)]

    @cached_property
    def _informative(self) -> dict[int, int]:
        """For each probability table, the time from which its child or a descendant of it is known."""
        times = dict.fromkeys(self.evidence_tables, START)
        earliest = list(self.times_seen)
        for table in (*times, *reversed(self.tables_in_order)):
            time = times[table] if table in times else earliest[self.model.children[table]]
            times[table] = time
            for variable in self.scopes[table]:
                if time < earliest[variable]:
                    earliest[variable] = time
        return times

    @cached_property
    def _holders(self) -> Mapping[int, list[int]]:
        holders: dict[int, list[int]] = {variable: [] for variable in range(len(self.sizes))}
        for table in self._informative:
            for variable in self.scopes[table]:
                holders[variable].append(table)
        return holders

    def relevant(self, variables: Iterable[int], time: int) -> tuple[list[int], list[int], list[int]]:
        """What P(variables | all that the decision at `time` knows, and that decision) depends on, by d-separation.

        These are the known variables, the hidden ones and the probability tables. Barren variables are not reached.
        """
        seen, informative, holders, table_of = self.times_seen, self._informative, self._holders, self._table_of
        decision = self.decisions[time] if time != START else None
        known, hidden, tables = [], [], set()
        reached = set(variables)
        stack = list(reached)
        while stack:
            variable = stack.pop()
            if seen[variable] <= time or variable == decision:
                known.append(variable)
                continue
            hidden.append(variable)
            own = table_of.get(variable)
            for table in holders[variable]:
                if (table == own or informative[table] <= time) and table not in tables:
                    tables.add(table)
                    for other in self.scopes[table]:
                        if other not in reached:
                            reached.add(other)
                            stack.append(other)
        return sorted(known), sorted(hidden), sorted(tables)

    def stages(self) -> Iterator[Stage]:
        """From the last decision back to START. Each is worked out once, when it is first needed."""
        found = self.__dict__.get("_stages")
        if found is not None:
            yield from found
            return
        found = []
        for stage in self._each_stage():
            found.append(stage)
            yield stage
        self.__dict__["_stages"] = found

    def _each_stage(self) -> Iterator[Stage]:
        """A utility, or the best value of a later decision, belongs to the last decision that influences it."""
        agenda, units = _Agenda(self), dict(enumerate(self.units, self.first_utility))
        for table in range(self.first_utility, len(self.scopes)):
            agenda.add(table, self.scopes[table])
        for time in reversed(range(START, len(self.decisions))):
            terms = agenda.take(time)
            weighed = self.evidence_tables if time == START else []
            scopes = [*terms.values(), *(self.scopes[table] for table in weighed)]
            known, hidden, tables = self.relevant(itertools.chain.from_iterable(scopes), time)
            utilities, followers = [term for term in terms if term >= 0], [~term for term in terms if term < 0]
            own = [unit for term in terms if (unit := units.get(term)) is not None] if self.units else ()
            unit = max(own, default=None)
            if time == START:
                yield Stage(time, (), hidden, sorted({*tables, *weighed}), utilities, followers, unit)
                return
            decision = self.decisions[time]
            observed = tuple(variable for variable in known if variable != decision)
            agenda.add(~time, observed)
            units[~time] = unit
            yield Stage(time, (decision, *observed), hidden, tables, utilities, followers, unit)

    def forgotten(self) -> tuple[int, int] | None:
        """With limited memory: a decision, and something outside its arcs that perfect recall would have it use."""
        if self.arcs is not None:
            for stage in self.stages():
                if stage.kept and (more := set(stage.kept[1:]).difference(self.arcs[stage.kept[0]])):
                    return stage.kept[0], max(more, key=self.seen.__getitem__)
        return None

    def unseen_until(self, scope: Scope) -> int:
        """The time from which all of these variables are known."""
        return max(map(self.times_seen.__getitem__, scope), default=START)

    def graph(self) -> Graph:
        return Graph(self.sizes, self.scopes, self.levels())

    def levels(self) -> list[int]:
        """The blocks that time imposes. What is seen last is eliminated first, and decisions are at the odd levels."""
        levels = [2 * (len(self.decisions) - time) for time in self.times_seen]
        for decision in self.decisions:
            levels[decision] += 1
        for variable in self.assigned:
            levels[variable] = ABSENT
        return levels


class _Agenda:
    """The terms that no stage has taken yet: utility tables by number, and ~t for the best value of stage t."""

    def __init__(self, problem: DecisionProblem) -> None:
        self.problem = problem
        self.by_cause: dict[int, dict[int, Scope]] = defaultdict(dict)
        # For multiplied utilities: the terms by the time from which they are known, and those still uncertain now.
        self.by_time: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.uncertain: list[tuple[int, int]] = []

    def add(self, term: int, scope: Scope) -> None:
        cause = self.problem.last_cause(scope)
        self.by_cause[cause][term] = scope
        if self.problem.multiplied:
            self.by_time[self.problem.unseen_until(scope)].append((cause, term))

    def take(self, time: int) -> dict[int, Scope]:
        """The terms of a stage. Times must go down one by one."""
        problem, terms = self.problem, self.by_cause.pop(time, {})
        if not problem.multiplied or time == START:
            return terms
        if time == 0 and problem.whole_totals:
            return terms | self.by_cause.pop(START, {})
        # A gamble that the decision cannot change still matters if it is correlated with one that it can: a hedge.
        self.uncertain += self.by_time.pop(time + 1, [])
        self.uncertain = [(cause, term) for cause, term in self.uncertain if term in self.by_cause.get(cause, ())]
        others = {key: problem.relevant(self.by_cause[key[0]][key[1]], time)[1] for key in self.uncertain}
        hidden = set(problem.relevant(itertools.chain.from_iterable(terms.values()), time)[1])
        while joined := [key for key, own in others.items() if not hidden.isdisjoint(own)]:
            for cause, term in joined:
                hidden.update(others.pop((cause, term)))
                terms[term] = self.by_cause[cause].pop(term)
        return terms
