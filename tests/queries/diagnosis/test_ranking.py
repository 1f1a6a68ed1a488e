import math
import pickle
from collections import defaultdict
from unittest import mock

import oracle
import pytest
from hypothesis import given, settings
from routes import ROUTES, route
from strategies import grid, random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise.solvers import series


def mutual_information(model, target, name, evidence):
    joint = oracle.table(model, [*target, name], evidence)
    total, left, right = sum(joint.values()), defaultdict(int), defaultdict(int)
    for labels, weight in joint.items():
        left[labels[:-1]] += weight
        right[labels[-1]] += weight
    terms = (w / total * oracle.log10(w * total / left[key[:-1]] / right[key[-1]]) for key, w in joint.items() if w)
    return sum(terms) / math.log10(2)


@pytest.mark.parametrize("way", ROUTES)
@settings(max_examples=settings().max_examples // 2)
@given(rng=randoms)
def test_information_agrees_with_enumeration(way, rng):
    model = random_network(rng, 5)
    evidence, target = random_evidence(rng, model), random_names(rng, model, 2)
    with route(way, rng, model, "rank-tests", evidence, target) as options:
        if way == "simplified and sliced":
            options["memory"] += 200  # each target state has a plan of its own
        if not oracle.probability(model, evidence):
            with pytest.raises(bw.ImpossibleEvidence):
                bw.rank_tests(model, target, evidence, **options)
            return
        found = bw.rank_tests(model, target, evidence, **options)
    candidates = [name for name in model.names if name not in target and not isinstance(evidence.get(name), str)]
    expected = {name: mutual_information(model, target, name, evidence) for name in candidates}
    assert dict(found) == pytest.approx(expected, abs=1e-10)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    beliefs = oracle.posterior(model, target, evidence).values()
    assert found.entropy == pytest.approx(-sum(p * math.log2(p) for p in beliefs if p), abs=1e-10)


def test_costs_change_the_order_and_not_the_bits():
    net = bw.example("smoking")
    free, priced = bw.rank_tests(net, "Cancer"), bw.rank_tests(net, "Cancer", costs={"xray": 100})
    assert next(iter(free)) == "XRay" != next(iter(priced))
    assert priced["XRay"] == free["XRay"] == pytest.approx(100 * priced.per_cost["XRay"])
    assert list(bw.rank_tests(net, "Cancer", tests=["Smoking", "XRay"])) == ["XRay", "Smoking"]
    assert repr(pickle.loads(pickle.dumps(priced))) == repr(priced)


@pytest.mark.parametrize("cost", [-1, math.nan, math.inf, "3"])
def test_a_cost_is_a_number_from_zero_up(cost):
    with pytest.raises(bw.QueryError, match="cost of XRay"):
        bw.rank_tests(bw.example("smoking"), "Cancer", costs={"XRay": cost})


def test_it_takes_one_pass_for_each_target_state():
    with mock.patch.object(series, "execute", wraps=series.execute) as execute:
        assert len(bw.rank_tests(bw.example("student"), "Grade")) == 7
    assert execute.call_count == 3


def test_the_tests_for_a_very_rare_fault_are_still_ranked():
    fault, good, poor, other = (bw.Variable(name, 2) for name in ("fault", "good", "poor", "other"))
    tables = [([fault], [1, 1e-30]), ([other], [0.3, 0.7])]
    tables += [([fault, poor], [0.6, 0.4, 0.5, 0.5]), ([fault, good], [0.9, 0.1, 0.2, 0.8])]
    found = bw.rank_tests(bw.BayesianNetwork(bw.Factor(*table) for table in tables), "fault")
    assert list(found) == ["good", "poor", "other"]
    assert found["good"] == pytest.approx(1e-30 * (0.2 * math.log2(2 / 9) + 0.8 * 3), rel=1e-9, abs=0)
    assert found["other"] == 0


def test_too_many_joint_target_states_are_refused():
    model = grid(2, 30)
    with pytest.raises(bw.TooLarge):
        bw.rank_tests(model, model.names[:50])
