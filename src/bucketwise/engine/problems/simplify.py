"""Simplification given the observed states: unsupported states, fixed and equivalent variables, needless axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bucketwise._native.ordering import ABSENT, KEPT
from bucketwise._native.planning import Numbers, Simplifier
from bucketwise.engine.problems.problem import MAX, Arithmetic, Problem
from bucketwise.engine.problems.reduced import INNER, OUTER, ReducedProblem, lone_variables
from bucketwise.models.factor_graph import FactorGraph

NUMBERS = {Arithmetic.WEIGHTS: Numbers.WEIGHTS, Arithmetic.INTEGERS: Numbers.INTEGERS, Arithmetic.SCORES: Numbers.LOGS}


def simplify(
    problem: Problem, reduced: ReducedProblem, allowed: Mapping[int, Sequence[int]] | None = None
) -> ReducedProblem:
    """The same problem, often with a far smaller width. `allowed` first narrows variables to some states."""
    question = problem.question
    read = range(len(reduced.sizes)) if question.draws else set(question.marginals)
    eliminable = [variable for variable, level in enumerate(reduced.levels) if level == INNER and variable not in read]
    ranks = [OUTER + 1 if level == KEPT else level for level in reduced.levels]
    simplifier = Simplifier(reduced.sizes, ranks, eliminable, NUMBERS[question.arithmetic], question.inner is MAX)
    simplifier.add(reduced.scopes, reduced.tables(problem))
    for variable, state in reduced.states(problem).items():
        simplifier.restrict(variable, [state])
    for variable, states in (allowed or {}).items():
        simplifier.restrict(variable, states)

    if simplifier.run():
        remaining = simplifier.live
        scopes, tables = simplifier.functions()
    else:
        remaining = [[0]] * len(reduced.sizes)
        scopes, tables = [[]], [np.array(question.arithmetic.zero)]

    live = dict(reduced.live)
    for variable, (states, size) in enumerate(zip(remaining, reduced.sizes, strict=True)):
        if 0 < len(states) < size:
            live[variable] = [live[variable][state] for state in states] if variable in live else states
    sizes = [len(states) or 1 for states in remaining]
    levels = [level if size > 1 else ABSENT for level, size in zip(reduced.levels, sizes, strict=True)]
    keep = tuple(variable for variable in reduced.keep if sizes[variable] > 1)
    lone, ones = lone_variables(sizes, scopes, levels, question.arithmetic)
    base = FactorGraph(sizes, [*map(tuple, scopes), *lone], [*tables, *ones])
    return ReducedProblem(
        base, sizes, base.scopes, range(len(base.scopes)), levels, reduced.operators, keep, (), problem.data(), live
    )
