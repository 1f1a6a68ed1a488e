"""Each kind of rule, in each kind of model and by each route, against its written-out table."""

import math
import random

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from routes import ROUTES, SEARCH_ONLY, route
from strategies import random_evidence, random_names, random_rule_tables, randoms

import bucketwise as bw

NO_YES = ["no", "yes"]


def networks(rng):
    kind = rng.choice([bw.BayesianNetwork, bw.BayesianNetwork, bw.MarkovNetwork])
    rules, tables = map(kind, random_rule_tables(rng))
    return rules, tables, random_evidence(rng, tables, 0.25)


def same_marginals(found, due):
    return all(found[name].values == pytest.approx(due[name].values, abs=1e-12) for name in due)


@pytest.mark.parametrize("way", [*ROUTES, "search"])
@pytest.mark.parametrize("task", ["pr", "mar", "mpe", "mmap"])
@given(rng=randoms)
def test_every_route_gives_the_answer_of_the_written_out_tables(task, way, rng):
    rules, tables, evidence = networks(rng)
    asked = random_names(rng, tables, 5) if task == "mmap" else None
    if not (weight := oracle.probability(tables, evidence)):
        assert not bw.probability(rules, evidence)
        return
    with route(way, rng, rules, task, evidence, asked) as options:
        options = {"parameters": SEARCH_ONLY} if way == "search" else options
        if task == "pr":
            assert bw.probability(rules, evidence, **options).log10 == pytest.approx(oracle.log10(weight), abs=1e-10)
        elif task == "mar":
            found = bw.marginals(rules, evidence, **options)
            for name in found:
                due = list(oracle.posterior(tables, [name], evidence).values())
                assert found[name].values == pytest.approx(due, abs=1e-12)
        else:
            found = bw.explanations(rules, evidence, k := rng.choice([1, 1, 3]), variables=asked, **options)
            oracle.check_explanations(tables, evidence, asked, k, found)


@given(rng=randoms)
def test_the_other_queries_agree_with_the_written_out_tables(rng):
    rules, tables, evidence = networks(rng)
    if not oracle.probability(tables, evidence):
        return
    asked, truth = random_names(rng, tables), bw.probability(tables, evidence).log10
    assert bw.posterior(rules, asked, evidence).values == pytest.approx(bw.posterior(tables, asked, evidence).values)
    assert all(each.log10_lower - 1e-9 <= truth <= each.log10_upper + 1e-9 for each in bw.bounds(rules, "pr", evidence))
    assert all(oracle.probability(tables, [evidence, row]) for row in bw.sample(rules, 3, evidence, seed=0))
    states = {name: state for name, state in evidence.items() if isinstance(state, str)}
    assert same_marginals(bw.prepare(rules, "mar", observed=list(states))(states), bw.marginals(tables, states))
    for ring in ("sum-product", "max-product"):
        assert float(bw.eliminate(rules, ring).value) == pytest.approx(float(bw.eliminate(tables, ring).value))
    rows = bw.sample(tables, 6, seed=1).to_frame()[asked]
    pd.testing.assert_frame_equal(bw.score(rules, rows), bw.score(tables, rows), atol=1e-10)


def diagrams(rng):
    first, second = bw.Variable("d0", ["s0", "s1", "s2"]), bw.Variable("d1", ["s0", "s1"])
    rules, tables = random_rule_tables(rng, [first])
    chance = [table.variables[-1] for table in tables]
    scopes = [[second, *rng.sample(chance, 2)], [first, rng.choice(chance)]]
    utilities = {
        f"u{n}": bw.Factor(scope, [rng.uniform(-5, 5) for _ in range(math.prod(v.size for v in scope))])
        for n, scope in enumerate(scopes)
    }
    decisions, recall = {first: [], second: [first, rng.choice(chance)]}, rng.choice(["perfect", "limited"])
    if recall == "limited" and rng.random() < 0.5:
        decisions[second] = decisions[second][1:]
    return [bw.InfluenceDiagram(each, decisions, utilities, recall=recall) for each in (rules, tables)]


@given(rng=randoms)
def test_a_diagram_with_rules_has_the_answers_of_its_written_out_tables(rng):
    rules, tables = diagrams(rng)
    evidence = rng.choice([{}, {"d0": "s1"}, {"d0": ["s0", "s2"]}])
    best = bw.meu(rules, evidence)
    assert best.value == pytest.approx(bw.meu(tables, evidence).value)
    assert bw.meu(rules, risk_tolerance=3).value == pytest.approx(bw.meu(tables, risk_tolerance=3).value)
    assert bw.expected_utility(rules, best.policies, evidence) == pytest.approx(best.value)
    assert bw.risk_profile(rules, best.policies, evidence).mean == pytest.approx(best.value)
    assert all(
        each.meu_lower - 1e-9 <= best.value <= each.meu_upper + 1e-9 for each in bw.bounds(rules, "meu", evidence)
    )
    found, due = (bw.value_of_information(each) for each in (rules, tables))
    assert {name: found[name].value for name in found} == pytest.approx(
        {name: due[name].value for name in due}, abs=1e-9
    )
    assert same_marginals(*(bw.marginals(each.following(bw.meu(rules).policies)) for each in (rules, tables)))
    slopes, due = bw.sensitivity(rules), bw.sensitivity(tables)
    for name, table in slopes.derivatives.items():
        np.testing.assert_allclose(table.values, due[name].values, atol=1e-9)


