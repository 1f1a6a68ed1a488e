import io
import math
import sys

import narwhals as nw
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import bucketwise as bw

SMOKING = bw.example("smoking")
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
READERS = {"pandas": pd.read_csv, "polars": pl.read_csv, "pyarrow": pyarrow.csv.read_csv}


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


def column(table, name):
    """With None for an empty cell, whatever the library has there."""
    series = nw.from_native(pa.table(table) if isinstance(table, pa.RecordBatch) else table)[name]
    return [None if empty else cell for cell, empty in zip(series.to_list(), series.is_null().to_list(), strict=True)]


def states_read(labels, table):
    """What each cell of the column X is taken for: a label, None for a gap, or the problem."""
    variable = bw.Variable("X", labels)
    copy = variable.renamed("Copy")
    model = bw.BayesianNetwork(
        [bw.Factor(variable, np.full(variable.size, 1 / variable.size)), bw.Factor([variable, copy], np.eye(copy.size))]
    )
    scored = bw.score(model, table, "Copy", most_probable=True)
    cells = zip(*(column(scored, name) for name in ("problem", "log10_evidence", "most_probable(Copy)")), strict=True)
    return [problem or (state if log10 else None) for problem, log10, state in cells]


def test_each_row_gets_its_own_posterior_in_a_table_of_the_same_kind(library):
    cells = {"id": [7, 8, 9], " xray": ["yes", None, "?"], "Dyspnoea": ["no", " YES ", ""]}
    table = LIBRARIES[library](cells)
    scored = bw.score(SMOKING, table, ["Cancer", "Smoking"], {"Bronchitis": "no"})
    added = ["P(Cancer=no)", "P(Cancer=yes)", "P(Smoking=no)", "P(Smoking=yes)", "log10_evidence", "problem"]
    assert type(scored) is type(table)
    assert nw.from_native(scored).columns == [*cells, *added]
    assert nw.from_native(table).columns == [*cells]
    assert {name: column(scored, name) for name in cells} == cells
    rows = [[{"Bronchitis": "no"}, row] for row in ({"XRay": "yes", "Dyspnoea": "no"}, {"Dyspnoea": "yes"}, {})]
    for name in ("Cancer", "Smoking"):
        expected = [oracle.posterior(SMOKING, [name], row)["yes",] for row in rows]
        assert column(scored, f"P({name}=yes)") == pytest.approx(expected)
    assert column(scored, "log10_evidence") == pytest.approx([math.log10(oracle.probability(SMOKING, r)) for r in rows])
    assert column(scored, "problem") == [None] * 3


def test_bad_rows_say_why_and_the_others_go_on(library):
    a, b, c = (bw.Variable(name, ["x", "y"]) for name in "ABC")
    model = bw.BayesianNetwork([bw.Factor([a], [0.1, 0.9]), bw.Factor([a, b], np.eye(2)), bw.Factor([b, c], np.eye(2))])
    table = LIBRARIES[library]({"A": ["x", "x", "z", None, "y"], "B": ["y", "x", "w", "v", None]})
    scored = bw.score(model, table, "C", most_probable=True)
    problems = ["impossible evidence", None, "A has no state 'z'", "B has no state 'v'", None]
    assert column(scored, "problem") == problems
    assert column(scored, "P(C=x)") == [None, 1, None, None, 0]
    assert column(scored, "most_probable(C)") == [None, "x", None, None, "y"]
    assert column(scored, "log10_evidence") == pytest.approx([-math.inf, -1, None, None, math.log10(0.9)])


@pytest.mark.parametrize(
    "labels",
    [["TRUE", "FALSE"], ["1", "0"], ["0.50", "0.1", "2"], ["007", "1e3"], ["2024-02-01", "2024-01-02"], ["-1", "+1"]],
)
def test_labels_survive_what_a_csv_reader_makes_of_them(library, labels):
    text = "id,X\n" + "".join(f"1,{label}\n" for label in [*labels, ""])
    assert states_read(labels, READERS[library](io.BytesIO(text.encode()))) == [*labels, None]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"X": pd.Series([0.1, None, 2], dtype=kind)})
        for kind in ("float32", "Float32", "object", "category", "float64[pyarrow]")
    ]
    + [pd.DataFrame({"X": pd.Series(["0.10", None, "2"], dtype=kind)}) for kind in ("string", "object", "category")]
    + [pl.DataFrame({"X": [0.1, math.nan, 2.0]}, {"X": pl.Float32}), pl.DataFrame({"X": [b"0.10", None, b"2"]})]
    + [pl.DataFrame({"X": ["0.10", None, "2"]}, {"X": kind}) for kind in (pl.Categorical, pl.Enum(["2", "9", "0.10"]))]
    + [pa.table({"X": pa.array([0.1, math.nan, 2], pa.float32())})]
    + [pa.table({"X": pa.array(["0.10", None, "2"], pa.string_view())}), pa.record_batch({"X": ["0.10", None, "2"]})]
    + [pa.table(pl.DataFrame({"X": ["0.10", None, "2"]}, {"X": pl.Categorical}))]
    + [pd.DataFrame({"X": pd.arrays.SparseArray(cells)}) for cells in ([0.1, math.nan, 2], ["0.10", math.nan, "2"])]
    + [pa.table({"X": pa.chunked_array([pa.array(part).dictionary_encode() for part in (["0.10", None], ["2"])])})],
)
def test_any_type_of_column_is_read_by_label(table):
    assert states_read(["2", "0.10"], table) == ["0.10", None, "2"]
    filled = bw.impute(bw.BayesianNetwork([bw.Factor(bw.Variable("X", ["2", "0.10"]), [0.9, 0.1])]), table)
    assert type(filled) is type(table)
    assert states_read(["2", "0.10"], filled) == ["0.10", "2", "2"]


