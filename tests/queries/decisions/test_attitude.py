"""Risk tolerances, and utilities of extreme magnitudes."""

import math

import decision_oracle as oracle
import numpy as np
import pytest
from hypothesis import given
from strategies import randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters

OIL = bw.example("oil-wildcatter")


def best_outcomes(diagram, evidence, worth):
    return oracle.rolled_back(oracle.outcomes(diagram, evidence), oracle.knowledge(diagram), worth)


@given(randoms)
def test_the_certain_equivalent_is_that_of_the_decision_tree(rng):
    diagram = oracle.random_diagram(rng)
    tolerance = rng.choice([1e-6, 0.01, 0.5, 2, 30, 1e4])
    roots = [table.variables[0] for table in diagram.factors if len(table.variables) == 1]
    evidence = {v.name: {state: rng.choice([0.3, 1, 2]) for state in v.states} for v in roots[:1]}
    worth = oracle.certain_equivalent(tolerance)
    expected = pytest.approx(float(worth(best_outcomes(diagram, evidence, worth))), abs=1e-8)
    best = bw.meu(diagram, evidence, risk_tolerance=tolerance, parameters=Parameters(logarithms=rng.random() < 0.2))
    assert best.certain_equivalent == expected
    rules = {name: [row._asdict() for row in policy.rows()] for name, policy in best.policies.items()}
    assert bw.certain_equivalent(diagram, rules, evidence, risk_tolerance=tolerance) == expected
    assert best.certain_equivalent <= best.expected_value + 1e-8


def test_a_gamble_that_the_decision_cannot_change_is_hedged():
    fire, alarm, insure = bw.Variable("Fire", 2), bw.Variable("Smoke", 2), bw.Variable("Insure", ["no", "yes"])
    diagram = bw.InfluenceDiagram(
        [bw.Factor(fire, [0.99, 0.01]), bw.Factor([fire, alarm], np.eye(2))],
        {insure: []},
        {"Loss": bw.Factor(alarm, [0, -1000]), "Policy": bw.Factor([insure, fire], [[0, 0], [-15, 985]])},
    )
    assert bw.meu(diagram).policies["Insure"].choose() == "no"
    careful = bw.meu(diagram, risk_tolerance=500)
    assert (careful.policies["Insure"].choose(), careful.certain_equivalent) == ("yes", pytest.approx(-15))


@pytest.mark.parametrize(("tolerance", "value"), [(1e-300, 0), (40, 0), (1e9, 22.5), (1e15, 22.5), (math.inf, 22.5)])
def test_a_tolerance_runs_from_the_worst_case_to_the_mean(tolerance, value):
    assert bw.meu(OIL, risk_tolerance=tolerance).certain_equivalent == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("tolerance", [0, -5, math.nan, "300", True])
def test_a_tolerance_must_be_a_positive_number(tolerance):
    with pytest.raises(bw.QueryError, match="risk tolerance must be a positive number"):
        bw.meu(OIL, risk_tolerance=tolerance)


def test_a_forbidding_penalty_costs_a_certain_equivalent_no_digits():
    forbidden = OIL.with_utility("Ban", bw.Factor(OIL.variable("Test"), [-1e18, 0]))
    expected = bw.meu(OIL, {"Test": "yes"}, risk_tolerance=300).value
    assert bw.meu(forbidden, risk_tolerance=300).value == pytest.approx(expected, abs=1e-9)


def test_slices_merge_under_a_tolerance():
    rng = np.random.default_rng(1)
    seen, hidden = bw.Variable("Seen", 5), [bw.Variable(f"h{n}", 3) for n in range(5)]
    act = bw.Variable("Act", 4)

    def table(*scope):
        return bw.Factor(scope, rng.dirichlet(np.ones(scope[-1].size), [parent.size for parent in scope[:-1]]))

    chance = [table(seen), *(table(seen, act, *hidden[:n], each) for n, each in enumerate(hidden))]
    diagram = bw.InfluenceDiagram(chance, {act: [seen]}, {"U": bw.Factor(hidden[-2:], rng.normal(size=(3, 3)))})
    memory = bw.plan(diagram, "meu").peak_bytes // 6
    for tolerance in (0.5, 1e-4):
        whole, sliced = (bw.meu(diagram, risk_tolerance=tolerance, memory=limit) for limit in (None, memory))
        assert sliced.value == pytest.approx(whole.value)
        assert sliced.policies["Act"].to_factor() == whole.policies["Act"].to_factor()


@given(randoms)
def test_scaling_the_utilities_scales_the_value_and_keeps_the_policies(rng):
    diagram, scale = oracle.random_diagram(rng), 2.0 ** rng.choice([-1000, -600, 600, 1000])
    terms = {term.name: bw.Factor(term.factor.variables, term.factor.values * scale) for term in diagram.utilities}
    plain, scaled = bw.meu(diagram), bw.meu(bw.InfluenceDiagram(diagram.factors, diagram.decisions, terms))
    assert scaled.value / scale == pytest.approx(plain.value, abs=1e-9)
    for name, policy in plain.policies.items():
        assert all(scaled.policies[name].row(row.when).best == row.best for row in policy.rows())


@pytest.mark.parametrize(("discount", "horizon"), [(0.5, 1200), (1e-3, 250), (1e-4, 120)])
@pytest.mark.parametrize("options", [{}, {"parameters": Parameters(logarithms=True)}, {"risk_tolerance": 1e3}])
def test_a_discounted_process_chooses_well_long_after_its_discount_underflows(discount, horizon, options):
    """Investing costs at once, and pays from the next step on: just enough in state 0, and too little in state 1."""
    moves = [[[0.5, 0.5, 0]] * 3, [[0, 0, 1]] * 3]
    rewards = [[0, -0.4 * discount], [0, -2 * discount], [1, 1 - 3 * discount]]
    best = bw.meu(bw.mdp(moves, rewards, horizon, discount=discount, actions=["wait", "invest"]), **options)
    *earlier, last = best.policies.values()
    for time in range(horizon // 10, horizon - 1, 7):
        choices = [earlier[time].choose({f"State{time}": state}) for state in (0, 1)]
        assert choices == ["invest", "wait"], time
    assert last.choose({f"State{horizon - 1}": 0}) == "wait"


@pytest.mark.parametrize("penalty", [1e18, 1e30, 1e100, 1e250])
def test_a_forbidding_penalty_leaves_the_other_options_their_digits(penalty):
    forbidden = OIL.with_utility("TestCost", bw.Factor(OIL.variable("Test"), [0, -penalty]))
    assert bw.meu(forbidden).value == pytest.approx(20)
    banned = OIL.with_utility("Ban", bw.Factor(OIL.variable("Test"), [-penalty, 0]))
    cost = bw.sensitivity(banned).entry("Payoff", {"Drill": "yes", "Oil": "dry"})
    assert cost.derivative == pytest.approx(0.2)
