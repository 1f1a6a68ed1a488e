"""The checks that a model's tables and arcs must pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError

ROW_TOLERANCE = 0.01
# A row this near to 1, for each of its entries, is left as it is: normalising twice then changes no bit.
ROUNDING = float(np.finfo(float).eps)
BATCHED = 1 << 10  # the most entries of a table that is checked together with others


def states_text(variables: Sequence[Variable], positions: Sequence[int]) -> str:
    return ", ".join(f"{each.name}={each.states[at]}" for each, at in zip(variables, positions, strict=True))


def row_text(variables: Sequence[Variable], row: Sequence[int]) -> str:
    """The name of one row of a conditional table, such as "P(Leak | Seal=worn)"."""
    *parents, child = variables
    return f"P({child.name} | {states_text(parents, row)})" if parents else f"P({child.name})"


def first(mask: Table) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(map(int, np.unravel_index(np.argmax(mask), np.shape(mask))))


def as_floats(factor: Factor) -> Factor:
    """The factor as a plain table of doubles."""
    if not isinstance(factor, Factor):
        raise ModelError(f"a model's tables must be Factor objects, not {type(factor).__name__}")
    return (
        factor
        if type(factor) is Factor and factor.values.dtype.char == "d"
        else Factor(factor.variables, factor.values)
    )


def check_weights(factor: Factor) -> None:
    """Every entry is finite and not negative."""
    values = factor.values
    if values.min() >= 0 and values.max() < np.inf:
        return
    at = first(~(np.isfinite(values) & (values >= 0)))
    raise ModelError(
        f"the table over ({', '.join(factor.names)}) holds {values[at]:g}"
        + (f" at {states_text(factor.variables, at)}" if at else "")
        + "; an entry must be a finite number that is not negative",
        variable=factor.names[-1] if at else None,
        row=at[:-1],
    )


def _divisors(values: Table) -> tuple[Table, Table]:
    """What to divide each row by, and which rows are too far from 1. An all-zero row is neither scaled nor wrong."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = values.sum(axis=-1, keepdims=True)
    error, rounding = np.abs(sums - 1), ROUNDING * values.shape[-1]
    return np.where((error <= rounding) | (sums == 0), 1, sums), ~(error <= ROW_TOLERANCE + rounding) & (sums != 0)


def _check_rows(factor: Factor) -> None:
    check_weights(factor)
    sums, wrong = _divisors(factor.values)
    if wrong.any():
        at = first(wrong)
        raise _wrong_sum(factor, at[:-1], sums[at])


def _wrong_sum(factor: Factor, row: tuple[int, ...], total: float) -> ModelError:
    message = f"{row_text(factor.variables, row)} sums to {total:.6g}; a row must sum to 1"
    return ModelError(message, variable=factor.names[-1], row=row)


def conditional(factor: Factor) -> Factor:
    """A table with axes `(*parents, child)`, checked, with its rows scaled to sum to 1. All-zero rows stay."""
    factor = as_floats(factor)
    return factor if _needs_no_scaling(factor.values) else conditionals([factor])[0]


def _needs_no_scaling(values: Table) -> bool:
    """A quick test for a table of few rows, on which `conditionals` spends its time in calls. It errs towards False."""
    if not values.ndim or values.size > BATCHED:
        return False
    size, entries = values.shape[-1], values.ravel()
    if not (entries.item(entries.argmin()) >= 0 and entries.item(entries.argmax()) <= 1):  # both find any NaN
        return False
    sums, rounding = entries.reshape(-1, size).dot(_ones(size)), ROUNDING * size / 2
    return bool(1 - rounding <= sums.item(sums.argmin()) and sums.item(sums.argmax()) <= 1 + rounding)


@lru_cache(maxsize=64)
def _ones(size: int) -> Table:
    return np.ones(size)


def _batches(factors: Sequence[Factor], key: Callable[[Table], int]) -> Iterator[tuple[list[int], Table]]:
    """The positions of factors whose tables have the same key, and their entries end to end."""
    groups: dict[int, list[int]] = {}
    for position, factor in enumerate(factors):
        if factor.values.size > BATCHED:
            yield [position], factor.values.ravel()
        else:
            groups.setdefault(key(factor.values), []).append(position)
    for positions in groups.values():
        yield positions, np.concatenate([factors[position].values for position in positions], axis=None)


def weights(factors: Iterable[Factor]) -> tuple[Factor, ...]:
    """Tables that pass `check_weights`. Small ones are checked together, as a call to NumPy costs more than they do."""
    tables = tuple(map(as_floats, factors))
    if not all(values.min() >= 0 and values.max() < np.inf for _, values in _batches(tables, lambda _: 0)):
        for table in tables:
            check_weights(table)
    return tables


def conditionals(factors: Iterable[Factor]) -> tuple[Factor, ...]:
    """`conditional` of each factor. Small tables whose rows are equally long are checked and scaled together."""
    given = tuple(map(as_floats, factors))
    if not all(factor.variables for factor in given):
        raise ModelError("a conditional table needs at least one variable: its child")
    if len(firsts := {id(factor.values): factor for factor in reversed(given)}) < len(given):  # as in unrolled steps
        checked = {
            key: table.values
            for key, table in zip(reversed(firsts), conditionals(reversed(firsts.values())), strict=True)
        }
        return tuple(
            [f if (new := checked[id(f.values)]) is f.values else Factor.wrap(f.variables, new) for f in given]
        )
    tables = list(given)
    for positions, values in _batches(given, lambda table: table.shape[-1]):
        rows = values.reshape(-1, given[positions[0]].values.shape[-1])
        divisors, wrong = _divisors(rows)
        if not values.min() >= 0 or wrong.any():
            for table in given:
                _check_rows(table)
        if (divisors != 1).any():
            scaled, start = (rows / divisors).ravel(), 0
            for position in positions:
                table = given[position]
                end = start + table.values.size
                tables[position] = Factor.wrap(table.variables, scaled[start:end].reshape(table.values.shape))
                start = end
    return tuple(tables)


def topological(parents: Mapping[str, Iterable[str]]) -> list[str]:
    """The names with parents before children, and otherwise in their order. A cycle is an error that spells it out."""
    done: dict[str, None] = {}
    for start in parents:
        if start in done:
            continue
        # The path from `start` up to an ancestor, each name with the parents that are still to be visited.
        path, on_path = [(start, iter(parents[start]))], {start}
        while path:
            for parent in path[-1][1]:
                if parent in on_path:
                    names = [name for name, _ in path]
                    raise _cycle([parent, *reversed(names[names.index(parent) :])])
                if parent not in done:
                    path.append((parent, iter(parents.get(parent, ()))))
                    on_path.add(parent)
                    break
            else:
                name = path.pop()[0]
                on_path.remove(name)
                done[name] = None
    return list(done)


def with_descendants(parents: Mapping[str, Iterable[str]], sources: Iterable[str]) -> set[str]:
    """The `sources`, and every name that a path of arcs leads to from one of them."""
    found = set(sources)
    for name in topological(parents):
        if not found.isdisjoint(parents.get(name, ())):
            found.add(name)
    return found


def _cycle(names: Sequence[str]) -> ModelError:
    shown = names if len(names) <= 12 else [*names[:10], "...", names[-1]]
    return ModelError(f"the arcs form a cycle: {' -> '.join(shown)}", variable=names[0])
