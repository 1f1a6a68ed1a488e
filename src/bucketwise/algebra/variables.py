"""Discrete variables with named states."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from numbers import Integral
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bucketwise.algebra.names import listing, matches, suggestion
from bucketwise.algebra.quantities import as_number, checked_edges, checked_values, interval_labels, locate, number_text
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError

MAX_STATES = 1 << 20
# Text that marks a gap or a negation. The nearest label would be a finding that nobody made, so none is suggested.
NO_FINDING = re.compile(r"\s*(?:[!~¬≠^-]|<>|no[nt]?[\s_-]|(?:none|null|nan?|nat|n/a|<na>|[?*])?\s*\Z)", re.IGNORECASE)

Key = TypeVar("Key")


@lru_cache(maxsize=64)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


@dataclass(frozen=True, init=False, repr=False)
class Variable:
    """A name and its states, which may stand for intervals or for numbers.

    Args:
        name: Any text, or a number that stands for its text.
        states: The labels, or how many there are, which stands for "0", "1", ... With `edges` or `values` it may be
            left out, and the labels then spell out the intervals or the values.
        edges: For a discretized quantity, one number more than there are states, rising or falling. An interval holds
            its lower edge, and the highest holds both. Two equal edges make a state for that one number, and
            of several such states a measurement finds the lowest. The outer
            edges may be infinite.
        values: The number that each state stands for.

    Raises:
        ModelError: A label occurs twice, or the edges or values do not fit the states.

    >>> Variable("Smoking", ["no", "yes"]).index("YES")
    1
    >>> Variable("x", 3).states
    ('0', '1', '2')
    >>> rain = Variable("Rain", edges=[0, 5, 20, 100])
    >>> rain.states[rain.index(7.5)]
    '5 to 20'
    >>> Variable("Wear", ["low", "high"], values=[0.1, 2.5]).index(2.5)
    1
    """

    name: str
    states: tuple[str, ...]
    edges: tuple[float, ...] | None = None
    values: tuple[float, ...] | None = None

    def __init__(
        self,
        name: str | int,
        states: int | Iterable[object] | None = None,
        edges: Iterable[float] | None = None,
        values: Iterable[float] | None = None,
    ) -> None:
        name = str(name)
        fields: dict[str, tuple[float, ...]] = {}
        if edges is not None and values is not None:
            raise ModelError(f"{name} may have edges or values, not both", variable=name)
        if edges is not None:
            fields["edges"] = checked_edges(name, edges)
            states = interval_labels(fields["edges"]) if states is None else states
        elif values is not None:
            fields["values"] = checked_values(name, values)
            states = map(number_text, fields["values"]) if states is None else states
        if isinstance(states, int | Integral):
            labels = _numbered(_checked_size(name, int(states)))
        elif isinstance(states, str) or not isinstance(states, Iterable):
            given = "text" if isinstance(states, str) else repr(states)
            raise ModelError(f"the states of {name} must be a list of labels or a number, not {given}", variable=name)
        else:
            labels = tuple(map(str, states))
            if len(set(labels)) < _checked_size(name, len(labels)):
                raise ModelError(f"{name} has the state {repeated(labels)!r} twice", variable=name)
        for kind, needed in (("edges", len(labels) + 1), ("values", len(labels))) if fields else ():
            if kind in fields and (count := len(fields[kind])) != needed:
                raise ModelError(
                    f"{name} has {len(labels):,} states and {count:,} {kind}; it needs {needed:,}", variable=name
                )
        # Unlike `__dict__`, this makes no dictionary for each of a million variables.
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "states", labels)
        if fields:
            self.__dict__.update(fields)

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.states)

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each state, by its exact label."""
        return {label: position for position, label in enumerate(self.states)}

    def renamed(self, name: str | int) -> Variable:
        """A variable with the same states, edges and values under another name."""
        return Variable(name, self.states, self.edges, self.values)

    def index(self, state: object) -> int:
        """The position of a state, given by its label or by a number.

        An exact label wins, then one apart from case and outer spaces. Failing those, a number (or its text) finds the
        interval that holds it, the state that has it as its value, or a label that spells it, as "1" spells 1.0.

        Raises:
            QueryError: No state fits, or several do.
        """
        text = str(state)
        position = self.positions.get(text)
        if position is not None:
            return position
        if state is None or (text == "nan" and not isinstance(state, str)):
            raise QueryError(f"{text} is a gap, not a state of {self.name}. Its states are {listing(self.states)}.")
        number = as_number(state)
        found = matches(text, self.states) if isinstance(state, str) or number is None else []
        if not found and number is not None:
            found = self.matching(number)
            if len(found) > 1:
                options = listing((self.states[at] for at in found), "or")
                raise QueryError(f"{self.name}={text} could be the state {options}; give the exact label")
        if len(found) != 1:
            raise QueryError(self._no_state(text, number is not None))
        return found[0]

    def _no_state(self, text: str, is_number: bool) -> str:
        if is_number and self.edges:
            low, high = map(number_text, sorted((self.edges[0], self.edges[-1])))
            return f"{self.name}={text} is outside the intervals of {self.name}, which run from {low} to {high}"
        message = f"{self.name} has no state {text!r}. Its states are {listing(self.states)}."
        if is_number and self.values:
            return f"{message} Their values are {listing(map(number_text, self.values))}."
        return message if is_number or NO_FINDING.match(text) else message + suggestion(text, self.states)

    def matching(self, number: Decimal | float) -> list[int]:
        """The positions of the states that a number could mean: by interval, by value, or by a label that spells it."""
        exact = number if isinstance(number, Decimal) else as_number(number)
        if exact is None:
            return []
        found = {*self._spelled.get(exact, ()), *self._valued.get(float(exact), ())}
        if self.edges and (interval := int(self.intervals_of(float(exact)))) >= 0:
            found.add(interval)
        return sorted(found)

    def intervals_of(self, numbers: ArrayLike) -> NDArray[np.intp]:
        """For each number, the position of the interval that holds it, or -1 if none does.

        >>> Variable("Rain", edges=[0, 5, 20]).intervals_of([0, 5, 20, 21]).tolist()
        [0, 1, 1, -1]
        """
        if self.edges is None:
            raise QueryError(f"{self.name} has no intervals")
        return locate(self._edge_array, np.asarray(numbers, dtype=float))

    @cached_property
    def _edge_array(self) -> NDArray[np.float64]:
        return np.array(self.edges, dtype=float)

    @cached_property
    def _spelled(self) -> dict[Decimal | None, list[int]]:
        return _grouped(map(as_number, self.states))

    @cached_property
    def _valued(self) -> dict[float, list[int]]:
        return _grouped(self.values or ())

    def mean(self, probabilities: Iterable[float]) -> float:
        """The mean of a distribution over the states, from their values or the midpoints of their intervals.

        Labels that all spell numbers serve as values, except "0", "1", ..., which may be mere positions.

        Raises:
            QueryError: The states stand for no numbers, or an interval with an infinite edge has some probability.

        >>> Variable("Rain", edges=[0, 5, 20]).mean([0.5, 0.5])
        7.5
        """
        weights = [float(weight) for weight in probabilities]
        if len(weights) != self.size:
            raise QueryError(f"{self.name} has {self.size:,} states, and the distribution has {len(weights):,} entries")
        points = [low if low == high else low / 2 + high / 2 for low, high in self.spans("mean")]
        for label, point, weight in zip(self.states, points, weights, strict=True):
            if weight and not math.isfinite(point):
                raise QueryError(
                    f"{self.name} has no mean: the state {label!r} reaches infinity and has probability {weight:.3g}"
                )
        return math.fsum(point * weight for point, weight in zip(points, weights, strict=True) if weight)

    def spans(self, purpose: str) -> list[tuple[float, float]]:
        """The least and the greatest number that each state stands for. `purpose` is for the error if they are none."""
        if self.edges:
            return [(min(pair), max(pair)) for pair in pairwise(self.edges)]
        if not (self.values or (None not in self._spelled and self.states != _numbered(self.size))):
            raise QueryError(
                f"{self.name} has no {purpose}, as its states stand for no numbers; give it edges= or values="
            )
        return [(point, point) for point in self.values or map(float, self.states)]

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        if (numbers := self.edges or self.values) is None:
            numbered = self.states == _numbered(self.size)
            return f"Variable({self.name!r}, {self.size if numbered else list(self.states)})"
        states = "" if self.has_default_labels else f"{list(self.states)}, "
        kind = "edges" if self.edges else "values"
        return f"Variable({self.name!r}, {states}{kind}=[{', '.join(map(number_text, numbers))}])"

    @property
    def has_default_labels(self) -> bool:
        """Whether the labels only spell out the intervals or the values."""
        return self.states == (
            interval_labels(self.edges) if self.edges else tuple(map(number_text, self.values or ()))
        )


