import math

import numpy as np
import oracle
import pytest
from hypothesis import given
from strategies import as_chain, random_evidence, randoms

import bucketwise as bw
from bucketwise.engine.options import default_settings
from bucketwise.engine.problems import folds
from bucketwise.engine.problems.problem import Question
from bucketwise.queries.common import build_problem
from bucketwise.solvers.solve import solve


@given(rng=randoms)
def test_any_fold_keeps_its_answers_with_the_summed_parents_last(rng):
    parents = [bw.Variable(f"p{number}", size) for number, size in enumerate(rng.sample([1, 2, 2, 2, 2, 3], 5))]
    child = bw.Variable("child", 3)
    step = {(result, state): rng.randrange(3) for result in range(3) for state in "012"}
    priors = [bw.Factor(each, [rng.uniform(0.1, 1) for _ in each.states]).normalize() for each in parents]
    net = bw.BayesianNetwork([*priors, as_chain(bw.deterministic_fold(child, parents, lambda *key: step[key], 0))])
    evidence = random_evidence(rng, net, 0.15) | {"child": {"0": 0.1, "1": 1, "2": 3}}
    asked = rng.sample(net.names, rng.randint(1, 5))
    if oracle.probability(net, evidence):
        problem = build_problem(net, evidence, Question(outer=net.indices(asked), best=4))
        found = solve(folds.with_summed_parents_last(problem, narrow=0), default_settings())
        due = sorted(filter(None, oracle.table(net, asked, evidence).values()), reverse=True)[:4]
        assert found.value.log10 + np.array(found.gaps) / math.log(10) == pytest.approx(list(map(oracle.log10, due)))
        best = {name: net.variable(name).states[found.assignments[0][net.index(name)]] for name in asked}
        best = {name: state for name, state in best.items() if net.index(name) not in problem.findings.states}
        assert oracle.log10(oracle.probability(net, [evidence, best])) == pytest.approx(found.value.log10)


@pytest.mark.parametrize("asked", [range(2, 100), range(1, 100, 2), [*range(50), *range(52, 100)]])
def test_a_count_stays_narrow_wherever_its_summed_parents_stand(asked):
    pumps, alarm = [bw.Variable(number, 2) for number in range(100)], bw.Variable("alarm", ["false", "true"])
    count = bw.deterministic_fold(alarm, pumps, lambda n, pump: min(n + int(pump), 3), 0, lambda n: n == 3)
    net = bw.BayesianNetwork([*(bw.Factor(pump, [0.9, 0.1]) for pump in pumps), count])
    rest = 100 - len(asked)
    among_rest = np.array([math.comb(rest, n) * 0.1**n * 0.9 ** (rest - n) for n in range(rest + 1)])
    due = max(0.1**n * 0.9 ** (len(asked) - n) * among_rest[3 - n :].sum() for n in range(4))
    best = bw.marginal_map(net, [str(number) for number in asked], {"alarm": True})
    assert best.log10 == pytest.approx(math.log10(due))
