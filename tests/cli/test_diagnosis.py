import csv
import gzip
import warnings

import numpy as np
import oracle
import pytest

import bucketwise as bw

MODEL, SEEN = "example:smoking", ["-e", "XRay=yes"]
NET, EVIDENCE = bw.example("smoking"), {"XRay": "yes"}


def test_the_k_best(cli):
    expected = sorted(oracle.posterior(NET, ["Cancer", "Smoking"], EVIDENCE).values(), reverse=True)
    found = cli.json("mmap", MODEL, *SEEN, "-q", "Cancer", "-q", "Smoking", "-k", 9)
    assert [solution["posterior"] for solution in found["solutions"]] == pytest.approx(expected)
    assert cli.json("mpe", MODEL, *SEEN).items() <= cli.json("mpe", MODEL, *SEEN, "-k", 1).items()
    assert "differs from the first" in cli.run("mpe", MODEL, "-k", 2)[1]


def test_rank_tests(cli):
    found = cli.json("rank-tests", MODEL, "-q", "Cancer", "--test", "XRay", "--test", "Smoking", "--cost", "xray=100")
    assert list(found["information"]) == ["Smoking", "XRay"]
    assert found["per_cost"]["XRay"] == pytest.approx(found["information"]["XRay"] / 100)


def test_sensitivity_is_null_at_an_entry_of_1(cli):
    found = cli.json("sensitivity", "example:circuit", "--target", "Both=1", "-e", "A=0", "-e", "B=0")
    assert found["probability"] == pytest.approx(0.004)
    assert found["derivatives"]["Both"][0][0][0] == [None, pytest.approx(0.99)]


def test_a_wide_noisy_or_from_a_file(cli, tmp_path):
    causes = [bw.Variable(f"c{n}", ["no", "yes"]) for n in range(40)]
    gate = bw.noisy_or(bw.Variable("alarm", ["no", "yes"]), {c: (n + 1) / 50 for n, c in enumerate(causes)})
    bw.save(bw.BayesianNetwork([*(bw.Factor(c, [0.99, 0.01]) for c in causes), gate]), path := tmp_path / "plant.xdsl")
    found = cli.json("mpe", path, "-e", "alarm=yes", "-k", 3)["solutions"]
    assert [[c for c, s in each["assignment"].items() if s == "yes"] for each in found] == [["c39"], ["c38"], ["c37"]]
    assert len(cli.json("sensitivity", path, "--target", "alarm=yes")["noisy"]["alarm"]["effects"]) == 40


def test_effects(cli):
    found = cli.json("effects", MODEL, *SEEN, "-q", "Cancer")
    assert found["without"]["XRay=yes"]["yes"] == pytest.approx(0.037)
    assert found["shifts"]["XRay=yes"] == pytest.approx(found["posterior"]["yes"] - 0.037)


def test_conflicts(cli):
    assert cli.json("conflicts", MODEL, *SEEN) == {"possible": True, "conflict": []}
    clash = [*SEEN, "-e", "Cancer=no", "--clause", "XRay=no"]
    assert cli.json("conflicts", MODEL, *clash) == {"possible": False, "conflict": ["XRay=yes", "XRay=no"]}
    status, _, message = cli.run("mar", MODEL, *clash)
    assert (status, "'XRay=yes' and 'XRay=no' cannot hold together" in message) == (3, True)


def test_every_form_of_a_sample_holds_the_same_cases(cli, tmp_path):
    words = ["sample", MODEL, *SEEN, "-n", 70, "--seed", 5]
    expected = [list(NET.names), *map(list, bw.sample(NET, 70, EVIDENCE, seed=5).rows())]
    assert [line.split() for line in cli.run(*words)[1].splitlines()] == expected
    assert list(csv.reader(cli.run(*words, "--format", "csv")[1].splitlines())) == expected
    assert cli.json(*words) == {"variables": expected[0], "samples": expected[1:]}
    cli.run(*words, "-o", tmp_path / "cases.csv.gz")
    assert list(csv.reader(gzip.decompress((tmp_path / "cases.csv.gz").read_bytes()).decode().splitlines())) == expected


def test_csv_streams_what_a_table_cannot_hold(cli):
    words = ["sample", MODEL, "-n", 30_000, "--memory", "1M"]
    assert cli.run(*words)[0] == 4
    assert cli.run(*words, "--format", "csv")[1].count("\n") == 30_001


def test_a_failed_sample_writes_nothing(cli, tmp_path):
    (path := tmp_path / "cases.csv").write_text("kept")
    words = ["sample", MODEL, *SEEN, "-e", "XRay=no"]
    assert cli.run(*words, "-o", path)[0] == 3
    assert (path.read_text(), cli.run(*words, "--format", "csv")[1]) == ("kept", "")


@pytest.mark.parametrize("task", ["rank-tests", "sensitivity", "effects", "conflicts", "sample", "diagnose"])
def test_each_has_a_forecast(cli, task):
    asked = [] if task == "conflicts" else ["-q", "Cancer"]
    assert cli.json("plan", MODEL, *SEEN, "--task", task, *asked)["operations"] > 0


@pytest.mark.parametrize(
    ("words", "mention"),
    [
        (["mpe", "-k", "0"], "from 1 up"),
        (["mpe", "-k", "2", "--bounds"], "--bounds"),
        (["rank-tests"], "-q"),
        (["rank-tests", "-q", "Cancer", "--cost", "XRay"], "VAR=NUMBER"),
        (["rank-tests", "-q", "Cancer", "--cost", "XRay=-1"], "from 0 up"),
        (["sensitivity", "--target", "Cancer"], "VAR=STATE"),
        (["sensitivity", "--target", "Cancer=yes", "--target", "cancer=no"], "twice"),
        (["sensitivity", "--target", "Cancer=yes", "--top", "0"], "--top"),
        (["sample", "-n", "-1"], "from 0 up"),
        (["sample", "-o", "model.bif"], ".csv"),
    ],
)
def test_bad_requests(cli, words, mention):
    status, out, err = cli.run(words[0], MODEL, *words[1:])
    assert (status, out) == (2, "")
    assert mention in err


def test_samples_do_not_overwrite_an_input(cli, tmp_path):
    path = tmp_path / "seen.csv"
    path.write_text("1 0 1")
    status, _, err = cli.run("sample", MODEL, "--evidence", str(path), "-o", str(path))
    assert (status, path.read_text()) == (2, "1 0 1")
    assert "overwrite" in err


def test_a_sample_under_a_policy_graph_names_all_of_its_columns(cli, tmp_path):
    reset = np.full((2, 2), 0.5)
    moves, signals = [np.eye(2), reset, reset], [[[0.85, 0.15], [0.15, 0.85]], reset, reset]
    tiger = bw.pomdp(moves, signals, [[-1, -100, 10], [-1, 10, -100]], 12)
    with warnings.catch_warnings(action="ignore", category=bw.FormatWarning):
        bw.save(tiger, path := tmp_path / "tiger.xdsl")
    words = ["sample", path, "-n", 3, "--seed", 1]
    header, *rows = csv.reader(cli.run(*words, "--format", "csv")[1].splitlines())
    assert len(header) > len(tiger.names)  # the graph's nodes are variables too
    assert cli.json(*words) == {"variables": header, "samples": rows}
