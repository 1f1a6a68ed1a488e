"""The tables that the page can show and change. Those of a dynamic model serve many steps, and change in all."""

from __future__ import annotations

from typing import Any, NamedTuple

from bucketwise.algebra.factors import Factor, Table
from bucketwise.display.explorer.cases import Source, numbers, position, records
from bucketwise.errors import QueryError
from bucketwise.models.chains import is_split
from bucketwise.models.dynamic import Dynamic, split_lag
from bucketwise.models.networks import MarkovNetwork


class Shown(NamedTuple):
    """A table, with the name that the page's address gives it."""

    name: str
    table: Factor
    owners: tuple[str, ...]  # the nodes under which it is shown
    is_utility: bool = False
    template: int = 0  # of a conditional table: its number among a dynamic model's templates
    start: int = 0  # the first step that it serves


def tables_of(model: Source) -> list[Shown]:
    """In the order by which the page numbers them."""
    if isinstance(model, MarkovNetwork):
        return [Shown(f"f{number}", table, table.names) for number, table in enumerate(model.factors, 1)]
    first = model.first if isinstance(model, Dynamic) else model
    found = [Shown(t.names[-1], t, t.names[-1:], template=model.positions[t.names[-1]]) for t in first.factors]
    if isinstance(model, Dynamic):
        for number, table in enumerate(model.transitions, len(model.variables)):
            start = model.templates[number].start
            found.append(Shown(f"{table.names[-1]}@{start}..", table, table.names[-1:], template=number, start=start))
    for term in getattr(model, "utilities", ()):
        start = max((split_lag(name, model.positions)[1] for name in term.factor.names), default=0)
        found.append(Shown(term.name, term.factor, (term.name,), is_utility=True, start=start))
    return found


def rows_of(shown: Shown) -> Table:
    """A table with a column for each state of its last variable. A utility has one column."""
    table = shown.table
    if is_split(table):
        raise QueryError("this table is a rule over many parents, and too large to write out")
    return table.values.reshape(-1, table.variables[-1].size if table.variables and not shown.is_utility else 1)


def changed(model: Any, changes: object) -> Any:
    """The model after a list of [table, row, numbers]."""
    tables, values = tables_of(model), dict[int, Table]()
    for table, row, given in records(changes, 3):
        if (number := position(table, len(tables))) not in values:
            values[number] = rows_of(tables[number]).astype(float)
        values[number][position(row, len(values[number]))] = numbers(given, values[number].shape[1])
    new = {
        number: Factor.wrap(tables[number].table.variables, rows.reshape(tables[number].table.values.shape))
        for number, rows in values.items()
    }
    if isinstance(model, MarkovNetwork):
        # `with_table` would also drop any other table over the same variables.
        factors = (new.get(number, each.table) for number, each in enumerate(tables))
        return MarkovNetwork(factors, model.variables, model.name).with_annotations_of(model)
    for number in [number for number in new if tables[number].is_utility]:
        model = model.with_utility(tables[number].name, new.pop(number))
    if isinstance(model, Dynamic):
        return model.with_templates({tables[number].template: table for number, table in new.items()})
    return model.with_table(*new.values())
