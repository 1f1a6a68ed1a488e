"""The numbers of a Bayesian network that its author chose, as one flat array of rows."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bucketwise.algebra.factors import Factor, Table, unflattened
from bucketwise.models.chains import NoisyMax, is_split
from bucketwise.models.factor_graph import FactorGraph
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.validation import states_text

TABLE, LEAK, EFFECT = "table", "leak", "effect"
NEARLY_ALL = 0.9999  # of the evidence's probability


class Block(NamedTuple):
    """A conditional table; or, for a noisy table that is too large to write out, its leak or one cause's effect."""

    kind: str
    factor: Factor
    start: int

    def part(self, flat: Table) -> Table:
        """A view of its own entries in an array that has one for each parameter."""
        return flat[self.start : self.start + self.factor.values.size].reshape(self.factor.values.shape)

    def label(self, place: Sequence[int]) -> str:
        """The name of one entry."""
        *parents, child = self.factor.variables
        given = {TABLE: "{}", LEAK: "the leak alone", EFFECT: "{} alone"}[self.kind]
        given = given.format(states_text(parents, place[:-1]))
        return f"P({child.name}={child.states[place[-1]]}{given and ' | '}{given})"


class NoisyDerivatives(NamedTuple):
    """The derivatives by the parameters of a noisy table that is too large to write out.

    Attributes:
        leak: By each entry of the leak.
        effects: For each cause by name, a table with the axes (cause, child).
    """

    leak: Factor
    effects: dict[str, Factor]


@dataclass(frozen=True, eq=False)
class Parameters:
    """`values`, `rows`, `leaders` and `leverage` have one entry for each parameter."""

    blocks: list[Block]
    owned: list[range]  # the numbers of each variable's blocks
    values: Table
    row_starts: Table
    rows: Table  # the number of the entry's row
    leaders: Table  # the position of the largest entry of its row
    leverage: Table  # 1 over the sum of the rest of its row, and NaN where that is zero
    entries: Table  # of the factor graph's tables, end to end
    table_starts: Table

    def balanced(self, partial: Table, relative: Table) -> Table:
        """Mend the partial derivatives of a posterior by `entries`, where the evidence nearly implies an entry.

        There they are a difference of nearly equal numbers. Scaling a whole table changes no posterior, so the rest of
        the table gives the same derivative with all its digits. `relative` is the gradient of log P(evidence). It uses
        both arrays up.
        """
        relative *= self.entries
        if not (implied := (relative > NEARLY_ALL).nonzero()[0]).size:
            return partial
        partial[implied] = 0
        rest = np.add.reduceat(partial * self.entries, self.table_starts)
        partial[implied] = -rest[self.table_starts.searchsorted(implied, "right") - 1] / self.entries[implied]
        return partial

    def covaried(self, partial: Table) -> Table:
        """From partial derivatives, which it uses up: those where the rest of the row scales to keep the sum at 1."""
        # Measuring from the largest entry keeps its digits where it is nearly 1.
        partial -= partial.take(self.leaders)
        partial -= np.add.reduceat(partial * self.values, self.row_starts).take(self.rows)
        partial *= self.leverage
        partial += 0.0  # turns -0 into 0
        return partial

    def shaped(self, flat: Table, number: int) -> Factor:
        """The part of a flat array that belongs to one block."""
        return Factor.wrap(self.blocks[number].factor.variables, self.blocks[number].part(flat))

    def noisy(self, flat: Table) -> dict[str, NoisyDerivatives]:
        """The parts of a flat array that belong to each noisy table that is too large to write out."""
        found = {}
        for numbers in self.owned:
            if numbers and self.blocks[numbers[0]].kind == LEAK:
                leak, *effects = (self.shaped(flat, number) for number in numbers)
                found[leak.names[0]] = NoisyDerivatives(leak, {effect.names[0]: effect for effect in effects})
        return found

    def label(self, position: int) -> str:
        block = self.blocks[bisect_right(self.blocks, position, key=lambda block: block.start) - 1]
        return block.label(tuple(map(int, np.unravel_index(position - block.start, block.factor.values.shape))))


_GATHERED: WeakKeyDictionary[FactorGraph, Parameters] = WeakKeyDictionary()


def parameters_of(model: BayesianNetwork) -> Parameters:
    graph = model.factor_graph
    return _GATHERED.get(graph) or _GATHERED.setdefault(graph, _gathered(model))


def _gathered(model: BayesianNetwork) -> Parameters:
    blocks: list[Block] = []
    owned, end = [], 0
    for table in model.factors:
        first = len(blocks)
        for kind, factor in parts_of(table):
            blocks.append(Block(kind, factor, end))
            end += factor.values.size
        owned.append(range(first, len(blocks)))
    tables = [block.factor.values for block in blocks]
    values = np.concatenate([table.ravel() for table in tables])
    lengths = np.repeat([table.shape[-1] for table in tables], [table.size // table.shape[-1] for table in tables])
    starts, rows = lengths.cumsum() - lengths, np.repeat(np.arange(len(lengths)), lengths)
    largest = np.where(values == np.maximum.reduceat(values, starts)[rows], np.arange(end), end)
    leaders = np.minimum.reduceat(largest, starts)
    minor = values.copy()
    minor[leaders] = 0
    rest = 1 - values
    rest[leaders] = np.add.reduceat(minor, starts)
    rest[(values[leaders] == 0)[rows]] = 0
    leverage = np.divide(1, rest, out=np.full(end, np.nan), where=rest > 1e-300)
    links = model.factor_graph.tables
    entries = values if len(links) == len(model.factors) else np.concatenate([link.ravel() for link in links])
    table_starts = np.cumsum([0, *(link.size for link in links[:-1])])
    return Parameters(blocks, owned, values, starts, rows, leaders[rows], leverage, entries, table_starts)


def parts_of(table: Factor) -> list[tuple[str, Factor]]:
    """A large deterministic function has a rule, and no numbers to move."""
    if not is_split(table):
        return [(TABLE, table)]
    if not isinstance(table, NoisyMax):
        return []
    *parents, child = table.variables
    effects = [(EFFECT, Factor.wrap((p, child), effect)) for p, effect in zip(parents, table.effects, strict=True)]
    return [(LEAK, Factor.wrap((child,), table.leak)), *effects]


def by_parameters(model: BayesianNetwork, by_tables: Table) -> Table:
    """From derivatives by the entries of the factor graph's tables, those by the parameters: the chain rule."""
    graph, tables = model.factor_graph, model.factor_graph.tables
    if len(tables) == len(model.factors):
        return by_tables
    parts = unflattened(by_tables, (table.shape for table in tables))
    return np.concatenate(
        [part for number, factor in enumerate(model.factors) for part in by_blocks(factor, graph, number, parts)]
    )


def by_blocks(factor: Factor, graph: FactorGraph, number: int, by_tables: Sequence[Table]) -> list[Table]:
    """`by_parameters` for one factor, which is the graph's function `number`: a flat array for each of its blocks."""
    if not is_split(factor):
        return [by_tables[number].ravel()]
    if not isinstance(factor, NoisyMax):
        return []
    return [part.ravel() for part in factor.by_parameters([by_tables[table] for table in graph.tables_of(number)])]
