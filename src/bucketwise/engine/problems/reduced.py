"""A reduced problem: the tables and variables that its answer depends on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from bucketwise._native.ordering import ABSENT, KEPT, Graph
from bucketwise._native.planning import Op, Tree
from bucketwise.algebra.factors import Table
from bucketwise.engine.problems.problem import SUM, Arithmetic, Problem
from bucketwise.engine.problems.rules import shaped
from bucketwise.models.factor_graph import FactorGraph, Scope

INNER, OUTER = 0, 1


@dataclass(frozen=True, eq=False)
class ReducedProblem:
    """Tables, and a level for each variable: its block, KEPT, or ABSENT if it is assigned or not needed.

    Table i has the scope `scopes[i]` and is number `sources[i]` among the model's tables, then those of the findings,
    then `added`. A simplified one has tables of its own, in `base`, with the findings built in. It numbers each
    variable's `live` states afresh.
    """

    base: FactorGraph | None
    sizes: Sequence[int]
    scopes: Sequence[Sequence[int]]
    sources: Sequence[int]
    levels: Sequence[int]
    operators: Sequence[Op]
    keep: Scope
    added: Sequence[Table] = ()
    built_in: Hashable = None  # if it is simplified, the `Problem.data` that its tables hold for
    live: dict[int, list[int]] = field(default_factory=dict)  # for the variables that have lost states
    # If a simplified problem still takes observed states: the new number of each state of those that have lost some.
    renumbered: dict[int, dict[int, int]] | None = None
    is_part: bool = False  # whether some of the absent variables belong to other parts of the problem

    @property
    def simplified(self) -> bool:
        return self.built_in is not None

    def shape(self) -> Hashable:
        """All that a program depends on."""
        return tuple(self.sizes), tuple(self.scopes), tuple(self.levels), self.keep

    def graph(self) -> Graph:
        return Graph(self.sizes, self.scopes, self.levels)

    def tree(self, order: Sequence[int]) -> Tree:
        """The buckets along an order, as binary steps."""
        return Tree(self.sizes, self.scopes, order, self.levels, self.operators, self.keep)

    def eliminated_by(self, operator: Op) -> list[int]:
        return [v for v, level in enumerate(self.levels) if level >= 0 and self.operators[level] is operator]

    def restored(self, states: Sequence[int]) -> list[int]:
        """A state for each variable, turned from this problem's numbers into the model's."""
        found = list(states)
        for variable, live in self.live.items():
            found[variable] = live[states[variable]]
        return found

    def more_tables(self, problem: Problem) -> Sequence[Table]:
        """The tables that come after those of the model, or of `base`."""
        if self.simplified:
            return self.added
        tables = problem.findings.tables
        if tables and problem.question.arithmetic is Arithmetic.SCORES:
            with np.errstate(divide="ignore"):
                tables = [np.asarray(np.log(table)) for table in tables]
        return [*tables, *self.added]

    def states(self, problem: Problem) -> dict[int, int]:
        """The states of the assigned variables that the scopes still name."""
        states = problem.findings.states
        if self.renumbered:
            return states | {variable: numbers[states[variable]] for variable, numbers in self.renumbered.items()}
        return {} if self.simplified and self.renumbered is None else states

    def admits(self, states: Mapping[int, int]) -> bool:
        """False if simplification has found one of these observed states to be impossible."""
        return not self.renumbered or all(states[variable] in numbers for variable, numbers in self.renumbered.items())

    def tables(self, problem: Problem) -> list[Table]:
        """One table for each scope."""
        every = [*(self.base or problem.model).tables, *self.more_tables(problem)]
        return [every[source] for source in self.sources]

    def conditioned(self, problem: Problem) -> ReducedProblem:
        """The same tables with the observed states built in, and without the axes that then have one state."""
        states = {variable: 0 for variable, size in enumerate(self.sizes) if size == 1} | self.states(problem)
        scopes, tables = list(map(tuple, self.scopes)), self.tables(problem)
        for at, scope in enumerate(scopes if states else ()):
            if not states.keys().isdisjoint(scope):
                scopes[at] = tuple([variable for variable in scope if variable not in states])
                tables[at] = np.asarray(tables[at][tuple(states.get(v, slice(None)) for v in scope)], order="C")
        base = FactorGraph([1 if v in states else size for v, size in enumerate(self.sizes)], scopes, tables)
        blocks = self.levels, self.operators, self.keep
        return ReducedProblem(base, base.sizes, scopes, range(len(scopes)), *blocks, (), problem.data(), self.live)


def select(problem: Problem, order: object = None) -> ReducedProblem:
    """Assign the observed variables, prune what the question does not need, and put each variable in its block.

    The chains of rules follow `order` if that is a tuple of variables, and stay as the model has them if it is empty.
    """
    model, findings, question, _ = problem
    sizes = [*model.sizes, *findings.auxiliary_sizes] if findings.auxiliary_sizes else model.sizes
    all_scopes = [*model.scopes, *findings.scopes] if findings.scopes else model.scopes
    sources, barren = without_barren(problem)

    levels = [INNER] * len(sizes)
    for level, block in enumerate(question.blocks, 1):
        for variable in block:
            levels[variable] = level
    for variable in question.keep:
        levels[variable] = KEPT
    single = [variable for variable, size in enumerate(sizes) if size == 1] if 1 in sizes else []
    for variable in chain(findings.states, single, barren):
        levels[variable] = ABSENT
    if not question.weighs:
        sources = _without_separated(problem, all_scopes, sources, levels)
    if model.rules:
        all_scopes = shaped(model, sizes, all_scopes, sources, levels, order if isinstance(order, tuple) else None)
    if question.outer or question.between:
        _lift_determined(levels, all_scopes, {*model.determined, *range(len(model.sizes), len(sizes))})

    scopes = all_scopes if len(sources) == len(all_scopes) else [all_scopes[source] for source in sources]
    keep = tuple(variable for variable in question.keep if levels[variable] == KEPT)
    each_has_a_table = len(model.children) == len(sizes)
    lone, ones = ([], []) if each_has_a_table else lone_variables(sizes, scopes, levels, question.arithmetic)
    if lone:
        scopes, sources = [*scopes, *lone], [*sources, *range(len(all_scopes), len(all_scopes) + len(lone))]
    operators = question.operators[: max(max(levels, default=0), 0) + 1]
    live = {variable: [0] for variable in single}
    return ReducedProblem(None, sizes, scopes, sources, levels, operators, keep, ones, live=live)


def lone_variables(
    sizes: Sequence[int], scopes: Iterable[Sequence[int]], levels: Sequence[int], arithmetic: Arithmetic
) -> tuple[list[Scope], list[Table]]:
    """A neutral table for each variable that is in no table, since its states still count."""
    held = np.zeros(len(sizes), bool)
    held[np.fromiter(chain.from_iterable(scopes), np.intp)] = True
    lone = [variable for variable in np.flatnonzero(~held).tolist() if levels[variable] != ABSENT]
    neutral = 0.0 if arithmetic is Arithmetic.SCORES else 1.0
    by_size = {size: np.full(size, neutral) for size in {sizes[variable] for variable in lone}}
    return [(variable,) for variable in lone], [by_size[sizes[variable]] for variable in lone]


def without_barren(problem: Problem) -> tuple[Sequence[int], list[int]]:
    """The tables that are needed, and the barren variables: those whose tables sum to 1 and vanish."""
    model, findings, question, names = problem
    count = len(model.scopes) + len(findings.scopes)
    # A barren variable sums to 1 but does not maximise to 1, so it stays when it is maximised.
    all_are_asked = 0 < len(names) == max(len(question.marginals), len(question.outer))
    if not model.children or question.inner is not SUM or all_are_asked or question.between:
        return range(count), []
    table_of = {child: table for table, child in model.children.items()}
    others = (scope for table, scope in enumerate(model.scopes) if table not in model.children)
    stack = [*chain(findings.states, question.outer, question.keep, question.marginals, *findings.scopes, *others)]
    while stack:
        table = table_of.pop(stack.pop(), None)
        if table is not None:
            stack += model.scopes[table]
    dropped = set(table_of.values())
    return [table for table in range(count) if table not in dropped], list(table_of)


def _lift_determined(levels: list[int], scopes: Sequence[Scope], determined: set[int]) -> None:
    """A function of outer variables alone joins them. Eliminated before them, it would tie them all together."""
    inputs: dict[int, Scope] = {}
    for scope in filter(None, scopes if determined else ()):
        if scope[-1] in determined and levels[scope[-1]] == INNER:
            inputs.setdefault(scope[-1], scope[:-1])
    # A link waits for the result before it, which may come later among the tables.
    waiting, ready, found = dict[int, list[int]](), list(inputs)[::-1], dict[int, int]()
    while ready:
        own = inputs[result := ready.pop()]
        if (inner := next((v for v in own if levels[v] == INNER and v not in found), None)) is None:
            found[result] = max([INNER, *(found.get(v, OUTER if levels[v] == KEPT else levels[v]) for v in own)])
            ready += waiting.pop(result, ())
        else:
            waiting.setdefault(inner, []).append(result)
    # A constant, such as the first result of a chain, goes only as far as the results that it leads to.
    for result in reversed(list(found)):
        levels[result] = found[result]
        found.update({v: found[result] for v in inputs[result] if found.get(v) == INNER})


def _without_separated(
    problem: Problem, scopes: Sequence[Scope], sources: Sequence[int], levels: list[int]
) -> list[int]:
    """Drop the parts that evidence separates from the question. One with a zero stays: it could be impossible."""
    model, _, question, _ = problem
    own, with_zeros = len(model.scopes), model.sources.with_zeros()
    holders: dict[int, list[int]] = {}
    for source in sources:
        for variable in scopes[source]:
            if levels[variable] != ABSENT:
                holders.setdefault(variable, []).append(source)
    needed = {s for s in sources if s >= own or with_zeros[s]}
    stack = [*chain(question.keep, question.marginals, *question.blocks, *(scopes[source] for source in needed))]
    while stack:
        for source in holders.pop(stack.pop(), ()):
            if source not in needed:
                needed.add(source)
                stack += scopes[source]
    for variable in holders:
        levels[variable] = ABSENT
    return sorted(needed)
