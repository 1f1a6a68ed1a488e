"""CSV as people save it: finding the separator and the header, and reading the rows below."""

from __future__ import annotations

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple

from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import states_of
from bucketwise.formats.cases.columns import VariableNames, no_variable_among
from bucketwise.formats.source import split_suffix
from bucketwise.models.base import Model

SEPARATORS = ",;\t|"
BLANKS = " "  # as a separator, any run of spaces and tabs
NETICA_MARK, NETICA_COMMENT = "~->[CASE-1]->~", "//"
HEAD_LINES, HEAD_CHARACTERS = 100, 1 << 22  # the header is among these
PART_CHARACTERS = 1 << 22


class TextCases:
    """The cases in some lines. The counts grow as they are read."""

    def __init__(self, path: str, lines: Iterator[str], model: Model, close: Callable[[], None]) -> None:
        self.close = close
        head = _head(lines)
        self.has_byte_order_mark = bool(head) and head[0].startswith("\ufeff")
        head[:1] = [line.lstrip("\ufeff") for line in head[:1]]
        self.line_end = next((line[len(line.rstrip("\r\n")) :] for line in head), "") or "\r\n"
        self.is_netica = split_suffix(path)[1] == ".cas" or any(NETICA_MARK in line for line in head[:3])
        if self.is_netica:
            head, lines = list(map(_uncommented, head)), map(_uncommented, lines)
        found = _find_header(path, head, model, self.is_netica)
        self.path, self.header, self.separator = path, found.cells, found.separator
        # Spaces before a cell are its own, unless the header shows that they are padding.
        self.padded = found.separator == BLANKS or found.cells not in _rows(head, found.separator, padded=False)
        self.line = 1  # where the current row starts
        self.rows = self._read(_prepared(chain(head, lines), self.separator))
        above = list(islice(self.rows, found.row + 1))[:-1]
        self.lines_above = len(above)
        self.title_lines = sum(bool("".join(row).strip()) for row in above)
        self.empty_rows = self.empty_steps = self.short_rows = 0
        self.decimal_commas = self.separator == ";"  # as spreadsheets choose it
        self._lines: list[int] = []
        # If they are to be written back, the empty rows: how many cases come before each, and its cells.
        self.skipped: deque[tuple[int, list[str]]] | None = None

    def place(self, row: int) -> str:
        """Where a row of the latest part is, for a message."""
        return f"{self.path}:{self._lines[row]}"

    def parts(self, cells: int, added_columns: int, steps: bool = False) -> Iterator[Sequence[tuple[str, ...]]]:
        """Rows of about so many `cells` at a time, by column. There is always at least one part.

        Where rows are `steps` in time, one of empty cells is a step without observations.
        """
        width, held, characters, first, taken = len(self.header), [], 0, True, 0
        most_rows = 1 + cells // (width + added_columns)
        for row in self._with_blank_steps() if steps and width == 1 else self.rows:
            size = len("".join(row).strip())
            if not size and steps and len(row) >= width:
                self.empty_steps += 1
            elif not size:
                self._skip(taken, row)
                continue
            taken += 1
            held.append(row if len(row) == width else self._fitted(row))
            self._lines.append(self.line)
            characters += size
            if len(held) == most_rows or characters > PART_CHARACTERS:
                part, held, characters, first = list(zip(*held, strict=True)), [], 0, False
                yield part
                self._lines = []
        if held or first:
            yield list(zip(*held, strict=True)) or [()] * width

    def _skip(self, taken: int, row: list[str]) -> None:
        self.empty_rows += 1
        if self.skipped is not None:
            self.skipped.append((taken, row))

    def _with_blank_steps(self) -> Iterator[list[str]]:
        """In a file of one column, an empty cell is a blank line. Those at the end are only the end of the file."""
        blank = 0
        for row in self.rows:
            if row:
                yield from repeat([""], blank)
                yield row
            blank = 0 if row else blank + 1
        yield from repeat([], blank)

    def _read(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """A space may follow a closing quotation mark, but one that is left open must not swallow other rows."""
        current: list[str] = []

        def noted() -> Iterator[str]:
            for line in lines:
                current.append(line)
                yield line
            current.append("")

        try:
            for row in csv.reader(noted(), delimiter=self.separator, skipinitialspace=self.padded):
                if len(current) > 1:
                    next(csv.reader(current, delimiter=self.separator, skipinitialspace=self.padded, strict=True))
                yield row
                self.line += len(current)
                current.clear()
        except csv.Error as error:
            raise self._error(f"{error}. Check the quotation marks of this row.") from None

    def _fitted(self, row: list[str]) -> list[str]:
        width = len(self.header)
        if self.separator == BLANKS:
            raise self._error(
                f"this row has {len(row)} cells and the header has {width}. Where blanks separate the cells, write * "
                "for a gap, and put quotation marks around a cell that holds a blank."
            )
        if "".join(row[width:]).strip():
            raise self._error(
                f"this row has {len(row)} cells and the header has {width}. Name every column, "
                "and put quotation marks around a cell that holds the separator."
            )
        self.short_rows += len(row) < width
        return row[:width] + [""] * (width - len(row))

    def _error(self, message: str) -> QueryError:
        return QueryError(f"{self.path}:{self.line}: {message}")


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
