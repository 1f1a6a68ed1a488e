"""Tables of cases: their columns, and which of them are variables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count, takewhile
from operator import eq
from typing import Any

import numpy as np

from bucketwise.algebra.names import folded, listing, matches
from bucketwise.algebra.tabular import Coded
from bucketwise.caching import cached_property
from bucketwise.errors import QueryError
from bucketwise.formats.spreadsheets import unguarded
from bucketwise.models.base import Model

# Between two digits, or at an end, these marks have a meaning: x1.5 is not x15, nor A- the same as A.
WORD_BREAK = re.compile(r"(?<=[^\W\d_])[-_.\s]+(?=[^\W_])|(?<=\d)[-_.\s]+(?=[^\W\d_])")
LEAST_SLIP_LETTERS = 6  # shorter names are often one letter apart on purpose


def coded(cells: Sequence[Any]) -> Coded:
    positions: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))
    return Coded(list(positions), codes)


def joined(parts: Iterable[Coded]) -> Coded:
    """The parts of one column of text, end to end."""
    positions: dict[str, int] = defaultdict(count().__next__)
    codes = [np.array([*map(positions.__getitem__, part.values), -1], np.intc).take(part.codes) for part in parts]
    return Coded(list(positions), np.concatenate(codes))


class Labels:
    """Finds labels by the text of a cell: exactly, or else apart from case, outer spaces and a formula's guard."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.exact = {label: at for at, label in enumerate(labels)}
        self.loose: dict[str, list[int]] = {}
        for at, label in enumerate(labels):
            self.loose.setdefault(folded(label), []).append(at)

    def find(self, cell: str) -> list[int]:
        texts = (unguarded(cell), cell, unguarded(cell.strip()))
        for text in texts:
            if text in self.exact:
                return [self.exact[text]]
        return self.loose.get(folded(texts[-1])) or self.loose.get(folded(cell), [])


def run_together(name: str) -> str:
    """A name apart from its case and what separates its words."""
    return WORD_BREAK.sub("", folded(name))


class VariableNames(Labels):
    """Finds variables by the names of columns, also apart from what separates their words: X-Ray, x_ray or X.Ray."""

    @cached_property
    def _joined(self) -> dict[str, list[int]]:
        joined: dict[str, list[int]] = {}
        for name, at in self.exact.items():
            joined.setdefault(run_together(name), []).append(at)
        return joined

    def near(self, cell: str) -> list[int]:
        return self.find(cell) or self._joined.get(run_together(cell), [])


def named_column(header: Sequence[object], name: object, purpose: str) -> int:
    names = [str(each) for each in header]
    if len(found := matches(name, names)) != 1:
        raise QueryError(f"there is no column {str(name)!r} {purpose}. The columns are {listing(names)}.")
    return found[0]


def ignored_columns(header: Sequence[object], ignore: Iterable[object]) -> set[int]:
    names, ignored = [str(name) for name in header], set[int]()
    for name in ignore:
        found = matches(name, names)
        if not found:
            raise QueryError(f"there is no column {str(name)!r} to ignore. The columns are {listing(names)}.")
        ignored.update(at for at, other in enumerate(names) if at in found or other == str(name))
    return ignored


def variable_columns(
    model: Model, header: Sequence[object], ignored: Collection[int] = (), targets: Collection[int] = ()
) -> dict[int, int]:
    """The variable in each column that names one, by the column's position. The `targets` get no column."""
    names, variables = [str(name) for name in header], VariableNames(model.names)
    named = {at: variables.find(name) for at, name in enumerate(names) if at not in ignored}
    claimed = {variable for at, name in enumerate(names) for variable in named.get(at) or variables.find(name)}
    claims: dict[int, list[int]] = {}
    for at, exact in named.items():
        name = names[at]
        found = exact or [variable for variable in variables.near(name) if variable not in claimed]
        if len(found) > 1:
            options = listing((model.names[variable] for variable in found), "or")
            raise QueryError(f"the column {name!r} could be the variable {options}; give it the exact name")
        if found:
            claims.setdefault(found[0], []).append(at)
    if not claims:
        raise no_variable_among(model, [names[at] for at in named])
    if unused := named.keys() - {at for columns in claims.values() for at in columns}:
        settled = {*claims, *claimed, *targets}
        _refuse_slips([names[at] for at in unused], [name for n, name in enumerate(model.names) if n not in settled])
    claims = {variable: columns for variable, columns in claims.items() if variable not in targets}
    if not claims:
        raise QueryError("only targets have columns, and a target's own column is no evidence; ask for fewer targets")

    columns = {}
    for variable, rivals in claims.items():
        chosen = [at for at in rivals if names[at] == model.names[variable]] or rivals
        if len(chosen) > 1:
            both = listing(at + 1 for at in chosen)
            raise QueryError(f"columns {both} all name the variable {model.names[variable]}; keep one of them")
        columns[chosen[0]] = variable
    return dict(sorted(columns.items()))


def _refuse_slips(columns: Iterable[str], variables: Iterable[str]) -> None:
    """A column that is passed over may be meant for a variable that has none, with a slip in its spelling."""
    by_start: dict[str, list[tuple[str, str]]] = {}
    for name in variables:
        by_start.setdefault((letters := _letters(name))[:1], []).append((letters, name))
    for column in columns:
        typed = _letters(column)
        for letters, name in by_start.get(typed[:1], ()) if typed else ():
            if abs(len(letters) - len(typed)) < 2 and _is_slip(typed, letters):
                raise QueryError(
                    f"the column {column!r} is nearly the variable {name}, which has no column. Give it the exact "
                    f"name, or leave it out with ignore={column!r} (--ignore)"
                )


def _letters(name: str) -> str:
    """A name without its punctuation. Signs such as + and < stay, and so does a mark between two digits."""
    return re.sub(r"(?<![0-9])[^\w+<>=-]|[^\w+<>=-](?![0-9])", "", run_together(name))


def _is_slip(typed: str, name: str) -> bool:
    """Whether they are equal but for one letter, or for two that change places.

    A different last letter is no slip, since it often numbers a series, as in SensorA and SensorB.
    """
    start = sum(takewhile(bool, map(eq, typed, name)))
    end = sum(takewhile(bool, map(eq, reversed(typed[start:]), reversed(name[start:]))))
    one, other = typed[start : len(typed) - end], name[start : len(name) - end]
    if not (one or other):
        return True
    is_small = (max(len(one), len(other)) == 1 and end > 0) or (len(one) == 2 and one == other[::-1])
    return is_small and len(name) >= LEAST_SLIP_LETTERS and (one + other).isalpha()


def no_variable_among(model: Model, names: Sequence[str], where: str = "") -> QueryError:
    columns = f" The columns are {listing(name[:40] for name in names)}." if names else ""
    return QueryError(
        f"{where}no column names a variable of the model.{columns} The variables are {listing(model.names)}."
    )
