"""CSV as people save it: finding the separator and the header, and reading the rows below."""

from __future__ import annotations

import csv
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np

from bucketwise._native.reading import csv_rows
from bucketwise.algebra.factors import Table
from bucketwise.algebra.tabular import Coded
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import states_of
from bucketwise.formats.cases.columns import VariableNames, no_variable_among
from bucketwise.formats.source import split_suffix
from bucketwise.models.base import Model
from bucketwise.threads import Pool

SEPARATORS = ",;\t|"
BLANKS = " "  # as a separator, any run of spaces and tabs
NETICA_MARK, NETICA_COMMENT = "~->[CASE-1]->~", "//"
HEAD_LINES, HEAD_CHARACTERS = 100, 1 << 22  # the header is among these
PART_CHARACTERS, CELL_CHARACTERS = 1 << 22, 4  # the most that are read at a time, and how many a cell is taken to have


class TextCases:
    """The cases in a CSV text, read a part at a time.

    `read(n)` gives the next n characters and the rest of their last line. Counters such as `empty_rows` grow as the
    parts are read.
    """

    def __init__(self, path: str, read: Callable[[int], str], model: Model, close: Callable[[], None]) -> None:
        self._read, self.close = read, close
        head = _head(iter(lambda: read(0), ""))
        self.has_byte_order_mark = bool(head) and head[0].startswith("\ufeff")
        head[:1] = [line.lstrip("\ufeff") for line in head[:1]]
        self.line_end = next((line[len(line.rstrip("\r\n")) :] for line in head), "") or "\r\n"
        self.is_netica = split_suffix(path)[1] == ".cas" or any(NETICA_MARK in line for line in head[:3])
        head = list(map(_uncommented, head)) if self.is_netica else head
        found = _find_header(path, head, model, self.is_netica)
        self.path, self.header, self.separator = path, found.cells, found.separator
        # Spaces before a cell are its own, unless the header shows that they are padding.
        self.padded = found.separator == BLANKS or found.cells not in _rows(head, found.separator, padded=False)
        rows = csv.reader(_prepared(head, self.separator), delimiter=self.separator, skipinitialspace=self.padded)
        above = list(islice(rows, found.row + 1))[:-1]
        self._below, self._line = "".join(head[rows.line_num :]), rows.line_num + 1
        self.lines_above = len(above)
        self.title_lines = sum(bool("".join(row).strip()) for row in above)
        self.empty_rows = self.empty_steps = self.short_rows = 0
        self.decimal_commas = self.separator == ";"  # as spreadsheets choose it
        self._lines: Table = np.empty(0, int)
        # If they are to be written back, the empty rows: how many cases come before each, and its cells.
        self.skipped: deque[tuple[int, list[str]]] | None = None

    def place(self, row: int) -> str:
        """Where a row of the latest part is, for a message."""
        return f"{self.path}:{self._lines[row]}"

    def parts(self, cells: int, added_columns: int, steps: bool = False) -> Iterator[Sequence[Coded]]:
        """Rows of about so many `cells` at a time, by column. There is always at least one part.

        Where rows are `steps` in time, one of empty cells is a step without observations.
        """
        width, taken = len(self.header), 0
        most_rows = 1 + cells // (width + added_columns)
        # In a file of one column, an empty cell is a blank line. Those at the end are only the end of the file.
        blanks_count = steps and width == 1
        for block in self._blocks(min(CELL_CHARACTERS * width * most_rows, PART_CHARACTERS), blanks_count):
            least = 0 if blanks_count and not block.is_last else width if steps else inf
            columns, lines = self._cases(block, taken, least)
            for start in range(0, len(lines), most_rows):
                self._lines = lines[start : start + most_rows]
                yield [column.of(slice(start, start + most_rows)) for column in columns]
            taken += len(lines)
        if not taken:
            yield [Coded([], np.empty(0, np.intc))] * width

    def _blocks(self, size: int, holds_blank_lines: bool) -> Iterator[_Block]:
        """A block is cut into cells on another thread, while the caller works on the one before."""
        rest, block = self._cleaned(self._below), None
        with Pool(1) as pool:
            while not (block and block.is_last):
                more = self._read(size)
                text, held, is_last = rest + self._cleaned(more), "", not (more or (rest and block is None))
                if holds_blank_lines and not is_last:
                    end = len(text.rstrip("\r\n"))
                    end += end and 1 + text.startswith("\r\n", end)
                    text, held = text[:end], text[end:]
                cut = pool.submit(csv_rows, text, self.separator, self.padded, len(self.header), not more)
                if block:
                    yield block
                columns, counts, lines, rest, fault = cut.result()
                lines, rest = lines.astype(int) + self._line, rest + held
                block, self._line = (
                    _Block([Coded(*each) for each in columns], counts, lines[:-1], is_last),
                    int(lines[-1]),
                )
                if fault:
                    yield block
                    raise self._error(self._line, f"{fault}. Check the quotation marks of this row.")
            yield block

    def _cleaned(self, text: str) -> str:
        if not (self.is_netica or self.separator == BLANKS):
            return text
        lines = io.StringIO(text, newline="")
        return "".join(_prepared(map(_uncommented, lines) if self.is_netica else lines, self.separator))

    def _cases(self, block: _Block, taken: int, least_in_step: float) -> tuple[list[Coded], Table]:
        """The columns without the empty rows, and their lines. An empty row that has enough cells is a step."""
        (*columns, further), counts, lines, _ = block
        width, is_empty = len(columns), ~_has_text(further)
        is_long = ~is_empty
        for column in columns:
            if is_empty.any():
                is_empty &= ~_has_text(column)
        for row in np.flatnonzero((counts != width) & ~is_empty if self.separator == BLANKS else is_long)[:1].tolist():
            advice = (
                "Where blanks separate the cells, write * for a gap, and put quotation marks around a cell that "
                "holds a blank"
                if self.separator == BLANKS
                else "Name every column, and put quotation marks around a cell that holds the separator"
            )
            raise self._error(lines[row], f"this row has {counts[row]} cells and the header has {width}. {advice}.")
        is_skipped = is_empty & (counts < least_in_step)
        self.short_rows += int(np.count_nonzero((counts < width) & ~is_empty))
        self.empty_steps += int(np.count_nonzero(is_empty & ~is_skipped))
        self.empty_rows += len(skipped := np.flatnonzero(is_skipped))
        for before, row in enumerate(skipped.tolist() if self.skipped is not None else ()):
            cells = [column.values[column.codes[row]] for column in columns[: counts[row]]]
            self.skipped.append((taken + row - before, cells + [""] * int(counts[row] - width)))  # type: ignore[union-attr]
        return (
            ([column.of(~is_skipped) for column in columns], lines[~is_skipped]) if len(skipped) else (columns, lines)
        )

    def _error(self, line: int, message: str) -> QueryError:
        return QueryError(f"{self.path}:{line}: {message}")