def test_a_number_is_never_a_position_and_a_lost_spelling_is_never_guessed():
    table = pd.DataFrame({"X": pd.Series([True, 1, 0, 1.1, "1.10", "1,1"], dtype=object)})
    assert states_read(["true", "1", "1.1", "1.10"], table) == [
        "true",
        "1",
        "X has no state '0'",
        "X could be '1.1' or '1.10': the cell holds '1.1'",
        "1.10",
        "X could be '1.1' or '1.10': the cell holds '1,1'",
    ]


def test_numbers_and_accents_may_be_typed_another_way():
    table = pd.DataFrame({"X": ["2,500", "2.500", "2\u00a0500,0", "1,5", "1,500", "1.500", "0,250", "SE\u0301V"]})
    read = states_read(["2500", "1.5", "1500", "250", "s\u00e9v"], table)
    assert read[:4] == ["2500", "2500", "2500", "1.5"]
    assert all(problem.startswith("X could be '1.5' or '1500'") for problem in read[4:6])
    assert read[6:] == ["X has no state '0,250'", "s\u00e9v"]


def test_marks_of_a_gap_are_gaps_unless_they_are_labels(library):
    table = LIBRARIES[library]({"X": ["NA", "N/A", "?", "*", " ", "None", None]})
    assert states_read(["a", "None"], table) == [None, None, None, None, None, "None", None]
    assert states_read(["NA", "*", "None"], table) == ["NA", None, None, "*", None, "None", None]
    assert states_read(["a", "b"], LIBRARIES[library]({"X": ["nan", "NULL", "#N/A"]})) == [None] * 3
    assert states_read(["Na", "None"], table)[0] == "X could be 'Na' or unobserved: the cell holds 'NA'"


def test_a_label_that_pandas_has_read_as_missing_is_not_lost_in_silence():
    text = "id,X\n1,None\n2,Mild\n3,\n"
    with pytest.raises(bw.QueryError, match="keep_default_na=False"):
        states_read(["None", "Mild"], pd.read_csv(io.StringIO(text)))
    for gaps in (
        pd.read_csv(io.StringIO(text))["X"].fillna(""),
        pd.Series([None, "Mild", None], dtype=object),
        pd.Categorical([None, "Mild", None], ["None", "Mild"]),
    ):
        assert states_read(["None", "Mild"], pd.DataFrame({"X": gaps})) == [None, "Mild", None]
    assert states_read(["None", "Mild"], pd.read_csv(io.StringIO(text), keep_default_na=False)) == [
        "None",
        "Mild",
        None,
    ]


@pytest.mark.parametrize("cells", [[], [None], [None, None], ["maybe", "maybe"]])
def test_tables_with_nothing_to_score(library, cells):
    scored = bw.score(SMOKING, LIBRARIES[library]({"XRay": cells}), "Cancer", most_probable=True)
    assert column(scored, "log10_evidence") == [None if cell else 0 for cell in cells]
    assert column(scored, "P(Cancer=yes)") == pytest.approx([None if cell else 0.037 for cell in cells])


def test_a_pandas_index_and_numbered_columns_are_kept():
    model = bw.MarkovNetwork([bw.Factor([bw.Variable(0, 2), bw.Variable(1, 2)], [[1, 3], [8, 2]])])
    table = pd.DataFrame({0: [1, 0, 1]}, index=[2, 2, 0])
    scored = bw.score(model, table, 1)
    pd.testing.assert_frame_equal(scored[[0]], table, check_column_type=False)
    assert scored["P(1=1)"].tolist() == pytest.approx([0.2, 0.75, 0.2])
    assert scored["log10_evidence"].tolist() == pytest.approx([1, math.log10(4), 1])


def test_a_lazy_frame_comes_back_lazy():
    scored = bw.score(SMOKING, pl.LazyFrame({"Smoking": ["no", "yes"]}), "Cancer")
    assert scored.collect()["P(Cancer=yes)"].to_list() == pytest.approx([0.01, 0.1])


def test_a_targets_own_column_is_no_evidence():
    table = pd.DataFrame({"Smoking": ["yes"] * 3, "Cancer": ["yes", None, "benign"]})
    assert bw.score(SMOKING, table, "Cancer")["P(Cancer=yes)"].tolist() == pytest.approx([0.1] * 3)
    with pytest.raises(bw.QueryError, match="only targets have columns"):
        bw.score(SMOKING, table, ["Cancer", "Smoking"])


