"""What a model carries besides its tables: titles, comments, positions, diagnostic roles and stored findings."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import Name, Variable, find, name_of
from bucketwise.errors import ModelError, QueryError

Role: TypeAlias = Literal["fault", "test"]
Finding: TypeAlias = str | Mapping[str, float]  # a state, or the likelihood of each state


@dataclass(frozen=True, repr=False)
class Annotation:
    """What is said about one variable or utility, apart from its table.

    Attributes:
        title: The name to show people, or "".
        comment: A description, or "".
        position: The centre of the node in a drawing, as (x, y) in pixels with y growing downward, or None.
        role: "fault" for a variable to diagnose, "test" for one that can be observed, or None.
        cost: What it costs to observe the variable, or None.
        fault_states: The labels of the states that count as faults.
        state_titles: The text to show for a state, by its label. States without one are left out.
        size: The (width, height) of the node in a drawing, or None.
        color: The node's fill, as "#rrggbb", or None.
        experience: How many cases lie behind each row of the table, last parent fastest, or None.
        unfinished_fit: What a `fit` that has not converged needs to go on without counting its cases twice, or None.

    >>> Annotation(title="Chest X-ray", role="test").position is None
    True
    """

    title: str = ""
    comment: str = ""
    position: tuple[float, float] | None = None
    role: Role | None = None
    cost: float | None = None
    fault_states: tuple[str, ...] = ()
    state_titles: Mapping[str, str] = field(default_factory=dict, hash=False)
    size: tuple[float, float] | None = None
    color: str | None = None
    experience: tuple[float, ...] | None = None
    unfinished_fit: tuple[float, ...] | None = None

    @classmethod
    def wrap(cls, fields: Mapping[str, Any]) -> Annotation:
        """An annotation with these fields, unchecked, and several times faster than from the constructor."""
        annotation = object.__new__(cls)
        annotation.__dict__.update(vars(EMPTY), state_titles={})
        annotation.__dict__.update(fields)
        return annotation

    def given(self) -> dict[str, Any]:
        """The fields that are not empty."""
        return {key: value for key, value in vars(self).items() if value or value == 0}

    def __bool__(self) -> bool:
        return bool(self.given())

    def __repr__(self) -> str:
        return f"Annotation({', '.join(f'{key}={value!r}' for key, value in self.given().items())})"


EMPTY = Annotation()


@dataclass(frozen=True)
class Notes:
    """All of a model's annotations. `origin` is what only the file's own format can hold, kept for its writer."""

    nodes: Mapping[str, Annotation] = field(default_factory=dict)
    findings: Mapping[str, Finding] = field(default_factory=dict)
    title: str = ""
    comment: str = ""
    origin: Any = None
    # Only on the way to or from a file: the nodes that spell out rules, each with its private entry.
    rules: tuple[tuple[str, dict[str, Any]], ...] = ()

    def restricted(self, names: Collection[str], variables: Iterable[Variable]) -> Notes:
        """The notes without what they say of other nodes, and of states that these variables lack."""
        nodes = {name: annotation for name, annotation in self.nodes.items() if name in names}
        findings = {}
        for variable in variables:
            name = variable.name
            if (old := nodes.get(name)) is not None and (old.fault_states or old.state_titles):
                fault_states = tuple(state for state in old.fault_states if state in variable.positions)
                titles = {state: title for state, title in old.state_titles.items() if state in variable.positions}
                nodes[name] = replace(old, fault_states=fault_states, state_titles=titles)
            if (finding := self.findings.get(name)) is not None:
                states = [finding] if isinstance(finding, str) else finding
                if all(state in variable.positions for state in states):
                    findings[name] = finding
        return replace(self, nodes=nodes, findings=findings)


class Annotations(Mapping[str, Annotation]):
    """The annotation of each node, by name. `title` and `comment` are those of the whole model."""

    def __init__(self, notes: Notes, names: Collection[str]) -> None:
        self._nodes, self._names = notes.nodes, names
        self.title, self.comment = notes.title, notes.comment

    def name_of(self, node: Name) -> str:
        """The exact name of a node, which is matched as variables are."""
        if (name := name_of(node)) in self._names:
            return name
        names = list(self._names)
        return names[find(name, names, "the model")]

    def __getitem__(self, node: Name) -> Annotation:
        try:
            return self._nodes.get(self.name_of(node), EMPTY)
        except QueryError as error:
            raise UnknownNode(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr({name: annotation for name, annotation in self.items() if annotation})


class UnknownNode(QueryError, KeyError):
    """A KeyError too, on which a mapping's `get` and `in` rely."""

    __str__ = QueryError.__str__


def revised(
    old: Annotation, change: Annotation | Mapping[str, Any], name: str, variable: Variable | None
) -> Annotation:
    """An annotation after a user's change, checked. `variable` is None for a utility."""
    known = [each.name for each in fields(Annotation)]
    if not isinstance(change, Annotation | Mapping):
        raise ModelError(f"the annotation of {name} must be an Annotation or a dictionary such as {{'title': '...'}}")
    checked = {}
    for key, value in (vars(change) if isinstance(change, Annotation) else change).items():
        if key not in known:
            raise ModelError(f"an annotation has no field {key!r}. Its fields are {listing(known)}.", variable=name)
        try:
            checked[key] = getattr(EMPTY, key) if value is None else _checked(key, value, variable)
        except (TypeError, ValueError, OverflowError):
            raise ModelError(f"the {key} of {name} must be {EXPECTED[key]}, not {value!r}", variable=name) from None
    return replace(old, **checked)


EXPECTED = {
    "position": "two numbers",
    "role": "'fault', 'test' or None",
    "cost": "a finite number",
    "fault_states": "a list of its states",
    "state_titles": "a dictionary from its states to text",
    "size": "two numbers",
    "color": "text such as '#e5f6f7'",
    "experience": "a list of numbers",
    "unfinished_fit": "a list of numbers",
}


def _checked(key: str, value: Any, variable: Variable | None) -> Any:
    def label(state: object) -> str:
        if variable is None:
            raise ValueError
        return variable.states[variable.index(state)]

    match key:
        case "title" | "comment":
            return str(value)
        case "position" | "size" if not isinstance(value, str):
            x, y = map(_finite, value)
            return x, y
        case "role" if value in ("fault", "test"):
            return value
        case "cost":
            return _finite(value)
        case "fault_states":
            return tuple(dict.fromkeys(map(label, [value] if isinstance(value, str) else value)))
        case "state_titles":
            return {label(state): str(title) for state, title in dict(value).items() if title}
        case "color" if re.fullmatch("#[0-9a-fA-F]{6}", value):
            return value.lower()
        case "experience" | "unfinished_fit" if not isinstance(value, str):
            return tuple(map(_finite, value))
    raise ValueError


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def as_finding(variable: Variable, given: Any) -> Finding:
    """A state, a list of states or {state: likelihood}, with exact labels."""
    if hasattr(given, "items"):
        pairs = list(given.items())
    elif isinstance(given, str) or not isinstance(given, Iterable):
        return variable.states[variable.index(given)]
    else:
        pairs = [(state, 1) for state in given]
    likelihoods = dict.fromkeys(variable.states, 0.0)
    for state, weight in pairs:
        try:
            likelihoods[variable.states[variable.index(state)]] = _finite(weight)
            if float(weight) < 0:
                raise ValueError
        except (TypeError, ValueError, OverflowError):
            what = f"the likelihood of {variable.name}={state}"
            raise QueryError(f"{what} is {weight!r}; it must be a finite number that is not negative") from None
    return likelihoods
