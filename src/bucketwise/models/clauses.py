"""Clauses over variables of two states, in arrays. A literal is its variable's number plus 1, negated for state 0."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import lru_cache

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.models.automata import MOST_TABULATED, split
from bucketwise.models.factor_graph import Scope
from bucketwise.models.ragged import Ragged


def normalised(clauses: Ragged, count: int, outer: Collection[int] = ()) -> tuple[Ragged, Table]:
    """Each clause with each variable once, `outer` ones first and then by number; and whether it always holds."""
    variables, rank = np.abs(clauses.items).astype(np.int64) - 1, np.zeros(count, np.int64)
    if 0 < len(outer) < count:
        rank += count
        rank[list(outer)] = 0
    # One integer for each literal sorts by clause, then by rank and variable, and last by sign.
    keys = 2 * (2 * count * clauses.owners + rank[variables] + variables) + (clauses.items > 0)
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]
    owners, always = keys // (4 * max(count, 1)), np.zeros(len(clauses), bool)
    always[owners[np.diff(keys >> 1, prepend=-1) == 0]] = True
    literals = ((keys >> 1) % max(count, 1) + 1) * (2 * (keys & 1) - 1)
    return Ragged.cut(literals.astype(np.int32), np.bincount(owners, minlength=len(clauses))), always


def clause_tables(clauses: Ragged, count: int, auxiliary: Callable[[int], int]) -> tuple[list[Scope], list[Table]]:
    """Normalised clauses as tables of zeros and ones, which clauses of the same signs share."""
    numbers = np.arange(count).astype(object)  # so that the scopes share their integers
    scopes, lengths = clauses.with_items(numbers[np.abs(clauses.items) - 1]).tuples(), clauses.lengths
    # A pattern has a bit for the sign of each literal, under a leading 1 that marks the length. Long clauses get 1.
    signs = clauses.with_items((clauses.items > 0) << np.minimum(clauses.places, MOST_TABULATED)).sums()
    patterns = np.where(lengths > MOST_TABULATED, 1, signs + (1 << np.minimum(lengths, MOST_TABULATED))).tolist()
    known = {
        pattern: clause_table(tuple((2, 2 - (pattern >> at & 1)) for at in range(pattern.bit_length() - 1)))
        for pattern in {*patterns}
    }
    tables = [known[pattern] for pattern in patterns]
    all_scopes, all_tables, done = list[Scope](), list[Table](), 0
    for number in np.flatnonzero(lengths > MOST_TABULATED).tolist():
        all_scopes += scopes[done:number]
        all_tables += tables[done:number]
        failing = [(2, 2 - (literal > 0)) for literal in clauses[number].tolist()]
        for scope, table in clause_chain(scopes[number], failing, auxiliary):
            all_scopes.append(scope)
            all_tables.append(table)
        done = number + 1
    return all_scopes + scopes[done:], all_tables + tables[done:]


# A clause over variables of any size is given as (size, mask) for each. Bit s says that state s does not satisfy it.


@lru_cache(maxsize=256)
def _move(size: int, mask: int) -> Table:
    """Node 1 says that a literal so far holds."""
    failing = np.unpackbits(np.frombuffer(mask.to_bytes(size // 8 + 1, "little"), np.uint8), bitorder="little")
    return np.stack([1 - failing[:size], np.ones(size, np.uint8)])


@lru_cache(maxsize=256)
def clause_table(failing: tuple[tuple[int, int], ...]) -> Table:
    table = np.zeros((), np.uint8)
    for each in failing:
        table = _move(*each)[table]
    return Factor.wrap((), table.astype(float)).values


@lru_cache(maxsize=256)
def _pieces(size: int, mask: int) -> list[Table]:
    """A variable's table at the start of a chain, within it, and at its end."""
    move = _move(size, mask)
    pieces = split((0, 1, 2), [move[:1], move, move], int)  # only the tables are used, so any scopes will do
    return [Factor.wrap((), table.astype(float)).values for _, table in pieces]


def clause_chain(
    scope: Scope, failing: Collection[tuple[int, int]], auxiliary: Callable[[int], int]
) -> list[tuple[Scope, Table]]:
    """A clause of two variables or more as a chain, whose new variables say whether a literal so far holds."""
    held, (first, *others, last) = [auxiliary(2) for _ in scope[1:]], [_pieces(*each) for each in failing]
    links = zip(zip(held, scope[1:], held[1:], strict=False), (pieces[1] for pieces in others), strict=True)
    return [((scope[0], held[0]), first[0]), *links, ((held[-1], scope[-1]), last[2])]
