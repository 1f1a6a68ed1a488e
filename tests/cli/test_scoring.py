import csv
import gzip
import io
import lzma
import subprocess
import sys
import tracemalloc

import oracle
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bucketwise as bw
from bucketwise.engine.parameters import Parameters

CLEAN = 'id,Smoking,XRay,note\n1,yes,yes,"a, b"\n2,,no,c\n3,no,,\n'
EVIDENCE = [{"Smoking": "yes", "XRay": "yes"}, {"XRay": "no"}, {"Smoking": "no"}]
EXPECTED = [oracle.posterior(bw.example("smoking"), ["Cancer"], row)["yes",] for row in EVIDENCE]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def save(name, content):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def rows_of(name, **dialect):
    with (gzip.open if name.endswith(".gz") else open)(name, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def cancer(rows):
    return [float(row["P(Cancer=yes)"]) for row in rows]


def score(cli, name, *words, out="out.csv"):
    return cli.run("score", "example:smoking", name, "-q", "Cancer", "-o", out, *words)


def test_the_input_comes_first_and_the_summary_says_what_was_used(cli):
    status, out, err = score(cli, save("cases.csv", CLEAN + "4,perhaps,no,\n"), "--most-probable")
    rows = rows_of("out.csv")
    added = ["P(Cancer=no)", "P(Cancer=yes)", "most_probable(Cancer)", "log10_evidence", "problem"]
    assert (status, out, list(rows[0])) == (0, "", ["id", "Smoking", "XRay", "note", *added])
    assert cancer(rows[:3]) == pytest.approx(EXPECTED, rel=1e-13)
    assert [row["note"] for row in rows] == ["a, b", "c", "", ""]
    assert [rows[3][name] for name in added] == ["", "", "", "", "Smoking has no state 'perhaps'"]
    assert err.splitlines() == [
        "Evidence columns: Smoking, XRay",
        "Passed through: id, note",
        "Scored 3 of 4 rows; 0 impossible, 1 with an unknown state.",
    ]


def test_impossible_rows_are_counted(cli):
    summary = cli.json("score", "example:smoking", save("cases.csv", CLEAN), "-e", "Smoking=no", "-o", "out.csv")
    assert [summary[key] for key in ("rows", "scored", "impossible", "used")] == [3, 2, 1, ["Smoking", "XRay"]]
    first = rows_of("out.csv")[0]
    assert (first["log10_evidence"], first["problem"]) == ("", "impossible evidence")


VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeffSmoking,XRay\nyes,yes\n,no\nno,\n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Clinic; spring, 2024\n\n" + CLEAN,
    "title that is a variable": "Smoking,,,\n" + CLEAN,
    "title that holds a variable": "Target:,Cancer\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "short rows": CLEAN.replace("no,,", "no"),
    "marks of gaps": CLEAN.replace("2,,", "2,NA,").replace("no,,", "no,?,"),
    "line break in a cell": CLEAN.replace("a, b", 'a\n""b""'),
    "a variable's name in a cell": CLEAN.replace('"a, b"', "Cancer"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_result(cli, variant):
    assert score(cli, save("cases.csv", VARIANTS[variant]))[0] == 0
    assert cancer(rows_of("out.csv")) == pytest.approx(EXPECTED)


def test_a_byte_order_mark_hides_no_column_whatever_encoding_is_named(cli):
    assert score(cli, save("cases.csv", VARIANTS["byte-order mark"]), "--encoding", "utf-8")[0] == 0
    assert cancer(rows_of("out.csv")) == pytest.approx(EXPECTED)


def test_a_row_of_numbered_states_is_not_taken_for_the_header(cli):
    bw.save(bw.MarkovNetwork([bw.Factor([bw.Variable(n, 2)], [1, 3]) for n in range(3)]), "model.uai")
    summary = cli.json("score", "model.uai", save("cases.csv", ",2\n0,\n1,0\n0,1\n"), "-o", "out.csv")
    assert (summary["used"], summary["rows"]) == (["2"], 3)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(cli, encoding):
    save("cases.csv", CLEAN.replace(",c", ",é").encode(encoding))
    status, _, err = score(cli, "cases.csv")
    assert (status, "--encoding" in err) == (2, True)
    assert score(cli, "cases.csv", "--encoding", encoding)[0] == 0
    assert rows_of("out.csv")[1]["note"] == "é"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv: the file is empty"),
        ("a.csv", "Smokes;Ray\nno;no\n", "no column names a variable of the model. The columns are 'Smokes' and 'Ray'"),
        ("a.csv", "XRay,XRay\nno,yes\n", "columns 1 and 2"),
        ("a.csv", CLEAN + "4,no,no,a,b\n", "a.csv:5: this row has 5 cells and the header has 4"),
        ("a.csv", CLEAN + '4,"no,no,a\n5,no,no,b\n', "a.csv:5: a quotation mark is never closed"),
        ("a.csv", CLEAN + '4,"no,no,a', "a.csv:5: a quotation mark is never closed"),
        ("a.csv", CLEAN + '4,no,no,"a\n5,no,no,"b\n', "a.csv:5: "),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read a.csv.gz"),
        ("a.parquet", CLEAN, "cannot read a.parquet"),
        ("a.xlsx", "PK", "save the sheet as CSV"),
    ],
)
def test_a_bad_file_is_refused_and_the_old_output_stays(cli, folder, name, content, message):
    cli.parameters = Parameters(part_cells=1)
    save("out.csv", "old")
    status, _, err = score(cli, save(name, content))
    assert status == 2
    assert message in err
    assert (folder / "out.csv").read_text() == "old"
    assert {path.name for path in folder.iterdir()} == {name, "out.csv"}


