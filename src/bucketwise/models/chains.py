"""Conditional tables that are kept as rules: they take in one parent at a time, and so grow only with their number."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeGuard

import numpy as np

from bucketwise.algebra.factors import MAX_AXES, MAX_TABULATED, Factor, Table
from bucketwise.algebra.variables import Variable
from bucketwise.caching import cached_property
from bucketwise.errors import TooLarge
from bucketwise.models.factor_graph import FactorGraph, Rule, Scope
from bucketwise.models.validation import conditional

SMALL = 1 << 12  # the most entries of a table that inference takes whole, with no auxiliary variables
MOST_COMPARED = 1e8  # pairs of moves times results, in finding out whether a fold's links commute


class Chain(Factor):
    """A conditional table that is stored as one link for each parent. `values` tabulates it on demand.

    A running result is drawn from `start`. `links[i][a, x, b]` is the probability that it goes from `a` to `b` when
    parent i is in state `x`, and `finish[b]` is the child's distribution if it ends at `b`.
    """

    start: Table
    links: tuple[Table, ...]
    finish: Table

    def __init__(
        self,
        variables: Iterable[Variable],
        links: Iterable[Table],
        start: Table | None = None,
        finish: Table | None = None,
    ) -> None:
        """By default there is a single result to start from, and the last results are the child's states."""
        scope = tuple(variables)
        pieces = [np.ones(1) if start is None else start, *links, np.eye(scope[-1].size) if finish is None else finish]
        pieces = list(map(np.ascontiguousarray, pieces))
        for piece in pieces:
            piece.flags.writeable = False
        self.__dict__.update(variables=scope, start=pieces[0], links=tuple(pieces[1:-1]), finish=pieces[-1])

    @property
    def pieces(self) -> tuple[Table, ...]:
        return self.start, *self.links, self.finish

    @cached_property
    def entries(self) -> int:
        """The size of the whole table."""
        return math.prod(variable.size for variable in self.variables)

    @cached_property
    def is_small(self) -> bool:
        """Whether the whole table serves inference as well as the links do."""
        return len(self.variables) <= MAX_AXES and self.entries <= max(SMALL, sum(link.size for link in self.links))

    @property
    def can_be_tabulated(self) -> bool:
        return self.is_small or (len(self.variables) <= MAX_AXES and self.entries <= MAX_TABULATED)

    @cached_property
    def is_deterministic(self) -> bool:
        return all(np.count_nonzero(piece) * piece.shape[-1] == piece.size for piece in distinct(self.pieces))

    @cached_property
    def commutes(self) -> bool:
        """Whether the links may be applied in any order."""
        if not self.is_deterministic or any(len(link) != link.shape[2] for link in self.links):
            return False
        return moves_commute(np.vstack([link.argmax(axis=2).T for link in distinct(self.links)]))

    @cached_property
    def settled(self) -> tuple[tuple[int, int], ...]:
        """Each state of the child that holds only if the running result never changes, with that result.

        Given such a state the table is a product over the parents, as for an OR that is false.
        """
        if not self.commutes:
            return ()
        result = int(self.start.argmax())
        returns = any(np.delete(link[:, :, result], result, axis=0).any() for link in distinct(self.links))
        state = int(self.finish[result].argmax())
        return () if returns or np.count_nonzero(self.finish[:, state]) > 1 else ((state, result),)

    @cached_property
    def values(self) -> Table:
        if not self.can_be_tabulated:
            raise TooLarge(
                f"the table of {self.names[-1]}, with {len(self.links):,} parents, is too large to write out: "
                f"the limit is {MAX_TABULATED:,} entries"
            )
        table = self.start[None]
        for link in (*self.links[:-1], self.links[-1] @ self.finish):
            table = (table @ link.reshape(len(link), -1)).reshape(-1, link.shape[2])
        return conditional(Factor.wrap(self.variables, table.reshape([each.size for each in self.variables]))).values

    def taken(self, variables: Sequence[Variable], states: Sequence[Sequence[int]]) -> Chain:
        """The rule over other variables, whose states are these among the old ones. The child keeps all of its own."""
        links = (link[:, own] for link, own in zip(self.links, states, strict=False))
        return Chain(variables, links, self.start, self.finish[:, states[-1]])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Factor):
            return NotImplemented
        if self.variables != other.variables:
            return False
        if isinstance(other, Chain) and all(map(np.array_equal, self.pieces, other.pieces)):
            return True
        return self.can_be_tabulated and super().__eq__(other)

    __hash__ = Factor.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain, (self.variables, self.links, self.start, self.finish)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} table of {self.names[-1]} given {len(self.links):,} parents>"

    def _repr_html_(self) -> str:
        from html import escape

        return super()._repr_html_() if self.is_small else f"<pre>{escape(repr(self))}</pre>"


