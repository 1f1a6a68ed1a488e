"""A rule that a format lacks is saved as a chain of ordinary nodes, and comes back as the rule."""

import math
import re
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from strategies import random_rule_tables, randoms

import bucketwise as bw
from bucketwise.models.chains import Chain, NoisyMax

SUFFIXES = ["xdsl", "net", "dne", "bif", "xmlbif"]
NO_YES = ["no", "yes"]
PARTS = [bw.Variable(f"Part {n}", NO_YES) for n in range(40)]
PRIORS = [bw.Factor(part, [1 - (n + 1) / 400, (n + 1) / 400]) for n, part in enumerate(PARTS)]
DOWN, ALARM = bw.Variable("Down", NO_YES), bw.Variable("Alarm", ["quiet", "low", "loud"])
RULES = [
    bw.at_least(DOWN, PARTS[::-1], 3),
    bw.noisy_max(ALARM, {part: [[0.98, 0.01, 0.01], [0.1, n / 100, 0.9 - n / 100]] for n, part in enumerate(PARTS)}),
    bw.noisy_or(bw.Variable("Call", NO_YES), dict.fromkeys(PARTS[5:30][::-1], 0.3), 1e-30),
    bw.deterministic_fold(bw.Variable("Last", NO_YES), PARTS, lambda a, x: (x, a[0]), ("no", "no"), lambda a: a[1]),
    bw.at_least(bw.Variable("Both", NO_YES), [DOWN, PARTS[0]], 2),
    bw.noisy_max(bw.Variable("Small", 3), {DOWN: [[0.9, 0.1, 0], [0.2, 0.3, 0.5]], ALARM: np.eye(3)}),
]
PLANT = bw.BayesianNetwork([*RULES, *PRIORS])


def saved(model, path):
    with warnings.catch_warnings(action="ignore", category=bw.FormatWarning):
        bw.save(model, path)
    return bw.load(path)


def kinds(tables):
    return [(isinstance(table, Chain), isinstance(table, NoisyMax)) for table in tables]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_kind_of_rule_comes_back_in_a_small_file(tmp_path, suffix):
    model = PLANT.with_annotations({"Down": {"title": "Out of service"}}, findings={"Alarm": "loud"})
    loaded = saved(model, path := tmp_path / f"a.{suffix}")
    assert (loaded, kinds(loaded.factors)) == (PLANT, kinds(PLANT.factors))
    assert (loaded.annotations["Down"].title, loaded.findings) == ("Out of service", {"Alarm": "loud"})
    assert path.stat().st_size < 150_000
    edited = loaded.with_table(bw.at_least(DOWN, PARTS[:20], 2)).without("Last")
    assert saved(loaded, path) == PLANT
    assert saved(edited, path) == edited
    assert "Last" not in path.read_text()


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(rng=randoms)
def test_random_rules_come_back(tmp_path, suffix, rng):
    rules, tables = map(bw.BayesianNetwork, random_rule_tables(rng))
    loaded = saved(rules, tmp_path / f"a.{suffix}")
    assert (loaded.variables, kinds(loaded.factors)) == (tables.variables, kinds(rules.factors))
    for found, due in zip(loaded.factors, tables.factors, strict=True):
        assert (found.variables, found.values) == (due.variables, pytest.approx(due.values))


@pytest.mark.parametrize("suffix", ["xdsl", "net", "dne", "xmlbif"])
def test_a_diagram_keeps_its_rules(tmp_path, suffix):
    check, repair = bw.Variable("Check", NO_YES), bw.Variable("Repair", NO_YES)
    chance = [*PRIORS, bw.at_least(DOWN, [check, *PARTS], 3)]
    loss = bw.Factor([DOWN, repair], [[0, -5], [-100, -9]])
    model = bw.InfluenceDiagram(chance, {check: [PARTS[0]], repair: [check, DOWN]}, {"Loss": loss})
    assert saved(model, tmp_path / f"a.{suffix}") == model


