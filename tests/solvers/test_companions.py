"""The companions of branch and bound, and its groups of exclusive states, each forced to find a known optimum."""

import itertools
import math
import os
import random

import numpy as np
import pytest
from routes import SEARCH_ONLY, alone
from strategies import all_values, random_tables

import bucketwise as bw
from bucketwise._native.search import Method
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.explanation import maximum_problem
from bucketwise.queries.optimum import optimum_problem
from bucketwise.solvers.branch_and_bound import BranchAndBound

SEEDS = range(int(os.environ.get("BUCKETWISE_SEEDS", 25)))
ELIMINATION = Parameters(search=False)
GROUPS_FIRST = SEARCH_ONLY._replace(groups_from=0, groups_gain=-1e9, root_share=1, paying_root_share=1)
# Ties, forbidden entries, rewards, and costs so huge that they would round the others away.
COSTS = [
    [0, 1],
    [0, 0, 0, 6, 10, 14, 3, math.inf],
    [-3, 0, 4, 4, 7, 1, 2],
    [0.25, 1.1, 3.7, -0.3],
    [0, 1, 2, 3, 0, 10**13],
    [0, 1, 2, 10**10, 10**10 + 1, 10**13, 10**13 + 3],
    [0.01, 0.5, 0.27, 0.9, 0.04, 0.33, 1e18],
    [1, 2, 0, 5, 3, 0, 1e18],
    [1e-30, 3e-30, 7e-30, 0],
]
WEIGHTS = [[1, 2], [0, 1, 1, 2, 3, 5, 1, 1], [0.1, 0.35, 0.7, 1.3, 2.9], [1e-200, 1, 7, 1e150], [1e-3, 1, 1, 1]]


def banded(rng, palette):
    """Too many variables to enumerate. Tables join near neighbours, so that subproblems come apart and recur."""
    variables = [bw.Variable(n, rng.choice([2, 2, 3])) for n in range(rng.randint(12, 26))]
    windows = [variables[first : first + rng.randint(3, 8)] for first in range(len(variables) - 2) for _ in range(2)]
    scopes = [rng.sample(window, rng.choice([1, 2, 2, 2, 3])) for window in windows]
    return [bw.Factor(s, rng.choices(palette, k=math.prod(v.size for v in s))) for s in scopes], variables


def packing(rng, palette):
    """State 0 of each variable costs something by itself, and nothing in any table with others."""
    variables = [bw.Variable(n, rng.choice([2, 2, 2, 3])) for n in range(rng.randint(5, 13))]
    sizes = [abs(cost) for cost in palette if cost < math.inf]
    factors = [
        bw.Factor(v, [sum(rng.choices(sizes, k=2)), *rng.choices([0, 0, *sizes], k=v.size - 1)]) for v in variables
    ]
    for _ in range(rng.randint(1, 5) * len(variables)):
        scope = rng.sample(variables, rng.choice([2, 2, 2, 2, 3]))
        table = np.zeros([variable.size for variable in scope])
        inner = table[(slice(1, None),) * len(scope)]
        inner.flat = rng.choices([*sizes, *[math.inf] * 2 * len(sizes)], k=inner.size)
        factors.append(bw.Factor(scope, table))
    return factors, variables


def spin_glass(rng, palette):
    """Tables of pairs of two states. In half of the models they are symmetric, as those of a maximum cut are."""
    variables, is_cut = [bw.Variable(n, 2) for n in range(rng.randint(3, 14))], rng.random() < 0.5
    finite, factors = [cost for cost in palette if cost < math.inf], []
    for pair in itertools.combinations(variables, 2):
        a, b, c, d = rng.choices(finite, k=4)
        factors += [bw.Factor(pair, [[a, b], [b, a] if is_cut else [c, d]])] * rng.choice([0, 1, 1, 2])
    return factors + [bw.Factor(variable, rng.choices(finite, k=2)) for variable in variables if not is_cut], variables


def least_size(problem):
    """Of the numbers that are added up. Rewards and costs may cancel, but their rounding does not."""
    sizes = np.abs(np.concatenate([[], *problem.model.tables], axis=None))
    return np.min(sizes, where=sizes > 0, initial=1) if problem.question.arithmetic.zero else 1e3


