"""Policies as tables that a person can read: the rows that can occur, with the expected utility of each option."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import log2
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from bucketwise.algebra.factors import Factor, Table, align
from bucketwise.algebra.names import matches
from bucketwise.algebra.results import plain
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Variable, name_of
from bucketwise.caching import cached_property
from bucketwise.decisions.exact import expectations
from bucketwise.decisions.expectations import Expectations, OptionValues
from bucketwise.decisions.problem import START, DecisionProblem
from bucketwise.decisions.solutions import Solution
from bucketwise.decisions.strategies import Choice, following
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.problem import MAX, SUM, Problem, Question
from bucketwise.errors import QueryError
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Constraint, Evidence, Findings, pieces
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.validation import states_text
from bucketwise.solvers.solve import solve

if TYPE_CHECKING:
    from bucketwise.decisions.plans import Planned

TREMBLE = 1e-12  # how often another decision strays from its policy, where only that can explain a row
ROWS_AT_ONCE = 4096


class Row(NamedTuple):
    """What a `Policy` does in one situation.

    Attributes:
        when: The state of each observation.
        choose: The best option that the strategy takes.
        best: The best options: several where they tie.
        utilities: The expected utility of each option.
    """

    when: dict[str, str]
    choose: str
    best: tuple[str, ...]
    utilities: dict[str, float]


class Listing(NamedTuple):
    """A policy as it is shown and saved."""

    observes: tuple[str, ...]
    length: int
    rules: Iterator[dict[str, Any]]  # as `expected_utility` takes them
    is_graph: bool = False  # whether they go from node to node, and so stand for many histories each


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Tabular):
    """The best option for each state of the observations that matter.

    An option's expected utility counts what the decision can still influence, with later decisions taken well. Under a
    risk tolerance it is a certain equivalent. `rows` leaves out what cannot occur while the earlier decisions take any
    of their best options; `row` and `choose` answer there too.

    Attributes:
        decision: Its `Variable`.
        observes: The names of the observations that matter, in the order in which they become known.
        row_count: How many rows `rows` gives.

    >>> from bucketwise import example, meu
    >>> drill = meu(example("oil-wildcatter")).policies["Drill"]
    >>> drill.choose({"Test": "yes", "Result": "diffuse"}), drill.choose({"Test": "no", "Result": "none"})
    ('no', 'yes')
    """

    decision: Variable
    observed: tuple[Variable, ...]  # in the order in which they become known
    _options: OptionValues  # with axes (decision, *observed)
    _reached: Table
    _problem: DecisionProblem
    _settings: Settings
    # With limited memory, tied options of several decisions may be best only in certain combinations.
    _chosen: Table | None = None

    @property
    def observes(self) -> tuple[str, ...]:
        """The names of the observations that matter."""
        return tuple(variable.name for variable in self.observed)

    @cached_property
    def row_count(self) -> int:
        return int(np.count_nonzero(self._reached))

    def rows(self) -> Iterator[Row]:
        """Each row that can occur under the best policies."""
        reached = self._reached.ravel()
        for start in range(0, reached.size, ROWS_AT_ONCE):
            numbers = np.flatnonzero(reached[start : start + ROWS_AT_ONCE]) + start
            yield from self._rows(np.unravel_index(numbers, self._reached.shape) if self.observed else ())

    def row(self, known: Evidence = None) -> Row:
        """The row for the states that are known: a mapping or a row of a table. Others than it observes are ignored.

        Raises:
            QueryError: An observation that matters is missing, or no course of action leads to these states.
        """
        place = self._place(known)
        if not (self._reached[tuple(place)] or self._can_occur(place)):
            raise self._impossible(place)
        return next(self._rows([np.array([state]) for state in place]))

    def _impossible(self, place: Sequence[int]) -> QueryError:
        return QueryError(f"{states_text(self.observed, place)} cannot occur, whatever is decided")

    def _place(self, known: Evidence) -> list[int]:
        """The state of each observation."""
        given: dict[str, object] = {}
        for piece in pieces(known):
            if isinstance(piece, Constraint):
                raise QueryError(f"the policy for {self.decision.name} takes states, not a constraint")
            for name, state in piece.items():
                if given.setdefault(name_of(name), state) is not state:
                    raise QueryError(f"{name_of(name)} is given twice")
        names, place = list(given), []
        for variable in self.observed:
            found = [variable.name] if variable.name in given else [names[at] for at in matches(variable.name, names)]
            if len(found) != 1:
                raise QueryError(f"the policy for {self.decision.name} needs the state of {variable.name}")
            place.append(variable.index(given[found[0]]))
        return place

    def choose(self, known: Evidence = None) -> str:
        """The best option for what is known: the first, where several tie."""
        return self.row(known).choose

    def to_factor(self) -> Factor:
        """P(decision | observed), which is 1 at the chosen option. Rows that cannot occur choose some option too."""
        return Factor.wrap((*self.observed, self.decision), self.numbered()[0].table(self.decision.size))

    def numbered(self) -> tuple[Choice, Table]:
        """The policy by number, and which of its rows can occur."""
        chosen = np.argmax(self._options.best(), axis=0) if self._chosen is None else self._chosen
        return Choice(self._options.scope[1:], np.asarray(chosen)), self._reached

    def listing(self) -> Listing:
        return Listing(self.observes, self.row_count, (row._asdict() for row in self.rows()))

    def to_dict(self) -> dict[Any, Any]:
        """The policy in plain types, with every row, as `save_policies` writes it in JSON."""
        observes, count, rules, _ = self.listing()
        return {"observes": list(observes), "row_count": count, "rows": plain(rules)}

    def sheet(self) -> Sheet:
        measure = "CE" if self._problem.multiplied else "EU"
        columns = [*self.observes, self.decision.name, *(f"{measure}({option})" for option in self.decision.states)]
        rows = ([*row.when.values(), self.verdict(row), *row.utilities.values()] for row in self.rows())
        return Sheet(columns, rows, self.row_count, f"Policy for {self.decision.name}")

    def verdict(self, row: Row) -> str:
        """The options that may be taken in a row, as text."""
        return " or ".join(row.best) if self._chosen is None else row.choose

    def undecided(self) -> Factor:
        """1 at each row that cannot occur and whose option is therefore arbitrary, and otherwise 0."""
        arbitrary = self._options.best().sum(axis=0) > 1 if self._chosen is None else True
        return Factor(self.observed, ~self._reached & arbitrary)

    def forgettable(self, variables: Iterable[str]) -> bool:
        """Whether the decision would do as well without these observations."""
        axes = tuple(1 + self.observes.index(name) for name in variables)
        return bool((self._options.best() | ~self._reached).all(axis=axes).any(axis=0).all())

    def _can_occur(self, place: Sequence[int]) -> bool:
        random = following(self._problem, {})
        states = random.findings.states | dict(zip(self._options.scope[1:], place, strict=True))
        asked = Problem(random.model, replace(random.findings, states=states), Question(has_bounds=False))
        return solve(asked, self._settings.restarted()).possible

    def _rows(self, places: Sequence[Table]) -> Iterator[Row]:
        options, names = self.decision.states, self.observes
        index: tuple[Any, ...] = (slice(None), *places)
        values = self._options._replace(table=self._options.table[index].reshape(len(options), -1))
        marked = values.best()
        chosen = np.argmax(marked, axis=0) if self._chosen is None else self._chosen[index[1:]].reshape(-1)
        labels = [[v.states[at] for at in place.tolist()] for v, place in zip(self.observed, places, strict=True)]
        columns = (values.utilities() + 0.0).T.tolist(), marked.T.tolist(), chosen.tolist()
        for utilities, marks, taken, *states in zip(*columns, *labels, strict=True):
            best = tuple(option for at, option in enumerate(options) if marks[at] or at == taken)
            when = dict(zip(names, states, strict=True))
            yield Row(when, options[taken], best, dict(zip(options, utilities, strict=True)))


def policies_of(diagram: InfluenceDiagram, solution: Solution, settings: Settings) -> dict[str, Policy]:
    """The policy of each decision that the evidence does not fix, first taken first."""
    problem, policies = solution.problem, dict[str, Policy]()
    found, graphs = _Tables(), dict[int, Policy]()
    if solution.is_graph:
        from bucketwise.queries.decisions.policy_graphs import PolicyGraph, PolicyGraphs

        shared = PolicyGraphs(diagram, cast("Planned", solution), settings)
        graphs = {decision: PolicyGraph(shared, time) for time, decision in enumerate(problem.decisions)}
    else:
        found = (
            _in_one_pass(problem, solution.found, settings) if solution.found else _given_the_others(solution, settings)
        )
    for number in diagram.indices(diagram.decision_order):
        decision = diagram.variables[number]
        if number in graphs:
            policies[decision.name] = graphs[number]
        elif number in found:
            options, reached, chosen = found[number]
            scope = options.scope
            observed = sorted(scope[1:], key=lambda variable: (diagram.stages[diagram.names[variable]], variable))
            policies[decision.name] = Policy(
                decision,
                tuple(diagram.variables[variable] for variable in observed),
                options._replace(scope=(number, *observed), table=align(options.table, scope, [number, *observed])),
                align(reached, scope[1:], observed),
                problem,
                settings,
                None if chosen is None else align(chosen, scope[1:], observed),
            )
        elif number not in problem.findings.states:
            only = OptionValues((number,), np.zeros(1))
            policies[decision.name] = Policy(decision, (), only, np.ones((), bool), problem, settings)
    return policies


# By decision: the values of its options, the rows that can occur, and the options taken unless any best one will do.
_Tables = dict[int, tuple[OptionValues, Table, Table | None]]


def _in_one_pass(problem: DecisionProblem, found: Expectations, settings: Settings) -> _Tables:
    reached: dict[int, Table] = {}
    for time in range(START, len(problem.decisions)):
        if followers := found.stages[time].followers:
            scope: Scope = ()
            played: Table = np.ones((), bool)
            if time != START:
                scope, played = found.options[time].scope, found.options[time].best() & reached[time]
            for follower in followers:
                reached[follower] = _reached(problem, time, scope, played, found.options[follower].scope[1:], settings)
    return {decision: (found.options[time], reached[time], None) for time, decision in enumerate(problem.decisions)}


def _given_the_others(solution: Solution, settings: Settings) -> _Tables:
    """Each decision's options while the others follow their policies."""
    problem, choices, tables = solution.problem, solution.choices, _Tables()
    assert problem.arcs is not None

    def options(alone: DecisionProblem, scope: Scope) -> OptionValues:
        own = expectations(alone, settings).options[0]
        return own._replace(scope=scope, table=Choice(own.scope, own.table).over(scope, problem.sizes).options)

    for decision, arcs in problem.arcs.items():
        alone = following(problem, choices, (decision,))
        values, chosen = options(alone, (decision, *arcs)), choices[decision].over(arcs, problem.sizes).options
        reached = _reached(alone, START, (), np.ones((), bool), arcs, settings)
        if not reached.all():
            strayed = options(following(problem, choices, (decision,), TREMBLE), values.scope)
            values = values._replace(table=np.where(reached, values.table, strayed.table))
            chosen = np.where(reached, chosen, np.argmax(values.best(), axis=0))
        tables[decision] = values, reached, chosen
    return tables


