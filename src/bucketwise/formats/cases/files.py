"""CSV and Parquet files of cases, read and written a part at a time."""

from __future__ import annotations

import io
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from math import isfinite
from typing import IO, Any, TypeAlias

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing, told_apart, unused
from bucketwise.algebra.tabular import Coded
from bucketwise.errors import QueryError, import_extra
from bucketwise.formats.atomic import replacing, write_files
from bucketwise.formats.cases.columns import joined
from bucketwise.formats.cases.frames import arrow_column, coded_arrow, decoded, frame_library, native_column, not_labels
from bucketwise.formats.cases.text import TextCases
from bucketwise.formats.source import compression, split_suffix, through_compression, unpacking_errors
from bucketwise.formats.spreadsheets import LINE_END, column_cells, csv_lines, guarded, quoted_cells
from bucketwise.models.base import Model

STANDARD = "-"
PARQUET = (".parquet", ".pq")
WRITTEN_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MOST_LINE_CHARACTERS = 1 << 24
PARQUET_CELLS = 2  # take as much memory as one cell of text
ENCODING_ADVICE = "Save it as CSV UTF-8, or give --encoding, such as cp1252 or utf-16."

Added = Mapping[str, Table | Coded]
# Some rows, by column: `Coded` text from CSV, or Arrow arrays from Parquet.
Part = Sequence[Any]


@dataclass
class ParquetCases:
    path: str
    file: Any
    schema: Any
    close: Callable[[], None]
    rows_before: int = 0  # the latest part
    title_lines = empty_rows = empty_steps = short_rows = 0
    decimal_commas = False

    @property
    def header(self) -> list[str]:
        return list(self.schema.names)

    def place(self, row: int) -> str:
        """Where a row of the latest part is, for a message."""
        return f"{self.path}: row {self.rows_before + row + 1:,}"

    def parts(self, cells: int, added_columns: int, steps: bool = False) -> Iterator[Part]:
        import pyarrow as pa

        rows, self.rows_before = 1 + PARQUET_CELLS * cells // (len(self.schema) + 2 * added_columns), 0
        with _reading(self.path, pa.ArrowException):
            # One reader of many row groups holds on to those that it has passed.
            for group in range(self.file.num_row_groups):
                for batch in self.file.iter_batches(rows, [group], use_threads=False):
                    yield pa.table(batch).columns
                    self.rows_before += len(batch)
        if not self.file.metadata.num_rows:
            yield self.schema.empty_table().columns


CaseFile: TypeAlias = TextCases | ParquetCases


def coded_columns(cases: CaseFile, part: Part, positions: Iterable[int]) -> list[Coded]:
    header = cases.header
    return [_coded(part[at], header[at]) for at in positions]


def _coded(column: Any, name: str) -> Coded:
    try:
        return column if isinstance(column, Coded) else coded_arrow(column)
    except NotImplementedError:
        raise not_labels(name, column.type) from None


@contextmanager
def open_cases(path: str, model: Model, encoding: str | None = None) -> Iterator[CaseFile]:
    """Parquet or CSV, by the suffix. "-" is standard input."""
    suffix = split_suffix(path)[1]
    if suffix in WORKBOOKS:
        raise QueryError(f"{path}: workbooks are not read; save the sheet as CSV")
    if suffix in PARQUET:
        pa, parquet = _arrow()
        with _reading(path, pa.ArrowException):
            stream = open(path, "rb")  # noqa: SIM115
        with stream:
            with _reading(path, pa.ArrowException):
                file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            yield ParquetCases(path, file, file.schema_arrow, stream.close)
        return
    with ExitStack() as opened:
        with _reading(path, LookupError):
            binary = opened.enter_context(open(sys.stdin.fileno() if path == STANDARD else path, "rb"))
            unpacked = through_compression(binary, path, "rb")
            text = opened.enter_context(io.TextIOWrapper(unpacked, encoding or "utf-8", newline=""))
        yield TextCases(path, partial(_read, path, text), model, opened.close)


