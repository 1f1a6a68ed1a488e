"""Marginal MAP whose sums are queries of their own: its incumbents, its bounds and its proofs."""

import math
import random

import numpy as np
import pytest
from routes import ticking
from strategies import all_values, random_tables

import bucketwise as bw
from bucketwise.engine.options import resolve_options
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning import planner
from bucketwise.queries.explanation import maximum_problem
from bucketwise.solvers.companions import WideAndOrSearch
from bucketwise.solvers.conditioning import sum_bounds
from bucketwise.solvers.scheduler import Scheduler
from bucketwise.solvers.shared import SharedProblem

WEIGHTS = [[1, 2], [0, 1, 1, 2, 3, 5], [0.1, 0.35, 0.7, 1.3, 2.9], [1e-200, 1, 7, 1e150], [0, 1e-3, 1, 1, 1, 1]]


def cases():
    for seed in range(120):
        rng = random.Random(seed)
        model = bw.MarkovNetwork(*random_tables(rng, rng.choice(WEIGHTS)))
        problem = maximum_problem(model, rng.sample(model.names, len(model.names) - rng.randint(1, 3)), None)
        parameters = Parameters(
            simplify=rng.random() < 0.3,
            shortest_turn=0,
            longest_turn=1e-5,
            first_mini_bucket=rng.choice([2, 8, 30]),
            mini_bucket_growth=rng.choice([2, 1000]),
            first_partial_sum=rng.choice([2, 30]),
            least_expansions=rng.choice([1, 1e12]),
        )
        settings = resolve_options(model, {"parameters": parameters, "threads": 1, "clock": ticking(0)})
        yield SharedProblem(problem, planner.drafted(problem, settings), settings), all_values(problem)[0]


def test_each_incumbent_has_its_whole_sum_and_the_search_ends_with_the_best():
    for shared, values in cases():
        *_, climbing = solvers = sum_bounds(shared, is_maximum=True)
        with Scheduler(shared, solvers) as scheduler:
            for _ in scheduler.turns():
                lower, upper, states, _ = shared.bracket
                assert lower - 1e-7 <= values.max() <= upper + 1e-7
                if states and climbing.budget.spent:
                    assert lower == pytest.approx(values[tuple(states)], abs=1e-6)
        assert shared.answer.log == pytest.approx(values.max(), abs=1e-7)


def test_and_or_search_proves_nothing_with_a_sum_that_the_incumbents_cannot_take():
    for shared, values in cases():
        solver = WideAndOrSearch(shared)
        solver.search.parameters = solver.search.parameters._replace(summed_entries=1, nodes_eliminate=False)
        while not solver.is_done and shared.answer is None:
            solver.step(1e-4)
            assert shared.bracket.lower - 1e-7 <= values.max() <= shared.bracket.upper + 1e-7
        assert shared.bracket.upper == pytest.approx(values.max(), abs=1e-6)


def test_climbing_improves_on_the_largest_term():
    gains = 0
    for shared, values in cases():
        largest, *_, climbing = sum_bounds(shared, is_maximum=True)
        while not largest.is_done:
            largest.step(1e-3)
        if shared.answer is None:
            climbing.step(0)
            first = shared.bracket.lower
            for _ in range(0 if climbing.is_done else 40):
                climbing.step(0)
            gains += shared.bracket.lower > first + 1e-6
            assert shared.bracket.lower <= values.max() + 1e-7
            assert shared.bracket.lower == pytest.approx(values[tuple(shared.bracket.incumbent)], abs=1e-6)
    assert gains > 10


def test_a_stopped_query_with_wide_sums_leaves_an_assignment_with_its_exact_value():
    rng, hidden = np.random.default_rng(0), [bw.Variable(f"h{n}", 2) for n in range(22)]
    asked = [bw.Variable(f"q{n}", 2) for n in range(80)]
    pairs = [(a, b) for n, a in enumerate(hidden) for b in hidden[:n]]
    pairs += [(each, hidden[at]) for each in asked for at in rng.choice(22, 4, replace=False)]
    model, names = (
        bw.MarkovNetwork([bw.Factor(pair, rng.uniform(0.5, 1, (2, 2))) for pair in pairs]),
        [v.name for v in asked],
    )
    assert bw.plan(model, "mmap", variables=names, time_limit=1).needs_search
    with pytest.raises(bw.TooLarge, match="a search reached") as stopped:
        bw.marginal_map(model, names, time_limit=1000, clock=ticking(4))
    found = stopped.value.interval
    assert found.log10_lower == pytest.approx(bw.probability(model, found.assignment).log10)
    assert found.log10_lower < found.log10_upper < math.inf


def test_a_query_ends_at_once_where_not_even_one_sum_is_within_reach():
    rng, variables = np.random.default_rng(0), [bw.Variable(n, 2) for n in range(70)]
    model = bw.MarkovNetwork(
        [bw.Factor([a, b], rng.uniform(0.5, 1, (2, 2))) for n, a in enumerate(variables) for b in variables[:n]]
    )
    with pytest.raises(bw.TooLarge, match="no way to a proof") as stopped:
        bw.marginal_map(model, model.names[:5], clock=ticking(1e-4))
    assert stopped.value.interval.log10_lower > -math.inf
