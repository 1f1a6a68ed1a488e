"""Other programs' files of cases, and files that are rewritten in place."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bucketwise as bw
from bucketwise.engine.parameters import Parameters

MODEL = bw.example("smoking").with_annotations({"XRay": {"state_titles": {"yes": "Shadow", "no": "All clear"}}})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Smoking XRay\r\nyes yes \r\nyes yes\r\n  no   no\r\n* no\r\n"),
        ("a.txt", '"Smoking" "XRay"\nyes Shadow\nyes shadow\nno "All clear"\nNA no\n'),
        ("a.txt", "Smoking\t\tXRay\nyes\tyes\nyes\t\t\tyes\nno\tno\n*\tno\n"),
        ("a.txt", "Smoking and XRay data\nid\tSmoking\tXRay\n1 a\tyes\tyes\n2\tyes\tyes\n3\tno\tno\n4\t\tno\n"),
        (
            "a.cas",
            "// ~->[CASE-1]->~\n// Smoking XRay\nIDnum\tNumCases\t\tSmoking\tXRay\n"
            "1\t2\t#1\t\t#1\n// x\n2 1 #0 no\n3\t1\t*\t#0\n",
        ),
        ("a.dat", "#, Smoking, XRay\n1.5, yes, yes\n0.5, yes, yes\n1, no, no\n1, N/A, no\n"),
        ("a.dat", "# Smoking XRay\n2 yes yes\n1 no no\n1 ? no\n"),
    ],
)
def test_other_programs_files_give_the_clean_files_fit(name, text):
    Path("clean.csv").write_text("Smoking,XRay\nyes,yes\nyes,yes\nno,no\n,no\n")
    Path(name).write_bytes(text.encode())
    assert bw.fit(MODEL, name).history == pytest.approx(bw.fit(MODEL, "clean.csv").history)


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", "Smoking XRay\nyes no\nyes\n"), ("a.cas", "Smoking\tXRay\nyes\tno\nyes\n")]
)
def test_between_blanks_a_missing_cell_is_an_error(name, text):
    Path(name).write_text(text)
    with pytest.raises(bw.QueryError, match=":3: this row has 1 cells"):
        bw.fit(MODEL, name)


@pytest.mark.parametrize("command", [["impute"], ["score", "-q", "Cancer"]])
@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("|", "utf-16")])
def test_in_place_every_row_and_cell_survives(cli, command, separator, encoding):
    cli.parameters = Parameters(part_cells=5)
    rows = [["=tel", "Smoking"], [], ["+44 20", "yes"], ["", ""], ["é|;,", "no"], ["@x", "no"], ["", ""], ["", ""]]
    with open("a.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    cli.json(command[0], "example:smoking", "a.csv", *command[1:], "--encoding", encoding, "-o", "a.csv")
    text = Path("a.csv").read_bytes().decode(encoding)
    after = list(csv.reader(io.StringIO(text), delimiter=separator))
    assert [row[:2] for row in after] == rows
    assert len({len(row) for row in after if row}) == 1
    assert "\r" not in text


def test_in_place_is_seen_through_standard_input_and_keeps_a_byte_order_mark():
    Path("a.csv").write_text(text := "\ufefftel,Smoking\n+44 20,yes\n", "utf-8")
    with open("a.csv") as cases:
        line = [sys.executable, "-m", "bucketwise", "impute", "example:smoking", "-", "-o", "a.csv"]
        status = subprocess.run(line, stdin=cases, capture_output=True).returncode
    assert status == (2 if sys.platform == "win32" else 0)  # Windows does not let an open file be replaced
    assert Path("a.csv").read_text("utf-8") == text


@pytest.mark.parametrize("text", ["id Smoking\n1 yes\n", "id, Smoking\n1, yes\n"])
def test_a_layout_that_would_be_lost_is_not_replaced(cli, text):
    Path("a.txt").write_text(text)
    status, _, error = cli.run("impute", "example:smoking", "a.txt", "-o", "a.txt")
    assert (status, "choose another -o" in error, Path("a.txt").read_text()) == (2, True, text)


def test_measurements_in_parquet_do_not_become_text_in_place(cli):
    rain = bw.Variable("Rain", edges=[0, 5, 20])
    bw.save(bw.BayesianNetwork([bw.Factor(rain, [0.9, 0.1])]), "a.xdsl")
    schema = pa.schema([pa.field("Rain", pa.float64(), metadata={"unit": "mm"})])
    pq.write_table(table := pa.table([[2.5, None]], schema=schema), "a.parquet")
    assert cli.run("impute", "a.xdsl", "a.parquet", "-o", "a.parquet")[0] == 2
    cli.json("score", "a.xdsl", "a.parquet", "-o", "a.parquet")
    assert pq.read_table("a.parquet").select(["Rain"]).equals(table)
    assert pq.read_schema("a.parquet").field("Rain").metadata == {b"unit": b"mm"}