@contextmanager
def _reading(path: str, *more: type[Exception]) -> Iterator[None]:
    failures: tuple[type[Exception], ...] = (*unpacking_errors(), *more)
    try:
        yield
    except UnicodeError as error:
        raise QueryError(f"{path}: this is not {getattr(error, 'encoding', 'valid')} text. {ENCODING_ADVICE}") from None
    except failures as error:
        raise QueryError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _read(path: str, file: IO[str], size: int) -> str:
    """So many characters, and the rest of their last line."""
    with _reading(path):
        text, line = file.read(size), file.readline(MOST_LINE_CHARACTERS)
    if len(line) + len(last := text[text.rfind("\n") + 1 :]) - 1 - last.rfind("\r") >= MOST_LINE_CHARACTERS:
        raise QueryError(f"{path}: a line has {MOST_LINE_CHARACTERS:,} characters or more, which is the limit")
    if "\0" in (text := text + line):
        raise QueryError(f"{path}: the file holds a NUL character, which text does not. {ENCODING_ADVICE}")
    return text


def row_count(part: Part) -> int:
    return len(part[0].codes if isinstance(part[0], Coded) else part[0])


def check_writable(path: str) -> None:
    suffix = split_suffix(path)[1]
    if suffix in PARQUET and not compression(path):
        _arrow()
    elif suffix not in WRITTEN_SEPARATORS:
        raise QueryError(
            f"cannot write {path}: the name must end in {listing(['.csv', '.tsv', '.csv.gz', '.parquet'], 'or')}"
        )


def lost_in_place(cases: CaseFile) -> str | None:
    """What writing the cases over their own file would lose."""
    if isinstance(cases, ParquetCases):
        return "two columns of one name" if len(set(cases.header)) < len(cases.header) else None
    if cases.title_lines:
        return "text above its header"
    return "a layout of blanks or comments" if cases.padded or cases.is_netica else None


def write_cases(
    path: str, cases: CaseFile, kept: Sequence[int], parts: Iterable[tuple[Part, Added]], in_place: str | None = None
) -> int:
    """Write the `kept` columns of each part and those added to it. A file is replaced whole or not at all.

    Where it is the input, `in_place` is its encoding. It then keeps its form, its empty rows and its cells as they are.

    Returns how many cells gained an apostrophe, so that a spreadsheet does not run them.
    """
    suffix, parts = split_suffix(path)[1], _then_closed(parts, cases)
    if suffix in PARQUET:
        _write_parquet(path, cases, kept, parts)
        return 0
    text = _Csv(WRITTEN_SEPARATORS[suffix])
    if in_place and isinstance(cases, TextCases):
        cases.skipped = deque()
        text = _Csv(cases.separator, cases)
    pieces = text.pieces([cases.header[at] for at in kept], kept, parts)
    if path != STANDARD:
        write_files({path: pieces}, in_place or "utf-8")
        return text.apostrophes
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.writelines(pieces)
    return text.apostrophes


def _then_closed(parts: Iterable[tuple[Part, Added]], cases: CaseFile) -> Iterator[tuple[Part, Added]]:
    """The output may replace the input, which Windows refuses while that is open."""
    yield from parts
    cases.close()


