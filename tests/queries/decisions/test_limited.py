"""Limited memory, against brute force over all strategies."""

import itertools
import math

import decision_oracle as oracle
import numpy as np
import pytest
from decision_oracle import near
from hypothesis import given, settings
from strategies import randoms

import bucketwise as bw
from bucketwise.decisions.limited import _least_first
from bucketwise.queries.decisions.asking import build_problem

PIGS, OIL = bw.example("pig-farm"), bw.example("oil-wildcatter")


def test_the_pig_farm_has_its_published_values_and_policies():
    best = bw.meu(PIGS)
    assert (round(best.value), round(bw.meu(PIGS.with_recall("perfect")).value)) == (727, 729)
    assert [[row.choose for row in policy.rows()] for policy in best.policies.values()] == [
        ["no", "no"],
        ["yes", "no"],
        ["yes", "no"],
    ]
    assert bw.plan(PIGS, "meu").needs_search


@given(randoms)
def test_meu_is_the_best_of_all_strategies_and_its_policies_earn_it(rng):
    diagram = oracle.random_limid(rng, most=6, most_strategies=150)
    tolerance = rng.choice([None, None, 3, 40])
    roots = [name for name in diagram.names if not diagram.parents(name) or diagram.is_decision(name)]
    evidence = {name: "0" for name in roots if rng.random() < 0.1}
    expected = oracle.brute_force(diagram, evidence, oracle.certain_equivalent(tolerance) if tolerance else oracle.mean)
    if expected is None:
        with pytest.raises(bw.ImpossibleEvidence):
            bw.meu(diagram, evidence, risk_tolerance=tolerance)
        return
    best = bw.meu(diagram, evidence, risk_tolerance=tolerance)
    assert best.value == near(expected)
    rules = {name: [row._asdict() for row in policy.rows()] for name, policy in best.policies.items()}
    for policies in (best.policies, rules):
        assert bw.certain_equivalent(diagram, policies, evidence, risk_tolerance=tolerance or math.inf) == near(
            expected
        )
    assert best.risk_profile().mean == near(best.expected_value)


def test_a_local_optimum_is_not_the_answer():
    """From random choices, each decision would take the safe option, and then neither would change alone."""
    one, other = bw.Variable("One", ["safe", "bold"]), bw.Variable("Other", ["safe", "bold"])
    coin = bw.Variable("Coin", 2)
    gain = bw.Factor([coin, one, other], [[[5, 4], [-20, 9]], [[5, -20], [4, 9]]])
    diagram = bw.InfluenceDiagram(
        [bw.Factor(coin, [0.5, 0.5])], {one: [coin], other: []}, {"Gain": gain}, recall="limited"
    )
    assert bw.meu(diagram).value == near(9)
    assert bw.meu(diagram).policies["Other"].choose() == "bold"


def test_tied_options_are_combined_so_that_they_agree():
    one, other = bw.Variable("One", 2), bw.Variable("Other", 2)
    diagram = bw.InfluenceDiagram(
        (), {one: [], other: []}, {"U": bw.Factor([one, other], 1 - np.eye(2))}, recall="limited"
    )
    best = bw.meu(diagram)
    assert {policy.choose() for policy in best.policies.values()} == {"0", "1"}
    assert bw.marginals(diagram)["One"]["0"] == bw.marginals(diagram)["Other"]["1"]


def test_a_fully_observed_process_needs_no_search():
    process = bw.example("machine-repair")
    forgetful = bw.InfluenceDiagram(
        process.factors,
        {d.variable: [f"State{d.name[-1]}"] for d in process.decisions},
        process.utilities,
        recall="limited",
    )
    assert bw.plan(forgetful, "meu").fits
    assert bw.meu(forgetful).value == near(bw.meu(process).value)


