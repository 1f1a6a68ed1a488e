"""Every query on random models, by every route through the planner, against enumeration."""

import oracle
import pytest
from hypothesis import given
from routes import ROUTES, route
from strategies import random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters


def case(rng):
    model = random_network(rng)
    return model, random_evidence(rng, model)


def close(log10):
    return pytest.approx(log10, abs=1e-10)


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_probability(way, rng):
    model, evidence = case(rng)
    with route(way, rng, model, "pr", evidence) as options:
        assert bw.probability(model, evidence, **options).log10 == close(
            oracle.log10(oracle.probability(model, evidence))
        )


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_marginals(way, rng):
    model, evidence = case(rng)
    asked = rng.choice([None, random_names(rng, model)])
    total = oracle.probability(model, evidence)
    with route(way, rng, model, "mar", evidence, asked) as options:
        if not total:
            with pytest.raises(bw.ImpossibleEvidence):
                bw.marginals(model, evidence, variables=asked, **options)
            return
        found = bw.marginals(model, evidence, variables=asked, **options)
    assert list(found) == list(asked or model.names)
    assert found.log10 == close(oracle.log10(total))
    for name, marginal in found.items():
        assert marginal.values.tolist() == pytest.approx(
            [*oracle.posterior(model, [name], evidence).values()], abs=1e-10
        )


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_joint_posterior(way, rng):
    model, evidence = case(rng)
    asked = random_names(rng, model, 2)
    with route(way, rng, model, "joint", evidence, asked) as options:
        options["memory"] = max(options.get("memory", 1e9), 128)
        if not oracle.probability(model, evidence):
            with pytest.raises(bw.ImpossibleEvidence):
                bw.posterior(model, asked, evidence, **options)
            return
        found = bw.posterior(model, asked, evidence, **options)
    assert found.names == tuple(asked)
    for labels, expected in oracle.posterior(model, asked, evidence).items():
        assert found[labels] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("task", ["mpe", "mmap"])
@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_best_assignment(task, way, rng):
    model, evidence = case(rng)
    asked = list(model.names) if task == "mpe" else random_names(rng, model)
    best = max(oracle.table(model, asked, evidence).values())

    def ask(**options):
        return (
            bw.mpe(model, evidence, **options) if task == "mpe" else bw.marginal_map(model, asked, evidence, **options)
        )

    with route(way, rng, model, task, evidence, asked) as options:
        if not best:
            with pytest.raises(bw.ImpossibleEvidence):
                ask(**options)
            return
        found = ask(**options)
    assert list(found.assignment) == [name for name in asked if not isinstance(evidence.get(name), str)]
    assert found.log10 == close(oracle.log10(best))
    assert oracle.log10(oracle.probability(model, [evidence, found.assignment])) == close(found.log10)


@given(rng=randoms)
def test_a_cached_program_serves_other_observed_states(rng):
    model = random_network(rng)
    observed = [model.variable(name) for name in random_names(rng, model)]
    parameters = Parameters(simplify=rng.random() < 0.5)
    for _ in range(4):
        evidence = [{variable.name: rng.choice(variable.states) for variable in observed}, random_evidence(rng, model)]
        found = bw.probability(model, evidence, parameters=parameters)
        assert found.log10 == close(oracle.log10(oracle.probability(model, evidence)))