def _grouped(keys: Iterable[Key]) -> dict[Key, list[int]]:
    positions: dict[Key, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


Name: TypeAlias = str | int | Variable
Names: TypeAlias = Name | Iterable[Name]


def _checked_size(name: str, size: int) -> int:
    if not 1 <= size <= MAX_STATES:
        raise ModelError(f"{name} has {size:,} states; a variable has from 1 to {MAX_STATES:,}", variable=name)
    return size


def repeated(labels: Iterable[str]) -> str:
    """The label that occurs most often."""
    return Counter(labels).most_common(1)[0][0]


def name_of(variable: Name) -> str:
    return variable.name if isinstance(variable, Variable) else str(variable)


def names_of(variables: Names) -> list[str]:
    """One variable or several, as a list of names."""
    if type(variables) is str:  # the usual case, on which the time of a small query depends
        return [variables]
    if isinstance(variables, Mapping):
        raise QueryError(
            f"expected variables, and this mapping of {listing(map(name_of, variables))} would lose its values. "
            "Give findings as the evidence, or list(...) for the keys alone"
        )
    if isinstance(variables, str | Variable) or not isinstance(variables, Iterable):
        return [name_of(variables)]
    return [name_of(variable) for variable in variables]


def find(variable: Name, names: Sequence[str], owner: str) -> int:
    """The position of a variable among `names`, matched as states are."""
    typed = name_of(variable)
    found = matches(typed, names)
    if len(found) != 1:
        hint = suggestion(typed, names) or (f" Its variables are {listing(names)}." if names else "")
        raise QueryError(f"{owner} has no variable {typed!r}.{hint}")
    return found[0]
