"""Dynamic Bayesian networks: the tables of one time step, which every step shares."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.names import suggestion
from bucketwise.algebra.variables import Name, Names, Variable
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.annotations import Finding, Notes
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain
from bucketwise.models.editing import check_no_orphans, over
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.validation import conditional, topological

MAX_UNROLLED = 1 << 22  # variables
STEP_MARGIN = 180  # pixels between the drawings of two steps
_LAGGED = re.compile(r"(.*)@-([1-9][0-9]{0,8})", re.DOTALL)


class Lagged(NamedTuple):
    """A variable, by its number, some steps before the present one."""

    variable: int
    lag: int


class Template(NamedTuple):
    """A table that serves its child from step `start` on, until one with a later start takes over."""

    table: Factor
    scope: tuple[Lagged, ...]
    start: int

    @property
    def child(self) -> int:
        return self.scope[-1].variable


def lagged(variable: Variable, steps: int = 1) -> Variable:
    """A variable as it was `steps` steps before, to be a parent in a transition table of a `DynamicNetwork`.

    Raises:
        ModelError: `steps` is not a whole number from 1 up.

    >>> lagged(Variable("Rain", ["no", "yes"]))
    Variable('Rain@-1', ['no', 'yes'])
    """
    if not isinstance(variable, Variable):
        raise ModelError(f"expected a Variable, such as Variable('Rain', ['no', 'yes']), not {variable!r}")
    if not _is_count(steps):
        raise ModelError(f"a lag is a whole number of steps from 1 up, not {steps!r}", variable=variable.name)
    return variable.renamed(f"{variable.name}@-{steps}")


@dataclass(frozen=True, init=False, repr=False)
class DynamicNetwork(Model):
    """A Bayesian network that repeats at each time step, with arcs from earlier steps to later ones.

    Args:
        first: The first step: a `BayesianNetwork`, or its tables. A variable with no transition table keeps this one
            at every step.
        transitions: Tables for the later steps, with axes `(*parents, child)`. A parent in an earlier step is
            `lagged(variable, k)`. A table serves from step 1, or from step k if it looks k steps back. A variable may
            have one table for each k, and at each step takes the one that looks furthest back.
        static: The variables that exist once, not at each step. One that descends from a repeating variable is
            terminal: its parents are those of the last step, and no repeating variable may depend on it.
        steps: How many steps `unroll` makes by default.
        name: A title. The default is that of `first`.

    Raises:
        ModelError: A table is not valid, names an unknown variable, or closes a cycle within a step.

    >>> rain, umbrella = Variable("Rain", ["no", "yes"]), Variable("Umbrella", ["no", "yes"])
    >>> weather = DynamicNetwork(
    ...     [Factor([rain], [0.5, 0.5]), Factor([rain, umbrella], [[0.8, 0.2], [0.1, 0.9]])],
    ...     [Factor([lagged(rain), rain], [[0.7, 0.3], [0.3, 0.7]])],
    ... )
    >>> weather.unroll(2).names
    ('Rain@0', 'Umbrella@0', 'Rain@1', 'Umbrella@1')
    """

    first: BayesianNetwork
    transitions: tuple[Factor, ...]
    static: tuple[str, ...]
    steps: int | None
    name: str = field(compare=False)

    def __init__(
        self,
        first: BayesianNetwork | Iterable[Factor],
        transitions: Iterable[Factor] = (),
        *,
        static: Names = (),
        steps: int | None = None,
        name: str = "",
    ) -> None:
        network = first if isinstance(first, BayesianNetwork) else BayesianNetwork(first, name=name)
        if steps is not None and not _is_count(steps):
            raise ModelError(f"the number of steps is a whole number from 1 up, not {steps!r}")
        try:
            once = tuple(network.names[number] for number in sorted(network.indices(static)))
        except QueryError as error:
            raise ModelError(f"static: {error}") from None
        tables = tuple(table if isinstance(table, Chain) else conditional(table) for table in transitions)
        self._set(variables=network.variables, first=network, transitions=tables, static=once)
        self._set(steps=None if steps is None else int(steps), name=name or network.name, notes=network.notes)
        self._check()

    @cached_property
    def templates(self) -> tuple[Template, ...]:
        """The tables of `first` and then the `transitions`, by number."""
        positions, found = self.positions, []
        for table in self.first.factors:
            found.append(Template(table, tuple(Lagged(positions[name], 0) for name in table.names), 0))
        for table in self.transitions:
            scope = tuple(self._axis(variable, table) for variable in table.variables)
            found.append(Template(table, scope, max(1, *(lag for _, lag in scope))))
        return tuple(found)

    @property
    def order(self) -> int:
        """The first step from which all steps have the same tables: the longest lag."""
        return max((template.start for template in self.templates), default=0)

    @cached_property
    def repeating(self) -> tuple[int, ...]:
        """The numbers of the variables that each step has."""
        static = set(self.static)
        return tuple(number for number, name in enumerate(self.names) if name not in static)

    @cached_property
    def terminal(self) -> tuple[str, ...]:
        """The static variables that follow the last step."""
        parents, static = {name: self.first.parents(name) for name in self.names}, set(self.static)
        late: set[str] = set()
        for name in topological(parents):
            if name not in static or not late.isdisjoint(parents[name]):
                late.add(name)
        return tuple(name for name in self.static if name in late)

    def serving(self, step: int) -> list[int]:
        """For each variable, the number of the template that it has at a step."""
        chosen = list(range(len(self.variables)))
        for number, template in enumerate(self.templates):
            if self.templates[chosen[template.child]].start < template.start <= step:
                chosen[template.child] = number
        return chosen

    def table(self, variable: Name, step: int | None = None) -> Factor:
        """P(variable | its parents) at a step. By default, the table that it has from step `order` on."""
        return self.templates[self.serving(self.order if step is None else step)[self.index(variable)]].table

    def unroll(self, steps: int | None = None) -> BayesianNetwork:
        """An ordinary network over `steps` steps, in which Rain is `Rain@0`, `Rain@1` and so on.

        Static variables keep their names. The default number of steps is the network's own.

        Raises:
            QueryError: Neither gives a number of steps, or it is not a whole number from 1 up, or the network would
                have over 4,194,304 variables.
        """
        steps = self.steps if steps is None else steps
        if steps is None:
            raise QueryError("this dynamic network has no number of steps of its own; say how many to unroll")
        if not _is_count(steps):
            raise QueryError(f"the number of steps is a whole number from 1 up, not {steps!r}")
        if int(steps) * max(1, len(self.repeating)) > MAX_UNROLLED:
            raise QueryError(
                f"{steps:,} steps make more than {MAX_UNROLLED:,} variables, which is the limit. "
                "track follows any number of steps."
            )
        copies: list[Sequence[Variable]] = [[variable] * steps for variable in self.variables]
        for number in self.repeating:
            copies[number] = [self.variables[number].renamed(f"{self.names[number]}@{t}") for t in range(steps)]

        def at(step: int, template: Template) -> Factor:
            return over(template.table, [copies[variable][step - lag] for variable, lag in template.scope])

        templates, starts = self.templates, {template.start for template in self.templates}
        tables = [at(0, templates[self.positions[name]]) for name in self.static if name not in self.terminal]
        for step in range(steps):
            if step in starts:
                serving = self.serving(step)
            tables += [at(step, templates[serving[number]]) for number in self.repeating]
        tables += [at(steps - 1, templates[self.positions[name]]) for name in self.terminal]
        return BayesianNetwork(tables, name=self.name).with_notes(self._unrolled_notes(copies))

    def _unrolled_notes(self, copies: Sequence[Sequence[Variable]]) -> Notes:
        """Each step has its variable's annotation and stored finding, and is drawn to the right of the one before."""
        notes, nodes, findings = self.notes, {}, dict[str, Finding]()
        across = [each.position[0] for each in notes.nodes.values() if each.position]
        pitch = max(across, default=0) - min(across, default=0) + STEP_MARGIN
        for name, own in zip(self.names, copies, strict=True):
            if name in notes.findings:
                findings |= {copy.name: notes.findings[name] for copy in own}
            if (annotation := notes.nodes.get(name)) is None:
                continue
            if name in self.static:
                nodes[name] = annotation
                continue
            for step, copy in enumerate(own):
                title = annotation.title and f"{annotation.title}@{step}"
                position = annotation.position and (annotation.position[0] + step * pitch, annotation.position[1])
                nodes[copy.name] = replace(
                    annotation, title=title, position=position, experience=None, unfinished_fit=None
                )
        return Notes(nodes, findings, notes.title, notes.comment)

    def with_notes(self, notes: Notes) -> Self:
        """The same network with notes that are known to fit it. `first` has them too."""
        return self._copy(notes=notes, first=self.first.with_notes(notes))

    def with_templates(self, changed: Mapping[int, Factor]) -> DynamicNetwork:
        """The network with other tables in place of some of its `templates`, by number."""
        count = len(self.variables)
        first = self.first.with_table(*(table for number, table in changed.items() if number < count))
        return self._edited(first, (changed.get(number, table) for number, table in enumerate(self.transitions, count)))

    def with_table(self, *tables: Factor) -> DynamicNetwork:
        """The network with these conditional tables, each in place of the one that its child has from the same step.

        A table with a `lagged` parent is a transition table. Any other is one of the first step, and may add a
        variable, as in `BayesianNetwork.with_table`. The annotations stay.

        Raises:
            ModelError: A table is not valid, names an unknown variable, or closes a cycle within a step.

        >>> rain = Variable("Rain", ["no", "yes"])
        >>> weather = DynamicNetwork([Factor([rain], [0.5, 0.5])])
        >>> weather.with_table(Factor([lagged(rain), rain], [[0.7, 0.3], [0.3, 0.7]])).table("Rain")["no", "no"]
        0.7
        """
        later = [table for table in tables if isinstance(table, Factor) and self._longest_lag(table)]
        first = self.first.with_table(*(table for table in tables if not any(table is each for each in later)))
        replaced = {(table.names[-1], self._longest_lag(table)) for table in later}
        kept = [t for t in self.transitions if (t.names[-1], max(1, self._longest_lag(t))) not in replaced]
        return self._edited(first, [*kept, *later])

    def _longest_lag(self, table: Factor) -> int:
        matches = (_LAGGED.fullmatch(name) for name in table.names if name not in self.positions)
        return max((int(match[2]) for match in matches if match), default=0)

    def children(self, variable: Name) -> tuple[str, ...]:
        """The names of the variables that have this one as a parent, in the same step or from an earlier one.

        Raises:
            QueryError: The network has no such variable.
        """
        number = self.index(variable)
        found = {each.child for each in self.templates if any(parent == number for parent, _ in each.scope[:-1])}
        return tuple(self.names[child] for child in sorted(found))

    def without(self, variables: Names) -> DynamicNetwork:
        """The network without one variable or several, at any step.

        Raises:
            QueryError: The network has no such variable.
            ModelError: One of them has a child that stays.
        """
        removed = [self.names[number] for number in self.indices(variables)]
        check_no_orphans({name: self.children(name) for name in removed})
        transitions = [table for table in self.transitions if table.names[-1] not in removed]
        return self._edited(self.first.without(removed), transitions)

    def do(self, interventions: Mapping[Any, Any]) -> DynamicNetwork:
        """The network after an intervention at every step, as by `BayesianNetwork.do`. For one step, unroll it first.

        Raises:
            QueryError: A variable or a state is unknown.
        """
        first = self.first.do(interventions)
        forced = {self.variable(name).name for name in dict(interventions)}
        return self._edited(first, [table for table in self.transitions if table.names[-1] not in forced])

    def _edited(self, first: BayesianNetwork, transitions: Iterable[Factor]) -> DynamicNetwork:
        static = [name for name in self.static if name in first.positions]
        return DynamicNetwork(first, transitions, static=static, steps=self.steps, name=self.name)

    def _axis(self, variable: Variable, table: Factor) -> Lagged:
        child = table.names[-1]
        match = None if variable.name in self.positions else _LAGGED.fullmatch(variable.name)
        name, lag = (match[1], int(match[2])) if match else (variable.name, 0)
        if name not in self.positions:
            raise ModelError(
                f"a transition table names {name}, which has no table in the first step.{suggestion(name, self.names)}",
                variable=child,
            )
        if variable.states != self.variable(name).states:
            raise ModelError(f"{variable.name} has other states in a transition table than {name} has", variable=child)
        if lag and name in self.static:
            raise ModelError(f"{name} is static, so it has no earlier step for {child} to depend on", variable=child)
        return Lagged(self.positions[name], lag)

    def _check(self) -> None:
        starts: set[tuple[int, int]] = set()
        for template in self.templates:
            child = self.names[template.child]
            if template.scope[-1].lag:
                raise ModelError(f"the child of a transition table is its last axis, and cannot be an earlier {child}")
            if template.start and child in self.static:
                raise ModelError(f"{child} is static, so it cannot have a transition table", variable=child)
            if (template.child, template.start) in starts:
                raise ModelError(f"{child} has two tables that start at step {template.start}", variable=child)
            starts.add((template.child, template.start))
            for parent in (self.names[variable] for variable, _ in template.scope[:-1]):
                if parent in self.terminal and child not in self.static:
                    raise ModelError(
                        f"{parent} is static and follows the last step, so it cannot be a parent of {child}",
                        variable=child,
                    )
        for step in {start for _, start in starts} - {0}:
            scopes = [self.templates[number].scope for number in self.serving(step)]
            within = [[self.names[variable] for variable, lag in scope[:-1] if not lag] for scope in scopes]
            topological(dict(zip(self.names, within, strict=True)))

    def _repr_html_(self) -> str:
        from html import escape

        steps = self.order + 1
        heading = f"<p><b>{escape(repr(self).strip('<>'))}</b>, unrolled up to step {steps - 1}:</p>"
        return heading + self.unroll(steps)._repr_html_()

    def __repr__(self) -> str:
        static = f" and {len(self.static):,} static" if self.static else ""
        return f"<DynamicNetwork of {len(self.repeating):,} variables at each step{static}>"


def _is_count(steps: object) -> bool:
    return isinstance(steps, Integral) and not isinstance(steps, bool) and int(steps) >= 1
