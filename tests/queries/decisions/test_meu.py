import pickle

import decision_oracle as oracle
import numpy as np
import pytest

import bucketwise as bw
from bucketwise.engine.parameters import Parameters

OIL = bw.example("oil-wildcatter")


def test_the_wildcatter_has_raiffas_numbers():
    best = bw.meu(OIL)
    assert best.value == pytest.approx(22.5)
    assert dict(best.risk_profile()) == pytest.approx({-80: 0.2, -10: 0.41, 40: 0.21, 190: 0.18})
    assert bw.value_of_information(OIL, "Oil").informed == pytest.approx(55)
    assert best.policies["Test"].row().utilities == pytest.approx({"no": 20, "yes": 22.5})
    drill = {row.when["Result"]: (row.choose, row.utilities["yes"]) for row in best.policies["Drill"].rows()}
    assert drill == {
        "closed": ("yes", pytest.approx(87.5)),
        "open": ("yes", pytest.approx(11.5 / 0.35)),
        "diffuse": ("no", pytest.approx(-12.5 / 0.41)),
    }


@pytest.mark.parametrize("name", ["oil-sales", "used-car"])
def test_an_example_has_the_value_of_its_decision_tree(name):
    diagram = bw.example(name)
    rolled_back = oracle.rolled_back(oracle.outcomes(diagram), oracle.knowledge(diagram))
    assert bw.meu(diagram).value == pytest.approx(float(oracle.mean(rolled_back)))


def test_a_policy_observes_only_what_matters():
    assert bw.meu(bw.example("oil-sales")).policies["SalesPolicy"].observes == ("OilProduced", "Market")
    assert bw.meu(bw.example("machine-repair")).policies["Action4"].observes == ("State4",)


def test_an_observation_behind_an_unseen_common_effect_does_not_matter():
    cause, other, clue, effect = (bw.Variable(name, 2) for name in ("Cause", "Other", "Clue", "Effect"))
    first, second = bw.Variable("First", 2), bw.Variable("Second", 2)
    noisy = [[0.8, 0.2], [0.3, 0.7]]
    diagram = bw.InfluenceDiagram(
        [
            bw.Factor([cause], [0.4, 0.6]),
            bw.Factor([other], [0.5, 0.5]),
            bw.Factor([other, clue], noisy),
            bw.Factor([cause, other, effect], [noisy, noisy[::-1]]),
        ],
        {first: [clue], second: [first, effect]},
        {"Early": bw.Factor([cause, first], np.eye(2)), "Late": bw.Factor([cause, second], np.eye(2))},
    )
    found = bw.meu(diagram).policies
    assert (found["First"].observes, found["Second"].observes) == ((), ("Clue", "Effect"))


def gamble(chances, payoffs):
    luck, bet = bw.Variable("Luck", len(chances)), bw.Variable("Bet", len(payoffs))
    return bw.InfluenceDiagram([bw.Factor([luck], chances)], {bet: []}, {"Gain": bw.Factor([bet, luck], payoffs)})


def test_ties_survive_rounding_and_a_huge_penalty_makes_none():
    assert bw.meu(gamble([0.1, 0.2, 0.7], [[7, 7, -3], [0, 0, 0]])).policies["Bet"].row().best == ("0", "1")
    assert bw.meu(gamble([0.5, 0.5], [[1, 1], [1, 1.000001], [-1e30, 0]])).policies["Bet"].row().best == ("1",)


def test_a_decision_with_many_options_costs_no_more_than_its_table():
    diagram = gamble([0.5, 0.5], np.arange(400_000).reshape(-1, 2))
    assert dict(bw.meu(diagram).risk_profile()) == {399_998: 0.5, 399_999: 0.5}
    assert bw.expected_utility(diagram, {"Bet": 7}) == 14.5


