"""Rules in formats that lack them: written as chains of ordinary nodes, and gathered into rules again when read.

The private entry "rule" says how. On the last node of a chain it has "axes", the place among the child's parents of
the input of each link. On the child of a small rule, whose table is written out, it has the "pieces" themselves. For a
noisy-MAX it also says whether the states are "descending". Every number is taken from the file's own tables, or checked
against them, so another program's edits hold.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.names import listing, unused
from bucketwise.algebra.variables import Variable
from bucketwise.errors import BucketwiseError
from bucketwise.formats.notices import warn
from bucketwise.formats.parsing.identifiers import identifier
from bucketwise.models.base import Model
from bucketwise.models.chains import SMALL, Chain, NoisyMax
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import Dynamic, DynamicNetwork, lagged
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork

SomeModel = TypeVar("SomeModel", bound=Model)
Entry = dict[str, Any]

LONGEST_STEM = 18  # of a new node's name, since Netica takes 30 characters
ROUNDING = 1e-6  # other programs save about this many digits


def spelled_out(model: SomeModel, title: str, holds: Callable[[Chain], bool]) -> SomeModel:
    """The model without the large rules that the format does not hold. Their nodes follow the model's own."""
    first, later = _tables(model)
    if not any(isinstance(table, Chain) and not holds(table) for table in (*first, *later)):
        return model
    speller = _Speller(model)
    for tables in (first, later):
        for at, table in enumerate(tables):
            if not isinstance(table, Chain) or holds(table):
                continue
            if not table.is_small:
                tables[at] = speller.chained(table, tables is later)
            elif tables is first and max(table.entries, sum(piece.size for piece in table.pieces)) <= SMALL:
                speller.entries[table.names[-1]] = _kind(table) | {"pieces": list(map(_listed, table.pieces))}
    if speller.children:
        warn(
            f"{title} has no place for the rule of {listing(dict.fromkeys(speller.children))}, so a chain of "
            f"{len(speller.first):,} more nodes stands for it. They follow the model's own, and must be summed out."
        )
        static = [*getattr(model, "static", ()), *speller.static]
        model = _rebuilt(model, first + speller.first, later + speller.later, static).with_notes(model.notes)
    return model.with_notes(replace(model.notes, rules=tuple(speller.entries.items())))


class _Speller:
    """Collects the new nodes: their tables for the `first` step and for `later` ones, and their private entries."""

    def __init__(self, model: Model) -> None:
        self.model, self.taken = model, set(model.node_names)
        self.first: list[Factor] = []
        self.later: list[Factor] = []
        self.static: list[str] = []
        self.children: list[str] = []
        self.entries: dict[str, Entry] = {}

    def chained(self, rule: Chain, is_transition: bool) -> Factor:
        """The table that is left for the child. Links that commute follow the model's order, as they do in a query."""
        *parents, child = rule.variables
        positions, made = self.model.positions, len(self.first)
        axes = list(range(len(parents)))
        if rule.commutes:
            axes.sort(key=lambda at: positions.get(parents[at].name, -1))
        self.children.append(child.name)
        before = [] if rule.start.size == 1 else [self._node(child, 0, rule.start.size)]
        self.first += [Factor(result, rule.start) for result in before]
        for number, axis in enumerate(axes, 1):
            result, link = self._node(child, number, rule.links[axis].shape[2]), rule.links[axis]
            table = Factor.wrap((*before, parents[axis], result), link if before else link[0])
            if parents[axis].name not in positions:  # it is lagged, and the child ignores the chain until it exists
                self.later.append(table)
                table = Factor.wrap((*before, result), table.values[..., 0, :])
            self.first.append(table)
            before = [result]
        self.entries[result.name] = _kind(rule) | {"axes": axes}
        if child.name in getattr(self.model, "static", ()):
            self.static += [table.names[-1] for table in self.first[made:]]
        finish = Factor.wrap((result, child), rule.finish)
        if is_transition and isinstance(self.model, Dynamic):
            # A table serves from the step of its longest lag.
            start = next(each.start for each in self.model.templates if each.table is rule)
            return Factor([lagged(child, start), result, child], np.tile(rule.finish, (child.size, 1, 1)))
        return finish

    def _node(self, child: Variable, number: int, size: int) -> Variable:
        name = unused(f"{identifier(child.name)[:LONGEST_STEM]}_part{number}", self.taken)
        self.taken.add(name)
        return Variable(name, [f"s{state}" for state in range(size)])


def gathered(model: SomeModel) -> SomeModel:
    """The model with the rules that `spelled_out` left entries for, unless another program has changed their form."""
    if not (entries := model.notes.rules):
        return model
    model = model.with_notes(replace(model.notes, rules=()))
    if isinstance(model, MarkovNetwork):
        return model
    chance = set((gatherer := _Gatherer(model)).tables)
    for name, entry in entries:
        with suppress(BucketwiseError, LookupError, TypeError, ValueError, OverflowError):
            (gatherer.chain if "axes" in entry else gatherer.table)(name, entry)
    first = [own[0] for own in gatherer.tables.values()]
    later = [table for own in gatherer.tables.values() for table in own[1:]]
    static = [name for name in getattr(model, "static", ()) if name in gatherer.tables or name not in chance]
    return _rebuilt(model, first, later, static).with_annotations_of(model)


