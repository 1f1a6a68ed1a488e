"""Networks from arcs and a table, counted rows, filled rows with hidden variables, and the classifier."""

import math
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pgmpy.structure_score import BIC
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import bucketwise as bw
from bucketwise.engine.execution import batches
from bucketwise.engine.parameters import Parameters

SMOKING, RNG = bw.example("smoking"), np.random.default_rng(0)
DRAWN = bw.sample(SMOKING, 3000, seed=0).to_frame()
ILL = RNG.random(400) < 0.3
WARD = pd.DataFrame(
    {
        "Ill": ILL,
        "Fever": RNG.normal(37 + 2 * ILL, 0.5).round(2),
        "Ward": RNG.choice(["a", "b", None], 400),
        "Age": 10 + ILL * 2,
    }
)
ARCS = [("Ill", "Fever"), ("Ward", "Ill"), "Age"]


def test_states_and_intervals_come_from_the_cases():
    model = bw.fit(ARCS, WARD, bins=4).model
    assert (model.variable("Ill").states, model.variable("Ward").states) == (("False", "True"), ("a", "b"))
    assert model.variable("Age").values == (10, 12)
    low, *inner, high = model.variable("Fever").edges
    assert (low, high) == (-math.inf, math.inf)
    assert inner == pytest.approx(WARD.Fever.quantile([0.25, 0.5, 0.75]).tolist(), abs=0.05)


@pytest.mark.parametrize("form", ["polars", "arrow", "counts", ",", ";", "parquet"])
def test_any_form_of_the_table_gives_one_model(form, tmp_path):
    cases, more = tmp_path / "cases.csv", {}
    if form in ("polars", "arrow"):
        cases = pl.from_pandas(WARD) if form == "polars" else pa.table(WARD)
    elif form == "counts":
        cases, more = WARD.value_counts(dropna=False).reset_index(), {"weights": "count"}
    elif form == "parquet":
        WARD.to_parquet(cases := tmp_path / "cases.parquet")
    else:
        shouted = WARD.assign(Ward=WARD.Ward.where(WARD.index % 9 > 0, WARD.Ward.str.upper())).rename(columns=str.lower)
        text = shouted.to_csv(sep=form, decimal="," if form == ";" else ".", index=False, na_rep="NA")
        cases.write_text(f"Ward round\n\n{text}", encoding="utf-8-sig")
    found, due = bw.fit(ARCS, cases, bins=4, **more), bw.fit(ARCS, WARD, bins=4)
    assert found.model.variables == due.model.variables
    assert found.bic == pytest.approx(due.bic)


@pytest.mark.parametrize(
    ("arcs", "cases", "error", "message"),
    [
        ([("Ill", "Cough")], WARD, bw.QueryError, "Cough, which is no column"),
        ([("Ill", "Fevr")], WARD, bw.QueryError, "Fever"),
        ([("Ill", "Fever"), ("Fever", "Ill")], WARD, bw.ModelError, "cycle"),
        ([("Ill", "Ward")], WARD.assign(Ward=None), bw.QueryError, "Ward has no values"),
        ([("Ill", "Fever")], WARD.assign(Fever=["high", *WARD.Fever[1:]]), bw.QueryError, "numbers, but also 'high'"),
        ([("Ill", "Fever", "Ward")], WARD, bw.ModelError, "a pair"),
        ([], WARD, bw.ModelError, "at least one arc"),
    ],
)
def test_bad_arcs_and_columns_are_named(arcs, cases, error, message):
    with pytest.raises(error, match=message):
        bw.fit(arcs, cases)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_bic_is_that_of_pgmpy():
    fitted = bw.fit(SMOKING.arcs, DRAWN, prior=0)
    assert fitted.bic == pytest.approx(BIC(DRAWN.astype(object)).score(bw.to_pgmpy(fitted.model)))


def test_counted_blocks_mix_with_those_that_have_gaps():
    cases = DRAWN.mask((DRAWN.index.to_numpy()[:, None] > 2500) & (RNG.random(DRAWN.shape) < 0.3))
    found, due = bw.fit(SMOKING, cases, parameters=Parameters(merged_rows=500)), bw.fit(SMOKING, cases)
    assert found.history == pytest.approx(due.history)
    np.testing.assert_allclose(found.model.table("XRay").values, due.model.table("XRay").values)


def test_a_hidden_parent_of_many_columns_leaves_impute_in_batches():
    hub, leaves = bw.Variable("hub", 3), [bw.Variable(f"x{n}", 3) for n in range(30)]
    net = bw.BayesianNetwork(
        [bw.Factor(hub, [0.2, 0.3, 0.5]), *(bw.Factor([hub, x], RNG.dirichlet([3] * 3, 3)) for x in leaves)]
    )
    cases = bw.sample(net, 300, seed=0).to_frame().drop(columns="hub")
    cases = cases.mask((RNG.random(cases.shape) < 0.05) | (cases.index.to_numpy()[:, None] + np.arange(30) < 9))
    with patch.object(batches, "solve_singly", wraps=batches.solve_singly) as singly:
        filled = bw.impute(net, cases)
    assert 0 < sum(call.args[1].rows for call in singly.call_args_list) < 20
    for (_, row), (_, found) in zip(cases.iterrows(), filled.iterrows(), strict=True):
        if gaps := list(row.index[row.isna()]):
            assert bw.probability(net, found).log10 == pytest.approx(bw.marginal_map(net, gaps, row).log10)


@pytest.mark.parametrize("name", ["cases.csv", "cases.parquet"])
def test_score_takes_a_path(name, tmp_path):
    cases = DRAWN.mask(RNG.random(DRAWN.shape) < 0.2)
    (cases.to_csv if name.endswith("csv") else cases.to_parquet)(tmp_path / name, index=False)
    due = bw.score(SMOKING, cases, "Cancer")["P(Cancer=yes)"].tolist()
    assert bw.score(SMOKING, tmp_path / name, "Cancer")["P(Cancer=yes)"].tolist() == due
    assert bw.score(SMOKING, str(tmp_path / name), "Cancer", library="polars")["P(Cancer=yes)"].to_list() == due


@parametrize_with_checks([bw.Classifier()])
def test_the_classifier_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_the_default_classifier_is_naive_bayes():
    cases, classes = RNG.integers(0, 3, (200, 4)), RNG.integers(0, 12, 200)
    peer = CategoricalNB(class_prior=(np.bincount(classes) + 1) / 212).fit(cases, classes)
    np.testing.assert_allclose(bw.Classifier().fit(cases, classes).predict_proba(cases), peer.predict_proba(cases))


def test_a_gap_among_the_classes_is_an_error():
    with pytest.raises(bw.QueryError, match=r"y holds '\?', which marks a gap"):
        bw.Classifier(SMOKING, "Cancer").fit(DRAWN.drop(columns="Cancer"), ["?", *DRAWN.Cancer[1:]])


def test_the_classifier_follows_a_network_and_names_a_new_state():
    cases = DRAWN.drop(columns="Cancer").assign(count=2)
    found = bw.Classifier(SMOKING, "Cancer").fit(cases, DRAWN.Cancer)
    assert found.model_ == bw.fit(SMOKING, DRAWN).model
    assert found.predict_proba(cases)[:, 1] == pytest.approx(bw.score(found.model_, cases, "Cancer")["P(Cancer=yes)"])
    with pytest.raises(bw.QueryError, match="XRay has no state 'blurred'"):
        found.predict(cases.assign(XRay="blurred"))