def opposed_findings(count, payoffs):
    hidden, bet = bw.Variable("Hidden", 2), bw.Variable("Bet", 2)
    signs = [bw.Variable(f"x{n}", 2) for n in range(2 * count)]
    rows = [[0.5, 0.5], [1e-10, 1 - 1e-10]]
    chance = [bw.Factor([hidden, sign], rows if n < count else rows[::-1]) for n, sign in enumerate(signs)]
    diagram = bw.InfluenceDiagram(
        [bw.Factor([hidden], [0.25, 0.75]), *chance], {bet: []}, {"Gain": bw.Factor([bet, hidden], payoffs)}
    )
    return diagram, {sign.name: "0" for sign in signs}


def test_evidence_of_probability_1e_minus_3000_keeps_negative_utilities_exact():
    best = bw.meu(*opposed_findings(300, [[-10, -2], [-1, -6]]))
    assert best.value == pytest.approx(-4)
    assert best.policies["Bet"].row().utilities == pytest.approx({"0": -4, "1": -4.75})
    assert dict(best.risk_profile()) == pytest.approx({-10: 0.25, -2: 0.75})


def test_an_answer_that_would_lose_its_digits_is_refused():
    with pytest.raises(bw.QueryError, match="too few digits"):
        bw.meu(*opposed_findings(300, [[1, 2], [-1e30, 0]]))
    huge = bw.Factor([], 1.5e308)
    with pytest.raises(bw.QueryError, match="scale them down"):
        bw.meu(bw.InfluenceDiagram(utilities={"One": huge, "Other": huge}))


def test_evidence_after_a_decision_needs_that_decision():
    with pytest.raises(bw.QueryError, match=r"Result .* depends on the decision Test"):
        bw.meu(OIL, {"Result": "closed"})
    best = bw.meu(OIL, {"Test": "yes", "Result": "closed"})
    assert (best.value, list(best.policies)) == (pytest.approx(77.5), ["Drill"])
    with pytest.raises(bw.ImpossibleEvidence):
        bw.meu(OIL, {"Test": "no", "Result": "closed"})
    with pytest.raises(bw.QueryError, match="takes no likelihoods"):
        bw.meu(OIL, {"Test": {"no": 0.2, "yes": 0.8}})
    with pytest.raises(bw.QueryError, match="cannot name the decision"):
        bw.meu(OIL, bw.Clause.parse("Test=yes|Oil=dry"))


def test_a_long_clause_is_evidence():
    coins, bet = [bw.Variable(f"c{n}", 2) for n in range(40)], bw.Variable("Bet", 2)
    gain = bw.Factor([bet, coins[0]], [[0, 0], [-1, 100]])
    diagram = bw.InfluenceDiagram([bw.Factor([c], [0.999, 0.001]) for c in coins], {bet: coins[1:3]}, {"Gain": gain})
    best = bw.meu(diagram, bw.Clause.parse("|".join(f"{coin.name}=1" for coin in coins)))
    some = 1 - 0.999**40
    assert best.value == pytest.approx(0.999**2 * (0.1 - 0.999 * (1 - 0.999**37)) / some)
    assert [row.choose for row in best.policies["Bet"].rows()] == ["1", "0", "0", "0"]
    assert best.risk_profile().mean == pytest.approx(best.value)


@pytest.mark.parametrize(("reachable", "chances"), [(False, [[1, 0], [1, 0]]), (True, [[1, 0], [0.5, 0.5]])])
def test_a_row_of_zeros_is_an_error_if_some_strategy_reaches_it(reachable, chances):
    act, state, result = bw.Variable("Act", 2), bw.Variable("State", 2), bw.Variable("Result", 2)
    diagram = bw.InfluenceDiagram(
        [bw.Factor([act, state], chances), bw.Factor([state, result], [[0.25, 0.75], [0, 0]])],
        {act: []},
        {"Gain": bw.Factor([result], [0, 4])},
    )
    assert bw.meu(diagram, {"Act": "0"}).value == pytest.approx(3)
    if reachable:
        with pytest.raises(bw.ModelError, match=r"P\(Result \| State=1\) is all zeros"):
            bw.meu(diagram)
    else:
        assert bw.meu(diagram).value == pytest.approx(3)


