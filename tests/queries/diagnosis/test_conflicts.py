import pickle

import oracle
import pytest
from hypothesis import given, settings
from routes import route
from strategies import random_evidence, random_network, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters

CLASH = {"A": "1", "Cin": "0", "B": "1", "Or": "ok", "And1": "ok", "Xor2": "ok", "Cout": "0"}


@pytest.mark.parametrize("way", ["default", "own order", "simplified"])
@settings(max_examples=settings().max_examples // 2)
@given(rng=randoms)
def test_a_conflict_is_impossible_and_minimal(way, rng):
    model = random_network(rng, 5)
    evidence = [random_evidence(rng, model, 0.8), random_evidence(rng, model, 0.1)]
    with route(way, rng, model, "conflicts", evidence) as options:
        if not oracle.probability(model):
            with pytest.raises(bw.ImpossibleEvidence, match="weight zero"):
                bw.conflicts(model, evidence, **options)
            return
        found = bw.conflicts(model, evidence, **options)
    assert bool(found) == (not oracle.probability(model, evidence))
    if found:
        assert not oracle.probability(model, found.evidence)
        for spared in range(len(found)):
            assert oracle.probability(model, found.evidence[:spared] + found.evidence[spared + 1 :])


@pytest.mark.parametrize(
    "ask",
    [
        bw.marginals,
        bw.mpe,
        bw.explanations,
        lambda net, seen: bw.sample(net, 3, seen),
        lambda net, seen: bw.finding_effects(net, "Sum", seen),
        lambda net, seen: bw.posterior(net, "Sum", seen),
        lambda net, seen: bw.rank_tests(net, "Sum", seen),
        lambda net, seen: bw.sensitivity(net, {"Sum": "1"}, seen),
    ],
)
def test_the_error_names_the_conflict(ask):
    with pytest.raises(bw.ImpossibleEvidence, match="'And1=ok' and 'Cout=0' cannot hold together") as caught:
        ask(bw.example("circuit"), iter([CLASH]))
    assert pickle.loads(pickle.dumps(caught.value)).conflict == ("A=1", "B=1", "Or=ok", "And1=ok", "Cout=0")


def test_the_error_does_not_wait_for_a_costly_search():
    with pytest.raises(bw.ImpossibleEvidence) as caught:
        bw.marginals(bw.example("circuit"), CLASH, parameters=Parameters(naming_probe=1e-12))
    assert caught.value.conflict == ()


def test_findings_of_every_kind_are_named():
    net = bw.example("circuit")
    assert list(bw.conflicts(net, [{"a": 1}, {"B": 0}, {"A": 0}])) == ["A=1", "A=0"]
    evidence = [{"Or": ["ok", "stuck-1"], "Cout": {"0": 0.5}}, bw.Clause.parse("Both=1|Passed=1"), {"A": 1}]
    assert list(bw.conflicts(net, evidence)) == ["Or in {ok, stuck-1}", "Cout ~ {0: 0.5}", str(evidence[1])]
