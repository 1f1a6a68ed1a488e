import math
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from learning_oracle import (
    EXTREME,
    at_step,
    conditional,
    drawn,
    drawn_steps,
    estimated,
    evidence_of,
    expected_counts,
    random_dynamic_network,
    unrolled_evidence,
    with_gaps,
)
from strategies import PALETTES, random_bayesian_network, random_evidence, random_names, randoms

import bucketwise as bw
from bucketwise import DynamicNetwork, Factor, Variable, fit, lagged
from bucketwise.engine.execution import batches
from bucketwise.engine.parameters import Parameters

SMOKING = bw.example("smoking")


def uniform(table):
    return Factor(table.variables, np.full(table.values.shape, 1 / table.variables[-1].size))


def sampled(model, rows, seed=0):
    return bw.sample(model, rows, seed=seed).to_frame()[list(model.names)].astype(object)


def quietly(parameters, *arguments, **more):
    """Without the random start, which an enumeration cannot follow."""
    more["parameters"] = parameters._replace(hidden_spread=0)
    with warnings.catch_warnings(action="ignore"):
        return fit(*arguments, **more)


@given(randoms)
def test_a_round_equals_enumeration_and_no_round_lowers_the_objective(rng):
    model, prior = random_bayesian_network(rng, 5), rng.choice([0, 0.5, 1])
    if rng.random() < 0.3:
        model = model.with_table(*(conditional(rng, table.variables, EXTREME) for table in model.factors))
    worlds = [drawn(rng, model) for _ in range(rng.choice([1, 3, 12]))]
    worlds.append({each.name: rng.choice(each.states) for each in model.variables})
    table = with_gaps(rng, rng.choices(worlds, k=rng.choice([1, 5, 40])), random_names(rng, model, 5))
    shared, fixed = random_evidence(rng, model, 0.08), rng.sample(model.names, rng.random() < 0.3)
    rows, known = evidence_of(table), {}
    for row in rows:
        if str(row) not in known:
            known[str(row)] = expected_counts(model, [shared, row])
    possible = [known[str(row)] for row in rows if known[str(row)][1]]
    if not possible or not any(rows):
        return
    with pytest.MonkeyPatch.context() as patch:
        parameters = Parameters(
            merged_rows=rng.choice([7, 100]), least_counted_rows=rng.choice([1, 100]), logarithms=rng.random() < 0.3
        )
        if rng.random() < 0.2:
            patch.setattr(batches, "plan_batch", lambda *_: None)
        more = {"prior": prior, "fixed": fixed, "zeros": "keep"}
        one, many = (quietly(parameters, model, table, shared, rounds=rounds, **more) for rounds in (1, 6))
    assert one.history[0] == pytest.approx(sum(log10 for log10, _ in possible), abs=1e-9)
    assert one.impossible_rows == tuple(at for at, row in enumerate(rows) if not known[str(row)][1])
    for name in model.names:
        start, counts = model.table(name), sum(counts[name] for _, counts in possible)
        expected = start.values if name in (*fixed, *one.kept) else estimated(start, counts, prior)
        np.testing.assert_allclose(one.model.table(name).values, expected, atol=1e-11)
    assert np.diff(many.objective).min() > -1e-9
    after = bw.score(many.model, table, evidence=shared)["log10_evidence"]
    assert many.history[-1] == pytest.approx(after[after > -math.inf].sum(), abs=1e-9)


