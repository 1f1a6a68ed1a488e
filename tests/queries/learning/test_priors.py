"""Weights, experience, zeros and blanks in `fit`."""

import math
import random

import numpy as np
import pandas as pd
import pytest
from learning_oracle import with_gaps

import bucketwise as bw
from bucketwise import Factor, Variable, fit, lagged

pytestmark = pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")

SMOKING = bw.example("smoking")
A, B = Variable("A", 2), Variable("B", 2)
PAIR = bw.BayesianNetwork([Factor(A, [0.9, 0.1]), Factor([A, B], [[1, 0], [0.5, 0.5]])])
CHAIN = bw.DynamicNetwork(
    [Factor(A, [0.6, 0.4]), Factor([A, B], [0.8, 0.2, 0.3, 0.7])], [Factor([lagged(A), A], [0.7, 0.3, 0.2, 0.8])]
)


def entries(model):
    tables = [each.table for each in model.templates] if hasattr(model, "templates") else model.factors
    return np.concatenate([table.values.ravel() for table in tables])


def gappy(rows, seed=0):
    return with_gaps(
        random.Random(seed), bw.sample(SMOKING, rows, seed=seed).to_frame().to_dict("records"), SMOKING.names, [0.4]
    )


def test_a_weight_counts_as_so_many_rows():
    cases = gappy(30).assign(n=np.arange(30) % 4)
    weighted = fit(SMOKING, cases, weights="n", rounds=3)
    repeated = fit(SMOKING, cases.loc[cases.index.repeat(cases["n"])], rounds=3)
    assert weighted.history == pytest.approx(repeated.history)
    assert entries(weighted.model) == pytest.approx(entries(repeated.model))


def test_a_weight_counts_as_so_many_sequences():
    steps = {"one": [0, 1, None, 1], "two": [1, 0]}
    weighted = pd.DataFrame([(key, b, 1 + 2 * (key == "two")) for key in steps for b in steps[key]], columns=[*"sBn"])
    repeated = pd.DataFrame(
        [(n, b) for n, key in enumerate(["one", *["two"] * 3]) for b in steps[key]], columns=[*"sB"]
    )
    found, due = fit(CHAIN, weighted, sequence="s", weights="n", rounds=3), fit(CHAIN, repeated, sequence="s", rounds=3)
    assert found.history == pytest.approx(due.history)
    assert entries(found.model) == pytest.approx(entries(due.model))
    with pytest.raises(bw.QueryError, match=r"row 4 .* the same weight"):
        fit(CHAIN, weighted, weights="n")


def test_which_columns_are_weights_by_themselves():
    def share(name, cells=(3, 0.5, 0.5), **more):
        return fit(PAIR, pd.DataFrame({name: cells, "A": [0, 1, 1]}), prior=0, **more).model.table("A")["0"]

    assert [share("Num Cases"), share("#"), share("Freq", weights="freq")] == pytest.approx([0.75] * 3)
    assert [share("n"), share("NumCases", ignore="NumCases"), share("count", ignore="count")] == pytest.approx(
        [1 / 3] * 3
    )
    for name, cells in [("count", (3, 1, 1)), ("Freq", (3, 1, 1)), ("#", (1, 2, 3))]:
        with pytest.raises(bw.QueryError, match=r"weights=.*ignore="):
            share(name, cells)


@pytest.mark.parametrize("cell", [-1, math.inf, None, "many", "1,500"])
def test_a_bad_weight_is_an_error_that_names_its_row(cell):
    with pytest.raises(bw.QueryError, match=r"row 1 .*the weight is"):
        fit(PAIR, pd.DataFrame({"A": [0, 1], "n": pd.Series([1, cell], dtype=object)}), weights="n")


def test_an_impossible_row_of_no_weight_is_no_fault():
    table = pd.DataFrame({"A": [0, 0, 1], "B": [0, 1, 1], "Freq": [3, 0, 1]})
    assert fit(PAIR, table, weights="Freq").impossible == 0
    with pytest.raises(bw.QueryError, match="every row has the weight 0"):
        fit(PAIR, table.assign(Freq=0), weights="Freq")


