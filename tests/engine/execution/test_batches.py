import math
import random
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import oracle
import pytest
from hypothesis import given
from strategies import grid, random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise.engine.execution import batches, native
from bucketwise.engine.execution.batches import solve_blocks
from bucketwise.engine.options import default_settings
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning.batches import GAP, Cases, block_length, plan_batch
from bucketwise.queries.marginals import marginals_problem
from bucketwise.solvers.solve import solve

SETTINGS = replace(default_settings(), threads=2)
solve_cases, solve_singly = partial(batches.solve_cases, solve=solve), partial(batches.solve_singly, solve=solve)


def random_cases(rng, model, names, rows, gaps=(0, 0, 0.5, 0.5, 1)):
    states = []
    for name in names:
        share, size = rng.choice(gaps), model.variable(name).size
        states.append([GAP if rng.random() < share else rng.randrange(size) for _ in range(rows)])
    return Cases(model.indices(names), np.array(states, np.int8))


def evidence_of(model, cases, row):
    pairs = zip(cases.variables, cases.states[:, row], strict=True)
    return {model.names[v]: model.variables[v].states[state] for v, state in pairs if state != GAP}


def enumerated(model, targets, evidence):
    weight = oracle.probability(model, evidence)
    if not weight:
        return -math.inf, [math.nan for name in targets for _ in model.variable(name).states]
    tables = {name: oracle.posterior(model, [name], evidence) for name in targets}
    return oracle.log10(weight), [tables[name][state,] for name in targets for state in model.variable(name).states]


