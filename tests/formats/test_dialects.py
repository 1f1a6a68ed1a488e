"""Files as editors and libraries really save them, and as the first release of bucketwise did."""

import itertools
import math

import pytest
from sample_files import PUMP, TEXTS, read

import bucketwise as bw

SEAL = "node Seal { kind = NATURE; discrete = TRUE; states = (fresh, worn); parents = (); probs = (0.8, 0.2); };"
DRIP = "node Drip { states = (no, yes); parents = (Seal); probs = (0.95, 0.05, 0.4, 0.6); };"
HUGIN = """node Seal { states = ("fresh" "worn"); } node Drip { states = ("no" "yes"); }
potential (Seal) { data = (0.8 0.2); }
potential (Drip | Seal) { data = ((0.95 0.05) (0.4 0.6)); }"""


def netica(*nodes):
    return "bnet Leak {\n" + "\n".join(nodes) + "\n};"


@pytest.mark.parametrize(
    ("name", "text", "drip"),
    [
        ("a.dne", netica(SEAL.replace("probs = (0.8, 0.2);", ""), DRIP), 0.325),
        ("a.dne", netica(SEAL, DRIP.replace("probs = (0.95, 0.05, 0.4, 0.6);", "")), 0.5),
        ("a.dne", netica(SEAL.replace("0.8, 0.2", "1, 0"), DRIP.replace("0.4, 0.6", "@imposs, @imposs")), 0.05),
        (
            "a.dne",
            netica(SEAL.replace("0.8, 0.2", "1, 0"), DRIP.replace("0.95, 0.05, 0.4, 0.6", "(0.95), (@imposs)")),
            0.05,
        ),
        (
            "a.dne",
            netica(
                SEAL.replace("0.8, 0.2", "1, 0"),
                "node Drip {states=(no,yes); parents=(Seal); functable=(yes,@imposs);};",
            ),
            1,
        ),
        (
            "a.dne",
            netica(
                SEAL,
                "define node A { states = (no, yes); };",
                "define node B (A) { probs = (1, 0); };",
                "node Drip (B) { probs = (0.75, 0.25); };",
            ),
            0.25,
        ),
        ("a.net", HUGIN.replace("0.8 0.2", "80 20").replace("0.95 0.05", "19 1").replace("0.4 0.6", "0.2 0.3"), 0.16),
        ("a.net", HUGIN.replace("0.8 0.2", "1.6e308 0.4e308"), 0.16),
        ("a.net", HUGIN.replace("0.8 0.2", "1.0000001 -1e-07"), 0.05),
        ("a.net", HUGIN.replace("data = (0.8 0.2);", ""), 0.325),
        ("a.oobn", f"class Leak {{ inputs = (); outputs = (Drip); {HUGIN} }}", 0.16),
    ],
    ids=range(11),
)
def test_an_ordinary_file_is_read_as_its_editor_means_it(tmp_path, name, text, drip):
    model = read(tmp_path, name, text)
    assert bw.posterior(model, "Drip")["yes"] == pytest.approx(drip)
    bw.save(model, tmp_path / name)
    assert bw.load(tmp_path / name) == model


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.dne", netica("param Seal { kind = DISCONNECTED; states = (a, b); };", DRIP), ":2: this is a fragment"),
        ("a.dne", netica(SEAL.replace("NATURE", "DISCONNECTED"), DRIP), "fragment"),
        ("a.dne", netica(SEAL.replace("probs", "porbs")), "Did you mean 'probs'"),
        ("a.dne", netica(SEAL.replace("Seal", "Seal (Switch)")), "inherits from 'Switch'"),
        (
            "a.dne",
            netica("define node A {states=(a,b);}; define node B {states=(b,a);}; node C (A, B) {};"),
            "two different",
        ),
        ("a.dne", netica(SEAL.replace("parents", "evidence = torn; parents")), "stored finding does not fit"),
        ("a.dne", netica(SEAL.replace("parents", "levels = (1, 2, 3); parents")), "2 states and 3 values"),
        ("a.net", HUGIN.replace("0.8 0.2", "1.1 -0.1"), ":2: .* holds -0.1"),
        ("a.net", HUGIN.replace("data = (0.8", "dta = (0.8"), "Seal has no table"),
        ("a.net", HUGIN.replace("states", "subtype = interval; state_values = (0 1); states", 1), "it needs 3"),
        ("a.xml", '<?XML VERSION="1.0"?><BIF><NETWORK><PROBABILITY></PROBABILITY></NETWORK></BIF>', "1998"),
    ],
    ids=range(11),
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(bw.ModelError, match=message):
        read(tmp_path, name, text)


