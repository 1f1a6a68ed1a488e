"""Changing findings, questions about the graph, table marginals, spreads, and results as plain data."""

import json
import math
import random
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from learning_oracle import EXTREME, conditional
from scipy import stats
from strategies import PALETTES, randoms

import bucketwise as bw
from bucketwise import Factor, Variable
from bucketwise.engine.execution import any_findings
from bucketwise.engine.planning import planner

SMOKING, OIL = bw.example("smoking"), bw.example("oil-wildcatter")


def drawn_network(rng, count=None):
    variables = [Variable(f"v{n}", rng.randint(2, 3)) for n in range(count or rng.randint(2, 6))]
    palette = rng.choice([PALETTES[0], PALETTES[2], EXTREME])
    scopes = [[*rng.sample(variables[:at], rng.randint(0, min(at, 2))), each] for at, each in enumerate(variables)]
    return bw.BayesianNetwork([conditional(rng, scope, palette) for scope in rng.sample(scopes, len(scopes))])


def drawn_states(rng, model):
    return {v.name: rng.choice(v.states) for v in rng.sample(model.variables, rng.randint(1, len(model.variables)))}


def enumerated(model, evidence, names):
    """The posterior over these variables, and log10 of the evidence."""
    worlds = list(oracle.worlds(model, evidence))
    total, table = sum(weight for _, weight in worlds), np.zeros([model.variable(name).size for name in names])
    for world, weight in worlds if total else ():
        table[tuple(model.variable(name).index(world[name]) for name in names)] += float(weight / total)
    return table, oracle.log10(total) if total else -math.inf


@given(randoms)
def test_one_plan_serves_any_findings(rng):
    net = drawn_network(rng)
    planner.plans.clear()
    for _ in range(4):
        seen, target = drawn_states(rng, net), rng.choice(net.names)
        table, log10 = enumerated(net, seen, [target])
        assert bw.probability(net, seen).log10 == pytest.approx(log10, abs=1e-9)
        if log10 == -math.inf:
            with pytest.raises(bw.ImpossibleEvidence):
                bw.posterior(net, target, seen)
            planner.plans.clear()
            continue
        asked = [bw.posterior(net, target, seen), bw.posterior(net, [target], [seen]), bw.marginals(net, seen)[target]]
        for found in (*asked, bw.marginals(net, seen, variables=net.names[::-1])[target]):
            np.testing.assert_allclose(found.values, table, atol=1e-12)
        best = bw.mpe(net, seen)
        assert best.log10 == pytest.approx(oracle.log10(max(weight for _, weight in oracle.worlds(net, seen))))
        assert enumerated(net, seen | best.assignment, [])[1] == pytest.approx(best.log10)
        assert planner.plans.count(net.factor_graph.structure) == 0
    assert any_findings.standing.count(net.factor_graph.structure) <= 2


def test_threads_share_the_plan_for_any_findings():
    rng = random.Random(0)
    asked = [(rng.choice(SMOKING.names), drawn_states(rng, SMOKING)) for _ in range(2000)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda each: bw.posterior(SMOKING, *each), asked))
    assert found == [bw.posterior(SMOKING, *each) for each in asked]


@given(randoms)
def test_the_graph_is_read_as_networkx_reads_it(rng):
    net = drawn_network(rng, 9)
    graph = nx.DiGraph(net.arcs)
    graph.add_nodes_from(net.names)
    one, other, *seen = rng.sample(net.names, rng.randint(2, 6))
    assert net.independent(one, other, given=seen) == nx.is_d_separator(graph, one, other, set(seen))
    assert set(net.ancestors(one)) == nx.ancestors(graph, one)
    moral, field = nx.moral_graph(graph), bw.MarkovNetwork(net.factors)
    assert set(net.markov_blanket(one)) == set(field.markov_blanket(one)) == set(moral[one])
    moral.remove_nodes_from(seen)
    assert field.independent(one, other, seen) != nx.has_path(moral, one, other)
    with pytest.raises(bw.QueryError, match="two sides"):
        net.independent(one, other, given=one)


