"""Dynamic diagrams and the solvers for processes, against the unrolled diagram and a rolled-back decision tree."""

import json
import pickle
import random

import numpy as np
import pytest
from decision_oracle import knowledge, mean, outcomes, rolled_back
from hypothesis import assume, given, settings
from learning_oracle import conditional
from strategies import PALETTES, randoms

import bucketwise as bw
from bucketwise import DynamicDiagram, Factor, Variable, lagged
from bucketwise._native.vectors import Pruner
from bucketwise.engine.parameters import Parameters

few = settings(max_examples=settings().max_examples // 3)
WEAR, ACT = Variable("Wear", ["low", "high"]), Variable("Act", ["run", "fix"])
LISTEN = np.array([[0.85, 0.15], [0.15, 0.85]])
TIGER = (
    np.array([np.eye(2), np.full((2, 2), 0.5), np.full((2, 2), 0.5)]),
    np.array([LISTEN, np.full((2, 2), 0.5), np.full((2, 2), 0.5)]),
    np.array([[-1, -100, 10], [-1, 10, -100]]),
)
BY_BELIEFS = Parameters(most_histories=0)
WAYS = [Parameters(), BY_BELIEFS, Parameters(most_histories=0, longest_belief_step=0, vectors_from=0)]


def machine(**changes):
    parts = {
        "first": [Factor(WEAR, [0.5, 0.5])],
        "transitions": [Factor([lagged(ACT), lagged(WEAR), WEAR], [0.7, 0.3, 0, 1, 1, 0, 1, 0])],
        "decisions": {ACT: [WEAR]},
        "utilities": {"Gain": Factor([WEAR, ACT], [[10, 4], [1, 2]]), "Cost": Factor(ACT, [0, -2])},
        "steps": 3,
    }
    return DynamicDiagram(**parts | changes)


def random_process(rng, most_steps=4):
    """A state that is seen or hidden, with some of: a signal, a static type or choice, a longer lag, a last utility."""
    palette = rng.choice([PALETTES[0], PALETTES[2]])
    x, y, act, kind, plan = (
        Variable("x", rng.randint(2, 3)),
        *(Variable(name, 2) for name in ("y", "act", "kind", "plan")),
    )

    def some(*items, share=0.5):
        return [item for item in items if rng.random() < share]

    def gains(*scope):
        return Factor(scope, np.reshape([rng.uniform(-9, 9) for _ in range(np.prod([v.size for v in scope]))], -1))

    once, signal = some(kind, plan, share=0.2), some(y, share=0.7)
    first = [conditional(rng, [each], palette) for each in once if each is kind]
    first += [conditional(rng, [x], palette), *(conditional(rng, [x, y], palette) for _ in signal)]
    later = [conditional(rng, [*once, *some(lagged(act), share=0.8), lagged(x), x], palette)]
    later += [conditional(rng, [lagged(act), x, y], palette) for _ in some(*signal)]
    later += [conditional(rng, [lagged(x, 2), lagged(act), x], palette) for _ in some(x, share=0.15)]
    decisions = {act: [*signal, *some(x, lagged(x), share=0.25), *some(plan, share=plan in once)]}
    utilities = {"u": gains(x, act)} | dict(some(("move", gains(lagged(x), x)), ("last", gains(x)), share=0.3))
    return DynamicDiagram(
        first,
        later,
        ({plan: []} if plan in once else {}) | decisions,
        utilities,
        static=[*once, *utilities.keys() & {"last"}],
        steps=rng.randint(1, most_steps),
        discount=rng.choice([1, 0.9, 0.5]),
    )


def plain(dynamic):
    """The unrolled diagram, which does not know that it repeats."""
    flat = dynamic.unroll()
    return bw.InfluenceDiagram(flat.factors, flat.decisions, {term.name: term.factor for term in flat.utilities})


@few
@given(randoms)
def test_the_value_is_that_of_the_decision_tree(rng):
    dynamic = random_process(rng, 3)
    flat = plain(dynamic)
    assume(np.prod([variable.size for variable in flat.variables]) < 1500)
    due = float(mean(rolled_back(outcomes(flat), knowledge(flat))))
    for parameters in WAYS:
        assert bw.meu(dynamic, parameters=parameters).value == pytest.approx(due, abs=1e-9)


@few
@given(randoms)
def test_policies_and_totals_are_those_of_the_unrolled_diagram(tmp_path_factory, rng):
    dynamic = random_process(rng, 7)
    flat, evidence = plain(dynamic), {"x@0": 0} if rng.random() < 0.2 and dynamic.table("x", 0)[0] else None
    due, best = bw.meu(flat, evidence), bw.meu(dynamic, evidence, parameters=rng.choice(WAYS))
    assert best.value == pytest.approx(due.value, abs=1e-9)
    assert sum(best.utilities.values()) == pytest.approx(best.value, abs=1e-9)
    assert list(best.utilities) == list(dynamic.utilities.names)
    bw.save_policies(best.policies, path := tmp_path_factory.mktemp("policies") / "a.json")
    for policies in (best.policies, bw.read_policies(path)):
        assert bw.expected_utility(dynamic, policies, evidence) == pytest.approx(due.value, abs=1e-9)
    worlds = bw.sample(flat.following(due.policies), 3, evidence, seed=0)
    for world in worlds.to_frame().astype(str).to_dict("records"):
        for name, policy in best.policies.items():
            found, wanted = policy.row(world), due.policies[name].row(world)
            assert found.best == wanted.best
            regrets = [np.array([*row.utilities.values()]) - row.utilities[row.choose] for row in (found, wanted)]
            np.testing.assert_allclose(*regrets, atol=1e-8)


@few
@given(randoms)
def test_a_shared_number_moves_in_all_steps(rng):
    dynamic = random_process(rng)
    entries = {entry.label: entry for entry in bw.sensitivity(dynamic).ranked()}
    parents = dynamic.table("u").variables
    place = tuple(rng.randrange(variable.size) for variable in parents)
    entry = entries[f"u({', '.join(f'{v.name}={v.states[at]}' for v, at in zip(parents, place, strict=True))})"]

    def with_gain(value):
        values = dynamic.table("u").values.copy()
        values[place] = value
        return bw.meu(plain(dynamic.with_utility("u", Factor(parents, values))))

    below, here, above = (with_gain(entry.value + step).value for step in (-1e-4, 0, 1e-4))
    assert (here - below) / 1e-4 - 1e-6 <= entry.derivative <= (above - here) / 1e-4 + 1e-6

    def first_choices(value):
        return [row.best for row in next(iter(with_gain(value).policies.values())).rows()]

    chosen = [best[0] for best in first_choices(entry.value)]
    for end, outwards in ((entry.low, -1e-4), (entry.high, 1e-4)):
        inside = end - outwards if np.isfinite(end) else entry.value + outwards * 1e7
        if entry.low < inside < entry.high:
            assert all(map(tuple.__contains__, first_choices(inside), chosen))
        if np.isfinite(end):
            assert not all(map(tuple.__contains__, first_choices(end + outwards), chosen))


def test_a_shared_probability_has_one_derivative_and_one_threshold():
    def with_wear(wear):
        step = Factor([lagged(ACT), lagged(WEAR), WEAR], [1 - wear, wear, 0, 1, 1, 0, 1, 0])
        return machine(transitions=[step], steps=4, utilities={"Gain": Factor([WEAR, ACT], [[10, 6], [1, 0]])})

    label = "P(Wear=high | Act@-1=run, Wear@-1=low)"
    (entry,) = [entry for entry in bw.sensitivity(with_wear(0.3)).ranked() if entry.label == label]
    values = [bw.meu(plain(with_wear(0.3 + step))).value for step in (-1e-6, 1e-6)]
    assert entry.derivative == pytest.approx((values[1] - values[0]) / 2e-6)
    acts = [bw.meu(plain(with_wear(entry.high + step))).policies["Act@0"] for step in (-1e-6, 1e-6)]
    assert [act.choose({"Wear@0": "low"}) for act in acts] == ["run", "fix"]


@few
@given(randoms)
@pytest.mark.filterwarnings("ignore:XDSL cannot hold (.* as identifiers|the discount)")
def test_a_dynamic_diagram_keeps_its_meaning_in_xdsl_and_in_a_pickle(tmp_path_factory, rng):
    dynamic = random_process(rng)
    bw.save(dynamic, path := tmp_path_factory.mktemp("models") / "a.xdsl")
    loaded = bw.load(path)
    assert (loaded.steps, loaded.discount, set(loaded.static)) == (dynamic.steps, dynamic.discount, set(dynamic.static))
    assert bw.meu(loaded).value == pytest.approx(bw.meu(dynamic).value, abs=1e-9)
    assert pickle.loads(pickle.dumps(dynamic)) == dynamic


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: [*bw.bounds(model, "meu")][-1].meu_upper,
        lambda model: bw.posterior(model, "Wear@2", {"Act@0": "run", "Act@1": "run"})["high"],
        lambda model: bw.marginals(model)["Wear@2"]["high"],
        lambda model: bw.plan(model, "meu").fits,
        lambda model: str(bw.value_of_information(model)),
        lambda model: bw.risk_profile(model, bw.meu(model).policies).mean,
        lambda model: bw.meu(model, risk_tolerance=5).value,
        lambda model: bw.next_decision(model, {"Wear@0": "high"}).utilities,
        lambda model: bw.sample(model, 5, seed=1).to_numpy().tolist(),
    ],
)
def test_other_queries_ask_the_unrolled_diagram(ask):
    assert ask(machine()) == ask(machine().unroll())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discount": 1.2}, "discount"),
        ({"discount": -0.1}, "discount"),
        ({"decisions": {ACT: ["Wear@1"]}}, "Act observes Wear@1, which lies in its future"),
        ({"first": [Factor([ACT, WEAR], [0.5] * 4)]}, "Act observes Wear, which lies in its future"),
        ({"decisions": {ACT: ["Wer"]}}, "Did you mean"),
        ({"steps": 0}, "from 1 up"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(bw.ModelError, match=message):
        machine(**changes)


def test_a_policy_graph_does_not_grow_with_the_histories(tmp_path):
    tiger = bw.pomdp(*TIGER, 40)
    best = bw.meu(tiger)
    bw.save_policies(best.policies, path := tmp_path / "a.json")
    assert path.stat().st_size < 100_000
    assert len(str(best.policies["Action30"])) < 3000
    assert json.loads(path.read_text(encoding="utf-8"))
    assert bw.expected_utility(tiger, bw.read_policies(path)) == pytest.approx(best.value)
    history = {f"Action{t}": "0" for t in range(30)} | {f"Signal{t}": str(t % 2) for t in range(1, 31)}
    assert best.policies["Action30"].choose(history) == "0"
    assert best.policies["Action30"].choose(history | {"Signal1": "0", "Signal3": "0"}) == "2"


def test_a_hard_pomdp_gives_bounds_and_a_policy_that_reaches_the_lower_one():
    rng = np.random.default_rng(1)
    hard = bw.pomdp(rng.dirichlet([0.2] * 12, (4, 12)), rng.dirichlet([1] * 4, (4, 12)), rng.normal(size=(12, 4)), 15)
    with pytest.raises(bw.TooLarge) as refusal:
        bw.meu(hard, time_limit=0.3)
    found = refusal.value.interval
    assert found.meu_lower < found.meu_upper < np.inf
    assert bw.expected_utility(hard, found.policies) == pytest.approx(found.meu_lower)


@pytest.mark.parametrize("seed", range(5))
def test_the_bounds_of_a_pomdp_hold_its_value(seed):
    rng = np.random.default_rng(seed)
    model = bw.pomdp(rng.dirichlet([0.3] * 4, (3, 4)), rng.dirichlet([1] * 3, (3, 4)), rng.normal(size=(4, 3)), 6)
    due = bw.meu(model).value
    for found in bw.bounds(model, "meu", parameters=Parameters(most_histories=0, vectors_from=0)):
        assert found.meu_lower - 1e-9 <= due <= found.meu_upper + 1e-9
    assert found.meu_lower == pytest.approx(found.meu_upper)


@pytest.mark.parametrize("seed", range(12))
def test_pruning_keeps_the_upper_envelope_and_no_more(seed):
    rng, hidden = np.random.default_rng(seed), random.Random(seed).randint(2, 5)
    vectors = rng.integers(0, 6, (80, hidden)).astype(float) if seed % 2 else rng.normal(size=(80, hidden))
    pruner = Pruner(vectors, 1e-13, 1e-13)
    while not pruner.is_done:
        pruner.advance(1000)
    beliefs = rng.dirichlet([0.5] * hidden, 20_000)
    values = beliefs @ vectors.T
    np.testing.assert_allclose(values[:, pruner.kept].max(axis=1), values.max(axis=1), atol=1e-12)
    assert len(pruner.kept) <= len(set(values.argmax(axis=1))) + 3
