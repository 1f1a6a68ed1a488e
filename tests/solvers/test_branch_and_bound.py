"""The search for best assignments, held to enumeration: its answers, and every interval on the way to them."""

import itertools
import math
import random
import signal

import numpy as np
import oracle
import pytest
from hypothesis import given
from routes import SEARCH_ONLY, alone, ticking
from strategies import all_values, random_evidence, random_names, random_network, random_tables, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.explanation import maximum_problem
from bucketwise.queries.optimum import optimum_problem
from bucketwise.solvers.branch_and_bound import BranchAndBound

SEARCH, ELIMINATION = SEARCH_ONLY, Parameters(search=False)
WEIGHTS = [[1, 2], [0, 1, 1, 2, 3, 5], [0, 1, 1], [0.1, 0.35, 0.7, 1.3, 2.9], [1e-200, 1, 7, 1e150], [0, 1e-3, 1, 1, 1]]
COSTS = [
    [0, 1],
    [0, 0, 6, 10, 14, math.inf],
    [-3, 0, 4, 4, 7, 1, 2, math.inf],
    [0.25, 1.1, 3.7, -0.3],
    [0, 1, 2, 3, 10**13],
    [0.01, 0.5, 0.27, 0.9, 0.04, 1e18],
    [1e-30, 3e-30, 7e-30, 0],
]


def check_every_step(model, problem, rng):
    values, summed = all_values(problem)
    ranked = np.sort(values[tuple(0 if v in summed else slice(None) for v in range(values.ndim))], axis=None)[::-1]
    ranked = ranked[ranked > -math.inf][: problem.question.best]
    best = values.max()
    close = {"rel": 1e-11, "abs": 0 if problem.question.arithmetic.zero else 1e-9}
    options = {"parameters": rng.choice([SEARCH, SEARCH, Parameters()]), "threads": rng.choice([1, 1, 3])}
    solver = alone(BranchAndBound, model, problem, **options)
    while solver.shared.answer is None:
        solver.step(0)
        lower, upper, states, exact = solver.shared.bracket
        assert exact or best <= upper
        assert (
            states is None or lower <= values[tuple(states)] or lower == pytest.approx(values[tuple(states)], **close)
        )
        kept = solver.live_states()
        narrowed = values[np.ix_(*(kept.get(v, range(size)) for v, size in enumerate(values.shape)))]
        assert narrowed.max() == pytest.approx(best, **close)
    assert solver.shared.answer.log == pytest.approx(best, **close)
    if len(ranked):
        rows = solver.shared.answer.assignments
        assert [values[tuple(row)] for row in rows] == pytest.approx(ranked, **close)
        assert solver.shared.answer.log + np.array(solver.shared.answer.gaps) == pytest.approx(ranked, **close)
        assert len({tuple(row[list(problem.question.outer)]) for row in rows}) == len(rows)


@pytest.mark.parametrize("k", [1, 7])
@pytest.mark.parametrize("sums", [False, True])
@given(rng=randoms)
def test_weights_at_every_step(sums, k, rng):
    model = bw.MarkovNetwork(*random_tables(rng, rng.choice(WEIGHTS)))
    asked = rng.sample(model.names, rng.randint(1, len(model.names))) if sums else None
    check_every_step(model, maximum_problem(model, asked, None, k), rng)


@pytest.mark.parametrize("palette", COSTS)
@given(rng=randoms)
def test_costs_at_every_step(palette, rng):
    model = bw.CostNetwork(*random_tables(rng, palette))
    check_every_step(model, optimum_problem(model), rng)


@given(rng=randoms)
def test_huge_whole_costs_are_exact_to_the_unit(rng):
    model = bw.CostNetwork(*random_tables(rng, [0, 1, 2, 10**13, 10**13 + 1, 10**13 + 3]))
    assert bw.optimize(model, parameters=SEARCH).cost == -all_values(optimum_problem(model))[0].max()


@pytest.mark.parametrize("simplified", [False, True])
@given(rng=randoms)
def test_queries_with_evidence_agree_with_fractions(simplified, rng):
    model = random_network(rng)
    evidence, k = random_evidence(rng, model), rng.choice([1, 1, 3, 500])
    asked = rng.choice([model.names, random_names(rng, model)])
    parameters = SEARCH_ONLY._replace(simplify=simplified)
    if oracle.probability(model, evidence):
        found = bw.explanations(model, evidence, k, variables=asked, parameters=parameters)
        oracle.check_explanations(model, evidence, asked, k, found)
    else:
        with pytest.raises(bw.ImpossibleEvidence):
            bw.marginal_map(model, asked, evidence, parameters=parameters)


@pytest.mark.parametrize("seed", range(6))
def test_larger_models_agree_with_elimination(seed):
    rng = random.Random(seed)
    variables = [bw.Variable(n, rng.choice([2, 2, 3])) for n in range(22)]
    pairs = rng.sample(list(itertools.combinations(variables, 2)), 100)
    palette = [[1, 2, 3], [0.3, 0.8, 1.1, 1.7, 2.3, 0.45]][seed % 2]
    model = bw.MarkovNetwork(bw.Factor(pair, rng.choices(palette, k=pair[0].size * pair[1].size)) for pair in pairs)
    asked = model.names[: 16 if seed < 3 else 22]
    solver = alone(BranchAndBound, model, maximum_problem(model, asked, None, 1), threads=1 + seed % 3)
    solver.step(60)
    assert solver.shared.answer.value.log10 == pytest.approx(
        bw.marginal_map(model, asked, parameters=ELIMINATION).log10
    )


