"""Random diagrams against enumeration."""

import itertools
from fractions import Fraction

import decision_oracle as oracle
import numpy as np
import pytest
from decision_oracle import near, random_diagram, random_findings
from hypothesis import assume, given, settings
from strategies import random_table, randoms

import bucketwise as bw
from bucketwise.algebra.factors import Factor
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.decisions.buckets import diagram_buckets


def open_causes(diagram, evidence, name):
    """The decisions with a choice left that influence a variable."""
    variable, finding = diagram.variable(name), evidence.get(name)
    if variable.size == 1:
        return set()
    if diagram.is_decision(name):
        return set() if isinstance(finding, str) else {name}
    return set().union(*(open_causes(diagram, evidence, parent) for parent in diagram.parents(name)))


def is_downstream(diagram, evidence):
    return any(open_causes(diagram, evidence, name) for name in evidence if not diagram.is_decision(name))


def answerable(rng, **sizes):
    """A diagram, possible evidence that no open decision influences, and the outcomes."""
    diagram = random_diagram(rng, **sizes)
    while True:
        evidence = random_findings(rng, diagram)
        if not is_downstream(diagram, evidence) and (every := oracle.outcomes(diagram, evidence)):
            return diagram, evidence, every


@given(randoms)
def test_meu_is_the_best_of_all_strategies_or_the_evidence_is_refused(rng):
    diagram = random_diagram(rng, most=6, most_worlds=64)
    assume(diagram.decisions and oracle.strategy_count(diagram) <= 300)
    evidence = random_findings(rng, diagram, 0.25)
    if is_downstream(diagram, evidence):
        with pytest.raises(bw.QueryError, match="depends on the decision"):
            bw.meu(diagram, evidence)
    elif (expected := oracle.brute_force(diagram, evidence)) is None:
        with pytest.raises(bw.ImpossibleEvidence):
            bw.meu(diagram, evidence)
    else:
        assert bw.meu(diagram, evidence).value == near(expected)


def check_policies(diagram, evidence, every, best):
    """Rows are exactly those that best options reach, and options differ by what they do in the decision tree."""
    known, played = oracle.knowledge(diagram), every
    assert list(best.policies) == [name for name in diagram.decision_order if name in best.policies]
    for decision in known:
        if decision not in best.policies:
            assert len(oracle.grouped(every, [decision])) == 1
            continue
        policy, values = best.policies[decision], oracle.option_values(every, known, decision)
        rows = {tuple(row.when.values()): row for row in policy.rows()}
        assert len(rows) == policy.row_count
        assert rows.keys() == oracle.grouped(played, policy.observes).keys()
        for history, (first, *_) in oracle.grouped(played, known[decision]).items():
            row, exact = policy.row(first[0]), values[history]
            top = max(exact.values())
            assert set(row.best) == {option for option, value in exact.items() if top - value < 1e-13}
            gaps = {option: value - row.utilities[row.choose] for option, value in row.utilities.items()}
            assert gaps == {option: near(value - top) for option, value in exact.items()}
        played = [o for o in played if o[0][decision] in rows[tuple(o[0][name] for name in policy.observes)].best]


@settings(max_examples=2 * settings.default.max_examples)
@given(randoms)
def test_value_and_policies_agree_with_the_decision_tree(rng):
    diagram, evidence, every = answerable(rng)
    options = rng.choice([{}, {"order": "min-width"}, {"order": bw.order(diagram, evidence).elimination_order}])
    best = bw.meu(diagram, evidence, parameters=Parameters(logarithms=rng.random() < 0.25), **options)
    assert best.value == near(oracle.mean(oracle.rolled_back(every, oracle.knowledge(diagram))))
    check_policies(diagram, evidence, every, best)


@given(randoms)
def test_the_returned_policies_earn_the_meu_with_the_enumerated_risk(rng):
    diagram, evidence, every = answerable(rng)
    best = bw.meu(diagram, evidence)
    assert bw.expected_utility(diagram, best.policies, evidence) == near(best.value)
    rules = {name: [row._asdict() for row in policy.rows()] for name, policy in best.policies.items()}
    assert bw.expected_utility(diagram, rules, evidence) == near(best.value)
    for name, policy in best.policies.items():
        every = [outcome for outcome in every if outcome[0][name] == policy.choose(outcome[0])]
    profile = best.risk_profile()
    assert {round(utility, 9): p for utility, p in profile.items()} == pytest.approx(oracle.distribution(every))
    assert profile.mean == near(best.value)


