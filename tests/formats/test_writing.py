import os

import pytest
from sample_files import LEAK, LOAD, ODD_NAMES, PUMP, SEAL, TEXTS, numbered, random_model, read

import bucketwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")


def again(model, path):
    bw.save(model, path)
    return bw.load(path)


@pytest.mark.parametrize("suffix", ["bif", "bif.gz", "xmlbif", "net", "xdsl", "dne", "oobn"])
def test_a_network_comes_back_bit_for_bit_with_any_names(tmp_path, suffix):
    for seed in range(25):
        model = random_model(seed, ODD_NAMES)
        assert again(model, tmp_path / f"a.{suffix}") == model


@pytest.mark.parametrize("suffix", ["xmlbif", "net", "xdsl", "dne"])
def test_a_diagram_comes_back_bit_for_bit_with_any_names(tmp_path, suffix):
    for seed in range(25):
        model = random_model(seed, ODD_NAMES, decisions=1 + seed % 3)
        assert again(model, tmp_path / f"a.{suffix}") == model
    constant = bw.InfluenceDiagram(decisions={SEAL: []}, utilities={"Fee": bw.Factor([], -2.5)})
    assert again(constant, tmp_path / f"a.{suffix}") == constant


def test_uai_keeps_the_numbers_and_says_that_it_drops_the_names(tmp_path):
    model = random_model(1)
    with pytest.warns(bw.FormatWarning, match="UAI cannot hold names"):
        assert again(model, tmp_path / "a.uai") == numbered(model)


@pytest.mark.parametrize("name", ["a.uai", "b.UAI.gz"])
def test_a_uai_diagram_keeps_its_tables_and_its_order_in_time(tmp_path, name):
    for seed in range(10):
        model = random_model(seed, decisions=3)
        copy = again(model, tmp_path / name)
        assert copy.factors == numbered(model).factors
        assert [u.factor.values.tolist() for u in copy.utilities] == [u.factor.values.tolist() for u in model.utilities]
        assert [copy.stages[name] for name in copy.names] == [model.stages[name] for name in model.names]
        assert again(copy, tmp_path / name) == copy


@pytest.mark.parametrize("suffix", ["net", "xdsl", "dne"])
def test_a_name_that_is_no_identifier_is_reported_and_gives_way_to_a_later_renaming(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with pytest.warns(bw.FormatWarning, match="'Old seal'"):
        bw.save(bw.BayesianNetwork([bw.Factor(bw.Variable("Old seal", ["a"]), [1])]), path)
    assert read(tmp_path, path.name, path.read_text().replace("Old_seal", "Gasket")).names == ("Gasket",)


def test_a_markov_network_becomes_a_bayesian_one_only_if_it_is_one(tmp_path):
    assert again(numbered(PUMP), tmp_path / "a.bif").factors == numbered(PUMP).factors
    for factors in ([bw.Factor(SEAL, [1, 2])], [bw.Factor(SEAL, [0.5, 0.5])] * 2, [bw.Factor(SEAL, [0.5, 0.499])]):
        with pytest.raises(bw.ModelError, match="BIF cannot hold this MarkovNetwork"):
            bw.save(bw.MarkovNetwork(factors), tmp_path / "a.bif")


UNORDERED = bw.InfluenceDiagram(
    [bw.Factor(SEAL, [0.5, 0.5])], {LOAD: [SEAL], LEAK: []}, {"U": bw.Factor([SEAL, LEAK], [1, 0, 0, 1])}
)


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("a.bif", random_model(0, decisions=1), "no decisions or utilities"),
        ("a.dsc", PUMP, "only read"),
        ("a.xml", bw.BayesianNetwork([bw.Factor(bw.Variable("bell\a", 1), [1])]), "XML cannot hold"),
        ("a.bif", bw.BayesianNetwork([bw.Factor(bw.Variable("\0", 1), [1])]), "null character"),
        ("a.net", bw.BayesianNetwork([bw.Factor(bw.Variable("\ud800", 1), [1])]), "not valid text"),
        ("a.uai", UNORDERED, "order of the decisions"),
        ("a.bif", PUMP.without(PUMP.names), "without variables"),
        ("a.lg", PUMP, "only read"),
    ],
)
def test_a_refused_model_leaves_the_old_file_and_nothing_else(tmp_path, name, model, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(bw.BucketwiseError, match=message):
        bw.save(model, tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_no_file_of_a_diagram_is_replaced_unless_all_can_be(tmp_path):
    (tmp_path / "a.uai").write_text("old")
    (tmp_path / "a.pvo").mkdir()
    with pytest.raises(bw.BucketwiseError, match=r"cannot write .*a\.pvo"):
        bw.save(random_model(0, decisions=1), tmp_path / "a.uai")
    assert sorted(os.listdir(tmp_path)) == ["a.pvo", "a.uai"]
    assert (tmp_path / "a.uai").read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions, and a link needs a privilege")
def test_saving_follows_a_link_and_keeps_the_permissions(tmp_path):
    target, link = tmp_path / "target.bif", tmp_path / "link.bif"
    target.write_text(TEXTS["bif"])
    target.chmod(0o600)
    link.symlink_to(target)
    bw.save(random_model(0), link)
    assert (bw.load(target), target.stat().st_mode & 0o777, link.is_symlink()) == (random_model(0), 0o600, True)
