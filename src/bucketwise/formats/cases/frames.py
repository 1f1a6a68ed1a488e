"""Columns in and out of pandas, Polars and Arrow tables."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.tabular import Coded
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.errors import QueryError, import_extra
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.columns import coded
from bucketwise.threads import Pool

# What the CSV readers of pandas and Arrow turn into missing values unless they are told not to.
READ_AS_MISSING = frozenset(["None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#N/A", "#NA"])
LIBRARIES = ("pandas", "polars", "pyarrow")
LEAST_THREADED_ROWS = 20_000


class FrameCases:
    """A table of any of the three libraries. The named levels of a pandas index count as its last columns."""

    decimal_commas = False

    def __init__(self, table: object) -> None:
        pa: Any = sys.modules.get("pyarrow")
        self.is_batch = pa is not None and isinstance(table, pa.RecordBatch)
        self.given = _from_native(pa.table(table) if self.is_batch else table)
        self.frame = self.given.collect() if hasattr(self.given, "collect") else self.given
        self.columns: list[Any] = self.frame.columns
        self.index = self.frame.to_native().index if self.frame.implementation.is_pandas_like() else None
        names = [] if self.index is None else self.index.names
        self.levels = [at for at, name in enumerate(names) if name is not None and name not in self.columns]
        self.header = [*self.columns, *(names[level] for level in self.levels)]

    def place(self, row: int) -> str:
        return f"row {row:,} (counting from 0)"

    @cached_property
    def _series(self) -> list[Any]:
        return list(self.frame.iter_columns())

    def series(self, at: int) -> Any:
        import narwhals as nw

        if at < len(self.columns):
            return self._series[at]
        assert self.index is not None
        return nw.from_native(
            self.index.get_level_values(self.levels[at - len(self.columns)]).to_series(), series_only=True
        )

    def coded(self, reader: CaseReader, threads: int, positions: Sequence[int] = ()) -> list[Coded]:
        """The columns that the reader uses. `positions` may list those and then others."""
        used = [self.series(at) for at in positions or reader.used]
        with Pool(threads) as pool:
            columns = list((pool.map if len(self.frame) >= LEAST_THREADED_ROWS else map)(coded_series, used))
        for series, states, column in zip(used, reader.readers, columns, strict=False):
            _refuse_lost_labels(series, states.variable, column)
        return columns

    def with_added(self, dropped: Sequence[int], added: Mapping[str, Table | Coded]) -> Any:
        """A table of the given kind, without some columns and with others at its end."""
        library = self.frame.implementation
        module, columns = (
            library.to_native_namespace(),
            {name: native_column(each, library) for name, each in added.items()},
        )
        table = (self.frame.drop([self.header[at] for at in dropped]) if dropped else self.frame).to_native()
        if library.is_polars():
            return self._returned(table.with_columns(**columns))
        if library.is_pyarrow():
            for name, column in columns.items():
                table = table.append_column(name, column)
            return self._returned(table)
        # Adding the columns one by one would copy each.
        new = module.DataFrame(columns, table.index, copy=False)
        new.columns.name = table.columns.name
        return module.concat([table, new], axis=1).__finalize__(table)

    def with_replaced(self, columns: Mapping[int, Any]) -> Any:
        """A table of the given kind, with columns of its own library at some positions."""
        table, library = self.frame.to_native(), self.frame.implementation
        if library.is_polars():
            return self._returned(table.with_columns([column.alias(self.header[at]) for at, column in columns.items()]))
        if library.is_pyarrow():
            for at, column in columns.items():
                table = table.set_column(at, table.field(at).with_type(column.type), column)
            return self._returned(table)
        width, pd = len(self.columns), library.to_native_namespace()
        own = {at: columns[at] if at in columns else self.series(at).to_native().copy() for at in range(width)}
        own = {at: each.set_axis(table.index) if hasattr(each, "index") else each for at, each in own.items()}
        table = pd.DataFrame(own, table.index, copy=False).set_axis(table.columns, axis=1).__finalize__(table)
        levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
        for at in range(width, len(self.header)):
            levels[self.levels[at - width]] = pd.Index(columns.get(at, levels[self.levels[at - width]]))
        if max(columns, default=0) >= width:
            table = table.set_index(levels).rename_axis(table.index.names)
        return table

    def _returned(self, table: Any) -> Any:
        if self.is_batch:
            columns = [column.combine_chunks() for column in table.columns]
            return sys.modules["pyarrow"].RecordBatch.from_arrays(columns, schema=table.schema)
        return table if self.frame is self.given else table.lazy()


def frame_library(name: str) -> tuple[Any, Any]:
    """Narwhals, and its name for the library."""
    if name not in LIBRARIES:
        raise QueryError(f"a data frame is one of {listing(LIBRARIES, 'or')}, not {name!r}")
    nw, _ = (import_extra(each, f"a data frame needs Narwhals and {name}", "frames") for each in ("narwhals", name))
    return nw, nw.Implementation.from_backend(name)


def _from_native(table: object) -> Any:
    """A Narwhals frame, which may be lazy."""
    nw = import_extra("narwhals", "a data frame of cases needs narwhals", "frames")
    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise QueryError(f"the table has two columns of one name. {error}") from None
    if not isinstance(frame, nw.DataFrame) and not (
        isinstance(frame, nw.LazyFrame) and frame.implementation.is_polars()
    ):
        advice = "; pass its to_frame()" if hasattr(table, "to_frame") else ""
        raise QueryError(f"the cases must be a pandas, Polars or Arrow table, not {type(table).__name__}{advice}")
    return frame


def coded_series(series: Any) -> Coded:
    """Narwhals has no dictionary encoding, and each library's own is several times as fast as a join."""
    native, library = series.to_native(), series.implementation
    try:
        if library.is_polars():
            return coded_polars(native)
        return coded_arrow(native) if library.is_pyarrow() else coded_pandas(native)
    except (TypeError, NotImplementedError):
        raise not_labels(series.name, series.dtype) from None


