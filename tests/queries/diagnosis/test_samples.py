import csv
import math
import pickle
from collections import Counter

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from routes import ROUTES, route
from strategies import grid, random_evidence, random_network, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters


def fits(counts, chances):
    """A G-test, against a bound that the statistic passes with probability below 1e-9 (Laurent and Massart)."""
    n, freedom, rarity = sum(counts.values()), sum(p > 0 for p in chances.values()) - 1, math.log(1e9)
    if not all(chances[cell] for cell in counts):
        return False
    statistic = 2 * sum(count * math.log(count / n / chances[cell]) for cell, count in counts.items())
    return statistic < freedom + 2 * math.sqrt(freedom * rarity) + 2 * rarity


@pytest.mark.parametrize("way", ROUTES)
@settings(max_examples=settings().max_examples // 2)
@given(rng=randoms)
def test_samples_fit_the_posterior(way, rng):
    model = random_network(rng, 5)
    evidence = random_evidence(rng, model)
    with route(way, rng, model, "sample", evidence) as options:
        if not oracle.probability(model, evidence):
            with pytest.raises(bw.ImpossibleEvidence):
                bw.sample(model, 10, evidence, **options)
            return
        found = bw.sample(model, 4000, evidence, seed=rng.getrandbits(32), **options)
    assert fits(Counter(found.rows()), oracle.posterior(model, model.names, evidence))


def test_the_fit_is_close_and_a_slightly_wrong_one_is_noticed():
    net, seen = bw.example("student"), {"Letter": "weak"}
    counts = Counter(bw.sample(net, 200_000, seen, seed=7).rows())
    assert fits(counts, oracle.posterior(net, net.names, seen))
    assert not fits(counts, oracle.posterior(net, net.names, seen | {"SAT": {"low": 1, "high": 1.2}}))


def test_successive_cases_and_batches_are_independent():
    net, seen = bw.example("smoking"), {"XRay": "yes"}
    small = Parameters(sample_bytes=94 * 500)
    cases = list(bw.sample(net, 20_001, seen, seed=3, variables=["Cancer", "Dyspnoea"], parameters=small).rows())
    single = oracle.posterior(net, ["Cancer", "Dyspnoea"], seen)
    pairs = {(a, b): single[a] * single[b] for a in single for b in single}
    assert len(cases) == 20_001
    for lag in (1, 500):
        assert fits(Counter(zip(cases, cases[lag:], strict=False)), pairs)


def test_evidence_far_rarer_than_a_float():
    cause, signs = bw.Variable("cause", 2), [bw.Variable(f"sign{n}", 2) for n in range(801)]
    rows = [[0.9, 0.1, 0.1, 0.9]] * 401 + [[0.1, 0.9, 0.9, 0.1]] * 400
    tables = [bw.Factor([cause, sign], row) for sign, row in zip(signs, rows, strict=True)]
    model = bw.BayesianNetwork([bw.Factor(cause, [0.5, 0.5]), *tables])
    cases = bw.sample(model, 3000, dict.fromkeys(signs, 1), seed=0, variables="cause")
    assert fits(Counter(cases["cause"]), {"0": 0.1, "1": 0.9})


def test_what_lies_below_the_evidence_may_have_any_width():
    cells = [bw.Variable(f"x{n}", 2) for n in range(60)]
    pairs = [[a, b, bw.Variable(f"{a.name}^{b.name}", 2)] for n, a in enumerate(cells) for b in cells[:n]]
    tables = [bw.Factor(cell, [0.5, 0.5]) for cell in cells] + [bw.Factor(s, [1, 0, 0, 1, 0, 1, 1, 0]) for s in pairs]
    for case in bw.sample(bw.BayesianNetwork(tables), 5, {"x1^x0": 1}, seed=0):
        assert case["x0"] != case["x1"]
        assert all(int(case[a.name]) ^ int(case[b.name]) == int(case[c.name]) for a, b, c in pairs)


def test_a_noisy_or_of_400_parents():
    causes, alarm = [bw.Variable(f"c{n}", 2) for n in range(400)], bw.Variable("alarm", 2)
    priors = [bw.Factor(cause, [0.999, 0.001]) for cause in causes]
    model, quiet = bw.BayesianNetwork([*priors, bw.noisy_or(alarm, dict.fromkeys(causes, 0.5))]), 0.9995**400
    assert fits(Counter(bw.sample(model, 4000, seed=0)["alarm"]), {"0": quiet, "1": 1 - quiet})
    active = bw.sample(model, 4000, {"alarm": 1}, seed=0).to_numpy()[:, :400].sum(axis=1)
    chances = {m: math.comb(400, m) * 0.001**m * 0.999 ** (400 - m) * (1 - 0.5**m) / (1 - quiet) for m in range(12)}
    assert fits(Counter(active.tolist()), chances)


def test_a_seed_repeats_and_no_seed_does_not():
    model = grid(4, 4)
    one, same, other, free, again = (bw.sample(model, 50, seed=seed).to_numpy() for seed in (1, 1, 2, None, None))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)
    assert not np.array_equal(free, again)


def test_many_states_and_no_cases():
    model = bw.BayesianNetwork([bw.Factor(bw.Variable("wide", 700), np.eye(700)[650])])
    assert bw.sample(model, 2)["wide"] == ["650", "650"]
    assert list(pickle.loads(pickle.dumps(bw.sample(model, 0)))) == []


@pytest.mark.parametrize(("n", "options"), [(10**400, {}), (10**13, {}), (10**7, {"memory": "8M"})])
def test_a_huge_number_is_refused_at_once(n, options):
    with pytest.raises(bw.TooLarge, match="samples would take"):
        bw.sample(bw.example("smoking"), n, **options)


@pytest.mark.parametrize(("n", "seed"), [(-1, 0), (2.5, 0), (3, -1), (3, "x")])
def test_the_number_and_the_seed_are_whole(n, seed):
    with pytest.raises(bw.QueryError, match="whole number"):
        bw.sample(bw.example("smoking"), n, seed=seed)


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    model = bw.BayesianNetwork([bw.Factor(bw.Variable("=A1", ["@x,y", "b"]), [1, 0])])
    bw.sample(model, 1).to_csv(tmp_path / "cases.csv")
    assert list(csv.reader((tmp_path / "cases.csv").read_text().splitlines())) == [["'=A1"], ["'@x,y"]]
