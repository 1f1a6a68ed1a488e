"""Edits and interventions, which Bayesian networks and influence diagrams share. Each returns a new model."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.names import listing, suggestion
from bucketwise.algebra.variables import Names, Variable, names_of
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.annotations import as_finding
from bucketwise.models.arcs import Arcs
from bucketwise.models.chains import Chain, is_split, rule_of
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.validation import conditional


class Directed(Arcs):
    """A model whose chance variables each have a table with axes `(*parents, child)`."""

    factors: tuple[Factor, ...]

    @property
    def factor_graph(self) -> FactorGraph:
        """Its table i is `factors[i]`."""
        raise NotImplementedError

    def _rebuilt(self, tables: Mapping[str, Factor], removed: Collection[str]) -> Self:
        """The model with these tables in place of its own or after them, and without the nodes in `removed`."""
        raise NotImplementedError

    @cached_property
    def _table_numbers(self) -> dict[str, int]:
        return {table.variables[-1].name: number for number, table in enumerate(self.factors)}

    def with_table(self, *tables: Factor) -> Self:
        """The model with these conditional tables, each replacing its child's table or adding a new variable.

        The annotations stay. Where the parents stay too, the new model shares the plans of this one.

        Args:
            tables: Factors with axes `(*parents, child)`. The parents may differ from the old ones, and states are
                matched by label. To give a variable other states, replace the tables of its children in the same call.

        Raises:
            ModelError: A row does not sum to 1, a parent is unknown or has other states, or the arcs form a cycle.

        >>> from bucketwise import example
        >>> net = example("smoking")
        >>> net.with_table(Factor(net.variable("Smoking"), [0.9, 0.1])).table("Smoking")["yes"]
        0.1
        """
        given: dict[str, Factor] = {}
        for table in tables:
            if not isinstance(table, Factor) or not table.variables:
                raise ModelError("with_table takes Factor objects with the axes (*parents, child)")
            if given.setdefault(child := table.variables[-1].name, table) is not table:
                raise ModelError(f"two tables are given for {child}", variable=child)
        if (same := self._with_same_structure(given)) is not None:
            return same
        declared = {name: self._declared(table.variables[-1]) for name, table in given.items()}
        for name, variable in declared.items():
            if name in self.positions and name not in self._table_numbers:
                raise ModelError(f"{name} is a decision, and takes no table", variable=name)
            if name in self.positions and variable != self.variable(name):
                for child in self._children[name]:
                    if child in self._table_numbers:
                        given.setdefault(child, self.factors[self._table_numbers[child]])
        fitted = {name: self._fitted(table, declared) for name, table in given.items()}
        return self._with_same_structure(fitted) or self._restructured(fitted, ())

    def _declared(self, child: Variable) -> Variable:
        """The variable that a new table defines: the model's own, unless it brings other states or numbers."""
        if child.name not in self.positions:
            return child
        own = self.variable(child.name)
        return own if own.positions.keys() == child.positions.keys() and not (child.edges or child.values) else child

    def _fitted(self, table: Factor, declared: Mapping[str, Variable]) -> Factor:
        """The table over the edited model's own variables, with its states in their order."""
        child, scope = table.variables[-1].name, []
        for variable in table.variables:
            name = variable.name
            if name not in declared and name not in self.positions:
                hint = suggestion(name, self.names)
                raise ModelError(f"{name} is a parent of {child} but is not in the model.{hint}", variable=child)
            scope.append(declared.get(name) or self.variable(name))
        return over(table, scope)

    def _with_same_structure(self, tables: Mapping[str, Factor]) -> Self | None:
        """The edit at the cost of the changed tables alone, or None if it changes more than their numbers."""
        numbers, factors = self._table_numbers, list(self.factors)
        changed: dict[int, Table] = {}
        for name, table in tables.items():
            if name not in numbers or table.variables != (old := factors[numbers[name]]).variables:
                return None
            number = numbers[name]
            if is_split(table) and is_split(old):
                rule = self.factor_graph.rules[number]
                if rule_of(table, rule.tables) != rule or _form(table) != _form(old):
                    return None
                changed.update(zip(rule.tables, table.pieces, strict=True))
            elif is_split(table) or is_split(old):
                return None
            else:
                table = table if isinstance(table, Chain) else conditional(table)
                changed[number] = table.values
            factors[number] = table
        return self._with_numbers(tuple(factors), self.factor_graph.with_tables(changed))

    def _restructured(self, tables: Mapping[str, Factor], removed: Collection[str]) -> Self:
        model = (None if removed else self._with_other_parents(tables)) or self._rebuilt(
            tables, removed
        ).with_annotations_of(self)
        nodes = model.notes.nodes
        stale = {
            name: replace(nodes[name], experience=None, unfinished_fit=None)
            for name, table in tables.items()
            if name in nodes
            and (nodes[name].experience or nodes[name].unfinished_fit)
            and table.variables[:-1] != self._parent_variables(name)
        }
        return model.with_notes(replace(model.notes, nodes={**nodes, **stale})) if stale else model

    def _with_other_parents(self, tables: Mapping[str, Factor]) -> Self | None:
        """The model with these tables, made without validating its others again. None if a full rebuild is needed."""
        return None

    def _parent_variables(self, name: str) -> tuple[Variable, ...]:
        return tuple(map(self.variable, self.parents(name)))

    def without(self, variables: Names) -> Self:
        """The model without one variable or several. A diagram's utilities may be named too.

        Raises:
            QueryError: The model has no such variable.
            ModelError: One of them has a child that stays.

        >>> from bucketwise import example
        >>> example("smoking").without("XRay").children("Cancer")
        ('Dyspnoea',)
        """
        removed = dict.fromkeys(map(self.annotations.name_of, names_of(variables)))
        check_no_orphans({name: self._children[name] for name in removed})
        return self._restructured({}, removed)

    def do(self, interventions: Mapping[Any, Any]) -> Self:
        """The model after an intervention (Pearl's do): each variable loses its parents and takes the given state.

        Unlike evidence, this says nothing about the variable's causes. Any query, with any evidence, may follow.

        Args:
            interventions: {variable: state}. In place of a state, {state: probability} assigns one at random.

        Raises:
            QueryError: A variable or a state is unknown, or a variable is given twice.
            ModelError: The probabilities do not sum to 1.

        >>> from bucketwise import example, posterior
        >>> net = example("smoking")
        >>> posterior(net.do({"Cancer": "yes"}), "Smoking") == posterior(net, "Smoking")
        True
        """
        if not hasattr(interventions, "items"):
            raise QueryError(f"an intervention is {{variable: state}}, not {interventions!r}")
        pairs, tables = list(interventions.items()), {}
        for number, (_, state) in zip(self.indices([name for name, _ in pairs]), pairs, strict=True):
            variable = self.variables[number]
            if isinstance(state, Iterable) and not isinstance(state, str) and not hasattr(state, "items"):
                raise QueryError(
                    f"an intervention gives {variable.name} one state or {{state: probability}}, not a list"
                )
            finding = as_finding(variable, state)
            weights = {finding: 1.0} if isinstance(finding, str) else finding
            tables[variable.name] = Factor(variable, [weights.get(label, 0.0) for label in variable.states])
        return self._with_same_structure(tables) or self._restructured(tables, ())


