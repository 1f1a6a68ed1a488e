"""A network from arcs alone, whose states and intervals come from a table of cases."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from bucketwise.algebra.factors import MAX_TABULATED, Factor, Table
from bucketwise.algebra.names import folded, listing, suggestion
from bucketwise.algebra.tabular import Coded
from bucketwise.algebra.variables import Name, Variable, name_of
from bucketwise.engine.options import default_settings
from bucketwise.errors import ModelError, QueryError, TooLarge
from bucketwise.formats.cases.cells import GAP_MARKS, CaseReader, cell_number
from bucketwise.formats.cases.weights import Weights
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.validation import topological
from bucketwise.queries.common import require_whole
from bucketwise.queries.learning.tables import opened, parts_of

Arcs: TypeAlias = Iterable[Sequence[Name] | Name]

BINS = 8


def parents_by(arcs: Arcs) -> dict[str, list[str]]:
    """The parents of each variable. The variables come in the order in which the arcs first name them."""
    if hasattr(arcs, "items"):
        raise ModelError("arcs are a list of pairs (parent, child), not a mapping")
    parents: dict[str, list[str]] = {}
    for arc in arcs:
        is_lone = isinstance(arc, str | Variable) or not isinstance(arc, Iterable)
        names = [name_of(end) for end in ([arc] if is_lone else arc)]  # type: ignore[arg-type, union-attr]
        if not is_lone and len(names) != 2:
            raise ModelError(f"an arc is a pair (parent, child), not {arc!r}")
        for name in names:
            parents.setdefault(name, [])
        if not is_lone and names[0] not in parents[names[1]]:
            parents[names[1]].append(names[0])
    if not parents:
        raise ModelError("give at least one arc, or the name of a column")
    topological(parents)
    return parents


def network_over(
    arcs: Arcs, cases: object, bins: int, weights: object, ignore: Sequence[str], known: Sequence[Variable] = ()
) -> BayesianNetwork:
    """A network with these arcs and uniform tables. States come from the cases, except for the `known` variables."""
    require_whole("bins", bins, 2)
    parents = parents_by(arcs)
    named = BayesianNetwork([Factor(Variable(name, ["\0"]), [1]) for name in parents])
    with opened(cases, named) as table:
        reader = CaseReader(named, table.header, ignore)
        for name in (name for number, name in enumerate(parents) if number not in reader.variables):
            columns = [str(each) for each in table.header]
            hint = suggestion(name, columns) or f" The columns are {listing(columns)}."
            raise QueryError(f"the arcs name {name}, which is no column of the cases.{hint}")
        weighing = Weights(table.header, weights, {*reader.used, *reader.ignored}, table.decimal_commas, True)
        positions = [*reader.used, *([] if weighing.position is None else [weighing.position])]
        cells = {named.names[number]: _Tally(Counter(), []) for number in reader.variables}
        for part, place in parts_of(table, reader, positions, default_settings()):
            heavy = None if weighing.position is None else weighing.read(part[-1], place)
            for tally, column in zip(cells.values(), part, strict=False):
                tally.add(column, heavy)
    variables = {variable.name: variable for variable in known}
    variables |= {
        name: _variable(name, cells[name], int(bins), table.decimal_commas) for name in parents if name not in variables
    }
    tables = []
    for name, own in parents.items():
        shape = [variable.size for variable in map(variables.__getitem__, (*own, name))]
        if math.prod(shape) > MAX_TABULATED:
            sizes = ", ".join(f"{each} has {variables[each].size:,} states" for each in (*own, name))
            raise TooLarge(f"the table of {name} would have over {MAX_TABULATED:,} entries: {sizes}")
        tables.append(Factor([variables[each] for each in (*own, name)], np.full(shape, 1 / shape[-1])))
    return BayesianNetwork(tables)


class _Tally(NamedTuple):
    """The weight of each value in a column."""

    texts: Counter[str]
    floats: list[tuple[Table, Table]]

    def add(self, column: Coded, weights: Table | None) -> None:
        values, totals = (
            column.values,
            np.bincount(column.codes.astype(np.intp) + 1, weights, len(column.values) + 1)[1:],
        )
        if isinstance(values, np.ndarray) and values.dtype == float:  # a narrow float goes by its text, as it was typed
            self.floats.append((values[~np.isnan(values)], totals[~np.isnan(values)]))
            return
        for value, total in zip(values, totals.tolist(), strict=True):
            text = value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
            if (text := text.strip()) and folded(text) not in GAP_MARKS:
                self.texts[text] += total


def _variable(name: str, tally: _Tally, bins: int, decimal_commas: bool) -> Variable:
    texts, numbers = tally.texts, [cell_number(text, decimal_commas) for text in tally.texts]
    if words := [text for text, number in zip(texts, numbers, strict=True) if number is None]:
        if len(texts) - len(words) > max(bins, len(words)):
            raise QueryError(
                f"the column {name} holds numbers, but also {listing(words)}; correct or empty those cells"
            )
        spellings = {folded(text): text for text, _ in reversed(texts.most_common())}
        return Variable(name, sorted(spellings.values(), key=folded))
    every, weights = map(np.concatenate, zip((np.array(numbers, float), [*texts.values()]), *tally.floats, strict=True))
    if not len(every):
        raise QueryError(f"the column {name} has no values, so its states are unknown")
    values, owners = np.unique(every, return_inverse=True)
    if len(values) <= bins and np.isfinite(values).all():
        return Variable(name, values=values.tolist())
    below = np.bincount(owners, weights).cumsum()
    # An interval holds its lower edge, so each edge is the first value past a quantile. Equal ones merge.
    firsts = np.searchsorted(below, below[-1] * np.arange(1, bins) / bins, side="right")
    edges = values[np.unique(firsts.clip(1, len(values) - 1))]
    return Variable(name, edges=[-math.inf, *edges[np.isfinite(edges)].tolist(), math.inf])
