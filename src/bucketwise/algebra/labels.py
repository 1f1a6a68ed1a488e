"""States as a user's function receives them: text that computes as the number or Boolean that it stands for."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import Any, Self

from bucketwise.algebra.names import folded
from bucketwise.algebra.quantities import as_number
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError

BOOLEANS = {"false": False, "true": True}


def _operation(operate: Callable[..., Any], reflected: bool = False) -> Any:
    def method(self: Label, *others: Any) -> Any:
        if others and type(others[0]) is str:
            return NotImplemented
        operands = [each.number() if isinstance(each, Label) else each for each in (self, *others)]
        return operate(*(operands[::-1] if reflected else operands))

    return method


def _ordering(compare: Callable[[Any, Any], Any]) -> Any:
    def method(self: Label, other: Any) -> Any:
        if type(other) is str:
            other = Label(self.variable, other)
        return compare(self.number(), other.number() if isinstance(other, Label) else other)

    return method


class Label(str):
    """Equal to a state's label, and to its `meaning`: its value, or else the number or Boolean that it spells.

    Decimals are fractions, so that 0.1 + 0.7 falls in the interval that starts at 0.8.

    >>> ten, twenty = labels_of(Variable("Dose", ["10", "20"]))
    >>> ten + twenty, ten == "10", ten == 10, ten < "9"
    (30, True, True, False)
    """

    variable: Variable
    meaning: bool | int | Fraction | float | None
    __array_ufunc__ = None  # NumPy's numbers then leave the arithmetic to this class

    def __new__(cls, variable: Variable, text: str) -> Self:
        label = super().__new__(cls, text)
        label.variable, position = variable, variable.positions.get(text)
        number = as_number(variable.values[position] if variable.values and position is not None else text)
        if variable.edges:
            label.meaning = None
        elif number is None:
            label.meaning = BOOLEANS.get(folded(text))
        elif number.is_infinite():
            label.meaning = float(number)
        else:
            label.meaning = int(number) if number == int(number) else Fraction(number)
        return label

    def number(self) -> Any:
        if self.meaning is None:
            name, what = self.variable.name, "an interval" if self.variable.edges else "no number or Boolean"
            raise ModelError(
                f"the state {str(self)!r} of {name} stands for {what}, so it has no arithmetic, order or truth. "
                f"Compare it with == or in, take its text with str(...), or give {name} values=",
                variable=name,
            )
        return self.meaning

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str) or self.meaning is None:
            return str(self) == other
        return (float(self.meaning) if isinstance(other, float) else self.meaning) == other

    def __ne__(self, other: object) -> Any:
        return not self == other

    def __add__(self, other: Any) -> Any:
        return str(self) + self._joinable(other) if type(other) is str else self.number() + other

    def __radd__(self, other: Any) -> Any:
        return self._joinable(other) + str(self) if type(other) is str else other + self.number()

    def _joinable(self, text: str) -> str:
        if self.meaning is not None and as_number(text) is not None:
            raise ModelError(f"adding the text {text!r} to a state of {self.variable.name} could join or sum them")
        return text

    def __int__(self) -> int:
        return int(self.number() if as_number(self) is None else Fraction(str(self)))

    def __float__(self) -> float:
        return float(self.number() if as_number(self) is None else str(self))

    __hash__ = str.__hash__
    __lt__, __le__, __gt__, __ge__ = map(_ordering, (operator.lt, operator.le, operator.gt, operator.ge))
    __bool__, __abs__, __round__ = _operation(bool), _operation(abs), _operation(round)
    __neg__, __pos__ = _operation(operator.neg), _operation(operator.pos)
    __floor__, __ceil__ = _operation(math.floor), _operation(math.ceil)


for _name in ("sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(Label, f"__{_name}__", _operation(getattr(operator, f"__{_name}__")))
    setattr(Label, f"__r{_name}__", _operation(getattr(operator, f"__{_name}__"), reflected=True))


def labels_of(variable: Variable) -> list[Label]:
    return [Label(variable, text) for text in variable.states]


def identity(result: Hashable) -> Hashable:
    """A dictionary key for a fold's result. Equal labels get different keys where they stand for different values."""
    if isinstance(result, tuple | frozenset):
        return type(result), (tuple if isinstance(result, tuple) else frozenset)(map(identity, result))
    return (Label, str(result), result.meaning) if isinstance(result, Label) else result
