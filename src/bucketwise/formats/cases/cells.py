"""Which states the cells of a table of cases name."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, time
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import folded, listing
from bucketwise.algebra.quantities import as_number, number_text
from bucketwise.algebra.tabular import Coded
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.errors import QueryError
from bucketwise.formats.cases.columns import Labels, ignored_columns, variable_columns
from bucketwise.formats.source import shown
from bucketwise.models.base import Model

GAP, UNREADABLE = -1, -2
GAP_MARKS = frozenset(["na", "n/a", "#n/a", "nan", "null", "?", "*"])
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,'\s])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_POSITION = re.compile(r"\s*#([0-9]{1,9})\s*")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9.]*,(?:[0-9]{1,2}|[0-9]{4,})\s*|\s*[-+]?0,[0-9]+\s*")


def cell_number(text: str, decimal_commas: bool) -> float | None:
    """The number in a cell, with a point or a comma before its decimals. None if it holds none, or an ambiguous one."""
    if (grouped := THOUSANDS.fullmatch(text.strip())) and (decimal_commas or grouped[1] != "."):
        return None  # 1,500 may be one and a half or fifteen hundred
    number = as_number(text.replace(",", "."))
    return None if number is None else float(number)


class States:
    """Reads a variable's states from cells, in whatever type a data-frame library has left them.

    With `decimal_commas`, a measurement such as 1.500 may be fifteen hundred. One such comma in the column sets it.
    """

    def __init__(self, variable: Variable, decimal_commas: bool = False, titles: Mapping[str, str] = {}) -> None:
        self.variable, self.decimal_commas, self.titles = variable, decimal_commas, titles

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.variable.states)

    def read(self, value: object) -> int | str | None:
        """The position of the state, None for a gap, or else what is wrong.

        >>> dose = States(Variable("Dose", ["0.50", "1", "None"]))
        >>> [dose.read(cell) for cell in (0.5, 1.0, "none", " n/a", None, 2)]
        [0, 1, 2, None, None, "Dose has no state '2'"]
        """
        if type(value) is str and value[:1].isalnum() and (state := self.variable.positions.get(value)) is not None:
            return state
        if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
            return None
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        if not text.strip():
            return None
        found = self._written(text) if isinstance(value, str | bytes) else self._converted(value, text)
        found = found or self._aliased(text)
        if not found and folded(text) in GAP_MARKS:
            return None
        name, states, edges = self.variable.name, self.variable.states, self.variable.edges
        if not found and edges and as_number(text.replace(",", ".")) is not None:
            low, high = map(number_text, sorted((edges[0], edges[-1])))
            return f"{name} has no interval that holds {shown(text)}: they run from {low} to {high}"
        if not found:
            return f"{name} has no state {shown(text)}"
        if len(found) > 1:
            return f"{name} could be {listing((states[at] for at in found), 'or')}: the cell holds {shown(text)}"
        if text.strip() == "NA" != states[found[0]].strip():
            return f"{name} could be {states[found[0]]!r} or unobserved: the cell holds 'NA'"
        return found[0]

    def read_all(self, values: Sequence[Any] | Table) -> tuple[Table, dict[int, str]]:
        """The state, GAP or UNREADABLE of each value and then one more GAP, and what is wrong with the unreadable."""
        states, unread, problems = np.full(len(values) + 1, GAP), range(len(values)), {}
        if self.variable.edges and not any(as_number(label) is not None for label in self.variable.states):
            states[:-1] = self.variable.intervals_of(self._measurements(values))
            unread = np.flatnonzero(states[:-1] < 0).tolist()  # type: ignore[assignment]
        for at in unread:
            state = self.read(values[at])
            if isinstance(state, str):
                states[at], problems[at] = UNREADABLE, state
            elif state is not None:
                states[at] = state
        return states, problems

    def _measurements(self, values: Sequence[Any] | Table) -> Table:
        """The values that are plainly numbers, and NaN for the rest. A measured column may have no two alike."""
        if isinstance(values, np.ndarray):
            return values if values.dtype == float else values.astype(str).astype(float)  # as a narrow float prints
        texts = [value if isinstance(value, str) else str(value) for value in values]
        self.decimal_commas |= "," in "".join(texts) and any(map(_DECIMAL_COMMA.fullmatch, texts))
        plain = _PLAIN_NUMBER.fullmatch
        if self.decimal_commas:
            texts = ["" if THOUSANDS.fullmatch(text) else text.replace(",", ".") for text in texts]
        return np.array([float(text) if plain(text) else math.nan for text in texts])

    def _written(self, text: str) -> list[int]:
        if found := self.labels.find(text):
            return found
        # 1,500 is one and a half or fifteen hundred. Only the states can tell.
        grouped = THOUSANDS.fullmatch(text.strip())
        if grouped and self.variable.edges and not self.decimal_commas and as_number(text) is not None:
            grouped = None
        readings = [text, text.replace(grouped[1], "")] if grouped else [text]
        return list(dict.fromkeys(at for reading in readings for at in self._equal_to(reading.replace(",", "."))))

    def _aliased(self, text: str) -> list[int]:
        """Netica also gives a state by its title, or by its position as #2."""
        if position := _POSITION.fullmatch(text):
            return [at for at in [int(position[1])] if at < self.variable.size]
        return [self.variable.positions[state] for state, title in self.titles.items() if folded(title) == folded(text)]

    def _converted(self, value: object, text: str) -> list[int]:
        """The spelling is lost, so no label is a more exact match than another of the same value."""
        if isinstance(value, datetime) and value.time() == time() and folded(text) not in self.labels.loose:
            text = value.date().isoformat()
        if (self.variable.edges or self.variable.values) and text in self.labels.exact:
            return [self.labels.exact[text]]
        return self._equal_to(text) or self.labels.loose.get(folded(text), [])

    def _equal_to(self, text: str) -> list[int]:
        number = as_number(text)
        return [] if number is None else self.variable.matching(number)


