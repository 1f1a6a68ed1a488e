from bucketwise.engine.ordering.heuristics import HEURISTICS


def test_the_printed_order_can_be_given_back(cli):
    status, out, _ = cli.run("order", "example:student")
    listed = out.split("first eliminated first: ")[1].strip()
    assert status == 0
    assert cli.json("order", "example:student", "--order", listed) == cli.json("order", "example:student")


def test_evidence_leaves_the_order_and_query_variables_end_it(cli):
    found = cli.json("order", "example:smoking", "-e", "Smoking=no", "-q", "Cancer")
    assert sorted(found["elimination_order"][:-1]) == ["Bronchitis", "Dyspnoea", "XRay"]
    assert found["elimination_order"][-1] == found["textbook_order"][0] == "Cancer"


def test_the_heuristics_are_compared(cli):
    found = cli.json("order", "example:textbook", "--compare", "--fill-edges")
    assert {name: each["induced_width"] for name, each in found["heuristics"].items()}["min-fill"] == 2
    assert list(found["heuristics"]) == list(HEURISTICS)
    assert found["fill_edges"] == []
    assert "max-cardinality" in cli.run("order", "example:textbook", "--compare")[1]


def test_a_complete_graph_meets_its_lower_bound_at_once(cli, tmp_path):
    (tmp_path / "k4.gr").write_text("p tw 4 6\n1 2\n1 3\n1 4\n2 3\n2 4\n3 4\n")
    found = cli.json("order", tmp_path / "k4.gr", "--time-limit", 3600)
    assert found["induced_width"] == found["lower_bound"] == 3
    assert sorted(found["elimination_order"]) == ["1", "2", "3", "4"]


def test_an_incomplete_order_is_bad_input(cli):
    status, _, err = cli.run("order", "example:textbook", "--order", "A,B")
    assert status == 2
    assert "leaves out" in err