@given(randoms)
def test_any_randomised_policy_is_evaluated_under_evidence_anywhere(rng):
    diagram = random_diagram(rng)
    evidence, own = random_findings(rng, diagram), {}
    every = oracle.outcomes(diagram, evidence)
    for decision, known in oracle.knowledge(diagram).items():
        scope = [diagram.variable(name) for name in (*rng.sample(known, min(2, len(known))), decision)]
        values = random_table(rng, scope, [0, 1, 3])
        values[..., 0] += ~values.any(axis=-1)
        own[decision] = table = Factor(scope, values / values.sum(axis=-1, keepdims=True))
        if not isinstance(evidence.get(decision), str):
            every = [(w, p * Fraction(table[{name: w[name] for name in table.names}]), u) for w, p, u in every]
    if not (every := [outcome for outcome in every if outcome[1]]):
        for query in (bw.expected_utility, bw.risk_profile):
            with pytest.raises(bw.ImpossibleEvidence):
                query(diagram, own, evidence)
        return
    assert bw.expected_utility(diagram, own, evidence) == near(oracle.mean(every))
    profile = bw.risk_profile(diagram, own, evidence)
    assert {round(utility, 9): p for utility, p in profile.items()} == pytest.approx(oracle.distribution(every))


@given(randoms)
def test_information_is_worth_what_the_informed_tree_gains(rng):
    diagram, evidence, every = answerable(rng)
    assume(diagram.decisions and diagram.factors)
    name, before = rng.choice(diagram.factors).names[-1], rng.choice(diagram.decision_order)
    still_open = diagram.decision_order[diagram.decision_order.index(before) :]
    if open_causes(diagram, evidence, name).intersection(still_open):
        with pytest.raises(bw.QueryError, match="influences it"):
            bw.value_of_information(diagram, name, evidence, before=before)
        return
    worth = bw.value_of_information(diagram, name, evidence, before=before)
    assert worth.informed == near(oracle.mean(oracle.rolled_back(every, oracle.knowledge(diagram, [name], before))))
    assert worth.value == near(worth.informed - bw.meu(diagram, evidence).value)


@given(randoms)
def test_any_memory_limit_gives_the_same_answer_or_is_refused(rng):
    diagram, evidence, every = answerable(rng)
    whole, memory = bw.meu(diagram, evidence), bw.plan(diagram, "meu", evidence).peak_bytes
    for limit in {max(1, memory - 8), *(int(1 + memory * share) for share in (0.1, 0.5, 0.7, 0.85, 1))}:
        cost = bw.plan(diagram, "meu", evidence, memory=limit)
        if not cost.fits:
            with pytest.raises(bw.TooLarge):
                bw.meu(diagram, evidence, memory=limit)
            continue
        best = bw.meu(diagram, evidence, memory=limit)
        assert cost.peak_bytes <= limit
        assert best.value == near(whole.value)
        if cost.slices > 1:
            check_policies(diagram, evidence, every, best)


@given(randoms)
def test_the_textbook_tree_computes_the_meu(rng):
    diagram, evidence, _ = answerable(rng)
    found = diagram_buckets(diagram, evidence)
    values = [found.original(function) for function in range(found.tree.originals)]

    def combined(functions, utility):
        result = Factor([], float(not utility))
        for function in functions:
            if (function in found.utilities) == utility:
                result = result.combine(values[function], np.add if utility else np.multiply)
        return result

    for number, _, sent in found.tree.buckets:
        variable = found.variable(number)
        for message, inputs in sent:
            weight, utility = combined(inputs, False), combined(inputs, True)
            if number in found.problem.decisions:
                values.append((utility if message in found.utilities else weight).max_out(variable))
            elif message in found.utilities:
                total = weight.sum_out(variable)
                divisor = Factor(total.variables, np.where(total.values > 0, total.values, 1))
                values.append((weight * utility).sum_out(variable).combine(divisor, np.divide))
            else:
                values.append(weight.sum_out(variable))
            assert set(values[-1].names) == {found.variable(v).name for v in found.tree.scopes[message]}
    assert combined(found.tree.rest, True)[()] == near(bw.meu(diagram, evidence).value)


@pytest.mark.parametrize("seed", range(6))
def test_wide_diagrams_agree_with_pyagrum(seed):
    """Tables large enough for the tiled kernels, and utilities that travel apart."""
    gum = pytest.importorskip("pyagrum")
    rng = np.random.default_rng(seed)
    variables = [bw.Variable(f"v{n}", int(rng.integers(2, 5))) for n in range(26)]
    chance, decisions = [], {}
    for at, variable in enumerate(variables):
        parents = [variables[n] for n in rng.permutation(at)[:2]]
        if at % 7 == 6:
            decisions[variable] = parents
        else:
            chance.append(
                Factor([*parents, variable], rng.dirichlet(np.ones(variable.size), [p.size for p in parents]))
            )
    scopes = [
        [d, *rng.choice([f.variables[-1] for f in chance], 2, replace=False)] for d in itertools.chain(*[decisions] * 3)
    ]
    utilities = {f"u{n}": Factor(s, rng.normal(size=[v.size for v in s])) for n, s in enumerate(scopes)}
    diagram = bw.InfluenceDiagram(chance, decisions, utilities, list(decisions))
    peer = gum.ShaferShenoyLIMIDInference(bw.to_pyagrum(diagram))
    peer.addNoForgettingAssumption(list(diagram.decision_order))
    peer.makeInference()
    best = bw.meu(diagram)
    assert best.value == near(peer.MEU()["mean"])
    assert bw.expected_utility(diagram, best.policies) == near(best.value)