class NoisyMax(Chain):
    """Each parent and the leak draw a state of the child independently, and the strongest of them holds.

    `effects[i][x]` is the distribution that parent i draws from in its state `x`. The child's states run from the
    weakest to the strongest, or the other way where `descending` is true.
    """

    effects: tuple[Table, ...]
    leak: Table
    descending: bool

    def __init__(self, variables: Iterable[Variable], effects: Iterable[Table], leak: Table, descending: bool) -> None:
        self.__dict__.update(effects=tuple(effects), leak=leak, descending=descending, commutes=True)
        self.__dict__["settled"] = ((self.weakest, self.weakest),)
        every = self.link(np.vstack(self.effects))
        ends = pairwise(accumulate(map(len, self.effects), initial=0))
        super().__init__(variables, [every[:, start:end] for start, end in ends], np.array(leak))

    @property
    def weakest(self) -> int:
        return len(self.leak) - 1 if self.descending else 0

    @property
    def rising(self) -> slice:
        """Takes the child's states from the weakest to the strongest."""
        return slice(None, None, -1 if self.descending else 1)

    def link(self, effect: Table) -> Table:
        """The link for b = max(a, a draw from `effect`). It only adds, so a tiny probability keeps all its digits."""
        rising, states = self.rising, np.arange(effect.shape[1])
        link = np.where(states[:, None, None] < states, effect[:, rising], 0.0)
        link[states, :, states] = effect[:, rising].cumsum(axis=1).T
        return link[rising, :, rising]

    def by_parameters(self, by_pieces: Sequence[Table]) -> list[Table]:
        """From derivatives by the entries of `pieces`, those by the leak and by each effect."""
        size, rising, found = len(self.leak), self.rising, [by_pieces[0].ravel()]
        for flat in by_pieces[1 : 1 + len(self.links)]:
            link = flat.reshape(size, -1, size)[rising, :, rising]
            # A draw raises each weaker result to itself, and leaves the others as they are.
            raising = (link * np.tri(size, k=-1).T[:, None, :]).sum(axis=0)
            leaving = link.diagonal(axis1=0, axis2=2)[:, ::-1].cumsum(axis=1)[:, ::-1]
            found.append((raising + leaving)[:, rising])
        return found

    def taken(self, variables: Sequence[Variable], states: Sequence[Sequence[int]]) -> Chain:
        *causes, child = map(list, states)
        if sorted(child) not in (child, child[::-1]):
            return super().taken(variables, states)
        effects = [effect[np.ix_(own, child)] for effect, own in zip(self.effects, causes, strict=True)]
        return NoisyMax(variables, effects, self.leak[child], self.descending != (child[0] > 0))

    def __reduce__(self) -> tuple[Any, ...]:
        return NoisyMax, (self.variables, self.effects, self.leak, self.descending)


def is_split(factor: Factor) -> TypeGuard[Chain]:
    """Whether inference takes a table link by link, with auxiliary variables."""
    return isinstance(factor, Chain) and not factor.is_small


def beside_rules(check: Callable[[list[Factor]], Iterable[Factor]], factors: Iterable[Factor]) -> tuple[Factor, ...]:
    """The factors as `check` returns them. It does not see the rules, which were checked when they were made."""
    given = list(factors)
    checked = iter(check([factor for factor in given if not isinstance(factor, Chain)]))
    return tuple([factor if isinstance(factor, Chain) else next(checked) for factor in given])


def distinct(tables: Iterable[Table]) -> list[Table]:
    """Each array once. The parents of a gate share a few links."""
    return list({id(table): table for table in tables}.values())


def moves_commute(moves: Table) -> bool:
    """Whether these maps, each a row that gives the next result for each result, commute. False if too many to tell."""
    moves = np.unique(moves, axis=0)
    if len(moves) * moves.size > MOST_COMPARED:
        return False
    return all((move[moves[:at]] == moves[:at, move]).all() for at, move in enumerate(moves))


def one_hot(states: Sequence[int] | Table, size: int) -> Table:
    """For each of `states`, a row in which that state has probability 1."""
    return np.asarray(np.asarray(states)[..., None] == np.arange(size), dtype=float, order="C")


def rule_of(chain: Chain, tables: Iterable[int]) -> Rule:
    return Rule(tuple(tables), chain.commutes, chain.settled, isinstance(chain, NoisyMax))


def factor_graph_of(sizes: list[int], scopes: list[Scope], factors: Sequence[Factor], directed: bool) -> FactorGraph:
    """Table i is factor i, or the `finish` of a large chain. Its other pieces follow all the factors.

    Links that commute are laid out by the numbers of their parents, so that the order of a table's axes has no effect.
    The two lists are used up.
    """
    tables, rules, determined = [], dict[int, Rule](), list[int]()
    chains = {}
    for number, factor in enumerate(factors):
        if is_split(factor):
            chains[number] = factor
        tables.append(chains[number].finish if number in chains else factor.values)
    for number, chain in chains.items():
        *parents, child = scopes[number]
        first_table, first = len(tables), len(sizes)
        axes = sorted(range(len(parents)), key=parents.__getitem__ if chain.commutes else None)
        tables += [chain.start, *(chain.links[axis] for axis in axes)]
        sizes += [table.shape[-1] for table in tables[first_table:]]
        scopes += [(first,), *((result, parents[axis], result + 1) for result, axis in enumerate(axes, first))]
        scopes[number] = (len(sizes) - 1, child)
        rules[number] = rule_of(chain, [first_table, *(first_table + 1 + np.argsort(axes)).tolist(), number])
        if chain.is_deterministic:
            determined += range(first, len(sizes))
    children = {number: scope[-1] for number, scope in enumerate(scopes)} if directed else {}
    return FactorGraph(sizes, scopes, tables, children, frozenset(determined), rules)
