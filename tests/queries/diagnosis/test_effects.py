import pickle
from unittest import mock

import oracle
import pytest
from hypothesis import given, settings
from routes import route
from strategies import random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.diagnosis import effects
from bucketwise.queries.findings import findings_of


@pytest.mark.parametrize("way", ["default", "own order", "simplified", "one at a time"])
@settings(max_examples=settings().max_examples // 2)
@given(rng=randoms)
def test_effects_agree_with_enumeration(way, rng):
    model = random_network(rng, 5)
    evidence, (target,) = random_evidence(rng, model, 0.5), random_names(rng, model, 1)
    if not oracle.probability(model, evidence):
        return
    with route(way, rng, model, "effects", evidence) as options:
        options["parameters"] = options["parameters"]._replace(withdraw_at_once=way != "one at a time")
        found = bw.finding_effects(model, target, evidence, **options)
    assert len(found) == len(evidence)
    for finding, name in zip(findings_of(model, evidence), evidence, strict=True):
        others = {other: given for other, given in evidence.items() if other != name}
        expected = list(oracle.posterior(model, [target], others).values())
        assert found[finding.label].values.tolist() == pytest.approx(expected, abs=1e-10)
    assert list(found.shifts.values()) == sorted(found.shifts.values(), reverse=True)


@pytest.mark.parametrize("at_once", [False, True])
def test_several_targets_are_taken_one_at_a_time(at_once):
    net, seen, targets = bw.example("smoking"), {"Dyspnoea": "yes", "XRay": "yes"}, ["Cancer", "Bronchitis"]
    found = bw.finding_effects(net, targets, seen, parameters=Parameters(withdraw_at_once=at_once))
    alone = {name: bw.finding_effects(net, name, seen) for name in targets}
    for label, shift in found.shifts.items():
        assert shift == pytest.approx(sum(each.shifts[label] for each in alone.values()))
        assert all(found[label][name].values == pytest.approx(alone[name][label].values) for name in targets)
    assert found.posterior["Cancer"]["yes"] == pytest.approx(oracle.posterior(net, ["Cancer"], seen)["yes",])
    assert ("XRay=yes", "Cancer", "yes") in {(row[0], row[1], row[3]) for row in found.sheet().rows}


def test_constraints_and_repeated_findings():
    net, clause, soft = (
        bw.example("smoking"),
        bw.Clause.parse("XRay=yes|Smoking=yes"),
        {"Bronchitis": {"no": 1, "yes": 3}},
    )
    seen = {"Dyspnoea": "yes"}
    found = bw.finding_effects(net, "Cancer", [seen, clause, soft, soft, {"dyspnoea": "YES"}])
    assert len(found) == 4
    expected = {
        "Dyspnoea=yes": [clause, soft, soft],
        str(clause): [seen, soft, soft],
        "Bronchitis ~ {no: 1, yes: 3} (2)": [seen, clause, soft],
    }
    for label, others in expected.items():
        assert found[label]["yes"] == pytest.approx(bw.posterior(net, "Cancer", others)["yes"])
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_many_findings_take_one_run_for_each_target_state():
    cause, signs = bw.Variable("cause", 2), [bw.Variable(f"sign{n}", 2) for n in range(800)]
    rows = [[0.9, 0.1, 0.1, 0.9]] * 400 + [[0.1, 0.9, 0.9, 0.1]] * 400
    tables = [bw.Factor([cause, sign], row) for sign, row in zip(signs, rows, strict=True)]
    model = bw.BayesianNetwork([bw.Factor(cause, [0.5, 0.5]), *tables])
    with mock.patch.object(effects, "posterior", wraps=effects.posterior) as posterior:
        found = bw.finding_effects(model, "cause", dict.fromkeys(signs, 1))
    assert posterior.call_count == 1
    assert (found["sign0=1"]["1"], found["sign799=1"]["1"]) == pytest.approx((0.1, 0.9))
