"""Tables over variables, and the operations of bucket elimination on them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bucketwise.algebra.labelled import arranged
from bucketwise.algebra.spread import quantile, standard_deviation
from bucketwise.algebra.tabular import Coded, Sheet, Tabular
from bucketwise.algebra.variables import Name, Names, Variable, find, names_of, repeated
from bucketwise.errors import ModelError, QueryError, TooLarge

Table: TypeAlias = NDArray[Any]
Entries: TypeAlias = "ArrayLike | Mapping[Any, Any] | Sequence[Any]"

MAX_AXES = 64  # NumPy's limit
MAX_TABULATED = 1 << 24  # entries of a table that is written out from a rule
MOST_GRID_COLUMNS = 12

_assign = object.__setattr__  # unlike `__dict__`, this makes no dictionary for each of a million factors


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Factor(Tabular):
    """A table with one axis for each variable. A conditional table's axes are `(*parents, child)`.

    Factors multiply, divide, add and subtract over the union of their scopes, and also with a number. One whose rows
    are distributions over its last variable prints as a grid.

    Args:
        variables: One `Variable`, or several. At most 64 may have more than one state. From a longer scope, those
            with one state are left out, except the last.
        values: The entries, which are copied. Lists and arrays are nested like the variables, or flat with the last
            variable fastest. Whatever has labels is aligned by them: a mapping from states or tuples of states, as
            `to_dict` gives it; nested mappings; a pandas series or frame, such as a crosstab; or another factor.
        dtype: `object` keeps Python's own numbers, such as `Fraction`s and integers of any size.

    Raises:
        ModelError: The shape is wrong, or the labels are not exactly the variables' states.

    >>> rain, grass = Variable("Rain", ["no", "yes"]), Variable("Grass", ["dry", "wet"])
    >>> joint = Factor([rain], [0.75, 0.25]) * Factor([rain, grass], [[1, 0], [0.5, 0.5]])
    >>> joint.sum_out("Rain")["wet"]
    0.125
    >>> joint.condition({"Grass": "wet"}).normalize().to_dict()
    {'no': 0.0, 'yes': 1.0}
    """

    variables: tuple[Variable, ...]
    values: Table

    def __init__(self, variables: Variable | Iterable[Variable], values: Entries, dtype: type = float) -> None:
        if isinstance(variables, Mapping):
            raise ModelError("a factor's variables are a list of Variable objects, not a mapping")
        scope = (variables,) if isinstance(variables, Variable) else tuple(variables)
        if not all(isinstance(variable, Variable) for variable in scope):
            raise ModelError("a factor's variables must be Variable objects, such as Variable('Rain', ['no', 'yes'])")
        names = [variable.name for variable in scope]
        owner = names[-1] if names else None
        if len(set(names)) < len(names):
            raise ModelError(f"a table lists {repeated(names)} twice", variable=owner)
        if len(scope := within_axes(scope)) > MAX_AXES:
            raise ModelError(f"a table has {len(scope)} variables; the limit is {MAX_AXES}", variable=owner)
        try:
            entries = _arranged(scope, values)
            table: Table = np.array(real(entries) if dtype is float else entries, dtype=dtype, order="C")
        except ModelError as error:
            raise ModelError(f"the table over ({', '.join(names)}) does not fit: {error}", variable=owner) from None
        except (TypeError, ValueError, OverflowError):
            raise ModelError(f"the table over ({', '.join(names)}) is no array of numbers", variable=owner) from None
        shape = tuple(len(variable.states) for variable in scope)
        if table.shape != shape:
            if table.ndim > 1 or table.size != math.prod(shape):
                raise ModelError(
                    f"the table over ({', '.join(names)}) has shape {table.shape} and needs {shape}", variable=owner
                )
            table = table.reshape(shape)
        table.flags.writeable = False
        _assign(self, "variables", scope)
        _assign(self, "values", table)

    @classmethod
    def wrap(cls, variables: tuple[Variable, ...], values: Table) -> Factor:
        """A factor that takes over an array of the right shape, with no check and no copy."""
        factor = object.__new__(cls)
        values = np.asarray(values, order="C")
        values.setflags(write=False)
        _assign(factor, "variables", variables)
        _assign(factor, "values", values)
        return factor

    @property
    def names(self) -> tuple[str, ...]:
        """The scope, as names."""
        return tuple([variable.name for variable in self.variables])

    def axis(self, variable: Name) -> int:
        """The position of a variable in the scope."""
        return find(variable, self.names, "this factor")

    def combine(self, other: Factor, operation: np.ufunc = np.multiply) -> Factor:
        """The product, or another operation entry by entry, over the union of the two scopes."""
        scope = union([self.variables, other.variables])
        if len(scope) > MAX_AXES:
            if len(scope := within_axes(scope)) > MAX_AXES:
                raise TooLarge(f"the result would have {len(scope)} variables; the limit is {MAX_AXES}")
            return Factor.wrap(scope, operation(*(_within(each, scope).aligned(scope) for each in (self, other))))
        return Factor.wrap(scope, operation(self.aligned(scope), other.aligned(scope)))

    def eliminate(self, variables: Names, operation: np.ufunc) -> Factor:
        """The factor without `variables`, their states merged by `operation`."""
        gone = {self.axis(name) for name in names_of(variables)}
        table = self.values
        for axis in gone:
            table = operation.reduce(table, axis=axis, keepdims=True)
        scope = tuple(variable for axis, variable in enumerate(self.variables) if axis not in gone)
        return Factor.wrap(scope, table.squeeze(tuple(gone)))

    def sum_out(self, variables: Names) -> Factor:
        """The sum over the states of one variable or several."""
        return self.eliminate(variables, np.add)

    def max_out(self, variables: Names) -> Factor:
        """The maximum over the states of one variable or several."""
        return self.eliminate(variables, np.maximum)

    def min_out(self, variables: Names) -> Factor:
        """The minimum over the states of one variable or several."""
        return self.eliminate(variables, np.minimum)

    def condition(self, states: Mapping[Any, object]) -> Factor:
        """The factor with these variables assigned, and so without their axes."""
        chosen = {self.axis(name): state for name, state in states.items()}
        key = tuple(v.index(chosen[axis]) if axis in chosen else slice(None) for axis, v in enumerate(self.variables))
        scope = tuple(variable for axis, variable in enumerate(self.variables) if axis not in chosen)
        return Factor.wrap(scope, self.values[(*key, ...)])

    def normalize(self) -> Factor:
        """The factor scaled to sum to 1."""
        largest = np.abs(self.values).max()
        scaled = self.values / (largest or 1)  # so that the sum cannot overflow
        if (total := np.sum(scaled)) == 0:
            raise QueryError("a factor that sums to 0 cannot be normalised")
        return Factor.wrap(self.variables, scaled / total)

    def mean(self, variable: Name | None = None) -> float:
        """The mean of a variable's values, or of its intervals' midpoints, with the factor as its distribution.

        Args:
            variable: Which one, if the factor has several. The others are summed out.

        Raises:
            QueryError: The states stand for no numbers, an interval with an infinite edge has some probability, or an
                entry is negative.

        >>> Factor(Variable("Rain", edges=[0, 5, 20]), [0.5, 0.5]).mean()
        7.5
        """
        chosen, weights = self._distribution(variable, "mean")
        return chosen.mean(weights)

    def std(self, variable: Name | None = None) -> float:
        """The standard deviation that goes with `mean`. An interval's probability is spread evenly across it.

        >>> Factor(Variable("Loss", values=[0, 10]), [0.5, 0.5]).std()
        5.0
        """
        chosen, weights = self._distribution(variable, "standard deviation")
        return standard_deviation(chosen, weights)

    def quantile(self, share: float, variable: Name | None = None) -> float:
        """The least number that the variable stays at or below with this probability, from 0 to 1.

        An interval's probability is spread evenly across it. `variable` is as for `mean`.

        Raises:
            QueryError: The states stand for no numbers, or the quantile falls inside an interval with an infinite edge.

        >>> Factor(Variable("Rain", edges=[0, 10, 30]), [0.5, 0.5]).quantile(0.75)
        20.0
        """
        chosen, weights = self._distribution(variable, "quantile")
        return quantile(chosen, weights, share)

    def _distribution(self, variable: Name | None, what: str) -> tuple[Variable, list[float]]:
        if variable is None and len(self.variables) != 1:
            raise QueryError(f"name the variable whose {what} is wanted; this factor has {len(self.variables)}")
        axis = 0 if variable is None else self.axis(variable)
        if not ((self.values >= 0) & (self.values < np.inf)).all():
            raise QueryError(
                f"a {what} needs a distribution, and this factor has an entry that is negative or not finite"
            )
        weights = self if self.values.max() <= 1 and self.values.sum() == 1 else self.normalize()
        return self.variables[axis], weights.sum_out(self.names[:axis] + self.names[axis + 1 :]).values.tolist()

    def transpose(self, variables: Names) -> Factor:
        """The same function with its axes in this order."""
        axes = [self.axis(name) for name in names_of(variables)]
        if sorted(axes) != list(range(len(self.variables))):
            raise QueryError(f"list each of the factor's variables once: {', '.join(self.names)}")
        return Factor.wrap(tuple(self.variables[axis] for axis in axes), self.values.transpose(axes))

    def aligned(self, scope: Sequence[Variable]) -> Table:
        """The table with one axis for each variable of a wider scope, ready to broadcast."""
        return align(self.values, self.names, [variable.name for variable in scope])

    def keys(self) -> Iterator[Any]:
        """The states in table order: labels for a factor of one variable, and otherwise tuples of labels."""
        if len(self.variables) == 1:
            return iter(self.variables[0].states)
        return itertools.product(*(variable.states for variable in self.variables))

    def items(self) -> Iterator[tuple[Any, Any]]:
        """Each of `keys` with its entry."""
        return zip(self.keys(), self.values.ravel().tolist(), strict=True)

    def to_dict(self, nested: bool = False) -> dict[Any, Any]:
        """The entries by `keys`, or `nested` by one variable after another, which JSON needs for several.

        `Factor(variables, that)` gives the factor back.
        """

        def labelled(axis: int, entries: Any) -> Any:
            if axis == len(self.variables):
                return entries
            return {s: labelled(axis + 1, each) for s, each in zip(self.variables[axis].states, entries, strict=True)}

        return labelled(0, self.values.tolist()) if nested and self.variables else dict(self.items())

    def to_numpy(self) -> Table:
        """A copy of `values` that can be changed."""
        return self.values.copy()

    def sheet(self) -> Sheet:
        states = itertools.product(*(variable.states for variable in self.variables))
        rows = ((*labels, value) for labels, value in zip(states, self.values.flat, strict=True))
        return Sheet([*self.names, "value"], rows, self.values.size)

    def _columns(self) -> list[Table | Coded] | None:
        shape, kind = self.values.shape, np.min_scalar_type(-max(self.values.shape, default=1))
        codes = (np.broadcast_to(own, shape).ravel() for own in np.indices(shape, kind, sparse=True))
        states = [Coded(variable.states, own) for variable, own in zip(self.variables, codes, strict=True)]
        return (
            [*states, self.values.flatten()] if self.values.dtype == float and np.isfinite(self.values).all() else None
        )

    def printed_sheet(self) -> Sheet:
        """A conditional table has a row for each state of its parents, and a column for each state of its child."""
        if len(self.variables) < 2 or self.variables[-1].size > MOST_GRID_COLUMNS or self.values.dtype.kind != "f":
            return self.sheet()
        *parents, child = self.variables
        rows = self.values.reshape(-1, child.size)
        sums = rows.sum(axis=1) if 0 <= rows.min() <= rows.max() <= 1 else np.zeros(1)
        if not sums.any() or (np.abs(sums[sums > 0] - 1) > 1e-9).any():
            return self.sheet()
        given = itertools.product(*(parent.states for parent in parents))
        return Sheet(
            [*self.names[:-1], *(f"{child.name}={state}" for state in child.states)],
            ((*labels, *row.tolist()) for labels, row in zip(given, rows, strict=True)),
            len(rows),
            f"P({child.name} | {', '.join(self.names[:-1])})",
        )

    def __getitem__(self, states: object) -> Any:
        """The entry for a state, a tuple with a state for each axis, or {variable: state}."""
        if isinstance(states, Mapping):
            return self.condition(states)[()]
        labels = states if isinstance(states, tuple) else (states,)
        if len(labels) != len(self.variables):
            raise QueryError(f"give one state for each of {', '.join(self.names) or 'no variables'}")
        return self.values.item(tuple(map(Variable.index, self.variables, labels)))

    def __iter__(self) -> Iterator[Any]:
        return self.keys()

    def _apply(self, operation: np.ufunc, other: object) -> Any:
        if isinstance(other, Factor):
            return self.combine(other, operation)
        if not isinstance(other, Real):
            return NotImplemented
        number: Any = other if self.values.dtype == object else float(other)
        return Factor.wrap(self.variables, np.asarray(operation(self.values, number), np.result_type(self.values, 0.0)))

    def __mul__(self, other: Factor | float) -> Factor:
        return self._apply(np.multiply, other)  # type: ignore[no-any-return]

    def __add__(self, other: Factor | float) -> Factor:
        return self._apply(np.add, other)  # type: ignore[no-any-return]

    def __sub__(self, other: Factor | float) -> Factor:
        return self._apply(np.subtract, other)  # type: ignore[no-any-return]

    def __truediv__(self, other: Factor | float) -> Factor:
        """Between factors 0 / 0 is 0, so that a joint can be divided by its marginal where some states cannot occur."""
        if isinstance(other, Factor):
            is_zero = Factor.wrap(other.variables, np.asarray(other.values == 0))
            if self.combine(is_zero, np.logical_and).values.any():
                raise ZeroDivisionError("an entry that is not 0 cannot be divided by 0")
            return self.combine(other + is_zero, np.true_divide)
        if isinstance(other, int | float) and other == 0:
            raise ZeroDivisionError("a factor cannot be divided by 0")
        return self._apply(np.true_divide, other)  # type: ignore[no-any-return]

    __rmul__, __radd__ = __mul__, __add__

    def __rsub__(self, other: float) -> Factor:
        return (-self)._apply(np.add, other)  # type: ignore[no-any-return]

    def __neg__(self) -> Factor:
        return self * -1 + 0  # adding 0 turns -0.0 into 0.0

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        """NumPy sees the values, except that its own scalars scale a factor as Python's numbers do."""
        reflected = {"multiply": self.__rmul__, "add": self.__radd__, "subtract": self.__rsub__}.get(ufunc.__name__)
        if reflected and method == "__call__" and not keywords and isinstance(inputs[0], np.generic):
            return reflected(inputs[0].item())
        if any(isinstance(each, Factor) for each in keywords.get("out", ())):
            return NotImplemented
        arrays = (each.values if isinstance(each, Factor) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **keywords)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Table:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Factor):
            return NotImplemented
        return self.variables == other.variables and np.array_equal(self.values, other.values)

    def __hash__(self) -> int:
        return hash(self.variables)

    def __reduce__(self) -> tuple[Any, ...]:
        return Factor.wrap, (self.variables, self.values)