def test_numbered_and_discretized_nodes(tmp_path):
    numbered = HUGIN.replace('("fresh" "worn");', '("" ""); subtype = number; state_values = (1 0);')
    assert read(tmp_path, "a.net", numbered).variable("Seal") == bw.Variable("Seal", values=[1, 0])
    named = HUGIN.replace('"worn");', '"worn"); subtype = interval; state_values = (-infinity 0 infinity);')
    assert read(tmp_path, "a.net", named).variable("Seal").edges == (-math.inf, 0, math.inf)
    function = (
        "node Flow { discrete = FALSE; levels = (0, 1, 5); parents = (Seal); functable = (4.5, 0.2); value = 1; };"
    )
    model = read(tmp_path, "a.dne", netica(SEAL, function))
    assert (bw.posterior(model, "Flow")["1 to 5"], model.findings) == (pytest.approx(0.8), {"Flow": "1 to 5"})


def test_bif_labels_may_hold_brackets(tmp_path):
    model = read(tmp_path, "a.bif", TEXTS["bif"].replace("low", "[0_2]").replace("mid", "_2_9]"))
    assert model.table("Leak")["worn", "[0_2]", "yes"] == 0.375


def test_xml_after_blanks_and_with_the_broken_comment_of_pyagrum(tmp_path):
    broken = "<!- OUTCOME are not used in pyAgrum BIFXML (see fast property) but are kept for compatibility->"
    assert read(tmp_path, "a.bifxml", TEXTS["xmlbif"].replace("<OUTCOME>", broken + "<OUTCOME>", 1)) == PUMP
    for suffix in ("xmlbif", "xdsl"):
        assert read(tmp_path, f"a.{suffix}", " \r\n\t" + TEXTS[suffix]) == PUMP
    with pytest.raises(bw.ModelError, match=":6: Seal has the state"):
        read(tmp_path, "a.xml", "\n\n" + TEXTS["xmlbif"].replace("worn", "new"))


def test_parents_of_one_state_do_not_count_toward_the_limit_of_a_table(tmp_path):
    names = [f"p{n}" for n in range(70)]
    text = "".join(f"variable {n} {{ type discrete [1] {{ a }}; }} probability ({n}) {{ table 1; }}" for n in names)
    text += (
        f"variable c {{ type discrete [2] {{ a, b }}; }} probability (c | {', '.join(names)}) {{ BODY 0.25, 0.75; }}"
    )
    for body in ("table", f"({', '.join('a' * 70)})"):
        assert bw.posterior(read(tmp_path, "a.bif", text.replace("BODY", body)), "c")["b"] == 0.75


FIRST_RELEASE = {
    "net": """net { name = "a pump"; }
node Leak { states = ("no" "yes"); }
node Old_seal { label = "Old seal"; bucketwise_name = "Old seal"; states = ("<5" ">=5"); }
potential (Leak | Old_seal) { data = ((0.75 0.25) (0.375 0.625)); }
potential (Old_seal) { data = (0.75 0.25); }""",
    "xdsl": """<smile version="1.0" id="a_pump" numsamples="10000">
<properties><property id="bucketwise_order">["Leak", "Old_seal"]</property></properties><nodes>
<cpt id="Old_seal"><state id="x_5" /><state id="x__5" /><probabilities>0.75 0.25</probabilities>
<property id="bucketwise_names">["Old seal", "&lt;5", "&gt;=5"]</property></cpt>
<noisymax id="Leak"><state id="yes" /><state id="no" /><parents>Old_seal</parents><strengths>1 0</strengths>
<parameters>0.5 0.5 0.0 1.0 0.25 0.75</parameters><property id="bucketwise_rising">["no", "yes"]</property></noisymax>
</nodes><extensions><genie version="1.0" app="bucketwise" name="a_pump">
<node id="Old_seal"><name>Old_seal</name><interior color="e5f6f7" /><position>30 30 140 80</position></node>
</genie></extensions></smile>""",
}


@pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")
@pytest.mark.parametrize("suffix", FIRST_RELEASE)
def test_a_file_of_the_first_release_keeps_its_meaning(tmp_path, suffix):
    seal, leak = bw.Variable("Old seal", ["<5", ">=5"]), bw.Variable("Leak", ["no", "yes"])
    pump = bw.BayesianNetwork([bw.Factor([seal, leak], [0.75, 0.25, 0.375, 0.625]), bw.Factor(seal, [0.75, 0.25])])
    model = read(tmp_path, f"a.{suffix}", FIRST_RELEASE[suffix])
    assert (model, model.annotations["Old seal"].title) == (pump, "")
    for each in (model, model.with_table(pump.factors[0])):
        bw.save(each, tmp_path / f"b.{suffix}")
        assert bw.load(tmp_path / f"b.{suffix}") == pump


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "a.xdsl",
            '<smile id="Città"><nodes><cpt id="Età"><state id="sì" /><state id="no" />'
            "<probabilities>0.5 0.5</probabilities></cpt></nodes></smile>",
            ['id="Città"', 'id="Età"', 'id="sì"'],
        ),
        ("a.net", HUGIN.replace("Seal", "T1.Seal").replace("Drip", "7"), ["node T1.Seal", "(7 | T1.Seal)"]),
        ("a.dne", netica(SEAL, DRIP).replace("Seal", "S" * 31), [f"node {'S' * 31} "]),
    ],
    ids=["xdsl", "net", "dne"],
)
def test_a_file_keeps_the_identifiers_that_its_own_program_wrote(tmp_path, name, text, words):
    model = read(tmp_path, name, text)
    first = model.factors[0]
    for each in (model, model.with_table(bw.Factor(first.variables, [0.25, 0.75]))):
        bw.save(each, tmp_path / name)
        assert bw.load(tmp_path / name) == each
        assert [word for word in words if word not in (tmp_path / name).read_text("utf-8")] == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("numbers", "element"),
    [
        ({"edges": [-math.inf, 0.5, math.inf]}, "<intervals>-inf 0.5 inf</intervals>"),
        ({"values": [-1, 2.5]}, "<pointvalues>-1 2.5</pointvalues>"),
        ({"edges": [2, 1, 0]}, "'edges':"),
        ({"values": [1, 1e-3]}, "'values':"),
    ],
)
@pytest.mark.parametrize("states", [None, ["low", "high"]])
def test_rising_edges_and_values_are_written_for_genie(tmp_path, numbers, element, states):
    model = bw.BayesianNetwork([bw.Factor(bw.Variable("Flow", states, **numbers), [0.25, 0.75])])
    bw.save(model, tmp_path / "a.xdsl")
    assert element in (tmp_path / "a.xdsl").read_text()
    assert bw.load(tmp_path / "a.xdsl") == model


def test_a_resulting_state_is_never_taken_for_a_measurement(tmp_path):
    text = """<smile><nodes><deterministic id="Flow"><state /><state /><intervals>0 5 10</intervals>
    <resultingstates>1</resultingstates></deterministic></nodes></smile>"""
    with pytest.raises(bw.ModelError, match="Flow has no state with the id '1'"):
        read(tmp_path, "a.xdsl", text)


def test_a_utility_without_a_table_is_zero_to_netica_and_refused_from_hugin(tmp_path):
    with pytest.raises(bw.ModelError, match="the utility Loss has no table"):
        read(tmp_path, "a.net", HUGIN + " utility Loss { } potential (Loss | Drip) { }")
    text = netica(SEAL, "node Loss { kind = UTILITY; discrete = FALSE; parents = (Seal); };")
    with pytest.warns(bw.FormatWarning, match="'Loss'; those utilities are taken as 0"):
        assert not read(tmp_path, "a.dne", text).table("Loss").values.any()


@pytest.mark.parametrize("kind", ["CONSTANT", "ASSUME"])
def test_a_constant_of_netica_is_no_variable(tmp_path, kind):
    constant = SEAL.replace("NATURE", kind)
    model = read(tmp_path, "a.dne", netica(constant.replace("Seal", "Site"), SEAL, DRIP))
    assert model.names == ("Seal", "Drip")
    with pytest.warns(bw.FormatWarning, match="constant Site"):
        bw.save(model, tmp_path / "a.net")
    with pytest.raises(bw.ModelError, match="Drip has the constant Seal as a parent"):
        read(tmp_path, "a.dne", netica(constant, DRIP))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["net", "bifxml"])
def test_the_intervals_that_pyagrum_writes_are_read(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.fastBN("Depth[-1,2.5,4,1e7]->Spill{<5|>=5}" if suffix == "bifxml" else "Depth[-1,2.5,4,1e7]->Spill")
    empirical = gum.DiscretizedVariable("Rain", "", [0, 1, 2])
    empirical.setEmpirical(True)
    theirs.generateCPT(theirs.add(empirical))
    gum.saveBN(theirs, str(path := tmp_path / f"a.{suffix}"))
    model = bw.load(path)
    assert (model.variable("Depth").edges, model.variable("Rain").edges) == (
        (-1, 2.5, 4, 1e7),
        (-math.inf, 1, math.inf),
    )
    assert model.variable("Spill").states == tuple(theirs.variable("Spill").labels())
    assert bw.posterior(model, "Spill", {"Depth": 3}).values == pytest.approx(theirs.cpt("Spill")[1], abs=1e-5)
    bw.save(model, path)
    assert bw.load(path) == model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["bif", "xmlbif", "net", "xdsl", "dne"])
def test_a_saved_file_can_be_saved_again_whatever_its_names(tmp_path, suffix):
    names = ["x=a", "x=b", "age>=50", "=", "a{b", "a;b", "a//b", "/*", 'a"b', "(a)", "a|b", "property", "node", "%"]
    variables = [bw.Variable(name, ["=", "b=c"], values=[1, 2]) for name in names]
    tables = [bw.Factor(pair, [[0.25, 0.75], [0.5, 0.5]]) for pair in itertools.pairwise(variables)]
    copy = model = bw.BayesianNetwork([bw.Factor(variables[0], [0.25, 0.75]), *tables])
    for _ in range(3):
        bw.save(copy, tmp_path / f"a.{suffix}")
        copy = bw.load(tmp_path / f"a.{suffix}")
        assert copy == model
