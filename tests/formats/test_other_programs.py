"""What other programs write that we must read, and what we must write for them to read."""

import copy
import itertools
import math
import pickle
import re
import signal
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from sample_files import LEAK, SEAL, read

import bucketwise as bw
from bucketwise import Factor, Variable, lagged
from bucketwise.formats import source

pytestmark = pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")

NOISY = """<smile><nodes>
<cpt id="Dose"><state id="none"/><state id="low"/><state id="high"/><probabilities>0.7 0.2 0.1</probabilities></cpt>
<noisymax id="Rash"><state id="yes"/><state id="no"/><parents>Dose</parents>
<strengths>%s</strengths><parameters>0.3 0.7 0.9 0.1 0 1 0 1</parameters></noisymax>
</nodes><extensions><genie app="%s"/></extensions></smile>"""


def saved(model, path):
    bw.save(model, path)
    assert bw.load(path) == model
    return path.read_text("utf-8")


@pytest.mark.parametrize(("strengths", "app"), [("2 0 1", "GeNIe 4"), ("1 2 0", "bucketwise")])
def test_strengths_are_positions_but_in_our_own_earlier_files(tmp_path, strengths, app):
    model = read(tmp_path, "a.xdsl", NOISY % (strengths, app))
    assert model.table("Rash").values[:, 0] == pytest.approx([0, 0.3, 0.9])
    assert 'app="bucketwise"' not in saved(model, tmp_path / "a.xdsl")


@pytest.mark.parametrize("chances", itertools.permutations([0, 0.2, 0.5, 0.9]))
def test_saved_strengths_give_each_states_position(tmp_path, chances):
    dose = Variable("Dose", [*"abcd"])
    rash = bw.noisy_or(Variable("Rash", ["no", "yes"]), {dose: dict(zip("abcd", chances, strict=True))})
    node = ET.fromstring(saved(bw.BayesianNetwork([Factor(dose, [0.25] * 4), rash]), tmp_path / "a.xdsl")).find(
        ".//noisymax"
    )
    rows = np.array(node.findtext("parameters").split(), float).reshape(-1, 2)
    assert rows[list(map(int, node.findtext("strengths").split())), 0] == pytest.approx(chances)


ONE = Variable("One", ["Unused"], edges=[0, 1])


@pytest.mark.parametrize(
    "model",
    [
        bw.BayesianNetwork([Factor(SEAL, [0.5, 0.5]), Factor([SEAL, ONE], [1, 1]), Factor([ONE, LEAK], [0.3, 0.7])]),
        bw.BayesianNetwork(
            [Factor(ONE, [1]), Factor(SEAL, [0.5, 0.5]), bw.noisy_or(LEAK, {ONE: {"Unused": 0}, SEAL: {"worn": 0.5}})]
        ),
        bw.InfluenceDiagram([Factor([ONE, LEAK], [0.3, 0.7])], {ONE: []}, {"U": Factor([LEAK, ONE], [1, 2])}),
        bw.DynamicNetwork([Factor(ONE, [1]), Factor(LEAK, [0.5, 0.5])], [Factor([lagged(ONE), LEAK], [0.3, 0.7])]),
    ],
)
def test_smile_gets_two_states_and_a_number_of_steps(tmp_path, model):
    for _ in range(2):
        root = ET.fromstring(saved(model, tmp_path / "a.xdsl"))
        assert all(len(node.findall("state")) > 1 for node in root.find("nodes") if node.tag != "utility")
        assert all(int(steps.get("numslices")) > 1 for steps in root.iter("dynamic"))
        model = bw.load(tmp_path / "a.xdsl")


def test_a_spare_state_or_a_number_of_steps_that_genie_has_changed_stays(tmp_path):
    text = saved(bw.DynamicNetwork([Factor(ONE, [1])]), tmp_path / "a.xdsl")
    model = read(tmp_path, "a.xdsl", re.sub('numslices="[0-9]+"', 'numslices="7"', text.replace("1.0 0.0", "0.5 0.5")))
    assert (model.steps, model.variable("One").size) == (7, 2)