def not_labels(name: object, kind: object) -> QueryError:
    return QueryError(f"the column {name!r} holds values that cannot be labels; its type is {kind}")


def dense(column: Any) -> Any:
    return column.sparse.to_dense() if hasattr(column.dtype, "fill_value") else column


def decoded(column: Any) -> Any:
    """An Arrow column without a dictionary. Arrow cannot take values from the string views that Polars puts in one."""
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column
    kind = pa.large_string() if pa.types.is_string_view(column.type.value_type) else column.type.value_type
    return pa.chunked_array([chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks], kind)


def coded_pandas(column: Any) -> Coded:
    column = dense(column)
    is_coded = hasattr(column.dtype, "categories") and len(column.dtype.categories) <= max(len(column), 1000)
    codes, values = (column.array.codes, column.dtype.categories) if is_coded else column.factorize()
    if column.dtype == object and not all(isinstance(value, str) for value in values):
        # True and 1 are one key to pandas, but two labels.
        typed = coded(
            [(type(cell), cell) if code >= 0 else (None, None) for cell, code in zip(column, codes, strict=True)]
        )
        return Coded([cell for _, cell in typed.values], typed.codes)
    # A narrow float prints as it was typed only in its own type.
    return Coded(values.to_numpy() if values.dtype.kind == "f" else values.tolist(), codes)


def coded_polars(column: Any) -> Coded:
    import polars as pl

    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise TypeError
    values = column.unique().drop_nulls()
    if column.dtype == pl.String:
        codes = column.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
    elif len(values):
        codes = column.to_physical().replace_strict(values.to_physical(), pl.Series(range(len(values))), default=-1)
    else:
        return Coded([], np.full(len(column), -1))
    return Coded(values.to_numpy() if column.dtype.is_float() else values.to_list(), codes.to_numpy())


def coded_arrow(column: Any) -> Coded:
    import pyarrow as pa

    if column.null_count == len(column):
        return Coded([], np.full(len(column), -1))
    encoded = decoded(column).dictionary_encode().combine_chunks()
    values = encoded.dictionary
    cells = values.to_numpy() if pa.types.is_floating(values.type) else values.to_pylist()
    return Coded(cells, encoded.indices.fill_null(-1).to_numpy())


def _refuse_lost_labels(series: Any, variable: Variable, column: Coded) -> None:
    """Nothing tells a gap from a label that a CSV reader has taken for one, unless the label occurs too."""
    library, native = series.implementation, series.to_native()
    lost = sorted(READ_AS_MISSING.intersection(variable.states) - ({"None", "<NA>"} if library.is_pyarrow() else set()))
    if not lost or column.codes.min(initial=0) >= 0 or READ_AS_MISSING.intersection(column.values):
        return
    if library.is_polars() or (library.is_pyarrow() and "string" in str(native.type)):
        return
    if library.is_pandas_like():
        native = dense(native)
        # The reader makes NaN and never None, and no category of what it drops.
        if native.dtype == object and all(cell is None for cell in native[native.isna()]):
            return
        if READ_AS_MISSING.intersection(getattr(native.dtype, "categories", ())):
            return
    raise QueryError(
        f"{variable.name} has the state {lost[0]!r}, which CSV readers turn into a missing value, and its column has "
        "missing values but never that state. To keep the label, read the file with pandas.read_csv(..., "
        'keep_default_na=False). If these cells are gaps, make them empty text, as with .fillna("").'
    )


def native_column(column: Table | Coded, library: Any) -> Any:
    if library.is_pyarrow():
        return arrow_column(column)
    module = library.to_native_namespace()
    if library.is_polars():
        if isinstance(column, Coded):
            return module.Series([*column.values, None], dtype=module.String).gather(column.codes)
        return module.Series(column, nan_to_null=True)
    if isinstance(column, Coded):
        return module.Series(["", *column.values]).array[1:].take(column.codes, allow_fill=True)
    return column


def arrow_column(column: Table | Coded) -> Any:
    """Numbers, with NaN as null, or text."""
    import pyarrow as pa

    if isinstance(column, Coded):
        return pa.chunked_array(
            [pa.array(column.values, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))]
        )
    return pa.chunked_array([pa.array(column, mask=np.isnan(column))])
