import re

import numpy as np
import pytest
from sample_files import read

import bucketwise as bw
from bucketwise.models.dynamic import DynamicNetwork, lagged

pytestmark = pytest.mark.filterwarnings("ignore")

WEAR = """<smile version="1.0" id="Wear"><nodes>
<cpt id="Make"><state id="good"/><state id="bad"/><probabilities>0.75 0.25</probabilities></cpt>
<cpt id="Seal" dynamic="plate"><state id="fresh"/><state id="worn"/><parents>Make</parents>
<probabilities>1 0 0.6 0.4</probabilities></cpt>
</nodes><dynamic numslices="3">
<cpt id="Seal" order="1"><parents>Seal</parents>
<probabilities>0.9 0.1 0 1 0.5 0.5 0 1</probabilities></cpt>
</dynamic><extensions><genie><node id="Seal"><name>The seal</name></node></genie></extensions></smile>"""


def test_the_ordinary_parents_come_before_the_earlier_ones(tmp_path):
    model = read(tmp_path, "a.xdsl", WEAR)
    assert (model.steps, model.static, model.annotations["Seal"].title) == (3, ("Make",), "The seal")
    assert bw.posterior(model.unroll(), "Seal@2")["fresh"] == pytest.approx(0.75 * 0.81 + 0.25 * 0.6 * 0.25)
    for each in (model, model.unroll()):
        bw.save(each, tmp_path / "b.xdsl")
        assert bw.load(tmp_path / "b.xdsl") == each


def test_an_anchor_is_a_parent_in_the_first_step_only(tmp_path):
    text = WEAR.replace('id="Make"', 'id="Make" dynamic="anchor"').replace(" 0.5 0.5 0 1", "")
    assert bw.posterior(read(tmp_path, "a.xdsl", text).unroll(), "Seal@2")["fresh"] == pytest.approx(0.9 * 0.81)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 0.5 0.5 0 1", "", ":7: the table of Seal has 4 numbers and needs 8"),
        ("0.9 0.1", "0.9 0.4", r":7: P\(Seal \| Make=good, Seal@-1=fresh\) sums to 1.3"),
        ('order="1"', 'order="0"', "needs order"),
        ('numslices="3"', 'numslices="x"', "needs numslices"),
        ("<parents>Seal", "<parents>Make", "Make is not a chance node or a decision with"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, message):
    with pytest.raises(bw.ModelError, match=message):
        read(tmp_path, "a.xdsl", WEAR.replace(old, new))


def random_dynamic(seed, order, static):
    """Its tables have other parents at each step."""
    random = np.random.default_rng(seed)
    start, a, b, end = (
        bw.Variable(name, ["x", "<y", "z"][: 2 + n % 2]) for n, name in enumerate(["s", "a", "b b", "e"])
    )

    def table(child, certain, possible):
        scope = [*certain, *(parent for parent in possible if random.random() < 0.5), child]
        return bw.Factor(scope, random.dirichlet(np.ones(child.size), [each.size for each in scope[:-1]]))

    once = [start] * static
    first = [table(a, [], once), table(b, [], [a, *once]), *[table(start, [], []), table(end, [b], [])] * static]
    later = [table(a, [lagged(b, lag)], [lagged(a), *once]) for lag in range(1, order + 1) if lag == order or seed % 2]
    return DynamicNetwork(first, [*later, table(b, [lagged(b)], [a])], static=["s", "e"] * static, steps=4)


def assert_same_distribution(copy, model):
    names = model.unroll().names
    assert bw.posterior(copy.unroll(), names).values == pytest.approx(bw.posterior(model.unroll(), names).values)


@pytest.mark.parametrize("seed", range(12))
def test_any_dynamic_network_keeps_its_distribution_in_xdsl(tmp_path, seed):
    model = random_dynamic(seed, 1 + seed % 3, seed > 3)
    bw.save(model, tmp_path / "a.xdsl")
    assert_same_distribution(bw.load(tmp_path / "a.xdsl"), model)
    with pytest.raises(bw.ModelError, match="unroll it first"):
        bw.save(model, tmp_path / "a.net")