@pytest.mark.parametrize("name", ["X-Ray", "x_ray", "X.Ray", " X ray"])
def test_a_column_is_matched_apart_from_what_separates_its_words(name):
    scored = bw.score(SMOKING, pd.DataFrame({name: ["yes"]}), "Cancer")
    assert scored["P(Cancer=yes)"][0] == pytest.approx(oracle.posterior(SMOKING, ["Cancer"], {"XRay": "yes"})["yes",])


@pytest.mark.parametrize("name", ["Dyspnea", "Dyspnoae", "Bronchitus", "XRay?", "(XRay)"])
def test_a_column_with_a_slip_in_its_name_is_an_error_unless_it_is_ignored(name):
    table = pd.DataFrame({"Smoking": ["yes"], name: ["yes"]})
    with pytest.raises(bw.QueryError, match="is nearly the variable"):
        bw.score(SMOKING, table, "Cancer")
    assert bw.score(SMOKING, table, "Cancer", ignore=name)["P(Cancer=yes)"][0] == pytest.approx(0.1)


def test_names_that_differ_on_purpose_are_no_near_misses():
    names = ["seen", "x15", "A", "SensorA", "valve12", "XRay"]
    model = bw.BayesianNetwork([bw.Factor(bw.Variable(name, 2), [0.9, 0.1]) for name in names])
    table = pd.DataFrame({name: [1] for name in ["seen", "x1.5", "A-", "SensorB", "valve13", "XRay", "X-Ray"]})
    assert bw.score(model, table)["log10_evidence"][0] == pytest.approx(-2)


def test_a_clause_holds_in_every_row():
    clause = bw.Clause.parse("Cancer=yes|XRay=yes|Bronchitis=yes|Smoking=yes")
    scored = bw.score(SMOKING, pd.DataFrame({"Smoking": ["no", "yes"], "XRay": ["no", None]}), "Cancer", clause)
    assert scored["P(Cancer=yes)"].tolist() == pytest.approx([0.001 / (0.001 + 0.99 * 0.95 * 0.2), 0.1])


def test_own_columns_are_never_overwritten_but_earlier_scores_are(library):
    once = bw.score(SMOKING, LIBRARIES[library]({"Smoking": ["yes"], "problem": ["cough"]}), "Cancer")
    twice = bw.score(SMOKING, once, "Cancer", {"XRay": "yes"})
    assert nw.from_native(twice).columns == nw.from_native(once).columns
    assert (column(twice, "problem"), column(twice, "problem_")) == (["cough"], [None])
    assert column(twice, "P(Cancer=yes)") == pytest.approx([0.095 / 0.185])


def test_all_zero_rows_are_an_error_only_for_a_case_that_reaches_one():
    a, b, c = (bw.Variable(name, 2) for name in "ABC")
    tables = [bw.Factor([a], [0.25, 0.75]), bw.Factor([a, b], [[0.5, 0.5], [0, 0]]), bw.Factor([c], [0.5, 0.5])]
    model = bw.BayesianNetwork(tables)
    scored = bw.score(model, pd.DataFrame({"A": [0, None, 1], "B": [1, None, None]}), "C")
    assert scored["P(C=1)"].tolist() == [0.5] * 3
    assert 10 ** scored["log10_evidence"].to_numpy() == pytest.approx([0.125, 1, 0.75])
    with pytest.raises(bw.ModelError, match=r"P\(B \| A=1\) is all zeros"):
        bw.score(model, pd.DataFrame({"A": [0, None], "B": [1, 1]}), "C")


def test_a_long_table_reports_progress_and_ties_go_to_the_first_state():
    model = bw.BayesianNetwork([bw.Factor([bw.Variable(name, 200)], np.full(200, 0.005)) for name in "AB"])
    done = []
    table = pl.DataFrame({"A": np.arange(25_000) % 200})
    scored = bw.score(model, table, "B", most_probable=True, progress=done.append)
    assert set(scored["most_probable(B)"]) == {"0"}
    assert done == sorted(done)
    assert done[-1] == 1


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame({"Smokes": ["no"]}), {}, "no column names a variable.*'Smokes'.*'Smoking'"),
        (pd.DataFrame({"xray": ["no"], "XRAY": ["no"]}), {}, "columns 1 and 2 .* XRay"),
        (pd.DataFrame([["no", "no"]], columns=["XRay", "XRay"]), {}, "two columns of one name"),
        (pd.DataFrame({"XRay": ["no"]}), {"ignore": "Ray"}, "no column 'Ray' to ignore"),
        ({"XRay": ["no"]}, {}, "pandas, Polars or Arrow table, not dict"),
        *((make({"XRay": [["no"]]}), {}, "cannot be labels") for make in LIBRARIES.values()),
    ],
)
def test_a_table_that_cannot_be_scored_says_why(table, options, message):
    with pytest.raises(bw.QueryError, match=message):
        bw.score(SMOKING, table, "Cancer", **options)


def test_without_narwhals_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "narwhals", None)
    with pytest.raises(bw.QueryError, match=r"\.\[frames\]"):
        bw.score(SMOKING, pd.DataFrame({"XRay": ["no"]}))
