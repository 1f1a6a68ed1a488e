"""Semirings: how functions are combined, and how a variable is eliminated from them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table, real
from bucketwise.algebra.names import hyphenated, listing, suggestion
from bucketwise.errors import QueryError

Operation = Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Semiring:
    """`multiply` combines functions and `add` eliminates a variable. `zero` stands for forbidden, `one` for allowed.

    `lift` makes an element from an entry of a model's table. Elements are any Python objects, unless `dtype` names a
    NumPy type; then operations that are ufuncs run on whole tables.

    >>> widest = Semiring(max, min, zero=0, one=math.inf, name="max-min")
    >>> check_laws(widest, [0.2, 0.5, 3])
    []
    """

    add: Operation
    multiply: Operation
    zero: Any
    one: Any
    lift: Callable[[Any], Any] | None = None
    dtype: type = object
    name: str = field(default="custom", kw_only=True)

    def __post_init__(self) -> None:
        if not (callable(self.add) and callable(self.multiply)):
            raise QueryError("a semiring starts with two functions of two elements: add, and then multiply")

    def on_arrays(self) -> Semiring:
        """A copy, which runs on the array executor. Only the built-in semirings themselves run natively."""
        return replace(self)

    def elements(self, table: Table) -> Table:
        """A model's table in this semiring. A Boolean table is a constraint."""
        if table.dtype == bool:
            return self.array([self.zero, self.one])[table.astype(np.uint8), ...]
        if self.lift is None:
            return np.asarray(real(table) if self.dtype is float else table, dtype=self.dtype)
        return self.array(map(self.lift, table.ravel().tolist())).reshape(table.shape)

    def array(self, elements: Iterable[Any]) -> Table:
        """A flat array. An element that is itself a tuple stays whole."""
        return np.fromiter(elements, self.dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (semiring_of, (self.name,)) if BUILT_IN.get(self.name) is self else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"<Semiring {self.name}>"


def exact(number: Any) -> Any:
    """A whole number as an `int`, which never rounds, and any other as it is."""
    return int(number) if abs(number) < math.inf and number == int(number) else number


def _multiplicity(entry: Any) -> int:
    if not isinstance(whole := exact(entry), int):
        raise QueryError(f"counting needs tables of whole numbers, and one holds {entry}; try sum-product")
    return whole


SUM_PRODUCT = Semiring(np.add, np.multiply, 0.0, 1.0, dtype=float, name="sum-product")
MAX_PRODUCT = Semiring(np.maximum, np.multiply, 0.0, 1.0, dtype=float, name="max-product")
MIN_SUM = Semiring(np.minimum, np.add, math.inf, 0, dtype=float, name="min-sum")
MAX_SUM = Semiring(np.maximum, np.add, -math.inf, 0, dtype=float, name="max-sum")
OR_AND = Semiring(np.logical_or, np.logical_and, False, True, dtype=bool, name="or-and")
COUNTING = Semiring(np.add, np.multiply, 0, 1, _multiplicity, name="counting")

BUILT_IN = {each.name: each for each in (SUM_PRODUCT, MAX_PRODUCT, MIN_SUM, MAX_SUM, OR_AND, COUNTING)}


def semiring_of(given: Semiring | str) -> Semiring:
    if isinstance(given, Semiring):
        return given
    name = hyphenated(given)
    if name not in BUILT_IN:
        hint = suggestion(given, list(BUILT_IN))
        raise QueryError(f"there is no semiring {given!r}.{hint} Give a Semiring, or {listing(BUILT_IN, 'or')}.")
    return BUILT_IN[name]


def check_laws(semiring: Semiring | str, samples: Iterable[Any], tolerance: float = 1e-9) -> list[str]:
    """A sentence for each law of a commutative semiring that these elements break. Floats may differ by `tolerance`.

    >>> check_laws(Semiring(max, lambda a, b: a * b, zero=0, one=1), [-1, 2])
    ['zero is neutral for add, but not at a=-1: 0 is not -1',
     'multiply distributes over add, but not at a=-1, b=-1, c=2: -2 is not 1']
    """
    ring = semiring_of(semiring)
    add, times, zero, one = ring.add, ring.multiply, ring.zero, ring.one
    laws: dict[str, Callable[..., tuple[Any, Any]]] = {
        "zero is neutral for add": lambda a: (add(a, zero), a),
        "one is neutral for multiply": lambda a: (times(a, one), a),
        "zero absorbs in multiply": lambda a: (times(a, zero), zero),
        "add commutes": lambda a, b: (add(a, b), add(b, a)),
        "multiply commutes": lambda a, b: (times(a, b), times(b, a)),
        "add is associative": lambda a, b, c: (add(add(a, b), c), add(a, add(b, c))),
        "multiply is associative": lambda a, b, c: (times(times(a, b), c), times(a, times(b, c))),
        "multiply distributes over add": lambda a, b, c: (times(a, add(b, c)), add(times(a, b), times(a, c))),
    }
    elements, broken = ring.array([*samples, zero, one]).tolist(), []
    for law, sides in laws.items():
        for case in itertools.product(elements, repeat=sides.__code__.co_argcount):
            left, right = sides(*case)
            if not _same(left, right, tolerance):
                where = ", ".join(f"{name}={element}" for name, element in zip("abc", case, strict=False))
                broken.append(f"{law}, but not at {where}: {left} is not {right}")
                break
    return broken


def _same(left: Any, right: Any, tolerance: float) -> bool:
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(_same, left, right, itertools.repeat(tolerance)))
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=tolerance)
    return bool(left == right)