def forced(method, model, problem, best, rng, parameters=SEARCH_ONLY):
    """Checks every bracket on the way to the answer. True if the method itself has given that."""
    parameters = parameters._replace(and_or_entries=rng.choice([2, 2, 40, 1e6]))
    solver = alone(BranchAndBound, model, problem, parameters=parameters, threads=1)
    is_exact = isinstance(model, bw.CostNetwork) and model.is_whole and abs(best) < 2**50
    slack = 0 if is_exact or math.isinf(best) else 1e-11 * (abs(best) + least_size(problem))
    solver._native()
    is_done = is_own = False
    while solver.shared.answer is None:
        is_own = not is_done and solver.setup_work(method) < math.inf and rng.random() < 0.95
        is_done |= not solver.lend(method if is_own else Method.BRANCH_AND_BOUND, 0, solver.budget) and is_own
        assert solver.shared.bracket.lower - slack <= best <= solver.shared.bracket.upper + slack
    assert solver.shared.answer.log == pytest.approx(best, abs=slack, rel=0)
    return is_own


def least_cost(model):
    if math.prod(model.sizes) < 1e5:
        return -all_values(optimum_problem(model))[0].max()
    try:
        return bw.optimize(model, parameters=ELIMINATION).cost
    except bw.ImpossibleEvidence:
        return math.inf


@pytest.mark.parametrize(
    ("method", "generator"),
    [
        (Method.AND_OR, random_tables),
        (Method.AND_OR, banded),
        (Method.CORES, random_tables),
        (Method.CORES, packing),
        (Method.PACKING, packing),
        (Method.QUADRATIC, spin_glass),
    ],
)
def test_each_method_proves_the_least_cost(method, generator):
    proofs = 0
    for seed, palette in itertools.product(SEEDS, COSTS):
        rng = random.Random(seed)
        factors, variables = generator(rng, palette)
        model = bw.CostNetwork(factors, variables=variables)
        proofs += forced(method, model, optimum_problem(model), -least_cost(model), rng)
    assert proofs > len(SEEDS) / 2


@pytest.mark.parametrize("sums", [False, True])
def test_and_or_search_finds_the_largest_weight(sums):
    proofs = 0
    for seed, palette in itertools.product(SEEDS, WEIGHTS):
        rng = random.Random(seed)
        model = bw.MarkovNetwork(*rng.choice([random_tables, banded, banded])(rng, palette))
        asked = rng.sample(model.names, rng.randint(1, min(14, len(model.names)))) if sums else model.names
        try:
            best = bw.marginal_map(model, asked, parameters=ELIMINATION).log10 * math.log(10)
        except (bw.ImpossibleEvidence, bw.ModelError):
            best = -math.inf
        proofs += forced(Method.AND_OR, model, maximum_problem(model, asked, None), best, rng)
    assert proofs > len(SEEDS) / 2


def test_groups_of_exclusive_states_keep_the_least_cost():
    for seed, palette in itertools.product(SEEDS, COSTS):
        rng = random.Random(seed)
        factors, variables = packing(rng, palette)
        model = bw.CostNetwork(factors, variables=variables)
        forced(Method.BRANCH_AND_BOUND, model, optimum_problem(model), -least_cost(model), rng, GROUPS_FIRST)


@pytest.mark.parametrize("method", [Method.AND_OR, Method.CORES, Method.PACKING])
def test_separate_parts_each_get_their_own_attempt(method):
    for seed in SEEDS:
        rng = random.Random(seed)
        palette, pieces = rng.choice(COSTS[:5]), []
        for piece in range(rng.randint(6, 12)):
            factors, variables = packing(rng, palette)
            own = {variable.name: bw.Variable(f"{piece}_{variable.name}", variable.size) for variable in variables}
            pieces.append([bw.Factor([own[v.name] for v in factor.variables], factor.values) for factor in factors])
        model = bw.CostNetwork([*itertools.chain(*pieces)])
        best = -sum(least_cost(bw.CostNetwork(factors)) for factors in pieces)
        forced(method, model, optimum_problem(model), best, rng, SEARCH_ONLY._replace(nodes_eliminate=seed % 3 == 0))


