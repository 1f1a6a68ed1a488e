"""Numbered formats as other programs write them: UAI, Ergo and CNF."""

import numpy as np
import pytest
from sample_files import loaded

import bucketwise as bw

# pgmpy numbers the variables by their sizes, and then by their names.
A, B, C, D = (bw.Variable(name, size) for name, size in zip("ABCD", (2, 2, 3, 4), strict=True))


def conditional(*scope):
    values = np.random.default_rng(len(scope)).random([variable.size for variable in scope])
    return bw.Factor(scope, values / values.sum(axis=-1, keepdims=True))


NET = bw.BayesianNetwork([conditional(A), conditional(D, A, C, B), conditional(A, C), conditional(C, A, D)])


def joint(model):
    return bw.posterior(model, model.names).values


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("writer", ["pgmpy", "pyagrum"])
def test_a_peer_s_uai_file_keeps_its_distribution(tmp_path, writer, ending):
    if writer == "pgmpy":
        text = str(pytest.importorskip("pgmpy.readwrite").UAIWriter(bw.to_pgmpy(NET)))
    else:
        pytest.importorskip("pyagrum").saveBN(bw.to_pyagrum(NET), str(tmp_path / "a.uai"))
        text = (tmp_path / "a.uai").read_text(encoding="utf-8")
    assert joint(loaded(tmp_path, "b.uai", text.replace("\n", ending))) == pytest.approx(joint(NET), abs=1e-6)


def test_a_file_that_could_be_pgmpy_s_either_way_is_refused(tmp_path):
    text = "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n1 0 0\n9\n0 1 0 0 0 1 1 0 0"
    with pytest.raises(bw.ModelError, match="pgmpy"):
        loaded(tmp_path, "a.uai", text)
    assert bw.mpe(loaded(tmp_path, "a.uai", text + "\n")).assignment == {"0": "0", "1": "1"}


def test_a_scope_of_many_variables_of_one_state(tmp_path):
    sizes, members = "2 " + "1 " * 70 + "3", " ".join(map(str, range(72)))
    uai = loaded(tmp_path, "a.uai", f"MARKOV 72 {sizes} 1 72 {members} 6 1 2 3 4 5 6")
    fg = loaded(tmp_path, "a.fg", f"1 72 {members} {sizes} 6 0 1 1 4 2 2 3 5 4 3 5 6")
    for model in (uai, fg):
        assert len(model.variables) == 72
        assert bw.posterior(model, "0")["0"] == pytest.approx(6 / 21)


def test_an_ergo_file_with_its_evidence_built_in_is_a_product(tmp_path):
    model = loaded(tmp_path, "a.erg", "2  2 1  0  1 0  2 0.25 0.75  2 0.8 0.4")
    assert float(bw.probability(model)) == pytest.approx(0.5)
    with pytest.raises(bw.ModelError, match=r"sums to 0\.5"):
        loaded(tmp_path, "a.erg", "2  2 2  0  1 0  2 0.25 0.25  4 0.8 0.2 0.4 0.6")


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        ("c ind 1 0\nc ind 2 0", 3),
        ("c ind is short for independent", 6),
        ("c t mc\nc ind 1 2 0", 6),
        ("c ind 1 2 0\nc p show 2 1 0", 3),
        ("c MUST MULTIPLY BY 8 0", 48),
        ("c ind 1 0\nc MUST MULTIPLY BY 2**2000", 2**2001),
        (f"c MUST MULTIPLY BY {3 * 2**90}", 18 * 2**90),
        ("c MUST MULTIPLY BY 1/4", 1.5),
        ("c MUST MULTIPLY BY 0", 0),
    ],
    ids=range(9),
)
def test_the_notes_of_model_counters(tmp_path, lines, count):
    assert bw.count(loaded(tmp_path, "a.cnf", f"p cnf 3 1\n1 2 0\n{lines}\n")) == count


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("c ind 1 0\nc p show 2 0", "different variables"),
        ("c ind 1 0\nc p weight 2 0.5 0", "not in 'c ind'"),
        ("c MUST MULTIPLY BY 2\nc MUST MULTIPLY BY 2", "at most once"),
        ("c MUST MULTIPLY BY lots", "'lots'"),
    ],
)
def test_notes_that_clash_are_refused(tmp_path, lines, message):
    with pytest.raises(bw.ModelError, match=message):
        loaded(tmp_path, "a.cnf", f"p cnf 3 1\n1 2 0\n{lines}\n")
