"""The cost functions of a file, in arrays that are no larger than the file's own lists of tuples."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.errors import ModelError, TooLarge
from bucketwise.models.automata import Compact, compact, is_sparse, link_entries
from bucketwise.models.ragged import Ragged

EXACT = 1 << 53
MOST_ENTRIES = 1 << 26  # in all the different tables that a solver takes, beside those that the file lists
FEW_TUPLES = 16  # lists up to this long are compared, so that equal functions share one table


@dataclass(frozen=True, eq=False)
class CostTables:
    """Function i is over `scopes[i]`, and has the form `forms[i]`. Several may share one.

    A form k from 0 up is a list of tuples: `states[k]` has their states end to end, `costs[k]` a cost for each, and
    `defaults[k]` that of all others. Form ~k is `rules[k]`: a table that the file lists whole, or a function that
    makes one, such as that of a comparison.
    """

    scopes: Ragged
    forms: Table
    states: Ragged
    costs: Ragged
    defaults: Table
    rules: Sequence[Callable[[], Compact] | Table] = ()

    def expanded(self, sizes: Sequence[int]) -> list[Compact]:
        """For each function, its table or the moves of its automaton. Equal ones are the same object."""
        shapes = self.scopes.with_items(np.take(sizes, self.scopes.items)).tuples()
        forms, is_exact = self.forms.tolist(), self.costs.items.dtype == object or self.defaults.dtype == object
        few = (self.costs.lengths <= FEW_TUPLES) & (not is_exact)
        keys: list[Hashable] = list(range(len(few)))
        contents = self.states.taken(few).tuples(), self.costs.taken(few).tuples(), self.defaults[few].tolist()
        for form, key in zip(np.flatnonzero(few).tolist(), zip(*contents, strict=True), strict=True):
            keys[form] = key
        firsts: dict[Hashable, int] = {}
        same = [firsts.setdefault((keys[form], shapes[at]) if form >= 0 else form, at) for at, form in enumerate(forms)]

        made: dict[int, Compact] = {}
        plain, entries, counts = [], -len(self.costs.items), self.costs.lengths.tolist()
        for at in firsts.values():
            form, shape = forms[at], shapes[at]
            if form >= 0 and not is_exact and not is_sparse(shape, counts[form]):
                plain.append(at)
                entries += math.prod(shape)
            elif isinstance(make := self.rules[~form] if form < 0 else partial(self._compact, form, shape), np.ndarray):
                made[at] = make
            else:
                made[at] = found = make()
                entries += link_entries(found) if isinstance(found, list) else found.size
            if entries > MOST_ENTRIES:
                raise TooLarge(
                    f"the cost functions need tables of more than {MOST_ENTRIES:,} entries, which is the limit"
                )
        made.update(zip(plain, self._tables(self.forms[plain], [shapes[at] for at in plain]), strict=True))
        return [made[at] for at in same]

    def _compact(self, form: int, shape: tuple[int, ...]) -> Compact:
        costs = narrowed(np.append(self.costs[form], self.defaults[form : form + 1]))
        try:
            return compact(shape, self.states[form].reshape(len(costs) - 1, len(shape)), costs[:-1], costs[-1])
        except ModelError as error:
            raise TooLarge(str(error)) from None

    def _tables(self, forms: Table, shapes: Sequence[tuple[int, ...]]) -> list[Table]:
        """Many tables at once, as views of one array."""
        lengths = np.array([math.prod(shape) for shape in shapes], dtype=np.int64)
        tables, arities = Ragged.cut(np.repeat(self.defaults[forms], lengths), lengths), np.array([*map(len, shapes)])
        for arity in np.unique(arities).tolist():
            chosen = np.flatnonzero(arities == arity)
            costs = self.costs.taken(forms[chosen])
            rows = self.states.taken(forms[chosen]).items.reshape(len(costs.items), arity)
            sizes, owners, places = np.array([shapes[at] for at in chosen.tolist()]), costs.owners, 0
            for axis in range(arity):
                places = places * sizes[owners, axis] + rows[:, axis]
            tables.items[tables.starts[chosen][owners] + places] = costs.items
        tables.items.flags.writeable = False
        ends = zip(tables.starts.tolist(), tables.starts[1:].tolist(), shapes, strict=False)
        return [tables.items[start:end].reshape(shape) for start, end, shape in ends]

    def contradiction(self) -> tuple[int, int] | None:
        """A form, and the position of a tuple that it lists again with another cost, if there is any."""
        counts, owners = self.costs.lengths, self.costs.owners
        rows = Ragged.cut(self.states.items, (self.states.lengths // np.maximum(counts, 1))[owners])
        # Equal tuples have equal hashes, so only the forms with a repeated hash need a closer look.
        # The hash is a polynomial in a large odd number, modulo 2^64.
        steps = np.cumprod(np.full(int(rows.lengths.max(initial=0)) + 1, 0x5851F42D4C957F2D))
        hashes = rows.with_items(rows.items * steps[rows.places]).sums() + owners * steps[-1] * steps[-1]
        ordered = np.sort(hashes)
        repeats = ordered[1:][ordered[1:] == ordered[:-1]]
        firsts: dict[Hashable, int] = {}
        for at in np.flatnonzero(np.isin(hashes, repeats)).tolist() if len(repeats) else ():
            first = firsts.setdefault((form := int(owners[at]), rows[at].tobytes()), at)
            if self.costs.items[first] != self.costs.items[at]:
                return form, first - int(self.costs.starts[form])
        return None


def narrowed(costs: Table) -> Table:
    """The costs in doubles, unless those would round a whole number."""
    rounds = costs.dtype == object and any(isinstance(cost, int) and abs(cost) >= EXACT for cost in costs.flat)
    return costs if rounds else costs.astype(float, copy=False)
