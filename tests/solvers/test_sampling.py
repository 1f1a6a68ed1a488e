"""The samplers, forced on small models by tiny mini-buckets, against exact answers."""

import functools
import itertools
import math
from dataclasses import replace

import numpy as np
import oracle
import pytest
from hypothesis import given
from strategies import clique, grid, random_evidence, random_network, randoms

import bucketwise as bw
from bucketwise.engine.options import default_settings
from bucketwise.queries.marginals import marginals_problem
from bucketwise.solvers.sampling.estimator import Estimator
from bucketwise.solvers.sampling.replicates import FIRST_MARGINAL, Replicates, best_summary
from bucketwise.solvers.sampling.target import Target


def sampled(model, evidence=None, seed=0, samples=2000, entries=4, annealed=None, threads=1):
    """The summary, with the marginals of the unobserved variables in the model's order, or None."""
    target = Target.of(marginals_problem(model, evidence, None))
    estimator = Estimator(target, replace(default_settings(), threads=threads), seed, samples, entries, annealed)
    for _ in estimator.turns():
        pass
    if (found := estimator.summary) is None:
        return None
    return found._replace(marginal_errors=np.where(target.marginal_entries[0] < 0, 0, found.marginal_errors))


def layered(seed):
    """A Bayesian network with zeros, in which the evidence leaves some variables barren."""
    rng, layers, tables = np.random.default_rng(seed), [], []
    for depth in range(4):
        layers.append([bw.Variable(f"v{depth}{n}", int(rng.integers(2, 4))) for n in range(5)])
        for child in layers[-1]:
            scope = [*(layers[-2][n] for n in rng.choice(5, 3, replace=False)), child] if depth else [child]
            values = rng.random([each.size for each in scope]) ** 2
            values[..., 1:] *= rng.random(values[..., 1:].shape) > 0.1
            tables.append(bw.Factor(scope, values / values.sum(axis=-1, keepdims=True)))
    return bw.BayesianNetwork(tables), {each.name: "0" for each in layers[2][:4]}


@given(randoms)
def test_any_small_model_is_estimated_within_its_errors(rng):
    model = random_network(rng)
    evidence = random_evidence(rng, model)
    found, weight = sampled(model, evidence, entries=1), oracle.probability(model, evidence)
    if not weight:
        assert found is None
        return
    assert abs(found.log - oracle.log10(weight) * math.log(10)) <= 5 * found.log_error + 1e-9
    exact = bw.marginals(model, evidence)._entries
    assert (np.abs(found.marginals - exact) <= 5 * found.marginal_errors + 1e-9).all()


@pytest.mark.parametrize("annealed", [False, True], ids=["guided", "annealed"])
def test_two_standard_errors_cover_the_truth_about_95_times_in_100(annealed):
    sums, covered = [], []
    for seed in range(100):
        kinds = [(grid(4, 5, seed, states=3), None), (clique(9, 2, seed, 0.6), None), layered(seed)]
        model, evidence = kinds[seed % 3]
        found, exact = sampled(model, evidence, seed, entries=9, annealed=annealed), bw.marginals(model, evidence)
        if found.log_error < math.inf:
            sums.append(abs(found.log - exact.log10 * math.log(10)) <= 2 * found.log_error + 1e-12)
            uncertain = (exact._entries > 0.01) & (exact._entries < 0.99)
            covered.append((np.abs(found.marginals - exact._entries) <= 2 * found.marginal_errors)[uncertain].mean())
    assert len(sums) >= 90
    assert np.mean(sums) >= 0.9
    assert 0.93 <= np.mean(covered) <= 0.985


def test_the_error_falls_with_the_root_of_the_samples():
    few, many = (sampled(grid(6, 6), samples=samples) for samples in (3000, 48_000))
    assert many.log_error == pytest.approx(few.log_error / 4, rel=0.35)


def test_a_seed_gives_the_same_bits_on_any_number_of_threads():
    one, three, other = (sampled(grid(5, 5), seed=seed, threads=threads) for seed, threads in [(1, 1), (1, 3), (2, 1)])
    assert one.log == three.log != other.log
    assert one.marginals == pytest.approx(three.marginals, abs=1e-13)


