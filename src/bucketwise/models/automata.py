"""Functions of many variables, stored as automata that read one variable at a time.

An automaton is a list of moves. `moves[i][node, state]` is the node that follows when variable i is in that state. The
first has a single node to start from, and the last gives the function's value in place of a node.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bucketwise.algebra.factors import MAX_AXES, MAX_TABULATED, Factor, Table
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, TooLarge
from bucketwise.models.factor_graph import Scope

SMALL = 1 << 12  # the most entries of a listed table that is always written out
MOST_TABULATED = 6  # variables of a clause that is one table; a longer one becomes a chain

Compact: TypeAlias = Table | list[Table]  # a table, or the moves of an automaton


class Automaton(Factor):
    """A table that is too large to write out, though few of its parts differ. `values` tabulates it on demand."""

    moves: tuple[Table, ...]

    def __init__(self, variables: Iterable[Variable], moves: Iterable[Table]) -> None:
        self.__dict__.update(variables=tuple(variables), moves=tuple(moves))

    @cached_property
    def values(self) -> Table:
        shape = [variable.size for variable in self.variables]
        if len(shape) > MAX_AXES or math.prod(shape) > MAX_TABULATED:
            raise TooLarge(f"a table of {len(shape):,} variables has more than {MAX_TABULATED:,} entries to write out")
        table: Table = self.moves[0][0]
        for move in self.moves[1:]:
            table = move[table]
        return table

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Automaton):
            return super().__eq__(other)
        return self.variables == other.variables and all(map(np.array_equal, self.moves, other.moves))

    __hash__ = Factor.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Automaton, (self.variables, self.moves)

    def __repr__(self) -> str:
        return f"<Automaton over {len(self.variables):,} variables>"


def listed(variables: Sequence[Variable], rows: Table, entries: Table, default: Any) -> Factor:
    """The table with `entries[i]` at the states `rows[i]` and `default` elsewhere, in the smaller of the two forms."""
    return as_factor(variables, compact([variable.size for variable in variables], rows, entries, default))


def as_factor(variables: Iterable[Variable], form: Compact) -> Factor:
    return Automaton(variables, form) if isinstance(form, list) else Factor.wrap(tuple(variables), form)


def is_sparse(shape: Sequence[int], tuples: int) -> bool:
    """Whether an automaton may be far smaller than the table that lists so many tuples."""
    if len(shape) > (MOST_TABULATED if tuples == 1 else MAX_AXES):
        return True
    return len(shape) > 1 and math.prod(shape) > max(SMALL, 16 * tuples * len(shape))


def compact(shape: Sequence[int], rows: Table, entries: Table, default: Any) -> Compact:
    """The numbers of a `listed` table: an array, or the moves of an automaton if those are much smaller."""
    dense = math.prod(shape) if len(shape) <= MAX_AXES else math.inf
    if is_sparse(shape, len(rows)):
        if len(rows) == 1 and len(shape) > MOST_TABULATED:
            return any_of(
                [np.arange(size) != state for size, state in zip(shape, rows[0], strict=True)], default, entries
            )
        moves = _minimal(shape, rows, entries, default)
        if moves and 4 * link_entries(moves) <= min(dense, 4 * MAX_TABULATED):
            return moves
    if dense > MAX_TABULATED:
        raise ModelError(f"a table of {len(shape):,} variables is past the limit of {MAX_TABULATED:,} entries")
    table = np.full(math.prod(shape), default, dtype=entries.dtype)
    table[rows @ np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], dtype=np.intp)] = entries
    return table.reshape(shape)


def any_of(masks: Sequence[Table], value: Any, otherwise: Table) -> list[Table]:
    """The moves of a clause: `value` if some variable is in a state of its mask, and else the one entry `otherwise`."""
    moves = [np.array([mask, np.ones_like(mask)], dtype=np.intp) for mask in masks]
    moves[-1] = np.append(otherwise, np.array(value, dtype=otherwise.dtype))[moves[-1]]
    return [moves[0][:1], *moves[1:]]


def _minimal(shape: Sequence[int], rows: Table, entries: Table, default: Any) -> list[Table] | None:
    """The trie of the rows with equal subtrees merged, unless it is too large. Node 0 stands for "no row matches"."""
    moves, nodes, count, total = [], np.ones(len(rows), dtype=np.intp), 2, 0
    for size, column in zip(shape, rows.T, strict=True):
        if (total := total + count * size) > MAX_TABULATED:
            return None
        move = np.zeros((count, size), dtype=np.intp)
        move[nodes, column] = 1
        count = 1 + int(np.count_nonzero(move))
        move[move > 0] = np.arange(1, count)
        moves.append(move)
        nodes = move[nodes, column]
    leaves = np.full(count, default, dtype=entries.dtype)
    leaves[nodes] = entries
    values, merged = np.unique(leaves, return_inverse=True)
    moves[0] = moves[0][1:]
    for at in reversed(range(len(moves))):
        moves[at], merged = np.unique(merged.ravel()[moves[at]], axis=0, return_inverse=True)
    return [*moves[:-1], values[moves[-1]]]


def link_entries(moves: Sequence[Table]) -> int:
    """The entries of all the tables of `split`."""
    return sum(move.size * len(after) for move, after in itertools.pairwise(moves)) + moves[-1].size


def split(scope: Scope, moves: Sequence[Table], auxiliary: Callable[[int], int]) -> Iterator[tuple[Scope, Table]]:
    """An automaton as tables: Boolean links that each determine a new variable, the node, and last its values."""
    node: Scope = ()
    for at, (variable, move) in enumerate(zip(scope, moves, strict=True), 1):
        table = move if node else move[0]
        if at == len(moves):
            yield (*node, variable), table
        else:
            following = auxiliary(len(moves[at]))
            yield (*node, variable, following), table[..., None] == np.arange(len(moves[at]))
            node = (following,)


def form_of(factor: Factor) -> Compact:
    return list(factor.moves) if isinstance(factor, Automaton) else factor.values


def tables_of(form: Compact, scope: Scope, auxiliary: Callable[[int], int]) -> Iterable[tuple[Scope, Table]]:
    """A function as tables: its own, or those of its automaton."""
    return split(scope, form, auxiliary) if isinstance(form, list) else [(scope, form)]
