"""Influence diagrams that repeat at each time step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.names import suggestion
from bucketwise.algebra.variables import Name, Names, Variable
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError
from bucketwise.models.diagrams import (
    Decision,
    InfluenceDiagram,
    Utilities,
    Utility,
    checked_decisions,
    checked_utilities,
)
from bucketwise.models.dynamic import Dynamic, Lagged, Template, placed, split_lag
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.processes import checked_discount, discounted, powers
from bucketwise.models.unrolling import Process
from bucketwise.models.validation import with_descendants

_LATER = re.compile(r".*@\+?[1-9][0-9]*", re.DOTALL)


@dataclass(frozen=True, init=False, repr=False)
class DynamicDiagram(Dynamic):
    """A decision process: one step with its decisions and utilities, repeated. Recall is perfect.

    Every query on an `InfluenceDiagram` takes it, with the names of `unroll`, such as `Wear@2`. But the `utilities`
    of `meu` add up each utility over the steps, and `sensitivity` moves a number in all steps at once.

    Args:
        first: The chance tables of the first step, or a `BayesianNetwork` of them.
        transitions: Tables for the later steps, as for a `DynamicNetwork`. A `lagged` parent may be a decision.
        decisions: Maps each decision's `Variable` to what it observes, in its own step or `lagged`.
        utilities: Maps names to tables, which count at every step. One with a `lagged` parent counts from the first
            step that has that parent.
        static: The variables, decisions and utilities that exist once. They come before the first step, unless they
            depend on a repeating variable, and then belong to the last.
        steps: How many steps a query covers.
        discount: The utilities of step t count `discount ** t` times. Steps count from 0.
        name: A title.

    Raises:
        ModelError: A table is not valid, a decision observes the future, or the discount is not from 0 to 1.

    >>> from bucketwise import lagged, meu
    >>> wear, act = Variable("Wear", ["low", "high"]), Variable("Act", ["run", "fix"])
    >>> machine = DynamicDiagram(
    ...     [Factor(wear, [0.5, 0.5])],
    ...     [Factor([lagged(act), lagged(wear), wear], [0.7, 0.3, 0, 1, 1, 0, 1, 0])],
    ...     {act: [wear]},
    ...     {"Gain": Factor([wear, act], [[10, 2], [1, 0]])},
    ...     steps=3,
    ... )
    >>> best = meu(machine)
    >>> round(best.value, 9), best.policies["Act@1"].choose({"Wear@1": "high"})
    (21.205, 'fix')
    """

    KIND = "dynamic diagram"

    first: InfluenceDiagram
    decisions: tuple[Decision, ...]
    utilities: Utilities
    discount: float

    def __init__(
        self,
        first: BayesianNetwork | InfluenceDiagram | Iterable[Factor],
        transitions: Iterable[Factor] = (),
        decisions: Mapping[Variable, Names] | Iterable[Decision] = (),
        utilities: Mapping[str, Factor] | Iterable[Utility] = (),
        *,
        static: Names = (),
        steps: int | None = None,
        discount: float = 1.0,
        name: str = "",
    ) -> None:
        given: Any = first
        is_model = isinstance(given, BayesianNetwork | InfluenceDiagram)
        chance, choices = list(given.factors if is_model else given), checked_decisions(decisions)
        terms, discount = checked_utilities(utilities), checked_discount(discount)
        present = {t.names[-1] for t in chance if isinstance(t, Factor) and t.names} | {each.name for each in choices}
        _check_observations(chance, choices, present)
        diagram = InfluenceDiagram(
            chance,
            [Decision(each.variable, tuple(filter(present.__contains__, each.observes))) for each in choices],
            [_in_first_step(term, present) for term in terms],
            variables=given.variables if is_model else (),
            name=name or getattr(given, "name", ""),
        )
        self._begin(diagram.with_annotations_of(given) if is_model else diagram, transitions, static, steps, name)
        by_name = {each.name: each for each in choices}
        self._set(decisions=tuple(by_name[each.name] for each in diagram.decisions), utilities=terms, discount=discount)
        self._check()

    @cached_property
    def templates(self) -> tuple[Template, ...]:
        """A decision has one for each step at which it gains an arc. Of those, only the scope means anything."""
        later = []
        for decision in self.decisions:
            own = self._first_template(decision.name)
            arcs = [Lagged(self.positions[name], lag) for name, lag in self._observed(decision)]
            for start in sorted({lag for _, lag in arcs} - {0}):
                later.append(Template(own.table, (*(arc for arc in arcs if arc.lag <= start), own.scope[-1]), start))
        return (*super().templates, *later)

    def _first_template(self, name: str) -> Template:
        if not self.first.is_decision(name):
            return super()._first_template(name)
        scope = tuple(Lagged(self.positions[each], 0) for each in (*self.first.parents(name), name))
        return Template(Factor(self.variable(name), np.zeros(self.variable(name).size)), scope, 0)

    def _observed(self, decision: Decision) -> list[tuple[str, int]]:
        return [split_lag(name, self.positions) for name in decision.observes]

    @cached_property
    def _utility_scopes(self) -> list[tuple[Lagged, ...]]:
        return [self._scope(term.factor.variables, term.name) for term in self.utilities]

    @property
    def order(self) -> int:
        """The first step from which all steps have the same tables and utilities: the longest lag."""
        return max([super().order, *(lag for scope in self._utility_scopes for _, lag in scope)])

    def table(self, variable: Name, step: int | None = None) -> Factor:
        """P(variable | its parents) at a step, by default from step `order` on; or the table of a utility."""
        if (name := self.annotations.name_of(variable)) in self.utilities.names:
            return self.utilities[name]
        self.first.table(name)  # which refuses a decision
        return super().table(name, step)

    def children(self, variable: Name) -> tuple[str, ...]:
        """The names of the nodes that have this one as a parent, in the same step or from an earlier one."""
        number, scopes = self.index(variable), zip(self.utilities.names, self._utility_scopes, strict=True)
        return (*super().children(variable), *(name for name, scope in scopes if number in dict(scope)))

    def is_decision(self, variable: Name) -> bool:
        """Whether a variable is a decision, and not a chance variable."""
        return self.first.is_decision(variable)

    def unroll(self, steps: int | None = None) -> InfluenceDiagram:
        """An ordinary diagram over `steps` steps, in which Wear is `Wear@0`, `Wear@1` and so on, as are the utilities.

        Static nodes keep their names. The default number of steps is the diagram's own.

        Raises:
            QueryError: Neither gives a number of steps, or it is not a whole number from 1 up, or the diagram would
                have over 4,194,304 variables.
            ModelError: The arcs leave the order of two decisions of one step open, and it matters.
        """
        return InfluenceDiagram._of_process(self._process(steps), self.name)

    @cached_property
    def _whole(self) -> InfluenceDiagram:
        """The unrolled diagram that queries use in place of this one. Its results name this one's nodes."""
        return InfluenceDiagram._of_process(self._process(None)._replace(dynamic=self), self.name)

    def origin(self, name: str) -> tuple[str, int]:
        """The name and the step behind an unrolled name: ('Wear', 2) for Wear@2. A static node has the step 0."""
        own, _, step = name.rpartition("@")
        return (name, 0) if name in self.static else (own, int(step))

    def discount_of(self, name: str) -> float:
        """What a utility of the unrolled diagram is multiplied by."""
        is_last = any(term.name == name for term, _ in self._grouped_terms[2])
        return float(self.discount ** (self._count(None) - 1 if is_last else self.origin(name)[1]))

    def named_at(self, name: str, step: int) -> str | None:
        """The unrolled name, at a step, of a variable that may be `lagged`. None if that comes before the first."""
        name, lag = split_lag(name, self.positions)
        name = self.variable(name).name
        return name if name in self.static else f"{name}@{step - lag}" if lag <= step else None

    def with_steps(self, steps: int) -> Self:
        """The same diagram over another number of steps."""
        return self._edited(self.first, self.transitions, steps=steps)

    def with_order(self, order: Names) -> Self:
        """The same diagram with these decisions taken in this order within each step."""
        first = self.first.with_order(order)
        arcs = (dict.fromkeys([*first.parents(each.name), *each.observes]) for each in self.decisions)
        decisions = [Decision(each.variable, tuple(own)) for each, own in zip(self.decisions, arcs, strict=True)]
        return self._edited(first, self.transitions, decisions=decisions)

    def with_utility(self, name: str, table: Factor) -> Self:
        """The diagram with this table as the utility `name`, which is added for every step if it is new."""
        utilities = {term.name: term.factor for term in self.utilities} | {name: table}
        return self._edited(self.first, self.transitions, utilities=utilities)

    def _edited(self, first: Any, transitions: Iterable[Factor], **changes: Any) -> Self:
        """`first` is a diagram. A decision that has a table there is one no longer."""
        still = {decision.name for decision in first.decisions}
        parts: dict[str, Any] = {
            "decisions": [decision for decision in self.decisions if decision.name in still],
            "utilities": self.utilities,
            "static": [name for name in self.static if name in first.node_names],
            "steps": self.steps,
            "discount": self.discount,
            "name": self.name,
        }
        return type(self)(first, transitions, **parts | changes)

    def _process(self, steps: int | None) -> Process:
        steps = self._count(steps)
        if self.first.has_open_order:
            self._unrolled(min(steps, self.order + 2), is_ordered=False).decision_order  # noqa: B018
        # An influence that passes through every variable takes no more steps than the sum of their longest lags.
        reach = dict.fromkeys(self.repeating, 0)
        for scope in (*(template.scope for template in self.templates), *self._utility_scopes):
            reach.update((variable, max(reach.get(variable, 0), lag)) for variable, lag in scope)
        each = [d.variable.size > 1 for d in self.decisions if d.name not in self.static]
        margin = 2 + sum(reach.values()) + len(self.decisions) - len(each)
        return Process(self._unrolled, steps, self.discount, margin, sum(each), len(self.names) - len(self.terminal))

    def _unrolled(self, steps: int, is_ordered: bool = True) -> InfluenceDiagram:
        """A decision observes those of the step before. With `is_ordered`, those of one step are in a row too."""
        copies, templates, weights = self._copies(steps), self.templates, list(islice(powers(self.discount), steps))
        in_row = {self.positions[name]: at for at, name in enumerate(self.first.causal_order)}
        chance, decisions, variables, utilities = [], list[Decision](), [], []
        earlier: list[str] = []
        for group, (step, numbers) in enumerate(self._in_time(steps)):
            variables += [copies[templates[number].child][step] for number in numbers]
            for term, scope in self._terms(group, steps):
                name = term.name if term.name in self.static else f"{term.name}@{step}"
                if all(lag <= step for _, lag in scope):
                    table = placed(term.factor, scope, copies, step)
                    utilities.append(discounted(name, table, weights[step], earlier[-1] if earlier else None))
            own: list[str] = []
            for table, scope, _ in sorted(map(templates.__getitem__, numbers), key=lambda each: in_row[each.child]):
                if scope[-1].variable not in self._deciding:
                    chance.append(placed(table, scope, copies, step))
                    continue
                *observed, variable = (copies[number][step - lag] for number, lag in scope)
                before = (own or earlier)[-1:] if is_ordered else earlier
                decisions.append(Decision(variable, (*before, *(each.name for each in observed))))
                own.append(variable.name)
            earlier = own or earlier
        diagram = InfluenceDiagram(chance, decisions, utilities, (), variables, self.name)
        return diagram.with_notes(self._unrolled_notes(steps).restricted(diagram.node_names, diagram.variables))

    @cached_property
    def _deciding(self) -> set[int]:
        return {self.positions[decision.name] for decision in self.decisions}

    def _terms(self, group: int, steps: int) -> list[tuple[Utility, tuple[Lagged, ...]]]:
        """The utilities of one of the groups of `_in_time`."""
        opening, repeating, closing = self._grouped_terms
        return opening if group == 0 else repeating if group <= steps else closing

    @cached_property
    def _grouped_terms(self) -> list[list[tuple[Utility, tuple[Lagged, ...]]]]:
        groups: list[list[tuple[Utility, tuple[Lagged, ...]]]] = [[], [], []]
        for term, scope in zip(self.utilities, self._utility_scopes, strict=True):
            is_late = any(self.names[v] not in self.static or self.names[v] in self.terminal for v, _ in scope)
            groups[2 * is_late if term.name in self.static else 1].append((term, scope))
        return groups

    def _check(self) -> None:
        for name in filter(self.first.is_decision, (table.names[-1] for table in self.transitions)):
            raise ModelError(f"{name} is a decision, and takes no table", variable=name)
        for decision in self.decisions:
            if not set(self.children(decision.name)) <= set(self.static) and decision.name in self.terminal:
                late = next(name for name in decision.observes if name not in self.static or name in self.terminal)
                raise _future(decision.name, late, f"{decision.name} is static and comes before the steps")
            for name, lag in self._observed(decision):
                if name in self.terminal and decision.name not in self.static:
                    raise _future(decision.name, name, f"{name} follows the last step")
                if lag and (once := next(filter(self.static.__contains__, (name, decision.name)), None)):
                    raise ModelError(f"{once} is static, so {decision.name} cannot observe {name} with a lag")
        for term, scope in self._grouped_terms[1]:
            for name in filter(self.terminal.__contains__, (self.names[variable] for variable, _ in scope)):
                raise ModelError(f"{name} follows the last step, so list {term.name} as static too", variable=term.name)
        super()._check()