@pytest.mark.parametrize("method", [Method.CORES, Method.PACKING])
def test_a_huge_saving_does_not_round_the_cutoff(method):
    for seed in range(300):
        factors, variables = packing(rng := random.Random(seed), [0, 1, 2, 3, 0, 10**13])
        model = bw.CostNetwork(factors, variables=variables)
        forced(method, model, optimum_problem(model), -least_cost(model), rng)


def work_to_prove(method, model, most):
    """The counted work of one method, and the least cost."""
    solver = alone(BranchAndBound, model, optimum_problem(model), threads=1)
    while solver.shared.answer is None:
        solver.lend(method if solver.setup_work(method) < math.inf else Method.BRANCH_AND_BOUND, 1e-3, solver.budget)
        assert solver.budget.spent < most
    return solver.budget.spent, -solver.shared.answer.log


def chain_of_clusters(count):
    """Equal clusters, each of which shares one variable with the next."""
    rng = np.random.default_rng(0)
    variables = [bw.Variable(n, 4) for n in range(11 * count + 1)]
    tables = {pair: rng.integers(2, size=(4, 4)) for pair in itertools.combinations(range(12), 2)}
    return bw.CostNetwork(
        [
            bw.Factor([variables[11 * k + a], variables[11 * k + b]], t)
            for k in range(count)
            for (a, b), t in tables.items()
        ]
    )


def test_clusters_that_share_a_variable_cost_their_sum():
    (few, _), (many, cost) = (work_to_prove(Method.AND_OR, chain_of_clusters(count), 5) for count in (3, 12))
    assert cost == bw.optimize(chain_of_clusters(12), parameters=ELIMINATION).cost
    assert many < 16 * few


@pytest.mark.parametrize("method", [Method.BRANCH_AND_BOUND, Method.PACKING])
def test_groups_bound_a_matching_that_pairs_alone_cannot(method):
    edges = {pair: bw.Variable(str(pair), 2) for pair in itertools.combinations(range(14), 2)}
    touching = [(edges[a], edges[b]) for a, b in itertools.combinations(edges, 2) if {*a} & {*b}]
    factors = [bw.Factor(edge, [1, 0]) for edge in edges.values()]
    model = bw.CostNetwork(factors + [bw.Factor(pair, [[0, 0], [0, math.inf]]) for pair in touching])
    assert work_to_prove(method, model, 0.2)[1] == len(edges) - 7


def test_the_semidefinite_bound_proves_the_largest_cut_of_a_complete_graph():
    pairs = itertools.combinations([bw.Variable(n, 2) for n in range(40)], 2)
    assert (
        work_to_prove(Method.QUADRATIC, bw.CostNetwork([bw.Factor(pair, np.eye(2)) for pair in pairs]), 0.1)[1] == 380
    )


def test_a_permutation_leaves_no_group_idle():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        variables = [bw.Variable(n, 5 + seed % 2) for n in range(5)]
        apart = np.where(np.eye(variables[0].size), math.inf, 0)
        model = bw.CostNetwork(
            [
                bw.Factor(pair, apart + rng.integers(9, size=apart.shape))
                for pair in itertools.combinations(variables, 2)
            ]
        )
        forced(Method.BRANCH_AND_BOUND, model, optimum_problem(model), -least_cost(model), rng, GROUPS_FIRST)


def test_cores_refute_a_formula_that_one_soft_clause_switches_on():
    rng = random.Random(0)
    switch, *variables = (bw.Variable(n, 2) for n in range(121))
    factors = [bw.Factor(switch, [1, 0])]
    for _ in range(700):
        table = np.zeros((2,) * 4)
        table[1, *rng.choices([0, 1], k=3)] = math.inf
        factors.append(bw.Factor([switch, *rng.sample(variables, 3)], table))
    assert work_to_prove(Method.CORES, bw.CostNetwork(factors), 0.05)[1] == 1
