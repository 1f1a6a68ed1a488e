"""What a question about every row of a table of cases would cost."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.variables import Names
from bucketwise.engine.execution.batches import forecast_cases
from bucketwise.engine.options import Options, default_settings
from bucketwise.engine.planning.batches import Cases
from bucketwise.engine.planning.forecast import Forecast, in_turn, overflow
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import GAP, CaseReader
from bucketwise.models.evidence import Evidence
from bucketwise.queries.learning.imputing import Imputer
from bucketwise.queries.learning.tables import opened, parts_of
from bucketwise.queries.rows import require_rows_model
from bucketwise.queries.scoring import Scorer

ASSUMED_ROWS = 1000


def rows_forecast(
    model: Any, command: str, cases: Any, targets: Names | None, evidence: Evidence, options: Options
) -> Forecast:
    """The cost of `score` or `impute` on a table or a file, without reading and writing it.

    Without `cases`, that of 1,000 rows with a column for each variable but the targets, half of whose cells are gaps.
    For a diagram, the policies are not counted.
    """
    require_rows_model(model)
    if command == "impute" and targets is not None:
        raise QueryError("impute takes no query variables")
    with ExitStack() as stack:
        asked = model.indices(() if targets is None else targets)
        if cases is None:
            header = [name for number, name in enumerate(model.names) if number not in asked] or model.names
            reader = CaseReader(model, header)
            parts = _assumed(reader)
        else:
            table = stack.enter_context(opened(cases, model))
            reader = CaseReader(model, header := table.header, (), table.decimal_commas, asked)
            parts = (reader.read(part)[0] for part, _ in parts_of(table, reader, [*reader.used], default_settings()))
        if command == "impute":
            query = Imputer(model, reader, evidence, options).query
        else:
            query = Scorer(model, header, reader, targets, evidence, False, options).query
        readable = (Cases(reader.variables, states[:, states.min(axis=0) >= GAP]) for states in parts)
        costs = [forecast_cases(query.plain.problem, each, query.settings) for each in readable]
    total = in_turn(costs, query.settings)
    fits = total.fits or (options.get("time_limit") is None and overflow(total, query.settings) <= 1)
    return replace(total, slices=max(cost.slices for cost in costs), fits=fits)


def _assumed(reader: CaseReader) -> Iterator[Table]:
    sizes = np.array([states.variable.size for states in reader.readers])
    random, shape = np.random.default_rng(0), (len(sizes), ASSUMED_ROWS)
    yield np.where(random.random(shape) < 0.5, GAP, random.integers(sizes[:, None], size=shape))