@pytest.mark.parametrize("seed", range(4))
def test_a_dynamic_network_comes_back_from_pgmpy(seed):
    pytest.importorskip("pgmpy")
    model = random_dynamic(seed, 1, False)
    assert_same_distribution(bw.from_pgmpy(bw.to_pgmpy(model)), model)


def test_a_dynamic_network_of_pgmpy_has_the_answers_of_pgmpy():
    models, inference = pytest.importorskip("pgmpy.models"), pytest.importorskip("pgmpy.inference")
    cpd = pytest.importorskip("pgmpy.factors.discrete").TabularCPD
    theirs = models.DynamicBayesianNetwork([(("R", 0), ("U", 0)), (("R", 0), ("R", 1))])
    theirs.add_cpds(
        cpd(("R", 0), 2, [[0.4], [0.6]]),
        cpd(("U", 0), 2, [[0.8, 0.1], [0.2, 0.9]], [("R", 0)], [2]),
        cpd(("R", 1), 2, [[0.7, 0.2], [0.3, 0.8]], [("R", 0)], [2]),
    )
    ours = bw.from_pgmpy(theirs)
    theirs.initialize_initial_state()
    assert bw.from_pgmpy(theirs) == ours
    expected = inference.DBNInference(theirs).forward_inference([("R", 2)], {("U", 1): 1, ("U", 2): 0})[("R", 2)]
    assert bw.posterior(ours.unroll(3), "R@2", {"U@1": 1, "U@2": 0}).values == pytest.approx(expected.values)


def test_a_node_outside_the_plate_may_be_marked_normal(tmp_path):
    marked = WEAR.replace('id="Make"', 'id="Make" dynamic="normal"')
    assert read(tmp_path, "a.xdsl", marked) == read(tmp_path, "b.xdsl", WEAR)


def test_the_ordinary_table_serves_until_a_temporal_parent_exists(tmp_path):
    unrolled = read(tmp_path, "a.xdsl", WEAR.replace('order="1"', 'order="2"')).unroll()
    assert [unrolled.parents(f"Seal@{step}") for step in range(3)] == [("Make",), ("Make",), ("Make", "Seal@0")]


def test_of_parents_at_two_lags_the_nearest_is_first(tmp_path):
    text = """<smile><nodes><cpt id="X" dynamic="plate"><state id="a"/><state id="b"/>
    <probabilities>1 0</probabilities></cpt></nodes><dynamic numslices="3">
    <cpt id="X" order="1"><parents>X</parents><probabilities>0 1 0 1</probabilities></cpt>
    <cpt id="X" order="2"><parents>X</parents><probabilities>0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6</probabilities></cpt>
    </dynamic></smile>"""
    assert bw.posterior(read(tmp_path, "a.xdsl", text).unroll(), "X@2")["a"] == pytest.approx(0.3)


def test_every_table_under_dynamic_is_written_with_a_temporal_parent(tmp_path):
    coin = bw.Variable("Coin", ["heads", "tails"])
    model = DynamicNetwork([bw.Factor(coin, [1, 0])], [bw.Factor(coin, [0.25, 0.75])], steps=3)
    bw.save(model, tmp_path / "a.xdsl")
    assert "<parents>Coin</parents>" in (tmp_path / "a.xdsl").read_text()
    assert_same_distribution(bw.load(tmp_path / "a.xdsl"), model)


def test_a_temporal_noisy_max_has_the_strengths_of_its_ordinary_parents_first(tmp_path):
    later = """<noisymax id="Seal" order="1"><parents>Seal</parents><strengths>1 0 0 1</strengths>
    <parameters>0.5 0.5 0 1 0.8 0.2 0 1 0.1 0.9</parameters></noisymax>"""
    text = re.sub('<cpt id="Seal" order.*?</cpt>', later, WEAR, flags=re.DOTALL)
    worn = read(tmp_path, "a.xdsl", text).unroll().table("Seal@1").values[..., 1]
    assert worn == pytest.approx(0.9 * np.outer([1, 0.5], [0.2, 1]))
