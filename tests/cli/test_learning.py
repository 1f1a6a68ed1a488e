import csv
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bucketwise as bw
from bucketwise import Factor, Variable, lagged
from bucketwise.engine.parameters import Parameters

CASES = "id,Smoking,XRay,Cancer\n1,yes,yes,\n2,,no,no\n3,NO,?,no\n4,yes,yes,yes\n"
RAIN, UMBRELLA = Variable("Rain", ["no", "yes"]), Variable("Umbrella", ["no", "yes"])
WEATHER = bw.DynamicNetwork(
    [Factor(RAIN, [0.5, 0.5]), Factor([RAIN, UMBRELLA], [[0.8, 0.2], [0.1, 0.9]])],
    [
        Factor([lagged(RAIN), RAIN], [[0.7, 0.3], [0.2, 0.8]]),
        Factor([lagged(UMBRELLA, 2), RAIN, UMBRELLA], [0.9, 0.1, 0.3, 0.7, 0.6, 0.4, 0.2, 0.8]),
    ],
    steps=3,
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text(CASES, encoding="utf-8")
    bw.save(WEATHER, "weather.xdsl")
    return tmp_path


def rows_of(name):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_a_fitted_model_is_saved_and_the_summary_says_how_it_went(cli):
    words = ["fit", "example:smoking", "cases.csv", "-o", "fitted.bif", "--prior", "2", "--fixed", "xray"]
    summary = cli.json(*words)
    expected = bw.fit(bw.example("smoking"), pd.read_csv("cases.csv"), prior=2, fixed="XRay")
    assert bw.load("fitted.bif") == expected.model
    assert (summary["converged"], summary["history"], summary["unused"]) == (True, list(expected.history), ["id"])
    assert "Fitted to 4 of 4 rows; NOT converged after 1 round." in cli.run(*words, "--rounds", "1")[1]
    assert cli.json(*words, "-e", "Smoking=yes", "--zeros", "keep")["impossible_rows"] == [3]


def test_a_dynamic_network_is_fitted_as_one(cli, folder):
    (folder / "days.csv").write_text("who,Umbrella\na,yes\na,\na,no\nb,no\nb,yes\nb,yes\n", encoding="utf-8")
    cli.json("fit", "weather.xdsl", "days.csv", "--sequence", "who", "-o", "fitted.xdsl")
    fitted, expected = bw.load("fitted.xdsl"), bw.fit(WEATHER, pd.read_csv("days.csv"), sequence="who").model
    assert fitted.steps == 3
    for own, other in zip(fitted.unroll().factors, expected.unroll().factors, strict=True):
        np.testing.assert_allclose(own.transpose(other.names).values, other.values)


def test_impute_takes_a_row_for_each_step_or_one_for_the_unrolled_network(cli, folder):
    (folder / "days.csv").write_text("who,Umbrella,Rain\na,yes,\na,,\na,yes,\nb,no,\n", encoding="utf-8")
    (folder / "wide.csv").write_text("Umbrella@0,Rain@0,Rain@1\nyes,,\n", encoding="utf-8")
    cli.parameters = Parameters(part_cells=6)
    for more, sequence in (["--sequence", "who"], "who"), ([], None):
        assert cli.json("impute", "weather.xdsl", "days.csv", "-o", "out.csv", *more)["filled"] == 5
        expected = bw.impute(WEATHER, pd.read_csv("days.csv"), sequence=sequence)
        assert rows_of("out.csv")[1:] == expected.to_numpy().tolist()
    cli.json("impute", "weather.xdsl", "wide.csv", "-o", "out.csv")
    assert rows_of("out.csv")[1] == ["yes", "yes", "yes"]


def test_impute_changes_only_the_gaps(cli):
    status, _, err = cli.run("impute", "example:smoking", "cases.csv", "-o", "cases.csv")
    assert (status, err.splitlines()[-1]) == (0, "Filled 3 gaps in 4 rows.")
    assert rows_of("cases.csv")[1:4] == [["1", "yes", "yes", "yes"], ["2", "no", "no", "no"], ["3", "NO", "no", "no"]]


@pytest.mark.filterwarnings("ignore::bucketwise.errors.FormatWarning")
def test_impute_gives_all_parts_of_a_parquet_file_one_type(cli):
    rain, depth = Variable("Rain", edges=[0, 5, 20]), Variable("Depth", edges=[0, 1, 2])
    bw.save(bw.BayesianNetwork([Factor(rain, [0.2, 0.8]), Factor(depth, [0.5, 0.5])]), "rain.xdsl")
    pq.write_table(pa.table({"Rain": [2.5, 7, None], "Depth": [0.5, 1, 2]}), "cases.parquet", row_group_size=1)
    assert cli.json("impute", "rain.xdsl", "cases.parquet", "-o", "out.parquet")["filled"] == 1
    assert pq.read_table("out.parquet").to_pydict() == {"Rain": ["2.5", "7", "5 to 20"], "Depth": [0.5, 1, 2]}


@pytest.mark.parametrize("smooth", [[], ["--smooth"]])
@pytest.mark.parametrize("cells", [1, 20, 1000])
def test_a_file_in_parts_is_tracked_as_the_whole_table_is(cli, smooth, cells):
    """The first gap comes late, so the messages gain variables on the way."""
    cli.parameters = Parameters(part_cells=cells)
    table = pd.DataFrame({"who": list("aaaaaaabbbb")})
    table["Umbrella"] = [*["yes", "no", "yes", "yes", "no"], None, *["yes"] * 5]
    table["Rain"] = ["no", "yes", "yes", *[None] * 8]
    table.to_csv("days.csv", index=False)
    cli.json(
        "track",
        "weather.xdsl",
        "days.csv",
        "-q",
        "Rain",
        "-q",
        "Umbrella",
        "--sequence",
        "who",
        "-o",
        "out.csv",
        *smooth,
    )
    expected = bw.track(WEATHER, table, ["Rain", "Umbrella"], smooth=bool(smooth), sequence="who")
    np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, 3:-1], expected.iloc[:, 3:-1], atol=1e-13)


