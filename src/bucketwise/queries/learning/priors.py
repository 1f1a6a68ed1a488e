"""What fitting starts from: tables without blanks, and the counts that stand behind them before any case is seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain, NoisyMax
from bucketwise.models.estimation import parameters, with_parameters


def without_blanks(table: Factor) -> Factor:
    """The table with its rows of zeros made uniform. Without any, it is the same object."""
    if isinstance(table, Chain) or table.values.any(axis=-1).all():
        return table
    return with_parameters(table, [table.values + ~table.values.any(axis=-1, keepdims=True)])


def without_zeros(table: Factor, least: float) -> Factor:
    """The table with about `least` in place of each zero. A noisy table's states without an effect keep none."""
    rows = [np.where(own > 0, own, least) for own in parameters(table)]
    if isinstance(table, NoisyMax):
        for effect, new in zip(table.effects, rows[1:], strict=True):
            idle = effect[:, -1 if table.descending else 0] == 1
            new[idle] = effect[idle]
    return with_parameters(table, rows)


class Experience:
    """The earlier cases behind the parameters of each table that is fitted.

    `given` is a count for each row of every table, or None for what the model stores. `digest` stands for the cases.
    A fit that has not converged leaves its own earlier cases in the annotations, beside that digest. Going on with the
    same cases starts from those again, and not from the experience that has the cases in it.
    """

    def __init__(
        self, model: Model, tables: Mapping[int, Factor], children: Mapping[int, str], given: float | None, digest: int
    ) -> None:
        self.model, self.given, self.digest = model, given, digest
        self.numbers: dict[str, list[int]] = {}  # of each variable's tables, of which a dynamic network has several
        self.counts: dict[int, list[Table]] = {}
        for number, table in tables.items():
            self.numbers.setdefault(children[number], []).append(number)
            rows = given if given is not None else self._stored(number, table)
            self.counts[number] = [rows * own for own in parameters(table)]
        for name, numbers in self.numbers.items():
            self._resume([own for n in numbers for own in self.counts[n]], model.annotations[name].unfinished_fit)

    def _stored(self, number: int, table: Factor) -> Any:
        names = self.model.names
        stored = self.model.annotations[names[number]].experience if number < len(names) else None
        if not stored or isinstance(table, NoisyMax) or len(stored) * table.variables[-1].size != table.values.size:
            return 0
        return np.maximum(stored, 0).reshape(*table.values.shape[:-1], 1)

    def _resume(self, counts: Sequence[Table], unfinished: Sequence[float] | None) -> None:
        ends = list(accumulate((own.size for own in counts), initial=1))
        if not unfinished or unfinished[0] != self.digest or len(unfinished) != ends[-1]:
            return
        for own, start in zip(counts, ends, strict=False):
            earlier = np.maximum(unfinished[start : start + own.size], 0).reshape(own.shape)
            if self.given is None:
                own[...] = earlier
            else:
                sums = earlier.sum(axis=-1, keepdims=True)
                np.divide(self.given * earlier, sums, out=own, where=sums > 0)

    def priors(self, number: int, start: Factor, prior: float) -> list[Table]:
        """What is added to the counts: a row's earlier cases if it has any, and else `prior` for each free entry."""
        pairs = zip(self.counts[number], parameters(start), strict=True)
        return [np.where(earlier.any(axis=-1, keepdims=True), earlier, prior * (own > 0)) for earlier, own in pairs]

    def annotations(self, totals: Mapping[int, list[Table]], converged: bool) -> dict[str, dict[str, Any]]:
        """For the fitted model, given the cases and the priors behind its parameters."""
        found = {}
        for name, numbers in self.numbers.items():
            old, first = self.model.annotations[name], numbers[0]
            changes: dict[str, Any] = {"unfinished_fit": None} if old.unfinished_fit else {}
            is_plain = numbers == [self.model.positions[name]] and len(totals[first]) == 1
            if (old.experience and first < len(self.model.names) and len(totals[first]) == 1) or (
                self.given and is_plain
            ):
                changes["experience"] = totals[first][0].sum(axis=-1).ravel().tolist()
            earlier = np.concatenate([own.ravel() for number in numbers for own in self.counts[number]])
            if not converged and ("experience" in changes or earlier.any()):
                changes["unfinished_fit"] = [self.digest, *earlier.tolist()]
            if changes:
                found[name] = changes
        return found