def test_policies_are_listed_by_rising_loss_and_each_once():
    losses = np.array([[0, 3, 1, 0], [2, 0, 0, 7], [2.5, 0.25, 9, 1]])
    listed = list(_least_first(losses, np.array([True, True, True, False])))
    assert sorted(tuple(options[:3]) for _, options in listed) == list(itertools.product(range(3), repeat=3))
    totals = [losses[options, range(4)].sum() for _, options in listed]
    assert [total for total, _ in listed] == totals == sorted(totals)


def test_an_unstated_recall_is_answered_only_where_the_readings_agree():
    for ask in (bw.meu, bw.marginals, bw.next_decision, bw.value_of_information, bw.sensitivity, bw.trace):
        with pytest.raises(bw.QueryError, match=r"no arc from T\w+ to Treat\d.*--recall"):
            ask(PIGS.with_recall("unstated"))
    # Drill has no arc from Test, but the result "none" gives that away.
    assert bw.meu(OIL.with_recall("unstated")).value == near(22.5)
    assert bw.posterior(PIGS.with_recall("unstated"), "Health1", {"Test1": "positive"})["ill"] == near(0.08 / 0.17)


@given(randoms)
def test_an_unstated_recall_never_gives_a_number_that_a_reading_does_not(rng):
    diagram = oracle.random_diagram(rng)
    values = [bw.meu(diagram.with_recall(recall)).value for recall in ("perfect", "limited")]
    stages = build_problem(diagram.with_recall("unstated"), None).problem
    if all(variable.size > 1 for variable in diagram.variables):
        assert (diagram.forgotten() is None) == (stages.forgotten() is None)
    if diagram.forgotten() is None:
        assert bw.meu(diagram.with_recall("unstated")).value == near(values[0]) == values[1]
    elif values[0] > values[1] + 1e-9:
        with pytest.raises(bw.QueryError, match="--recall"):
            bw.meu(diagram.with_recall("unstated"))


@settings(max_examples=settings.default.max_examples // 10)
@given(randoms)
def test_information_is_worth_what_an_arc_gains(rng):
    diagram = oracle.random_limid(rng)
    for name, worth in bw.value_of_information(diagram).items():
        told = []
        for decision in diagram.decisions:
            try:
                with_arcs(diagram, name, [decision.name])
            except bw.ModelError:
                continue
            told.append(decision.name)
        assert worth.informed == near(bw.meu(with_arcs(diagram, name, told)).value)
        alone = bw.value_of_information(diagram, name, before=told[-1])
        assert alone.informed == near(bw.meu(with_arcs(diagram, name, told[-1:])).value)


def with_arcs(diagram, name, told):
    decisions = {d.variable: [*d.observes, *[name] * (d.name in told)] for d in diagram.decisions}
    return bw.InfluenceDiagram(diagram.factors, decisions, diagram.utilities, recall="limited")


def test_a_policy_may_look_only_at_its_arcs():
    peeking = {
        "Treat1": "no",
        "Treat2": [{"when": {"Test1": "positive"}, "choose": "yes"}, {"choose": "no"}],
        "Treat3": "no",
    }
    with pytest.raises(bw.QueryError, match="looks at Test1, but with limited recall Treat2 sees only 'Test2'"):
        PIGS.following(peeking)
    assert bw.expected_utility(PIGS.with_recall("perfect"), peeking) < 729


@pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")
def test_a_limid_file_keeps_its_arcs_or_is_refused(tmp_path):
    bw.save(PIGS, tmp_path / "pigs.uai")
    assert (tmp_path / "pigs.uai").read_text(encoding="utf-8").startswith("LIMID")
    assert bw.meu(bw.load(tmp_path / "pigs.uai")).value == near(726.8121)
    with pytest.raises(bw.ModelError, match="cannot hold the arcs into Treat2"):
        bw.save(with_arcs(PIGS, "Test1", ["Treat2"]), tmp_path / "other.uai")
    with pytest.raises(bw.ModelError, match="--recall"):
        bw.save(PIGS.with_recall("unstated"), tmp_path / "other.uai")
