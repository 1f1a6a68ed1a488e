import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from sample_files import read
from strategies import as_chain

import bucketwise as bw
from bucketwise.models.chains import NoisyMax

GRADE = bw.Variable("Grade", ["none", "mild", "severe"])
FEVER = bw.Variable("Fever", ["yes", "no"])


def causes(count):
    return [bw.Variable(f"c{number}", ["no", "yes"]) for number in range(count)]


def network(table):
    roots = [bw.Factor(parent, np.full(parent.size, 1 / parent.size)) for parent in table.variables[:-1]]
    return bw.BayesianNetwork([*roots, table])


def random_noisy_max(seed, count, descending):
    rng = np.random.default_rng(seed)
    parents = [bw.Variable(f"c{number}", list("abc")[: 2 + number % 2]) for number in range(count)]
    effects = {parent: rng.dirichlet([1, 1, 1], parent.size) for parent in parents}
    for rows in effects.values():
        rows[rng.integers(len(rows))] = [0, 0, 1] if descending else [1, 0, 0]
    return bw.noisy_max(GRADE, effects, rng.dirichlet([1, 1, 1]), descending=descending)


@pytest.mark.parametrize("descending", [False, True])
def test_noisy_max_is_the_strongest_of_independent_draws(descending):
    table = random_noisy_max(0, 3, descending)
    for states in itertools.product(range(2), range(3), range(2)):
        draws = [table.leak, *(effect[state] for effect, state in zip(table.effects, states, strict=True))]
        row = [Fraction(0)] * 3
        for drawn in itertools.product(range(3), repeat=4):
            chance = math.prod(Fraction(draw[state]) for draw, state in zip(draws, drawn, strict=True))
            row[min(drawn) if descending else max(drawn)] += chance
        assert table.values[states].tolist() == pytest.approx(list(map(float, row)), rel=1e-14)


def test_noisy_or_finds_the_present_state_by_its_label():
    flu, dose = bw.Variable("Flu", ["False", "True"]), bw.Variable("Dose", ["high", "none", "low"])
    table = bw.noisy_or(FEVER, {flu: 0.5, dose: {"low": 0.25, "high": 1e-30}})
    assert table.condition({FEVER: "yes"}).values.tolist() == [[1e-30, 0, 0.25], [0.5, 0.5, 0.625]]
    pump = bw.Variable("Pump", ["broken", "fine"])
    assert bw.noisy_or(FEVER, {pump: 0.5}, present=["broken", "yes"])["broken", "yes"] == 0.5
    with pytest.raises(bw.ModelError, match="`present` must name one"):
        bw.noisy_or(FEVER, {pump: 0.5})
    with pytest.raises(bw.ModelError, match="from 0 to 1"):
        bw.noisy_or(FEVER, {flu: 1.5})


def count_table(count):
    return bw.deterministic_fold(
        GRADE, causes(count), lambda n, state: min(n + (state == "yes"), 2), 0, GRADE.states.__getitem__
    )


def test_a_fold_is_the_function_that_it_computes():
    assert count_table(5) == bw.deterministic(GRADE, causes(5), lambda *xs: GRADE.states[min(xs.count("yes"), 2)])
    with pytest.raises(bw.ModelError, match="Grade has no state '7'"):
        bw.deterministic(GRADE, causes(1), lambda _: 7)
    with pytest.raises(bw.ModelError, match="deterministic_fold"):
        bw.deterministic(GRADE, causes(40), lambda *_: "none")


@pytest.mark.parametrize("table", [random_noisy_max(1, 5, False), random_noisy_max(2, 5, True), count_table(6)])
def test_summing_out_the_auxiliary_variables_gives_the_table(table):
    factor_graph, child = network(as_chain(table)).factor_graph, len(table.variables) - 1
    operands = [
        part
        for n in range(child, len(factor_graph.tables))
        for part in (factor_graph.tables[n], factor_graph.scopes[n])
    ]
    assert len(factor_graph.sizes) == 2 * child + 2
    np.testing.assert_allclose(np.einsum(*operands, range(child + 1), optimize=True), table.values, rtol=1e-13)
    assert all(factor_graph.scopes[number][-1] == variable for number, variable in factor_graph.children.items())
    assert all(np.allclose(values.sum(axis=-1), 1) for values in factor_graph.tables)
    assert bool(factor_graph.determined) == (not isinstance(table, NoisyMax))


