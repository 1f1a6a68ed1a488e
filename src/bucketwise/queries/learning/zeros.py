"""Telling the user which zero of a starting model makes cases impossible."""

from __future__ import annotations

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.errors import ImpossibleEvidence
from bucketwise.models.chains import NoisyMax
from bucketwise.models.estimation import can_be_fitted, parameter_counts, parameters
from bucketwise.models.validation import first, states_text
from bucketwise.queries.learning.expectation import Expected, Independent, Sequential
from bucketwise.queries.learning.priors import without_zeros

# With this in place of each zero, an impossible case counts towards the zeros that it needs, and others count next to
# nothing there.
TRACE = 1e-12


def impossible_rows(sample: Independent | Sequential, tables: dict[int, Factor], found: Expected) -> ImpossibleEvidence:
    """Names the entry of zero that the impossible rows need most."""
    own = {n: tables.get(n, t) for n, t in enumerate(sample.tables) if sample.scopes[n][-1] in sample.relevant}
    traced = {number: without_zeros(table, TRACE) for number, table in own.items() if can_be_fitted(table)}
    most, entry, is_fitted = TRACE**0.5 * min(found.weight or 1, 1), "the evidence or a deterministic rule", False
    for number, counts in sample.expected(traced).counts.items():
        *parents, child = (table := own[number]).variables
        for values, needs in zip(parameters(table), parameter_counts(traced[number], counts), strict=True):
            if (needed := np.where(values == 0, needs, 0)).max() > most:
                *row, state = first(needed == needed.max())
                most, is_fitted = needed.max(), number in tables
                entry = f"a zero in the noisy table of {child.name}"
                if not isinstance(table, NoisyMax):
                    given = f" | {states_text(parents, row)}" if parents else ""
                    entry = f"P({child.name}={child.states[state]}{given}) = 0"
    rows = "every row is" if not found.weight else f"{found.impossible:,} of {sample.rows:,} rows are"
    free = "to fit such entries too" if is_fitted else "to fit the zeros of tables that are not fixed"
    return ImpossibleEvidence(
        f"{rows} impossible under the starting model, because of {entry}. Give zeros='free' (--zeros free) {free}, "
        "or zeros='keep' to leave such rows out"
    )