def _reached(
    problem: DecisionProblem, time: int, scope: Scope, played: Table, observed: Scope, settings: Settings
) -> Table:
    """The states of `observed` that can occur, where `played` marks the rows and options that can at `time`.

    Only zeros rule a state out, so each table counts as its pattern of zeros, and one without any is left out.
    """
    scopes, patterns = [], []
    for table in problem.relevant(observed, time)[2]:
        if not (pattern := problem.table(table) > 0).all():
            scopes.append(problem.scopes[table])
            patterns.append(pattern)
    needed = dict.fromkeys([*observed, *(variable for each in scopes for variable in each)])
    played = np.asarray(played.any(axis=tuple(axis for axis, v in enumerate(scope) if v not in needed)))
    scope = tuple(variable for variable in scope if variable in needed)
    if not (scopes and observed):
        everywhere = align(played, scope, observed) if observed else np.ones((), bool)
        return np.broadcast_to(everywhere, [problem.sizes[variable] for variable in observed])

    local = {variable: number for number, variable in enumerate(needed)}
    sizes = [problem.sizes[variable] for variable in needed]
    model = FactorGraph(
        sizes,
        [tuple(local[variable] for variable in each) for each in (*scopes, scope)],
        [np.asarray(pattern, dtype=float, order="C") for pattern in (*patterns, played)],
    )
    inner = SUM if sum(map(log2, sizes)) < settings.parameters.countable_bits else MAX
    ways = Problem(model, Findings(len(sizes)), Question(inner, keep=tuple(range(len(observed)))))
    # The slices of a maximum do not merge into a table.
    if inner is MAX and (chosen := plan(ways, settings)).cutset:
        raise Refusal(plan(ways, settings.within(memory=np.inf)).forecast, chosen.forecast).error(settings)
    return solve(ways, settings).table > 0
