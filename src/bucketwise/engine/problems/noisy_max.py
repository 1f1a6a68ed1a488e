"""Finding a model's noisy-MAX tables: those with a negative finding, and those that a maximum makes wide."""

from __future__ import annotations

import math

from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import without_barren
from bucketwise.models.chains import NoisyMax
from bucketwise.models.networks import BayesianNetwork, Network


def noisy_max_tables(model: Network) -> dict[int, NoisyMax]:
    """The noisy tables that have auxiliary variables, by the number of their child."""
    memo = model.factor_graph.memo
    if "noisy_max" not in memo:
        factors = model.factors if isinstance(model, BayesianNetwork) else ()
        memo["noisy_max"] = {child: f for child, f in enumerate(factors) if isinstance(f, NoisyMax) and not f.is_small}
    tables: dict[int, NoisyMax] = memo["noisy_max"]
    return tables


def wide_noisy_max(model: Network, problem: Problem, narrow: float) -> dict[int, int]:
    """The tables whose maximised parents have more than `narrow` combinations, each with their number."""
    if not (tables := noisy_max_tables(model)):
        return {}
    states, sizes = problem.findings.states, problem.model.sizes
    free, barren = set(problem.question.outer) - states.keys(), set(without_barren(problem)[1])
    combinations = {
        child: math.prod(sizes[parent] for parent in model.indices(table.variables[:-1]) if parent in free)
        for child, table in tables.items()
        if child not in barren and states.get(child) != table.weakest
    }
    return {child: count for child, count in combinations.items() if count > narrow}
