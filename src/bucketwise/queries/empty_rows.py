"""All-zero rows of conditional tables, which are allowed only where they cannot be reached."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.engine.options import Settings
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.errors import ModelError
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.networks import Network
from bucketwise.models.validation import first, row_text
from bucketwise.solvers.solve import solve

if TYPE_CHECKING:
    from bucketwise.models.diagrams import InfluenceDiagram

_Filled = tuple[FactorGraph | None, dict[int, Table]]


def check_empty_rows(model: Network | InfluenceDiagram, problem: Problem, settings: Settings) -> None:
    """An all-zero row says that its parents' states cannot occur. It is an error if the evidence allows them."""
    filled, empty = filled_rows(problem.model)
    if filled is None:
        return
    tables = tuple(table for table in without_barren(problem)[0] if table in empty)
    if not tables:
        return
    # With the rows filled in, the value depends on one exactly if its parents' states can occur.
    children = tuple(problem.model.children[table] for table in tables)
    question = Question(marginals=children, derivatives=tables)
    outcome = solve(problem._replace(model=filled, question=question), replace(settings, order=None))
    end = 0
    for table in tables:
        start, end = end, end + filled.tables[table].size
        reached = empty[table] & outcome.derivatives.values[start:end].reshape(filled.tables[table].shape).any(axis=-1)
        if reached.any():
            variables = model.factors[table].variables
            meaning = ", which says that these states of the parents cannot occur, but they can" * (len(variables) > 1)
            raise ModelError(
                f"{row_text(variables, first(reached))} is all zeros{meaning}; give the row its probabilities, "
                "or fit the model to cases",
                variable=variables[-1].name,
                row=first(reached),
            )


def filled_rows(model: FactorGraph) -> _Filled:
    """The model with its empty rows made uniform, if it has any, and which rows of which tables those are."""
    found: _Filled = model.memo.get("empty rows") or model.memo.setdefault("empty rows", _filled(model))
    return found


def _filled(model: FactorGraph) -> _Filled:
    numbers = [table for table in model.sources.with_empty_rows() if table in model.children]
    empty = {table: np.asarray(~model.tables[table].any(axis=-1)) for table in numbers}
    tables = {n: np.where(rows[..., None], 1 / model.tables[n].shape[-1], model.tables[n]) for n, rows in empty.items()}
    return model.with_tables(tables) if empty else None, empty