def test_hundreds_of_parents_stay_linear():
    model = network(bw.noisy_or(FEVER, dict.fromkeys(causes(400), 0.01), leak=0.1))
    assert sum(table.size for table in model.factor_graph.tables) <= 11 * 400
    assert len(model.parents(FEVER)) == 400
    assert pickle.loads(pickle.dumps(model)) == model
    assert model != network(bw.noisy_or(FEVER, dict.fromkeys(causes(400), 0.01), leak=0.2))
    with pytest.raises(bw.TooLarge, match="Fever, with 400 parents, is too large to write out"):
        model.table(FEVER).to_numpy()


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("suffix", "count"), [("xdsl", 3), ("xdsl", 80), ("bif", 4)])
def test_a_noisy_table_comes_back_from_a_file(tmp_path, suffix, count, descending):
    report = bw.Factor([GRADE, FEVER], [[0, 1], [0.25, 0.75], [0.5, 0.5]])
    second = bw.noisy_or(bw.Variable("Call", ["no", "yes"]), {GRADE: {"severe": 0.5}, FEVER: 0.25})
    model = bw.BayesianNetwork([*network(random_noisy_max(3, count, descending)).factors, report, second])
    bw.save(model, tmp_path / f"a.{suffix}")
    assert bw.load(tmp_path / f"a.{suffix}") == model
    assert (tmp_path / f"a.{suffix}").read_text().count("<noisymax") == (2 if suffix == "xdsl" else 0)


def test_xdsl_parameters_follow_the_strengths(tmp_path):
    text = """<smile><nodes>
    <cpt id="A"><state id="a0"/><state id="a1"/><state id="a2"/><probabilities>1 0 0</probabilities></cpt>
    <cpt id="B"><state id="b0"/><state id="b1"/><probabilities>1 0</probabilities></cpt>
    <noisymax id="C"><state id="on"/><state id="off"/><parents>A B</parents><strengths>2 0 1 0 1</strengths>
    <parameters>0.75 0.25 0.5 0.5 0 1  0.875 0.125 0 1  0.5 0.5</parameters></noisymax></nodes></smile>"""
    off = read(tmp_path, "a.xdsl", text).table("C").condition({"C": "off"})
    assert off.values.tolist() == (np.outer([1, 0.25, 0.5], [0.125, 1]) * 0.5).tolist()
    for old, new, message in [("2 0 1 0 1", "1 1 0 0 1", "strengths"), ("0.5 0.5 0 1", "0 1 0.5 0.5", "no effect")]:
        with pytest.raises(bw.ModelError, match=message):
            read(tmp_path, "a.xdsl", text.replace(old, new))


def test_queries_on_hundreds_of_causes_give_the_closed_form():
    model = network(bw.noisy_or(FEVER, dict.fromkeys(causes(400), 0.01), leak=0.1))
    assert float(bw.probability(model, {"Fever": "no"})) == pytest.approx(0.9 * 0.995**400, rel=1e-12)
    posteriors = bw.marginals(model, {"Fever": "yes"})
    assert list(posteriors) == list(model.names)
    joint = 0.5 * (1 - 0.9 * 0.99 * 0.995**399)
    assert posteriors["c7"]["yes"] == pytest.approx(joint / (1 - 0.9 * 0.995**400), rel=1e-12)


def test_a_notebook_shows_a_wide_table_without_writing_it_out():
    gate = bw.noisy_or(bw.Variable("<b>", 2), {bw.Variable(number, 2): 0.5 for number in range(400)})
    assert "&lt;b&gt; given 400 parents" in gate._repr_html_()


@pytest.mark.parametrize("k", [0, 4, -1, 1.5, True, "2"])
def test_a_k_outside_the_number_of_parents_is_named(k):
    with pytest.raises(bw.ModelError, match=r"Fever is to need at least .* of its 3 parents"):
        bw.at_least(FEVER, causes(3), k)


@pytest.mark.parametrize("k", [1, 3, 998, 1000])
def test_a_wide_gate_has_the_binomial_tail(k):
    chance = Fraction(1, 10**6) if k < 500 else Fraction(999, 1000)
    priors = [bw.Factor(cause, [1 - chance, chance]) for cause in causes(1000)]
    model = bw.BayesianNetwork([*priors, bw.at_least(FEVER, causes(1000), k)])
    counts = range(k, min(k + 12, 1001))
    due = sum(math.comb(1000, n) * chance**n * (1 - chance) ** (1000 - n) for n in counts)
    assert bw.posterior(model, FEVER)["yes"] == pytest.approx(float(due), rel=1e-10, abs=0)
    assert max(model.factor_graph.sizes) <= 4