@dataclass
class _Csv:
    separator: str
    replaced: TextCases | None = None  # the input, if the output takes its place
    apostrophes: int = 0  # how many cells have gained one

    def pieces(self, names: list[str], kept: Sequence[int], parts: Iterable[tuple[Part, Added]]) -> Iterator[str]:
        own, done = self.replaced, 0
        for number, (part, added) in enumerate(parts):
            if number == 0:
                yield "\ufeff" * own.has_byte_order_mark + own.line_end * own.lines_above if own else ""
                yield self._line([*self._passed(_each(names)).values, *self._guarded(_each([*added])).values])
            columns = [*(self._passed(_texts(part[at])) for at in kept), *map(self._added, added.values())]
            start, rows = 0, row_count(part)
            while own and own.skipped and own.skipped[0][0] < done + rows:
                stop = own.skipped[0][0] - done
                yield self._lines([column.of(slice(start, stop)) for column in columns]) + self._skipped(
                    own, len(columns)
                )
                start = stop
            yield self._lines([column.of(slice(start, None)) for column in columns])
            done += rows
        while own and own.skipped:
            yield self._skipped(own, len(columns))

    def _skipped(self, own: TextCases, width: int) -> str:
        """The input's next empty row, with empty cells in the new columns."""
        assert own.skipped
        cells = own.skipped.popleft()[1]
        if len(cells) < len(own.header):
            return self.separator.join(cells) + own.line_end
        return self._line(quoted_cells(cells + [""] * (width - len(cells)), self.separator))

    def _line(self, cells: Iterable[str]) -> str:
        return self._lines([_each([cell]) for cell in cells])

    def _lines(self, columns: list[Coded]) -> str:
        return csv_lines(columns, self.separator, self.replaced.line_end if self.replaced else LINE_END)

    def _passed(self, column: Coded) -> Coded:
        return (
            Coded(quoted_cells([*column.values], self.separator), column.codes)
            if self.replaced
            else self._guarded(column)
        )

    def _guarded(self, column: Coded, texts: Sequence[str] | None = None) -> Coded:
        """`texts` take the place of the column's values."""
        cells = column_cells([*column.values] if texts is None else texts, self.separator)
        if "".join(cells).count("'") > "".join(column.values).count("'"):
            gains = [new.count("'") - old.count("'") for new, old in zip(cells, column.values, strict=True)]
            self.apostrophes += int(np.array([*gains, 0]).take(column.codes).sum())
        return Coded(cells, column.codes)

    def _added(self, column: Table | Coded) -> Coded:
        if isinstance(column, Coded):
            return self._guarded(column, [*map(guarded, column.values)])
        # A spreadsheet takes -inf for a formula.
        return _each([f"{number:.15g}" if isfinite(number) else "" for number in column.tolist()])


def _each(texts: Sequence[str]) -> Coded:
    return Coded(texts, np.arange(len(texts)))


def _texts(column: Any) -> Coded:
    if isinstance(column, Coded):
        return column
    import pyarrow as pa

    try:
        return coded_arrow(decoded(column).cast(pa.large_string()))
    except pa.ArrowException:
        return _each(["" if cell is None else str(cell) for cell in column.to_pylist()])


def _write_parquet(path: str, cases: CaseFile, kept: Sequence[int], parts: Iterable[tuple[Part, Added]]) -> None:
    pa, parquet = _arrow()

    def table(part: Part, added: Added) -> Any:
        columns: dict[str, Any] = {}
        for at in kept:
            column = part[at]
            if isinstance(column, Coded):
                column = arrow_column(Coded([cell or None for cell in column.values], column.codes))
            columns[unused(header[at], columns)] = column
        columns |= {name: arrow_column(column) for name, column in added.items()}
        fields = [pa.field(name, column.type) for name, column in columns.items()]
        if isinstance(cases, ParquetCases):
            own = map(cases.schema.field, kept)
            fields[: len(kept)] = [
                old.with_name(new.name).with_type(new.type) for old, new in zip(own, fields, strict=False)
            ]
        return pa.table([*columns.values()], schema=pa.schema(fields, metadata))

    header, metadata = cases.header, cases.schema.metadata if isinstance(cases, ParquetCases) else None
    tables = (table(part, added) for part, added in parts)
    each = next(tables)
    # Probabilities seldom repeat, so a dictionary of them costs time and memory for nothing.
    repeating = [field.name for at, field in enumerate(each.schema) if at < len(kept) or field.type != pa.float64()]
    with (
        replacing(path) as temporary,
        open(temporary, "wb") as file,
        parquet.ParquetWriter(file, each.schema, use_dictionary=repeating) as writer,
    ):
        writer.write_table(each)
        for each in tables:
            writer.write_table(each)


def _arrow() -> tuple[Any, Any]:
    need = "a Parquet file needs pyarrow"
    return import_extra("pyarrow", need, "parquet"), import_extra("pyarrow.parquet", need, "parquet")


def whole_frame(cases: CaseFile, cells: int, library: str) -> Any:
    """All rows as a data frame. The cells of a CSV file stay text."""
    names = told_apart(cases.header)
    nw, backend = frame_library(library)
    if isinstance(cases, ParquetCases):
        with _reading(cases.path, _arrow()[0].ArrowException):
            return nw.from_arrow(cases.file.read().rename_columns([*names]), backend=backend).to_native()
    columns = (native_column(joined(parts), backend) for parts in zip(*cases.parts(cells, 0), strict=True))
    return nw.from_dict(dict(zip(names, columns, strict=True)), backend=backend).to_native()
