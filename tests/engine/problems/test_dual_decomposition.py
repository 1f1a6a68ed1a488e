"""The relaxation's bound, and the states that it removes, against enumeration."""

import math

import oracle
from hypothesis import given
from strategies import random_evidence, random_network, randoms

from bucketwise.engine.problems.dual_decomposition import decomposed
from bucketwise.engine.problems.reduced import select
from bucketwise.queries.explanation import maximum_problem


@given(rng=randoms)
def test_the_bound_holds_and_every_best_assignment_survives(rng):
    model = random_network(rng)
    evidence = random_evidence(rng, model)
    problem, worlds = maximum_problem(model, None, evidence), list(oracle.worlds(model, evidence))
    most = max(weight for _, weight in worlds)
    best, dual = oracle.log10(most) * math.log(10), decomposed(problem, select(problem))
    for _ in range(6):
        dual.sweep(rng.choice([best, -math.inf]))
        assert dual.bound >= best
    for world in (world for world, weight in worlds if weight == most > 0):
        assert all(variable.index(world[variable.name]) in dual.live(n) for n, variable in enumerate(model.variables))
