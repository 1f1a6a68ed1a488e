import math
from unittest import mock

import numpy as np
import oracle
import pytest
from hypothesis import given
from strategies import random_evidence, randoms

import bucketwise as bw
from bucketwise.engine.problems import folds
from bucketwise.models import structured


@given(rng=randoms)
def test_any_fold_keeps_its_answers_with_the_summed_parents_last(rng):
    parents = [bw.Variable(f"p{number}", size) for number, size in enumerate(rng.sample([1, 2, 2, 2, 2, 3], 5))]
    child = bw.Variable("child", 3)
    step = {(result, state): rng.randrange(3) for result in range(3) for state in "012"}
    priors = [bw.Factor(each, [rng.uniform(0.1, 1) for _ in each.states]).normalize() for each in parents]
    with (
        mock.patch.object(structured.Chain, "is_small", property(lambda _: False)),
        mock.patch.object(folds, "NARROW", 0),
    ):
        net = bw.BayesianNetwork([*priors, bw.deterministic_fold(child, parents, lambda *key: step[key], 0)])
        evidence = random_evidence(rng, net, 0.15) | {"child": {"0": 0.1, "1": 1, "2": 3}}
        asked = rng.sample(net.names, rng.randint(1, 5))
        if oracle.probability(net, evidence):
            found = bw.explanations(net, evidence, 4, variables=asked)
            oracle.check_explanations(net, evidence, asked, 4, found)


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
