"""Sums and maxima in any number of blocks, against enumeration."""

from dataclasses import replace

import oracle
import pytest
from hypothesis import given
from strategies import random_network, randoms

from bucketwise.engine.options import default_settings
from bucketwise.engine.planning.planner import plan
from bucketwise.engine.problems.problem import MAX, SUM, Question
from bucketwise.errors import TooLarge
from bucketwise.queries.common import build_problem
from bucketwise.solvers.solve import solve


@given(rng=randoms)
def test_alternating_blocks(rng):
    model = random_network(rng)
    blocks = [[] for _ in range(rng.randint(3, 5))]
    for variable in range(len(model.variables)):
        rng.choice(blocks).append(variable)
    question = Question(rng.choice([SUM, MAX]), tuple(blocks[-1]), tuple(map(tuple, blocks[1:-1])))

    values = {tuple(world[name] for name in model.names): weight for world, weight in oracle.worlds(model)}
    for block, operator in zip(blocks, question.operators, strict=True):
        groups = {}
        for states, weight in values.items():
            groups.setdefault(tuple(None if at in block else s for at, s in enumerate(states)), []).append(weight)
        values = {states: (sum if operator is SUM else max)(weights) for states, weights in groups.items()}
    expected = pytest.approx(oracle.log10(sum(values.values())), abs=1e-9)

    problem, settings = build_problem(model, None, question), default_settings()
    assert solve(problem, settings).value.log10 == expected
    tight = settings.within(memory=0.7 * plan(problem, settings).forecast.peak_bytes)
    try:
        assert solve(problem, tight).value.log10 == expected
    except TooLarge:
        assert solve(problem, replace(settings, order="min-fill")).value.log10 == expected
