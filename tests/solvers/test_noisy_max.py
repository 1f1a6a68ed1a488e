"""Maximising over the parents of noisy tables that are too large to write out."""

import itertools
import math
import random

import numpy as np
import oracle
import pytest
from hypothesis import given
from routes import SEARCH_ONLY, ticking
from strategies import as_chain, random_evidence, randoms

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.models.chains import NoisyMax

# The search alone answers, and keeps even the smallest table whole.
WHOLE = SEARCH_ONLY._replace(narrow_noisy_max=1, tabulated_noisy_or=1, deferred=("Elimination", "RoundedSums"))
ROUNDED = Parameters(
    narrow_noisy_max=1, spare_assignments=1, list_growth=1, deferred=("Elimination", "BranchAndBound", "Counting")
)


def random_noisy_network(rng):
    palette = rng.choice([[0, 1, 1, 2], [0.02, 0.3, 0.7, 1.3, 4.1], [1e-9, 1e-3, 1, 5]])

    def rows(count, size):
        values = np.array([[rng.choice(palette) for _ in range(size)] for _ in range(count)], dtype=float)
        values[~values.any(axis=1), rng.randrange(size)] = 1
        return values / values.sum(axis=1, keepdims=True)

    variables, factors = [], []
    while len(variables) < 7 and math.prod(variable.size for variable in variables) < 100:
        child = bw.Variable(f"v{len(variables)}", rng.choice([1, 2, 2, 2, 2, 2, 3, 3]))
        if len(variables) >= 3 and rng.random() < 0.7:
            effects = {p: rows(p.size, child.size) for p in rng.sample(variables, rng.randint(2, len(variables)))}
            factors.append(bw.noisy_max(child, effects, rows(1, child.size)[0], descending=rng.random() < 0.5))
        else:
            parents = rng.sample(variables, min(len(variables), rng.randint(0, 1)))
            factors.append(bw.Factor([*parents, child], rows(math.prod(p.size for p in parents), child.size).ravel()))
        variables.append(child)
    rng.shuffle(factors)
    return bw.BayesianNetwork(map(as_chain, factors))


@pytest.mark.parametrize("task", ["mpe", "mmap"])
@pytest.mark.parametrize("way", ["search", "search and eliminate", "rounded"])
@given(rng=randoms)
def test_each_solver_agrees_with_enumeration(task, way, rng):
    model = random_noisy_network(rng)
    evidence, k = random_evidence(rng, model, 0.1), rng.choice([1, 1, 2, 5, 1000])
    for factor in model.factors:
        if isinstance(factor, NoisyMax) and rng.random() < 0.6:
            evidence[factor.names[-1]] = rng.choice(factor.variables[-1].states)
    asked = None if task == "mpe" else rng.sample(model.names, rng.randint(2, len(model.names)))
    parameters = WHOLE._replace(tabulated_noisy_or=rng.choice([1, 1, 8]), nodes_eliminate=way != "search")
    parameters = ROUNDED._replace(simplify=rng.random() < 0.5) if way == "rounded" else parameters
    if not oracle.probability(model, evidence):
        with pytest.raises(bw.ImpossibleEvidence):
            bw.explanations(model, evidence, k, variables=asked, parameters=parameters)
        return
    found = bw.explanations(model, evidence, k, variables=asked, parameters=parameters)
    truth, variables = found[0].log10, {"variables": asked} if asked else {}
    for each in bw.bounds(model, task, evidence, **variables, parameters=parameters):
        assert each.log10_lower - 1e-9 <= truth <= each.log10_upper + 1e-9
    oracle.check_explanations(model, evidence, asked, k, found)


def alarm(priors, strengths, leak):
    causes = [bw.Variable(f"c{n}", 2) for n in range(len(priors))]
    tables = [bw.Factor(cause, [1 - prior, prior]) for cause, prior in zip(causes, priors, strict=True)]
    gate = bw.noisy_or(bw.Variable("alarm", 2), dict(zip(causes, strengths, strict=True)), leak)
    return bw.BayesianNetwork([*tables, gate])


