"""What every kind of model has: named variables, found by name."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Name, Names, Variable, find, names_of, repeated
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.annotations import Annotation, Annotations, Finding, Notes, as_finding, revised
from bucketwise.models.factor_graph import FactorGraph, Scope

# What a model keeps in its `__dict__`, besides its fields, that does not depend on the numbers in its tables.
STRUCTURAL = frozenset(["notes", "names", "positions", "node_names", "_table_numbers", "_children"])


@dataclass(frozen=True, init=False, repr=False)
class Model:
    """The base of every kind of model: an immutable set of variables, to which each kind adds its functions.

    Attributes:
        variables: Each `Variable`, in the model's order. `variable(name)` finds one.
        names: Their names.
        annotations: The `Annotation` of each node, by name.
        findings: Those stored in the model's file, ready to pass as evidence.
    """

    variables: tuple[Variable, ...]

    # Not a field, so that equality, hashing and queries never see it.
    notes = Notes()

    def _set(self, **values: Any) -> None:
        """Fill the fields, once, from a constructor."""
        self.__dict__.update(values)
        if len(self.positions) < len(self.variables):
            twice = repeated(self.names)
            raise ModelError(f"the variable {twice} is declared twice", variable=twice)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the variables, in the model's order."""
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def positions(self) -> dict[str, int]:
        """The number of each variable, by its exact name."""
        return {name: position for position, name in enumerate(self.names)}

    def index(self, variable: Name) -> int:
        """The number of a variable. An exact match wins, then one apart from case and outer spaces."""
        position = self.positions.get(variable.name if isinstance(variable, Variable) else str(variable))
        return find(variable, self.names, "the model") if position is None else position

    def indices(self, variables: Names) -> tuple[int, ...]:
        """The numbers of one variable or of several different ones."""
        numbers = tuple(map(self.index, names_of(variables)))
        if len(set(numbers)) < len(numbers):
            raise QueryError(f"{repeated(self.names[number] for number in numbers)} is listed twice")
        return numbers

    def variable(self, name: Name) -> Variable:
        """The variable with this name, matched as by `index`. Raises `QueryError` if there is none."""
        return self.variables[self.index(name)]

    @cached_property
    def node_names(self) -> dict[str, None]:
        """All that can be annotated, as an ordered set: the variables, and a diagram's utilities."""
        return dict.fromkeys([*self.names, *(term.name for term in getattr(self, "utilities", ()))])

    @property
    def annotations(self) -> Annotations:
        """The `Annotation` of each variable and utility, by name: its title, comment, position, role and so on.

        One that the file did not annotate has an empty annotation. No query's answer depends on them.
        """
        return Annotations(self.notes, self.node_names)

    @property
    def findings(self) -> dict[str, Finding]:
        """The findings stored with the model, ready to pass as evidence. No query applies them by itself."""
        return {name: each if isinstance(each, str) else dict(each) for name, each in self.notes.findings.items()}

    def with_annotations(
        self,
        annotations: Mapping[Any, Annotation | Mapping[str, Any]] | None = None,
        *,
        findings: Mapping[Any, Any] | None = None,
        title: str | None = None,
        comment: str | None = None,
    ) -> Self:
        """The same model with other annotations. It equals this one and shares its plans.

        Args:
            annotations: For each variable to change, a whole `Annotation`, or a dictionary of the fields to change.
            findings: Replaces the stored findings. Each is a state, a list of states or {state: likelihood}.
            title: The title of the whole model.
            comment: The comment on the whole model.

        Raises:
            QueryError: A name or a state is not the model's.
            ModelError: A field is unknown, or its value is of the wrong kind.

        >>> from bucketwise import example
        >>> net = example("smoking").with_annotations({"XRay": {"title": "Chest X-ray", "role": "test", "cost": 40}})
        >>> net.annotations["XRay"]
        Annotation(title='Chest X-ray', role='test', cost=40.0)
        """
        notes, known = self.notes, self.annotations
        nodes = dict(notes.nodes)
        for key, change in (annotations or {}).items():
            name = known.name_of(key)
            nodes[name] = revised(known[name], change, name, self.variable(name) if name in self.positions else None)
        stored = notes.findings
        if findings is not None:
            stored = {self.variable(key).name: as_finding(self.variable(key), each) for key, each in findings.items()}
        title, comment = (notes.title if title is None else title), (notes.comment if comment is None else comment)
        return self.with_notes(replace(notes, nodes=nodes, findings=stored, title=str(title), comment=str(comment)))

    def with_annotations_of(self, other: Model) -> Self:
        """The same model with the annotations and stored findings of another, as far as it has their variables."""
        notes = other.notes
        if notes is not self.notes and (self.variables != other.variables or self.node_names != other.node_names):
            notes = notes.restricted(self.node_names, self.variables)
        return self.with_notes(notes)

    def with_notes(self, notes: Notes) -> Self:
        """The same model with notes that are known to fit it."""
        return self._copy(notes=notes)

    def _copy(self, **changes: Any) -> Self:
        """A copy that shares every field and every cached value but these."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy

    def _with_numbers(self, factors: tuple[Factor, ...], factor_graph: FactorGraph) -> Self:
        """A copy with other numbers in its tables. It keeps only what was worked out from the structure alone."""
        copy = object.__new__(type(self))
        state = copy.__dict__
        state.update(self.__dict__)
        for key in state.keys() - STRUCTURAL:
            if key not in self.__dataclass_fields__:
                del state[key]
        state["factors"], state["factor_graph"] = factors, factor_graph
        return copy

    def _repr_html_(self) -> str:
        from bucketwise.display.notebook import model_html

        return model_html(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"notes": self.notes} if "notes" in self.__dict__ else state


class Lazy(Model):
    """A model that can start without some of its fields, and makes each of those when it is first asked for."""

    _is_lazy = False

    @classmethod
    def _lazily(cls, **known: Any) -> Self:
        model = object.__new__(cls)
        model.__dict__.update(known, _is_lazy=True)
        return model

    def _make(self, field: str) -> Any:
        """The value of a missing field: by default, what the method `_make_FIELD` returns."""
        return getattr(self, f"_make_{field}")()

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if not (self._is_lazy and name in self.__dataclass_fields__):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
            return self.__dict__.setdefault(name, self._make(name))


class ArrayBacked(Lazy):
    """A model that a reader may fill with arrays, since a file can have millions of variables and functions.

    Solving needs only the arrays. The `Variable` and `Factor` objects are made if something else asks for them.
    """

    _first_name: int

    @classmethod
    def _of_arrays(cls, sizes: Sequence[int], first_name: int, **known: Any) -> Self:
        """Unless `variables` is given, variables are named by their numbers from `first_name`, and states from 0."""
        return cls._lazily(sizes=sizes, _first_name=first_name, **known)

    def _make_variables(self) -> tuple[Variable, ...]:
        return tuple(map(Variable, self.names, self.sizes))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the variables, in the model's order."""
        if "variables" in self.__dict__:
            return tuple(variable.name for variable in self.variables)
        return tuple(map(str, range(self._first_name, self._first_name + len(self.sizes))))

    @cached_property
    def sizes(self) -> Sequence[int]:
        """The number of states of each variable."""
        return [variable.size for variable in self.variables]


def scopes_of(model: Model, factors: Iterable[Factor]) -> list[Scope]:
    """The scopes of a model's own tables, by number."""
    positions = model.positions
    return [tuple([positions[variable.name] for variable in factor.variables]) for factor in factors]


def labelled(model: Model, asked: Iterable[int], states: Sequence[int], observed: Container[int]) -> dict[str, str]:
    """The state of each variable by number, as names and labels for the `asked` ones that are not observed."""
    variables = model.variables
    return {variables[v].name: variables[v].states[states[v]] for v in asked if v not in observed}