@given(randoms)
def test_an_edit_of_parents_equals_a_new_network(rng):
    net = drawn_network(rng)
    net.children(net.names[0])
    scopes = [rng.sample(net.variables, rng.randint(1, 2)) for _ in range(2)]
    tables = {scope[-1].name: conditional(rng, scope, PALETTES[0]) for scope in scopes}
    try:
        due = bw.BayesianNetwork([tables.get(name, net.table(name)) for name in net.names])
    except bw.ModelError:
        with pytest.raises(bw.ModelError, match="cycle"):
            net.with_table(*tables.values())
        return
    edited = net.with_table(*tables.values())
    assert edited == due
    assert [edited.children(name) for name in net.names] == [due.children(name) for name in net.names]
    assert bw.marginals(edited).to_dict() == bw.marginals(due).to_dict()


@given(randoms)
def test_table_marginals_equal_enumeration(rng):
    net = drawn_network(rng)
    model, seen = rng.choice([net, bw.MarkovNetwork(net.factors)]), rng.choice([{}, drawn_states(rng, net)])
    if enumerated(model, seen, [])[1] > -math.inf:
        for table, found in zip(model.factors, bw.table_marginals(model, seen), strict=True):
            assert found.variables == table.variables
            np.testing.assert_allclose(found.values, enumerated(model, seen, table.names)[0], atol=1e-11)


def test_table_marginals_of_a_rule():
    causes = [Variable(f"c{n}", 2) for n in range(13)]
    net = bw.BayesianNetwork(
        [*(Factor(each, [0.9, 0.1]) for each in causes), bw.at_least(Variable("any", 2), causes, 1)]
    )
    first, *_, gate = bw.table_marginals(net, {"any": 1})
    assert first["1"] == pytest.approx(0.1 / (1 - 0.9**13)) == gate.sum_out(gate.names[1:])["1"]


@given(randoms)
def test_spread_and_quantiles_are_those_of_scipy(rng):
    edges, weights = sorted(rng.sample(range(-20, 20), 5)), [rng.uniform(0.1, 1) for _ in range(4)]
    share, step = rng.random(), rng.choice([1, -1])
    spread, due = (
        Factor(Variable("x", edges=edges[::step]), weights[::step]),
        stats.rv_histogram((weights, edges), density=False),
    )
    assert (spread.std(), spread.quantile(share)) == pytest.approx((due.std(), due.ppf(share)))
    points = Factor(Variable("x", values=edges[1:][::step]), weights[::step])
    due = stats.rv_discrete(values=(edges[1:], np.divide(weights, sum(weights))))
    assert (points.std(), points.quantile(share or 1)) == pytest.approx((due.std(), due.ppf(share or 1)))


def test_what_has_no_quantile_says_so():
    rain = Factor(Variable("Rain", edges=[0, 10, math.inf]), [0.9, 0.1])
    assert (rain.quantile(0), rain.quantile(0.9), rain.quantile(1)) == (0, 10, math.inf)
    for factor, share, message in [
        (rain, 0.95, "infinity"),
        (rain, 95, "from 0 to 1"),
        (SMOKING.factors[0], 0, "no numbers"),
    ]:
        with pytest.raises(bw.QueryError, match=message):
            factor.quantile(share)


def test_dividing_a_joint_by_its_marginal_gives_the_conditional():
    a, b = Variable("A", 2), Variable("B", 2)
    joint = Factor([a, b], [[1, 3], [0, 0]])
    assert (joint / joint.sum_out("B")).values.tolist() == [[0.25, 0.75], [0, 0]]
    assert joint.min_out("B").values.tolist() == [1, 0]
    with pytest.raises(ZeroDivisionError):
        Factor(b, [1, 1]) / joint


