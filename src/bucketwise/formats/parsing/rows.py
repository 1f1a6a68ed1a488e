"""Tables written as keyed rows, `(parent states) numbers;`, as in BIF and DSC."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.variables import Variable
from bucketwise.errors import QueryError
from bucketwise.formats import numbers
from bucketwise.formats.parsing.draft import Draft
from bucketwise.formats.parsing.scanner import Scanner, Span
from bucketwise.models.validation import row_text

PLAIN_HEAD = re.compile(r"probability\s*+\(\s*+(\w[\w\s,|]*+)\)\s*+\{\s*+")
COLON = re.compile(r"\)\s*:")  # DSC has one after each key

# The variable whose labels the keys use for a parent: itself in BIF, and one with numbered states in DSC.
Keys: TypeAlias = Callable[[Variable], Variable]


@dataclass(slots=True)
class Block:
    """`probability ( child | parents ) { body }`, kept until every variable is declared."""

    child: str
    parents: list[str]
    at: int
    body: Span

    @classmethod
    def scan(cls, scanner: Scanner) -> Block:
        at = scanner.at
        if plain := PLAIN_HEAD.match(scanner.text, at):  # most are, and need no tokens
            scanner.at = plain.end()
            child, *parents = plain[1].replace("|", " ").replace(",", " ").split()
            return cls(child, parents, at, scanner.until("}"))
        scanner.expect("probability", "(")
        names = scanner.names(scanner.until(")"))
        if not names:
            raise scanner.error("this probability block names no variable", at)
        scanner.expect("{")
        return cls(names[0], names[1:], at, scanner.until("}"))


def labels(scanner: Scanner, span: Span, count: int) -> list[str]:
    """A list that should hold `count` labels. Between commas, a bare label may hold spaces."""
    names = scanner.names(span)
    if len(names) > count == span.text.count(",") + 1 and '"' not in span.text:
        return [label.strip() for label in span.text.split(",")]
    return names


def declared_states(scanner: Scanner, name: str, header: re.Match[str]) -> list[str]:
    """The labels after a header such as `type discrete [ 2 ] {`, whose first group is their number."""
    scanner.at = header.end()
    count = int(header[1])
    states = labels(scanner, scanner.until("}"), count)
    if len(states) != count:
        raise scanner.error(f"{name} declares {count:,} states and lists {len(states):,}", header.start())
    scanner.accept(";")
    return states


def define(draft: Draft, scanner: Scanner, block: Block, keys: Keys = lambda variable: variable) -> None:
    """Read the entries of a block into the table of its child."""
    scope = draft.scope(block.child, block.parents, block.at)
    shape = draft.shape(block.child, scope, block.at)
    parents = list(map(keys, scope[:-1]))
    values = _plain_rows(block.body.text, parents, shape)
    if values is None:
        values = _Entries(draft, scanner, block, scope, parents).table()

    def place_of_entry(entry: int) -> int:
        return _Entries(draft, scanner, block, scope, parents).place_of_row(entry // shape[-1])

    draft.define(block.child, scope, values, block.at, place_of_entry)


def _plain_rows(text: str, parents: Sequence[Variable], shape: tuple[int, ...]) -> Table | None:
    """The table, read column by column, where the body is each row once and nothing else. Most large files are so."""
    count, size, keyed = math.prod(shape[:-1]), shape[-1], len(parents)
    if not parents or text.count(";") != count or '"' in text:
        return None
    words = text.replace(",", " ").replace(":", " ").replace("(", "( ").replace(")", " ) ").replace(";", " ; ").split()
    stride = keyed + size + 3
    if len(words) != count * stride:
        return None
    for column, mark in ((0, "("), (keyed + 1, ")"), (stride - 1, ";")):
        if words[column::stride].count(mark) != count:
            return None
    if ":" in text and not len(COLON.findall(text)) == text.count(":") == count:
        return None
    is_number = itertools.cycle([False] * (keyed + 2) + [True] * size + [False])
    try:
        values = numbers.floats(text, list(itertools.compress(words, is_number)))
        rows = [0] * count
        for column, parent in enumerate(parents, 1):
            positions, states = parent.positions, len(parent.states)
            rows = [row * states + positions[key] for row, key in zip(rows, words[column::stride], strict=True)]
    except (ValueError, KeyError):
        return None
    if len(set(rows)) < count:
        return None
    table = np.empty((count, size))
    table[rows] = values.reshape(count, size)
    return table


class _Entries:
    """Any body, read entry by entry: keyed rows, a `default` row, a whole `table`, and properties."""

    def __init__(
        self, draft: Draft, scanner: Scanner, block: Block, scope: Sequence[Variable], parents: Sequence[Variable]
    ) -> None:
        self.draft, self.scanner, self.block, self.scope, self.parents = draft, scanner, block, scope, parents
        self.count, self.size = math.prod(parent.size for parent in parents), scope[-1].size
        self.rows: dict[int, Span] = {}
        self.others: dict[str, Span] = {}
        end = block.body.at + len(block.body.text)
        scanner.seek(block.body.at)
        while scanner.at < end:
            self._entry()
            if scanner.at > end:
                raise scanner.error(f"a ';' is missing in the table of {block.child}", end)

    def _entry(self) -> None:
        scanner, at, word = self.scanner, self.scanner.at, self.scanner.token.lower()
        if scanner.accept("("):
            row = self._row(scanner.until(")"))
            if row in self.rows:
                raise scanner.error(f"{self._row_text(row)} is given twice", at)
            self.rows[row] = self._numbers()
        elif word in ("property", ";"):
            scanner.until(";")
        else:
            if word in ("table", "default"):
                scanner.take()
            elif self.parents or numbers.fault(word):
                raise scanner.unexpected(f"a row of the table of {self.block.child}")
            kind = "default" if word == "default" else "table"
            if kind in self.others:
                raise scanner.error(f"{self.block.child} has a second {kind} entry", at)
            self.others[kind] = self._numbers()

    def _numbers(self) -> Span:
        if self.scanner.token.startswith(":"):
            self.scanner.seek(self.scanner.at + 1)
        return self.scanner.until(";")

    def _row(self, key: Span) -> int:
        states = labels(self.scanner, key, len(self.parents))
        if len(states) != len(self.parents):
            parents = listing(self.block.parents) or "none"
            raise self.scanner.error(
                f"this row of {self.block.child} names {len(states)} states; its parents are {parents}", key.at
            )
        row = 0
        for parent, state in zip(self.parents, states, strict=True):
            try:
                row = row * parent.size + parent.index(state)
            except QueryError as error:
                raise self.scanner.error(error, key.at) from None
        return row

    def _row_text(self, row: int) -> str:
        states = []
        for parent in reversed(self.parents):
            row, state = divmod(row, parent.size)
            states.append(state)
        return row_text(self.scope, states[::-1])

    def _read_row(self, span: Span, row: int | None) -> Table:
        values = self.scanner.numbers(span)
        if len(values) != self.size:
            name = f"the default row of {self.block.child}" if row is None else self._row_text(row)
            raise self.scanner.error(f"{name} has {len(values):,} numbers and needs {self.size:,}", span.at)
        return values

    def table(self) -> Table:
        child, at = self.block.child, self.block.at
        if whole := self.others.get("table"):
            if self.rows:
                raise self.scanner.error(f"{child} has both a table entry and rows; keep one of them", whole.at)
            values = self.scanner.numbers(whole)
            if not len(values):
                return values
            self.draft.check_count(child, len(values), self.count * self.size, whole.at)
            return values.reshape(self.size, self.count).T
        rows: Mapping[int, Table] = {row: self._read_row(span, row) for row, span in self.rows.items()}
        if default := self.others.get("default"):
            self.draft.imply((self.count - len(rows)) * self.size, child, default.at)
            table = np.tile(self._read_row(default, None), (self.count, 1))
            for row, values in rows.items():
                table[row] = values
            return table
        if 0 < len(rows) < self.count:
            missing = next(row for row in itertools.count() if row not in rows)
            raise self.scanner.error(f"the row {self._row_text(missing)} is missing", at)
        return np.array([rows[row] for row in range(len(rows))])

    def place_of_row(self, row: int) -> int:
        if "table" in self.others:
            return self.others["table"].place_of_number(row)
        return (self.rows.get(row) or self.others["default"]).at