def _in_first_step(term: Utility, present: set[str]) -> Utility:
    """The utility as it counts in the first step. One with a lagged parent is 0 there."""
    scope = [variable for variable in term.factor.variables if not split_lag(variable.name, present)[1]]
    if len(scope) == len(term.factor.variables):
        return term
    return Utility(term.name, Factor(scope, np.zeros([variable.size for variable in scope])))


def _check_observations(chance: Iterable[Factor], choices: Iterable[Decision], present: set[str]) -> None:
    parents = {table.names[-1]: table.names[:-1] for table in chance if isinstance(table, Factor) and table.names}
    for decision in choices:
        caused = with_descendants(parents, [decision.name])
        for name in decision.observes:
            if name in caused:
                raise _future(decision.name, name, f"{name} comes after it in the same step; observe lagged({name})")
            if split_lag(name, present)[0] in present:
                continue
            if _LATER.fullmatch(name):
                raise _future(decision.name, name, "it can observe its own step, and earlier ones by lagged")
            hint = suggestion(name, sorted(present))
            raise ModelError(f"{decision.name} observes {name}, which is unknown.{hint}", variable=decision.name)


def _future(decision: str, observed: str, reason: str) -> ModelError:
    return ModelError(f"{decision} observes {observed}, which lies in its future: {reason}", variable=decision)