SEEN = {"XRay": "yes"}
FORMULA = bw.ConstraintNetwork([bw.Clause.parse("A=1|B=1")], [Variable("A", 2), Variable("B", 2)])
COSTS = bw.CostNetwork([Factor(Variable("A", 2), [1, 2])])
RESULTS = {
    "log10": [
        lambda: bw.probability(SMOKING, SEEN),
        lambda: bw.probability(SMOKING, [SEEN, {"XRay": "no"}]),
        lambda: bw.mpe(SMOKING, SEEN),
        lambda: bw.estimate(SMOKING, "pr", SEEN),
        lambda: bw.count(FORMULA),
    ],
    "Cancer": [lambda: bw.marginals(SMOKING), lambda: bw.sample(SMOKING, 3), lambda: bw.estimate(SMOKING, "mar")],
    "exact": [
        lambda m=m, t=t: [*bw.bounds(m, t)][-1] for m, t in [(SMOKING, "mpe"), (OIL, "meu"), (COSTS, "optimize")]
    ],
    "induced_width": [
        lambda: bw.plan(SMOKING),
        lambda: bw.order(SMOKING),
        lambda: bw.eliminate(SMOKING, bw.SUM_PRODUCT),
    ],
    "derivatives": [lambda: bw.sensitivity(SMOKING, {"Cancer": "yes"}, SEEN), lambda: bw.sensitivity(OIL)],
    "utilities": [lambda: bw.meu(OIL), lambda: bw.meu(OIL).risk_profile(), lambda: bw.next_decision(OIL)],
    "cost": [lambda: bw.optimize(COSTS)],
    "ranked": [lambda: bw.explanations(SMOKING, SEEN, 2)],
    "faults": [lambda: bw.diagnose(SMOKING, SEEN)],
    "information": [lambda: bw.rank_tests(SMOKING, "Cancer")],
    "shifts": [lambda: bw.finding_effects(SMOKING, "Cancer", SEEN)],
    "findings": [lambda: bw.conflicts(SMOKING, [SEEN, {"XRay": "no"}])],
    "rows": [lambda: bw.meu(OIL).policies["Drill"], lambda: bw.fit(SMOKING, pd.DataFrame({"Smoking": ["yes"]}))],
    "value": [lambda: bw.value_of_information(OIL, "Oil")],
    "Oil": [lambda: bw.value_of_information(OIL)],
    "min-fill": [lambda: bw.compare_orders(SMOKING)],
}


@pytest.mark.parametrize(("key", "ask"), [(key, ask) for key, asks in RESULTS.items() for ask in asks])
def test_every_result_is_fit_for_json(key, ask):
    text = json.dumps(found := ask().to_dict(), allow_nan=False)
    assert json.loads(text) == found
    assert key in found
    assert "<" not in text


def test_a_joint_is_nested_for_json():
    joint = bw.posterior(SMOKING, ["Cancer", "XRay"])
    assert Factor(joint.variables, json.loads(json.dumps(joint.to_dict(nested=True)))) == joint


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frames_by_column_equal_the_rows(library):
    import narwhals

    for result in (bw.sample(SMOKING, 20, seed=0), SMOKING.table("Dyspnoea")):
        assert narwhals.from_native(result.to_frame(library)).rows() == list(result.sheet().rows)


@pytest.mark.parametrize("tests", [["XRay"], ["XRay", "Dyspnoea", "Smoking"]])
def test_diagnose_conditions_on_either_side(tests):
    faults = ["Cancer", "Bronchitis"]
    found = bw.diagnose(SMOKING, faults=faults, tests=tests).ranking.information
    for test in tests:
        joints = [enumerated(SMOKING, {}, [fault, test])[0] for fault in faults]
        bits = sum(stats.entropy(p.ravel(), np.outer(p.sum(1), p.sum(0)).ravel(), base=2) for p in joints)
        assert found[test] == pytest.approx(bits)
