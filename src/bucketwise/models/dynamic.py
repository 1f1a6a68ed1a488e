"""Models that repeat at each time step, and the first kind of those: dynamic Bayesian networks."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.names import suggestion
from bucketwise.algebra.variables import Name, Names, Variable, names_of, repeated
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.annotations import Finding, Notes
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain
from bucketwise.models.editing import check_no_orphans, over
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.validation import conditional, topological, with_descendants

if TYPE_CHECKING:
    from bucketwise.models.diagrams import InfluenceDiagram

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
    """A variable as it was `steps` steps before, to be a parent in a transition table of a dynamic model.

    Raises:
        ModelError: `steps` is not a whole number from 1 up.

    >>> lagged(Variable("Rain", ["no", "yes"]))
    Variable('Rain@-1', ['no', 'yes'])
    """
    if not isinstance(variable, Variable):
        raise ModelError(f"expected a Variable, such as Variable('Rain', ['no', 'yes']), not {variable!r}")
    if not _is_count(steps):
        future = "; nothing can depend on or observe the future" if isinstance(steps, Integral) and steps < 0 else ""
        raise ModelError(f"a lag is a whole number of steps from 1 up, not {steps!r}{future}", variable=variable.name)
    return variable.renamed(f"{variable.name}@-{steps}")


def split_lag(name: str, present: Container[str]) -> tuple[str, int]:
    """The name that a lagged variable has in its own step, and its lag. Any other name has the lag 0."""
    match = None if name in present else _LAGGED.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


def placed(table: Factor, scope: Iterable[Lagged], copies: Sequence[Sequence[Variable]], step: int) -> Factor:
    """A table at one step. All its copies share their numbers."""
    variables = tuple([copies[variable][step - lag] for variable, lag in scope])
    return over(table, variables) if isinstance(table, Chain) else Factor.wrap(variables, table.values)


@dataclass(frozen=True, init=False, repr=False)
class Dynamic(Model):
    """What dynamic networks and dynamic diagrams share: a first step, and tables that take over in later ones."""

    KIND: ClassVar[str]

    first: BayesianNetwork | InfluenceDiagram
    transitions: tuple[Factor, ...]
    static: tuple[str, ...]
    steps: int | None
    name: str = field(compare=False)

    def _begin(
        self,
        first: BayesianNetwork | InfluenceDiagram,
        transitions: Iterable[Factor],
        static: Names,
        steps: int | None,
        name: str,
    ) -> None:
        steps = None if steps is None else checked_steps(steps, ModelError)
        try:
            once = [first.annotations.name_of(each) for each in names_of(static)]
        except QueryError as error:
            raise ModelError(f"static: {error}") from None
        if len(set(once)) < len(once):
            raise ModelError(f"static: {repeated(once)} is listed twice")
        tables = tuple(table if isinstance(table, Chain) else conditional(table) for table in transitions)
        self._set(
            variables=first.variables, first=first, static=tuple(filter(set(once).__contains__, first.node_names))
        )
        self._set(transitions=tables, steps=steps, name=name or first.name, notes=first.notes)

    @cached_property
    def templates(self) -> tuple[Template, ...]:
        """The tables of `first` and then the `transitions`, by number."""
        found = [self._first_template(name) for name in self.names]
        for table in self.transitions:
            scope = self._scope(table.variables, table.names[-1])
            found.append(Template(table, scope, max(1, *(lag for _, lag in scope))))
        return tuple(found)

    def _first_template(self, name: str) -> Template:
        table = self.first.table(name)
        return Template(table, tuple(Lagged(self.positions[each], 0) for each in table.names), 0)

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
        parents = {name: self.first.parents(name) for name in self.names}
        late = with_descendants(parents, parents.keys() - set(self.static))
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

    def _copies(self, steps: int) -> list[Sequence[Variable]]:
        """Each variable at each step."""
        copies: list[Sequence[Variable]] = [[variable] * steps for variable in self.variables]
        for number in self.repeating:
            copies[number] = [self.variables[number].renamed(f"{self.names[number]}@{t}") for t in range(steps)]
        return copies

    def _in_time(self, steps: int) -> Iterator[tuple[int, list[int]]]:
        """The templates of the static variables, those of each step, and those of the terminal ones, with the step."""
        static = [self.positions[name] for name in self.static if name in self.positions]
        yield 0, [number for number in static if self.names[number] not in self.terminal]
        starts = {template.start for template in self.templates}
        for step in range(steps):
            if step in starts or not step:
                serving = list(map(self.serving(step).__getitem__, self.repeating))
            yield step, serving
        yield steps - 1, [number for number in static if self.names[number] in self.terminal]

    def _count(self, steps: int | None) -> int:
        """How many steps to unroll."""
        steps = self.steps if steps is None else steps
        if steps is None:
            raise QueryError(f"this {self.KIND} has no number of steps of its own; say how many to unroll")
        steps = checked_steps(steps, QueryError)
        if steps * max(1, len(self.repeating)) > MAX_UNROLLED:
            raise QueryError(
                f"{steps:,} steps make more than {MAX_UNROLLED:,} variables, which is the limit."
                + " track follows any number of steps." * isinstance(self, DynamicNetwork)
            )
        return steps

    def _unrolled_notes(self, steps: int) -> Notes:
        """Each step has its variable's annotation and stored finding, and is drawn to the right of the one before."""
        notes, nodes, findings = self.notes, {}, dict[str, Finding]()
        across = [each.position[0] for each in notes.nodes.values() if each.position]
        pitch = max(across, default=0) - min(across, default=0) + STEP_MARGIN
        for name in self.node_names:
            own = [name] if name in self.static else [f"{name}@{step}" for step in range(steps)]
            if name in notes.findings:
                findings |= dict.fromkeys(own, notes.findings[name])
            if (annotation := notes.nodes.get(name)) is None:
                continue
            if name in self.static:
                nodes[name] = annotation
                continue
            for step, copy in enumerate(own):
                title = annotation.title and f"{annotation.title}@{step}"
                position = annotation.position and (annotation.position[0] + step * pitch, annotation.position[1])
                nodes[copy] = replace(annotation, title=title, position=position, experience=None, unfinished_fit=None)
        return Notes(nodes, findings, notes.title, notes.comment)

    def with_notes(self, notes: Notes) -> Self:
        """The same model with notes that are known to fit it. `first` has them too."""
        return self._copy(notes=notes, first=self.first.with_notes(notes))

    def with_templates(self, changed: Mapping[int, Factor]) -> Self:
        """The model with other tables in place of some of its `templates`, by number."""
        count = len(self.variables)
        first = self.first.with_table(*(table for number, table in changed.items() if number < count))
        return self._edited(first, (changed.get(number, table) for number, table in enumerate(self.transitions, count)))

    def with_table(self, *tables: Factor) -> Self:
        """The model with these conditional tables, each in place of the one that its child has from the same step.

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
        return max(split_lag(name, self.positions)[1] for name in table.names)

    def children(self, variable: Name) -> tuple[str, ...]:
        """The names of the variables that have this one as a parent, in the same step or from an earlier one.

        Raises:
            QueryError: The model has no such variable.
        """
        number = self.index(variable)
        found = {each.child for each in self.templates if any(parent == number for parent, _ in each.scope[:-1])}
        return tuple(self.names[child] for child in sorted(found))

    def without(self, variables: Names) -> Self:
        """The model without one variable or several, at any step.

        Raises:
            QueryError: The model has no such variable.
            ModelError: One of them has a child that stays.
        """
        removed = [self.names[number] for number in self.indices(variables)]
        check_no_orphans({name: self.children(name) for name in removed})
        transitions = [table for table in self.transitions if table.names[-1] not in removed]
        return self._edited(self.first.without(removed), transitions)

    def do(self, interventions: Mapping[Any, Any]) -> Self:
        """The model after an intervention at every step, as by `BayesianNetwork.do`. For one step, unroll it first.

        Raises:
            QueryError: A variable or a state is unknown.
        """
        first = self.first.do(interventions)
        forced = {self.variable(name).name for name in dict(interventions)}
        return self._edited(first, [table for table in self.transitions if table.names[-1] not in forced])

    def _edited(self, first: Any, transitions: Iterable[Factor]) -> Self:
        raise NotImplementedError

    def _scope(self, variables: Iterable[Variable], child: str) -> tuple[Lagged, ...]:
        return tuple(self._axis(variable, child) for variable in variables)

    def _axis(self, variable: Variable, child: str) -> Lagged:
        name, lag = split_lag(variable.name, self.positions)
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

    def unroll(self, steps: int | None = None) -> BayesianNetwork | InfluenceDiagram:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from html import escape

        steps = self.order + 1
        heading = f"<p><b>{escape(repr(self).strip('<>'))}</b>, unrolled up to step {steps - 1}:</p>"
        return heading + self.unroll(steps)._repr_html_()

    def __repr__(self) -> str:
        once = len(self.variables) - len(self.repeating)
        static, plural = f" and {once:,} static" if once else "", "s" * (len(self.repeating) != 1)
        return f"<{type(self).__name__} of {len(self.repeating):,} variable{plural} at each step{static}>"


@dataclass(frozen=True, init=False, repr=False)
class DynamicNetwork(Dynamic):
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

    KIND = "dynamic network"

    first: BayesianNetwork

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
        self._begin(network, transitions, static, steps, name)
        self._check()

    def unroll(self, steps: int | None = None) -> BayesianNetwork:
        """An ordinary network over `steps` steps, in which Rain is `Rain@0`, `Rain@1` and so on.

        Static variables keep their names. The default number of steps is the network's own.

        Raises:
            QueryError: Neither gives a number of steps, or it is not a whole number from 1 up, or the network would
                have over 4,194,304 variables.
        """
        copies, templates = self._copies(steps := self._count(steps)), self.templates
        tables = [placed(*templates[number][:2], copies, step) for step, own in self._in_time(steps) for number in own]
        return BayesianNetwork(tables, name=self.name).with_notes(self._unrolled_notes(steps))

    def _edited(self, first: BayesianNetwork, transitions: Iterable[Factor]) -> Self:
        static = [name for name in self.static if name in first.positions]
        return type(self)(first, transitions, static=static, steps=self.steps, name=self.name)


def checked_steps(steps: Any, error: type[ModelError | QueryError]) -> int:
    if not _is_count(steps):
        raise error(f"the number of steps is a whole number from 1 up, not {steps!r}")
    return int(steps)


def _is_count(steps: object) -> bool:
    return isinstance(steps, Integral) and not isinstance(steps, bool) and int(steps) >= 1