def _form(chain: Chain) -> tuple[bool, list[tuple[int, ...]]]:
    return chain.is_deterministic, [piece.shape for piece in chain.pieces]


def check_no_orphans(removed: Mapping[str, Iterable[str]]) -> None:
    """Refuse to remove a node unless its children, which `removed` gives, go too."""
    for name, children in removed.items():
        if left := [child for child in children if child not in removed]:
            them = "it" if len(left) == 1 else "them"
            raise ModelError(
                f"{name} is a parent of {listing(left)}; remove {them} too, or first give {them} other parents",
                variable=name,
            )


def over(table: Factor, variables: Iterable[Variable]) -> Factor:
    """The same function over variables with the same labels, in whatever order they list them."""
    scope = tuple(variables)
    if scope == table.variables:
        return table
    for new, old in zip(scope, table.variables, strict=True):
        if new.positions.keys() != old.positions.keys():
            raise ModelError(
                f"{new.name} has the states {listing(new.states)}, but {listing(old.states)} in the table over "
                f"({', '.join(table.names)}); give that table the same states",
                variable=table.names[-1],
            )
    if all(new.states == old.states for new, old in zip(scope, table.variables, strict=True)):
        make, (_, *numbers) = table.__reduce__()  # which keeps a rule a rule
        renamed: Factor = make(scope, *numbers)
        return renamed
    orders = [[old.positions[label] for label in new.states] for new, old in zip(scope, table.variables, strict=True)]
    return taken(table, scope, orders)


def taken(table: Factor, variables: Sequence[Variable], states: Sequence[Sequence[int]]) -> Factor:
    """The table over other variables, whose states are these among the old ones. A rule stays a rule."""
    if isinstance(table, Chain):
        return table.taken(variables, states)
    return Factor.wrap(tuple(variables), table.values[np.ix_(*states)])
