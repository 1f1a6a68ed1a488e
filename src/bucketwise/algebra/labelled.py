"""Tables that carry labels of their own, put into the order of a scope: mappings, and pandas' series and frames."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bucketwise.algebra.names import matches
from bucketwise.algebra.tabular import Coded
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError, QueryError


class Axis(NamedTuple):
    """One side of a labelled table. `keys` has a column of labels for each level, or is None if it has no labels."""

    levels: Sequence[object]  # their names, or None
    keys: Sequence[Coded] | None


def has_labels(values: object) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and not isinstance(values[0], float | int) and any(map(has_labels, values))
    return isinstance(values, Mapping) or _is_pandas(values) or hasattr(values, "coords")


def arranged(scope: Sequence[Variable], values: Any) -> Any:
    """The entries of `values` with one axis for each variable of `scope`, each in the order of its states."""
    if not has_labels(values):
        return values
    if not scope:
        if isinstance(values, Mapping) and list(values) == [()]:
            return values[()]
        raise ModelError("it has more levels of labels than it has variables")
    if hasattr(values, "coords"):  # xarray
        return arranged(scope, values.to_series()) if values.coords else np.asarray(values)
    if _is_pandas(values):
        return _from_pandas(scope, values)
    if not isinstance(values, Mapping):  # labelled rows, in a list that is nested or flat
        flat = len(values) != scope[0].size
        rows = np.array([arranged(scope[-1:] if flat else scope[1:], row) for row in values], dtype=object)
        return rows.ravel() if flat else rows
    keys = [key if isinstance(key, tuple) else (key,) for key in values]
    depth = len(keys[0]) if keys else 1
    if depth > len(scope) or any(len(key) != depth for key in keys):
        raise ModelError("each key needs one label for each of its variables")
    columns = [Coded([key[level] for key in keys], np.arange(len(keys))) for level in range(depth)]
    outer, inner, entries = scope[:depth], scope[depth:], list(values.values())
    table = np.array([arranged(inner, entries[at]) for at in _order(outer, columns)], dtype=object)
    return table.reshape(*(variable.size for variable in outer), *table.shape[1:])


def _is_pandas(values: object) -> bool:
    return hasattr(values, "axes") and hasattr(values, "to_numpy")


def _from_pandas(scope: Sequence[Variable], values: Any) -> Any:
    names, columns = [variable.name for variable in scope], list(getattr(values, "columns", ()))
    if len(columns) == len(names) + 1 and set(names) < set(columns):  # a row for each entry, as from `to_frame`
        values = values.set_index(names).iloc[:, 0]
    table, axes = values.to_numpy(), [_axis(index, scope) for index in values.axes]
    if all(axis.keys is None for axis in axes):
        return table
    # An axis without labels runs over the variables that the other leaves.
    spare = len(scope) - sum(len(axis.levels) for axis in axes if axis.keys is not None)
    if spare < 0 or (spare and all(axis.keys is not None for axis in axes)):
        levels = len(scope) - spare
        raise ModelError(f"it has {levels} level{'s' * (levels > 1)} of labels, and needs one for each variable")
    axes = [Axis([None] * spare, None) if axis.keys is None else axis for axis in axes]
    found = _variables_of([level for axis in axes for level in axis.levels], scope)
    remaining = iter(found)
    for number, axis in enumerate(axes):
        variables = list(itertools.islice(remaining, len(axis.levels)))
        if axis.keys is not None:
            table = table.take(_order(variables, axis.keys), axis=number)
        elif table.shape[number] != (needed := math.prod(variable.size for variable in variables)):
            raise ModelError(f"it has {table.shape[number]:,} {('rows', 'columns')[number]} and needs {needed:,}")
    return table.reshape([variable.size for variable in found]).transpose([found.index(each) for each in scope])


def _axis(index: Any, scope: Sequence[Variable]) -> Axis:
    """The 0, 1, 2 that pandas makes up are no labels, unless they are a variable's states in another order."""
    if type(index).__name__ == "RangeIndex" and index.name is None and list(index) == list(range(len(index))):
        numerals = tuple(map(str, index))
        if not any(each.states != numerals and set(each.states) == set(numerals) for each in scope):
            return Axis([None], None)
    if not hasattr(index, "levels"):
        return Axis([index.name], [Coded(list(index), np.arange(len(index)))])
    return Axis(
        list(index.names), [Coded([*own, math.nan], at) for own, at in zip(index.levels, index.codes, strict=True)]
    )


def _variables_of(levels: Sequence[object], scope: Sequence[Variable]) -> list[Variable]:
    """A level that is named after a variable has that one. The others have the rest, in order."""
    names = [variable.name for variable in scope]
    named = [found[0] if level is not None and len(found := matches(level, names)) == 1 else None for level in levels]
    for position in named:
        if position is not None and named.count(position) > 1:
            raise ModelError(f"two levels of its labels are named {names[position]}")
    rest = (position for position in range(len(scope)) if position not in named)
    return [scope[next(rest) if position is None else position] for position in named]


def _order(variables: Sequence[Variable], keys: Sequence[Coded]) -> NDArray[np.intp]:
    """For each combination of states, with the last variable fastest, the position of the key that has it."""
    shape, count = [variable.size for variable in variables], len(keys[0].codes)
    states = [_states(variable, column) for variable, column in zip(variables, keys, strict=True)]
    if count == math.prod(shape):
        order = np.full(count, -1)
        order[np.ravel_multi_index(states, shape)] = np.arange(count)
        if order.min() >= 0:
            return order
    given = Counter(zip(*(column.tolist() for column in states), strict=True))
    for twice in (key for key, times in given.items() if times > 1):
        raise ModelError(f"it has two entries for {_text(variables, twice)}")
    missing = next(key for key in itertools.product(*map(range, shape)) if key not in given)
    raise ModelError(f"it has no entry for {_text(variables, missing)}; give one, even if it is 0")


def _states(variable: Variable, column: Coded) -> NDArray[np.int32]:
    """The state of each key. Only labels in use are looked up, since a pandas index can list others too."""
    is_used, states = np.zeros(len(column.values), bool), np.zeros(len(column.values), np.int32)
    is_used[column.codes] = True
    try:
        states[is_used] = [variable.index(column.values[at]) for at in np.flatnonzero(is_used).tolist()]
    except QueryError as error:
        raise ModelError(f"{error}") from None
    return states.take(column.codes)


def _text(variables: Sequence[Variable], states: Sequence[int]) -> str:
    return ", ".join(f"{each.name}={each.states[at]}" for each, at in zip(variables, states, strict=True))