def test_an_output_of_an_unknown_kind_is_refused(cli):
    assert "must end in '.csv'" in score(cli, save("cases.csv", CLEAN), out="model.bif")[2]


def test_a_file_is_scored_in_place_again_and_again_but_never_loses_its_title(cli, folder):
    save("cases.csv", CLEAN.replace(",c", ",=c"))
    score(cli, "cases.csv", out="cases.csv")
    once = (folder / "cases.csv").read_text()
    assert "Replaced earlier scores" in score(cli, "cases.csv", out="cases.csv")[2]
    assert (folder / "cases.csv").read_text() == once
    assert cancer(rows_of("cases.csv")) == pytest.approx(EXPECTED)
    assert score(cli, save("titled.csv", "Clinic\n" + CLEAN), out="titled.csv")[0] == 2
    assert (folder / "titled.csv").read_text() == "Clinic\n" + CLEAN


def test_no_cell_is_a_formula_and_guarded_labels_are_read_back(cli):
    x, y = (bw.Variable(name, ["=1+1", "-1.5"]) for name in ("@x", "y"))
    bw.save(bw.BayesianNetwork([bw.Factor(x, [0.9, 0.1]), bw.Factor([x, y], [1, 0, 0, 1])]), "model.bif")
    save("cases.csv", '@x,=cmd\n=1+1,+A1\n-1.5,-2\n=A2,"\r=3"\n')
    for cases in ("cases.csv", "out.csv"):
        summary = cli.json("score", "model.bif", cases, "-q", "y", "--most-probable", "-o", "out.csv")
        rows = rows_of("out.csv")
        assert summary["scored"] == 2
        assert [(row["'@x"], row["'=cmd"], row["most_probable(y)"], row["problem"][:3]) for row in rows] == [
            ("'=1+1", "'+A1", "'=1+1", ""),
            ("-1.5", "-2", "-1.5", ""),
            ("'=A2", "'\r=3", "", "'@x"),
        ]


@pytest.mark.parametrize("source", ["a.csv", "a.csv.gz", "a.parquet"])
@pytest.mark.parametrize("out", ["b.csv", "b.tsv", "b.csv.gz", "b.parquet"])
@pytest.mark.parametrize("rows", [0, 3])
def test_any_kind_of_file_in_and_out_a_part_at_a_time(cli, source, out, rows):
    cli.parameters = Parameters(part_cells=1)
    table = pd.read_csv(io.StringIO(CLEAN))[:rows]
    table.to_parquet(source) if source.endswith("parquet") else table.to_csv(source, index=False)
    assert score(cli, source, out=out)[0] == 0
    scored = pd.read_parquet(out) if out.endswith("parquet") else pd.read_csv(out, sep="\t" if "tsv" in out else ",")
    assert scored["P(Cancer=yes)"].tolist() == pytest.approx(EXPECTED[:rows])
    assert scored["note"].fillna("").tolist() == ["a, b", "c", ""][:rows]


