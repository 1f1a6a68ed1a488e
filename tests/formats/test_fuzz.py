"""Every input gives a model or an error of ours."""

import contextlib
import os
import random
import warnings

import pytest
from cost_files import CFN, TERSE, WCNF
from mutation import mutated
from sample_files import CNF, LEAK, LOAD, ODD_NAMES, PUMP, SEAL, TEXTS, WCSP, random_model

import bucketwise as bw

ROUNDS = int(os.environ.get("BUCKETWISE_FUZZ_ROUNDS", "150"))


def survive(path, text, read, error):
    rng, refused = random.Random(path.name), 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(text, rng))
        with warnings.catch_warnings(action="error"), contextlib.suppress(error):
            warnings.simplefilter("ignore", bw.FormatWarning)
            refused += 1
            read()
            refused -= 1
    return refused


@pytest.mark.parametrize("suffix", TEXTS)
def test_mutated_networks(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert survive(path, TEXTS[suffix], lambda: bw.load(path), bw.ModelError) > ROUNDS / 4


@pytest.mark.parametrize(
    ("name", "text", "query"),
    [
        pytest.param("a.wcsp", WCSP, bw.optimize, id="wcsp"),
        pytest.param("b.wcsp", "a 2 4 2 9\n4 3\n2 0 1 -1 < 0 1\n2 1 0 -1 disj 1 2 3", bw.optimize, id="comparisons"),
        pytest.param("a.cfn", CFN, bw.optimize, id="cfn"),
        pytest.param("b.cfn", TERSE, bw.optimize, id="terse cfn"),
        pytest.param("a.wcnf", WCNF, bw.optimize, id="maxsat"),
        pytest.param("b.wcnf", "h 1 2 0\n4 -1 0\n3 -2 3 4 5 6 7 8 0", bw.optimize, id="maxsat 2022"),
        pytest.param("a.cnf", CNF, bw.count, id="cnf"),
        pytest.param("b.cnf", "p cnf 2 1\nw 1 0.5\nw 2 -1\n1 2 0", bw.count, id="cachet"),
        pytest.param("c.cnf", "p cnf 3 1\nc ind 1 2 0\n1 2 0\nc MUST MULTIPLY BY 2**3", bw.count, id="arjun"),
        pytest.param("a.uai", "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n\n2\n0.8 0.2\n4\n0.9 0.4 0.1 0.6", bw.mpe, id="pgmpy"),
        pytest.param("b.uai", "BAYES\n1\n2 \n1\n1 0   # A\n\n\n2\n  0.9 0.1 \n", bw.mpe, id="pyagrum"),
    ],
)
def test_mutated_costs_and_formulas(tmp_path, name, text, query):
    refusals = (bw.ModelError, bw.ImpossibleEvidence)
    assert survive(tmp_path / name, text, lambda: query(bw.load(tmp_path / name)), refusals) > ROUNDS / 4


@pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")
@pytest.mark.parametrize("suffix", ["xmlbif", "net", "xdsl", "uai", "id", "pvo"])
def test_mutated_diagrams(tmp_path, suffix):
    path, whole = tmp_path / f"a.{suffix}", tmp_path / f"a.{'uai' if suffix in ('id', 'pvo') else suffix}"
    bw.save(random_model(3, ODD_NAMES, decisions=2), whole)
    assert survive(path, path.read_text("utf-8"), lambda: bw.load(whole), bw.ModelError) > ROUNDS / 4


def test_mutated_noisy_nodes_and_weighted_utilities(tmp_path):
    path = tmp_path / "a.xdsl"
    bw.save(
        bw.BayesianNetwork([*PUMP.factors[:2], bw.noisy_or(LEAK, {SEAL: {"worn": 0.5}, LOAD: {"high": 0.2}})]), path
    )
    utilities = """<utility id="U"><parents>Seal</parents><utilities>1 2</utilities></utility>
        <deterministic id="D"><state id="a"/><parents>Seal</parents><resultingstates>a a</resultingstates>
        </deterministic><mau id="M"><parents>U</parents><weights>2</weights></mau></nodes></smile>"""
    text = path.read_text("utf-8").partition("</nodes>")[0] + utilities
    assert survive(path, text, lambda: bw.load(path), bw.ModelError) > ROUNDS / 4


@pytest.mark.parametrize(
    ("name", "text", "reader"),
    [
        ("a.json", '{"Seal": "new", "Load": ["low", "mid"], "Leak": {"no": 0.5, "yes": 1}}', bw.read_evidence),
        ("a.evid", "/* Evidence */ 1\n2 0 1 1 2", bw.read_evidence),
        ("a.query", "2 2 0", bw.read_query),
    ],
    ids=["json", "evid", "query"],
)
def test_mutated_evidence_and_queries(tmp_path, name, text, reader):
    assert survive(tmp_path / name, text, lambda: reader(tmp_path / name, PUMP), bw.QueryError) > ROUNDS / 4


DIALECTS = {
    "a.dne": r"""bnet n { /# note #/
        node X { discrete = FALSE; levels = (0, 5, 5, 5); probs = (0.5, 0.25, 0.25); numcases = -1; };
        node Y { states = (a, b); statetitles = ("gro\DF, \|", ); parents = (X); evidence = 1;
            probs = (1, 0, @undef, @undef, 0, 1); user U { bucketwise = "'labels':['a','b'],'ro\
            le':'test'"; }; };
        node Z { levels = (1, 1); parents = (Y); functable = (#0, @undef); };
        node U { kind = UTILITY; discrete = TRUE; levels = (-8, 16); parents = (Z); functable = (#1, #0); }; };""",
    "a.xdsl": """<smile><nodes><cpt id="A" dynamic="plate"><state id="a"/><state id="Unused"/>
        <probabilities>1 0</probabilities><property id="bucketwise_spare">true</property></cpt>
        <noisymax id="B" dynamic="plate"><state id="y"/><state id="n"/><parents>A</parents><strengths>1 0</strengths>
        <parameters>0 1 0 1 0.5 0.5</parameters></noisymax></nodes><dynamic numslices="3">
        <cpt id="A" order="1"><parents>A</parents><probabilities>1 0 1 0</probabilities></cpt></dynamic>
        <extensions><genie app="bucketwise"/></extensions></smile>""",
    "a.bif": """network n {
        variable A { type discrete [ 2 ] { x0_5, x1 }; property bucketwise = "'values':[0.5,1],'labels':['0.5','1']"; }
        variable B { type discrete [ 1 ] { b }; }
        probability ( A ) { table 0, 0; } probability ( B | A ) { (x0_5) 1; (x1) 1; }""",
    "a.cfn": """{problem: {name: p, mustbe: "<50"}, variables: [3, 2, 2], functions: {
        {scope: [x0, x1, x2], "type:" salldiff, params: {metric: var, cost: 2}},
        {scope: [x0], defaultcost: 0, costs: [v1, inf]}}""",
    "a.lg": "MARKOV 2 2 2 2 1 0 2 0 1  2 -2000 0  4 2001 2000 -inf 0.5",
    "a.cnf": "p cnf 3 5\nc t pwmc\nw 1 0.3\nw 2 -1\n1 2 0\n-1 3 0\nc p show 1 0\nc p optshow 1 2 0\n3 0\n",
    "a.wcnf": "p wcnf 3 1 99\n-5 1 2 0\n3 1 0\n-1.5 -2 0\n",
}


@pytest.mark.parametrize("name", DIALECTS)
def test_mutated_dialects(tmp_path, name):
    def read():
        model = bw.load(path)
        if name in ("a.dne", "a.xdsl", "a.bif"):
            bw.save(model, path)

    (path := tmp_path / name).write_text(DIALECTS[name])
    with warnings.catch_warnings(action="ignore"):
        read()
    assert survive(path, DIALECTS[name], read, bw.ModelError) > ROUNDS / 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cas", "// ~->[CASE-1]->~\nNumCases\t\tSeal Leak\n2.5\t#1 yes\n// note\n1 new\t*\n"),
        ("a.dat", '#,Se-al,"Leak"\n2,new,no\n0.5,N/A,yes\n'),
    ],
    ids=["netica", "hugin"],
)
def test_mutated_cases(tmp_path, name, text):
    refusals = (bw.QueryError, bw.ImpossibleEvidence)
    assert survive(tmp_path / name, text, lambda: bw.fit(PUMP, tmp_path / name, rounds=1), refusals) > ROUNDS / 4
