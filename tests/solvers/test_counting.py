"""The model counter, forced onto small models and held to enumeration, and on larger ones to elimination."""

import gc
import itertools
import math
import random
import threading
from collections import defaultdict
from fractions import Fraction

import constraint_oracle
import numpy as np
import oracle
import pytest
from formulas import formula, pigeons, queens, random_circuit, random_clauses
from routes import SEARCH_ONLY, alone
from strategies import grid, random_evidence, random_names, random_network, random_table, random_variables

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.problems.problem import Question
from bucketwise.queries.common import build_problem
from bucketwise.queries.counting import count_problem
from bucketwise.solvers.formulas import counting
from bucketwise.solvers.formulas.clausal import Clausal
from bucketwise.solvers.formulas.jobs import Call

ELIMINATING = {"parameters": Parameters(search=False)}


@pytest.fixture(autouse=True)
def answers(monkeypatch):
    """What the native counter has answered, so that a test can tell that it was asked."""
    seen, read = [], Call.answer
    monkeypatch.setattr(Call, "answer", lambda self: (answer := read(self)) and (seen.append(answer) or answer))
    return seen


def searching(rng):
    """With a cache that holds a few components, or all of them."""
    memory = rng.choice([600, 2000, 20_000, "64M"])
    return {"parameters": SEARCH_ONLY._replace(simplify=False), "memory": memory, "threads": rng.choice([1, 1, 3])}


def test_networks_agree_with_enumeration(answers):
    for seed in range(150):
        rng = random.Random(seed)
        model = random_network(rng)
        evidence, options = random_evidence(rng, model), searching(rng)
        total = oracle.probability(model, evidence)
        assert bw.probability(model, evidence, **options).log10 == pytest.approx(oracle.log10(total), abs=1e-10)
        if not total:
            continue
        found = bw.marginals(model, evidence=evidence, **options)
        for name in found:
            due = oracle.posterior(model, [name], evidence)
            assert list(found[name].values) == pytest.approx(list(due.values()), rel=1e-10, abs=1e-300)
        names = random_names(rng, model)
        joint = bw.posterior(model, names, evidence, **options).values.ravel()
        due = oracle.posterior(model, names, evidence)
        assert list(joint) == pytest.approx([due[labels] for labels in sorted(due)], abs=1e-12)
    assert len(answers) > 250


def test_constraints_agree_with_enumeration(answers):
    for seed in range(200):
        rng = random.Random(seed)
        variables = random_variables(rng, 8)
        shown = rng.choice([variables, rng.sample(variables, rng.randint(1, len(variables)))])
        palette = rng.choice([[1], [0, 1, 2, 2**50], [0.5, 1, 3], [1e-300, 1e300, 0.1]])
        scopes = [rng.sample(shown, rng.randint(1, min(2, len(shown)))) for _ in range(rng.randint(0, 4))]
        weights = [bw.Factor(scope, random_table(rng, scope, palette)) for scope in scopes]
        rules, holds = constraint_oracle.random_constraints(rng, variables, 5)
        model = bw.ConstraintNetwork(rules, variables, weights, shown)
        solutions = list(filter(holds, constraint_oracle.worlds(variables)))
        distinct = {tuple(world[v.name] for v in shown): world for world in solutions}.values()
        due = sum(math.prod(map(Fraction, constraint_oracle.entries(weights, world))) for world in distinct)

        options = searching(rng)
        found = bw.count(model, **options)
        assert found.log10 == pytest.approx(oracle.log10(Fraction(due)), abs=1e-10)
        assert found.count in (None, due)
        assert bw.satisfiable(model, **options) == bool(solutions)
        assert not solutions or bw.solution(model, **options) in solutions
    assert len(answers) > 400