class _Gatherer:
    """`tables` has those of each chance node: one, and in a dynamic network those of later steps after it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.tables: dict[str, list[Factor]] = {}
        self.children: Callable[[str], Sequence[str]] = model.children  # type: ignore[attr-defined]
        first, later = _tables(model)
        for table in (*first, *later):
            self.tables.setdefault(table.names[-1], []).append(table)

    def table(self, name: str, entry: Entry) -> None:
        table = self.tables[name][0]
        pieces = [np.array(piece, dtype=float) for piece in entry["pieces"]]
        if table.values.size <= SMALL and (rule := _rule(table.variables, pieces, entry)).is_small and rule == table:
            self.tables[name][0] = rule

    def chain(self, last: str, entry: Entry) -> None:
        (child,), axes = self.children(last), list(entry["axes"])
        parents, links, start, gone = {}, {}, np.ones(1), [last]
        for axis in reversed(axes):
            *before, parents[axis], _ = (table := self.tables[gone[-1]][-1]).variables
            links[axis] = table.values if before else table.values[None]
            if len(before) > 1 or (not before and len(links) < len(axes)):
                return
            gone += [variable.name for variable in before]
        if len(gone) > len(axes):
            (start,) = (table.values for table in self.tables[gone[-1]])
        names = [child, *gone, *(parent.name for parent in parents.values())]
        is_apart = all(len(self.children(name)) == 1 and name not in self.model.notes.findings for name in gone)
        if start.ndim > 1 or len(set(names)) < len(names) or not is_apart:
            return

        def without_chain(table: Factor) -> Factor:
            if last not in table.names:
                return table
            if len(self.tables[child]) > 1 and (rest := _ignoring(table, [last])) is not None:
                return rest
            if (finish := _ignoring(table, set(table.names) - {last, child})) is None:
                raise ValueError("the child has gained a parent")
            order = range(len(axes))
            scope = (*(parents[axis] for axis in order), table.variables[-1])
            return _rule(scope, [start, *(links[axis] for axis in order), finish.values], entry)

        self.tables[child] = list(map(without_chain, self.tables[child]))
        for name in gone:
            del self.tables[name]


def _ignoring(table: Factor, names: Iterable[str]) -> Factor | None:
    """The table without these parents, unless it depends on them. Formats add such parents to the tables of steps."""
    rest = table.condition({name: table.variables[table.axis(name)].states[0] for name in names})
    return rest if (rest.aligned(table.variables) == table.values).all() else None


def _kind(rule: Chain) -> Entry:
    return {"descending": rule.descending} if isinstance(rule, NoisyMax) else {}


def _listed(piece: Table) -> Any:
    return (piece.astype(int) if np.isin(piece, (0, 1)).all() else piece).tolist()


def _rule(scope: Sequence[Variable], pieces: Sequence[Table], entry: Mapping[str, Any]) -> Chain:
    """Raises `ValueError` unless the pieces fit each other and the scope, and hold distributions."""
    start, *links, finish = pieces
    sizes = [piece.shape[-1] for piece in pieces]
    shapes = [*zip(sizes, (variable.size for variable in scope[:-1]), sizes[1:-1], strict=False)]
    if [piece.shape for piece in pieces] != [(sizes[0],), *shapes, (sizes[-2], scope[-1].size)]:
        raise ValueError("the pieces do not fit")
    rows = [piece.reshape(-1, piece.shape[-1]) for piece in pieces]
    if len(links) != len(scope) - 1 or not all(each.min() >= 0 and np.allclose(each.sum(axis=1), 1) for each in rows):
        raise ValueError("a piece is no conditional table")
    if "descending" in entry and len(set(sizes)) == 1:
        weakest = -1 if entry["descending"] else 0
        noisy = NoisyMax(scope, [link[weakest] for link in links], start, bool(entry["descending"]))
        if all(np.allclose(a, b, ROUNDING, 0) for a, b in zip(noisy.pieces, pieces, strict=True)):
            return noisy
    return Chain(scope, links, start, finish)


def _tables(model: Model) -> tuple[list[Factor], list[Factor]]:
    """A model's tables, and the transition tables of a dynamic one."""
    if isinstance(model, Dynamic):
        return list(model.first.factors), list(model.transitions)
    return list(model.factors) if isinstance(model, BayesianNetwork | MarkovNetwork | InfluenceDiagram) else [], []


def _rebuilt(model: SomeModel, first: Sequence[Factor], later: Sequence[Factor], static: Sequence[str]) -> SomeModel:
    """A model of the same kind from other tables. The variables that it keeps stay in their order."""
    built: Any
    if isinstance(model, DynamicNetwork):
        built = DynamicNetwork(first, later, static=static, steps=model.steps, name=model.name)
    elif isinstance(model, Dynamic):
        built = model._edited(_rebuilt(model.first, first, (), ()), later, static=static)  # type: ignore[call-arg]
    elif isinstance(model, InfluenceDiagram):
        kept = {table.names[-1] for table in first}
        variables = [variable for variable in model.variables if variable.name in kept or model.is_decision(variable)]
        built = InfluenceDiagram(first, model.decisions, model.utilities, (), variables, model.name, model.recall)
    elif isinstance(model, MarkovNetwork):
        built = MarkovNetwork(first, model.variables, model.name)
    else:
        built = BayesianNetwork(first, getattr(model, "name", ""))
    rebuilt: SomeModel = built
    return rebuilt
