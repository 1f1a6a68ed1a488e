"""The numbers that states stand for: the edges of intervals, and values."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise
from numbers import Rational

import numpy as np
from numpy.typing import NDArray

from bucketwise.errors import ModelError

NUMBER = re.compile(r"[-+]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]{1,4})?|inf|infinity)", re.IGNORECASE)


def as_number(given: object) -> Decimal | None:
    """The number that something spells, or None. Going by its text makes a single-precision 0.1 equal to 0.1.

    >>> as_number(" 1.0") == as_number(np.int8(1)) == 1, as_number(True), as_number(math.nan)
    (True, None, None)
    """
    text = str(float(given) if isinstance(given, Rational) and given.denominator != 1 else given).strip()
    return Decimal(text) if NUMBER.fullmatch(text) else None


def number_text(number: float) -> str:
    """The shortest text that reads back as this number.

    >>> [number_text(number) for number in (5.0, -0.0, 0.1, math.inf)]
    ['5', '0', '0.1', 'inf']
    """
    return repr(number + 0.0).removesuffix(".0")


def interval_labels(edges: Sequence[float]) -> tuple[str, ...]:
    return with_repeats_numbered(" to ".join(map(number_text, sorted(pair))) for pair in pairwise(edges))


def with_repeats_numbered(labels: Iterable[str]) -> tuple[str, ...]:
    """The labels, with a number after each one that has come before.

    >>> with_repeats_numbered(["5", "9", "5"])
    ('5', '9', '5 (2)')
    """
    counts: Counter[str] = Counter()
    found = []
    for label in labels:
        counts[label] += 1
        found.append(label if counts[label] == 1 else f"{label} ({counts[label]})")
    return tuple(found)


def edges_rise(edges: Sequence[float]) -> bool:
    """Whether they rise, with at most one state for any one number, as GeNIe and Hugin need."""
    return edges[0] <= edges[-1] and all(low < high for low, high in zip(edges, edges[2:], strict=False))


def with_open_ends(edges: Sequence[float], labels: Sequence[str]) -> list[float]:
    """aGrUM marks by round brackets that the outer intervals take any number beyond them: `(0;1[` to `[2;5)`."""
    is_open = labels[0].startswith("(") and labels[-1].endswith(")")
    return [-math.inf, *edges[1:-1], math.inf] if is_open else list(edges)


def checked_values(name: str, given: Iterable[float], kind: str = "values") -> tuple[float, ...]:
    try:
        numbers = (math.nan,) if isinstance(given, str) else tuple(map(float, given))
    except (TypeError, ValueError, OverflowError):
        numbers = (math.nan,)
    if any(map(math.isnan, numbers)):
        raise ModelError(f"the {kind} of {name} must be a list of numbers", variable=name)
    return numbers


def checked_edges(name: str, given: Iterable[float]) -> tuple[float, ...]:
    edges = checked_values(name, given, "edges")
    if len(edges) < 2:
        raise ModelError(f"{name} needs at least two edges, which make one interval", variable=name)
    if list(edges) != sorted(edges, reverse=edges[0] > edges[-1]):
        raise ModelError(f"the edges of {name} must rise, or fall, from the first to the last", variable=name)
    return edges


def locate(edges: NDArray[np.float64], numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """The interval that holds each number, or -1. An interval of no width takes its number from the next one."""
    falling, count = edges[0] > edges[-1], len(edges) - 1
    rising = edges[::-1] if falling else edges
    above = np.minimum(np.searchsorted(rising, numbers), count)  # the first edge that is not below the number
    found = np.minimum(above - (rising[above] != numbers), count - 1)
    inside = (rising[0] <= numbers) & (numbers <= rising[-1])
    return np.where(inside, count - 1 - found if falling else found, -1)
