"""Writing states into the gaps of a column.

A column keeps its type if every state has a value of that type that reads back as the state. Otherwise it takes the
labels: pandas holds them beside its old values, and in Polars and Arrow the column becomes text.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import folded
from bucketwise.algebra.quantities import as_number
from bucketwise.algebra.tabular import Coded
from bucketwise.algebra.variables import Variable
from bucketwise.formats.cases.cells import States
from bucketwise.formats.cases.frames import coded_arrow, coded_pandas, coded_polars, decoded, dense
from bucketwise.formats.spreadsheets import guarded


def filled(series: Any, cells: Coded, variable: Variable, fills: Table) -> Any:
    """A Narwhals series as a column of its own library, with the state `fills[row]` wherever that is not negative."""
    library, kind = series.implementation, getattr(series.to_native(), "dtype", None)
    if (
        library.is_pandas_like()
        and len(getattr(kind, "categories", ())) == len(cells.values)
        and set(variable.states) <= set(cells.values)
    ):
        # The codes of a pandas categorical that has all the states need no other change.
        codes = np.where(fills >= 0, np.array([*map([*cells.values].index, variable.states)]).take(fills), cells.codes)
        return import_module("pandas").Categorical.from_codes(codes, dtype=kind, validate=False)
    if library.is_pandas_like() and type(kind).__name__ == "StringDtype":
        texts, codes = filled_texts(cells, variable, fills)  # a column of strings holds any label
        return import_module("pandas").array(texts, dtype=kind).take(codes, allow_fill=True)
    fill = _filled_polars if library.is_polars() else filled_arrow if library.is_pyarrow() else _filled_pandas
    return fill(series.to_native(), variable, fills)


def filled_texts(column: Coded, variable: Variable, fills: Table, guard: bool = False) -> Coded:
    labels = [*map(guarded, variable.states)] if guard else variable.states
    return Coded(
        [*column.values, *labels], np.where(fills >= 0, fills.astype(np.intc) + len(column.values), column.codes)
    )


def filled_arrow(column: Any, variable: Variable, fills: Table) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    encoded = pa.types.is_dictionary(column.type)
    column = decoded(column)
    kind = column.type
    cells = _typed(variable, lambda values: pa.chunked_array([pa.array(values, kind)]), coded_arrow)
    if cells is None or pa.types.is_string_view(kind):
        if pa.types.is_floating(kind):
            column = pc.if_else(pc.is_nan(column), None, column)
        kind = pa.string() if cells is None else kind
        cells, column = pa.array(variable.states, pa.large_string()), column.cast(pa.large_string())
    column = pc.if_else(pa.array(fills >= 0), cells.take(np.maximum(fills, 0)), column).cast(kind)
    return column.dictionary_encode() if encoded else column


def _filled_polars(column: Any, variable: Variable, fills: Table) -> Any:
    import polars as pl

    cells = _typed(variable, lambda values: pl.Series(values, dtype=column.dtype), coded_polars)
    if cells is None:
        column = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
        cells = pl.Series(variable.states)
    return pl.select(
        pl.when(pl.Series(fills >= 0)).then(cells.gather(np.maximum(fills, 0))).otherwise(column)
    ).to_series()


def _filled_pandas(column: Any, variable: Variable, fills: Table) -> Any:
    pd = import_module("pandas")
    column = dense(column)
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    kind = column.cat.categories.dtype if categorical else column.dropna().infer_objects().dtype
    cells = _typed(variable, lambda values: pd.Series(values, dtype=kind), coded_pandas)
    if cells is None:
        cells = pd.Series(variable.states, dtype=object)
    rows = np.flatnonzero(fills >= 0)
    values = cells.take(fills[rows])
    if categorical:
        column = column.cat.add_categories(values[~values.isin(column.cat.categories)].unique())
    else:
        column = column.astype(column.dtype if cells.dtype == kind else object)
    column = column.copy()
    column.iloc[rows] = values.to_numpy()
    return column


def _typed(variable: Variable, make: Callable[[list[Any]], Any], code: Callable[[Any], Coded]) -> Any:
    """A column of some type with a cell for each state, or None if the type cannot hold them all."""
    for values in _spellings(variable):
        # Each library has its own errors for a value that does not fit a type.
        with suppress(Exception), warnings.catch_warnings(action="error"):
            distinct, codes = code(cells := make(values))
            if States(variable).read_all(distinct)[0][codes].tolist() == list(range(variable.size)):
                return cells
    return None


def _spellings(variable: Variable) -> Iterator[list[Any]]:
    labels = variable.states
    yield list(labels)
    yield [label.encode(errors="replace") for label in labels]
    yield [folded(label) == "true" for label in labels]
    spelled = [number for label in labels if (number := as_number(label)) is not None]
    for numbers in (spelled, variable.values or ()):
        if len(numbers) == len(labels) and np.isfinite(floats := [*map(float, numbers)]).all():
            yield from ([*map(int, numbers)], floats, list(numbers))
    with suppress(ValueError):
        moments = [*map(datetime.fromisoformat, labels)]
        yield from (moments, [moment.date() for moment in moments])