@pytest.mark.parametrize("seed", range(40))
def test_larger_formulas_agree_with_elimination(seed, answers):
    rng = random.Random(seed)
    count = rng.randint(30, 90)
    numbers = list(range(1, count + 1))
    if seed % 2:
        clauses = random_circuit(rng, 15, count - 15) + random_clauses(rng, numbers, count // 4, [3, 4], 12)
    else:
        clauses = random_clauses(rng, numbers, int(count * rng.uniform(1.5, 3)), [2, 3, 3, 3, 3, 4, 8], 14)
    options, model = searching(rng) | {"memory": rng.choice([500_000, "64M"])}, formula(count, clauses)
    total = bw.count(model, **ELIMINATING)
    assert bw.count(model, **options).count == total.count

    projected = formula(count, clauses, shown=rng.sample(model.names[:24], 12) + rng.sample(model.names[24:], 2))
    assert bw.count(projected, **options).count == bw.count(projected, **ELIMINATING).count
    assert len(answers) == 2

    weights = [bw.Factor([v], [rng.random(), 10 ** rng.uniform(-30, 30)]) for v in rng.sample(model.variables, 20)]
    network, asked = bw.MarkovNetwork(weights, model.variables), rng.choice([model.names, model.names[::7]])
    if total:
        found, due = (bw.marginals(network, [*model.constraints], variables=asked, **o) for o in (options, ELIMINATING))
        for name in asked:
            assert found[name].values == pytest.approx(due[name].values, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("seed", range(10))
def test_gates_that_the_shown_inputs_define(seed):
    rng = random.Random(seed)
    clauses = random_circuit(rng, 12, 50) + random_clauses(rng, list(range(1, 63)), 25, [4, 5], 14)
    shown = [f"x{number}" for number in range(1, rng.choice([11, 13]))]
    model = formula(62, clauses, shown=shown)
    assert bw.count(model, **searching(rng)).count == bw.count(model, **ELIMINATING).count


@pytest.mark.parametrize("palette", [[1], [1, 3, 2**40], [0.3, 1e-200, 1e200]])
def test_narrow_components_go_to_the_kernels(palette, answers):
    """Colourings with weights, whose counts need several primes or leave the range of a double."""
    rng = random.Random(len(palette))
    nodes = [bw.Variable(f"n{number}", rng.choice([2, 3, 4, 5])) for number in range(120)]
    pairs = [(nodes[at], other) for at in range(115) for other in rng.sample(nodes[at + 1 : at + 6], 2)]
    rules = [
        bw.Clause([(a.name, s, False), (b.name, s, False)]) for a, b in pairs for s in range(1, min(a.size, b.size))
    ]
    rules += [bw.Clause([(node.name, 1) for node in nodes[at : at + 14 : 2]]) for at in range(0, 100, 9)]
    weights = [bw.Factor(pair, random_table(rng, pair, palette)) for pair in pairs[::3]]
    model = bw.ConstraintNetwork(rules, nodes, weights)
    found, due = bw.count(model, parameters=SEARCH_ONLY, threads=2), bw.count(model, **ELIMINATING)
    assert (found.count, found.log10) == (due.count, pytest.approx(due.log10, abs=1e-10))

    network = bw.MarkovNetwork(weights, nodes)
    found, due = (
        bw.marginals(network, rules, parameters=SEARCH_ONLY),
        bw.marginals(network, rules, **ELIMINATING),
    )
    for name in model.names:
        assert found[name].values == pytest.approx(due[name].values, rel=1e-8, abs=1e-300)
    assert [answer.eliminations > 0 for answer in answers] == [True, True]


@pytest.mark.parametrize("seed", range(4))
def test_long_clauses_across_many_blocks(seed, answers):
    """Each demand must be met by some block. The kernels take such clauses by inclusion and exclusion."""
    rng = random.Random(seed)
    blocks, demands, switches = 9, 6, 3
    starts = range(0, blocks * (demands + switches), demands + switches)
    needs = [[rng.choice([v, -v]) for v in rng.sample(range(1, switches + 1), 2)] for _ in range(blocks * demands)]
    clauses = [[start + switches + demand + 1 for start in starts] for demand in range(demands)]
    for (start, demand), need in zip(itertools.product(starts, range(demands)), needs, strict=True):
        clauses += [[-(start + switches + demand + 1), int(math.copysign(start + abs(n), n))] for n in need]

    ways = {0: 1}  # by the set of demands that are met so far
    for block in range(blocks):
        own, before, ways = needs[block * demands : (block + 1) * demands], ways, defaultdict(int)
        for setting in itertools.product(*((v, -v) for v in range(1, switches + 1))):
            able = sum(1 << demand for demand, need in enumerate(own) if set(need) <= set(setting))
            for (met, count), more in itertools.product(before.items(), range(able + 1)):
                ways[met | more] += count * (more & able == more)
    model = formula(blocks * (demands + switches), clauses)
    assert bw.count(model, parameters=SEARCH_ONLY, threads=1) == ways[2**demands - 1]
    assert answers[0].eliminations


@pytest.mark.parametrize("size", [3, 16, 17, 40, 300])
def test_large_domains(size):
    rng = np.random.default_rng(size)
    a, b, c = bw.Variable("a", size), bw.Variable("b", size), bw.Variable("c", 5)
    one, other = (rng.random(shape) * (rng.random(shape) < 2 / shape[1]) for shape in [(size, size), (size, 5)])
    one[0, 0] = other[0, 0] = 1
    model = bw.MarkovNetwork([bw.Factor([a, b], one), bw.Factor([b, c], other)])
    due = one @ other
    assert bw.posterior(model, ["a", "c"], parameters=SEARCH_ONLY).values == pytest.approx(due / due.sum())


def test_a_count_keeps_every_digit():
    """The independent sets of a path are counted by Fibonacci's numbers."""
    before, due = 1, 2
    for _ in range(599):
        before, due = due, before + due
    model = formula(600, [[-n, -n - 1] for n in range(1, 600)])
    assert bw.count(model, parameters=SEARCH_ONLY) == due


@pytest.mark.parametrize("seed", range(6))
def test_a_part_without_solutions_leaves_its_siblings_right(seed):
    """Where the switch is on, the pigeons cannot be housed, and clauses learned from that mention the other part."""
    rng = random.Random(seed)
    switch, others = 21, list(range(22, 42))
    rest = random_clauses(rng, others, 40, [3]) + [[switch, *c] for c in random_clauses(rng, others, 5, [2])]
    model = formula(41, [[-switch, *clause] for clause in pigeons(4)] + rest)
    assert bw.count(model, **searching(rng)) == int(bw.count(formula(41, [[-switch], *rest]), **ELIMINATING))


def test_many_conflicts():
    """Enough for the solver to restart and to forget clauses."""
    assert not bw.satisfiable(formula(72, pigeons(8)), parameters=SEARCH_ONLY)


@pytest.mark.parametrize("threads", [1, 4])
def test_search_takes_over_where_elimination_does_not_fit(threads, answers):
    model = queens(10)
    assert bw.count(model, memory="8M", threads=threads) == 724
    placed = [int(column) for column in bw.solution(model, memory="8M").values()]
    assert all(abs(placed[a] - placed[b]) not in (0, b - a) for a, b in itertools.combinations(range(10), 2))
    assert answers


def test_no_search_is_offered_where_zeros_cannot_pay():
    def offered(model):
        return alone(Clausal, model, build_problem(model, None, Question())).is_suited()

    dense = grid(60, 60)
    differ = [bw.Factor(factor.variables, 1 - np.eye(2)) for factor in dense.factors if len(factor.variables) == 2]
    assert not offered(dense)
    assert not offered(bw.MarkovNetwork([*dense.factors, differ[0]]))
    assert offered(bw.MarkovNetwork([*dense.factors, *differ]))


def test_an_unfinished_count_is_bracketed_and_leaves_no_thread():
    """The interval includes the variables that no constraint mentions."""
    board = queens(14)
    model = bw.ConstraintNetwork(board.constraints, [bw.Variable(f"free{number}", 10) for number in range(30)])
    solver = alone(lambda shared: counting.Counting(Clausal(shared)), model, count_problem(model), threads=2)
    while solver.shared.bracket.lower == -math.inf:
        solver.step(0.02)
    assert solver.shared.answer is None
    assert (
        math.log(10**30) - 1e-9 < solver.shared.bracket.lower < math.log(365_596 * 10**30) < solver.shared.bracket.upper
    )
    del solver
    gc.collect()
    assert not any(thread.name == "bucketwise-count" for thread in threading.enumerate())
