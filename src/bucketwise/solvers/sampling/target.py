"""The distribution that a sampler draws from: a simplified problem, and the barren variables below it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate

import numpy as np

from bucketwise._native.ordering import ABSENT
from bucketwise.algebra.factors import Table
from bucketwise.caching import cached_property
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import bytes_text
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.reduced import ReducedProblem, select, without_barren
from bucketwise.engine.problems.simplify import simplify
from bucketwise.errors import TooLarge
from bucketwise.models.factor_graph import Scope


@dataclass(frozen=True, eq=False)
class Target:
    """A barren variable adds nothing to the sum, so it is drawn from its own table and never widens a bucket."""

    problem: Problem
    reduced: ReducedProblem
    barren_scopes: list[Scope]  # parents first
    barren_tables: list[Table]
    narrow_order: Sequence[int]  # one that was found for elimination, if any was

    @staticmethod
    def of(problem: Problem, narrow_order: Sequence[int] = (), simplified: bool = True) -> Target:
        """Unless it is `simplified`, the tables stay the conditionals that forward sampling draws from."""
        model, asked = problem.model, problem.question.marginals
        needed, barren = without_barren(problem._replace(question=Question()))
        table_of = {model.children[table]: table for table in set(without_barren(problem)[0]).difference(needed)}
        parents = {child: model.scopes[table][:-1] for child, table in table_of.items()}
        read = set(asked).union(*parents.values()).difference(barren)
        above = problem._replace(question=Question(marginals=tuple(sorted(read))))
        reduced = simplify(above, select(above)) if simplified else select(above, ()).conditioned(above)

        states = reduced.live | {variable: [state] for variable, state in problem.findings.states.items()}
        scopes, tables = [], []
        for child in TopologicalSorter(parents).static_order():
            if child in table_of and model.sizes[child] > 1:
                scope, table = model.scopes[table_of[child]], model.tables[table_of[child]]
                for axis, parent in enumerate(scope[:-1]):
                    table = table.take(states[parent], axis) if parent in states and parent not in table_of else table
                scopes.append(tuple(variable for variable, size in zip(scope, table.shape, strict=True) if size > 1))
                tables.append(np.ascontiguousarray(table))
        return Target(problem, reduced, scopes, tables, narrow_order)

    @property
    def asks_marginals(self) -> bool:
        return bool(self.problem.question.marginals)

    @cached_property
    def table_bytes(self) -> int:
        """Of the sampler's copy of the tables."""
        return sum(table.nbytes for table in (*self.reduced.tables(self.problem), *self.barren_tables))

    def require_memory(self, size: float, settings: Settings) -> None:
        """Refuse to sample if this many bytes do not fit beside the tables."""
        if size + self.table_bytes > settings.budget.memory:
            needed, limit = bytes_text(size + self.table_bytes), bytes_text(settings.budget.memory)
            raise TooLarge(f"even an estimate needs about {needed} for this model; the limit is {limit}")

    @cached_property
    def marginal_entries(self) -> tuple[Table, Table]:
        """Each wanted entry's place among a sampler's marginals, or -1; and the values of those that have none."""
        model, findings, question = self.problem.model, self.problem.findings, self.problem.question
        reduced, drawn = self.reduced, {scope[-1] for scope in self.barren_scopes}
        starts = list(accumulate(reduced.sizes, initial=0))
        asked = [variable for variable in question.marginals if variable not in findings.states]
        places = np.full(sum(model.sizes[variable] for variable in asked), -1)
        known, start = np.zeros(len(places)), 0
        for variable in asked:
            live: Sequence[int] = reduced.live.get(variable, range(model.sizes[variable]))
            if reduced.levels[variable] == ABSENT and variable not in drawn:
                known[start + live[0]] = 1
            else:
                places[start + np.asarray(live)] = range(starts[variable], starts[variable] + len(live))
            start += model.sizes[variable]
        return places, known