def best_sounding(priors, strengths, leak):
    """The log10 of the MPE given the alarm, from the Pareto front of (prior, chance of silence) over the causes."""
    front = [(0.0, 1 - leak)]
    for prior, strength in zip(priors, strengths, strict=True):
        grown = [(w + math.log10(1 - prior), q) for w, q in front]
        grown += [(w + math.log10(prior), q * (1 - strength)) for w, q in front]
        grown.sort(key=lambda pair: (-pair[0], pair[1]))
        front = []
        for weight, quiet in grown:
            if weight > grown[0][0] - 6 and (not front or quiet < front[-1][1] * (1 - 1e-12)):
                front.append((weight, quiet))
    return max(weight + math.log10(1 - quiet) for weight, quiet in front if quiet < 1)


# The ranges of the priors and of the strengths, and the leak.
REGIMES = {
    "rare and strong": ((0.001, 0.05), (0.1, 0.95), 0.0),
    "rare and weak": ((0.01, 0.2), (0.001, 0.05), 1e-4),
    "common and weak": ((0.3, 0.48), (0.01, 0.1), 0.001),
    "either way": ((0.2, 0.8), (0.001, 0.01), 0.01),
    "certain": ((0.01, 0.1), (1, 1), 0.0),
    "all alike": ((0.01, 0.01), (0.8, 0.8), 0.0),
    "alike and weak": ((0.45, 0.45), (0.02, 0.02), 0.001),
    "even priors": ((0.5, 0.5), (0.1, 0.9), 0.0),
    "a knapsack": ((0.49, 0.49), (0.001, 0.01), 0.0),
}


@pytest.mark.parametrize("count", [40, 400])
@pytest.mark.parametrize("regime", REGIMES)
def test_one_wide_noisy_or(regime, count):
    rng, (*ranges, leak) = random.Random(count), REGIMES[regime]
    priors, strengths = ([rng.uniform(*span) for _ in range(count)] for span in ranges)
    model = alarm(priors, strengths, leak)
    sounding = best_sounding(priors, strengths, leak)
    silent = math.log10(1 - leak) + sum(
        math.log10(max(1 - prior, prior * (1 - strength))) for prior, strength in zip(priors, strengths, strict=True)
    )
    for evidence, expected in [({"alarm": 1}, sounding), ({"alarm": 0}, silent), ({}, max(sounding, silent))]:
        found = bw.mpe(model, evidence)
        assert found.log10 == pytest.approx(expected, abs=1e-9)
        assert bw.probability(model, [evidence, found.assignment]).log10 == pytest.approx(expected, abs=1e-9)
        assert bw.plan(model, "mpe", evidence).induced_width < 5


def test_summed_parents_act_as_a_leak():
    rng = random.Random(1)
    priors, strengths = [rng.uniform(0.001, 0.3) for _ in range(200)], [rng.uniform(0.001, 0.3) for _ in range(200)]
    priors[1::2] = [1e-5] * 100
    leak = 1 - math.prod(1 - p * s for p, s in zip(priors[1::2], strengths[1::2], strict=True))
    model = alarm(priors, strengths, 0)
    found = bw.marginal_map(model, model.names[:200:2], {"alarm": 1})
    assert found.log10 == pytest.approx(best_sounding(priors[::2], strengths[::2], leak), abs=1e-9)


def test_a_long_clause_over_the_parents():
    model = alarm([0.01] * 60, [(n + 1) / 70 for n in range(60)], 0)
    found = bw.mpe(model, [{"alarm": 1}, bw.Clause({f"c{n}": "1" for n in range(30)})])
    assert [name for name, state in found.assignment.items() if state == "1"] == ["c29"]