@pytest.mark.parametrize("bits", [0, Parameters().countable_bits])
def test_a_row_is_reachable_however_unlikely(bits):
    process = bw.mdp([[[1e-20, 1 - 1e-20, 0], [0, 1, 0], [0, 0, 1]]] * 2, [[1, 0]] * 3, 60, initial=0)
    policy = bw.meu(process, parameters=Parameters(countable_bits=bits)).policies["Action59"]
    assert [row.when["State59"] for row in policy.rows()] == ["0", "1"]


def fog(seen_first, seed=0):
    """Hidden variables that are tied to each other, to what is seen first and to the first decision."""
    rng = np.random.default_rng(seed)
    seen = [bw.Variable(f"seen{n}", 3) for n in range(seen_first)]
    first, second, report = bw.Variable("First", 4), bw.Variable("Second", 2), bw.Variable("Report", 2)
    hidden = [bw.Variable(f"h{n}", 3) for n in range(5)]

    def table(*scope):
        return bw.Factor(scope, rng.dirichlet(np.ones(scope[-1].size), [parent.size for parent in scope[:-1]]))

    chance = [*map(table, seen), *(table(*seen, first, *hidden[:n], h) for n, h in enumerate(hidden))]
    gain = bw.Factor([*hidden[:2], second], rng.normal(size=(3, 3, 2)))
    return bw.InfluenceDiagram([*chance, table(hidden[-1], report)], {first: seen, second: [report]}, {"Gain": gain})


@pytest.mark.parametrize(("seen_first", "share", "slices"), [(2, 0.6, 3), (2, 0.25, 9), (2, 0.08, 36), (0, 0.5, 4)])
def test_the_outermost_block_is_sliced(seen_first, share, slices):
    diagram = fog(seen_first)
    memory = int(bw.plan(diagram, "meu").peak_bytes * share)
    cost = bw.plan(diagram, "meu", memory=memory)
    assert (cost.slices, cost.fits) == (slices, True)
    assert cost.peak_bytes <= memory
    done = []
    whole, sliced = bw.meu(diagram), bw.meu(diagram, memory=memory, progress=done.append)
    assert sliced.value == pytest.approx(whole.value)
    assert done[-1] == 1
    for name, policy in whole.policies.items():
        for row, same in zip(policy.rows(), sliced.policies[name].rows(), strict=True):
            assert (same.when, same.best, same.utilities) == (row.when, row.best, pytest.approx(row.utilities))


def test_what_slices_cannot_shrink_is_refused_with_its_forecast():
    with pytest.raises(bw.TooLarge, match="the limit is 1 KiB") as refusal:
        bw.meu(fog(2), memory=1024)
    assert refusal.value.forecast == bw.plan(fog(2), "meu", memory=1024)
    with pytest.raises(bw.TooLarge, match="time limit"):
        bw.meu(fog(2), time_limit=1e-9)


def test_an_order_must_respect_time():
    assert bw.order(OIL).elimination_order == ("Oil", "Drill", "Result", "Test")
    assert bw.meu(OIL, textbook_order=["Test", "Result", "Drill", "Oil"]).value == pytest.approx(22.5)
    with pytest.raises(bw.QueryError, match="must eliminate Oil first"):
        bw.meu(OIL, order=["Drill", "Oil", "Result", "Test"])


def test_results_pickle_and_print():
    best = bw.meu(OIL, progress=lambda done: None)
    for result in (best, best.policies["Drill"], best.risk_profile(), bw.value_of_information(OIL, "Oil")):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
        assert "<table>" in result._repr_html_()
    assert "Maximum expected utility: 22.5" in repr(best)
    assert "yes   diffuse  no" in repr(best.policies["Drill"])


