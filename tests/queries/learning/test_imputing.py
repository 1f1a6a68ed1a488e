import datetime
import math
import warnings

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from learning_oracle import evidence_of, with_gaps
from strategies import random_evidence, random_names, random_network, randoms

import bucketwise as bw
from bucketwise import Factor, Variable, impute
from bucketwise.engine.execution import batches


@given(randoms)
def test_each_row_gets_a_best_filling_of_its_gaps(rng):
    model = random_network(rng, 5)
    names, shared = random_names(rng, model, 4), random_evidence(rng, model, 0.1)
    worlds = [{each.name: rng.choice(each.states) for each in model.variables} for _ in range(rng.choice([1, 9, 70]))]
    table = with_gaps(rng, worlds, names, (0, 0.5, 0.5, 1))
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        if rng.random() < 0.2:
            patch.setattr(batches, "plan_batch", lambda *_: None)
        filled = impute(model, table, shared)
    weights = oracle.table(model, names, shared)
    for before, after in zip(evidence_of(table), evidence_of(filled), strict=True):
        fitting = [w for cells, w in weights.items() if before.items() <= dict(zip(names, cells, strict=True)).items()]
        assert before.items() <= after.items()
        if max(fitting):
            assert oracle.log10(weights[tuple(map(after.get, names))]) == pytest.approx(oracle.log10(max(fitting)))
        else:
            assert after == before


def test_the_states_are_chosen_together_where_each_alone_would_be_impossible():
    a, b = Variable("A", 3), Variable("B", 2)
    model = bw.BayesianNetwork([Factor(a, [0.4, 0.3, 0.3]), Factor([a, b], [[1, 0], [0, 1], [0, 1]])])
    model = model.with_table(Factor(Variable("C", 1), [1]))
    cases = pd.DataFrame({"A": [None, 0, 0], "B": [None, 1, None]}, dtype="Int8")
    alone = bw.score(model, cases[:1].assign(C=None), ["A", "B"], most_probable=True)
    assert (alone["most_probable(A)"][0], alone["most_probable(B)"][0]) == ("0", "1")
    assert impute(model, cases).to_numpy().tolist() == [[0, 0], [0, 1], [0, 0]]


def test_an_impossible_row_keeps_its_gaps_with_a_warning():
    with pytest.warns(UserWarning, match="keep their gaps: 1"):
        filled = impute(
            bw.example("smoking"), pl.DataFrame({"XRay": ["no", "yes"], "Cancer": [None, None]}), {"XRay": "no"}
        )
    assert filled["Cancer"].to_list() == ["no", None]


def likely_last(variable):
    return bw.BayesianNetwork([Factor(variable, np.arange(1, variable.size + 1) / math.comb(variable.size + 1, 2))])


DAY = datetime.date(2024, 2, 1)
TYPED = [
    (
        Variable("X", ["a", "b"]),
        ["A", None],
        "b",
        ["str", "object", "string"],
        [pl.String, pl.Categorical],
        [pa.string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())],
    ),
    (
        Variable("X", ["1", "7"]),
        [1, None],
        7,
        ["Int8", "float32", "object", "int64[pyarrow]"],
        [pl.UInt8, pl.Float32],
        [pa.int16(), pa.float64()],
    ),
    (
        Variable("X", ["low", "high"], values=[0.1, 2.5]),
        [0.1, math.nan],
        2.5,
        ["float64"],
        [pl.Float64],
        [pa.float64()],
    ),
    (Variable("X", ["TRUE", "FALSE"]), [True, None], False, ["boolean", "object"], [pl.Boolean], [pa.bool_()]),
    (Variable("X", ["2024-01-02", "2024-02-01"]), [DAY, None], DAY, [], [pl.Date], [pa.date32()]),
]


@pytest.mark.parametrize(("variable", "cells", "filling", "in_pandas", "in_polars", "in_arrow"), TYPED)
def test_a_column_keeps_its_type(variable, cells, filling, in_pandas, in_polars, in_arrow):
    model = likely_last(variable)
    for kind in in_pandas:
        table = pd.DataFrame({"X": pd.Series(cells, [4, 4], kind), "id": "i"})
        expected = table.assign(X=pd.Series([cells[0], filling], [4, 4], kind))
        pd.testing.assert_frame_equal(impute(model, table), expected)
        assert table["X"].isna().iloc[1]
    for kind in in_polars:
        filled = impute(model, pl.LazyFrame({"X": cells}, {"X": kind})).collect()
        assert (filled["X"].dtype, filled["X"].to_list()) == (kind, [cells[0], filling])
    for kind in in_arrow:
        filled = impute(model, pa.table({"X": pa.array(cells, kind)}))
        assert (filled["X"].type, filled["X"].to_pylist()) == (kind, [cells[0], filling])


def test_a_column_that_cannot_hold_the_states_gets_their_labels():
    model, cells = likely_last(Variable("X", edges=[0, 5, 20])), {"X": [2.5, None]}
    assert impute(model, pd.DataFrame(cells))["X"].tolist() == [2.5, "5 to 20"]
    assert impute(model, pl.DataFrame(cells))["X"].to_list() == ["2.5", "5 to 20"]
    assert impute(model, pa.table(cells))["X"].to_pylist() == ["2.5", "5 to 20"]
    letters = likely_last(Variable("X", ["a", "b"]))
    assert impute(letters, pl.DataFrame({"X": ["a", None]}, {"X": pl.Enum(["a"])}))["X"].to_list() == ["a", "b"]
    assert impute(letters, pd.DataFrame({"X": ["a", None]}, dtype="category"))["X"].cat.codes.tolist() == [0, 1]
    assert impute(letters, pd.DataFrame({"X": [math.nan]}))["X"].tolist() == ["b"]
    assert impute(letters, pa.table({"X": [None]}))["X"].to_pylist() == ["b"]


@pytest.mark.parametrize("index", [["X"], ["id", "X"]])
def test_an_index_is_filled_too(index):
    model, table = likely_last(Variable("X", ["a", "b"])), pd.DataFrame({"id": [1, 2], "X": ["a", None], "n": 0})
    pd.testing.assert_frame_equal(impute(model, table.set_index(index)), impute(model, table).set_index(index))


def test_an_unknown_state_is_an_error_unless_its_column_is_ignored():
    table = pd.DataFrame({"XRay": ["no", "blurred"], "Cancer": ["no", None]})
    with pytest.raises(bw.QueryError, match=r"row 1 .*XRay has no state 'blurred'"):
        impute(bw.example("smoking"), table)
    assert impute(bw.example("smoking"), table, ignore="XRay").to_numpy().tolist() == [["no", "no"], ["blurred", "no"]]


def test_the_causes_of_a_large_noisy_or_are_filled_as_mpe_chooses_them():
    rng, sign = np.random.default_rng(0), Variable("Sign", ["no", "yes"])
    causes = {Variable(f"c{n}", ["no", "yes"]): rng.uniform(0.2, 0.9) for n in range(60)}
    priors = [
        Factor(cause, [1 - chance, chance]) for cause, chance in zip(causes, rng.uniform(0, 0.2, 60), strict=True)
    ]
    model, rows = (
        bw.BayesianNetwork([*priors, bw.noisy_or(sign, causes, 0.001)]),
        [{"Sign": "yes"}, {"Sign": "no", "c3": "yes"}],
    )
    filled = impute(model, pd.DataFrame(rows, columns=model.names))
    assert filled.to_dict("records") == [row | bw.mpe(model, row).assignment for row in rows]
