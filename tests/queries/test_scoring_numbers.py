"""Measurements in scored columns, and an index as evidence."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bucketwise as bw

RAIN = bw.Variable("X", edges=[0, 0.1, 5, 2000])


def read(variable, table):
    copy = variable.renamed("Copy")
    model = bw.BayesianNetwork(
        [bw.Factor(variable, np.full(variable.size, 1 / variable.size)), bw.Factor([variable, copy], np.eye(copy.size))]
    )
    scored = pa.table(bw.score(model, table, "Copy", most_probable=True)).to_pydict()
    cells = zip(scored["problem"], scored["log10_evidence"], scored["most_probable(Copy)"], strict=True)
    return [problem or (state if log10 else None) for problem, log10, state in cells]


NUMBERS = [0, 0.1, 2, 5, 2000, None, 2001]


@pytest.mark.parametrize(
    "table",
    [
        *(pd.DataFrame({"X": pd.Series(NUMBERS, dtype=kind)}) for kind in ("float64", "float32", "Float32", "object")),
        *(pl.DataFrame({"X": NUMBERS}, {"X": kind}) for kind in (pl.Float64, pl.Float32)),
        *(pa.table({"X": pa.array(NUMBERS, kind)}) for kind in (pa.float64(), pa.float32())),
        pd.DataFrame({"X": ["0", "1e-1", " 2 ", "5 TO 2000", "2000.0", "?", "2001"]}),
        pd.DataFrame({"X": ["0,0", "0,1", "2,00", "5", "2.000,0", "", "2001,5"]}),
    ],
)
def test_a_number_falls_in_its_interval(table):
    *states, outside = read(RAIN, table)
    assert states == ["0 to 0.1", "0.1 to 5", "0.1 to 5", "5 to 2000", "5 to 2000", None]
    assert outside.startswith("X has no interval that holds '2001")


def test_a_narrow_float_at_an_edge_is_read_as_it_prints():
    assert read(bw.Variable("X", edges=[0, 0.7, 1]), pl.DataFrame({"X": [0.7]}, {"X": pl.Float32})) == ["0.7 to 1"]


def test_a_point_is_a_decimal_point_unless_the_column_has_decimal_commas():
    assert read(RAIN, pd.DataFrame({"X": ["1.500", "2.5"]})) == ["0.1 to 5"] * 2
    assert read(RAIN, pd.DataFrame({"X": ["1.500", "2,5"]}))[0].startswith("X could be")
    assert read(RAIN, pd.DataFrame({"X": ["1,500", "3,500"]}))[1] == "0.1 to 5"


def test_a_number_matches_a_value_but_an_exact_label_wins():
    wear = bw.Variable("X", ["low", "high", "1"], values=[1, 2.5, 7])
    assert read(wear, pd.DataFrame({"X": pd.Series([2.5, "2,5", 1, 7, 0], dtype=object)}).astype(str)) == [
        *("high", "high", "1", "1", "X has no state '0'")
    ]
    assert read(wear, pd.DataFrame({"X": [1, 7]})) == ["1", "1"]


@pytest.mark.parametrize("index", [["XRay"], ["id", "XRay"], ["XRay", "Dyspnoea"]])
def test_an_index_that_names_a_variable_is_evidence(index):
    smoking = bw.example("smoking")
    cases = pd.DataFrame({"id": [5, 6], "XRay": ["yes", None], "Dyspnoea": ["yes", "no"], "note": ["a", "b"]})
    expected = bw.score(smoking, cases, "Cancer")
    pd.testing.assert_frame_equal(bw.score(smoking, cases.set_index(index), "Cancer"), expected.set_index(index))
    kept = bw.score(smoking, cases.set_index(index, drop=False), "Cancer")
    assert kept["P(Cancer=yes)"].tolist() == expected["P(Cancer=yes)"].tolist()
    ignored = bw.score(smoking, cases.set_index(index), "Cancer", ignore="XRay")
    assert ignored["P(Cancer=yes)"].iloc[0] == pytest.approx(
        bw.posterior(smoking, "Cancer", {"Dyspnoea": "yes"})["yes"]
    )
