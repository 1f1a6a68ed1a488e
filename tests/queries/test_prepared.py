"""A prepared query gives what the query does, with one plan."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import oracle
import pytest
from hypothesis import given
from strategies import clique, grid, random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.engine.planning import planner
from bucketwise.models.evidence import resolve
from bucketwise.solvers.elimination import Elimination
from bucketwise.solvers.reordering import Narrowing
from bucketwise.solvers.shared import SharedProblem

SMOKING = bw.example("smoking")


@pytest.fixture
def lowered():
    """Counts the programs that are written."""
    with mock.patch.object(planner, "lower", wraps=planner.lower) as lower:
        yield lower


@pytest.mark.parametrize("simplify", [False, True])
@given(rng=randoms)
def test_every_call_agrees_with_enumeration(simplify, rng):
    model = random_network(rng)
    observed, target = random_names(rng, model), rng.choice(model.names)
    parameters = Parameters(simplify=simplify)
    total, beliefs, best = (
        bw.prepare(model, task, observed, parameters=parameters) for task in ("pr", "marginals", "mpe")
    )
    one = bw.prepare(model, "posterior", observed, variables=target, parameters=parameters)
    for turn in range(4):
        seen = {name: rng.choice(model.variable(name).states) for name in observed}
        evidence = [seen, random_evidence(rng, model)] if turn == 3 else [seen]
        weight = oracle.probability(model, evidence)
        assert total(evidence).log10 == pytest.approx(oracle.log10(weight), abs=1e-9)
        if not weight:
            with pytest.raises(bw.ImpossibleEvidence):
                beliefs(evidence)
            continue
        shares = [
            float(oracle.probability(model, [*evidence, {target: s}]) / weight) for s in model.variable(target).states
        ]
        assert beliefs(evidence)[target].values == pytest.approx(shares, abs=1e-9)
        assert one(evidence).values == pytest.approx(shares, abs=1e-9)
        found = best(evidence)
        assert found.log10 == pytest.approx(bw.mpe(model, evidence).log10, abs=1e-9)
        assert found.log10 == pytest.approx(oracle.log10(oracle.probability(model, [*evidence, found.assignment])))


def test_a_pickled_query_brings_its_plan_and_threads_share_it(lowered):
    model = grid(7, 9)
    cases = [{"x0_0": str(n % 2), "x3_5": str(n // 2 % 2)} for n in range(200)]
    expected = [bw.marginals(model, case).to_numpy() for case in cases[:4]] * 50
    stored = pickle.dumps(bw.prepare(model, "mar", cases[0].keys()))
    planner.plans.clear()
    lowered.reset_mock()
    ask = pickle.loads(stored)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda case: ask(case).to_numpy(), cases))
    assert np.allclose(found, expected, atol=1e-14)
    assert not lowered.called


@pytest.mark.parametrize(
    "options", [{"memory": 2000}, {"parameters": Parameters(logarithms=True)}], ids=["sliced", "logs"]
)
def test_a_prepared_query_keeps_its_options(options):
    model = clique(7, 3, 0)
    ask = bw.prepare(model, "marginals", ["x2"], **options)
    assert ask.forecast.peak_bytes <= options.get("memory", np.inf)
    for state in "012":
        assert ask({"x2": state}).to_numpy() == pytest.approx(bw.marginals(model, {"x2": state}).to_numpy())


def test_other_tasks_take_their_own_arguments():
    assert len(bw.prepare(SMOKING, "explanations", "XRay")({"XRay": "yes"}, k=3)) == 3
    assert bw.prepare(bw.example("map-colouring"), "count", "SA")({"SA": "red"}) == 6
    assert bw.prepare(bw.example("oil-wildcatter"), "meu")().value == pytest.approx(22.5)


def test_a_query_that_cannot_fit_is_refused_when_it_is_prepared():
    with pytest.raises(bw.TooLarge, match="induced width"):
        bw.prepare(clique(70, 2, 0), "marginals", "x0")


def test_new_numbers_need_no_new_plan(lowered):
    first, second = grid(5, 11, seed=1), grid(5, 11, seed=2)
    bw.marginals(first, {"x0_0": "1"})
    lowered.reset_mock()
    found = bw.marginals(second, {"x0_0": "0"})
    assert not lowered.called
    assert found.log10 == pytest.approx(bw.probability(second, {"x0_0": "0"}, order="min-fill").log10)


def test_a_posterior_pruned_for_one_model_is_not_reused_where_a_zero_makes_the_evidence_impossible():
    a, b = bw.Variable("a", 2), bw.Variable("b", 2)
    positive, with_zero = (bw.MarkovNetwork([bw.Factor(a, [1, 3]), bw.Factor(b, [p, 1])]) for p in (1, 0))
    assert bw.posterior(positive, "a", {"b": "0"})["1"] == 0.75
    with pytest.raises(bw.ImpossibleEvidence):
        bw.posterior(with_zero, "a", {"b": "0"})


@pytest.mark.parametrize("first", ["0", "1"])
def test_a_plan_that_a_search_has_narrowed_serves_no_other_states(first):
    """The search rules out states for one call's evidence, and elimination then takes over on what is left."""
    switch, spins = bw.Variable("switch", 2), clique(6, 2, seed=0)
    model = bw.MarkovNetwork(
        [*spins.factors, *(bw.Factor([switch, x], np.eye(2) + 1e-30) for x in spins.variables[:2])]
    )
    ask = bw.prepare(model, "mpe", ["switch"])
    problem = ask._problem._replace(findings=resolve(model, {"switch": first}))
    draft = planner.drafted(problem, ask._settings)
    shared = SharedProblem(problem, draft._replace(plan=None), ask._settings)
    shared.live = {0: [int(first)], 1: [int(first)]}
    planner.plans.clear()
    Narrowing(shared).step(0)
    Elimination(shared).step(0)
    assert shared.draft.plan.reduced.live[0] == [int(first)]
    for state in "01":
        found = bw.prepare(model, "mpe", ["switch"])({"switch": state})
        assert found.assignment["x0"] == state
        assert found.log10 == pytest.approx(
            oracle.log10(oracle.probability(model, found.assignment | {"switch": state}))
        )
