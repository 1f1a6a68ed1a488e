"""Folds whose step depends on the order of the parents, under marginal MAP.

A running result is maximised with the parents only up to the first summed one. From there on it is summed, which ties
all later parents into one table. Links that commute are simply chained in another order. Others are rewritten here to
take in the summed parents last, by swapping neighbours as in a decision diagram.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

from bucketwise.algebra.factors import MAX_TABULATED, Table
from bucketwise.engine.parameters import DEFAULTS
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.models.chains import one_hot
from bucketwise.models.factor_graph import FactorGraph

# A link as the result that follows each earlier result and each state of the parent.
_Step = tuple[tuple[int, ...], ...]

# A step that depends on the order of the parents can have ever more results, and is then left as it is.
MOST_GROWTH = 16
MOST_SWAPPED_ENTRIES = 1 << 22


def with_summed_parents_last(problem: Problem, narrow: float = DEFAULTS.narrow_noisy_max) -> Problem:
    """The same problem, with other auxiliary variables for the folds that would tie more than `narrow` states."""
    model, findings, question, _ = problem
    ordered = {number: rule for number, rule in model.rules.items() if not rule.commutes}
    if not ordered:
        return problem
    free, needed = set(question.outer) - findings.states.keys(), set(without_barren(problem)[0])
    unsummed = free | findings.states.keys()
    folds = {}
    for number, rule in ordered.items():
        if number in needed and model.results(rule)[-1] in model.determined:
            parents = model.inputs(rule)
            summed = tuple(parent not in unsummed for parent in parents)
            tied = parents[summed.index(True) :] if any(summed) else ()
            if math.prod(model.sizes[parent] for parent in tied if parent in free) > narrow:
                folds[number] = summed
    if not folds:
        return problem
    # The rewritten model holds the cached plans, so the latest one is kept.
    latest = model.memo.get("folds")
    if not latest or latest[0] != folds:
        latest = model.memo["folds"] = folds, _rewritten(model, folds)
    return problem._replace(model=latest[1])


def _rewritten(model: FactorGraph, folds: dict[int, tuple[bool, ...]]) -> FactorGraph:
    sizes, scopes, tables = list(model.sizes), list(model.scopes), list(model.tables)
    for number, summed in folds.items():
        rule = model.rules[number]
        if links := _sorted_links([tables[link] for link in rule.links], summed):
            parents = [parent for _, parent in sorted(zip(summed, model.inputs(rule), strict=True), key=itemgetter(0))]
            for at, parent, link in zip(rule.links, parents, links, strict=True):
                before, _, result = scopes[at]
                sizes[result], scopes[at], tables[at] = link.shape[2], (before, parent, result), link
    return replace(model, sizes=sizes, scopes=scopes, tables=tables, memo={})


def _sorted_links(links: Sequence[Table], summed: Sequence[bool]) -> list[Table] | None:
    """The links with those of the summed parents last, and each group in its own order. None if they grow too large."""
    steps: list[_Step] = [tuple(map(tuple, link.argmax(axis=2).tolist())) for link in links]
    widest, budget = MOST_GROWTH * max(map(len, steps)), MOST_SWAPPED_ENTRIES
    for place, start in enumerate(at for at, is_summed in enumerate(summed) if not is_summed):
        for at in range(start, place, -1):
            steps[at - 1], steps[at] = _swapped(steps[at - 1], steps[at])
            budget -= len(steps[at - 1]) * len(steps[at - 1][0]) * len(steps[at][0])
            if len(steps[at]) > widest or budget < 0:
                return None
    widths = [*map(len, steps[1:]), links[-1].shape[2]]
    if sum(len(step) * len(step[0]) * width for step, width in zip(steps, widths, strict=True)) > MAX_TABULATED:
        return None
    return [
        one_hot([result for row in step for result in row], width).reshape(len(step), -1, width)
        for step, width in zip(steps, widths, strict=True)
    ]


def _swapped(first: _Step, second: _Step) -> tuple[_Step, _Step]:
    """Two steps in the other order. The result between them says where each state of the first parent will lead."""
    between: dict[tuple[int, ...], int] = {}
    earlier = tuple(
        tuple(between.setdefault(leads, len(between)) for leads in zip(*(second[at] for at in row), strict=True))
        for row in first
    )
    return earlier, tuple(between)