@pytest.mark.parametrize("suffix", ["net", "bif"])
def test_pyagrum_reads_our_quotes_and_intervals(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    depth, dose = Variable("Depth", edges=[-math.inf, -0.5, 5, math.inf]), Variable("Dose", values=[0.5, 1e-7])
    pipe = Variable('6" pipe', ['a"', "a'"]) if suffix == "net" else LEAK
    tables = [Factor(depth, [0.2, 0.3, 0.5]), Factor([depth, dose], [1, 0, 0, 1, 0.5, 0.5]), Factor(pipe, [0.4, 0.6])]
    model = bw.BayesianNetwork(tables, 'the "best"' if suffix == "net" else "best").with_annotations(
        {"Depth": {"title": 'in "feet"', "comment": '"'}}, title='"T"', comment='a "b"'
    )
    for name in ("a", "b"):
        saved(model, path := tmp_path / f"{name}.{suffix}")
        assert gum.getPosterior(gum.loadBN(str(path)), target="Dose").tolist() == pytest.approx([0.45, 0.55])
        again = bw.load(path)
        assert (again.name, again.annotations.title, again.annotations) == (model.name, '"T"', model.annotations)
        model = again.with_table(Factor([depth, dose], [0, 1, 1, 0, 0.3, 0.7]))


@pytest.mark.parametrize("name", ["discrete", "continuous", "function", "node"])
def test_no_node_of_a_net_file_has_the_name_of_a_keyword(tmp_path, name):
    assert f"node {name}_2\n" in saved(bw.BayesianNetwork([Factor(Variable(name, 2), [1, 0])]), tmp_path / "a.net")


def test_pyagrums_open_intervals_stay_open_both_ways():
    gum = pytest.importorskip("pyagrum")
    theirs, rain = gum.BayesNet(), gum.DiscretizedVariable("Rain", "", [0, 1, 2, 5])
    rain.setEmpirical(True)
    theirs.generateCPT(theirs.add(rain))
    ours = bw.from_pyagrum(theirs)
    assert [ours.variable("Rain").index(n) for n in (-7, 1.5, 100)] == [rain.index(str(n)) for n in (-7, 1.5, 100)]
    assert bw.to_pyagrum(ours).variable("Rain").index("100") == 2
    assert bw.from_pyagrum(bw.to_pyagrum(ours)) == ours


def netica(tmp_path, *nodes):
    model = read(tmp_path, "a.dne", "bnet n { /# a { comment #/ " + " ".join(f"node {each};" for each in nodes) + " };")
    for suffix in ("dne", "xdsl", "net"):
        saved(model, tmp_path / f"b.{suffix}")
    return model


def test_neticas_escapes_blank_titles_and_numbered_evidence(tmp_path):
    fields = r'states = (a, b, c, d); statetitles = ("gro\DF, \|", , "\\41 \22", ); evidence = 2; numcases = -1;'
    model = netica(tmp_path, f"X {{ {fields} probs = (1, 0, 0, 0); }}")
    assert model.annotations["X"] == bw.Annotation(state_titles={"a": "groß, |", "c": '\\41 "'})
    assert model.findings == {"X": "c"}


def test_our_private_attribute_survives_neticas_wrapping(tmp_path):
    income = Variable("Income (a year)", ["under 10,000", "over 10,000"])
    model = bw.BayesianNetwork([Factor(income, [0.4, 0.6])]).with_annotations({income: {"role": "test", "cost": 5}})
    again = read(tmp_path, "a.dne", saved(model, tmp_path / "a.dne").replace("under 10", "under \\\r\n\t\t\t10"))
    assert (again, again.annotations) == (model, model.annotations)


def test_neticas_repeated_levels_undefined_rows_and_discrete_utilities(tmp_path):
    with pytest.warns(bw.FormatWarning, match="missing from the table of 'Y' and 'Z'"):
        model = netica(
            tmp_path,
            "X { discrete = FALSE; levels = (0, 5, 5, 5); probs = (0.5, 0.25, 0.25); }",
            "Y { levels = (1, 1); parents = (X); probs = (1, 0, @undef, @undef, 0, 1); }",
            "Z { states = (a, b); parents = (Y); functable = (a, @undef); }",
            "U { kind = UTILITY; discrete = TRUE; states = (bad, good); levels = (-8, 16);"
            " parents = (Z); functable = (#1, bad); }",
        )
    assert bw.meu(model).value == pytest.approx(16 * 0.8125 - 8 * 0.1875)
    saved(model.with_utility("U", Factor(model.variable("Z"), [3, 4])), tmp_path / "a.dne")
    with pytest.raises(bw.ModelError, match="nan"):
        netica(tmp_path, "X { states = (a, b); probs = (0.5, @undef); }")


@pytest.mark.parametrize("name", ["a.neta", "a.dne"])
def test_neticas_binary_format_is_named(tmp_path, name):
    with pytest.raises(bw.ModelError, match=r"in Netica.*\.dne"):
        read(tmp_path, name, "// ~->[NETA=1]->~ \0")


def test_a_network_block_that_is_never_closed_swallows_no_variable(tmp_path):
    rest = "variable A { type discrete [ 2 ] { a, b }; } probability ( A ) { table 0.8, 0.2; }"
    saved(read(tmp_path, "a.bif", f"network n {{\n{rest} // x"), tmp_path / "b.bif")
    with pytest.raises(bw.ModelError, match="not closed"):
        read(tmp_path, "a.bif", f"network n {{ property x; {rest}")


def test_loading_says_which_rows_were_scaled_and_which_tables_were_missing(tmp_path, cli):
    nodes = 'node A { states = ("a" "b"); } node B { states = ("a" "b"); }'
    (path := tmp_path / "a.net").write_text(nodes + "potential (A) { } potential (B | A) { data = ((1 0) (3 6)); }")
    notes = cli.run("convert", path, tmp_path / "b.net")[2]
    assert (notes.count("P(B | A=b) from 9."), notes.count("missing from the table of 'A'")) == (1, 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.bif", "variable A { type discrete [ 2 ] { a, b }; } probability ( A ) { }"),
        ("a.bif", "variable A { type discrete [ 2 ] { a, b }; } probability ( A ) { table ; }"),
        ("a.net", 'node A { states = ("a" "b"); } potential (A) { data = (); }'),
        ("a.dne", "bnet n { node A { states = (a, b); probs = (); }; };"),
        ("a.xdsl", '<smile><nodes><cpt id="A"><state id="a"/><state id="b"/><probabilities/></cpt></nodes></smile>'),
        (
            "a.xml",
            "<BIF><NETWORK><VARIABLE><NAME>A</NAME><OUTCOME>a</OUTCOME><OUTCOME>b</OUTCOME></VARIABLE>"
            "<DEFINITION><FOR>A</FOR><TABLE/></DEFINITION></NETWORK></BIF>",
        ),
    ],
)
def test_an_empty_table_is_a_blank_to_fit(tmp_path, name, text):
    with pytest.warns(bw.FormatWarning, match="'A' is empty"):
        model = read(tmp_path, name, text)
    with pytest.raises(bw.ModelError, match="all zeros"):
        bw.marginals(model)
    (cases := tmp_path / "cases.csv").write_text("A\na\na\nb\n")
    saved(fitted := bw.fit(model, cases).model, tmp_path / name)
    assert fitted.table("A")["a"] == pytest.approx(0.6)