@given(rng=randoms)
def test_a_value_to_beat_hides_nothing_above_it(rng):
    model = bw.CostNetwork(*random_tables(rng, rng.choice([[0, 4, 8], [0, 0.5], [0.25, 1.1, 3.7]])))
    problem = optimum_problem(model)
    best = all_values(problem)[0].max()
    job = alone(BranchAndBound, model, problem, parameters=SEARCH).job
    search = job.started(1, 1e9, math.inf, best - rng.choice([1e-6, 0.3, 4]))
    search.improve(60, math.inf)
    assert (search.is_solved, search.best()[0][0]) == (True, pytest.approx(best))


def test_idle_threads_leave_a_problem_without_variables_alone():
    model = bw.example("smoking")
    seen = dict.fromkeys(model.names, "yes")
    for _ in range(100):
        assert len(bw.explanations(model, seen, 3, threads=8, parameters=SEARCH)) == 1


def planted_clique(size, states, lead):
    rng = np.random.default_rng(0)
    variables, planted = [bw.Variable(n, states) for n in range(size)], rng.integers(states, size=size)
    factors = []
    for a, b in itertools.combinations(range(size), 2):
        table = rng.uniform(0.5, 1, (states, states))
        table[planted[a], planted[b]] = lead
        factors.append(bw.Factor([variables[a], variables[b]], table))
    return bw.MarkovNetwork(factors, variables), planted.tolist()


def test_a_clique_far_too_wide_is_solved_by_default():
    model, planted = planted_clique(30, 6, 1.01)
    found = bw.mpe(model)
    assert found.to_numpy().tolist() == planted
    assert found.log10 == pytest.approx(435 * math.log10(1.01))
    assert bw.plan(model, "mpe").needs_search


def test_runners_up_come_without_posteriors_where_the_sum_is_out_of_reach():
    model, planted = planted_clique(30, 6, 1.2)
    found = bw.explanations(model, k=2)
    assert found.to_numpy()[0].tolist() == planted
    assert found[1].log10 == pytest.approx(bw.probability(model, found[1].assignment).log10)
    assert found[1].posterior is None
    assert np.isnan(found.posteriors).all()
    assert "differs from the first" in repr(found)
    with pytest.raises(bw.TooLarge, match="out of reach"):
        _ = found.evidence_probability


def test_a_stopped_search_leaves_its_best_assignment_and_a_bound():
    model, _ = planted_clique(40, 6, 0.6)
    with pytest.raises(bw.TooLarge, match="a search reached") as stopped:
        bw.mpe(model, time_limit=1000, clock=ticking(5))
    interval = stopped.value.interval
    assert bw.probability(model, interval.assignment).log10 == pytest.approx(interval.log10_lower)
    assert interval.log10_lower < interval.log10_upper <= 0


def test_ctrl_c_leaves_the_interval_too(interruptible):
    model, _ = planted_clique(40, 6, 0.75)
    costs = bw.CostNetwork([bw.Factor(factor.variables, np.round(100 * factor.values)) for factor in model.factors])
    with pytest.raises(KeyboardInterrupt) as stopped:
        bw.optimize(costs, progress=lambda _: signal.raise_signal(signal.SIGINT))
    interval = stopped.value.interval
    assert interval.cost_lower < interval.cost_upper == costs.cost(interval.assignment)


@pytest.mark.parametrize("parameters", [SEARCH, ELIMINATION, Parameters(simplify=True, search=False)])
@pytest.mark.parametrize("reward", [-1e18, -1e200])
def test_a_huge_reward_that_no_solution_takes_hides_no_cost(reward, parameters):
    a, b, c = (bw.Variable(name, 2) for name in "abc")
    tables = {
        (a, b): [[reward, 0.27], [0.04, 0.02]],
        (b, c): [[math.inf, 0.91], [0.61, 0.73]],
        (a, c): [[0.54, math.inf], [0.82, 0]],
    }
    costs = bw.CostNetwork([bw.Factor(scope, table) for scope, table in tables.items()])
    assert bw.optimize(costs, parameters=parameters).cost == pytest.approx(0.75)
    intervals = list(bw.bounds(costs, "optimize", parameters=parameters))
    assert all(each.cost_lower <= 0.75 + 1e-12 for each in intervals)
    assert (intervals[-1].exact, intervals[-1].cost_upper) == (True, pytest.approx(0.75))


@pytest.mark.parametrize("holes", [6, 7])
def test_clause_learning_decides_whether_pigeons_fit(holes):
    pigeons = [bw.Variable(n, holes) for n in range(7)]
    apart = [bw.Factor(pair, 1 - np.eye(holes)) for pair in itertools.combinations(pigeons, 2)]
    model = bw.MarkovNetwork([*apart, bw.Factor(pigeons[0], np.arange(holes) + 1.0)])
    if holes == 7:
        assert bw.mpe(model, parameters=SEARCH).log10 == pytest.approx(math.log10(7))
    else:
        with pytest.raises(bw.ImpossibleEvidence):
            bw.mpe(model, parameters=SEARCH)


def test_a_search_that_runs_out_of_memory_claims_no_more_than_it_knows():
    model, _ = planted_clique(14, 4, 0.6)
    problem = maximum_problem(model, None, None)
    solver = alone(BranchAndBound, model, problem, memory="150K", parameters=SEARCH)
    best = bw.mpe(model, parameters=ELIMINATION).log10 * math.log(10)
    for _ in range(300):
        solver.step(0)
        assert solver.shared.bracket.lower - 1e-9 <= best <= solver.shared.bracket.upper + 1e-9
