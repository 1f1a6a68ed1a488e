"""pyAgrum and pgmpy read what we write, and take and give models in memory."""

import itertools

import numpy as np
import pytest
from annotated_files import FILES
from sample_files import LEAK, LOAD, PUMP, SEAL, random_model, read

import bucketwise as bw

gum = pytest.importorskip("pyagrum")
pytestmark = pytest.mark.filterwarnings("ignore")

FIELD = bw.MarkovNetwork(
    [bw.Factor([LOAD, SEAL], [1, 2, 3, 4, 5, 6]), bw.Factor([SEAL, LOAD], [2, 0, 1, 7, 1, 3]), bw.Factor([], 2)], [LEAK]
)


def product(model):
    total = bw.Factor([SEAL, LOAD, LEAK], np.ones(12))
    for factor in model.factors:
        total *= factor
    return total


def assert_same_entries(table, tensor, tolerance):
    for key in itertools.product(*(variable.states for variable in table.variables)):
        theirs = tensor[dict(zip(table.names, key, strict=True))]
        assert np.ravel(theirs)[0] == pytest.approx(table[key], rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net"])
def test_pyagrum_reads_our_networks(tmp_path, suffix):
    for seed in range(3):
        model = random_model(seed)
        bw.save(model, tmp_path / f"a.{suffix}")
        theirs = gum.loadBN(str(tmp_path / f"a.{suffix}"))
        for name in model.names:
            assert_same_entries(model.table(name), theirs.cpt(name), 1e-6)


def assert_same_network(found, model):
    for name in model.names:
        table = model.table(name)
        assert found.table(name).transpose(table.names).to_dict() == pytest.approx(table.to_dict(), abs=1e-4)


@pytest.mark.parametrize(("suffix", "reader"), [("xdsl", "XDSL"), ("bif", "BIF"), ("net", "NET"), ("xml", "XMLBIF")])
def test_pgmpy_reads_our_networks(tmp_path, suffix, reader):
    readers, path = pytest.importorskip("pgmpy.readwrite"), tmp_path / f"a.{suffix}"
    bw.save(random_model(0), path)
    assert_same_network(bw.from_pgmpy(getattr(readers, f"{reader}Reader")(str(path)).get_model()), random_model(0))


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl"])
def test_we_read_what_pyagrum_writes(tmp_path, suffix):
    if suffix == "xdsl" and gum.__version__ != "3.3.1":
        pytest.skip("the layout of this version's XDSL tables has not been checked")
    gum.saveBN(bw.to_pyagrum(random_model(0)), str(tmp_path / f"a.{suffix}"))
    assert_same_network(bw.load(tmp_path / f"a.{suffix}"), random_model(0))


def test_pyagrum_reads_our_diagrams(tmp_path):
    model = random_model(2, decisions=2)
    bw.save(model, tmp_path / "a.bifxml")
    for theirs in (gum.loadID(str(tmp_path / "a.bifxml")), bw.to_pyagrum(model)):
        for table in model.factors:
            assert_same_entries(table, theirs.cpt(table.names[-1]), 1e-6)
        for term in model.utilities:
            assert_same_entries(term.factor, theirs.utility(term.name), 1e-6)
        for decision in model.decisions:
            assert {theirs.variable(node).name() for node in theirs.parents(decision.name)} == set(decision.observes)


def test_models_come_back_from_pyagrum():
    theirs = bw.to_pyagrum(PUMP)  # its tensors live only as long as it does
    assert theirs.cpt("Leak")[{"Seal": "worn", "Load": "low", "Leak": "yes"}] == 0.375
    for seed in range(5):
        network, diagram = random_model(seed), random_model(seed, decisions=2)
        assert bw.from_pyagrum(bw.to_pyagrum(network)) == network
        copy = bw.from_pyagrum(bw.to_pyagrum(diagram))
        assert (copy.factors, copy.utilities, copy.stages) == (diagram.factors, diagram.utilities, diagram.stages)
    assert product(bw.from_pyagrum(bw.to_pyagrum(FIELD))) == product(FIELD)
    with pytest.raises(bw.ModelError, match="not str"):
        bw.from_pyagrum("a.bif")


def test_models_come_back_from_pgmpy():
    pytest.importorskip("pgmpy")
    theirs = bw.to_pgmpy(PUMP)
    assert theirs.check_model()
    assert theirs.get_cpds("Leak").get_value(Seal="worn", Load="low", Leak="yes") == 0.375
    for seed in range(5):
        assert bw.from_pgmpy(bw.to_pgmpy(random_model(seed))) == random_model(seed)
    assert bw.to_pgmpy(FIELD).get_partition_function() == product(FIELD).values.sum()
    assert product(bw.from_pgmpy(bw.to_pgmpy(FIELD))) == product(FIELD)
    with pytest.raises(bw.ModelError, match="pgmpy cannot hold this InfluenceDiagram"):
        bw.to_pgmpy(random_model(0, decisions=1))


def test_pgmpy_states_are_matched_by_label():
    discrete = pytest.importorskip("pgmpy.factors.discrete")
    theirs = bw.to_pgmpy(PUMP)
    theirs.add_cpds(discrete.TabularCPD("Seal", 2, [[0.25], [0.75]], state_names={"Seal": ["worn", "new"]}))
    assert bw.from_pgmpy(theirs).table("Leak").to_dict() == PUMP.table("Leak").to_dict()
    theirs.remove_cpds("Load")
    with pytest.raises(bw.ModelError, match="Load has no table"):
        bw.from_pgmpy(theirs)


def test_numeric_variables_and_descriptions_come_from_pyagrum_and_go_back():
    theirs = gum.fastBN("Rain[0,5,20.5]->Dose{0.5|2}->Count[3,5]")
    theirs.variable("Rain").setDescription("Rainfall")
    theirs.setProperty("author", "the pump room")
    model = bw.from_pyagrum(theirs)
    assert [each.edges or each.values for each in model.variables] == [(0, 5, 20.5), (0.5, 2), (3, 4, 5)]
    assert bw.posterior(model, "Dose", {"Rain": 1}).values == pytest.approx(theirs.cpt("Dose")[{"Rain": 0}])
    assert model.annotations["Rain"].title == "Rainfall"
    back = bw.to_pyagrum(model)
    assert [back.variable(n).toFast() for n in range(3)] == [theirs.variable(n).toFast() for n in range(3)]
    assert (back.variable("Rain").description(), back.property("author")) == ("Rainfall", "the pump room")


@pytest.mark.parametrize("library", ["pyagrum", "pgmpy"])
@pytest.mark.parametrize("suffix", FILES)
def test_annotations_survive_a_bridge(tmp_path, library, suffix):
    pytest.importorskip(library)
    model = read(tmp_path, f"a.{suffix}", FILES[suffix])
    copy = getattr(bw, f"from_{library}")(getattr(bw, f"to_{library}")(model))
    assert (copy, copy.name, copy.findings) == (model, model.name, model.findings)
    assert (copy.annotations, copy.annotations.title) == (model.annotations, model.annotations.title)