@pytest.mark.parametrize(
    "content", ["Umbrella\nyes\n\nno\n\n\n", 'Umbrella\nyes\n""\nno\n', "Umbrella,n\nyes,\n\n,\nno,\n\n"]
)
def test_an_empty_row_is_a_step(cli, folder, content):
    (folder / "days.csv").write_text(content, encoding="utf-8")
    assert cli.json("track", "weather.xdsl", "days.csv", "-q", "Rain", "-o", "out.csv")["empty_steps"] == 1
    expected = bw.posterior(WEATHER.unroll(), "Rain@2", {"Umbrella@0": "yes", "Umbrella@2": "no"})["yes"]
    assert pd.read_csv("out.csv")["P(Rain=yes)"].tolist()[2:] == pytest.approx([expected])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit example:smoking bad.csv -o old.bif", "bad.csv:4: XRay has no state 'blurred'"),
        ("impute example:smoking bad.csv -o old.csv", "bad.csv:4: XRay has no state 'blurred'"),
        ("track weather.xdsl bad.csv -o old.csv", "bad.csv:4: Rain has no state 'hail'"),
        ("track weather.xdsl bad.csv -o old.csv --smooth", "bad.csv:4: Rain has no state 'hail'"),
        ("fit example:textbook cases.csv -o old.bif", "no column names a variable"),
        ("track example:smoking cases.csv -o old.csv", "needs a dynamic network"),
        ("fit example:smoking cases.csv -o old.csv", "must end in"),
        ("fit example:smoking cases.csv -o missing/new.bif", "no such folder"),
        ("fit weather.xdsl bad.csv -o weather.xdsl", "would overwrite"),
        ("fit weather.xdsl bad.csv -o old.bif", "use .xdsl"),
        ("fit example:smoking cases.csv -o old.bif --prior -1", "prior must be"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(cli, folder, words, message):
    (folder / "bad.csv").write_text("XRay,Rain\nyes,no\n\nblurred,hail\n", encoding="utf-8")
    for name in ("old.bif", "old.csv"):
        (folder / name).write_bytes(b"old")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    status, _, err = cli.run(*words.split())
    assert (status, message in err) == (2, True), err
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("words", ["fit -o out.xdsl --rounds 1", "track -o out.csv", "track -o out.csv --smooth"])
def test_memory_does_not_grow_with_the_file(cli, folder, words):
    cli.parameters = Parameters(part_cells=4000, merged_rows=1000, spooled_bytes=1000)
    command, *more = words.split()
    peaks = []
    for copies in (10, 1000, 5000):
        (folder / "days.csv").write_text("id,Umbrella\n" + "1,yes\n2,\n3,no\n" * copies, encoding="utf-8")
        tracemalloc.start()
        assert cli.run(command, "weather.xdsl", "days.csv", *more)[0] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_unrolling_that_would_pass_the_time_limit_is_refused(cli, folder):
    status, out, err = cli.run("pr", "weather.xdsl", "--steps", 1_000_000, "--time-limit", 5)
    assert (status, out) == (4, "")
    assert "unrolling takes about" in err
    assert cli.json("pr", "weather.xdsl", "--steps", 50, "--time-limit", 600)["log10"] == pytest.approx(0)
