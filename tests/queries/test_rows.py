"""What `score`, `impute` and `fit` share: diagrams, plans, limits and a cluster."""

import math

import numpy as np
import pandas as pd
import pytest
from learning_oracle import evidence_of
from routes import ticking
from strategies import grid

import bucketwise as bw
from bucketwise.engine.execution import batches
from bucketwise.engine.planning import planner

SMOKING, OIL = bw.example("smoking"), bw.example("oil-wildcatter")


def random_table(model, rows, gaps=0.4, names=None):
    rng = np.random.default_rng(0)
    cells = {name: rng.choice(model.variable(name).states, rows) for name in names or model.names}
    return pd.DataFrame(cells, dtype=object).mask(rng.random((rows, len(cells))) < gaps)


@pytest.mark.parametrize("targets", [["Oil"], ["Oil", "Drill"]])
def test_each_row_of_a_diagram_is_what_a_query_with_its_evidence_gives(targets):
    table = random_table(OIL, 30, names=[name for name in OIL.names if name != "Oil"])
    table = table[table["Test"].notna() | table["Result"].isna()]
    scored = bw.score(OIL, table, targets)
    for evidence, row in zip(evidence_of(table.drop(columns=targets[1:])), scored.to_dict("records"), strict=True):
        try:
            expected = bw.marginals(OIL, evidence)
        except bw.ImpossibleEvidence:
            assert row["log10_evidence"] == -math.inf
            continue
        assert row["log10_evidence"] == pytest.approx(expected.log10, abs=1e-12)
        for name in targets:
            assert [row[f"P({name}={state})"] for state in expected[name]] == pytest.approx(expected[name].values)


def test_a_gap_in_a_decision_is_filled_with_the_best_option():
    best = bw.mpe(OIL, {"Oil": "dry", "Test": "no"}).assignment["Drill"]
    assert bw.impute(OIL, pd.DataFrame({"Oil": ["dry"], "Test": ["no"], "Drill": [None]}))["Drill"][0] == best == "no"


def test_new_tables_need_no_new_plan(monkeypatch):
    table = random_table(SMOKING, 50).drop(columns="Cancer")
    bw.score(SMOKING, table, "Cancer")
    changed = SMOKING.with_table(bw.Factor(SMOKING.variable("Smoking"), [0.01, 0.99]))
    with monkeypatch.context() as patch:
        patch.setattr(planner, "compile_plan", None)
        scored = bw.score(changed, table, "Cancer")
    expected = [bw.posterior(changed, "Cancer", row)["yes"] for row in evidence_of(table)]
    assert scored["P(Cancer=yes)"].tolist() == pytest.approx(expected)


def test_the_time_limit_is_for_all_rows_together():
    model = grid(12, 12)
    table = random_table(model, 3000, 0.9)
    with pytest.raises(bw.TooLarge, match="time limit"):
        bw.score(model, table, "x5_5", time_limit=1000, clock=ticking(100))


def test_the_forecast_grows_with_the_rows_and_judges_them_together(tmp_path):
    model = grid(6, 6)
    table = random_table(model, 4000, 0.8)
    few, many = (bw.plan(model, "score", variables="x2_2", cases=table[:rows], threads=1) for rows in (1000, 4000))
    assert (few.induced_width, many.fits) == (6, True)
    assert many.operations == pytest.approx(4 * few.operations, rel=0.3)
    assert not bw.plan(model, "score", variables="x2_2", cases=table, time_limit=many.estimated_seconds / 50).fits
    table.to_csv(tmp_path / "cases.csv", index=False)
    assert bw.plan(model, "impute", cases=tmp_path / "cases.csv").induced_width == 6
    assert bw.plan(model, "score", variables="x2_2").operations == pytest.approx(few.operations, rel=0.5)
    with pytest.raises(bw.QueryError, match="cases"):
        bw.plan(model, "mar", cases=table)


def test_a_cluster_gives_the_local_answers(monkeypatch):
    distributed = pytest.importorskip("distributed")
    table = random_table(SMOKING, 3000)
    local = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(**local) as client:
        for singly in (False, True):
            if singly:
                monkeypatch.setattr(batches, "plan_batch", lambda *_: None)
            pd.testing.assert_frame_equal(*(bw.score(SMOKING, table, "Cancer", client=c) for c in (client, None)))
            pd.testing.assert_frame_equal(*(bw.impute(SMOKING, table, client=c) for c in (client, None)))
            there, here = (bw.fit(SMOKING, table, rounds=1, client=c) for c in (client, None))
            assert there.history == pytest.approx(here.history)
        with pytest.raises(bw.QueryError, match="cannot run on a cluster"):
            bw.track(bw.DynamicNetwork(SMOKING), table, client=client)