def insured(strength=0.5, leak=0.01):
    causes = [bw.Variable(f"c{n}", NO_YES) for n in range(40)]
    fire, insure = bw.Variable("Fire", NO_YES), bw.Variable("Insure", NO_YES)
    gate = bw.noisy_or(fire, dict.fromkeys(causes[::-1], 0.5) | {causes[3]: strength}, leak)
    chance = [*(bw.Factor(cause, [0.99, 0.01]) for cause in causes), gate]
    return bw.InfluenceDiagram(chance, {insure: []}, {"Loss": bw.Factor([insure, fire], [[0, -100], [-19.2, -19.2]])})


def test_the_sensitivity_of_a_diagram_moves_the_parameters_of_a_noisy_table():
    found, others = bw.sensitivity(insured()), 0.99 * 0.995**39
    assert found.noisy["Fire"].effects["c3"]["yes", "yes"] == pytest.approx(-others)
    assert found.noisy["Fire"].leak["yes"] == pytest.approx(-100 * 0.995**40)
    entry = next(each for each in found.ranked() if each.label == "P(Fire=yes | c3=yes alone)")
    assert (entry.high, entry.above) == (pytest.approx(100 * (1 - 0.808 / others)), "yes")
    with pytest.raises(bw.QueryError, match="not written out"):
        found["Fire"]


def diagnosis(seed, listed):
    """Diseases that form a tree, and findings whose causes come in any order."""
    rng = random.Random(0)
    diseases = [bw.Variable(f"d{n}", NO_YES) for n in range(200)]
    tables = [bw.Factor(diseases[0], [0.9, 0.1])]
    tables += [bw.Factor([diseases[(n - 1) // 2], diseases[n]], [[0.99, 0.01], [0.7, 0.3]]) for n in range(1, 200)]
    for number in range(4):
        causes = rng.sample(diseases, 80)
        random.Random(seed).shuffle(causes)
        tables.append(listed(bw.Variable(f"f{number}", NO_YES), causes))
    return bw.BayesianNetwork(tables), {f"f{number}": "yes" for number in range(4)}


@pytest.mark.parametrize(
    "listed",
    [
        lambda child, causes: bw.noisy_or(child, {cause: int(cause.name[1:]) / 200 for cause in causes}),
        lambda child, causes: bw.at_least(child, causes, 2),
        lambda child, causes: bw.deterministic_fold(child, causes, lambda a, x: "no" if a == x else "yes", "no"),
    ],
)
def test_the_order_of_the_inputs_never_changes_the_plan(listed):
    first, second = (bw.plan(model, "pr", evidence) for model, evidence in (diagnosis(n, listed) for n in range(2)))
    assert first == second
    assert first.induced_width < 20


def test_findings_that_are_negative_cost_nothing():
    diseases = [bw.Variable(f"d{n}", NO_YES) for n in range(100)]
    rng = random.Random(0)
    gates = [bw.noisy_or(bw.Variable(f"f{n}", NO_YES), dict.fromkeys(rng.sample(diseases, 30), 0.1)) for n in range(60)]
    gates += [bw.at_least(bw.Variable(f"g{n}", NO_YES), rng.sample(diseases, 30), 1) for n in range(20)]
    model = bw.BayesianNetwork([*(bw.Factor(each, [0.5, 0.5]) for each in diseases), *gates])
    assert bw.plan(model, "mar", dict.fromkeys(model.names[100:], "no"), order="min-fill").induced_width == 0


def test_gates_whose_inputs_are_all_summed_stay_out_of_the_maximised_table():
    root, tables = bw.Variable("root", NO_YES), []
    inputs = [bw.Variable(f"x{n}", NO_YES) for n in range(300)]
    tables = [bw.Factor([a, b], [[0.9, 0.1], [0.2, 0.8]]) for a, b in zip([root, *inputs], inputs, strict=False)]
    gates = [bw.at_least(bw.Variable(f"g{n}", NO_YES), inputs[n : n + 15], 2) for n in range(0, 300, 15)]
    model = bw.BayesianNetwork([bw.Factor(root, [0.5, 0.5]), *tables, *gates])
    evidence = {gate.names[-1]: "yes" for gate in gates}
    assert bw.plan(model, "mmap", evidence, variables=["root"], order="min-fill").induced_width < 6


def test_an_order_is_found_for_the_chains_that_a_query_would_have():
    model, evidence = diagnosis(0, lambda child, causes: bw.at_least(child, causes, 1))
    assert bw.order(model, evidence).induced_width < 20
    assert bw.order(insured()).induced_width < 4