def test_clauses_beyond_the_header_count_and_too_few_only_in_a_whole_file_of_cachets(tmp_path):
    assert bw.count(read(tmp_path, "a.cnf", "p cnf 3 1\n1 2 0\n-1 3 0\n")).count == 4
    cachet = "p cnf 4 5\nw 1 0.3\nw 2 -1\nw 3 -1\n1 2 0\n-1 3 0\nc query\n3 0\n"
    assert 10 ** bw.count(read(tmp_path, "a.cnf", cachet)).log10 == pytest.approx(0.3 * 2 + 0.7)
    for text in (cachet[:-4], cachet.partition("-1 3")[0], cachet.replace("4 5", "3 5"), "p cnf 2 2\n1 2 0\n"):
        with pytest.raises(bw.ModelError, match="cut short"):
            read(tmp_path, "a.cnf", text)


def test_arjuns_output_is_counted_over_its_larger_set(tmp_path):
    clauses = "1 -2 0\n-1 2 0\nc p show 1 0\nc p optshow 1 2 0\n"
    assert bw.count(read(tmp_path, "a.cnf", f"p cnf 3 2\nc t mc\n{clauses}c MUST MULTIPLY BY 4 0")).count == 8
    weighted = read(tmp_path, "a.cnf", f"p cnf 2 2\nc p weight 1 0.3 0\nc p weight 2 0.2 0\n{clauses}")
    assert 10 ** bw.count(weighted).log10 == pytest.approx(0.3 * 0.2 + 0.7 * 0.8)