def assert_same(found, expected):
    np.testing.assert_allclose(found.log10, expected.log10, rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(found.marginals, expected.marginals, rtol=1e-9, atol=1e-300)


@given(randoms)
def test_blocks_and_single_queries_agree_with_enumeration(rng):
    model = random_network(rng, 5)
    targets, shared = random_names(rng, model)[: rng.randint(0, 3)], random_evidence(rng, model, 0.15)
    cases = random_cases(rng, model, random_names(rng, model, 5), rng.choice([1, 2, 3, 9, 70, 300]))
    problem = marginals_problem(model, shared, targets)
    found = solve_cases(problem, cases, SETTINGS)
    assert_same(found, solve_singly(problem, cases, SETTINGS))
    for row in {0, cases.rows - 1}:
        log10, marginals = enumerated(model, targets, [shared, evidence_of(model, cases, row)])
        assert_same(found.of(row), batches.Answers(log10, marginals, None, None))


def star(signs, doubt):
    cause = bw.Variable("cause", 2)
    table = [[1 - doubt, doubt], [2 * doubt, 1 - 2 * doubt]]
    effects = [bw.Factor([cause, bw.Variable(f"e{n}", 2)], table) for n in range(signs)]
    return bw.BayesianNetwork([bw.Factor([cause], [0.5, 0.5]), *effects])


@pytest.mark.parametrize("gap", [GAP, 0])
def test_rows_of_one_block_may_differ_by_thousands_of_digits_and_stay_in_the_linear_domain(monkeypatch, gap):
    signs = [bw.Variable(f"e{n}", 2) for n in range(60)]
    chain = [bw.Factor(pair, [[1, 1e-50], [1, 3e-50]]) for pair in pairwise(signs)]
    model = bw.BayesianNetwork([bw.Factor(signs[:1], [0.5, 0.5]), *chain])
    states = np.array([[int(n < ones) for ones in range(2, 61)] for n in range(1, 60)], np.int8)
    states[:, 0] = [1] + [gap] * 58
    executors = []
    monkeypatch.setattr(
        batches, "NativeExecutor", lambda *a: executors.append(native.NativeExecutor(*a)) or executors[-1]
    )
    found = solve_cases(marginals_problem(model, None, ["e0"]), Cases(tuple(range(1, 60)), states), SETTINGS)
    np.testing.assert_allclose(found.log10, math.log10(2e-50) + np.arange(59) * math.log10(3e-50), rtol=1e-13)
    np.testing.assert_allclose(found.marginals, [[0.25] * 59, [0.75] * 59], rtol=1e-13)
    assert {executor.results.domain for executor in executors} == {native.LINEAR}


def test_a_row_whose_findings_pull_far_apart_and_back_leaves_the_others_exact():
    model = star(800, 1e-3)
    states = np.full((800, 9), GAP, np.int8)
    states[:, 0], states[:, 1], states[0, 2] = [0] * 400 + [1] * 400, 1, 1
    problem, cases = marginals_problem(model, None, ["cause"]), Cases(tuple(range(1, 801)), states)
    found = solve_blocks(problem, cases, plan_batch(problem, cases, SETTINGS), SETTINGS)
    assert found.log10[0] == pytest.approx(math.log10(0.5) + 400 * math.log10(2e-3 * 0.998), rel=1e-12)
    assert_same(found, solve_singly(problem, cases, SETTINGS))


@pytest.mark.parametrize("threads", [1, 3])
def test_many_blocks_give_each_row_its_own_answer(threads):
    settings = replace(SETTINGS, threads=threads, parameters=Parameters(thread_task=0))
    model = grid(2, 3)
    problem, cases = marginals_problem(model, None, ["x0_0"]), random_cases(random.Random(0), model, model.names, 5000)
    assert_same(solve_cases(problem, cases, settings), solve_singly(problem, cases, SETTINGS))


def test_a_cached_plan_holds_nothing_of_other_cases_or_other_evidence():
    model, rng = grid(3, 3), random.Random(1)
    for state, weight in [("0", 0.1), ("1", 0.1), ("1", 0.7)]:
        problem = marginals_problem(model, {"x0_1": state, "x1_1": {"0": weight, "1": 1}}, ["x0_0"])
        cases = random_cases(rng, model, ["x1_1", "x0_2"], 20, gaps=[0])
        assert_same(solve_cases(problem, cases, SETTINGS), solve_singly(problem, cases, SETTINGS))


@pytest.mark.parametrize(("memory", "lengths"), [(1e9, [56]), (1.5e5, [8, 24]), (2e4, [1]), (1200, [None])])
def test_blocks_shrink_to_the_memory_limit_and_then_give_way_to_single_queries(memory, lengths):
    model, settings = grid(6, 6), SETTINGS.within(memory=memory)
    problem = marginals_problem(model, None, ["x3_3"])
    cases = random_cases(random.Random(2), model, model.names, 30, gaps=[0.7])
    batch = plan_batch(problem, cases, settings)
    assert (batch and block_length(batch)) in lengths
    assert batch is None or batch.program.peak_bytes <= memory
    assert_same(solve_cases(problem, cases, settings), solve_singly(problem, cases, SETTINGS))


def test_a_network_too_wide_for_blocks_is_scored_where_its_cases_cut_it_up():
    model, rng = grid(40, 40), random.Random(3)
    problem, cases = marginals_problem(model, None, ["x5_5"]), random_cases(rng, model, model.names, 40, gaps=[0.3])
    assert plan_batch(problem, cases, SETTINGS) is None
    few = Cases(cases.variables, cases.states[:, :3])
    found = solve_cases(problem, few, SETTINGS)
    assert found.log10[2] == pytest.approx(bw.probability(model, evidence_of(model, few, 2)).log10)


def test_complete_columns_leave_the_graph():
    model = grid(30, 30)
    names = [name for name in model.names if int(name.split("_")[1]) % 2]
    problem, cases = marginals_problem(model, None, ["x4_4"]), random_cases(random.Random(4), model, names, 20, [0])
    assert plan_batch(problem, cases, SETTINGS).forecast.induced_width == 1
    assert_same(solve_cases(problem, cases, SETTINGS), solve_singly(problem, cases, SETTINGS))