class _Block(NamedTuple):
    columns: list[Coded]  # and then one with any further cells of each row
    counts: Table  # of each row's cells
    lines: Table
    is_last: bool


def _has_text(column: Coded) -> Table:
    return np.array([bool(value.strip()) for value in column.values], bool).take(column.codes)


class _Header(NamedTuple):
    variables: dict[int, int]  # by column
    cells: list[str]
    row: int
    separator: str

    @property
    def rank(self) -> tuple[int, int]:
        return len(self.variables), sum(bool(cell.strip()) for cell in self.cells)


def _head(lines: Iterator[str]) -> list[str]:
    head: list[str] = []
    characters = 0
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        characters += len(line)
        if characters > HEAD_CHARACTERS:
            break
    return head


def _uncommented(line: str) -> str:
    return "\n" if line.lstrip().startswith(NETICA_COMMENT) else line


def _prepared(lines: Iterable[str], separator: str) -> Iterable[str]:
    """The csv module takes a run of spaces as one separator, but no tab, and none at the end of a line."""
    return (line.replace("\t", " ").strip() + "\n" for line in lines) if separator == BLANKS else lines


def _find_header(path: str, head: Sequence[str], model: Model, is_netica: bool) -> _Header:
    """The separator and the header are those under which the most columns name variables."""
    if not "".join(head).strip():
        raise QueryError(f"{path}: the file is empty")
    names = VariableNames(model.names)
    found = [header for separator in SEPARATORS if (header := _header(head, separator, names, model))]
    best, spaced = max(found, key=lambda header: header.rank, default=None), _header(head, BLANKS, names, model)
    if spaced and len(spaced.cells) > 1 and _is_spaced(head, spaced, best, is_netica):
        return spaced
    if best is None:
        first = [next((row for row in _rows(head, separator) if any(row)), []) for separator in SEPARATORS]
        raise no_variable_among(model, max(first, key=len), f"{path}: ")
    return best


def _is_spaced(head: Sequence[str], spaced: _Header, rival: _Header | None, is_netica: bool) -> bool:
    """Whether blanks separate the cells. Tabs do so one at a time, unless they only line the columns up."""

    def is_even(header: _Header) -> bool:
        """Whether each row has as many cells as the header."""
        rows = islice(_rows(head, header.separator), header.row + 1, None)
        return all(len(row) == len(header.cells) for row in rows if "".join(row).strip())

    if rival is None:
        return len(spaced.variables) > 1 or is_netica or is_even(spaced)
    if rival.separator == "\t" and len(spaced.variables) == len(rival.variables):
        # Both name the same variables, so the rows decide. Where they do not, Netica's rule is blanks.
        fits_blanks, fits_tabs = is_even(spaced), is_even(rival)
        return is_netica if fits_blanks == fits_tabs else fits_blanks
    return len(spaced.variables) > len(rival.variables) and is_even(spaced)


def _rows(head: Sequence[str], separator: str, padded: bool = True) -> Iterator[list[str]]:
    try:
        yield from csv.reader(_prepared(head, separator), delimiter=separator, skipinitialspace=padded)
    except csv.Error:
        return


def _header(head: Sequence[str], separator: str, names: VariableNames, model: Model) -> _Header | None:
    """The first row that names a variable, unless that is a title which happens to."""
    best: _Header | None = None
    for number, cells in enumerate(_rows(head, separator)):
        if best and _holds_a_state(cells, best, model):
            break
        variables = {at: found[0] for at, cell in enumerate(cells) if cell and (found := names.near(cell))}
        row = _Header(variables, cells, number, separator)
        if variables and (best is None or _outranks(row, best)):
            best = row
    return best


def _holds_a_state(cells: Sequence[str], header: _Header, model: Model) -> bool:
    below = ((variable, cells[at]) for at, variable in header.variables.items() if at < len(cells))
    return any(isinstance(states_of(model, variable).read(cell), int) for variable, cell in below if cell)


def _outranks(row: _Header, above: _Header) -> bool:
    (variables, filled), (variables_above, filled_above) = row.rank, above.rank
    if filled_above == 1 and 0 in above.variables:
        return filled > 1
    return variables > variables_above and filled >= filled_above