def states_of(model: Model, number: int, decimal_commas: bool = False) -> States:
    return States(model.variables[number], decimal_commas, model.annotations[model.names[number]].state_titles)


class CaseReader:
    """Reads the columns that name variables, in the tables that have one header."""

    def __init__(
        self,
        model: Model,
        header: Sequence[object],
        ignore: Iterable[object] = (),
        decimal_commas: bool = False,
        targets: Collection[int] = (),
    ) -> None:
        self.ignored = ignored_columns(header, ignore)
        self.used = variable_columns(model, header, self.ignored, targets)  # the variable in each column, by position
        self.variables = tuple(self.used.values())
        self.readers = [states_of(model, number, decimal_commas) for number in self.variables]

    def read(self, columns: Sequence[Coded]) -> tuple[Table, Coded]:
        """The state in each cell of the `used` columns, and the fault of each row's first cell that names none."""
        kind = np.min_scalar_type(UNREADABLE - max(reader.variable.size for reader in self.readers))
        states = np.empty((len(columns), len(columns[0].codes)), kind)
        messages: list[str] = []
        faults = np.full(states.shape[1], -1)
        for reader, (values, codes), out in zip(self.readers, columns, states, strict=True):
            numbers, problems = reader.read_all(values)
            numbers.astype(kind).take(codes, out=out, mode="wrap")
            if problems:
                rows = (out == UNREADABLE) & (faults < 0)
                faults[rows] = len(messages) + np.searchsorted(list(problems), codes[rows])
                messages += problems.values()
        return states, Coded(messages, faults)

    def read_strictly(self, columns: Sequence[Coded], place: Callable[[int], str]) -> Table:
        """The states, or an error that starts with the `place` of the first row with a cell that names none."""
        states, problems = self.read(columns)
        for row in np.flatnonzero(problems.codes >= 0)[:1].tolist():
            variable = self.readers[int(np.argmax(states[:, row] == UNREADABLE))].variable
            raise QueryError(
                f"{place(row)}: {problems.values[problems.codes[row]]}. Its states are {listing(variable.states)}. "
                "Correct or empty the cell, or ignore the column."
            )
        return states