def test_experience_stands_for_earlier_cases_and_grows():
    earlier, later = pd.DataFrame({"A": [0, 0, 1]}), pd.DataFrame({"A": [1, 1, 1]})
    once = fit(PAIR, earlier, experience=10).model
    assert (once.table("A")["0"], *once.annotations["A"].experience) == pytest.approx((11 / 13, 13))
    assert fit(once, later).model.table("A")["0"] == pytest.approx(11 / 16)
    assert fit(once, later, experience=0).model.table("A")["0"] == pytest.approx(1 / 5)


@pytest.mark.parametrize("suffix", ["net", "dne", "xdsl", "bif"])
@pytest.mark.parametrize(("at_first", "again"), [(None, None), (5, None), (5, 5), (0, None)])
def test_going_on_with_an_unfinished_fit_counts_no_case_twice(tmp_path, suffix, at_first, again):
    counts = {table.names[-1]: {"experience": [20] * (table.values.size // 2)} for table in SMOKING.factors[:2]}
    model, cases = SMOKING.with_annotations(counts), gappy(40)
    bw.save(fit(model, cases, rounds=2, experience=at_first).model, path := tmp_path / f"a.{suffix}")
    found = fit(bw.load(path), cases[::-1], rounds=2, experience=again).model
    assert entries(found) == pytest.approx(entries(fit(model, cases, rounds=4, experience=at_first).model))


def test_other_cases_build_on_an_unfinished_fit():
    first = fit(SMOKING, gappy(40), rounds=1, experience=5).model
    assert fit(first, gappy(40, seed=1)).model.annotations["Smoking"].experience == pytest.approx([85])


def test_an_unfinished_fit_of_a_dynamic_network_goes_on_too():
    steps = pd.DataFrame({"B": [0, 1, 1, None, 0]})
    found = fit(fit(CHAIN, steps, rounds=1, experience=3).model, steps, rounds=2).model
    assert entries(found) == pytest.approx(entries(fit(CHAIN, steps, rounds=3, experience=3).model))


def test_a_case_that_needs_a_zero_is_an_error_that_names_the_entry():
    cases = pd.DataFrame({"A": [0, 0, 0, 1], "B": [0, 1, 1, 1]})
    with pytest.raises(bw.ImpossibleEvidence, match=r"2 of 4 rows .* P\(B=1 \| A=0\) = 0.*'free'.*'keep'"):
        fit(PAIR, cases)
    assert fit(PAIR, cases, zeros="free", prior=0).model.table("B")["0", "1"] == pytest.approx(2 / 3)
    with pytest.raises(bw.ImpossibleEvidence, match="not fixed"):
        fit(PAIR, cases, zeros="free", fixed="B")


def test_a_noisy_or_without_a_leak_gains_one_and_keeps_its_form():
    model = PAIR.with_table(bw.noisy_or(B, {A: 0.5}))
    cases = pd.DataFrame({"A": [0] * 4 + [1] * 4, "B": [1, 0, 0, 0, 1, 1, 1, 0]})
    with pytest.raises(bw.ImpossibleEvidence, match="noisy table of B"):
        fit(model, cases)
    table = fit(model, cases, zeros="free", prior=0, tolerance=1e-13).model.table("B")
    assert (table.leak[1], table.effects[0][0, 1], table["1", "1"]) == pytest.approx((0.25, 0, 0.75), abs=1e-4)


def test_blank_tables_are_filled_where_the_cases_speak_and_no_query_uses_the_others():
    blank = bw.BayesianNetwork([Factor(A, [0, 0]), Factor([A, B], [0] * 4)])
    with pytest.raises(bw.ModelError, match=r"P\(A\) is all zeros; .* fit"):
        bw.marginals(blank)
    fitted = fit(blank, pd.DataFrame({"A": [0, 0, 1]})).model
    assert bw.posterior(fitted, "A")["0"] == pytest.approx(0.6)
    with pytest.raises(bw.ModelError, match="all zeros"):
        bw.posterior(fitted, "B")
