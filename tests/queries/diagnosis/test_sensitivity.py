import math
import pickle
from collections import defaultdict
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from routes import ROUTES, route
from strategies import as_chain, grid, random_bayesian_network, random_evidence, random_names, randoms

import bucketwise as bw
from bucketwise.models.parameters import parameters_of


def lines(model, name, key, evidence):
    """For each entry of a table that can move: its value, and P(key(world), evidence) with the entry at 0 and at 1."""
    table = model.table(name)
    others = bw.MarkovNetwork([factor for factor in model.factors if factor is not table], model.variables)
    partial = defaultdict(lambda: defaultdict(Fraction))
    for world, weight in oracle.worlds(others, evidence):
        partial[key(world)][tuple(v.states.index(world[v.name]) for v in table.variables)] += weight
    entries = {at: Fraction(table.values[at]) for at in np.ndindex(table.values.shape)}
    for at, value in entries.items():
        row = [other for other in entries if other[:-1] == at[:-1] and other != at]
        if rest := sum(entries[other] for other in row):
            ends = [entries | {at: end} | {o: entries[o] / rest * (1 - end) for o in row} for end in (0, 1)]
            weights = {k: [sum(w * end[e] for e, w in by.items()) for end in ends] for k, by in partial.items()}
            yield at, value / (value + rest), weights  # the float nearest to 1 - 1e-20 is 1


def slopes(model, name, target, evidence):
    expected = np.full(model.table(name).values.shape, np.nan)
    for at, value, ends in lines(model, name, lambda world: target.items() <= world.items(), evidence):
        (n0, n1), (d0, d1) = ends.get(True, (0, 0)), map(sum, zip(*ends.values(), strict=True))
        n, d = n0 + value * (n1 - n0), d0 + value * (d1 - d0)
        expected[at] = ((n1 - n0) * d - n * (d1 - d0)) / d**2
    return expected