def test_variables_of_more_states_than_a_byte_holds():
    rng, (a, b, c) = (
        np.random.default_rng(0),
        (bw.Variable(name, size) for name, size in zip("abc", (300, 3, 2), strict=True)),
    )
    tables = [bw.Factor(pair, rng.random((pair[0].size, pair[1].size))) for pair in [(a, b), (b, c), (a, c)]]
    model = bw.MarkovNetwork([*tables, bw.Factor(a, [1e-3] * 290 + [1] * 10)])
    found = sampled(model, entries=1)
    assert found.marginals == pytest.approx(bw.marginals(model).to_numpy(), abs=0.02)


def test_annealing_takes_over_where_the_proposal_misleads():
    model = clique(20, 2, seed=0, spread=2.5)
    found, exact = sampled(model, samples=100_000), bw.probability(model).log10 * math.log(10)
    assert abs(found.log - exact) < 3 * found.log_error < 1


def runs(logs, loss=0):
    found = Replicates(0.0, 100)
    found.add(np.array([[log, loss, *[0] * (FIRST_MARGINAL - 2), 0.5] for log in logs]))
    return found


def test_uneven_runs_claim_no_error():
    found = best_summary([runs([-30 + 0.01 * n for n in range(63)] + [-24])])
    assert found.log_error == found.marginal_errors[0] == math.inf


def test_steady_runs_claim_no_error_where_one_bucket_takes_nearly_all_their_weight():
    assert best_summary([runs([-30] * 64, loss=2)]).log_error < 0.01
    assert best_summary([runs([-30] * 64, loss=9)]).log_error == math.inf


def test_a_steady_sampler_is_not_believed_once_another_finds_far_more():
    steady = runs([-30 + 0.01 * (n % 2) for n in range(64)])
    assert best_summary([steady]).log_error < 0.01
    found = best_summary([steady, runs([-40, -10, -50])])
    assert (found.log, found.log_error) == (pytest.approx(-10 - math.log(3)), math.inf)


def test_a_steady_sampler_is_not_believed_outside_the_guaranteed_bounds():
    steady = runs([-30 + 0.01 * (n % 2) for n in range(64)])
    assert best_summary([steady], lower=-29)[:2] == (-29, math.inf)
    assert best_summary([steady], upper=-31)[:2] == (-31, math.inf)


def potts(spins, colours, coupling, field):
    """Every pair of spins favours equal colours. Gives the model, log Z, and the chance of the first colour."""
    variables, fields = [bw.Variable(f"s{n}", colours) for n in range(spins)], np.eye(colours)[0] * field
    tie, counts = np.exp(coupling / spins * np.eye(colours)), np.arange(spins + 1)
    tables = [bw.Factor(pair, tie) for pair in itertools.combinations(variables, 2)]
    # The weight of so many spins of one colour. Z is a coefficient of the product of these polynomials.
    one = np.exp(coupling / spins * counts * (counts - 1) / 2) / [float(math.factorial(n)) for n in range(spins + 1)]
    terms = functools.reduce(np.convolve, [one] * (colours - 1))[spins::-1] * one * np.exp(field * counts)
    model = bw.MarkovNetwork(tables + [bw.Factor(each, np.exp(fields)) for each in variables])
    return model, math.log(terms.sum()) + math.lgamma(spins + 1), terms @ counts / terms.sum() / spins


@pytest.mark.parametrize("coupling", [3.5, 4.6, 4.9, 5.2, 5.6, 6.5])
def test_near_a_phase_transition_an_estimate_is_right_or_says_that_it_may_not_be(coupling):
    model, log, first = potts(50, 10, coupling, 0.1)
    found = sampled(model, samples=3000, entries=100, threads=2)
    assert abs(found.log - log) < 5 * found.log_error
    assert abs(found.marginals[0] - first) < 5 * found.marginal_errors[0]
    assert found.log_error < math.inf or coupling > 4


def test_likely_evidence_is_met_however_poor_the_proposal():
    """A tree of parities over shared inputs: mini-buckets say nothing of it, and its top is a fair coin."""
    rng = np.random.default_rng(0)
    layer = [bw.Variable(f"in{n}", 2) for n in range(40)]
    tables = [bw.Factor(each, [0.5, 0.5]) for each in layer]
    for depth in range(12):
        gates = [bw.Variable(f"g{depth}_{n}", 2) for n in range(40)]
        for gate in gates:
            inputs = [layer[n] for n in rng.choice(40, 3, replace=False)]
            tables.append(bw.Factor([*inputs, gate], np.eye(2)[np.indices([2] * 3).sum(axis=0) % 2]))
        layer = gates
    found = sampled(bw.BayesianNetwork(tables), {layer[0].name: "1"})
    assert abs(found.log - math.log(0.5)) < 4 * found.log_error < 0.15