DRILL_IF_CLOSED = [{"when": {"Result": "closed"}, "choose": "yes"}]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: bw.meu(bw.example("smoking")), "needs an influence diagram"),
        (lambda: bw.plan(bw.example("smoking"), "meu"), "needs an influence diagram"),
        (lambda: bw.meu(OIL).policies["Drill"].choose({"Test": "yes"}), "needs the state of Result"),
        (lambda: bw.meu(OIL).policies["Drill"].choose({"Test": "no", "Result": "open"}), "cannot occur"),
        (lambda: bw.value_of_information(OIL, "Result"), "Test influences it. It can be seen before Drill"),
        (lambda: bw.value_of_information(OIL, "Drill"), "is a decision"),
        (lambda: bw.value_of_information(OIL, "Oil", before="Result"), "Result is not one"),
        (lambda: bw.expected_utility(OIL, {"Test": "yes"}), "no policy for 'Drill'"),
        (lambda: bw.expected_utility(OIL, {"Test": "yes", "Drill": "no", "Oil": "dry"}), "takes no policy"),
        (lambda: bw.expected_utility(OIL, {"Test": "yes", "Drill": "maybe"}), "no state 'maybe'"),
        (lambda: bw.expected_utility(OIL, {"Test": "yes", "Drill": DRILL_IF_CLOSED}), "no rule for Result=open"),
        (lambda: bw.risk_profile(OIL, {"Test": "yes", "Drill": DRILL_IF_CLOSED}), "no rule for Result=open"),
        (lambda: bw.expected_utility(OIL, {"Test": "yes", "Drill": {"closed": "yes"}}), "must have the form"),
        (lambda: bw.expected_utility(OIL, {"Test": "yes", "Drill": []}), "no rule that can apply"),
        (lambda: bw.expected_utility(OIL, {"Test": [{"when": {"Oil": "wet"}, "choose": "no"}]}), "not known by then"),
        (lambda: bw.expected_utility(OIL, {"Test": OIL.table("Oil")}), "last axis"),
        (lambda: bw.expected_utility(OIL, ["yes", "no"]), "must map each decision"),
    ],
)
def test_a_bad_question_names_its_fault(ask, message):
    with pytest.raises(bw.QueryError, match=message):
        ask()


def test_other_numbers_and_other_states_need_no_new_plan(monkeypatch):
    from bucketwise.decisions import stages

    ask = bw.prepare(OIL, "meu", observed=["Test", "Result"])
    bw.meu(OIL)
    monkeypatch.delattr(stages, "staged_plan")
    assert ask({"Test": "yes", "Result": "closed"}).value == pytest.approx(77.5)
    assert bw.meu(OIL.with_table(bw.Factor(OIL.variable("Oil"), [0, 1, 0]))).value == pytest.approx(50)
    assert bw.meu(OIL.with_utility("TestCost", bw.Factor(OIL.variable("Test"), [0, -5]))).value == pytest.approx(27.5)


@pytest.mark.parametrize("tolerance", [None, 2])
def test_a_lone_decision_is_conditioned_on_so_that_its_hidden_variables_can_be_sliced(tolerance):
    diagram = fog(0).do({"Second": "0"}).with_utility("Other", bw.Factor([], 3))
    memory = bw.plan(diagram, "meu").peak_bytes // 12
    whole, sliced = (bw.meu(diagram, memory=limit, risk_tolerance=tolerance) for limit in (None, memory))
    assert sliced.value == pytest.approx(whole.value)
    assert sliced.policies["First"].row().utilities == pytest.approx(whole.policies["First"].row().utilities)


def test_slices_run_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    diagram = fog(2)
    memory = bw.plan(diagram, "meu").peak_bytes // 4
    settings = {"processes": False, "protocol": "tcp://", "n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    settings["dashboard_address"] = "127.0.0.1:0"
    with distributed.Client(**settings) as client, distributed.get_task_stream(client) as tasks:
        far = bw.meu(diagram, memory=memory, client=client)
    assert len(tasks.data) > 4
    assert far.value == pytest.approx(bw.meu(diagram).value)
    assert far.policies["First"].to_factor() == bw.meu(diagram).policies["First"].to_factor()