def test_a_negative_weight_rewards_an_unsatisfied_clause(tmp_path):
    text = "p wcnf 8 3 99\n-5 1 2 3 4 5 6 7 8 0\n3 1 0\n-1 -2 0\n"
    assert bw.optimize(read(tmp_path, "a.wcnf", text)).cost == -2


def test_a_maximum_is_printed_as_one(tmp_path, cli):
    functions = "{scope: [x0], costs: [3, inf, 1]}, {scope: [x1], defaultcost: 0, costs: [v1, 2]}"
    (path := tmp_path / "a.cfn").write_text(
        f'{{problem: {{name: p, mustbe: ">0"}}, variables: [3, 2], functions: {{{functions}}}'
    )
    assert cli.json("optimize", path) == {"cost": -5, "maximum": 5, "assignment": {"0": "0", "1": "1"}}
    assert all("maximum = 5" in cli.run("optimize", path, *more)[1] for more in ([], ["--bounds"]))


@pytest.mark.parametrize(("metric", "cost", "due"), [("var", 2, 4), ("dec", 2, 6), ("var", 50, math.inf)])
def test_all_different_in_cfn(tmp_path, metric, cost, due):
    function = f'{{scope: [a, b, c], "type:" salldiff, params: {{metric: {metric}, cost: {cost}}}}}'
    text = f'{{problem: {{name: p, mustbe: "<50"}}, variables: {{a: 3, b: 3, c: 3}}, functions: {{{function}}}}}'
    model = read(tmp_path, "a.cfn", text)
    assert [model.cost(dict(zip("abc", states, strict=True))) for states in ("012", "111")] == [0, due]


def test_logarithms_beyond_a_doubles_range(tmp_path):
    model = read(tmp_path, "a.LG", "MARKOV 2 2 2 2 1 0 2 0 1  2 -2000 0  4 2001 2000 -inf 0.5")
    assert bw.probability(model).log10 == pytest.approx(math.log10(math.e + 1 + math.exp(0.5)))


def test_a_pickle_leaves_the_file_behind_and_a_copy_does_not(tmp_path):
    text = 'node A { states = ("a"); secret = "confidential"; } potential (A) { data = (1); }'
    model = read(tmp_path, "a.net", text)
    stored = pickle.dumps([model, bw.marginals(model)])
    assert b"confidential" not in stored
    assert "confidential" in saved(copy.deepcopy(model), tmp_path / "b.net")
    with pytest.warns(bw.FormatWarning, match="pickled"):
        saved(pickle.loads(stored)[0], tmp_path / "b.net")


def test_a_file_is_replaced_only_by_one_that_loads(tmp_path):
    before = saved(bw.MarkovNetwork([], [bw.Variable(0, 2)]), path := tmp_path / "a.uai")
    with pytest.raises(bw.ModelError, match="left as it was"):
        bw.save(bw.MarkovNetwork([], [bw.Variable(n, source.MAX_TOTAL_STATES // 4) for n in range(5)]), path)
    assert path.read_text() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without running its handlers")
def test_sigterm_leaves_no_temporary_file(tmp_path):
    code = """import signal
from bucketwise.formats.atomic import write_files
write_files({"a": "x", "b": map(signal.raise_signal, [signal.SIGTERM])})"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