def test_parquet_columns_keep_their_types_and_their_text(cli):
    columns = {"Smoking": pa.array(["no", "yes"]).dictionary_encode(), "tags": [[1], []], "note": ["=1", None]}
    pq.write_table(pa.table(columns), "cases.parquet", row_group_size=1)
    before = pq.read_table("cases.parquet")
    assert score(cli, "cases.parquet", out="cases.parquet")[0] == score(cli, "cases.parquet")[0] == 0
    after = pq.read_table("cases.parquet").select(list(columns))
    assert (after.schema.types, after.to_pylist()) == (before.schema.types, before.to_pylist())
    assert [(row["tags"], row["note"]) for row in rows_of("out.csv")] == [("[1]", "'=1"), ("[]", "")]


def test_csv_needs_no_extra_and_parquet_names_its_own(cli, monkeypatch):
    for module in ("narwhals", "pyarrow", "pandas", "polars"):
        monkeypatch.setitem(sys.modules, module, None)
    assert score(cli, save("cases.csv", CLEAN))[0] == 0
    assert ".[parquet]" in score(cli, "cases.csv", out="out.parquet")[2]


def test_it_works_in_a_pipe():
    words = [sys.executable, "-m", "bucketwise", "score", "example:smoking", "-", "-q", "Cancer"]
    done = subprocess.run(words, input=CLEAN, capture_output=True, text=True, check=True)
    assert cancer(csv.DictReader(io.StringIO(done.stdout))) == pytest.approx(EXPECTED)


def test_the_file_that_standard_output_is_appended_to_is_never_replaced(folder):
    words = [sys.executable, "-m", "bucketwise", "score", "example:smoking", save("a.csv", CLEAN), "-o", "log"]
    with open(save("log", "earlier"), "a") as log:
        done = subprocess.run(words, stdout=log, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, (folder / "log").read_text()) == (2, "earlier")
    assert "standard output" in done.stderr


def test_memory_does_not_grow_with_the_file(cli):
    cli.parameters = Parameters(part_cells=4000)
    peaks = []
    for rows in (2000, 2000, 20_000):
        save("cases.csv", "id,XRay\n" + "".join(f"{n},{'yes' if n % 9 else n}\n" for n in range(rows)))
        tracemalloc.start()
        assert score(cli, "cases.csv")[0] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_the_summary_counts_the_cells_that_gained_an_apostrophe(cli):
    save("cases.csv", "XRay,@note\nyes,=1+1\nno,\"-a,'b\"\nno,'=2\nno,-1.5\n")
    assert cli.json("score", "example:smoking", "cases.csv", "-o", "out.csv")["apostrophes"] == 3
    assert "apostrophe, so that a spreadsheet does not run them: 3" in score(cli, "cases.csv")[2]
    assert cli.json("score", "example:smoking", "cases.csv", "-o", "out.parquet")["apostrophes"] == 0


def test_an_intervention_holds_in_every_row(cli):
    score(cli, save("cases.csv", "id,Smoking\n1,yes\n2,\n"), "--do", "XRay=yes")
    assert cancer(rows_of("out.csv")) == pytest.approx([0.1, 0.037])


def test_xz_is_read_and_written(cli):
    assert score(cli, save("cases.csv.xz", lzma.compress(CLEAN.encode())), out="out.csv.xz")[0] == 0
    with lzma.open("out.csv.xz", "rt", encoding="utf-8", newline="") as file:
        assert cancer(csv.DictReader(file)) == pytest.approx(EXPECTED)
    assert "cannot read cases.csv.xz" in score(cli, save("cases.csv.xz", CLEAN))[2]
