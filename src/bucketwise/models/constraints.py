"""Clauses and relations, and the networks that are made of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from bucketwise.algebra.factors import Factor, Table, union
from bucketwise.algebra.names import parse_literal
from bucketwise.algebra.variables import Name, Names, Variable, name_of, repeated
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models import validation
from bucketwise.models.automata import MOST_TABULATED, form_of, listed, tables_of
from bucketwise.models.base import ArrayBacked, Model, scopes_of
from bucketwise.models.clauses import clause_chain, clause_table, clause_tables, normalised
from bucketwise.models.evidence import Constraint, Findings, is_gap
from bucketwise.models.factor_graph import Clauses, FactorGraph, Scope
from bucketwise.models.ragged import Ragged

MAX_PREDICATE_CALLS = 1 << 20


class Literal(NamedTuple):
    variable: str
    state: str
    equal: bool = True

    def __str__(self) -> str:
        return f"{self.variable}{'=' if self.equal else '!='}{self.state}"


@dataclass(frozen=True, init=False, repr=False)
class Clause(Constraint):
    """At least one of the literals holds. A clause serves as evidence, or as a constraint of a network.

    Args:
        literals: Each is `(variable, state)`, or `(variable, state, False)` for "not". A mapping from variables to
            states will do too. There may be any number, and with none the clause cannot hold.

    Raises:
        QueryError: A literal has another form. Names and states are checked when the clause meets a model.

    >>> Clause([("Cancer", "yes"), ("XRay", "no", False)]) == Clause.parse("Cancer=yes | XRay!=no")
    True
    """

    literals: tuple[Literal, ...]

    _most_entries = 64  # of a clause that is one table; a longer one becomes a chain

    def __init__(self, literals: Mapping[Any, object] | Iterable[Sequence[Any]]) -> None:
        if isinstance(literals, str):
            raise QueryError("a clause in text is read by Clause.parse")
        given = literals.items() if isinstance(literals, Mapping) else literals
        self.__dict__["literals"] = tuple([each if type(each) is Literal else _literal(each) for each in given])

    @staticmethod
    def parse(text: str, names: Collection[str] = ()) -> Clause:
        """Literals `VAR=STATE` and `VAR!=STATE` between bars.

        Args:
            names: The model's variables, which decide where a name holds `=` or ends in `!`.

        Raises:
            QueryError: A part of the text is no literal.
        """
        try:
            parsed = [parse_literal(part.strip(), names) for part in text.split("|")]
        except QueryError as error:
            raise QueryError(f"{error}, in the clause {text!r}") from None
        return Clause([Literal(name.strip(), state.strip(), equal) for name, state, equal in parsed])

    def impose(self, model: Model, findings: Findings) -> None:
        # Bit s of a variable's mask says that its state s leaves the clause unsatisfied.
        masks: dict[int, int] = {}
        for name, state, equal in self.literals:
            number = model.index(name)
            variable = model.variables[number]
            bit = 1 << variable.index(state)
            masks[number] = masks.get(number, (1 << variable.size) - 1) & (~bit if equal else bit)
        if not all(masks.values()):
            return
        scope = _outer_first(sorted(masks), findings)
        failing = tuple([(model.variables[number].size, masks[number]) for number in scope])
        entries = math.prod(size for size, _ in failing[:MOST_TABULATED])
        if len(scope) <= 1 or (len(scope) <= MOST_TABULATED and entries <= self._most_entries):
            findings.multiply(scope, clause_table(failing))
            return
        for part, table in clause_chain(scope, failing, findings.auxiliary):
            findings.multiply(part, table)

    def __str__(self) -> str:
        return "|".join(map(str, self.literals))

    def __repr__(self) -> str:
        return f"Clause.parse({str(self)!r})" if self.literals else "Clause([])"


def _outer_first(scope: Iterable[int], findings: Findings) -> Scope:
    return tuple(sorted(scope, key=findings.outer.__contains__, reverse=True))


def _literal(given: Sequence[Any]) -> Literal:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise QueryError(f"a literal is (variable, state) or (variable, state, False), not {given!r}")
    if is_gap(given[1]):
        raise QueryError(f"the literal on {name_of(given[0])} has a gap, {given[1]!r}, in place of a state")
    return Literal(name_of(given[0]), str(given[1]), all(given[2:]))


@dataclass(frozen=True, init=False, repr=False)
class Relation(Constraint):
    """The states that some variables may take together: tuples of labels, or a predicate of the labels.

    Args:
        variables: One or several, as names or as `Variable`s. A network takes in the `Variable`s as its own.
        allowed: Tuples with a state for each variable, or a function of their labels, which are text. A function is
            tried on every combination of states, up to 2^20 of them.
        negated: Whether the tuples or the function say what is forbidden instead.

    Raises:
        ModelError: A variable is listed twice, or a tuple has the wrong length.

    >>> Relation(["A", "B"], [("red", "green"), ("green", "red")])
    <Relation over A, B>
    >>> Relation(["A", "B"], lambda a, b: a != b)
    <Relation over A, B>
    """

    variables: tuple[Name, ...]
    allowed: tuple[tuple[str, ...], ...] | Callable[..., object]
    negated: bool

    def __init__(self, variables: Names, allowed: Iterable[Any] | Callable[..., object], negated: bool = False) -> None:
        if isinstance(variables, Mapping):
            raise ModelError("a relation's variables are a list, not a mapping; give their states as its tuples")
        alone = isinstance(variables, str | Variable) or not isinstance(variables, Iterable)
        scope: tuple[Any, ...] = (variables,) if alone else tuple(variables)  # type: ignore[arg-type]
        names = list(map(name_of, scope))
        if len(set(names)) < len(names):
            raise ModelError(f"a relation lists {repeated(names)} twice")
        if not callable(allowed):
            if isinstance(allowed, str) or not isinstance(allowed, Iterable):
                raise ModelError(f"the relation over ({', '.join(names)}) needs a list of tuples or a predicate")
            allowed = tuple(_labels(row, names) for row in allowed)
        self.__dict__.update(variables=scope, allowed=allowed, negated=bool(negated))

    def tabulated(self, model: Model) -> Relation:
        """The same relation as tuples, which pickle as a predicate may not."""
        if not callable(self.allowed):
            return self
        scope = [model.variable(name) for name in self.variables]
        if math.prod(variable.size for variable in scope) > MAX_PREDICATE_CALLS:
            raise QueryError(
                f"a predicate over ({', '.join(each.name for each in scope)}) has more than {MAX_PREDICATE_CALLS:,} "
                "cases to try, which is the limit; give its tuples, or clauses"
            )
        rows: tuple[list[Any], list[Any]] = [], []
        for labels in itertools.product(*(variable.states for variable in scope)):
            rows[bool(self.allowed(*labels)) != self.negated].append(labels)
        forbidden, allowed = rows
        return Relation(self.variables, min(allowed, forbidden, key=len), negated=len(forbidden) < len(allowed))

    def impose(self, model: Model, findings: Findings) -> None:
        relation, given = self.tabulated(model), model.indices(self.variables)
        variables = [model.variables[number] for number in given]
        assert not callable(relation.allowed)
        states = [list(map(Variable.index, variables, labels)) for labels in relation.allowed]
        rows = np.array(states, dtype=np.intp).reshape(len(states), len(given))
        scope = _outer_first(given, findings)
        variables, rows = [model.variables[number] for number in scope], rows[:, list(map(given.index, scope))]
        factor = self._table(variables, rows, np.full(len(rows), not relation.negated), relation.negated)
        for part, table in tables_of(form_of(factor), scope, findings.auxiliary):
            findings.multiply(part, table)

    _table = staticmethod(listed)

    def __repr__(self) -> str:
        return f"<Relation over {', '.join(map(name_of, self.variables))}>"


def _labels(row: Any, names: Sequence[str]) -> tuple[str, ...]:
    labels = (str(row),) if isinstance(row, str) or not isinstance(row, Iterable) else tuple(map(str, row))
    if len(labels) != len(names):
        raise ModelError(f"the relation over ({', '.join(names)}) has the tuple {row!r}; give one state for each")
    return labels


@dataclass(frozen=True, init=False, repr=False)
class ConstraintNetwork(ArrayBacked):
    """Relations and clauses that must all hold, for `satisfiable`, `solution`, `solutions` and `count`.

    Args:
        constraints: `Relation`s and `Clause`s.
        variables: Declares those that a constraint only names, and fixes the order of the variables.
        weights: Tables that are not negative. Each solution counts as the product of their entries.
        shown: The variables to project onto: solutions that agree on these count as one. By default, all.
        name: The network's name.

    Raises:
        ModelError: A constraint names an unknown variable or state, or a weight is on a variable that is not shown.

    >>> a, b = Variable("A", ["red", "green"]), Variable("B", ["red", "green"])
    >>> ConstraintNetwork([Relation([a, b], lambda x, y: x != y), Clause.parse("A=red|B=red")])
    <ConstraintNetwork of 2 variables and 2 constraints>
    """

    constraints: tuple[Constraint, ...]
    weights: tuple[Factor, ...]
    shown: tuple[str, ...] | None
    name: str = field(compare=False)

    def __init__(
        self,
        constraints: Iterable[Constraint],
        variables: Iterable[Variable] = (),
        weights: Iterable[Factor] = (),
        shown: Names | None = None,
        name: str = "",
    ) -> None:
        rules, tables = tuple(constraints), tuple(weights)
        validation.weights(tables)
        scope = union([variables, *map(declared, rules), *(factor.variables for factor in tables)])
        self._set(variables=scope, weights=tables, name=name)
        try:
            self._set(shown=None if shown is None else tuple(self.names[n] for n in sorted(self.indices(shown))))
        except QueryError as error:
            raise ModelError(str(error)) from None
        for weighted in (name for each in tables for name in each.names if self.positions[name] not in self.counted):
            raise ModelError(f"{weighted} has a weight but is not among the variables shown", variable=weighted)
        self._set(constraints=bound(self, rules))
        self.factor_graph  # noqa: B018 - building it checks every name and label

    @classmethod
    def wrap(
        cls, count: int, clauses: Ragged, weights: Sequence[tuple[Scope, Table]], shown: Collection[int] | None
    ) -> ConstraintNetwork:
        """A formula that takes over valid arrays. Its variables are named from 1, and `shown` has their numbers."""
        known = {"shown": None} if shown is None else {"counted": frozenset(shown)}
        return cls._of_arrays([2] * count, 1, name="", _clauses=clauses, weight_tables=weights, **known)

    def _make_constraints(self) -> tuple[Constraint, ...]:
        assert self._clauses is not None
        return clause_objects(self._clauses)

    def _make_weights(self) -> tuple[Factor, ...]:
        return tuple(Factor.wrap(tuple(self.variables[v] for v in scope), table) for scope, table in self.weight_tables)

    def _make_shown(self) -> tuple[str, ...]:
        return tuple(self.names[number] for number in sorted(self.counted))

    @cached_property
    def counted(self) -> Collection[int]:
        """The variables that are not projected away, by number."""
        return range(len(self.sizes)) if self.shown is None else frozenset(self.indices(self.shown))

    @property
    def is_projected(self) -> bool:
        """Whether `shown` leaves out any variable."""
        return len(self.counted) < len(self.sizes)

    @cached_property
    def weight_tables(self) -> Sequence[tuple[Scope, Table]]:
        """The weights by number."""
        return list(zip(scopes_of(self, self.weights), (factor.values for factor in self.weights), strict=True))

    @cached_property
    def _clauses(self) -> Ragged | None:
        """The constraints in arrays, if they are all clauses and every variable has two states."""
        if set(self.sizes) != {2} or any(type(each) is not Clause for each in self.constraints):
            return None
        lists: list[list[int]] = []
        try:
            for clause in cast(Sequence[Clause], self.constraints):
                lists.append([])
                for name, state, equal in clause.literals:
                    number = self.index(name)
                    lists[-1].append(number + 1 if self.variables[number].index(state) == equal else -number - 1)
        except QueryError as error:
            raise ModelError(str(error)) from None
        return Ragged.of(lists)

    @cached_property
    def compacted(self) -> tuple[ConstraintNetwork, int] | None:
        """The formula without its unused variables, and how many of those were counted. None unless most are unused."""
        if self._clauses is None:
            return None
        literals, is_used = self._clauses.items, np.zeros(len(self.sizes) + 1, bool)
        is_used[np.abs(literals)] = is_used[[v + 1 for scope, _ in self.weight_tables for v in scope]] = True
        numbers = np.cumsum(is_used, dtype=np.int32)
        if not 0 < 2 * numbers[-1] < len(self.sizes):
            return None
        weights = [(tuple(int(numbers[v + 1]) - 1 for v in scope), table) for scope, table in self.weight_tables]
        counted = np.fromiter(self.counted, np.intp) + 1
        shown = (numbers[counted[is_used[counted]]] - 1).tolist()
        clauses = self._clauses.with_items(np.sign(literals) * numbers[np.abs(literals)])
        return self.wrap(int(numbers[-1]), clauses, weights, shown), len(counted) - len(shown)

    @cached_property
    def factor_graph(self) -> FactorGraph:
        """The constraints as tables of zeros and ones, without the weights."""
        count, clauses = len(self.sizes), None
        if self._clauses is None:
            found = imposed(self, self.constraints, self.counted)
        else:
            literals, always = normalised(self._clauses, count, self.counted)
            clauses, found = Clauses(literals.taken(~always) if always.any() else literals, count), Findings(count)
            found.scopes, found.tables = clause_tables(clauses.literals, count, found.auxiliary)
        sizes = [*self.sizes, *found.auxiliary_sizes]
        return FactorGraph(sizes, found.scopes, found.tables, {}, frozenset(range(count, len(sizes))), {}, clauses)

    def __repr__(self) -> str:
        count = len(self.constraints if self._clauses is None else self._clauses)
        return f"<ConstraintNetwork of {len(self.sizes):,} variables and {count:,} constraints>"


def clause_objects(clauses: Ragged) -> tuple[Clause, ...]:
    """The clauses of a file, whose variables are named from 1."""
    literals = {number: Literal(str(abs(number)), "01"[number > 0]) for number in np.unique(clauses.items).tolist()}
    return tuple([Clause([literals[number] for number in clause]) for clause in clauses.tuples()])


def declared(constraint: Constraint) -> list[Variable]:
    """The variables that a constraint brings with it, states and all."""
    if not isinstance(constraint, Constraint):
        raise ModelError(f"a constraint must be a Relation or a Clause, not {constraint!r}")
    return [each for each in constraint.variables if isinstance(each, Variable)] if type(constraint) is Relation else []


def bound(model: Model, constraints: Iterable[Constraint]) -> tuple[Constraint, ...]:
    """Constraints as a model keeps them, with each predicate tabulated."""
    try:
        return tuple([each.tabulated(model) if isinstance(each, Relation) else each for each in constraints])
    except QueryError as error:
        raise ModelError(str(error)) from None


def imposed(model: Model, constraints: Iterable[Constraint], outer: Container[int] = ()) -> Findings:
    """A model's own constraints as tables. A name or a label that it lacks is a fault of the model."""
    findings = Findings(len(model.names), outer=outer)
    try:
        for constraint in constraints:
            constraint.impose(model, findings)
    except QueryError as error:
        raise ModelError(str(error)) from None
    for number, state in findings.states.items():
        findings.multiply((number,), np.arange(model.variables[number].size) == state)
    return findings
