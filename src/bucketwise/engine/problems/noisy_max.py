"""Noisy-MAX tables under a maximum, in the form that the search takes.

The results of their chains are summed, so elimination would tie all of a table's maximised parents into one message.
The search bounds a noisy-OR as a whole. A noisy-MAX of n states is n - 1 independent ones: the strongest draw is the
highest state z that some parent draws, and noisy-OR z says whether one does, given that none draws a higher state.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bucketwise._native.ordering import ABSENT
from bucketwise.algebra.factors import Table
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import INNER, ReducedProblem, select, without_barren
from bucketwise.models.chains import one_hot
from bucketwise.models.factor_graph import Rule, Scope


class NoisyOr(NamedTuple):
    """An effect is absent with probability exp(-start - a term for the state of each input)."""

    inputs: list[int]  # none is summed
    terms: Table  # end to end
    start: float
    output: int
    signs: list[int]  # for each state of `output`: whether the effect is absent (-1), present (1) or either (0)


def wide_noisy_max(problem: Problem, narrow: float) -> list[Rule]:
    """The tables whose maximised parents have more than `narrow` combinations."""
    model, findings, question, _ = problem
    if not question.best or not (rules := [rule for rule in model.rules.values() if rule.is_noisy_max]):
        return []
    free, needed = set(question.outer) - findings.states.keys(), set(without_barren(problem)[0])
    return [
        rule
        for rule in rules
        if rule.tables[0] in needed
        and (first := model.scopes[rule.tables[0]][0]) not in findings.states
        and first not in model.determined
        and model.sizes[first] > 1
        and math.prod([model.sizes[parent] for parent in model.inputs(rule) if parent in free]) > narrow
    ]


def with_noisy_ors(problem: Problem, rules: list[Rule], reorder: bool = False) -> tuple[ReducedProblem, list[NoisyOr]]:
    """The tables that are left once noisy-ORs replace the links of `rules`, and those noisy-ORs.

    The tables may have new summed variables. With `reorder`, or where some input is summed, the inputs of each are in
    the order that `select` finds for its chain. Otherwise they are in the model's.
    """
    model, known = problem.model, {*problem.question.outer, *problem.findings.states}
    reorder = reorder or not all(known.issuperset(model.inputs(rule)) for rule in rules)
    reduced = select(problem, None if reorder else ())
    sizes, levels, added = list(reduced.sizes), list(reduced.levels), list(reduced.added)
    scopes, found = dict(zip(reduced.sources, reduced.scopes, strict=True)), []

    def variable(size: int) -> int:
        sizes.append(size)
        levels.append(INNER)
        return len(sizes) - 1

    def add(scope: Scope, table: Table) -> None:
        scopes[len(model.tables) + len(problem.findings.tables) + len(added)] = scope
        added.append(table)

    for rule in rules:
        (first, *_, last), weakest = rule.tables, rule.settled[0][0]
        after, links = {scopes[link][0]: link for link in rule.links}, [first]
        for _ in rule.links:
            links.append(after[scopes[links[-1]][-1]])
        summed = [link for link in links[1:] if levels[model.scopes[link][1]] == INNER]
        others = [link for link in links[1:] if levels[model.scopes[link][1]] != INNER]
        for table in (first, *others):
            levels[scopes.pop(table)[-1]] = ABSENT
        draws = np.vstack([model.tables[first], *(model.tables[link][weakest] for link in others)])
        draws, inputs = draws[:, :: -1 if weakest else 1], [model.scopes[link][1] for link in others]
        with np.errstate(all="ignore"):
            terms = np.nan_to_num(np.log1p(draws[:, 1:] / draws.cumsum(axis=1)[:, :-1]).T.copy(), posinf=math.inf)

        size, child = draws.shape[1], model.scopes[last][-1]
        if not summed and (size == 2 or levels[child] != INNER):
            del scopes[last]
            for strength, own in enumerate(terms, 1):
                signs = [-1] * strength + [1] + [0] * (size - 1 - strength)
                found.append(NoisyOr(inputs, own[1:], own[0], child, signs[:: -1 if weakest else 1]))
            continue
        # With an output each, a sum over the draw can go into the noisy-ORs one by one.
        result: Scope = ()  # the strongest draw so far
        for strength, own in enumerate(terms, 1):
            found.append(NoisyOr(inputs, own[1:], own[0], output := variable(2), [-1, 1]))
            state = abs(weakest - strength)
            moves = np.column_stack([np.arange(size), np.full(size, state)])
            add((*result, output, following := variable(size)), one_hot(moves if result else moves[weakest], size))
            result = (following,)
        for table in (*summed, last):
            scopes[table], result = (*result, *model.scopes[table][1:]), model.scopes[table][-1:]
    return replace(
        reduced, sizes=sizes, scopes=[*scopes.values()], sources=[*scopes], levels=levels, added=added
    ), found