@pytest.mark.parametrize("way", [way for way in ROUTES if "simplified" not in way])
@settings(max_examples=settings().max_examples // 3)
@given(rng=randoms)
def test_derivatives_agree_with_enumeration(way, rng):
    model = random_bayesian_network(rng, 5)
    evidence = random_evidence(rng, model)
    target = {name: rng.choice(model.variable(name).states) for name in random_names(rng, model, 2)}
    with route(way, rng, model, "sensitivity", evidence, list(target)) as options:
        if not (total := oracle.probability(model, evidence)):
            with pytest.raises(bw.ImpossibleEvidence):
                bw.sensitivity(model, target, evidence, **options)
            return
        found = bw.sensitivity(model, target, evidence, **options)
    assert found.probability == pytest.approx(oracle.probability(model, [evidence, target]) / total, abs=1e-12)
    for name in random_names(rng, model, 2):
        np.testing.assert_allclose(found[name].values, slopes(model, name, target, evidence), atol=1e-9)


@settings(max_examples=settings().max_examples // 2)
@given(rng=randoms)
def test_derivatives_keep_their_digits_at_extreme_magnitudes(rng):
    def extreme(table):
        values = np.reshape(
            [rng.uniform(0.1, 1) * rng.choice([1, 1e-13, 1e-26, 1e-60]) for _ in table.flat], table.shape
        )
        return values / values.sum(axis=-1, keepdims=True)

    model = bw.BayesianNetwork(
        bw.Factor(f.variables, extreme(f.values)) for f in random_bayesian_network(rng, 4).factors
    )
    evidence = {v.name: rng.choice(v.states) for v in model.variables if rng.random() < 0.4}
    target = {name: rng.choice(model.variable(name).states) for name in random_names(rng, model, 2)}
    found, (name,) = bw.sensitivity(model, target, evidence), random_names(rng, model, 1)
    share = oracle.probability(model, [evidence, target]) / oracle.probability(model, evidence)
    # A row's slopes are differences, so each is as exact as the row's largest or the target's odds allow.
    expected = slopes(model, name, target, evidence)
    scale = np.nan_to_num(np.abs(expected)).max(axis=-1, keepdims=True) + float(share * (1 - share))
    assert np.all(np.isnan(expected) | (np.abs(found[name].values - expected) <= 1e-6 * scale))


@pytest.mark.parametrize("rare", [1e-13, 1e-100])
def test_a_nearly_certain_target_keeps_its_derivative(rare):
    cause, sign = bw.Variable("cause", 2), bw.Variable("sign", 2)
    net = bw.BayesianNetwork([bw.Factor(cause, [1, rare]), bw.Factor([cause, sign], [[1, rare**2], [0, 1]])])
    found = bw.sensitivity(net, {"cause": "1"}, {"sign": "1"})
    assert found["cause"]["1"] == pytest.approx(1, rel=1e-9)
    assert {swing.label for swing in found.swings()} >= {"P(cause=1)", "P(sign=1 | cause=0)"}


@settings(max_examples=settings().max_examples // 2)
@given(rng=randoms)
def test_tipping_points_are_the_nearest_crossings(rng):
    shapes = random_bayesian_network(rng, 4)
    draw = np.random.default_rng(rng.getrandbits(32)).dirichlet
    model = bw.BayesianNetwork(
        bw.Factor(f.variables, draw(np.ones(f.values.shape[-1]), f.values.shape[:-1])) for f in shapes.factors
    )
    evidence, (target,), (name,) = random_evidence(rng, model), *(random_names(rng, model, 1) for _ in range(2))
    if not oracle.probability(model, evidence):
        return
    best = max((beliefs := oracle.posterior(model, [target], evidence)), key=beliefs.get)[0]
    found = {entry.label: entry for entry in bw.sensitivity(model, {target: "s0"}, evidence).ranked()}
    parameters = parameters_of(model)
    block = parameters.blocks[model.index(name)]
    for at, value, ends in lines(model, name, lambda world: world[target], evidence):
        gaps = {state: (ends[best][0] - low, ends[best][1] - high) for state, (low, high) in ends.items()}
        crossings = {state: float(a / (a - b)) for state, (a, b) in gaps.items() if a * b < 0}
        winner = min(crossings, key=lambda state: abs(crossings[state] - value), default=None)
        entry = found[parameters.label(block.start + np.ravel_multi_index(at, block.factor.values.shape))]
        assert (entry.tips_at, entry.tips_to) == (pytest.approx(crossings.get(winner)), winner)


def test_evidence_far_rarer_than_a_float():
    cause, proof = bw.Variable("cause", 2), bw.Variable("proof", 2)
    signs = [bw.Variable(f"sign{n}", 2) for n in range(800)]
    rows = [[0.9, 0.1, 0.1, 0.9]] * 400 + [[0.1, 0.9, 0.9, 0.1]] * 400
    tables = [bw.Factor([cause, sign], row) for sign, row in zip(signs, rows, strict=True)]
    model = bw.BayesianNetwork([bw.Factor(cause, [0.5, 0.5]), bw.Factor([cause, proof], [1, 0, 0.5, 0.5]), *tables])
    found = bw.sensitivity(model, {"cause": "1"}, {sign.name: "1" for sign in signs})
    assert found.probability == pytest.approx(0.5)
    assert found["cause"]["1"] == pytest.approx(1)
    assert found["sign0"].values.ravel().tolist() == pytest.approx([2.5, -2.5, -0.25 / 0.9, 0.25 / 0.9])

    # Only the zero keeps the cause at 1 against these signs, so the slope there is beyond any float.
    found = bw.sensitivity(model, {"cause": "1"}, {"proof": "1"} | {sign.name: "0" for sign in signs[:400]})
    assert (found.probability, found["proof"]["1", "1"]) == (1, 0)
    assert found["proof"]["0", "1"] <= -1e300


def test_entries_near_0_and_1_keep_their_digits():
    cause, sign, aside = (bw.Variable(name, 2) for name in ("cause", "sign", "aside"))
    tables = [([cause], [1 - 1e-14, 1e-14]), ([cause, sign], [0.7, 0.3, 0.1, 0.9]), ([aside], [1, 1e-20])]
    found = bw.sensitivity(bw.BayesianNetwork(bw.Factor(*table) for table in tables), {sign: 1}, {aside: 1})
    assert found["cause"].values.tolist() == pytest.approx([-0.6, 0.6], rel=1e-12)
    assert found["aside"].values.tolist() == [0, 0]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("seen", ["0", "1", "2"])
def test_noisy_parameters_agree_with_differences(descending, seen):
    draw = np.random.default_rng(3).dirichlet
    causes, child = [bw.Variable(f"c{n}", size) for n, size in enumerate([2, 3, 2])], bw.Variable("child", 3)
    priors = [bw.Factor(cause, draw(np.ones(cause.size))) for cause in causes]
    numbers = {cause.name: draw(np.ones(3), cause.size) for cause in causes} | {"leak": draw(np.ones(3))}

    def network(numbers):
        effects = {cause: numbers[cause.name] for cause in causes}
        return bw.BayesianNetwork(
            [*priors, as_chain(bw.noisy_max(child, effects, numbers["leak"], descending=descending))]
        )

    def moved(key, at, by):
        table = numbers[key].copy()
        table[at[:-1]] *= 1 - by / (1 - table[at])
        table[at] = numbers[key][at] + by
        return oracle.posterior(network(numbers | {key: table}), ["c1"], {"child": seen})["2",]

    found = bw.sensitivity(network(numbers), {"c1": "2"}, {"child": seen})
    leak, effects = found.noisy["child"]
    for key, table in (effects | {"leak": leak}).items():
        for at in np.ndindex(table.values.shape):
            assert table.values[at] == pytest.approx((moved(key, at, 1e-6) - moved(key, at, -1e-6)) / 2e-6, abs=1e-7)


def test_a_noisy_or_of_400_parents_is_not_written_out():
    causes, alarm = [bw.Variable(f"c{n}", 2) for n in range(400)], bw.Variable("alarm", 2)
    priors = [bw.Factor(cause, [0.999, 0.001]) for cause in causes]
    model = bw.BayesianNetwork([*priors, bw.noisy_or(alarm, dict.fromkeys(causes, 0.5), leak=0.1)])
    found = bw.sensitivity(model, {"alarm": 1})
    assert found.noisy["alarm"].leak["1"] == pytest.approx(0.9995**400)
    assert found.noisy["alarm"].effects["c7"]["1", "1"] == pytest.approx(0.9 * 0.001 * 0.9995**399)
    assert found["c7"]["1"] == pytest.approx(0.9 * 0.5 * 0.9995**399)
    assert "P(alarm=1 | the leak alone)" in repr(found)
    with pytest.raises(bw.QueryError, match="not written out"):
        found["alarm"]


def test_the_result_pickles_before_it_is_printed():
    found = bw.sensitivity(bw.example("circuit"), {"Xor1": "ok"}, {"A": 1, "Sum": 0}, progress=lambda done: None)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert math.isnan(found["Half"]["ok", "0", "0", "0"])


@pytest.mark.parametrize("target", ["Cancer", {}, {"Cancer": ["no", "yes"]}, {"Cancer": "maybe"}])
def test_the_target_is_a_state(target):
    with pytest.raises(bw.QueryError):
        bw.sensitivity(bw.example("smoking"), target)


def test_a_markov_network_is_refused():
    with pytest.raises(bw.QueryError, match="Bayesian"):
        bw.sensitivity(grid(2, 2), {"x0_0": "0"})