@pytest.mark.parametrize("lag", [1, 2])
def test_a_dynamic_network_keeps_its_rules(tmp_path, lag):
    parts, worn = PARTS[:30], bw.Variable("Worn", NO_YES)
    first = [*PRIORS[:30], bw.at_least(DOWN, parts, 2), bw.noisy_or(worn, dict.fromkeys(parts, 0.1))]
    later = [bw.noisy_or(worn, {bw.lagged(part, 1 + n % lag): 0.2 for n, part in enumerate(parts)} | {parts[0]: 0.5})]
    model = bw.DynamicNetwork(first, later)
    loaded = saved(model, tmp_path / "a.xdsl")
    assert (loaded.names, loaded.table("Down"), loaded.table("Worn")) == (model.names, first[-2], later[0])
    found, due = (bw.marginals(each.unroll(3), variables=["Worn@0", "Worn@1", "Worn@2"]) for each in (loaded, model))
    assert found.to_numpy() == pytest.approx(due.to_numpy())


@pytest.mark.parametrize("suffix", ["bif", "net", "xmlbif"])
def test_pyagrum_gets_our_answers_from_a_saved_gate(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    parts = [bw.Variable(f"p{n}", NO_YES) for n in range(60)]
    call = bw.noisy_or(bw.Variable("Call", NO_YES), {part: (n + 1) / 61 for n, part in enumerate(parts[::-1])}, 0.01)
    model = bw.BayesianNetwork([*(bw.Factor(part, [0.98, 0.02]) for part in parts), bw.at_least(DOWN, parts, 3), call])
    with pytest.warns(bw.FormatWarning, match="no place for the rule of 'Down' and 'Call'"):
        bw.save(model, path := tmp_path / ("a.bifxml" if suffix == "xmlbif" else f"a.{suffix}"))
    engine, ours = gum.LazyPropagation(gum.loadBN(str(path))), bw.marginals(model, {"Call": "yes"})
    engine.setEvidence({"Call": "yes"})
    for name in ("Down", "p0", "p41"):
        assert engine.posterior(name)[1] == pytest.approx(ours[name]["yes"], rel=1e-5)


@pytest.mark.parametrize("library", ["pyagrum", "pgmpy"])
def test_a_rule_too_large_for_a_table_crosses_a_bridge(library):
    pytest.importorskip(library)
    model = bw.BayesianNetwork([*PRIORS, RULES[0]])
    with pytest.warns(bw.FormatWarning, match="chain of 41 more nodes"):
        theirs = getattr(bw, f"to_{library}")(model)
    assert getattr(bw, f"from_{library}")(theirs) == model


@pytest.mark.parametrize("kind", [bw.BayesianNetwork, bw.MarkovNetwork])
def test_uai_has_the_nodes_of_a_chain_after_the_models_own(tmp_path, kind):
    loaded = saved(model := kind([*PRIORS, RULES[0]]), tmp_path / "a.uai")
    assert bw.posterior(loaded, model.index("Down")).values == pytest.approx(bw.posterior(model, "Down").values)


def test_what_another_program_has_changed_holds(tmp_path):
    model = bw.BayesianNetwork([*PRIORS, bw.noisy_or(DOWN, dict.fromkeys(PARTS, 0.25))])
    saved(model, path := tmp_path / "a.bif")
    text = path.read_text()
    path.write_text(text.replace("0.75, 0.25", "0.5, 0.5", 1))
    assert bw.load(path).table("Down").effects[0][1].tolist() == [0.5, 0.5]
    path.write_text(text.replace("(s1, no) 0.0, 1.0", "(s1, no) 1.0, 0.0", 1))
    assert kinds([bw.load(path).table("Down")]) == [(True, False)]
    sensor = "variable S { type discrete [2] {a, b}; } probability (S | Down_part7) { table 1, 0, 0, 1; }"
    for changed in (text + sensor, text.replace("'axes':[0,", "'axes':[1,"), re.sub("'axes':.*]", "'axes':7", text)):
        path.write_text(changed)
        assert "Down_part7" in (loaded := bw.load(path)).names
        assert bw.posterior(loaded, "Down")["no"] == pytest.approx(math.prod(1 - n / 1600 for n in range(1, 41)))


def test_a_small_table_that_another_program_has_changed_is_no_longer_the_rule(tmp_path):
    saved(bw.BayesianNetwork([*PRIORS[:2], bw.at_least(DOWN, PARTS[:2], 2)]), path := tmp_path / "a.bif")
    path.write_text(path.read_text().replace("(no, no) 1.0, 0.0", "(no, no) 0.5, 0.5"))
    assert bw.load(path).table("Down")["no", "no", "yes"] == 0.5