def test_a_deterministic_fold_needs_no_search():
    pumps = [bw.Variable(f"pump{n}", 2) for n in range(400)]
    rule = bw.deterministic_fold(bw.Variable("two", 2), pumps, lambda n, x: min(n + int(x), 2), 0, lambda n: n // 2)
    model = bw.BayesianNetwork([*(bw.Factor(p, [1 - n / 1e4, n / 1e4]) for n, p in enumerate(pumps)), rule])
    failed = [np.flatnonzero(row).tolist() for row in bw.explanations(model, {"two": 1}, 2).to_numpy()]
    assert failed == [[398, 399], [397, 399]]


def two_layers(rng, diseases, findings, parents):
    causes = [bw.Variable(f"d{n}", 2) for n in range(diseases)]
    tables = [bw.Factor(cause, [1 - (prior := rng.uniform(0.002, 0.03)), prior]) for cause in causes]
    for number in range(findings):
        strengths = {cause: rng.uniform(0.2, 0.9) for cause in rng.sample(causes, parents)}
        tables.append(bw.noisy_or(bw.Variable(f"f{number}", 2), strengths, 0.001))
    return bw.BayesianNetwork(tables)


def test_a_two_layer_network():
    model = two_layers(random.Random(2), 60, 24, 25)
    evidence = {f"f{n}": int(n < 6) for n in range(14)}
    found = bw.explanations(model, evidence, 10, variables=model.names[:60])
    cases = np.array([np.isin(range(60), ill) for m in range(4) for ill in itertools.combinations(range(60), m)])
    priors = np.array([factor.values for factor in model.factors[:60]])
    logs = np.log10(np.where(cases, priors[:, 1], priors[:, 0])).sum(axis=1)
    odds = np.log10(priors[:, 1] / priors[:, 0])
    for name, state in evidence.items():
        gate, quiet = model.table(name), np.zeros(60)
        quiet[list(model.indices(gate.names[:-1]))] = [math.log10(effect[1, 0]) for effect in gate.effects]
        silent = gate.leak[0] * 10 ** (cases @ quiet)
        logs += np.log10(1 - silent if state else silent)
        odds += 0 if state else quiet
    # Four or more diseases fall short of the tenth even if they made the six positive findings certain.
    assert logs[0] + 6 * 3 + np.sort(odds)[-4:].sum() < found[-1].log10
    assert [each.log10 for each in found] == pytest.approx(np.sort(logs)[::-1][:10].tolist(), abs=1e-9)


@given(rng=randoms)
def test_several_positive_findings_agree_with_enumeration(rng):
    causes = [bw.Variable(f"c{n}", rng.choice([2, 2, 3])) for n in range(5)]
    palette = rng.choice([[0, 1, 1, 2], [0.02, 0.3, 0.7, 1.3, 4.1], [1e-9, 1e-3, 1, 5]])

    def row(size):
        values = np.array([rng.choice(palette[1:]), *rng.choices(palette, k=size - 1)], dtype=float)
        return values / values.sum()

    factors, evidence = [bw.Factor(cause, row(cause.size)) for cause in causes], {}
    for number in range(3):
        child = bw.Variable(f"f{number}", rng.choice([2, 2, 3]))
        effects = {cause: [row(child.size) for _ in cause.states] for cause in rng.sample(causes, 4)}
        factors.append(as_chain(bw.noisy_max(child, effects, row(child.size))))
        evidence[child.name] = rng.choice(child.states[1:])
    model, k = bw.BayesianNetwork(factors), rng.choice([1, 4, 1000])
    if oracle.probability(model, evidence):
        found = bw.explanations(model, evidence, k, parameters=rng.choice([WHOLE, ROUNDED]))
        oracle.check_explanations(model, evidence, None, k, found)


def test_dozens_of_positive_findings():
    model = two_layers(random.Random(3), 100, 20, 20)
    evidence = dict.fromkeys(model.names[100:], 1)
    found = bw.mpe(model, evidence)
    assert bw.probability(model, [evidence, found.assignment]).log10 == pytest.approx(found.log10, abs=1e-9)
    for name, state in list(found.assignment.items())[::5]:
        changed = found.assignment | {name: str(1 - int(state))}
        assert bw.probability(model, [evidence, changed]).log10 < found.log10


def test_many_unobserved_findings_are_maximised_too():
    model, evidence = two_layers(random.Random(4), 16, 14, 13), {"f0": 1, "f1": 1, "f2": 0}
    plain = bw.explanations(bw.MarkovNetwork([bw.Factor(f.variables, f.values) for f in model.factors]), evidence, 20)
    found = bw.explanations(model, evidence, 20, parameters=SEARCH_ONLY)
    assert [each.assignment for each in found] == [each.assignment for each in plain]
    assert found.posteriors == pytest.approx(plain.posteriors)


def test_what_is_out_of_reach_is_refused():
    model = two_layers(random.Random(3), 150, 60, 45)
    with pytest.raises(bw.TooLarge, match="no proof within 1 min") as stopped:
        bw.mpe(model, dict.fromkeys(model.names[150:], 1), clock=ticking(0.5))
    assert stopped.value.interval.log10_lower < stopped.value.interval.log10_upper


def test_a_rest_that_only_elimination_solves():
    """A grid of tables is far beyond the search's bound. The alarm is explained by the best of its single causes."""
    rng, cells = (
        np.random.default_rng(1),
        {at: bw.Variable(f"x{at}", 2) for at in itertools.product(range(12), repeat=2)},
    )
    scopes = [[*(cells[at] for at in ((i - 1, j), (i, j - 1)) if at in cells), x] for (i, j), x in cells.items()]
    grid = bw.BayesianNetwork([bw.Factor(s, rng.dirichlet([1, 1], 2 ** (len(s) - 1)).ravel()) for s in scopes])
    usual = bw.mpe(grid).assignment
    causes = {cell: {str(1 - int(usual[cell.name])): 0.9} for cell in list(cells.values())[::4]}
    model = grid.with_table(bw.noisy_or(bw.Variable("alarm", 2), causes, 1e-9))
    found = [
        bw.mpe(model, {"alarm": 1}, parameters=each)
        for each in (ROUNDED._replace(list_growth=2), Parameters(deferred=("RoundedSums",)))
    ]
    single = max(bw.mpe(grid, {cell: next(iter(state))}).log10 for cell, state in causes.items())
    assert found[0].log10 == pytest.approx(found[1].log10, abs=1e-9)
    assert single + math.log10(0.9) - 1e-9 <= found[0].log10 <= single


@given(rng=randoms)
def test_a_dozen_causes_agree_with_elimination_of_the_written_out_tables(rng):
    """Hulls get many points here, and some weights are too small for the search to multiply."""
    palette = rng.choice([[0.02, 0.3, 0.7, 1.3], [1e-3, 0.01, 0.02], [0, 1e-90, 1e-40, 1]])

    def rows(count, size):
        weights = np.array([[1, *(rng.choice(palette) * rng.random() for _ in range(size - 1))] for _ in range(count)])
        return weights / weights.sum(axis=1, keepdims=True)

    causes = [bw.Variable(f"c{n}", rng.choice([2, 2, 2, 3])) for n in range(11)]
    scopes = [[*rng.sample(causes[:n], min(n, rng.randrange(2))), cause] for n, cause in enumerate(causes)]
    factors = [bw.Factor(s, rows(s[0].size if s[1:] else 1, s[-1].size).ravel() + 1e-3) for s in scopes]
    for child in (bw.Variable(f"f{n}", rng.choice([2, 2, 3])) for n in range(3)):
        effects = {cause: rows(cause.size, child.size) for cause in rng.sample(causes, 8)}
        factors.append(as_chain(bw.noisy_max(child, effects, rows(1, child.size)[0])))
    kind = rng.choice([bw.BayesianNetwork, bw.MarkovNetwork])
    model, plain = kind(factors), kind([bw.Factor(each.variables, each.values) for each in factors])
    evidence = {"f0": rng.choice(["1", {"0": 1, "1": 50}, {"0": 9, "1": 1}]), "f1": rng.choice(["1", None])}
    asked, k = rng.choice([None, rng.sample(model.names, 10)]), rng.choice([1, 8])
    due = [each.log10 for each in bw.explanations(plain, evidence, k, variables=asked, order="min-fill")]
    for parameters in (WHOLE._replace(nodes_eliminate=True), ROUNDED._replace(list_growth=2)):
        found = bw.explanations(model, evidence, k, variables=asked, parameters=parameters)
        assert [each.log10 for each in found] == pytest.approx(due, abs=1e-9)


def test_summed_causes_that_several_findings_share():
    model = two_layers(random.Random(3), 30, 4, 20)
    evidence, asked = dict.fromkeys(model.names[30:], 1), model.names[:30:2]
    due = bw.marginal_map(model, asked, evidence, parameters=Parameters(search=False))
    assert bw.marginal_map(model, asked, evidence, parameters=SEARCH_ONLY).log10 == pytest.approx(due.log10, abs=1e-9)