@settings(max_examples=settings().max_examples // 2)
@given(randoms)
def test_a_round_on_a_dynamic_network_ties_the_counts_of_the_unrolled_one(rng):
    dynamic, prior = random_dynamic_network(rng, 3, 6), rng.choice([0, 1])
    names, tables = random_names(rng, dynamic), []
    counts, log10 = [np.zeros(each.table.values.shape) for each in dynamic.templates], 0
    for number in range(rng.randint(1, 3)):
        table = with_gaps(rng, drawn_steps(rng, dynamic, rng.randint(1, 4)), names)
        tables.append(table.assign(id=number))
        own, found = expected_counts(dynamic.unroll(len(table)), unrolled_evidence(dynamic, evidence_of(table)))
        log10 += own
        for step in range(len(table)):
            for name, template in zip(dynamic.names, dynamic.serving(step), strict=True):
                counts[template] += found[at_step(dynamic, name, step)] * (not step or name not in dynamic.static)
    if pd.concat(tables)[names].isna().all(axis=None):
        return
    parameters = Parameters(stretch_rows=rng.choice([2, 100]))
    one, many = (quietly(parameters, dynamic, pd.concat(tables), prior=prior, sequence="id", rounds=n) for n in (1, 4))
    assert one.history[0] == pytest.approx(log10, abs=1e-10)
    for old, new, own in zip(dynamic.templates, one.model.templates, counts, strict=True):
        expected = old.table.values if old.table.names[-1] in one.kept else estimated(old.table, own, prior)
        np.testing.assert_allclose(new.table.values, expected, atol=1e-11)
    assert np.diff(many.objective).min() > -1e-9


def test_complete_rows_are_counted_in_one_round_and_the_rows_that_none_reached_are_named():
    cases = pd.DataFrame({"Smoking": ["no"] * 5, "Cancer": ["yes", "no", "no", "no", "no"]})
    found = fit(SMOKING, cases)
    assert (found.rounds, found.converged, found.unreached) == (1, True, ("P(Cancer | Smoking=yes)",))
    assert found.model.table("Cancer").values.tolist() == [[5 / 7, 2 / 7], [0.5, 0.5]]
    assert set(found.kept) == {"Bronchitis", "XRay", "Dyspnoea"}
    assert fit(SMOKING, cases, prior=0).model.table("Cancer").values.tolist() == [[0.8, 0.2], [0.9, 0.1]]
    assert "no case reached: P(Cancer | Smoking=yes)" in repr(found)


def test_fitted_tables_approach_the_true_ones():
    rng, variables = random.Random(1), [Variable(name, size) for name, size in zip("ABCD", (2, 3, 2, 4), strict=True)]
    truth = bw.BayesianNetwork([conditional(rng, variables[max(0, at - 2) : at + 1], [1, 2, 5]) for at in range(4)])
    cases = sampled(truth, 60_000).mask(np.random.default_rng(0).random((60_000, 4)) < 0.3)
    errors = []
    for rows in (600, 60_000):
        found = fit(bw.BayesianNetwork(map(uniform, truth.factors)), cases[:rows])
        assert found.converged
        errors.append(
            max(np.abs(a.values - b.values).max() for a, b in zip(truth.factors, found.model.factors, strict=True))
        )
    assert errors[1] < 0.025 < errors[0]


def test_a_hidden_class_is_found_from_uniform_tables_and_the_seed_repeats_it():
    kind = Variable("Kind", 2)
    signs = [Factor([kind, Variable(f"s{n}", 2)], [[0.9, 0.1], [0.2, 0.8]]) for n in range(5)]
    truth = bw.BayesianNetwork([Factor(kind, [0.3, 0.7]), *signs])
    start, cases = bw.BayesianNetwork(map(uniform, truth.factors)), sampled(truth, 20_000).drop(columns="Kind")
    found = fit(start, cases)
    assert (found.hidden, found.converged) == (("Kind",), True)
    assert sorted(found.model.table("Kind").values) == pytest.approx([0.3, 0.7], abs=0.02)
    assert found == fit(start, cases) != fit(start, cases, seed=1)
    assert not fit(start, cases, rounds=2).converged


def test_a_hidden_markov_model_is_found_from_a_sticky_start():
    state, sign, rng = Variable("State", 2), Variable("Sign", 3), np.random.default_rng(0)
    states = (rng.random(20_000) < 0.05).cumsum() % 2
    emission = np.array([[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]])
    signs = (rng.random((20_000, 1)) > emission.cumsum(axis=1)[states]).sum(axis=1)
    first = [Factor(state, [0.5, 0.5]), uniform(Factor([state, sign], emission))]
    start = DynamicNetwork(first, [Factor([lagged(state), state], [[0.8, 0.2], [0.2, 0.8]])])
    found = fit(start, pd.DataFrame({"Sign": signs})).model
    np.testing.assert_allclose(found.table("State").values, [[0.95, 0.05], [0.05, 0.95]], atol=0.01)
    np.testing.assert_allclose(sorted(found.table("Sign").values.tolist())[::-1], emission, atol=0.02)


@pytest.mark.parametrize("count", [3, 14])
def test_a_noisy_or_stays_one_and_finds_its_strengths(count):
    causes, alarm = [Variable(f"c{n}", ["no", "yes"]) for n in range(count)], Variable("Alarm", ["no", "yes"])
    priors, strengths = [Factor(cause, [0.9, 0.1]) for cause in causes], np.linspace(0.2, 0.9, count)
    truth = bw.BayesianNetwork([*priors, bw.noisy_or(alarm, dict(zip(causes, strengths, strict=True)), 0.05)])
    start = bw.BayesianNetwork([*priors, bw.noisy_or(alarm, dict.fromkeys(causes, 0.5), 0.2)])
    found = fit(start, sampled(truth, 30_000), tolerance=1e-6)
    table = found.model.table("Alarm")
    assert [effect[1, 1] for effect in table.effects] == pytest.approx(strengths, abs=0.04)
    assert table.leak[1] == pytest.approx(0.05, abs=0.01)
    assert all(effect[0, 1] == 0 for effect in table.effects)
    assert np.diff(found.objective).min() > 0


def test_impossible_rows_are_reported_and_zeros_stay():
    a, b = Variable("A", 2), Variable("B", 2)
    model = bw.BayesianNetwork([Factor(a, [0.5, 0.5]), Factor([a, b], [[1, 0], [0.5, 0.5]])])
    with pytest.warns(UserWarning, match="2 of 4 rows are impossible"):
        found = fit(model, pd.DataFrame({"A": [0, 0, 1, 0], "B": [1, 0, 1, 1]}), zeros="keep")
    assert (found.impossible_rows, found.model.table("B").values.tolist()) == ((0, 3), [[1, 0], [1 / 3, 2 / 3]])
    with pytest.raises(bw.ImpossibleEvidence, match="every row"):
        fit(model, pd.DataFrame({"A": [0], "B": [1]}), zeros="keep")


def test_annotations_stay_progress_shows_and_a_file_gives_what_its_table_does(tmp_path):
    model = SMOKING.with_annotations({"Cancer": {"title": "Lung cancer", "experience": [1, 1]}})
    cases, done = with_gaps(random.Random(0), sampled(SMOKING, 300).to_dict("records"), SMOKING.names, [0.2]), []
    cases.assign(id=range(300)).to_csv(tmp_path / "cases.csv", index=False)
    found = fit(model, cases, progress=done.append)
    assert found == fit(model, tmp_path / "cases.csv")
    assert found.model.annotations["Cancer"].title == "Lung cancer"
    assert sum(found.model.annotations["Cancer"].experience) == pytest.approx(302)
    assert (done == sorted(done), done[-1], len(done)) == (True, 1, found.rounds + 1)


def test_the_time_limit_bounds_all_rounds():
    rng = random.Random(0)
    dynamic = random_dynamic_network(rng, palette=PALETTES[2])
    for model, rows in [(SMOKING, [drawn(rng, SMOKING)]), (dynamic, drawn_steps(rng, dynamic, 2))]:
        with pytest.raises(bw.TooLarge, match="time limit"):
            fit(model, pd.DataFrame(rows), time_limit=1e-7)


@pytest.mark.parametrize(
    ("model", "cells", "more", "words"),
    [
        (SMOKING, {"XRay": ["no", "blurred"]}, {}, "row 1 .*XRay has no state 'blurred'. Its states are"),
        (SMOKING, {"Ray": ["no"]}, {}, "no column names a variable"),
        (SMOKING, {"XRay": []}, {}, "no rows"),
        (SMOKING, {"XRay": []}, {"evidence": {"Cancer": "no"}}, "no rows"),
        (SMOKING, {"XRay": [None]}, {}, "is empty"),
        (SMOKING, {"XRay": ["no"]}, {"fixed": "Ray"}, "no variable 'Ray'"),
        (SMOKING, {"XRay": ["no"]}, {"sequence": "XRay"}, "only a dynamic network"),
        *((SMOKING, {"XRay": ["no"]}, {"prior": bad}, "prior must be") for bad in (-1, math.nan, math.inf, "1")),
        *((SMOKING, {"XRay": ["no"]}, {"rounds": bad}, "rounds must be") for bad in (0, 1.5)),
        (bw.MarkovNetwork(SMOKING.factors), {"XRay": ["no"]}, {}, "needs a Bayesian network"),
    ],
)
def test_a_fault_is_named(model, cells, more, words):
    with pytest.raises(bw.QueryError, match=words):
        fit(model, pd.DataFrame(cells), **more)