def real(values: Any) -> Table:
    """The values as an array. Refuses complex numbers, whose imaginary parts NumPy would silently drop."""
    table = np.asarray(values)
    if table.dtype.kind == "c" and table.imag.any():
        raise ModelError("it holds a complex number, where only real ones have a meaning")
    return table.real if table.dtype.kind == "c" else table


def unflattened(flat: Table, shapes: Iterable[tuple[int, ...]]) -> list[Table]:
    """Views of the tables of these shapes that lie end to end at the start of a flat array."""
    end = 0
    return [flat[end : (end := end + math.prod(shape))].reshape(shape) for shape in shapes]


def within_axes(scope: tuple[Variable, ...]) -> tuple[Variable, ...]:
    """The scope or, if no array has that many axes, its variables of several states and its last: the child."""
    return scope if len(scope) <= MAX_AXES else (*(each for each in scope[:-1] if each.size > 1), scope[-1])


def _within(factor: Factor, scope: Sequence[Variable]) -> Factor:
    return factor.sum_out([variable for variable in factor.variables if variable not in scope])


def _arranged(scope: tuple[Variable, ...], values: Entries) -> Any:
    if not isinstance(values, Factor):
        return arranged(scope, values)
    if set(values.names) == {variable.name for variable in scope}:
        values = values.transpose(scope)
    if [variable.states for variable in values.variables] == [variable.states for variable in scope]:
        return values.values
    return arranged(scope, values.to_dict())


def union(scopes: Iterable[Iterable[Variable]]) -> tuple[Variable, ...]:
    """The variables of several scopes, each once, in the order of their first appearance."""
    found: dict[str, Variable] = {}
    for variable in itertools.chain.from_iterable(scopes):
        if not isinstance(variable, Variable):
            raise ModelError(f"expected a Variable, such as Variable('Flu', ['no', 'yes']), not {variable!r}")
        known = found.setdefault(variable.name, variable)
        if known is not variable and known != variable:
            raise ModelError(
                f"two variables are named {known.name}, with different states, edges or values; "
                "to use a model's own, take it with model.variable(name)",
                variable=known.name,
            )
    return tuple(found.values())


def align(table: Table, scope: Sequence[Any], wider: Sequence[Any]) -> Table:
    """A view of `table` whose axes follow `wider`, with length 1 for what is not in `scope`."""
    axes = [scope.index(variable) for variable in wider if variable in scope]
    return table.transpose(axes)[(*(slice(None) if variable in scope else None for variable in wider), ...)]
